"""RefHuman (Miao et al., 2024): COCO's format, with a phrase on each image record."""

from pathlib import Path

from deixis.datasets.examples.example import Example
from deixis.datasets.readers.coco import read_coco
from deixis.errors import InputError


def read_refhuman(path: Path) -> list[Example]:
    """Crowds and people with no keypoints are left out, as its authors do."""
    examples = [
        Example(
            f"{photo.id}/{person.id}", photo.path, person.box, photo.caption, person.keypoints, person.area
        )
        for photo in read_coco(path, path.parent / "images")
        for person in photo.people
        if photo.caption and person.keypoints is not None
    ]
    if not examples:
        raise InputError(
            f'{path} is not RefHuman: no image record has a "caption" and a person with keypoints'
        )
    return examples
