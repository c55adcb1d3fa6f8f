"""One person or thing that was meant: a box, and whatever else was asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pycocotools import mask as rle

from deixis.anatomy import JOINT, JOINTS, PART, PARTS
from deixis.errors import InputError
from deixis.geometry import Box, Floats
from deixis.io.run_lengths import decode_mask
from deixis.media.images import MAX_PIXELS

SEEN = 0.3
"""A joint counts as seen from this confidence up: the threshold that ControlNet's pose tools use."""


@dataclass(frozen=True, eq=False)
class Pose:
    """COCO's 17 joints. A hidden joint keeps its best-guess position, with a low confidence."""

    keypoints: Floats
    """(17, 3): x, y and a confidence from 0 to 1, in the order of `anatomy.JOINTS`."""

    def __post_init__(self) -> None:
        keypoints = np.array(self.keypoints, dtype=np.float64)
        if keypoints.shape != (len(JOINTS), 3):
            raise InputError(f"a pose is 17 rows of x, y, confidence, not an array of {keypoints.shape}")
        keypoints.flags.writeable = False
        object.__setattr__(self, "keypoints", keypoints)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pose) and np.array_equal(self.keypoints, other.keypoints)

    def __getitem__(self, joint: str) -> tuple[float, float, float]:
        """`pose["left_wrist"]` is that joint's x, y and confidence."""
        if joint not in JOINT:
            raise InputError(f"no joint is named {joint!r}; the joints are {', '.join(JOINTS)}")
        x, y, confidence = self.keypoints[JOINT[joint]].tolist()
        return x, y, confidence

    @property
    def xy(self) -> Floats:
        return self.keypoints[:, :2]

    @property
    def confidence(self) -> Floats:
        return self.keypoints[:, 2]

    @property
    def seen(self) -> NDArray[np.bool_]:
        """(17,): the joints that are fit to draw or export."""
        return self.confidence >= SEEN


@dataclass(frozen=True, eq=False)
class Parts:
    """One person's CIHP part map. Only the patch around them is stored, so a crowd costs little memory."""

    patch: NDArray[np.uint8]
    """(rows, columns) labels that index `anatomy.PARTS`."""
    origin: tuple[int, int]
    """x and y of the patch's top-left pixel in the picture."""
    size: tuple[int, int]
    """The picture's width and height."""

    def __post_init__(self) -> None:
        (x, y), (width, height) = self.origin, self.size
        if self.patch.ndim != 2 or self.patch.dtype != np.uint8 or self.patch.max(initial=0) >= len(PARTS):
            raise InputError("a part map is a 2-D uint8 array of labels from 0 to 19")
        if min(x, y) < 0 or x + self.patch.shape[1] > width or y + self.patch.shape[0] > height:
            raise InputError(f"a patch of {self.patch.shape} at {self.origin} overruns a {self.size} picture")
        patch = self.patch.copy()
        patch.flags.writeable = False
        object.__setattr__(self, "patch", patch)

    @classmethod
    def from_labels(cls, labels: NDArray[np.uint8]) -> Self:
        """From a (height, width) map of the whole picture."""
        left, top, right, bottom = Image.fromarray(labels).getbbox() or (0, 0, 0, 0)
        return cls(labels[top:bottom, left:right], (left, top), (labels.shape[1], labels.shape[0]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Parts) and np.array_equal(self.labels, other.labels)

    @property
    def names(self) -> tuple[str, ...]:
        """The parts that have any pixels."""
        return tuple(PARTS[label] for label in np.unique(self.patch) if label)

    @property
    def labels(self) -> NDArray[np.uint8]:
        """The (height, width) map of the whole picture; 0 is everything that is not this person."""
        return self._placed(self.patch)

    def mask(self, *names: str) -> NDArray[np.bool_]:
        """A (height, width) mask of the named parts, or of the whole person if none is named."""
        return self._placed(self._chosen(names))

    def to_dict(self) -> dict[str, Any]:
        """Each part that is present, in COCO's run-length encoding."""
        return {name: self.runs(name) for name in self.names}

    def runs(self, *names: str) -> dict[str, Any]:
        """The same as `mask`, in COCO's run-length encoding."""
        runs = rle.encode(self._placed(self._chosen(names), column_major=True).view(np.uint8))
        return {"size": [self.size[1], self.size[0]], "counts": runs["counts"].decode("ascii")}

    @classmethod
    def from_dict(cls, encoded: Mapping[str, Any], size: tuple[int, int]) -> Self:
        if size[0] * size[1] > MAX_PIXELS:
            raise InputError(f"a part map of {size} is over the limit of {MAX_PIXELS // 10**6} megapixels")
        labels = np.zeros(size[::-1], np.uint8, order="F")  # as the runs go
        for name, runs in encoded.items():
            np.copyto(labels, _label(name), where=decode_mask(runs, size))
        return cls.from_labels(labels)

    def _chosen(self, names: Sequence[str]) -> NDArray[np.bool_]:
        wanted = np.zeros(len(PARTS), bool)
        wanted[[_label(name) for name in names] or slice(1, None)] = True
        return wanted[self.patch]

    def _placed(self, patch: NDArray[Any], *, column_major: bool = False) -> NDArray[Any]:
        (x, y), (rows, columns) = self.origin, patch.shape
        whole = np.zeros(self.size[::-1], patch.dtype, order="F" if column_major else "C")
        whole[y : y + rows, x : x + columns] = patch
        return whole


def overlaid(maps: Sequence[Parts], size: tuple[int, int]) -> NDArray[np.uint8]:
    """Several people's maps as one (height, width) map, with the first on top."""
    labels = np.zeros(size[::-1], np.uint8)
    for parts in reversed(maps):
        if parts.size != size:
            raise InputError(f"a part map is for a picture of {parts.size}, not of {size}")
        (x, y), (rows, columns) = parts.origin, parts.patch.shape
        np.copyto(labels[y : y + rows, x : x + columns], parts.patch, where=parts.patch > 0)
    return labels


@dataclass(frozen=True)
class Match:
    """One person or object that was meant. What was not asked for is None."""

    box: Box
    score: float
    """The probability that this one is meant; 1 for a box that the caller gave."""
    pose: Pose | None = None
    parts: Parts | None = None
    caption: str | None = None
    attributes: Mapping[str, str] | None = None
    """The facts behind the caption, such as `{"coat": "red", "posture": "sitting"}`."""
    phrase: str | None = None
    """A few words that tell this person from the others in the picture."""

    def to_dict(self) -> dict[str, Any]:
        fields = {
            "box": [round(value, 2) for value in self.box],
            "score": round(self.score, 4),
            "keypoints": self.pose
            and [[round(x, 2), round(y, 2), round(c, 4)] for x, y, c in self.pose.keypoints.tolist()],
            "parts": self.parts and self.parts.to_dict(),
            "caption": self.caption,
            "attributes": None if self.attributes is None else dict(self.attributes),
            "phrase": self.phrase,
        }
        return {name: value for name, value in fields.items() if value is not None}

    def resized(self, old: tuple[int, int], new: tuple[int, int]) -> "Match":
        """The same in a copy of the picture whose width and height have gone from `old` to `new`."""
        scale = np.divide(new, old)
        labels = self.parts and Image.fromarray(self.parts.labels).resize(new, Image.Resampling.NEAREST)
        return replace(
            self,
            box=Box(*np.multiply(self.box, np.tile(scale, 2)).tolist()),
            pose=self.pose and Pose(self.pose.keypoints * (*scale, 1)),
            parts=Parts.from_labels(np.asarray(labels)) if labels else None,
        )

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any], size: tuple[int, int]) -> Self:
        """`size` is the picture's width and height."""
        return cls(
            box=Box(*map(float, fields["box"])),
            score=float(fields.get("score", 1)),
            pose=Pose(np.reshape(fields["keypoints"], (-1, 3))) if "keypoints" in fields else None,
            parts=Parts.from_dict(fields["parts"], size) if "parts" in fields else None,
            caption=fields.get("caption"),
            attributes=fields.get("attributes"),
            phrase=fields.get("phrase"),
        )


def _label(name: str) -> int:
    if name not in PART:
        raise InputError(f"no part is named {name!r}; the parts are {', '.join(PARTS[1:])}")
    return PART[name]
