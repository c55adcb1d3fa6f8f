"""DETR with its published weights: from a window of a picture to the inputs of its head."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from deixis.backends.detr.head import head_inputs
from deixis.backends.detr.resnet import STRIDE, ResNet
from deixis.backends.detr.transformer import Queries, Transformer
from deixis.geometry import Box
from deixis.io.files import replacing, value_digest
from deixis.runtime import imagenet
from deixis.runtime.batching import Batcher
from deixis.runtime.hub import Repository, cache_folder
from deixis.runtime.packing import fastest
from deixis.runtime.weights import read_weights

DETR = Repository(
    "facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b", ("model.safetensors",)
)

PIXELS = 640 * 480
"""That a window is scaled to, up or down."""

_BATCH = 8
_LONGEST = 4  # a side, in units of the other; a longer window is squeezed
_GRAPH_VERSION = 1


class Detr:
    def __init__(
        self, device: torch.device, dtype: torch.dtype, int8: bool = False, *, ranges: Tensor | None = None
    ) -> None:
        """With `ranges`, the ResNet runs in int8 on the CPU. `int8` is for the transformer, as elsewhere."""
        weights, self._device = read_weights(DETR.fetch("model.safetensors")), device
        self._transformer = Transformer(
            weights, partial(_prepared, device=device, dtype=dtype, int8=int8)
        ).to(device)
        self.modules = nn.ModuleList([self._transformer])
        self._resnet: Callable[[Tensor], Tensor]
        if ranges is None:
            self._resnet = ResNet(weights).to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
            self.modules.append(self._resnet)
        else:
            self._resnet = _in_int8(partial(ResNet, weights), ranges)
        self._queries = Batcher(self._look, _BATCH, device)

    def __call__(self, picture: Image.Image, window: Box, *, turned: bool = False) -> dict[str, Tensor]:
        """`head_inputs` for a window, which may be `turned` upside down first."""
        values = normalised(picture, window)
        (queries,) = self._queries([values.flip(1, 2) if turned else values])
        return head_inputs(queries, values.shape[2] / values.shape[1])

    @torch.no_grad()
    def _look(self, pictures: Sequence[Tensor]) -> Iterable[Queries]:
        """Those of one size share a pass."""
        results: dict[int, Queries] = {}
        for shape in {each.shape for each in pictures}:
            rows = [row for row, each in enumerate(pictures) if each.shape == shape]
            maps = self._resnet(torch.stack([pictures[row] for row in rows]).to(self._device))
            own = zip(*(each.cpu() for each in self._transformer(maps)), strict=True)
            results.update(zip(rows, (Queries(*each) for each in own), strict=True))
        return [results[row] for row in range(len(pictures))]


def normalised(picture: Image.Image, window: Box) -> Tensor:
    """(3, height, width), of about `PIXELS`."""
    aspect = min(max(window.width / window.height, 1 / _LONGEST), _LONGEST)
    width, height = (STRIDE * round(math.sqrt(PIXELS * each) / STRIDE) for each in (aspect, 1 / aspect))
    pixels = np.array(picture.resize((width, height), Image.Resampling.BILINEAR, window, reducing_gap=2))
    values = torch.from_numpy(pixels).permute(2, 0, 1).contiguous().float()
    mean, std = (255 * torch.tensor(each)[:, None, None] for each in (imagenet.MEAN, imagenet.STD))
    return values.sub_(mean).div_(std)


def _prepared(linear: nn.Linear, device: torch.device, dtype: torch.dtype, int8: bool) -> nn.Module:
    """Attention's own layers are too small to gain from int8."""
    return fastest(
        linear, device, dtype, PIXELS // STRIDE**2, int8=int8 and linear.in_features != linear.out_features
    )


def _in_int8(resnet: Callable[[], ResNet], ranges: Tensor) -> Callable[[Tensor], Tensor]:
    """The graph is kept in the cache, since the library that writes it takes half a second to import."""
    import onnxruntime

    file = cache_folder("detr", f"{value_digest([DETR.revision, _GRAPH_VERSION, ranges.tolist()])}.onnx")
    try:
        graph = file.read_bytes()
    except OSError:
        from deixis.backends.detr.int8 import int8_graph

        graph = int8_graph(resnet(), ranges)
        with suppress(OSError), replacing(file) as scratch:
            scratch.write_bytes(graph)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or its threads would slow torch's
    options.enable_mem_pattern = False  # which would hold memory for each size of picture
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    return lambda values: torch.from_numpy(session.run(None, {"values": values.numpy()})[0])
