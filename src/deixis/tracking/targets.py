"""Whom to follow, checked before any network is loaded."""

import math

from deixis.errors import InputError
from deixis.geometry import Box
from deixis.language.checking import check_phrase
from deixis.media.video import Span


def check_target(text: str | None, box: Box | None, at: float | None, span: Span) -> str:
    """Whom to follow is given one way or the other. Return the checked phrase, if that is the way."""
    if (text is None) == (box is None):
        raise InputError("say whom to follow: either a phrase, or a box and its time")
    if at is not None and (box is None or not math.isfinite(at)):
        raise InputError("a time goes with a box, and is a number of seconds")
    if at is not None and (not span.has_begun(at) or span.is_over(at)):
        raise InputError(f"the box's time, {at:g} s, lies outside the start and the end")
    return "" if text is None else check_phrase(text)
