import numpy as np
import pytest

from deixis import InputError
from deixis.media.sound import SAMPLE_RATE, read_sound
from deixis.media.video import frame_times, read_frames

NOISE = list(np.random.default_rng(0).integers(0, 255, (40, 48, 64, 3), np.uint8))


def test_frames_are_sampled_by_their_own_times(write_video, tmp_path):
    times = [0, 0.05, 0.1, 0.21, 0.25, 0.9, 0.95, 1.0]
    path = write_video(tmp_path / "uneven.mp4", NOISE[:8], times)
    assert list(frame_times(path)) == pytest.approx(times)
    assert [frame.number for frame in read_frames(path, 5)] == [0, 3, 5, 7]


@pytest.mark.parametrize(
    ("rotation", "size", "corner"),
    [(0, (64, 48), (4, 4)), (-90, (48, 64), (44, 4)), (90, (48, 64), (4, 60)), (180, (64, 48), (60, 44))],
)
def test_the_rotation_tag_is_applied(write_video, tmp_path, rotation, size, corner):
    pixels = np.zeros((48, 64, 3), np.uint8)
    pixels[:16, :16] = 255
    picture = next(read_frames(write_video(tmp_path / "phone.mov", [pixels] * 2, rotation=rotation))).picture
    assert picture.size == size
    assert min(picture.getpixel(corner)) > 200


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})]
)
def test_a_file_that_is_cut_off_is_an_error(write_video, tmp_path, name, options):
    path = write_video(tmp_path / name, NOISE, options=options)
    assert len(list(read_frames(path))) == len(NOISE)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="cut off"):
        list(read_frames(path))


@pytest.mark.parametrize(
    ("content", "message"), [(None, "cannot read"), (b"", "is empty"), (b"words" * 99, "is not an MP4")]
)
def test_what_is_not_a_video(tmp_path, content, message):
    if content is not None:
        (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(InputError, match=message):
        next(read_frames(tmp_path / "a.mp4"))


def test_a_playlist_named_as_a_video_opens_no_other_file(write_video, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "private.mp4", NOISE[:2])
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    with pytest.raises(InputError, match="is not an MP4"):
        next(read_frames("list.mp4"))


def test_sound_is_cut_in_a_pause_and_nothing_is_lost(write_video, tmp_path):
    tone = 0.5 * np.sin(np.arange(4 * SAMPLE_RATE) / 5)
    tone[int(2.1 * SAMPLE_RATE) : int(2.5 * SAMPLE_RATE)] = 0
    (first, head), (second, tail) = read_sound(write_video(tmp_path / "a.mp4", NOISE, sound=tone), seconds=3)
    assert first == pytest.approx(0, abs=0.07)
    assert 2.1 < second < 2.5
    assert len(head) + len(tail) == pytest.approx(len(tone), abs=2048)
    assert list(read_sound(write_video(tmp_path / "silent.mp4", NOISE[:2]))) == []
