"""COCO's JSON: results, for its scorer, or a data set, for labelling and training tools."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from deixis.anatomy import BONES, JOINTS
from deixis.export.sinks import Add, json_list
from deixis.io.files import writing_text
from deixis.results import Answer, FrameAnswer, Match, PointAnswer

_CATEGORIES = [
    {
        "id": 1,
        "name": "person",
        "keypoints": JOINTS,
        "skeleton": [[start + 1, end + 1] for start, end in BONES],
    },
    {"id": 0, "name": "thing pointed at"},
]


@contextmanager
def coco_results(path: Path) -> Iterator[Add]:
    images = _Images()
    with writing_text(path) as stream, json_list(stream) as append:

        def add(answer: Answer, name: str) -> None:
            image = images.record(answer, name)
            for match in answer.matches:
                append(_record(answer, match, image, hide_unseen=False) | {"file_name": image["file_name"]})

        yield add


@contextmanager
def coco_dataset(path: Path) -> Iterator[Add]:
    images, count = _Images(), 0
    with writing_text(path) as stream:
        stream.write('{"info": {"description": "Model-labelled by deixis"}, "annotations": ')
        with json_list(stream) as append:

            def add(answer: Answer, name: str) -> None:
                nonlocal count
                image = images.record(answer, name)
                for match in answer.matches:
                    count += 1
                    words = {"phrase": answer.text, "caption": match.caption}
                    record = _record(answer, match, image, hide_unseen=True)
                    append(
                        record
                        | {"id": count, "iscrowd": 0}
                        | {key: text for key, text in words.items() if text}
                    )

            yield add
        stream.write(
            f', "images": {json.dumps(list(images.known.values()))},'
            f' "categories": {json.dumps(_CATEGORIES)}}}\n'
        )


class _Images:
    """A frame's id is its number, and a picture named as COCO's are keeps its own. Others are counted."""

    def __init__(self) -> None:
        self.known: dict[str, dict[str, Any]] = {}
        self._taken: set[int] = set()
        self._counted = 1

    def record(self, answer: Answer, name: str) -> dict[str, Any]:
        is_frame = isinstance(answer, FrameAnswer)
        file = f"{name}.png" if is_frame else answer.image or name
        if file not in self.known:
            numbered = re.fullmatch(r"(?:COCO_\w+_)?([0-9]{1,15})", Path(file).stem)
            while self._counted in self._taken:
                self._counted += 1
            number = int(numbered[1]) if numbered and int(numbered[1]) not in self._taken else self._counted
            self._taken.add(number)
            self.known[file] = {
                "id": number,
                "file_name": file,
                "width": answer.width,
                "height": answer.height,
            }
        return self.known[file]


def _record(answer: Answer, match: Match, image: dict[str, Any], *, hide_unseen: bool) -> dict[str, Any]:
    """The scorer should get every best guess. As a label, a joint that is not seen is better left out."""
    record = {
        "image_id": image["id"],
        "category_id": 0 if isinstance(answer, PointAnswer) else 1,
        "bbox": [round(value, 2) for value in match.box.xywh],
        "area": round(match.box.area, 2),
        "score": round(match.score, 4),
    }
    if match.pose:
        joints = np.column_stack([match.pose.xy.round(2), np.where(match.pose.seen, 2, 1)])
        joints = np.where(match.pose.seen[:, None] | (not hide_unseen), joints, 0)
        record |= {"keypoints": joints.ravel().tolist(), "num_keypoints": int(np.count_nonzero(joints[:, 2]))}
    if match.parts:
        runs = match.parts.runs()
        record |= {"segmentation": runs, "area": int(rle.area(runs))}
    return record
