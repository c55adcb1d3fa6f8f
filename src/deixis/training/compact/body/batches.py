"""Each drawn person as a square patch with their labels. The costly resampling is left to the device."""

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from deixis.anatomy import JOINTS
from deixis.backends.dino_body.decoding import COVERS
from deixis.datasets.folder import DataFolder
from deixis.datasets.readers.coco import OUTLINE_SHARE
from deixis.errors import InputError
from deixis.geometry import Box, Floats
from deixis.media.images import read_image
from deixis.runtime.imagenet import PADDING
from deixis.training.compact.body.people import THEIRS, UNKNOWN, BodyLabels, Person, training_people
from deixis.training.loop import Batch, Batches

_SIDE = 512  # of a patch
_LONGEST = 272  # pixels along a person's box; the rest of the patch is room for a crop at any angle
_POINTS = 256


class BodyBatches(Batches):
    """Coordinates are a patch's pixels. A batch has:

    - `pixels` (3, side, side); `labels` (3, side, side): `own`, `covers` and `region`, as in `Labels`;
    - `view` (4,): where the picture lies; `silhouette` (points, 2), whose bounds at any angle are the box;
    - `keypoints` (17, 3) and `annotated` (17,); `extent` (): the person's size, as OKS measures it;
    - `outlined` (): whether all of their pixels are known; `wearing` (covers,): log-odds, or 0.
    """

    def __init__(self, data: DataFolder, size: int) -> None:
        self._size = size
        self._people, self._probabilities = training_people(data)

    def draw(self, rng: np.random.Generator) -> Batch:
        chosen = rng.choice(len(self._people), self._size, p=self._probabilities)
        patches = [_patch(self._people[index], rng) for index in chosen]
        return {name: torch.from_numpy(np.stack([patch[name] for patch in patches])) for name in patches[0]}


def _patch(person: Person, rng: np.random.Generator) -> dict[str, np.ndarray]:
    picture = read_image(person.image)
    labels = person.labels(picture.size)
    if labels.own is not None and labels.own.shape != picture.size[::-1]:
        raise InputError(f"{person.image} is {picture.width} x {picture.height}, which its labels are not")

    # Never enlarged, and moved by whole pixels, so that the crop's is the only blur.
    scale = min(1.0, _LONGEST / max(labels.box.width, labels.box.height))
    corner = np.round(np.array(labels.box.centre) - _SIDE / scale / 2)
    source = Box(*Box(*corner, *corner + _SIDE / scale).clipped(*picture.size).pixels())
    left, top, right, bottom = (
        np.round((np.reshape(source, (2, 2)) - corner) * scale).astype(int).ravel().tolist()
    )
    size = max(1, right - left), max(1, bottom - top)

    def moved(points: Floats) -> Floats:
        return np.asarray(
            (points - source[:2]) * size / (source.width, source.height) + (left, top), np.float32
        )

    def placed(image: Image.Image, resample: Image.Resampling, fill: int | tuple[int, ...]) -> np.ndarray:
        canvas = Image.new(image.mode, (_SIDE, _SIDE), fill)
        canvas.paste(image.resize(size, resample, source), (left, top))
        return np.asarray(canvas)

    maps = np.zeros((3, _SIDE, _SIDE), np.int16)
    for plane, values in zip(maps, (_own(labels, picture.size), labels.covers, labels.region), strict=True):
        if values is not None:
            plane[:] = placed(Image.fromarray(values.astype(np.int32)), Image.Resampling.NEAREST, 0)
    keypoints = np.zeros((len(JOINTS), 3), np.float32)
    if labels.keypoints is not None:
        keypoints[:, :2], keypoints[:, 2] = moved(labels.keypoints[:, :2]), labels.keypoints[:, 2]
    box = Box.around(moved(np.reshape(labels.box, (2, 2))))
    return {
        "pixels": placed(picture, Image.Resampling.BILINEAR, PADDING).transpose(2, 0, 1),
        "labels": maps,
        "view": np.array((left, top, right, bottom), np.float32),
        "silhouette": _silhouette(maps[0] == THEIRS, box, rng),
        "keypoints": keypoints,
        "annotated": labels.annotated,
        "extent": np.array(np.sqrt(OUTLINE_SHARE * box.area), np.float32),
        "outlined": np.array(labels.own is not None and not (maps[0] == UNKNOWN).any()),
        "wearing": np.array([labels.wearing.get(cover, 0) for cover in COVERS], np.float32),
    }


def _own(labels: BodyLabels, size: tuple[int, int]) -> NDArray[np.uint8]:
    """Even with no outline, nothing well outside the box is theirs."""
    if labels.own is not None:
        return labels.own
    own = np.zeros(size[::-1], np.uint8)
    left, top, right, bottom = labels.box.grown(1.1).clipped(*size).pixels()
    own[top:bottom, left:right] = UNKNOWN
    return own


def _silhouette(mask: NDArray[np.bool_], box: Box, rng: np.random.Generator) -> Floats:
    """Points on the edge of the mask or, with none, of an ellipse; stretched to fill the box."""
    edge = np.argwhere(mask[1:, 1:] & ~(mask[:-1, 1:] & mask[1:, :-1]) | mask[:-1, :-1] & ~mask[1:, 1:])[
        :, ::-1
    ]
    if len(edge) >= _POINTS // 8:
        points = edge[rng.integers(len(edge), size=_POINTS)].astype(float)
    else:
        angles = np.linspace(0, 2 * np.pi, _POINTS)
        points = np.column_stack([np.cos(angles), np.sin(angles)])
    shares = (points - points.min(0)) / np.ptp(points, axis=0).clip(min=1e-3)
    return np.asarray(box[:2] + shares * (box.width, box.height), np.float32)
