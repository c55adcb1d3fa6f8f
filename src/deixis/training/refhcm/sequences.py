"""Batches of prompts and target sequences, with every task in each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import ImageOps
from torch import Tensor, nn

from deixis.anatomy import MIRRORED_JOINTS
from deixis.datasets.examples.example import Embedded, Example, TaskSets, read_picture
from deixis.datasets.synthetic.places import mirror_text
from deixis.geometry import Box
from deixis.models.refhcm.generation.keypoint_formats import KeypointCodec
from deixis.models.refhcm.modeling.network import Config
from deixis.models.refhcm.modeling.resnet import STRIDE, merge_image
from deixis.models.refhcm.tokens.coordinates import Size, merge_box
from deixis.models.refhcm.tokens.parsing import ParsingTokens, framed_map
from deixis.models.refhcm.tokens.prompts import caption_target, phrase_prompt, region_prompt
from deixis.models.refhcm.tokens.vocabulary import BOS, CODES, EOS, PAD, TextCodec, Tokens
from deixis.models.refhcm.tokens.vqvae import VQConfig
from deixis.tasks import Task
from deixis.training.loop import Batch, Batches
from deixis.training.refhcm.vqvae_stage import mirrored_map

UNCODED = CODES[-1]
"""Stands where a parsing code will. The objective fills those in, so that the VQ-VAE runs on its device."""

KINDS = ("rec", "rkpt", "rpar", "rhrc", "rpar_qpg")
"""What a batch's `kinds` index."""

MAX_WORDS = 100
"""Of a phrase or a caption, as in the authors' multitask training."""
_MAX_TOKENS = 400  # a hundred words can be any length

_KEPT_FEATURES = 6 * 2**30  # bytes
_CLOSEST_ZOOM = 0.7


@dataclass(frozen=True)
class Sequences:
    """How a model's targets are written."""

    text: TextCodec
    config: Config
    parsing: VQConfig | None

    @cached_property
    def keypoints(self) -> KeypointCodec:
        return KeypointCodec(self.config.keypoints, self.text)

    def row(
        self, task: Task, example: Example, size: Size, *, parallel: bool
    ) -> tuple[Tokens, Tokens, Tokens]:
        """The prompt, the decoder's inputs and their targets."""
        box = merge_box(example.box, size)
        if task == "rhrc":
            prompt = region_prompt(self.text, box)
            target = caption_target(self.text, " ".join(example.captions[0].split()[:MAX_WORDS]))[
                :_MAX_TOKENS
            ]
            return prompt, (BOS, *target), (*target, EOS)
        prompt = phrase_prompt(self.text, task, (example.text or "")[: 2 * _MAX_TOKENS], MAX_WORDS)
        target = box
        if task == "rkpt":
            assert example.keypoints is not None
            xy = example.keypoints[:, :2]
            shown = (example.keypoints[:, 2] > 0) & ((xy >= 0) & (xy <= size)).all(1)
            target = self.keypoints.merge(box, xy * shown[:, None], size)
        elif task == "rpar":
            assert self.parsing is not None
            codes, queries = (UNCODED,) * self.parsing.code_count, ParsingTokens.of(self.parsing)
            if parallel:
                return prompt, queries.inputs(box), queries.targets(box, codes)
            target += codes
        return prompt, (BOS, *target), (*target, EOS)


class TaskBatches(Batches):
    """With a `frozen` ResNet, a batch has its features in place of pixels, and each is worked out only once.

    Such a model has few pictures to learn from, so each is also mirrored and zoomed at random.
    """

    def __init__(
        self,
        sets: TaskSets,
        shares: Mapping[Task, int],
        sequences: Sequences,
        size: int,
        frozen: nn.Module | None = None,
    ) -> None:
        self._sets, self._sequences, self._size, self._frozen = sets, sequences, size, frozen
        # One of each task is certain. The rest of the batch makes up the shares, as far as it can.
        wanted = np.array([shares[task] for task in sets], float)
        extra = (size * wanted / wanted.sum() - 1).clip(min=1e-9)
        self._chances = extra / extra.sum()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_features"}

    def draw(self, rng: np.random.Generator) -> Batch:
        counts = 1 + rng.multinomial(self._size - len(self._sets), self._chances)
        rows = [
            self._row(task, examples[int(index)], rng)
            for (task, examples), count in zip(self._sets.items(), counts, strict=True)
            for index in rng.integers(len(examples), size=count)
        ]
        columns = {name: [row[name] for row in rows if name in row] for row in rows for name in row}
        return {
            name: nn.utils.rnn.pad_sequence(values, batch_first=True, padding_value=PAD)
            if name in ("prompts", "inputs", "targets")
            else torch.stack(values)
            for name, values in columns.items()
        }

    def _row(self, task: Task, example: Example, rng: np.random.Generator) -> dict[str, Tensor]:
        config, parsing = self._sequences.config, self._sequences.parsing
        example = replace(example, captions=tuple(rng.permutation(example.captions).tolist()))
        mirrored = self._frozen is not None and bool(rng.random() < 0.5)
        row = {}
        if task == "rpar" and parsing and example.parts:
            labels = framed_map(parsing, example.parts, example.box)
            row["maps"] = torch.from_numpy(mirrored_map(labels) if mirrored else labels)
        if self._frozen is None:
            with example.located():
                picture = read_picture(example.image)
            row["pixels"], size = merge_image(picture, config.image_size), picture.size
            example.check_fits(size)
        else:
            with example.located():
                row["features"], size = self._features(example.image, mirrored)
            example.check_fits(size)
            example = _mirrored(example, size[0]) if mirrored else example
            may_zoom = rng.random() < 0.75 and not (task == "rpar" and parsing and parsing.framing == "whole")
            view = _view_of(example.box.clipped(*size), size, rng) if may_zoom else Box(0, 0, *size)
            row["views"] = torch.tensor(view) / torch.tensor(size * 2)
            example, size = _within(example, view), (int(view.width), int(view.height))
        parallel = task == "rpar" and bool(rng.random() < (0.5 if config.qpg_too else bool(config.qpg)))
        tokens = self._sequences.row(task, example, size, parallel=parallel)
        row |= dict(zip(("prompts", "inputs", "targets"), map(torch.tensor, tokens), strict=True))
        return row | {"kinds": torch.tensor(KINDS.index("rpar_qpg" if parallel else task))}

    @cached_property
    def _features(self) -> Any:
        config = self._sequences.config

        @lru_cache(_KEPT_FEATURES // (2 * 16 * config.resnet_width * (config.image_size // STRIDE) ** 2))
        @torch.no_grad()
        def features(image: Path | Embedded, mirrored: bool) -> tuple[Tensor, Size]:
            """(grid, grid, channels), and the picture's size."""
            assert self._frozen is not None
            picture = read_picture(image)
            pixels = merge_image(ImageOps.mirror(picture) if mirrored else picture, config.image_size)
            return self._frozen(pixels[None])[0].permute(1, 2, 0).bfloat16().contiguous(), picture.size

        return features


def _mirrored(example: Example, width: int) -> Example:
    x1, y1, x2, y2 = example.box
    keypoints = example.keypoints
    if keypoints is not None:
        keypoints = keypoints[list(MIRRORED_JOINTS)] * (-1, 1, 1) + (width, 0, 0)
    return replace(
        example,
        box=Box(width - x2, y1, width - x1, y2),
        text=example.text and mirror_text(example.text),
        keypoints=keypoints,
        captions=tuple(map(mirror_text, example.captions)),
    )


def _view_of(box: Box, size: Size, rng: np.random.Generator) -> Box:
    """A random window of whole pixels that holds the box."""
    low, high = np.reshape(box.pixels(), (2, 2))
    sides = np.maximum(np.ceil(size * rng.uniform(_CLOSEST_ZOOM, 1, 2)).astype(int), high - low)
    corner = rng.integers(np.maximum(high - sides, 0), np.minimum(low, size - sides), endpoint=True)
    return Box(*corner.tolist(), *(corner + sides).tolist())


def _within(example: Example, view: Box) -> Example:
    keypoints = None if example.keypoints is None else example.keypoints - (view.x1, view.y1, 0)
    return replace(example, box=Box(*np.subtract(example.box, view[:2] * 2)), keypoints=keypoints)
