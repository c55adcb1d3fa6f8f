"""From the network's maps to joints and parts.

No data set to hand has all 20 CIHP classes, so the part map is the product of four simpler maps, each
learned from the data that can teach it: whose pixel it is, what covers it, which region of the body it
is in, and on which side. `part_probabilities` multiplies them out.
"""

import torch
from torch import Tensor

from deixis.anatomy import GARMENTS, PARTS

COVERS = ("hat", "hair", "glove", "sunglasses", "upper_clothes", "dress", "coat", "socks", "pants", "scarf",
          "skirt", "shoe", "skin")  # fmt: skip
REGIONS = ("head", "torso", "arm", "leg")

COVERS_ON = {
    "head": ("hat", "hair", "sunglasses", "scarf", "skin"),
    "torso": ("hair", "upper_clothes", "dress", "coat", "pants", "scarf", "skirt", "skin"),
    "arm": ("hair", "glove", "upper_clothes", "dress", "coat", "scarf", "skin"),
    "leg": ("upper_clothes", "dress", "coat", "socks", "pants", "skirt", "shoe", "skin"),
}
"""What can be found on each region."""

PART_CHANNELS = 1 + len(COVERS) + len(REGIONS) + 1
GARMENT_COVERS = [COVERS.index(garment) for garment in GARMENTS]

_PEAK_BLUR, _PEAK_RADIUS = 0.045, 0.08  # in crop heights


def split_part_maps(maps: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """(batch, 19, ...) to views of the logits of: their pixel, `COVERS`, `REGIONS`, and their left side."""
    regions = 1 + len(COVERS)
    return maps[:, :1], maps[:, 1:regions], maps[:, regions:-1], maps[:, -1:]


def possible_covers(device: torch.device) -> Tensor:
    """(covers, regions): 1 where the pair can occur, and nearly 0 where not."""
    table = [[1.0 if cover in COVERS_ON[region] else 0.02 for region in REGIONS] for cover in COVERS]
    return torch.tensor(table, device=device)


def cover_probabilities(maps: Tensor) -> Tensor:
    """(batch, 19, rows, columns) logits to probabilities over `COVERS`, given what each region can bear."""
    _, cover, region, _ = split_part_maps(maps)
    weighed = cover.softmax(1) * torch.einsum(
        "cr,brhw->bchw", possible_covers(maps.device), region.softmax(1)
    )
    return weighed / weighed.sum(1, keepdim=True)


def part_probabilities(maps: Tensor) -> Tensor:
    """(batch, 19, rows, columns) logits to (batch, 20, rows, columns) over CIHP's classes.

    They are laid out as in a `PartMap`.
    """
    own, _, region, left = split_part_maps(maps)
    probability = dict(zip(COVERS, cover_probabilities(maps).unbind(1), strict=True))
    probability["face"], probability["torso_skin"], probability["arm"], probability["leg"] = (
        probability["skin"] * where for where in region.softmax(1).unbind(1)
    )
    # The likelier side takes all, or a limb whose side is in doubt would lose to the sleeve beside it.
    is_left = left[:, 0] > 0
    for limb in ("arm", "leg", "shoe"):
        probability[f"left_{limb}"], probability[f"right_{limb}"] = (
            probability[limb] * is_left,
            probability[limb] * ~is_left,
        )
    probability["background"] = (-own[:, 0]).sigmoid()
    return torch.stack([probability[part] for part in PARTS], 1)


def locate_joints(joints: Tensor) -> Tensor:
    """(batch, 17, rows, columns) logits to (batch, 17, 2) crop coordinates: the mean around each peak.

    The peak is that of the blurred map, so that a broad hill wins over a thin spike.
    """
    rows, columns = joints.shape[2:]
    cells = cell_centres(rows, columns, joints.device)
    logits = joints.flatten(2)
    steps = torch.arange(rows, device=joints.device) / rows
    blur = (-((steps - steps[:, None]) / _PEAK_BLUR).square() / 2).exp()
    blurred = blur @ logits.softmax(2).view_as(joints) @ blur[:columns, :columns]
    offsets = (cells - cells[blurred.flatten(2).argmax(2)][:, :, None]) * cells.new_tensor((3 / 4, 1))
    far = offsets.square().sum(3) > _PEAK_RADIUS**2
    return (logits.masked_fill(far, -torch.inf).softmax(2)[..., None] * cells).sum(2)


def cell_centres(rows: int, columns: int, device: torch.device) -> Tensor:
    """(rows * columns, 2): x and y of each cell of a map, in crop coordinates."""
    down, across = ((torch.arange(count, device=device) + 0.5) / count for count in (rows, columns))
    return torch.cartesian_prod(down, across).flip(1)
