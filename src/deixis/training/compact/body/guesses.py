"""What a crop should teach: its labels and, where it has none, what a teacher makes of the clean crop.

Without guesses, garments would be learned from street fashion alone, and faces never from athletes.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from deixis.anatomy import JOINT_SIGMAS
from deixis.backends.dino_body.decoding import COVERS, cover_probabilities, locate_joints, split_part_maps
from deixis.backends.dino_body.inputs import ASPECT
from deixis.backends.dino_body.network import BodyMaps
from deixis.training.compact.body.crops import Crops
from deixis.training.compact.body.people import THEIRS, UNKNOWN

HIDDEN, VISIBLE = 1, 2
"""COCO's states of a labelled joint."""

_SURE = 0.7  # the teacher's probability from which it is believed
_AGREES = 0.6  # its OKS with the labelled joints, from which it has the right person
_OWN_WEIGHT = 0.3
_DENIED, _AFFIRMED = -2.0, 0.0  # a hint's log-odds that a garment is worn
_OVERLAID = {"dress": ("upper_clothes", "skirt", "pants"), "skirt": ("pants",), "coat": ("upper_clothes",),
             "scarf": ("upper_clothes", "coat"), "hat": ("hair",), "glove": ("skin",)}  # fmt: skip
"""What each rare garment is taken for when it is missed."""


class Targets(NamedTuple):
    """Maps are at the size of the student's part maps."""

    joints: Tensor
    """(batch, 17, 3), as in `Crops`."""
    labelled: Tensor
    """(batch, 17): the joint's place and state are not guesses."""
    extent: Tensor
    own: Tensor
    own_weight: Tensor
    covers: Tensor
    region: Tensor
    guessed_covers: Tensor
    """(batch, covers, rows, columns): at most one is true in each cell."""
    guessed_regions: Tensor
    """(batch, regions, rows, columns) probabilities; all 0 where there is no guess."""


def joint_similarity(places: Tensor, truth: Tensor, extent: Tensor) -> Tensor:
    """(batch, 17): COCO's OKS for each joint, from crop coordinates."""
    error = ((places - truth) * truth.new_tensor((ASPECT, 1))).square().sum(2)
    return (-error / (8 * (truth.new_tensor(JOINT_SIGMAS) * extent[:, None]) ** 2)).exp()


def targets_for(
    crops: Crops, hidden: Tensor, wearing: Tensor, teacher: BodyMaps, shape: torch.Size
) -> Targets:
    """`hidden` maps what has been pasted over, `wearing` has the hints, and `shape` is the part maps'."""
    places, confidence = locate_joints(teacher.joints), teacher.confidence.sigmoid()
    truth, state = crops.joints[..., :2], crops.joints[..., 2]
    checked = state > 0
    agreement = (joint_similarity(places, truth, crops.extent) * checked).sum(1) / checked.sum(1).clamp(min=1)
    trusted = torch.where(crops.annotated.any(1), agreement > _AGREES, (confidence > _SURE).sum(1) >= 4)

    xy = torch.where(crops.annotated[..., None], truth, places)
    state = torch.where(crops.annotated, state, VISIBLE * ((confidence > _SURE) & trusted[:, None]))
    covered = F.grid_sample(hidden[:, None].float(), 2 * xy[:, None] - 1, align_corners=False)[:, 0, 0] > 0.5
    state = torch.where(covered, state.clamp(max=HIDDEN), state)

    maps = torch.stack([crops.own, crops.covers, crops.region], 1) * ~hidden[:, None]
    own, covers, region = F.interpolate(maps.float(), shape, mode="nearest-exact").long().unbind(1)
    parts = F.interpolate(teacher.parts, shape, mode="bilinear")
    own_logits, _, region_logits, _ = split_part_maps(parts)
    trusted = trusted[:, None, None]
    theirs = torch.where(own == UNKNOWN, (1.5 * own_logits[:, 0]).sigmoid(), own == THEIRS)
    lacks_covers = trusted & ~covers.flatten(1).any(1)[:, None, None]
    return Targets(
        torch.cat([xy, state[..., None]], 2),
        crops.annotated,
        crops.extent,
        theirs,
        torch.where(own == UNKNOWN, _OWN_WEIGHT * trusted, 1),
        covers,
        region,
        undisputed_covers(cover_probabilities(parts), theirs, wearing) & lacks_covers[:, None],
        region_logits.softmax(1) * trusted[:, None],
    )


def undisputed_covers(covers: Tensor, theirs: Tensor, wearing: Tensor) -> Tensor:
    """The (batch, covers, rows, columns) guesses that the teacher is sure of and no hint disputes.

    A disputed guess teaches nothing. Given to the commoner garment, it would teach the student that anyone
    whom it has not learned by heart wears a top and trousers.
    """
    sure = covers > _SURE
    found = (sure * theirs[:, None]).sum((2, 3)) > 0.002 * theirs.sum((1, 2))[:, None]
    disputed = wearing < _DENIED
    for garment, others in _OVERLAID.items():
        own = COVERS.index(garment)
        missed = (wearing[:, own] > _AFFIRMED) & ~found[:, own]
        disputed[:, [COVERS.index(other) for other in others]] |= missed[:, None]
    return sure & ~disputed[..., None, None]
