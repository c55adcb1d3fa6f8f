"""The body network's losses. Each map is taught only where the labels at hand say something about it."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from deixis.anatomy import JOINT, JOINT_SIGMAS
from deixis.models.compact.body_network import (
    REGIONS,
    BodyMaps,
    BodyNetwork,
    cell_centres,
    locate_joints,
    possible_covers,
    split_part_maps,
)
from deixis.training.compact.body_augmentation import cut_out, degrade, swap_backgrounds
from deixis.training.compact.body_examples import NOT_THEIRS, THEIRS, UNKNOWN
from deixis.training.compact.body_phases import Phase
from deixis.training.loop import Batch, Objective
from deixis.training.soap import Soap

_WEIGHT_DECAY = 0.05
_HIDDEN_CONFIDENCE = 0.35
"""The most that a joint behind something may claim, however well it is placed."""
_TARGET_SPREAD = 0.014
"""Of the Gaussian around a true joint, in window heights: 4 pixels of a detailed crop."""

# Segments whose surroundings lie on one side of the body: the last goes on past the wrist or ankle.
_LIMBS = (("shoulder", "elbow", 1.0), ("hip", "knee", 1.0), ("elbow", "wrist", 1.5), ("knee", "ankle", 1.3))


class BodyObjective(Objective):
    cover_sets: Tensor
    sigmas: Tensor
    possible: Tensor
    limbs: Tensor
    reach: Tensor
    aspect: Tensor

    def __init__(self, network: BodyNetwork, cover_sets: Tensor, phase: Phase) -> None:
        super().__init__()
        self.network = network
        self._phase = phase
        ends = [[JOINT[f"{side}_{end}"] for end in limb[:2]] for side in ("left", "right") for limb in _LIMBS]
        constants = {
            "cover_sets": cover_sets,
            "sigmas": torch.tensor(JOINT_SIGMAS),
            "possible": possible_covers(torch.device("cpu")),
            "limbs": torch.tensor(ends),
            "reach": torch.tensor([limb[2] for limb in _LIMBS] * 2),
            "aspect": torch.tensor([3 / 4, 1]),  # from window coordinates to window heights
        }
        for name, value in constants.items():
            self.register_buffer(name, value, persistent=False)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        learned = {name: value for name, value in self.network.named_parameters() if value.requires_grad}
        matrices = [value for value in learned.values() if value.ndim > 1]
        vectors = {name: value for name, value in learned.items() if value.ndim == 1}
        rate = self._phase.peak_rate
        groups: list[dict[str, Any]] = [
            {"params": [value for name, value in vectors.items() if not name.startswith("backbone.layers")]},
            {
                "params": [value for name, value in vectors.items() if name.startswith("backbone.layers")],
                "lr": rate / 5,
            },
        ]
        adam = partial(torch.optim.AdamW, lr=rate, betas=(0.9, 0.98), weight_decay=0, fused=True)
        if self._phase.preconditioned:
            return [Soap(matrices, rate, _WEIGHT_DECAY), adam(groups)]
        return [adam([{"params": matrices, "weight_decay": _WEIGHT_DECAY}, *groups])]

    def rate(self, progress: float) -> float:
        return super().rate(self._phase.decay * progress)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        crops = batch["crop"].permute(0, 3, 1, 2).float()
        full_precision = torch.autocast(crops.device.type, enabled=False)
        is_wearer = (batch["cover"] > 0).flatten(1).any(1)
        with full_precision:
            pasted = is_wearer & (torch.rand(len(crops), device=crops.device) < 0.5)
            keep = (batch["cover"] > 0) | ~batch["in_view"]
            colours = cut_out(degrade(swap_backgrounds(crops[:, :3], keep, pasted)))
        spoilt = torch.cat([colours, crops[:, 3:]], 1).contiguous(memory_format=torch.channels_last)
        maps: BodyMaps = self.network(spoilt)
        with full_precision:
            return self._joint_losses(maps, batch) | self._part_losses(maps, batch)

    def _joint_losses(self, maps: BodyMaps, batch: Batch) -> dict[str, Tensor]:
        truth, state = batch["joints"][..., :2], batch["joints"][..., 2]
        cells = cell_centres(maps.joints.shape[2], maps.joints.shape[3], truth.device)
        distances = ((cells - truth[:, :, None]) * self.aspect).square().sum(3)
        target = (-distances / (2 * _TARGET_SPREAD**2)).softmax(2)
        place = F.kl_div(maps.joints.flatten(2).log_softmax(2), target, reduction="none").sum(2)

        error = ((locate_joints(maps.joints) - truth) * self.aspect).square().sum(2)
        similarity = (-error / (8 * (self.sigmas * batch["extent"][:, None]) ** 2)).exp()  # COCO's OKS
        earned = similarity.detach() * ((state == 2) + _HIDDEN_CONFIDENCE * (state == 1))
        confidence = F.binary_cross_entropy_with_logits(maps.confidence, earned, reduction="none")
        return {
            "joints": _mean(place, state > 0),
            "similarity": self._phase.similarity_weight * _mean(1 - similarity, state > 0),
            "confidence": _mean(confidence.mean(1), batch["has_joints"]),
        }

    def _part_losses(self, maps: BodyMaps, batch: Batch) -> dict[str, Tensor]:
        own, cover, region, left = split_part_maps(maps.parts)
        theirs, known = batch["own"] == THEIRS, batch["own"] != UNKNOWN
        own_loss = F.binary_cross_entropy_with_logits(own[:, 0], theirs.float(), reduction="none")
        likely = torch.where(known, theirs, own[:, 0].detach() > 1)

        log_cover = cover.log_softmax(1)
        allowed = self.cover_sets[batch["cover"].long()].permute(0, 3, 1, 2)
        choices = allowed.sum(1)
        cover_loss = -log_cover.masked_fill(~allowed, -1e4).logsumexp(1)
        if self._phase.balanced:
            cover_loss = cover_loss * _balance(allowed & (choices == 1)[:, None])

        # CCP has no joints, so there the sides are left to what COCO teaches.
        limb_region, limb_left, on_limb, sided = self._limb_labels(batch, *own.shape[2:])
        true_region = torch.where(batch["region"] > 0, batch["region"].long() - 1, limb_region)
        has_region = (batch["region"] > 0) | (on_limb & likely)
        region_loss = F.cross_entropy(region, true_region, reduction="none")
        side_loss = F.binary_cross_entropy_with_logits(left[:, 0], limb_left.float(), reduction="none")

        # A garment says where on the body it is, so the clothing photos teach the regions too.
        fitting_regions = torch.einsum("bchw,cr->brhw", allowed.float(), self.possible).clamp(1e-6, 1)
        region_fit = -(region.softmax(1) * fitting_regions).sum(1).log()
        return {
            "own": 2 * _mean(own_loss, known),
            "cover": 0.6 * _mean(cover_loss, choices > 0),
            "cover_dice": 0.8 * _dice(log_cover.exp(), allowed, choices == 1),
            "region": 0.5 * _mean(region_loss, has_region) + 0.1 * _mean(region_fit, choices > 0),
            "side": 0.5 * _mean(side_loss, sided & (batch["own"] != NOT_THEIRS)),
        }

    def _limb_labels(self, batch: Batch, rows: int, columns: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Four (batch, rows, columns) maps from the joints: region, is left, and where each holds."""
        ends = batch["joints"][:, self.limbs]  # (batch, limbs, 2 ends, 3)
        start = ends[:, :, 0, None, :2] * self.aspect
        along = (ends[:, :, 1, None, :2] * self.aspect - start) * self.reach[:, None, None]
        offset = cell_centres(rows, columns, ends.device) * self.aspect - start
        share = ((offset * along).sum(3) / along.square().sum(3).clamp(min=1e-6)).clamp(0, 1)
        distance = (offset - share[..., None] * along).norm(dim=3) / batch["extent"][:, None, None]
        state = ends[..., 2].amin(2)
        # A hidden limb yields to a visible one that passes in front of it.
        distance = distance + torch.where(state == 0, torch.inf, 0.06 * (state == 1))[..., None]
        nearest, limb = distance.min(1)
        is_left = limb < len(_LIMBS)
        other_side = torch.where(
            is_left, distance[:, len(_LIMBS) :].amin(1), distance[:, : len(_LIMBS)].amin(1)
        )
        region = torch.where(limb % 2 == 0, REGIONS.index("arm"), REGIONS.index("leg"))
        on_limb = (nearest < 0.04) & (share.gather(1, limb[:, None])[:, 0] > 0.3)
        sided = (nearest < 0.13) & (other_side > nearest + 0.02)
        shape = (-1, rows, columns)
        return region.view(shape), is_left.view(shape), on_limb.view(shape), sided.view(shape)


def _mean(values: Tensor, counted: Tensor) -> Tensor:
    return torch.where(counted, values, 0).sum() / counted.sum().clamp(min=1)


def _balance(truth: Tensor) -> Tensor:
    """(batch, rows, columns) weights from (batch, classes, rows, columns) labels: more in a small patch."""
    sizes = truth.sum((2, 3), keepdim=True)
    weights = (0.15 * sizes.sum(1, keepdim=True) / sizes.clamp(min=1)).sqrt().clamp(max=5)
    return (truth * weights).amax(1).clamp(min=0.8)


def _dice(chances: Tensor, truth: Tensor, counted: Tensor) -> Tensor:
    """Soft Dice over the batch. Every class that occurs weighs the same, so small ones are not ignored."""
    chances, truth = chances * counted[:, None], truth & counted[:, None]
    overlap, predicted, true = (values.sum((0, 2, 3)) for values in (chances * truth, chances, truth))
    return _mean(1 - 2 * overlap / (predicted + true).clamp(min=1), true > 0)
