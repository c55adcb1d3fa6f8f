"""RapidOCR behind the `TextReader` protocol. Its wheel holds its models, loaded when first needed."""

import threading
from typing import Any

import torch
from PIL import Image

from deixis.geometry import Box
from deixis.perception import Lettering
from deixis.runtime.loading import lazy


class RapidOcr:
    def __init__(self) -> None:
        self._turn = threading.Lock()  # the engine keeps a call's settings in itself

    def read(self, picture: Image.Image) -> list[Lettering]:
        with self._turn:
            found = self._engine(picture, use_cls=False)  # which would turn a 6 into a 9
        if found.txts is None:
            return []
        return [
            Lettering(text, Box.around(corners), float(score))
            for text, corners, score in zip(found.txts, found.boxes, found.scores, strict=True)
        ]

    @lazy
    def _engine(self) -> Any:
        from rapidocr import RapidOCR

        return RapidOCR(
            params={
                "Global.log_level": "critical",
                "Det.box_thresh": 0.25,  # cloth folds, so its writing is less sure than a page's
                "Det.limit_type": "max",  # or it enlarges every crop to a page's size
                "EngineConfig.onnxruntime.intra_op_num_threads": torch.get_num_threads(),
            }
        )
