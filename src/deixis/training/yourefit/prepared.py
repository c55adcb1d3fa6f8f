"""Data on disk, prepared once: frames sampled and shrunk, people's poses found, or people painted out."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image

from deixis.anatomy import JOINTS
from deixis.datasets.readers.pointing import LabelledAct, LabelledSegment, PointingData, Shot
from deixis.errors import InputError
from deixis.geometry import Box, Floats
from deixis.io.files import read_json, replacing, write_json
from deixis.media.images import read_image
from deixis.media.video import read_frames
from deixis.pointing.video.watching import FRAME_RATE
from deixis.progress import tracked
from deixis.training.yourefit.batches import Acts

Preparer = Callable[[Image.Image], tuple[Image.Image, Floats]]
"""From a picture to what the network should see of it, and its (people, 17, 3) poses."""


@dataclass(frozen=True)
class _Stored:
    stem: Path
    box: Box | None
    """In pixels of the original."""

    def read(self) -> Shot:
        picture, facts = read_image(self.stem.with_suffix(".jpg")), read_json(self.stem.with_suffix(".json"))
        scale = np.divide(picture.size, facts["size"])
        poses = np.reshape(facts["poses"], (-1, len(JOINTS), 3)) * (*scale, 1)
        return Shot(picture, self.box and Box(*(np.tile(scale, 2) * self.box).tolist()), poses)


class PreparedActs(Acts):
    def __init__(self, data: PointingData, prepare: Preparer, side: int, folder: Path) -> None:
        """Frames that `folder` already holds are kept, so an interrupted preparation goes on where it was."""
        store = _Store(prepare, side, folder)
        self._stills: list[tuple[str, list[_Stored]]] = []
        self._clips: list[tuple[str, list[_Stored]]] = []
        for still in tracked([still for still in data.stills if still.box], "preparing stills"):
            self._stills.append((still.text or "", [_Stored(store.still(still.image), still.box)]))
        ordered = sorted(data.segments, key=lambda segment: segment.video)
        videos = [(video, list(segments)) for video, segments in groupby(ordered, lambda each: each.video)]
        for video, segments in tracked(videos, "preparing videos"):
            frames = list(store.video(video, segments))
            for segment in segments:
                shots = [
                    _Stored(stem, segment.box_at(number)) for number, stem in frames if segment.covers(number)
                ]
                if not shots:
                    raise InputError(f"{video} has no frames in the segment {list(segment.frames or ())}")
                self._clips.append((segment.text or "", shots))
                if canonical := [shot for shot in shots if shot.box]:
                    self._stills.append((segment.text or "", canonical))
        if not self._stills:
            raise InputError("the data has no canonical frame with a box, so there is nothing to learn from")

    def draw(self, rng: np.random.Generator, frames: int) -> LabelledAct:
        acts = self._stills if frames == 1 else self._clips
        text, shots = acts[rng.integers(len(acts))]
        first = rng.integers(max(1, len(shots) - frames + 1))
        return LabelledAct(text, tuple(shot.read() for shot in shots[first : first + frames]))


@dataclass(frozen=True)
class _Store:
    prepare: Preparer
    side: int
    folder: Path

    def still(self, path: Path) -> Path:
        stem = self._stem(path, 0)
        if not stem.with_suffix(".json").exists():
            self._write(stem, read_image(path))
        return stem

    def video(self, path: Path, segments: list[LabelledSegment]) -> Iterator[tuple[int, Path]]:
        for frame in read_frames(path, FRAME_RATE):
            if any(segment.covers(frame.number) for segment in segments):
                stem = self._stem(path, frame.number)
                if not stem.with_suffix(".json").exists():
                    self._write(stem, frame.picture)
                yield frame.number, stem

    def _stem(self, path: Path, frame: int) -> Path:
        changed = path.stat().st_mtime_ns if path.exists() else None
        return self.folder / hashlib.sha256(repr((path.resolve(), changed, frame)).encode()).hexdigest()[:24]

    def _write(self, stem: Path, original: Image.Image) -> None:
        size = original.size
        picture, poses = self.prepare(original)
        picture.thumbnail((self.side, self.side), Image.Resampling.BOX, reducing_gap=None)
        with replacing(stem.with_suffix(".jpg")) as scratch:
            picture.save(scratch, quality=95, subsampling=0)
        write_json(stem.with_suffix(".json"), {"size": size, "poses": poses.round(2).tolist()})
