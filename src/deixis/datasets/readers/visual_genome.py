"""The people in Visual Genome (Krishna et al., 2017): `objects.json`, beside `VG_100K` and `VG_100K_2`."""

from collections.abc import Iterator
from pathlib import Path

from deixis.geometry import Box, areas, nms
from deixis.io.files import located, read_json
from deixis.language.lexicon import PERSON_NOUNS

_FOLDERS = ("VG_100K", "VG_100K_2")


def is_visual_genome(root: Path) -> bool:
    return (root / "objects.json").is_file()


def read_visual_genome(root: Path) -> Iterator[tuple[Path, list[Box]]]:
    """Each picture that is there and has people, with their boxes."""
    path = root / "objects.json"
    for index, record in enumerate(read_json(path)):
        with located(f"{path}, picture {index}"):
            boxes = [
                Box.from_xywh(thing[key] for key in "xywh")
                for thing in record["objects"]
                if thing["w"] > 0 < thing["h"]
                and any(name.lower() in PERSON_NOUNS for name in thing["names"])
            ]
            files = (root / folder / f"{int(record['image_id'])}.jpg" for folder in _FOLDERS)
            image = next(filter(Path.is_file, files), None) if boxes else None
        if image:  # one person is often boxed several times, under different names
            yield image, [boxes[row] for row in nms(boxes, areas(boxes), 0.5)]
