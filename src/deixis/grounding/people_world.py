"""The leaves of a phrase about people, answered by the networks for one picture."""

import re

import numpy as np
import torch
from numpy.typing import NDArray
from rapidfuzz import fuzz
from torch import Tensor

from deixis.anatomy import JOINT
from deixis.geometry import Box, Floats
from deixis.grounding.arrangement import Arrangement
from deixis.grounding.chooser import Chooser, Effort
from deixis.grounding.evaluate import Belief
from deixis.grounding.judge import NUMBERS, Judge
from deixis.grounding.prompts import prompts_for
from deixis.grounding.things import ThingWorld
from deixis.language import lexicon
from deixis.language.tree import Description, Referent, Writing
from deixis.language.words import split
from deixis.perception import LIKELY, Perception

_MOST_RIVALS, _LEAST_SHARE = 3, 0.1  # of the chooser's favourite's share, for a closer look at someone
_LIKELY_ENOUGH = 0.3  # the least score of someone who is looked at whatever the chooser says
_LEGIBLE = 48  # pixels along a person; nothing can be read on a smaller one
_EVEN_GUESS = 0.07  # the encoder's probability for one number in a hundred that makes it as likely as not
_TRUNK = [JOINT[f"{side}_{joint}"] for side in ("left", "right") for joint in ("shoulder", "hip")]
_TWINS = 0.95  # the cosine of two people's embeddings
_SETTLED = 0.8  # a probability from which more effort mends no more answers than it spoils
_ALIKE = 80  # percent, for writing that is partly hidden or misread


class PeopleWorld:
    """Each description gets the least effort that settles it."""

    def __init__(self, perception: Perception, chooser: Chooser, judge: Judge) -> None:
        self._perception, self._chooser, self._judge, self._people = (
            perception,
            chooser,
            judge,
            perception.people,
        )
        self.rows = Arrangement(self._people, perception.picture.size)
        self.effort = Effort.BOXES
        """The most that any description has needed."""

    def judge(self, description: Description, *, everyone: bool) -> Belief:
        presence = self.rows.presence
        if description.is_bare and not description.places:
            weights = presence**2 * self.rows.relative_scale**2
            return Belief(presence, weights / weights.sum(), float(presence.max()))
        for effort in self.efforts_for(description, everyone=everyone):
            belief, self.effort = (
                self.belief(description, effort, everyone=everyone),
                max(effort, self.effort),
            )
            if _is_settled(belief, everyone):
                break
        return belief

    def efforts_for(self, description: Description, *, everyone: bool) -> list[Effort]:
        """Boxes alone mostly settle a place, and regions help only with words about looks."""
        if not prompts_for(description):
            return [Effort.BOXES, Effort.BODIES] if description.places and not everyone else [Effort.BODIES]
        may_add_regions = self._perception.may_detect and not self._chooser.needs_regions
        return [Effort.BODIES, Effort.REGIONS] if may_add_regions else [Effort.BODIES]

    @torch.no_grad()
    def belief(self, description: Description, effort: Effort, *, everyone: bool) -> Belief:
        rows, inputs = self.judge_inputs(description, effort, everyone=everyone)
        logits = self._judge({name: value[None] for name, value in inputs.items()})
        fit, share = np.zeros((2, len(self._people)))
        someone = float(logits.someone.sigmoid())
        fit[rows] = logits.holds[0].sigmoid() * min(1, 2 * someone) if everyone else logits.fit[0].sigmoid()
        share[rows] = logits.rank[0].softmax(0)
        if len(fitting := np.flatnonzero(fit >= LIKELY)) > 1 and not description.places:
            fit[fitting] = (fit[fitting] * self._look_the_same(fitting.tolist())).max(1)
        return Belief(fit, share, someone)

    def _look_the_same(self, rows: list[int]) -> NDArray[np.bool_]:
        """(people, people). Words about looks cannot fit one of such a pair better than the other."""
        alone = self._people[rows].embeddings()[:, 1]
        return np.asarray(np.einsum("aw,bw->ab", alone, alone) >= _TWINS)

    @torch.no_grad()
    def judge_inputs(
        self, description: Description, effort: Effort, *, everyone: bool
    ) -> tuple[list[int], dict[str, Tensor]]:
        """Who is worth judging, and the judge's inputs for them. The encoder sees only those."""
        opinion = self._chooser.opinion(self._perception, description.words, effort)
        shares, fits = opinion.rank[0].log_softmax(0), opinion.fit.clamp(-8, 8)
        worth = (shares >= shares.topk(min(_MOST_RIVALS, len(shares))).values[-1]) | (fits[1] > 0)
        worth &= shares.exp() >= _LEAST_SHARE * shares.max().exp()
        if everyone or description.is_bare or description.original:
            worth |= (fits[1] > 0) | torch.from_numpy(self.rows.presence >= _LIKELY_ENOUGH)
        rows = worth.nonzero()[:, 0].tolist()

        texts = prompts_for(description)
        kinds = torch.tensor(
            [
                kind in lexicon.PERSON_NOUNS.get(description.noun or "", lexicon.KINDS)
                for kind in lexicon.KINDS
            ]
        )
        people = embedded = torch.zeros(0, self._judge.stock.shape[1])
        if texts:
            embedded = torch.from_numpy(self._perception.embed_texts(texts))
        if texts or not kinds.all():
            people = torch.from_numpy(self._people[rows].embeddings())
        else:
            people = people.new_zeros(len(rows), 2, people.shape[1])

        opinions = [
            shares.clamp(min=-9) / 4,
            *(fits / 3),
            (fits[1] - fits[1].max()) / 3,
            opinion.someone[0].clamp(-8, 8).expand_as(shares) / 3,
            torch.from_numpy(self.rows.presence).float().logit(0.01) / 3,
            torch.from_numpy(self.rows.relative_scale).float().clamp(0.1, 1).log(),
        ]
        flags = [
            bool(texts),
            not kinds.all(),
            bool(description.places),
            bool(description.original),
            description.noun not in (None, *lexicon.PERSON_NOUNS, *lexicon.BELONGINGS),
            not lexicon.COLOUR_WORDS.keys().isdisjoint(description.words),
            not lexicon.GARMENT_WORDS.keys().isdisjoint(description.words),
            len(description.modifiers) > 1,
        ]
        columns = torch.stack(opinions, 1)[rows], torch.tensor(flags).expand(len(rows), -1)
        named = torch.tensor([not words.isdisjoint(description.words) for words in lexicon.STANCES.values()])
        uprightness = self.rows.uprightness[rows] if named.any() else np.zeros((len(rows), 3))
        stance = self._judge.stance(people, torch.from_numpy(uprightness).float(), named)
        return rows, {
            "features": torch.cat([*columns, self._judge.appearance(people, embedded, kinds), stance], 1),
            "is_person": torch.ones(len(rows), dtype=torch.bool),
            "lacks_regions": torch.tensor(float(not self._chooser.uses_regions(effort))),
        }

    def of_thing(self, landmark: Referent) -> ThingWorld:
        return ThingWorld.of(self._perception, self._perception.regions(), landmark)

    def reads(self, writing: Writing) -> tuple[Floats, Floats]:
        """Words are only ever read. The encoder is not asked about them, since it knows famous faces."""
        bears, bears_other = np.zeros((2, len(self.rows.boxes)))
        legible = (self.rows.presence >= _LIKELY_ENOUGH) & (self.rows.scale >= _LEGIBLE / 2)
        rows = np.flatnonzero(legible).tolist()
        for row, lettering in zip(rows, self._people[rows].writing(), strict=True):
            for found in lettering:
                if _matches(writing.text, found.text):
                    bears[row] = max(bears[row], 0.5 + 0.48 * found.score)
                elif writing.text.isdigit() and found.text.isdigit() and found.text not in writing.text:
                    bears_other[row] = max(bears_other[row], found.score)
        if rows and writing.text.isdigit() and int(writing.text) < NUMBERS and bears.max() < 0.5:
            crops = self._perception.embed_boxes([*self._people[rows], *(self._chest(row) for row in rows)])
            people = torch.from_numpy(crops).unflatten(0, (2, -1)).transpose(0, 1)
            guessed = self._judge.numbers_on(people)[:, int(writing.text)].numpy()
            bears[rows] = 0.85 * guessed**2 / (guessed**2 + _EVEN_GUESS**2) * (1 - 0.8 * bears_other[rows])
        return bears, bears_other * (1 - bears)

    def _chest(self, row: int) -> Box:
        """A square on the trunk, where a number would be; with no trunk in view, the whole person."""
        trunk = Box.around(self.rows.joints[row, _TRUNK, :2])
        (x, y), reach = trunk.centre, 0.45 * max(trunk.width, trunk.height)
        chest = Box(x - reach, y - reach, x + reach, y + 0.7 * reach).clipped(*self.rows.size)
        return chest if chest.area > 16 else self._people.boxes[row]


def _is_settled(belief: Belief, everyone: bool) -> bool:
    if everyone:
        return bool((np.maximum(belief.fit, 1 - belief.fit) >= _SETTLED).all())
    return max(belief.someone * belief.share.max(), 1 - belief.someone) >= _SETTLED


def _matches(wanted: str, read: str) -> bool:
    if wanted.isdigit():
        return int(wanted) in map(int, re.findall(r"\d{1,9}", read))
    letters = "".join(split(read))
    # A shirt bears a surname, and a line of writing may be read in pieces.
    pieces = ["".join(wanted.split()), *(word for word in wanted.split() if len(word) > 3)]
    return any(
        piece in split(read) or fuzz.ratio(piece, letters) >= _ALIKE or (len(piece) > 3 and piece in letters)
        for piece in pieces
    )
