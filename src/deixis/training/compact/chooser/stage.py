"""The last stage: teach the chooser layouts, then everything, then calibrate it on photos kept aside."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from deixis.errors import InputError
from deixis.grounding.evidence import EmbeddingDetector
from deixis.grounding.head import GroundingHead, Logits, pad_inputs
from deixis.grounding.layout import PLACE_FEATURES
from deixis.runtime.weights import Weights, learned, load_learned
from deixis.training.compact.chooser.examples import UNKNOWN, ChooserExample, LayoutExample
from deixis.training.loop import Batch, Batches, Objective, Schedule, train

_LAYOUT = "layout/"  # marks a batch's entries for the layout examples
_LAYOUTS_ALONE, _LAYOUTS_BESIDE, _HUMAN, _RULE = 256, 96, 40, 40  # examples a batch
_LAYOUT_LENGTH = 2.5  # of the joint training, whose far fewer phrases are soon learned by heart
_LEAST_FOR_CALIBRATION = 100
_WITHOUT_REGIONS, _WITHOUT_BODIES = 0.45, 0.12  # shares of the examples


def train_chooser(
    examples: Sequence[ChooserExample],
    layouts: Sequence[LayoutExample],
    detector: EmbeddingDetector,
    start: Weights | None,
    schedule: Schedule,
    folder: Path,
) -> tuple[Weights, Weights]:
    """One chooser that has not seen the photos kept aside, and one that has. They share its calibration."""
    training = [example for example in examples if not example.held_out]
    if not training:
        raise InputError("there are no photos with phrases or labels to train the chooser on")
    torch.manual_seed(schedule.seed)
    network, cpu = GroundingHead(), torch.device("cpu")
    schedule = replace(schedule, workers=0)  # the examples are in memory already
    vectors = _WordVectors(layouts, detector)
    if start is not None:
        load_learned(network, start)
    elif layouts:
        longer = replace(schedule, steps=round(_LAYOUT_LENGTH * schedule.steps))
        train(_Objective(network, 3e-3), _Batches([], layouts, vectors), longer, folder / "layout", cpu)
    final = deepcopy(network)
    for each, own, name in ((network, training, "chooser"), (final, examples, "final-chooser")):
        objective = _Objective(each, 2e-3 if start is None else 2e-4)
        train(objective, _Batches(own, layouts, vectors), schedule, folder / name, cpu)
    calibrate(network.cpu(), [example for example in examples if example.held_out])
    calibration = {name: getattr(network, name) for name in ("temperature", "fit_scale", "someone_scale")}
    return learned(network), learned(final) | calibration


def calibrate(network: GroundingHead, examples: Sequence[ChooserExample]) -> None:
    """Scale the logits so that they are probabilities on unseen photos (Platt scaling)."""
    if len(examples) < _LEAST_FOR_CALIBRATION:
        return
    with torch.no_grad():
        rng, starts = np.random.default_rng(0), range(0, len(examples), 64)
        batches = [
            with_less_evidence(pad_inputs([each.inputs for each in examples[at : at + 64]]), rng)
            for at in starts
        ]
        outputs: list[Logits] = [network(batch) for batch in batches]
    change = torch.tensor([1.0, 1.0, 0.0, 1.0, 0.0], requires_grad=True)
    optimiser = torch.optim.LBFGS([change], max_iter=40, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        total = (change - change.new_tensor([1, 1, 0, 1, 0])).square().sum() * 1e-3  # for one-sided samples
        for batch, (rank, fit, someone) in zip(batches, outputs, strict=True):
            scaled = Logits(rank * change[0], fit * change[1] + change[2], someone * change[3] + change[4])
            total = total + sum(_losses(scaled, batch).values()) / len(batches)
        total.backward()
        return total

    optimiser.step(loss)
    change = change.detach()
    network.temperature /= change[0]
    for scale, (slope, offset) in ((network.fit_scale, change[1:3]), (network.someone_scale, change[3:])):
        scale *= slope
        scale[1] += offset


def with_less_evidence(batch: Batch, rng: np.random.Generator) -> Batch:
    """Some examples lose their regions, and some of those their bodies too, as they will in use."""
    draws = torch.from_numpy(rng.random(len(batch["lacks"])))
    no_regions, no_bodies = draws < _WITHOUT_REGIONS, draws < _WITHOUT_BODIES
    for name in ("embeddings", "grounding", "whole"):
        batch[name][no_regions] = 0
    for name in ("share", "confidence", "shades"):
        batch[name][no_bodies] = 0
    batch["layout"][no_bodies, :, PLACE_FEATURES:] = 0
    batch["lacks"] = torch.maximum(batch["lacks"], torch.stack([no_regions, no_bodies], 1))
    return batch


class _Objective(Objective):
    mixed_precision = False

    def __init__(self, network: GroundingHead, peak_lr: float) -> None:
        super().__init__()
        self.network, self._peak_lr = network, peak_lr

    def optimisers(self) -> list[torch.optim.Optimizer]:
        groups = [
            {"params": [value for value in self.parameters() if value.ndim > 1], "weight_decay": 0.1},
            {"params": [value for value in self.parameters() if value.ndim <= 1], "weight_decay": 0},
        ]
        return [torch.optim.AdamW(groups, self._peak_lr, fused=True)]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        losses = _losses(self.network(batch), batch) if "fits" in batch else {}
        if layouts := {name.removeprefix(_LAYOUT): value for name, value in batch.items() if _LAYOUT in name}:
            losses["layout"] = F.cross_entropy(self.network.rank_by_layout(layouts), layouts["person"])
        return losses


def _losses(logits: Logits, batch: Batch) -> dict[str, Tensor]:
    fits, single = batch["fits"], batch["several"] == 0
    fitting, known = (fits == 1) & batch["is_person"], (fits != UNKNOWN) & batch["is_person"]
    # Choosing anyone who fits is right, and choosing someone unknown is not wrong.
    rank = logits.rank.masked_fill(~known, -1e4).logsumexp(1) - logits.rank.masked_fill(
        ~fitting, -1e4
    ).logsumexp(1)
    fit = F.binary_cross_entropy_with_logits(logits.fit, fitting.float(), reduction="none")
    someone = F.binary_cross_entropy_with_logits(
        logits.someone, batch["someone"].clamp(min=0), reduction="none"
    )
    return {
        "rank": 2 * (rank * fitting.any(1)).mean(),
        "fit": ((fit * known).sum(1) / known.sum(1).clamp(min=1).sqrt()).mean(),
        "someone": (someone * (single & (batch["someone"] != UNKNOWN))).mean(),
    }


class _WordVectors:
    def __init__(self, layouts: Sequence[LayoutExample], detector: EmbeddingDetector) -> None:
        words = sorted({word for example in layouts for word in example.words})
        self._rows = {word: row for row, word in enumerate(words)}
        self._table = detector.embed_texts(words) if words else torch.empty(0)

    def __call__(self, words: Sequence[str]) -> Tensor:
        return self._table[[self._rows[word] for word in words]]


class _Batches(Batches):
    def __init__(
        self, examples: Sequence[ChooserExample], layouts: Sequence[LayoutExample], vectors: _WordVectors
    ) -> None:
        self._human = [example for example in examples if example.kind == "human"]
        self._rule = [example for example in examples if example.kind != "human"]
        self._layouts, self._vectors = layouts, vectors

    def draw(self, rng: np.random.Generator) -> Batch:
        rows = [
            pool[index].inputs
            for pool, count in ((self._human, _HUMAN), (self._rule, _RULE))
            if pool
            for index in rng.integers(len(pool), size=count)
        ]
        batch = with_less_evidence(pad_inputs(rows), rng) if rows else {}
        if self._layouts:
            layouts = self._draw_layouts(rng, _LAYOUTS_BESIDE if rows else _LAYOUTS_ALONE)
            batch |= {_LAYOUT + name: value for name, value in layouts.items()}
        return batch

    def _draw_layouts(self, rng: np.random.Generator, count: int) -> Batch:
        # Drawn from a larger sample by length, or most of the work would be padding for one long phrase.
        sample = [self._layouts[index] for index in rng.integers(len(self._layouts), size=3 * count)]
        sample.sort(key=lambda example: len(example.words))
        chosen = sample[rng.integers(3) * count :][:count]
        batch = pad_inputs(
            [
                {
                    "words": self._vectors(example.words),
                    "is_word": torch.ones(len(example.words), dtype=torch.bool),
                    "layout": example.layout,
                    "is_person": torch.ones(len(example.layout), dtype=torch.bool),
                    "person": torch.tensor(example.person),
                }
                for example in chosen
            ]
        )
        batch["layout"][torch.from_numpy(rng.random(count) < _WITHOUT_BODIES), :, PLACE_FEATURES:] = 0
        return batch
