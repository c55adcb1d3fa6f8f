"""A video file as upright RGB frames, each with its own time. One frame is in memory at a time."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

import av
from av.container import InputContainer
from PIL import Image

from deixis.errors import InputError
from deixis.io.files import StrPath, open_input
from deixis.media.images import MAX_PIXELS, ImageSource, read_image

SUFFIXES = frozenset(
    (".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".ts", ".mpg", ".mpeg", ".wmv")
)

# Listed, because some of FFmpeg's other readers (playlists) open further files and network addresses.
_OPTIONS = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg", "protocol_whitelist": "none"}
_MISSING_SECONDS = 1.0  # declared lengths are rough, so only a larger shortfall means a cut-off file


@dataclass(frozen=True)
class Frame:
    number: int
    """Among all of the file's frames, from 0."""
    time: float
    """Seconds from the start of the file."""
    picture: Image.Image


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


def read_frames(path: StrPath, rate: float | None = None) -> Iterator[Frame]:
    """Yield every frame, or `rate` frames a second, as a player would show them."""
    sampler = Sampler(rate) if rate else None
    for number, (time, frame, pixel_aspect) in enumerate(_decode(path)):
        if sampler is None or sampler.wants(time):
            yield Frame(number, time, _upright(frame, pixel_aspect))


def numbered_frames(pairs: Iterable[tuple[float, ImageSource]]) -> Iterator[Frame]:
    """A caller's (seconds, frame) pairs, checked."""
    latest = -math.inf
    for number, (time, image) in enumerate(map(checked_pair, pairs)):
        latest = checked_time(time, after=latest)
        yield Frame(number, latest, read_image(image))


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


def frame_times(path: StrPath) -> Iterator[float]:
    return (time for time, _, _ in _decode(path))


def _decode(path: StrPath) -> Iterator[tuple[float, av.VideoFrame, float]]:
    """Each frame with its time, and with a pixel's width over its height."""
    with open_media(path) as container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream):
            raise InputError(f"{path} has no video in it")
        if stream.width * stream.height > MAX_PIXELS:
            raise InputError(f"{path} has frames over the limit of {MAX_PIXELS // 10**6} megapixels")
        # Threads stay at the default, by slice: with threads by frame, FFmpeg drops decoding errors.
        origin, usual_step = start_time(container), 1 / float(stream.guessed_rate or 25)
        time, end = -usual_step, None
        for frame in container.decode(stream):
            time = time + usual_step if frame.pts is None else max(frame.time - origin, time, 0)
            end = time + max(usual_step, float((frame.duration or 0) * (frame.time_base or 0)))
            yield time, frame, float(stream.sample_aspect_ratio or 1)
        if end is None:
            raise InputError(f"{path} is damaged or cut off: it has no frames")
        declared = _declared_seconds(container, stream)
        if declared - end > _MISSING_SECONDS:
            raise InputError(f"{path} is cut off: its video stops at {end:.1f} s of {declared:.1f} s")


@contextmanager
def open_media(path: StrPath) -> Iterator[InputContainer]:
    """Open a local file, and report whatever FFmpeg raises inside the block as a fault of that file."""
    with open_input(path) as file:
        try:
            container = av.open(file, "r", container_options=_OPTIONS, metadata_errors="ignore")
        except (av.FFmpegError, OSError):
            raise InputError(
                f"{path} is cut off or is not an MP4, MOV, MKV, WebM, AVI or MPEG video"
            ) from None
        with container:
            try:
                yield container
            except av.FFmpegError as error:
                raise InputError(f"{path} is damaged or cut off ({error.strerror})") from None


def start_time(container: InputContainer) -> float:
    """Where the clock that picture and sound share begins, in seconds."""
    return (container.start_time or 0) / av.time_base


def _declared_seconds(container: InputContainer, stream: av.VideoStream) -> float:
    if stream.duration and stream.time_base:
        # FFmpeg shortens a cut AVI's duration to fit, but not its count of frames, which last a tick each.
        return float(max(stream.duration, stream.frames) * stream.time_base)
    if len(container.streams) == 1:  # otherwise the container's length may be that of the sound
        return (container.duration or 0) / av.time_base
    hours, minutes, seconds = [*stream.metadata.get("DURATION", "").split(":"), "", ""][:3]  # Matroska's tag
    try:
        return 3600 * int(hours) + 60 * int(minutes) + float(seconds) - start_time(container)
    except ValueError:
        return 0


def _upright(frame: av.VideoFrame, pixel_aspect: float) -> Image.Image:
    pixels = frame.to_ndarray(width=max(1, round(frame.width * pixel_aspect)), format="rgb24")
    picture = Image.fromarray(pixels)
    quarter_turns = round(frame.rotation / 90) % 4  # anticlockwise, as in Pillow
    return picture.rotate(90 * quarter_turns, expand=True) if quarter_turns else picture
