"""Part maps and captions from `compact`, for people who have none. Each is made once, when first needed."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from deixis.geometry import Box
from deixis.io.files import read_json, write_json
from deixis.models import Model, default_digest, load
from deixis.results import Parts
from deixis.runtime.hub import cache_folder

_VERSION = 1


class ModelLabels:
    """The cache is keyed by the picture's bytes, the box and the model's weights, so it is never stale."""

    def __getstate__(self) -> dict[str, Any]:
        return {}  # a worker process loads its own model

    def parts(self, image: Path, box: Box) -> Parts:
        file = self._file(image, box, "parts")
        if not file.exists():
            self._label(image, [box], caption=False)
        stored = read_json(file)
        return Parts.from_dict(stored["parts"], (stored["width"], stored["height"]))

    def caption(self, image: Path, box: Box, others: Sequence[Box] = ()) -> str:
        """`others` in the picture are labelled at the same time, which shares the detector's work."""
        file = self._file(image, box, "caption")
        if not file.exists():
            self._label(image, list(dict.fromkeys([box, *others])), caption=True)
        return str(read_json(file)["caption"])

    def _label(self, image: Path, boxes: Sequence[Box], *, caption: bool) -> None:
        scene = self._model.look(image)
        for box in boxes:
            answer = scene.describe(box, parts=True, caption=caption)
            match = answer.matches[0].to_dict()
            common = {"model_labelled": answer.model, "width": answer.width, "height": answer.height}
            for field in ("parts", "caption") if caption else ("parts",):
                write_json(self._file(image, box, field), common | {field: match[field]})

    def _file(self, image: Path, box: Box, field: str) -> Path:
        key = hashlib.sha256(image.read_bytes() + str(box).encode()).hexdigest()[:24]
        return self._folder / field / f"{key}.json"

    @cached_property
    def _folder(self) -> Path:
        return cache_folder("model-labelled", f"{_VERSION}-{default_digest()}")

    @cached_property
    def _model(self) -> Model:
        # On the CPU: this runs in the processes that prepare batches, where CUDA cannot start.
        return load("compact", device="cpu")
