"""From a body's coarse part map to the one in an answer."""

from collections.abc import Callable
from dataclasses import replace

from PIL import Image

from deixis.geometry import Box
from deixis.perception.bodies import Body, Segmenter
from deixis.perception.outfits import in_one_outfit
from deixis.perception.outlines import Outlining, window_around
from deixis.results import Parts

_LARGE = 800  # pixels along a person; over three times what the body model sees of them
_MARGIN = 0.04  # of a box's longer side, around it


def parts_of(
    picture: Image.Image, body: Body, segmenter: Segmenter, outlining: Callable[[Box], Outlining] | None
) -> Parts:
    """With `outlining`, a large person's edges are refined."""
    dressed = replace(body, parts=in_one_outfit(body.parts))
    if outlining and max(body.box.width, body.box.height) >= _LARGE:
        from deixis.perception.refining import refined  # which imports OpenCV

        window = window_around(body.box, _MARGIN, picture.size)
        dressed = replace(body, parts=refined(dressed, window, outlining(window)))
    return segmenter.segment(picture, dressed)
