"""Model-labelled hints about people whose own labels lack an outline or garments."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from deixis.io.files import located, read_json_lines


@dataclass(frozen=True)
class Hint:
    mask: Mapping[str, Any] | None = None
    """In COCO's run-length encoding."""
    predicted_iou: float = 0.0
    """The segmenter's own estimate of how good the mask is."""
    wearing: Mapping[str, float] = field(default_factory=dict)
    """The log-odds that each of some parts is worn."""


def read_hints(path: Path) -> list[tuple[int | Path, Hint]]:
    """Each with its person's `ann_id` or, where a photo has one person, its `image`."""
    hints: list[tuple[int | Path, Hint]] = []
    for number, line in read_json_lines(path):
        with located(f"{path}, line {number}"):
            wearing = {str(part): float(odds) for part, odds in (line.get("wearing") or {}).items()}
            hint = Hint(line.get("segmentation"), float(line.get("predicted_iou") or 0), wearing)
            hints.append((line["ann_id"] if "ann_id" in line else path.parent / line["image"], hint))
    return hints
