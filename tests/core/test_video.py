"""A video as people really save it reads as the clean one does."""

import struct
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from deixis import InputError
from deixis.media.images import read_image
from deixis.media.sound import SAMPLE_RATE, read_sound
from deixis.media.video import Span, read_frames
from deixis.media.video_writer import writing_video
from deixis.samples import TWO_PEOPLE

CLEAN = Image.open(TWO_PEOPLE).resize((192, 96))
HERE = Path(__file__).parent


def film(path, codec="libx264", *, picture=CLEAN, frames=10, start=0, sound=None, seconds=1, layout="stereo"):
    with av.open(str(path), "w") as output:
        video = output.add_stream(codec, 10, width=picture.width, height=picture.height)
        audio = sound and output.add_stream(sound, 48000, layout=layout, bit_rate=192_000)
        for number in range(frames):
            frame = av.VideoFrame.from_image(picture).reformat(
                format="yuv420p", dst_colorspace="ITU709" if picture.width > 999 else None
            )
            frame.pts, frame.time_base = 10 * start + number, Fraction(1, 10)
            output.mux(video.encode(frame))
        output.mux(video.encode())
        if audio:
            tone = np.tile(0.3 * np.sin(np.arange(seconds * 48000) / 9), (audio.codec_context.channels, 1))
            samples = av.AudioFrame.from_ndarray(tone.astype(np.float32), "fltp", layout)
            samples.sample_rate, samples.pts = 48000, 48000 * start
            output.mux([*audio.encode(samples), *audio.encode()])
    return path


def difference(picture, expected=CLEAN):
    return np.abs(np.asarray(picture, float) - np.asarray(expected)).mean()


def times(path):
    return np.array([frame.time for frame in read_frames(path)])


@pytest.mark.parametrize(
    "name", [f"{transfer}.{kind}" for transfer in ("hlg", "pq") for kind in ("mov", "avif", "heic")]
)
def test_hdr_has_its_ordinary_colours(name):
    picture = next(read_frames(HERE / name)).picture if name.endswith("mov") else read_image(HERE / name)
    assert difference(picture) < 9  # unconverted, 20 or more


def test_tags_that_are_not_utf_8_do_no_harm(tmp_path):
    path = film(tmp_path / "a.avi", "mpeg4")
    whole = path.read_bytes()
    assert b"Lavf" in whole  # the muxer's name, in a tag
    path.write_bytes(whole.replace(b"Lavf", "café".encode("latin-1")))
    assert len(times(path)) == 10


def test_untagged_hd_is_bt709(tmp_path):
    orange = Image.new("RGB", (1280, 720), (230, 90, 20))
    assert (
        difference(
            next(read_frames(film(tmp_path / "a.avi", "mpeg4", picture=orange, frames=1))).picture, orange
        )
        < 2
    )


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((-1, 0, 0, 1), "FLIP_LEFT_RIGHT"),
        ((1, 0, 0, -1), "FLIP_TOP_BOTTOM"),
        ((-1, 0, 0, -1), "ROTATE_180"),
        ((0, 1, -1, 0), "ROTATE_270"),
        ((0, -1, 1, 0), "ROTATE_90"),
        ((0, 1, 1, 0), "TRANSPOSE"),
        ((0, -1, -1, 0), "TRANSVERSE"),
    ],
)
def test_turns_and_mirrors(tmp_path, matrix, shown):
    data = bytearray(film(path := tmp_path / "a.mp4", frames=1).read_bytes())
    a, b, c, d = (value << 16 for value in matrix)
    struct.pack_into(">9i", data, data.rindex(b"tkhd") + 44, a, b, 0, c, d, 0, 0, 0, 1 << 30)
    path.write_bytes(data)
    assert difference(next(read_frames(path)).picture, CLEAN.transpose(Image.Transpose[shown])) < 8


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.avi", {}),
        ("a.mkv", {"start": 5}),
        ("a.webm", {"codec": "libvpx", "start": 5, "sound": "libopus", "seconds": 3}),
        ("a.wmv", {"codec": "wmv2", "sound": "wmav2", "seconds": 4}),
    ],
)
def test_whole_files_have_even_times(tmp_path, name, options):
    assert times(film(tmp_path / name, **options)) == pytest.approx(np.arange(10) / 10, abs=0.05)


def test_joined_streams_go_on_in_time_and_their_sound_may_change(tmp_path):
    halves = (
        film(tmp_path / "half.ts", sound="ac3", layout=layout).read_bytes()
        for layout in ("5.1(side)", "stereo")
    )
    (path := tmp_path / "joined.ts").write_bytes(b"".join(halves))
    assert np.diff(times(path)) == pytest.approx([0.1] * 19, abs=0.001)
    with writing_video(tmp_path / "out.mp4", path) as writer:
        for frame in read_frames(path):
            writer.add(frame.time, frame.picture)
    assert sum(
        len(samples) for _, samples in read_sound(tmp_path / "out.mp4")
    ) / SAMPLE_RATE == pytest.approx(2, abs=0.15)


def test_a_bad_sound_packet_is_passed_over(tmp_path):
    data = bytearray(film(path := tmp_path / "a.mkv", frames=1, sound="ac3").read_bytes())
    at = data.index(b"\x0b\x77", len(data) * 2 // 3)
    data[at : at + 8] = bytes(8)
    path.write_bytes(data)
    with av.open(str(path)) as container, pytest.raises(av.FFmpegError):
        list(container.decode(audio=0))
    assert sum(len(samples) for _, samples in read_sound(path)) > 0.9 * SAMPLE_RATE


def test_a_gif_and_a_span(tmp_path):
    CLEAN.save(
        path := tmp_path / "a.gif",
        save_all=True,
        append_images=[CLEAN.rotate(turn) for turn in (9, 18, 27)],
        duration=200,
    )
    assert [(frame.number, frame.time) for frame in read_frames(path, span=Span(0.2, 0.6))] == [
        (1, 0.2),
        (2, 0.4),
    ]
    with pytest.raises(InputError, match="no frame from 9 s"):
        list(read_frames(path, span=Span(9)))


@pytest.mark.parametrize("name", ["a.mkv", "a.avi"])
def test_a_cut_off_file_gives_its_frames_and_then_says_so(tmp_path, name):
    data = film(path := tmp_path / name, "ffv1", frames=50).read_bytes()
    path.write_bytes(data[: len(data) // 2])
    read = []
    with pytest.raises(InputError, match="cut off"):
        read.extend(read_frames(path))
    assert len(read) > 15
