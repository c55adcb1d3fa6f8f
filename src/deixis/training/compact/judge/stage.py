"""Train the judge on what the chooser and the encoder make of photos that neither has learned from."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from deixis.datasets.folder import DataFolder, is_held_out
from deixis.geometry import Box
from deixis.grounding.chooser import Chooser
from deixis.grounding.head import pad_inputs
from deixis.grounding.judge import POPULATION, Judge
from deixis.grounding.people_world import PeopleWorld
from deixis.grounding.prompts import prompts_for
from deixis.media.images import read_image
from deixis.perception import LIKELY, Networks, Perception
from deixis.progress import tracked
from deixis.runtime.weights import Weights, learned
from deixis.training.compact.chooser.examples import HELD_OUT_PERCENT
from deixis.training.compact.judge.claims import (
    JudgedPhrase,
    denials,
    natural_claims,
    plain,
    spoken_claims,
    truth_of,
)
from deixis.training.compact.judge.words import learn_kinds, learn_words
from deixis.training.loop import Batch, Batches, Objective, Schedule, train

_FEWEST_CLAIMS = 500
_NAMED = 450
_TELLING_NOUNS = ("man", "guy", "woman", "lady", "boy", "girl", "child", "kid", "baby", "toddler")
_BATCH = 128

Scene = tuple[Perception, list[JudgedPhrase]]


def train_judge(
    data: DataFolder, networks: Networks, chooser: Chooser, start: Weights, schedule: Schedule, folder: Path
) -> Weights:
    """With too few phrases to learn from, `start` is given back as it is."""
    claims = claims_by_photo(data, np.random.default_rng(schedule.seed))
    if sum(map(len, claims.values())) < _FEWEST_CLAIMS:
        return start
    scenes = [(Perception(networks, read_image(path), thorough=False), own) for path, own in claims.items()]
    torch.manual_seed(schedule.seed)
    judge = prepared_judge(data, networks, [perception for perception, _ in scenes])
    examples = [each for scene in tracked(scenes, "judging") for each in examples_of(scene, chooser, judge)]
    return fit_judge(judge, examples, schedule, folder)


def claims_by_photo(data: DataFolder, rng: np.random.Generator) -> dict[Path, list[JudgedPhrase]]:
    photos = {photo.path: photo for photo in data.photos()}
    spoken: dict[Path, list[tuple[str, Box]]] = defaultdict(list)
    for reference in data.references():
        if reference.box and is_held_out(reference.image, HELD_OUT_PERCENT):
            spoken[reference.image].append((reference.text, reference.box))
    claims: dict[Path, list[JudgedPhrase]] = defaultdict(list)
    for path, phrases in spoken.items():
        claims[path] += spoken_claims(phrases)
        claims[path] += denials(phrases, photos[path], rng) if path in photos else []
    for phrase in data.natural():
        claims[phrase.image] += natural_claims(phrase, photos[phrase.image]) if phrase.image in photos else []
    return claims


def prepared_judge(data: DataFolder, networks: Networks, pictures: Sequence[Perception]) -> Judge:
    """A new judge, with its stock of texts and of people."""
    judge = Judge()
    learn_words(judge, networks.encoder.embed_texts)
    learn_kinds(judge, networks.encoder.embed_texts, *_named_people(data, networks))
    people = torch.cat(
        [
            torch.from_numpy(perception.embed_people(boxes))
            for perception in tracked(pictures, "embedding people")
            if (boxes := perception.people.above(LIKELY)[:3].boxes)
        ]
    )
    judge.population.copy_(F.normalize(people.mean(1))[torch.linspace(0, len(people) - 1, POPULATION).long()])
    return judge


def _named_people(data: DataFolder, networks: Networks) -> tuple[Tensor, list[str]]:
    """Embeddings of people, each with a noun that was used for them. Children are rare, and so come first."""
    nouns: dict[tuple[Path, Box], set[str]] = defaultdict(set)
    for each in data.references():
        noun = said.noun if (said := plain(each.text)) else None
        if each.box and noun in _TELLING_NOUNS and not is_held_out(each.image, HELD_OUT_PERCENT):
            nouns[each.image, each.box].add(noun)
    people, said_of = [], []
    for (image, box), own in tracked(
        sorted(nouns.items(), key=lambda each: each[1] <= {"man", "guy", "woman", "lady"})[:_NAMED],
        "embedding people",
    ):
        embedding = Perception(networks, read_image(image)).embed_people([box])[0].mean(0)
        people += [embedding] * len(own)
        said_of += sorted(own)
    return torch.from_numpy(np.stack(people)), said_of


def examples_of(scene: Scene, chooser: Chooser, judge: Judge) -> Iterator[Batch]:
    perception, claims = scene
    if texts := [text for claim in claims for text in prompts_for(claim.description)]:
        perception.embed_texts(texts)  # in batches, which is quicker than one a claim
    world = PeopleWorld(perception, chooser, judge)
    for index, claim in enumerate(claims):
        if claim.description.is_bare and not claim.description.places:
            continue
        everyone = index % 2 == 0 or claim.does_not is not None or len(claim.fits) > 1
        for effort in world.efforts_for(claim.description, everyone=everyone):
            yield _example(claim, world, *world.judge_inputs(claim.description, effort, everyone=everyone))


def _example(claim: JudgedPhrase, world: PeopleWorld, rows: list[int], inputs: Batch) -> Batch:
    people = world.rows.table[rows]
    fits = truth_of(claim, people.boxes)
    is_ruled_out = not claim.fits and (fits[people.scores >= LIKELY] == 0).all()
    someone = 1 if (fits == 1).any() else 0 if is_ruled_out else -1
    return inputs | {
        "fits": torch.from_numpy(fits),
        "someone": torch.tensor(someone),
        "fit_weight": torch.tensor(claim.weight * (1.0 if claim.is_exhaustive else 0.3)),
        "holds_weight": torch.tensor(float(claim.weight * claim.is_exhaustive * (someone == 1))),
        "weight": torch.tensor(float(claim.weight)),
    }


def fit_judge(judge: Judge, examples: Sequence[Batch], schedule: Schedule, folder: Path) -> Weights:
    train(_Objective(judge), _Batches(examples), schedule, folder, torch.device("cpu"))
    return learned(judge.cpu())


class _Batches(Batches):
    def __init__(self, examples: Sequence[Batch]) -> None:
        self._all = pad_inputs(examples)

    def draw(self, rng: np.random.Generator) -> Batch:
        rows = rng.integers(len(self._all["weight"]), size=_BATCH)
        return {name: values[rows] for name, values in self._all.items()}


class _Objective(Objective):
    mixed_precision = False

    def __init__(self, judge: Judge) -> None:
        super().__init__()
        self.judge = judge

    def optimisers(self) -> list[torch.optim.Optimizer]:
        """The layers for nouns and kinds are already fitted. They get no gradient, and so stay."""
        return [torch.optim.AdamW(self.parameters(), 1e-2, weight_decay=1.0, fused=True)]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        logits, weight = self.judge(batch), batch["weight"]
        fitting, known = (batch["fits"] == 1) & batch["is_person"], (batch["fits"] >= 0) & batch["is_person"]
        rank = logits.rank.masked_fill(~known, -1e4).logsumexp(1) - logits.rank.masked_fill(
            ~fitting, -1e4
        ).logsumexp(1)
        fit, holds = (
            (F.binary_cross_entropy_with_logits(each, fitting.float(), reduction="none") * known).sum(1)
            / known.sum(1).clamp(min=1).sqrt()
            for each in (logits.fit, logits.holds)
        )
        someone = F.binary_cross_entropy_with_logits(
            logits.someone, (batch["someone"] == 1).float(), reduction="none"
        )
        return {
            "rank": (weight * rank * fitting.any(1)).mean(),
            "fit": (batch["fit_weight"] * fit).mean(),
            "holds": (batch["holds_weight"] * holds).mean(),
            "someone": (weight * someone * (batch["someone"] >= 0)).mean(),
        }
