"""The finder of model folders from before DETR: OWL-ViT's regions, scored by a small classifier."""

import numpy as np
import torch
from torch import Tensor, nn

from deixis.backends.owlvit.detector import OwlVit
from deixis.backends.owlvit.network import EMBEDDING_WIDTH, SIDE
from deixis.geometry import Box, nms, pairwise_inside
from deixis.perception import Candidates, Detections, Perception
from deixis.perception.search import Sighting

PERSON_TEXTS = ("a person", "a man", "a woman", "a child", "people")

_SAME_PERSON = (
    0.7  # IoU; the classifier has learned to mark down lesser doubles, so a couple's boxes may stay
)
_A_TRACE, _FOUND = 0.2, 0.75  # a best score between these may be for part of someone who is upside down
_SURE = 0.9  # that is a rare way to be, so only the sure count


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


class OwlVitSpotter:
    side = float(SIDE)

    def __init__(self, detector: OwlVit, classifier: PersonClassifier) -> None:
        self._detector, self._classifier = detector, classifier.eval()

    @torch.no_grad()
    def spot(self, perception: Perception, window: Box, *, turned: bool) -> Sighting:
        if turned:
            corner = np.tile(perception.picture.size, 2)
            window = Box(*(corner - np.roll(window, 2)).tolist())
            regions = self._detector.detect(perception.picture.rotate(180), window)
        else:
            regions = perception.detections(window, self._detector)
        regions, cues = person_cues(self._detector, regions, window)
        scores = self._classifier(self._detector.embed_regions(regions), cues).sigmoid().double().numpy()
        corners = corner - np.roll(regions.boxes, 2, 1) if turned else regions.boxes
        people = Candidates(corners.astype(float), scores)[nms(corners, scores, _SAME_PERSON)]
        inverted = people.scores < _SURE
        return Sighting(people, inverted.astype(float), float(_A_TRACE <= scores.max() < _FOUND))
