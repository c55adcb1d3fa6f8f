"""Pictures to a video file, each at its own time, with the sound of the file that they came from."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import OutputContainer
from PIL import Image

from deixis.errors import InputError
from deixis.io.files import StrPath, replacing
from deixis.media.sound import sound_frames
from deixis.media.video import open_media

_TICKS = 90_000  # a second; MPEG's clock, in which all usual frame rates are whole
_SOUND_RATE = 48_000


class _Codecs(NamedTuple):
    video: str
    sound: str
    options: dict[str, str]
    sound_options: dict[str, str]


# FFmpeg 9's default coder for AAC never returns on some sounds. This one was the default until then.
_H264 = _Codecs("libx264", "aac", {"crf": "16", "preset": "veryfast"}, {"aac_coder": "twoloop"})
_VP9 = _Codecs("libvpx-vp9", "libopus", {"crf": "20", "b": "0", "deadline": "realtime", "cpu-used": "8"}, {})
CODECS = {".mp4": _H264, ".mov": _H264, ".mkv": _H264, ".webm": _VP9}


def check_video_name(path: Path) -> None:
    if path.suffix.lower() not in CODECS:
        raise InputError(f"cannot write a video named {path}; end it in {', '.join(CODECS)}")


@contextmanager
def writing_video(
    path: Path, source: StrPath | None = None, *, sound: bool = True, start: float = 0
) -> Iterator["VideoWriter"]:
    """The file appears only once it is whole. `source` gives it its frame rate, and its sound.

    `start` is the time in the source at which the file begins. Frames are added with the source's times.
    """
    check_video_name(path)
    with ExitStack() as stack:
        scratch = stack.enter_context(replacing(path))
        output = stack.enter_context(av.open(str(scratch.resolve()), "w"))
        rate, sounds = None, None
        if source is not None:
            with open_media(source) as container:
                if guessed := next((stream.guessed_rate for stream in container.streams.video), None):
                    rate = Fraction(guessed.numerator, guessed.denominator)
                has_sound = sound and container.streams.audio
            sounds = _sound_from(source, start) if has_sound else None
        writer = VideoWriter(output, CODECS[path.suffix.lower()], rate, sounds, start)
        yield writer
        writer.finish()


class VideoWriter:
    def __init__(
        self,
        output: OutputContainer,
        codecs: _Codecs,
        rate: Fraction | None,
        sounds: Iterator[av.AudioFrame] | None,
        start: float,
    ) -> None:
        self._output, self._sounds, self._keeps_alpha = output, sounds, codecs is _VP9
        video = output.add_stream(codecs.video, rate or 30, codecs.options)
        assert isinstance(video, av.VideoStream)
        video.time_base = video.codec_context.time_base = Fraction(1, _TICKS)
        video.codec_context.max_b_frames = 0  # reordered frames give a file of uneven times the wrong length
        self._video, self._tick, self._start = video, -1, start
        self._audio = output.add_stream(codecs.sound, _SOUND_RATE, codecs.sound_options) if sounds else None
        self._step, self._sound_time = round(_TICKS / (rate or 30)), 0.0

    def add(self, time: float, picture: Image.Image) -> None:
        """Transparency is kept in WebM, and is black elsewhere."""
        if picture.mode != "RGBA":
            picture = picture.convert("RGB")
        elif not self._keeps_alpha:
            picture = Image.alpha_composite(Image.new("RGBA", picture.size, "black"), picture).convert("RGB")
        # Players need even sides.
        pixels = np.pad(
            np.asarray(picture), ((0, picture.height % 2), (0, picture.width % 2), (0, 0)), "edge"
        )
        if self._tick < 0:
            codec = self._video.codec_context
            codec.height, codec.width = pixels.shape[:2]
            codec.pix_fmt = "yuva420p" if picture.mode == "RGBA" else "yuv420p"
            codec.colorspace = 6  # BT.601, which the conversion uses; players would guess
        frame = av.VideoFrame.from_ndarray(pixels, "rgba" if picture.mode == "RGBA" else "rgb24")
        time -= self._start
        frame.pts = self._tick = max(round(time * _TICKS), self._tick + 1)
        frame.time_base = Fraction(1, _TICKS)
        self._encode(frame)
        self._add_sound(until=time)

    def finish(self) -> None:
        if self._tick < 0:
            raise InputError("there are no frames to write")
        self._encode(None)
        self._add_sound(until=(self._tick + self._step) / _TICKS)
        if isinstance(self._audio, av.AudioStream):
            self._output.mux(self._audio.encode(None))

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._video.encode(frame):
            packet.duration = self._step  # only the last one's counts; without it, that frame is dropped
            self._output.mux(packet)

    def _add_sound(self, until: float) -> None:
        while self._sounds and self._sound_time <= until and (frame := next(self._sounds, None)):
            assert isinstance(self._audio, av.AudioStream)
            self._sound_time = frame.time or 0
            self._output.mux(self._audio.encode(frame))


def _sound_from(source: StrPath, start: float) -> Iterator[av.AudioFrame]:
    skipped = round(start * _SOUND_RATE)
    with suppress(InputError):  # a file that is cut off; its frames say so
        for frame in sound_frames(source, "stereo", _SOUND_RATE):
            frame.pts = (frame.pts or 0) - skipped
            if frame.pts >= 0:
                yield frame
