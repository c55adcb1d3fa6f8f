"""A video file as upright RGB frames, each with its own time. One frame is in memory at a time."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, Self, TypeVar

import av
import numpy as np
from av.container import InputContainer
from PIL import Image

from deixis.cancellation import checkpoint
from deixis.errors import InputError
from deixis.io.files import StrPath, open_input
from deixis.media.hdr import to_sdr
from deixis.media.images import MAX_PIXELS, ImageSource, read_image

Item = TypeVar("Item")

SUFFIXES = frozenset(
    (".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".ts", ".mpg", ".mpeg", ".wmv")
)

ROUNDING = 6e-4
"""In seconds: containers round times to a millisecond."""

# Listed, because some of FFmpeg's other readers (playlists) open further files and network addresses.
_OPTIONS = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg,gif", "protocol_whitelist": "none"}
# Before version 19, PyAV refuses a file whose title or other tags are not UTF-8, unless it is told not to.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
_MISSING_SECONDS = 1.0  # declared lengths are rough, so only a larger shortfall means a cut-off file
_LONGEST_GAP = 10.0  # seconds; as in FFmpeg, a longer one in a transport stream is a join
_UNTAGGED = 2  # a colour space, in ITU-T H.273


@dataclass(frozen=True)
class Frame:
    number: int
    """Among all of the file's frames, from 0."""
    time: float
    """Seconds from the start of the file."""
    picture: Image.Image


@dataclass(frozen=True)
class Span:
    """A part of a video, in seconds: from `start`, up to but without `end`."""

    start: float = -math.inf
    end: float = math.inf

    @classmethod
    def of(cls, start: float | None, end: float | None) -> Self:
        if any(time is not None and not (isinstance(time, Real) and time >= 0) for time in (start, end)):
            raise InputError(f"a start and an end are numbers of seconds from 0 up, not {start} and {end}")
        span = cls(-math.inf if start is None else start, math.inf if end is None else end)
        if span.end <= max(span.start, 0):
            raise InputError(f"the end, {span.end:g} s, must come after the start")
        return span

    def has_begun(self, time: float) -> bool:
        return time > self.start - ROUNDING

    def is_over(self, time: float) -> bool:
        return time > self.end - ROUNDING


WHOLE = Span()


class Sampler:
    """Keeps the first frame of each `1 / rate` seconds. Sampling its own output again changes nothing."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._slot = -math.inf

    def wants(self, time: float) -> bool:
        slot = math.floor(time * self._rate + 0.01)  # containers round times to a millisecond
        wanted, self._slot = slot > self._slot, max(slot, self._slot)
        return wanted


def is_video(path: StrPath) -> bool:
    return Path(path).suffix.lower() in SUFFIXES


def check_video(path: StrPath) -> None:
    """Refuse a file that cannot be opened, before any slow work."""
    with open_media(path):
        pass


def read_frames(path: StrPath, rate: float | None = None, span: Span = WHOLE) -> Iterator[Frame]:
    """Yield every frame in `span`, or `rate` frames a second, as a player would show them."""
    sampler = Sampler(rate) if rate else None
    for number, time, decoded in _within(span, _decode(path), str(path)):
        if sampler is None or sampler.wants(time):
            yield Frame(number, time, _upright(*decoded))


def numbered_frames(pairs: Iterable[tuple[float, ImageSource]], span: Span = WHOLE) -> Iterator[Frame]:
    """A caller's (seconds, frame) pairs, checked."""

    def checked() -> Iterator[tuple[float, ImageSource]]:
        latest = -math.inf
        for time, image in map(checked_pair, pairs):
            yield (latest := checked_time(time, after=latest)), image

    for number, time, image in _within(span, checked(), "the video"):
        yield Frame(number, time, read_image(image))


def frame_times(path: StrPath, span: Span = WHOLE) -> Iterator[float]:
    return (time for _, time, _ in _within(span, _decode(path), str(path)))


def _within(span: Span, frames: Iterable[tuple[float, Item]], name: str) -> Iterator[tuple[int, float, Item]]:
    """Those in the span, with their numbers. Every frame that is read passes through here."""
    time, is_empty = None, True
    for number, (time, frame) in enumerate(frames):
        checkpoint()
        if span.is_over(time):
            break
        if span.has_begun(time):
            is_empty = False
            yield number, time, frame
    if is_empty and time is not None:
        start = max(span.start, 0)
        if span.is_over(time):
            raise InputError(
                f"{name} has no frame from {start:g} to {span.end:g} s: the next is at {time:.2f} s"
            )
        raise InputError(f"{name} has no frame from {start:g} s on: its last is at {time:.2f} s")


def checked_pair(pair: tuple[float, ImageSource]) -> tuple[float, ImageSource]:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"frames come as (seconds, frame) pairs, not as {type(pair).__name__}")
    return pair


def checked_time(time: object, after: float) -> float:
    if not isinstance(time, Real) or not math.isfinite(time):
        raise InputError(f"a frame's time is a number of seconds, not {time!r:.40}")
    if float(time) < after:
        raise InputError(f"frames must come in order, but {float(time):g} s came after {after:g} s")
    return float(time)


def _decode(path: StrPath) -> Iterator[tuple[float, tuple[av.VideoFrame, float]]]:
    """Each frame with its time, and with a pixel's width over its height."""
    with open_media(path) as container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream):
            raise InputError(f"{path} has no video in it")
        if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
            raise InputError(f"{path} has frames over the limit of {MAX_PIXELS // 10**6} megapixels")
        # Threads stay at the default, by slice: with threads by frame, FFmpeg drops decoding errors.
        clock, reached = _Clock(container, stream), 0.0
        for packet in container.demux():  # all streams, since the file's length may be that of its sound
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None and packet.time_base:
                reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream is stream:
                for frame in stream.decode(packet):
                    yield clock.time_of(frame), (frame, float(stream.sample_aspect_ratio or 1))
        if clock.time is None:
            raise InputError(f"{path} is damaged or cut off: it has no frames")
        # FFmpeg shortens a cut AVI's duration to fit, but not its count of frames, which last a tick each.
        declared = max(
            (container.duration or 0) / av.time_base, float(stream.frames * (stream.time_base or 0))
        )
        if declared - reached - clock.usual_step > _MISSING_SECONDS:
            raise InputError(f"{path} is cut off: it stops at {reached:.1f} s of {declared:.1f} s")


class _Clock:
    """Gives frames times that always rise, whatever their stamps do."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self.time: float | None = None
        self.usual_step = 1 / float(stream.guessed_rate or 25)
        self._origin, self._tick = start_time(container), float(stream.time_base or 0)
        self._is_avi = container.format.name == "avi"  # which stores only the order of decoding
        self._longest_gap = _LONGEST_GAP if container.format.name in ("mpegts", "mpeg") else math.inf

    def time_of(self, frame: av.VideoFrame) -> float:
        stamp = frame.dts if self._is_avi else frame.pts
        expected = 0 if self.time is None else self.time + self.usual_step
        time = expected if stamp is None else stamp * self._tick - self._origin
        if self.time is None:
            begins_anew = self._is_avi  # the decoder's delay is in its first stamp
        else:
            begins_anew = not -self.usual_step / 2 < time - self.time < self._longest_gap
        if begins_anew:
            self._origin, time = self._origin + time - expected, expected
        self.time = max(time, 0 if self.time is None else self.time + 2 * ROUNDING)
        return self.time


@contextmanager
def open_media(path: StrPath) -> Iterator[InputContainer]:
    """Open a local file, and report whatever FFmpeg raises inside the block as a fault of that file."""
    with open_input(path) as file:
        try:
            container = av.open(file, "r", container_options=_OPTIONS, **_ANY_TAGS)
        except (av.FFmpegError, OSError):
            raise InputError(
                f"{path} is cut off or is not an MP4, MOV, MKV, WebM, AVI, WMV, MPEG or GIF video"
            ) from None
        with container:
            try:
                yield container
            except av.FFmpegError as error:
                raise InputError(f"{path} is damaged or cut off ({error.strerror})") from None


def start_time(container: InputContainer) -> float:
    """Where the clock that picture and sound share begins, in seconds."""
    return (container.start_time or 0) / av.time_base


def _upright(frame: av.VideoFrame, pixel_aspect: float) -> Image.Image:
    is_hd = frame.width >= 1280 or frame.height > 576  # where players take untagged video for BT.709
    pixels = frame.to_ndarray(
        width=max(1, round(frame.width * pixel_aspect)),
        format="rgb24",
        src_colorspace="ITU709" if frame.colorspace == _UNTAGGED and is_hd else None,
    )
    picture = to_sdr(Image.fromarray(pixels), frame.color_trc, frame.color_primaries)
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return picture
    # A point (x, y) is shown at (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        picture, a, d = picture.transpose(Image.Transpose.TRANSPOSE), c, b
    for sign, flip in ((a, Image.Transpose.FLIP_LEFT_RIGHT), (d, Image.Transpose.FLIP_TOP_BOTTOM)):
        picture = picture.transpose(flip) if sign < 0 else picture
    return picture
