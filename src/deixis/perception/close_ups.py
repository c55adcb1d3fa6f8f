"""Crops of one person for the encoder."""

import numpy as np
from PIL import Image, ImageFilter

from deixis.anatomy import JOINT
from deixis.geometry import Box, Floats
from deixis.perception.bodies import Body
from deixis.perception.crops import crop

_SQUAREST = 0.6  # a crop's shorter side, at least, as a share of its longer
_MARGIN = 1.1
_BLUR, _FADE = 0.05, 0.4  # of a crop's side; and of the way to grey
_AROUND_HAND = 0.25  # half of a window's side, in units of the person's size


def in_context(picture: Image.Image, box: Box, side: int) -> Image.Image:
    """The box as it is, stretched to a square."""
    return picture.resize((side, side), Image.Resampling.BILINEAR, box.clipped(*picture.size), reducing_gap=2)


def window_of(picture: Image.Image, window: Box, side: int) -> Image.Image:
    """A square that may reach beyond the picture."""
    return Image.fromarray(crop(picture, window, (side, side)))


def singled_out(picture: Image.Image, body: Body, side: int) -> Image.Image:
    """The person, with all else blurred and faded, so that a neighbour's hat is not taken for theirs."""
    centre, width, height = np.array(body.box.centre), body.box.width, body.box.height
    reach = _MARGIN / 2 * np.array([max(width, _SQUAREST * height), max(height, _SQUAREST * width)])
    bounds = Box.around([centre - reach, centre + reach])
    sharp = Image.fromarray(crop(picture, bounds, (2 * side, 2 * side))).reduce(2)
    faded = Image.blend(
        sharp.filter(ImageFilter.GaussianBlur(_BLUR * side)), Image.new("RGB", sharp.size, "grey"), _FADE
    )
    theirs = Image.fromarray(body.parts.own_in(bounds, sharp.size) * np.uint8(255))
    return Image.composite(
        sharp, faded, theirs.filter(ImageFilter.MaxFilter(5)).filter(ImageFilter.BoxBlur(2))
    )


def hands_of(body: Body) -> Floats:
    """(hands, 2): a little beyond each wrist that is seen."""
    pose = body.pose
    elbows, wrists = (
        [JOINT[f"{side}_{joint}"] for side in ("left", "right")] for joint in ("elbow", "wrist")
    )
    beyond = 0.3 * (pose.xy[wrists] - pose.xy[elbows]) * pose.seen[elbows, None]
    return np.asarray((pose.xy[wrists] + beyond)[pose.seen[wrists]])


def hand_windows(body: Body) -> list[Box]:
    """Hands that are close together share one."""
    hands, reach = hands_of(body), _AROUND_HAND * np.sqrt(body.box.area)
    if len(hands) and np.ptp(hands, axis=0).max() < reach:
        hands = hands.mean(0, keepdims=True)
    return [Box.around([each - reach, each + reach]) for each in hands]
