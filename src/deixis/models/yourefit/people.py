"""The people in a picture, as the default model reads them. It stands in for OpenPose and Mask R-CNN."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from deixis.anatomy import JOINTS
from deixis.errors import ModelError
from deixis.geometry import Floats
from deixis.models.compact.body import Reading
from deixis.models.compact.model import load
from deixis.models.compact.pointing.pointer import Pointer
from deixis.pointing.results import Gesture

NO_POSES = np.zeros((0, len(JOINTS), 3))

_FILL_SIDE = 160  # the fill is smooth, so it can be solved small and enlarged


@dataclass(frozen=True, eq=False)
class People:
    picture: Image.Image
    poses: Floats
    """(people, 17, 3)."""
    gestures: Sequence[Gesture] = ()
    readings: Sequence[Reading] = ()

    @cached_property
    def painted_out(self) -> Image.Image:
        mask = np.zeros(self.picture.size[::-1], bool)
        for reading in self.readings:
            mask |= reading.parts().mask()
        return inpaint(self.picture, mask)


class PeopleReader:
    def __init__(self, device: torch.device) -> None:
        self._device = device

    @cached_property
    def pointer(self) -> Pointer:
        return load("compact", str(self._device)).pointer

    def read(self, picture: Image.Image) -> People:
        arms = self.pointer.see(picture, self.pointer.surveyor.survey(picture, closer=False)).arms
        poses = np.array([person.pose.keypoints for person in arms.people]) if arms.people else NO_POSES
        return People(picture, poses, arms.gestures, arms.people)


def inpaint(picture: Image.Image, mask: NDArray[np.bool_]) -> Image.Image:
    """Fill the mask, and a rim around it, smoothly from its surroundings."""
    try:
        from skimage.restoration import inpaint_biharmonic
    except ImportError:
        raise ModelError(
            "painting people out needs scikit-image: in the deixis folder, run pip install '.[train]'"
        ) from None
    if not mask.any():
        return picture.copy()
    small = picture.copy()
    small.thumbnail((_FILL_SIDE, _FILL_SIDE))
    hole = Image.fromarray(mask * np.uint8(255)).resize(small.size, Image.Resampling.BOX)
    hole = hole.point(lambda share: 255 * (share > 0)).filter(ImageFilter.MaxFilter(5))
    unknown = np.asarray(hole) > 0
    if unknown.all():
        return Image.new("RGB", picture.size, "grey")
    filled = inpaint_biharmonic(np.asarray(small), unknown, channel_axis=2)
    fill = Image.fromarray((255 * filled).round().astype(np.uint8)).resize(
        picture.size, Image.Resampling.BICUBIC
    )
    return Image.composite(fill, picture, hole.resize(picture.size, Image.Resampling.BILINEAR))
