"""Something on a person or in their hands, found by its name."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from deixis.anatomy import PART_GROUPS
from deixis.geometry import Box, Floats, areas, pairwise_gap, pairwise_iou
from deixis.grounding.prompts import ANYONE
from deixis.grounding.things import named_rows
from deixis.language import lexicon
from deixis.language.phrases import parse
from deixis.language.pointing import query_for, thing_in
from deixis.language.tree import Description
from deixis.perception import LIKELY, Body, Perception, Quality
from deixis.perception.appearance import LOGIT_SCALE
from deixis.perception.masks import mask_of
from deixis.perception.outlines import window_around
from deixis.results import Mask

WEIGHTS = Path(__file__).with_suffix(".safetensors")

_PARTS = {
    "top": ("upper_clothes",),
    "face": ("face",),
    "arm": PART_GROUPS["arms"],
    "leg": PART_GROUPS["legs"],
    "shoes": PART_GROUPS["shoes"],
}
_HOPELESS = -2.5  # the detector's log-odds, below which a region is not looked at again
# The head's log-odds from which a thing is given. On held-out training photos, that finds nearly three things
# in five, and sees one that is not there for under one name in fifty.
_THERE = -1.4
_TOUCHING = 0.03  # of a person's size
_MOST = 3
_CELLS = (24, 24)


def things_of(perception: Perception, body: Body, names: Sequence[str]) -> dict[str, Mask] | None:
    """None if none is asked for. What they do not have gets an empty mask."""
    return {name: mask_of_thing(perception, body, name) for name in names} or None


def mask_of_thing(perception: Perception, body: Body, name: str) -> Mask:
    """A garment is the part map's. Where that has none, and for anything else, the detector looks."""
    thing = thing_in(parse(f"the {name}").tree)
    noun = thing.description.noun or ""
    group = lexicon.GARMENT_WORDS.get(noun, noun if noun in _PARTS else None)
    if group and (mask := perception.parts(body).only(*_PARTS.get(group, (group,)))).box:
        return mask
    boxes = _boxes_of(
        perception, body, thing.description if query_for(thing.description) else Description(name)
    )
    return Mask.union([mask_of(perception, box) for box in boxes], perception.picture.size)


def proposals(perception: Perception, person: Box, thing: Description) -> tuple[list[Box], Floats]:
    """The few regions at a person that could be the thing, and the head's (regions, 6) inputs."""
    (regions,) = perception.people_in([person]).nearby()
    regions = regions[
        pairwise_gap(regions.boxes, person)[:, 0] <= _TOUCHING * max(person.width, person.height)
    ]
    rows, log_odds = named_rows(perception, regions, thing, 0.1)
    count = min(_MOST, int((log_odds > _HOPELESS).sum()))
    if not count:
        return [], np.zeros((0, 6))
    regions = regions[rows[:count]]
    boxes = [Box(*box) for box in regions.boxes.tolist()]
    named, *others = perception.embed_texts(
        [f"a photo of {query_for(thing)}.", ANYONE, "a photo of a thing."]
    )
    return boxes, np.column_stack(
        [
            log_odds[:count],
            perception.log_odds_of(None, regions),
            pairwise_iou(boxes, person),
            np.log(areas(boxes) / person.area),
            LOGIT_SCALE * np.einsum("bw,tw->bt", perception.embed_boxes(boxes), named - np.array(others)),
        ]
    )


def _boxes_of(perception: Perception, body: Body, thing: Description) -> list[Box]:
    boxes, features = proposals(perception, body.box, thing)
    log_odds = features @ _head()["weight"] + _head()["bias"]
    theirs = {
        box: own
        for box, own in zip(boxes, log_odds, strict=True)
        if own >= _THERE and _is_theirs(perception, body, box)
    }
    return [box for box, own in theirs.items() if own >= max(theirs.values()) - 1]


@cache
def _head() -> dict[str, Floats]:
    return dict(load_file(WEIGHTS))


def _is_theirs(perception: Perception, body: Body, box: Box) -> bool:
    """It touches them, and more than it does anyone else."""
    around = window_around(
        box, _TOUCHING * max(body.box.xywh[2:]) / max(box.xywh[2:]), perception.picture.size
    )
    if not (own := body.parts.own_in(around, _CELLS).sum()):
        return False
    others = perception.people.above(LIKELY)
    near = others[
        (pairwise_iou(others.corners, body.box) < 0.5)[:, 0] & (pairwise_gap(others.corners, box) == 0)[:, 0]
    ]
    return all(other.parts.own_in(around, _CELLS).sum() <= own for other in near.bodies(Quality.COARSE))
