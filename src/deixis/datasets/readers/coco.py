"""COCO's instances format: photos, with the boxes, keypoints and outlines of what is in them."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deixis.anatomy import JOINTS
from deixis.errors import InputError
from deixis.geometry import Box, Floats
from deixis.io.files import located, read_json
from deixis.io.run_lengths import decode_mask, fill_polygons
from deixis.media.images import MAX_PIXELS

OUTLINE_SHARE = 0.53
"""The usual share of their box that a person fills."""


@dataclass(frozen=True, eq=False)
class Instance:
    id: int
    category: str
    box: Box
    area: float
    crowd: bool = False
    """A region of many that are not labelled one by one."""
    keypoints: Floats | None = None
    """(17, 3): x, y, and 0 for unlabelled, 1 for hidden or 2 for visible. None if none is labelled."""
    outline: Any = None
    """COCO's polygons or run-length encoding."""

    def mask(self, width: int, height: int) -> NDArray[np.bool_]:
        read = fill_polygons if isinstance(self.outline, list) else decode_mask
        with located(f"the annotation with id {self.id}"):
            return np.ascontiguousarray(read(self.outline, (width, height)))


@dataclass(frozen=True, eq=False)
class Photo:
    id: int
    path: Path
    width: int
    height: int
    instances: tuple[Instance, ...]
    source_split: str | None = None
    """The part of COCO that it came from, where the file says (`coco_split`)."""
    caption: str | None = None
    """RefHuman's phrase."""

    @property
    def people(self) -> list[Instance]:
        return [each for each in self.instances if each.category == "person" and not each.crowd]


def read_coco(path: Path, images_folder: Path | None = None) -> list[Photo]:
    """Read a `.json` or `.json.gz` file. Its `file_name`s are relative to its own folder by default."""
    document = read_json(path)
    with located(str(path)):
        categories = {category["id"]: category["name"] for category in document["categories"]}
        images, annotations = list(document["images"]), list(document["annotations"])
    instances = defaultdict(list)
    for index, record in enumerate(annotations):
        with located(f"{path}, annotation {index}"):
            instance = _instance(record, categories)
            if instance.box.width > 0 and instance.box.height > 0:  # COCO itself has a few with no area
                instances[record["image_id"]].append(instance)
    photos = []
    for index, record in enumerate(images):
        with located(f"{path}, image {index}"):
            photos.append(
                Photo(
                    record["id"],
                    (images_folder or path.parent) / record["file_name"],
                    *_size(record),
                    tuple(instances[record["id"]]),
                    record.get("coco_split"),
                    record.get("caption"),
                )
            )
    return photos


def _size(record: dict[str, Any]) -> tuple[int, int]:
    width, height = int(record["width"]), int(record["height"])  # some tools write 640.0, or "640"
    if min(width, height) < 1 or width * height > MAX_PIXELS:
        raise InputError(f"a picture cannot be {width} x {height}")
    return width, height


def _instance(record: dict[str, Any], categories: dict[int, str]) -> Instance:
    box = Box.from_xywh(record["bbox"])
    keypoints = np.array(record.get("keypoints") or [0] * 3 * len(JOINTS), np.float32).reshape(len(JOINTS), 3)
    if not np.isfinite([*box, *keypoints.flat]).all():
        raise InputError("its box or a keypoint is not a finite number")
    return Instance(
        id=record["id"],
        category=categories[record["category_id"]],
        box=box,
        area=float(record.get("area") or OUTLINE_SHARE * box.area),
        crowd=bool(record.get("iscrowd")),
        keypoints=keypoints if keypoints[:, 2].any() else None,
        outline=record.get("segmentation") or None,
    )
