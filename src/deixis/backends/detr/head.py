"""The head on DETR's queries. Its own scores are overconfident, and it often gives one person two boxes."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from deixis.backends.detr.transformer import NOTHING, PERSON, WIDTH, Queries
from deixis.geometry import pairwise_inside, pairwise_iou

RESULTS = 70
"""Of the ResNet, each of which has a range in int8."""

_LEAST = 0.02  # DETR's probability for a person, below which a query is not looked at
_CUES, _PAIR_CUES, _HIDDEN = 16, 8, 64
_NEVER = -1e4


class Verdicts(NamedTuple):
    """Logits."""

    person: Tensor
    """(batch, queries): this box is the one for a person."""
    inverted: Tensor
    """(batch, queries): if so, their head points down."""
    any_inverted: Tensor
    """(batch,): someone's does, whether or not they have a box."""


class FinderHead(nn.Module):
    ranges: Tensor
    """Those of the ResNet in int8, on which it was fitted."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("ranges", torch.zeros(RESULTS, 2))
        self.states = nn.Sequential(nn.Dropout(0.3), nn.Linear(WIDTH, _HIDDEN))
        self.cues = nn.Linear(_CUES, _HIDDEN)
        self.rivalries = nn.ModuleList(_Rivalry() for _ in range(2))
        self.person = nn.Sequential(nn.GELU(), nn.Linear(_HIDDEN, 1))
        self.inverted = nn.Sequential(
            nn.Dropout(0.1), nn.Linear(WIDTH, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, 2)
        )
        self.any_inverted = nn.Linear(2 * WIDTH, 1)

    def forward(self, inputs: Mapping[str, Tensor]) -> Verdicts:
        """`inputs` are those of `head_inputs`, padded along the queries."""
        is_query = inputs["is_query"]
        hidden = self.states(inputs["states"]) / 2 + self.cues(inputs["cues"])
        for rivalry in self.rivalries:
            hidden = hidden + rivalry(hidden, inputs["pairs"], is_query)
        inverted, evidence = self.inverted(inputs["states"]).unbind(2)
        strongest = evidence.masked_fill(~is_query, _NEVER).logsumexp(1)
        return Verdicts(
            self.person(hidden)[..., 0] + inputs["cues"][..., 0],
            inverted,
            strongest + self.any_inverted(inputs["summary"] / 4)[:, 0],
        )


class _Rivalry(nn.Module):
    """What each query learns from those whose boxes touch its own."""

    def __init__(self) -> None:
        super().__init__()
        self.own, self.other, self.pair = (nn.Linear(size, 32) for size in (_HIDDEN, _HIDDEN, _PAIR_CUES))
        self.mix = nn.Sequential(nn.GELU(), nn.Linear(32, 32), nn.ReLU())
        self.update = nn.Sequential(nn.Linear(_HIDDEN + 64, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, _HIDDEN))

    def forward(self, hidden: Tensor, pairs: Tensor, is_query: Tensor) -> Tensor:
        batch, rows, others = (pairs[..., 0] > 0).nonzero(as_tuple=True)
        messages = self.mix(
            self.own(hidden)[batch, rows]
            + self.other(hidden)[batch, others]
            + self.pair(pairs[batch, rows, others])
        )
        places, blank = (
            (batch * hidden.shape[1] + rows)[:, None].expand_as(messages),
            hidden.new_zeros(is_query.numel(), 32),
        )
        strongest, total = (blank.scatter_reduce(0, places, messages, how) for how in ("amax", "sum"))
        heard = torch.cat([strongest, total.log1p()], 1).view(*is_query.shape, -1)
        update: Tensor = self.update(torch.cat([hidden, heard], 2))
        return update


def head_inputs(queries: Queries, aspect: float) -> dict[str, Tensor]:
    """For one picture's queries, without their batch axis: those that could be people, with their `boxes`."""
    logits = queries.logits.log_softmax(2)
    person = logits[..., PERSON].clamp(max=-1e-4)
    odds = person - (-person.expm1()).log()  # (layers, queries)
    sides = queries.boxes[-1, :, 2:] - queries.boxes[-1, :, :2]
    odds = odds.masked_fill(sides.amin(1) < 1e-3, _NEVER)
    rows = odds[-1].topk(max(1, int((odds[-1].sigmoid() > _LEAST).sum()))).indices
    odds, logits, states, sides = (
        odds[:, rows].clamp(min=-12),
        logits[-1, rows],
        queries.states[-1, rows],
        sides[rows],
    )
    *earlier, boxes = queries.boxes[:, rows]

    iou, inside = (torch.from_numpy(each(boxes, boxes)).float() for each in (pairwise_iou, pairwise_inside))
    sizes = (sides.clamp(min=1e-3) * torch.tensor([aspect, 1 / aspect]).sqrt()).log()
    things = logits.index_fill(1, torch.tensor([PERSON, NOTHING]), _NEVER).amax(1)
    cues = [
        *(odds.flip(0) / 3),
        odds[-1].sigmoid(),
        things.clamp(min=-10) / 3 + 2,
        *(sizes.T / 2 + 1),
        sizes[:, 1] - sizes[:, 0],
        *(5 * torch.from_numpy(pairwise_iou(each, boxes)).diagonal() - 4 for each in earlier),
        *((boxes - torch.tensor([0, 0, 1, 1])).abs() < 0.01).T,
        odds[-1].sigmoid().sum().log1p().expand(len(rows)) - 1,
        (odds[-1] - odds[-1].max()) / 5,
    ]
    alike, lead = F.cosine_similarity(states[:, None], states, 2), odds[-1] - odds[-1, :, None]
    heads = (boxes[:, 1] - boxes[:, 1, None]).abs() / sides[:, 1, None].clamp(min=1e-3)
    pairs = torch.stack(
        [
            3 * iou,
            2 * inside,
            2 * inside.T,
            4 * alike - 3,
            lead / 3,
            lead.sign(),
            heads.clamp(max=1),
            sizes[:, 1] - sizes[:, 1, None],
        ],
        2,
    )
    votes = (iou > 0.5) * iou**2 * odds[-1].sigmoid() + 1e-6 * torch.eye(
        len(rows)
    )  # of near doubles, on a box
    touching = (torch.maximum(inside, inside.T) > 0.1).fill_diagonal_(False)
    return {
        "is_query": torch.ones(len(rows), dtype=torch.bool),
        "boxes": votes @ boxes / votes.sum(1, keepdim=True),
        "states": states,
        "cues": torch.stack([cue.float() for cue in cues], 1),
        "pairs": pairs * touching[..., None],
        "summary": queries.summary,
    }
