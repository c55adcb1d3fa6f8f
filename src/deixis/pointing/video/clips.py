"""A whole video file through a watcher, to one answer."""

import os
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

from deixis.io.files import StrPath
from deixis.language.phrases import parse
from deixis.media.video import read_frames
from deixis.pointing.video.watching import FRAME_RATE, Watcher
from deixis.results import ClipAnswer, Moment


def answer_clip(watcher: Watcher, path: StrPath, text: str | None, model: str) -> ClipAnswer:
    """Only the best moment keeps its picture, so that memory does not grow with the clip's length."""
    frames = read_frames(path, FRAME_RATE)
    first = next(frames)
    moments: list[Moment] = []
    best = None
    for moment in watcher.run((each.time, each.picture) for each in chain([first], frames)):
        moments.append(replace(moment, picture=None, heat=None))
        best = best_moment([best or moment, moment])
    picture = (best and best.picture) or first.picture
    return ClipAnswer(
        matches=best.matches if best else (),
        width=picture.width,
        height=picture.height,
        model=model,
        image=os.fspath(path),
        text=best.text if best and text is None else text,
        reason=None if best and best.matches else "nobody_fits" if best else "cannot_tell",
        picture=picture,
        gesture=best.gesture if best else None,
        parse=best.parse if best else parse(text).parse,
        heat=best.heat if best else None,
        moments=tuple(moments),
    )


def best_moment(moments: Iterable[Moment]) -> Moment | None:
    return max(moments, key=_rank, default=None)


def _rank(moment: Moment) -> float:
    """A sure match, from a gesture that was held for a second or more."""
    held = min(1.0, moment.end - moment.start + 1 / FRAME_RATE)
    return held * moment.matches[0].score if moment.matches else 0.0
