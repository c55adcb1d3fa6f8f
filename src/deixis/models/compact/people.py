"""Everyone in a picture: the detector's regions, scored by a small learned finder, on tiles where needed."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from deixis.geometry import Box, pairwise_inside, suppress
from deixis.models.compact.detector import QUERY_WIDTH, Detector, Regions

MAX_PEOPLE = 100

PERSON_QUERIES = ("a person", "a man", "a woman", "a child", "people")

_CANDIDATE = 0.05  # the least chance of being a person at which someone can still be chosen
_DUPLICATE_IOU = 0.5
_SMALL = 0.13  # of a view's side: about three of the detector's patches
_CROWD = 14  # people in one view; beyond that, neighbours begin to share patches
_FULL_DETAIL = 768  # pixels that the detector takes in along each side
_OVERLAP = 0.2
_DEPTH = 2


class PersonFinder(nn.Module):
    """The chance that a region is one whole person, and not a part of one, a group or something else."""

    def __init__(self) -> None:
        super().__init__()
        self.looks = nn.Sequential(nn.Dropout(0.1), nn.Linear(QUERY_WIDTH, 96))
        self.cues = nn.Linear(len(PERSON_QUERIES) + 8, 96)
        self.decide = nn.Sequential(nn.GELU(), nn.Linear(96, 64), nn.GELU(), nn.Linear(64, 1))

    def forward(self, looks: Tensor, cues: Tensor) -> Tensor:
        logits: Tensor = self.decide(self.looks(looks * 8) + self.cues(cues))
        return logits[..., 0]


@dataclass(frozen=True)
class Survey:
    regions: Regions
    """All that the detector proposed, people or not."""
    people: Regions
    """The candidates, likeliest first. There is always one, however unlikely."""
    chances: Tensor
    """(people,): that each is a person."""

    @cached_property
    def boxes(self) -> list[Box]:
        return [Box(*corners) for corners in self.people.boxes.tolist()]


def person_cues(regions: Regions, view: Box, queries: Tensor) -> tuple[Regions, Tensor]:
    """The regions of one view that could be people, and the finder's (regions, 13) cues for them."""
    logits = regions.logits(queries)
    size = (regions.boxes[:, 2:] - regions.boxes[:, :2]) / torch.tensor((view.width, view.height))
    strength = logits[:, :-1].amax(1).masked_fill(size.amin(1) < 1e-3, -torch.inf)
    rows = strength.topk(max(1, min(128, int((strength > -6).sum())))).indices
    regions, logits, strength, size = regions[rows], logits[rows], strength[rows], size[rows]

    inside = torch.from_numpy(pairwise_inside(regions.boxes, regions.boxes)).float().fill_diagonal_(0)
    lead = strength - strength[:, None]  # (regions, regions): how much stronger the column is than the row
    relations = (inside > 0.8, inside.T > 0.8, torch.minimum(inside, inside.T) > 0.6)  # in, around, same as
    rivals = torch.stack([lead.masked_fill(~related, -4).amax(1) for related in relations], 1)
    others = torch.stack([strength - strength[0], regions.shift, regions.scale.log()], 1)
    return regions, torch.cat([logits / 2 + 2, size.log() / 2 + 1, rivals / 2, others / 2], 1)


class Surveyor:
    def __init__(self, detector: Detector, finder: PersonFinder) -> None:
        self._detector, self._finder = detector, finder.eval()
        self._queries = detector.embed(PERSON_QUERIES)

    @torch.no_grad()
    def survey(self, picture: Image.Image, *, view: Box | None = None, closer: bool = True) -> Survey:
        """`closer=False` never tiles, which bounds the cost at one pass of the detector."""
        views = self._look(picture, view or Box(0, 0, *picture.size), _DEPTH if closer else 0)
        people = Regions.join([each.people for each in views])
        chances = torch.cat([each.chances for each in views])
        kept = suppress(people.boxes, chances, _DUPLICATE_IOU)[:MAX_PEOPLE]
        kept = kept[:1] + [row for row in kept[1:] if chances[row] >= _CANDIDATE]
        return Survey(Regions.join([each.regions for each in views]), people[kept], chances[kept])

    def _look(self, picture: Image.Image, view: Box, depth: int) -> list[Survey]:
        """What one view shows, followed by what closer views of it show."""
        regions = self._detector.look(picture, view)
        people, cues = person_cues(regions, view, self._queries)
        chances = self._finder(people.looks, cues).sigmoid()
        kept = suppress(people.boxes, chances, _DUPLICATE_IOU)
        seen = Survey(regions, people[kept], chances[kept])
        closer = []
        for tile in _tiles_worth_a_look(seen, view, first=depth == _DEPTH) if depth else []:
            closer += [_whole_people(each, tile, view) for each in self._look(picture, tile, depth - 1)]
        return [seen, *closer]


def tiles_of(view: Box) -> list[Box]:
    """Overlapping, roughly square tiles: four of an ordinary picture, or a row along a panorama."""
    side = max(min(view.width, view.height, math.sqrt(view.area) / 2), max(view.width, view.height) / 8)

    def spans(start: float, length: float) -> list[tuple[float, float]]:
        count = max(1, round(length / side))
        size = length / (count - (count - 1) * _OVERLAP)
        return [
            (low, min(low + size, start + length)) for low in np.linspace(start, start + length - size, count)
        ]

    return [
        Box(float(x1), float(y1), float(x2), float(y2))
        for y1, y2 in spans(view.y1, view.height)
        for x1, x2 in spans(view.x1, view.width)
    ]


def _tiles_worth_a_look(seen: Survey, view: Box, *, first: bool) -> list[Box]:
    """A tile costs as much as the whole picture, so look only where someone may have been missed."""
    boxes = seen.people.boxes
    sizes = ((boxes[:, 2:] - boxes[:, :2]) / torch.tensor((view.width, view.height))).amax(1)
    sure = seen.chances > 0.5
    has_detail_to_spare = max(view.width, view.height) > 1.3 * _FULL_DETAIL
    stretched = max(view.width / view.height, view.height / view.width) > 2.5
    if has_detail_to_spare and first and (stretched or not (sure & (sizes > _SMALL)).any()):
        return tiles_of(view)
    if (has_detail_to_spare or first) and (seen.chances > 0.3).sum() >= _CROWD:
        hints = boxes[seen.chances > 0.3]
    elif has_detail_to_spare:
        hints = boxes[(sizes < _SMALL) & (seen.chances > 0.04)]
    else:
        return []
    tiles = tiles_of(view)
    return [tiles[index] for index in np.unique(pairwise_inside(hints, tiles).argmax(1))]


def _whole_people(found: Survey, tile: Box, view: Box) -> Survey:
    """Leave out those whom the tile cuts through: its neighbour or the wider view has them whole."""
    whole = found.people.whole_in(tile, view)
    return Survey(found.regions, found.people[whole], found.chances[whole])
