"""The people in a picture, as the given networks read them. Those stand in for OpenPose and Mask R-CNN."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from deixis.anatomy import JOINTS
from deixis.errors import ModelError
from deixis.geometry import Floats
from deixis.perception import Networks, Perception
from deixis.pointing.gesture.reading import gestures_in
from deixis.results import Gesture, Parts, overlaid

NO_POSES = np.zeros((0, len(JOINTS), 3))

_FILL_SIDE = 160  # the fill is smooth, so it can be solved small and enlarged


@dataclass(frozen=True, eq=False)
class PoseSource:
    picture: Image.Image
    poses: Floats
    """(people, 17, 3)."""
    gestures: Sequence[Gesture] = ()
    parts: Callable[[], Sequence[Parts]] = tuple

    @cached_property
    def painted_out(self) -> Image.Image:
        return inpaint(self.picture, overlaid(self.parts(), self.picture.size) > 0)


class PeopleReader:
    def __init__(self, networks: Callable[[], Networks]) -> None:
        """`networks` is called when the first picture is read, which for some variants is never."""
        self._networks = cache(networks)

    def perceive(self, picture: Image.Image, *, thorough: bool = False) -> Perception:
        return Perception(self._networks(), picture, thorough=thorough)

    def read(self, picture: Image.Image) -> PoseSource:
        perception = self.perceive(picture)
        found = gestures_in(perception)
        poses = np.array([person.pose.keypoints for person in found.people]) if found.people else NO_POSES
        return PoseSource(
            picture, poses, found.gestures, lambda: [perception.parts(body) for body in found.people]
        )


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
