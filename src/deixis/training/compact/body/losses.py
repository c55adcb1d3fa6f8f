"""The body network's losses. Each map is taught only where a label or a trusted guess says something."""

import torch
import torch.nn.functional as F
from torch import Tensor

from deixis.anatomy import JOINT
from deixis.backends.dino_body.decoding import (
    COVERS,
    GARMENT_COVERS,
    REGIONS,
    cell_centres,
    locate_joints,
    possible_covers,
    split_part_maps,
)
from deixis.backends.dino_body.inputs import ASPECT
from deixis.backends.dino_body.network import BodyMaps
from deixis.training.compact.body.guesses import HIDDEN, VISIBLE, Targets, joint_similarity

_HIDDEN_CONFIDENCE = 0.35
"""The most that a joint behind something may claim, however well it is placed."""
_TARGET_STD = 0.014
"""Of the Gaussian around a true joint, in heights of a large crop: 4 pixels. It is wider in a smaller one."""
_GUESS_WEIGHT = 0.35

# Segments whose surroundings lie on one side of the body: the last goes on past the wrist or ankle.
_LIMBS = (("shoulder", "elbow", 1.0), ("hip", "knee", 1.0), ("elbow", "wrist", 1.5), ("knee", "ankle", 1.3))


def joint_losses(maps: BodyMaps, targets: Targets) -> dict[str, Tensor]:
    truth, state, labelled = targets.joints[..., :2], targets.joints[..., 2], targets.labelled
    _, _, rows, columns = maps.joints.shape
    offsets = (cell_centres(rows, columns, truth.device) - truth[:, :, None]) * truth.new_tensor((ASPECT, 1))
    target = (-offsets.square().sum(3) / (2 * _TARGET_STD**2 * 80 / rows)).softmax(2)
    place = F.kl_div(maps.joints.flatten(2).log_softmax(2), target, reduction="none").sum(2)

    similarity = joint_similarity(locate_joints(maps.joints), truth, targets.extent)
    earned = similarity.detach() * ((state == VISIBLE) + _HIDDEN_CONFIDENCE * (state == HIDDEN))
    confidence = F.binary_cross_entropy_with_logits(maps.confidence, earned, reduction="none")
    weight = torch.where(labelled, 1, _GUESS_WEIGHT)
    return {
        "joints": _mean(place * weight, state > 0),
        "similarity": 2 * _mean(1 - similarity, (state > 0) & labelled),
        "confidence": _mean(confidence * weight, labelled | (state > 0)),
    }


def part_losses(maps: BodyMaps, targets: Targets) -> dict[str, Tensor]:
    own, cover, region, left = split_part_maps(maps.parts)
    own_loss = F.binary_cross_entropy_with_logits(own[:, 0], targets.own, reduction="none")
    theirs = (targets.own > 0.7) & (targets.own_weight > 0)

    log_cover, log_region = cover.log_softmax(1), region.log_softmax(1)
    bits = 1 << torch.arange(len(COVERS), device=cover.device)
    allowed = (targets.covers[:, None] & bits[:, None, None]) > 0
    choices = allowed.sum(1)
    cover_loss = -log_cover.masked_fill(~allowed, -1e4).logsumexp(1) * _balance(
        allowed & (choices == 1)[:, None]
    )
    guessed = targets.guessed_covers & theirs[:, None]
    guess_loss = -(log_cover * guessed).sum(1) * _balance(guessed).clamp(max=2.5)

    limb_region, limb_left, on_limb, sided = _limb_labels(targets, *own.shape[2:])
    true_region = torch.where(targets.region > 0, targets.region - 1, limb_region)
    has_region = (targets.region > 0) | (on_limb & theirs)
    region_loss = F.nll_loss(log_region, true_region, reduction="none")
    # A garment says where on the body it is, so the clothing photos teach the regions too.
    fitting = torch.einsum("bchw,cr->brhw", allowed.float(), possible_covers(cover.device)).clamp(1e-6, 1)
    region_fit = -(log_region.exp() * fitting).sum(1).log()
    region_guess = -(targets.guessed_regions * log_region).sum(1)
    side_loss = F.binary_cross_entropy_with_logits(left[:, 0], limb_left.float(), reduction="none")
    return {
        "own": 2.5 * (own_loss * targets.own_weight).mean(),
        "cover": 0.6 * _mean(cover_loss, choices > 0) + 0.8 * _dice(log_cover.exp(), allowed, choices == 1),
        "kind": _kind_loss(maps, allowed, guessed),
        "region": 0.5 * _mean(region_loss, has_region) + 0.1 * _mean(region_fit, choices > 0),
        "side": 0.5 * _mean(side_loss, sided & theirs),
        "guessed": _GUESS_WEIGHT
        * (_mean(guess_loss, guessed.any(1)) + 0.3 * _mean(region_guess, theirs & ~has_region)),
    }


def _kind_loss(maps: BodyMaps, allowed: Tensor, guessed: Tensor) -> Tensor:
    """The second opinion's. Guesses count too, or it would take everyone for a fashion model."""
    assert maps.kinds is not None
    truth = (allowed | guessed)[:, GARMENT_COVERS]
    is_cloth = truth.any(1) & (truth.sum(1) == (allowed | guessed).sum(1))
    losses = -maps.kinds.log_softmax(1).masked_fill(~truth, -1e4).logsumexp(1)
    return _mean(losses, is_cloth & allowed.any(1)) + _GUESS_WEIGHT * _mean(
        losses, is_cloth & ~allowed.any(1)
    )


def _limb_labels(targets: Targets, rows: int, columns: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Four (batch, rows, columns) maps from the joints: region, is left, and where each holds."""
    joints = [[JOINT[f"{side}_{end}"] for end in limb[:2]] for side in ("left", "right") for limb in _LIMBS]
    aspect, reach = (
        targets.joints.new_tensor(each) for each in ((ASPECT, 1), [limb[2] for limb in _LIMBS] * 2)
    )
    ends = targets.joints[:, torch.tensor(joints)]  # (batch, limbs, 2 ends, 3)
    start = ends[:, :, 0, None, :2] * aspect
    along = (ends[:, :, 1, None, :2] * aspect - start) * reach[:, None, None]
    offset = cell_centres(rows, columns, ends.device) * aspect - start
    share = ((offset * along).sum(3) / along.square().sum(3).clamp(min=1e-6)).clamp(0, 1)
    distance = (offset - share[..., None] * along).norm(dim=3) / targets.extent[:, None, None]
    state = ends[..., 2].amin(2)
    # A hidden limb yields to a visible one that passes in front of it.
    distance = distance + torch.where(state == 0, torch.inf, 0.06 * (state == HIDDEN))[..., None]
    nearest, limb = distance.min(1)
    is_left = limb < len(_LIMBS)
    other_side = torch.where(is_left, distance[:, len(_LIMBS) :].amin(1), distance[:, : len(_LIMBS)].amin(1))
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


def _dice(probabilities: Tensor, truth: Tensor, counted: Tensor) -> Tensor:
    """Soft Dice over the batch. Every class that occurs weighs the same, so small ones are not ignored."""
    probabilities, truth = probabilities * counted[:, None], truth & counted[:, None]
    overlap, predicted, true = (
        values.sum((0, 2, 3)) for values in (probabilities * truth, probabilities, truth)
    )
    return _mean(1 - 2 * overlap / (predicted + true).clamp(min=1), true > 0)
