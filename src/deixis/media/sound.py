"""A file's sound as pieces of 16 kHz mono, on the same clock as its frames."""

from collections.abc import Iterator
from itertools import chain

import av
import numpy as np
from numpy.typing import NDArray

from deixis.io.files import StrPath
from deixis.media.video import open_media, start_time

SAMPLE_RATE = 16_000

Samples = NDArray[np.float32]

_PAUSE = SAMPLE_RATE // 5
_SEARCHED = 5 * SAMPLE_RATE  # at the end of a piece, for a pause to cut in


def read_sound(path: StrPath, seconds: float = 30) -> Iterator[tuple[float, Samples]]:
    """Yield each piece's start time and samples (-1 to 1); nothing if the file has no sound.

    A piece is at most `seconds` long, and ends at a quiet spot so that no word is cut in two.
    """
    longest = round(seconds * SAMPLE_RATE)
    with open_media(path) as container:
        stream = container.streams.best("audio")
        if not isinstance(stream, av.AudioStream):
            return
        start = float((stream.start_time or 0) * (stream.time_base or 0)) - start_time(container)
        resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
        waiting: list[Samples] = []
        count = 0
        for frame in chain(container.decode(stream), [None]):  # None flushes the resampler
            for converted in resampler.resample(frame):
                waiting.append(converted.to_ndarray()[0].astype(np.float32))
                count += converted.samples
            while count > longest:
                samples = np.concatenate(waiting)
                cut = _quietest(samples[:longest])
                yield start, samples[:cut]
                start, waiting, count = start + cut / SAMPLE_RATE, [samples[cut:]], count - cut
        if count:
            yield start, np.concatenate(waiting)


def _quietest(samples: Samples) -> int:
    """The middle of the quietest fifth of a second near the end."""
    searched = min(_SEARCHED, len(samples) // 2) // _PAUSE * _PAUSE
    energy = np.square(samples[-searched:]).reshape(-1, _PAUSE).sum(1)
    return len(samples) - searched + int(energy.argmin()) * _PAUSE + _PAUSE // 2
