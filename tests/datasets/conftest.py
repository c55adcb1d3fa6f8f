import base64
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from deixis.samples import TWO_PEOPLE


def mottled(seed):
    """A picture unlike any other."""
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (8, 9, 3), np.uint8)).resize(
        (240, 160)
    )


def write(path: Path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Image.Image):
        content.save(path)
    else:
        path.write_bytes(pickle.dumps(content, 2) if path.suffix == ".p" else json.dumps(content).encode())


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """Each public data set in its own layout, with made-up labels. Every picture has two people."""
    root = tmp_path_factory.mktemp("published")
    images = [{"id": n, "file_name": f"{n}.jpg", "width": 240, "height": 160} for n in range(4)]
    kinds = [(1, [10, 20, 60, 120]), (1, [120, 10, 100, 140]), (18, [80, 100, 30, 30])]
    things = [
        {"id": 10 * n + k, "image_id": n, "category_id": kind, "bbox": box}
        for n in range(4)
        for k, (kind, box) in enumerate(kinds)
    ]
    coco = {
        "images": images,
        "annotations": things,
        "categories": [{"id": 1, "name": "person"}, {"id": 18, "name": "dog"}],
    }
    posed = [each | {"keypoints": [30, 40, 2] * 17 if each["id"] % 10 == 0 else [0] * 51} for each in things]
    write(root / "coco/annotations/person_keypoints_train2014.json", coco | {"annotations": posed})
    for n in range(4):
        write(root / f"coco/train2014/{n}.jpg", mottled(n))

    for name, splitter, splits in (
        ("refcoco", "unc", ["train", "train", "testA"]),
        ("refcocog", "umd", ["train"] * 3),
    ):
        refs = [
            {
                "ann_id": 10 * n + k,
                "split": split,
                "file_name": "wrong.jpg",
                "sentences": [{"sent_id": 0, "sent": text, "raw": text.upper()}],
            }
            for n, split in enumerate(splits)
            for k, text in enumerate(["left one", "right one", "the dog"])
        ]
        write(root / name / "instances.json", coco)
        write(root / name / f"refs({splitter}).p", refs)

    captioned = [image | {"caption": "the one on the left"} for image in images[:1]]
    write(root / "refhuman/RefHuman_val.json", coco | {"images": captioned, "annotations": posed[:3]})
    write(root / "refhuman/images/0.jpg", mottled(0))

    owners, parts = np.zeros((2, 160, 240), np.uint8)
    owners[20:140, 10:70], owners[10:150, 120:220] = 1, 2
    parts[owners > 0], parts[20:50, 10:70] = 5, 13
    for n, split in enumerate(["Training", "Validation"]):
        write(root / f"cihp/{split}/Images/{n:07}.jpg", mottled(10 + n))
        write(root / f"cihp/{split}/Human_ids/{n:07}.png", Image.fromarray(owners))
        write(root / f"cihp/{split}/Category_ids/{n:07}.png", Image.fromarray(parts))

    objects = [
        dict(zip(("names", "x", "y", "w", "h"), each, strict=True))
        for each in [(["Man"], 5, 5, 80, 90), (["person"], 6, 5, 80, 92), (["tree"], 0, 0, 200, 100)]
    ]
    write(root / "genome/objects.json", [{"image_id": n, "objects": objects} for n in (1, 2, 3)])
    write(root / "genome/VG_100K/1.jpg", mottled(20))
    write(root / "genome/VG_100K_2/2.jpg", mottled(0).resize((200, 133)))  # one of COCO's again

    write(root / "crawl/00000/a.jpg", Image.open(TWO_PEOPLE).resize((320, 160)))
    (root / "crawl/00000/broken.jpg").write_text("<html>404</html>")
    return root


@pytest.fixture
def rows(published, tmp_path):
    """Two rows of each of the authors' tables."""
    content = (published / "coco/train2014/0.jpg").read_bytes()
    labels = np.zeros((160, 240), np.int64)
    labels[20:140, 10:70] = 5
    write(tmp_path / "rpar/annos/imgs/0.jpg", mottled(0))
    (tmp_path / "rpar/annos/gts").mkdir()
    np.save(tmp_path / "rpar/annos/gts/0.npy", labels)
    pictures = [encode(content).decode() for encode in (base64.b64encode, base64.urlsafe_b64encode)]
    box, points = "10,20,70.5,140", ",".join(["30", "40"] * 16 + ["0", "0"])
    return {
        "rec": [[str(n), "0", "left café", box, picture] for n, picture in enumerate(pictures)],
        "rkpt": [[str(n), "0", "left café", box, points, picture] for n, picture in enumerate(pictures)],
        "rpar": [[str(n), "left café", box, ",".join("0" * 48), "0.npy", "0.jpg"] for n in range(2)],
        "rhrc": [
            [str(n), "A man in red. && Somebody", box, picture]
            for n, picture in enumerate([pictures[0], "0.jpg"])
        ],
    }


@pytest.fixture
def table(rows, tmp_path):
    """Writes a task's table where the authors keep it."""

    def save(task, cells=None, start="", end="\n", encoding="utf-8", folder=None):
        path = tmp_path / (folder or task) / f"{task}_train.tsv"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            (start + "".join("\t".join(row) + end for row in cells or rows[task])).encode(encoding)
        )
        return path

    return save
