import av
import numpy as np
import pytest
from PIL import Image

from deixis.media.sound import SAMPLE_RATE, read_sound
from deixis.media.video import read_frames
from deixis.media.video_writer import writing_video

TIMES = [0, 0.04, 0.3, 0.33, 1.0, 1.5, 1.54]


@pytest.fixture
def source(tmp_path):
    """Two seconds, with a beep that starts at one."""
    with av.open(str(path := tmp_path / "source.mkv"), "w") as output:
        video, audio = (
            output.add_stream("mpeg4", 25, width=64, height=48),
            output.add_stream("pcm_s16le", 44100, layout="mono"),
        )
        for _ in range(50):
            output.mux(video.encode(av.VideoFrame.from_image(Image.new("RGB", (64, 48)))))
        t = np.arange(2 * 44100) / 44100
        sound = av.AudioFrame.from_ndarray(
            (9000 * np.sin(4000 * t) * (t >= 1)).astype(np.int16)[None], "s16", "mono"
        )
        sound.sample_rate, sound.pts = 44100, 0
        output.mux([*audio.encode(sound), *audio.encode(), *video.encode()])
    return path


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm"])
def test_uneven_times_odd_sides_colours_and_sound_survive(source, tmp_path, suffix):
    with writing_video(path := tmp_path / f"out{suffix}", source) as writer:
        for t in TIMES:
            writer.add(t, Image.new("RGB", (65, 47), (255, 85, 0)))
    frames = list(read_frames(path))
    assert [frame.time - frames[0].time for frame in frames] == pytest.approx(TIMES, abs=0.002)
    assert (frames[0].picture.size, frames[0].picture.getpixel((30, 20))) == (
        (66, 48),
        pytest.approx((255, 85, 0), abs=4),
    )
    ((start, samples),) = read_sound(path)
    assert start + np.argmax(np.abs(samples) > 0.05) / SAMPLE_RATE - frames[0].time == pytest.approx(
        1, abs=0.025
    )


def test_a_failure_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.mp4").write_text("the old one")

    def fail_midway():
        with writing_video(path) as writer:
            writer.add(0, Image.new("RGB", (64, 48)))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_midway()
    assert (path.read_text(), list(tmp_path.iterdir())) == ("the old one", [path])
