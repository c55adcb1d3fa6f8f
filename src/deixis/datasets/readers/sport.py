"""Sports photos of one labelled athlete each, as in LSP and LSPET (Johnson and Everingham, 2010, 2011)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from deixis.anatomy import JOINTS
from deixis.errors import InputError
from deixis.geometry import Box, Floats
from deixis.io.files import located, read_json_lines


@dataclass(frozen=True, eq=False)
class Athlete:
    image: Path
    box: Box
    keypoints: Floats
    """(17, 3), as in COCO. The face is never labelled, so a 0 there says nothing."""


def read_athletes(path: Path) -> list[Athlete]:
    """Lines of `image`, `bbox` and `keypoints`."""
    athletes = []
    for number, line in read_json_lines(path):
        with located(f"{path}, line {number}"):
            keypoints = np.array(line["keypoints"], np.float32).reshape(len(JOINTS), 3)
            if not np.isfinite(keypoints).all():
                raise InputError("a keypoint is not a finite number")
            athletes.append(
                Athlete(path.parent / line["image"], Box.of(Box.from_xywh(line["bbox"])), keypoints)
            )
    return athletes
