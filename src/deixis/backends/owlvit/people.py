"""Everyone in a picture: OWL-ViT's regions, scored by a small learned classifier, on tiles where needed."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from deixis.backends.owlvit.detector import OwlVit
from deixis.backends.owlvit.network import EMBEDDING_WIDTH
from deixis.backends.owlvit.tiles import tiles_worth_a_pass
from deixis.geometry import Box, Floats, nms, pairwise_inside, pairwise_iou
from deixis.perception import LIKELY, Detections, People, Perception
from deixis.perception.detections import whole_in

PERSON_TEXTS = ("a person", "a man", "a woman", "a child", "people")

_CANDIDATE = 0.05  # the least score at which someone can still be chosen
_MOST_CANDIDATES = 100  # beyond that, only those who are likely to be people are kept
# The classifier has learned to mark down a second box on one person, so those of one pass may overlap much,
# as a couple's do. It knows nothing of other passes.
_SAME_PASS_IOU, _OTHER_PASS_IOU = 0.7, 0.5
_A_TRACE, _FOUND = 0.2, 0.75  # a best score between these may be for part of someone who is upside down
_SURE = 0.9
_DEPTH = 2  # of tiles within tiles


class PersonClassifier(nn.Module):
    """The logit that a region is one whole person, and not a part of one, a group or something else."""

    def __init__(self) -> None:
        super().__init__()
        self.embeddings = nn.Sequential(nn.Dropout(0.1), nn.Linear(EMBEDDING_WIDTH, 96))
        self.cues = nn.Linear(len(PERSON_TEXTS) + 8, 96)
        self.decide = nn.Sequential(nn.GELU(), nn.Linear(96, 64), nn.GELU(), nn.Linear(64, 1))

    def forward(self, embeddings: Tensor, cues: Tensor) -> Tensor:
        logits: Tensor = self.decide(self.embeddings(embeddings * 8) + self.cues(cues))
        return logits[..., 0]


def person_cues(detector: OwlVit, regions: Detections, view: Box) -> tuple[Detections, Tensor]:
    """The regions of one view that could be people, and the classifier's (regions, 13) cues for them."""
    logits, boxes = (
        detector.logits(regions, detector.embed_texts(PERSON_TEXTS)),
        torch.from_numpy(regions.boxes),
    )
    size = (boxes[:, 2:] - boxes[:, :2]) / torch.tensor((view.width, view.height))
    strength = logits[:, :-1].amax(1).masked_fill(size.amin(1) < 1e-3, -torch.inf)
    rows = strength.topk(max(1, min(128, int((strength > -6).sum())))).indices
    regions, logits, strength, size = regions[rows.numpy()], logits[rows], strength[rows], size[rows]

    inside = torch.from_numpy(pairwise_inside(regions.boxes, regions.boxes)).float().fill_diagonal_(0)
    lead = strength - strength[:, None]  # (regions, regions): how much stronger the column is than the row
    relations = (inside > 0.8, inside.T > 0.8, torch.minimum(inside, inside.T) > 0.6)  # in, around, same as
    rivals = torch.stack([lead.masked_fill(~related, -4).amax(1) for related in relations], 1)
    shift, scale = detector.shift_and_scale(regions)
    others = torch.stack([strength - strength[0], shift, scale.log()], 1)
    return regions, torch.cat([logits / 2 + 2, size.log() / 2 + 1, rivals / 2, others / 2], 1)


class _Pass(NamedTuple):
    window: Box
    boxes: Floats
    scores: Floats

    def outside(self, people: Floats) -> "_Pass":
        """Without the boxes that are parts of those people."""
        kept = pairwise_inside(self.boxes, people).max(1, initial=0) < 0.8
        return _Pass(self.window, self.boxes[kept], self.scores[kept])


class OwlVitPeople:
    """There is always one candidate, however unlikely, so that `best` has someone to give."""

    def __init__(self, detector: OwlVit, classifier: PersonClassifier) -> None:
        self._detector, self._classifier = detector, classifier.eval()

    def find_people(self, seen: Perception) -> People:
        passes = self._passes(seen, seen.view, _DEPTH if seen.thorough else 0)
        tiles = [each.window for each in passes[1:]]
        if seen.thorough and _A_TRACE <= max(each.scores.max(initial=0) for each in passes) < _FOUND:
            turned = self._upside_down(seen)
            passes = [turned, *(each.outside(turned.boxes) for each in passes)]
        boxes, scores = (
            np.vstack([each.boxes for each in passes]),
            np.hstack([each.scores for each in passes]),
        )
        origin = np.repeat(np.arange(len(passes)), [len(each.boxes) for each in passes])
        kept: list[int] = []
        for row in np.argsort(-scores, kind="stable").tolist():
            if kept and (
                scores[row] < _CANDIDATE or (scores[row] < LIKELY and len(kept) >= _MOST_CANDIDATES)
            ):
                break
            if not (pairwise_iou(boxes[row], boxes[kept])[0] > _OTHER_PASS_IOU)[
                origin[kept] != origin[row]
            ].any():
                kept.append(row)
        return People.of(boxes[kept], scores[kept], tiles)

    @torch.no_grad()
    def _pass(self, regions: Detections, view: Box) -> _Pass:
        regions, cues = person_cues(self._detector, regions, view)
        scores = self._classifier(self._detector.embed_regions(regions), cues).sigmoid().numpy()
        kept = nms(regions.boxes, scores, _SAME_PASS_IOU)
        return _Pass(view, regions.boxes[kept], scores[kept])

    def _upside_down(self, seen: Perception) -> _Pass:
        """The detector has seen few people that way up. It is a rare way to be, so only the sure count."""
        corner = np.tile(seen.picture.size, 2)
        view = Box(*(corner - np.roll(seen.view, 2)).tolist())
        turned = self._pass(self._detector.detect(seen.picture.rotate(180), view), view)
        sure = turned.scores >= _SURE
        return _Pass(seen.view, corner - np.roll(turned.boxes[sure], 2, 1), turned.scores[sure])

    def _passes(self, seen: Perception, view: Box, depth: int) -> list[_Pass]:
        """What one view shows, followed by what closer views of it show."""
        passes = [own := self._pass(seen.detections(view, self._detector), view)]
        for tile in tiles_worth_a_pass(own.boxes, own.scores, view, first=depth == _DEPTH) if depth else []:
            for closer in self._passes(seen, tile, depth - 1):
                whole = whole_in(
                    closer.boxes, tile, view
                )  # a neighbour or the wider view has the others whole
                passes.append(_Pass(closer.window, closer.boxes[whole], closer.scores[whole]))
        return passes
