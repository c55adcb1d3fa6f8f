"""YOLOv3's encoder (Redmon and Farhadi, 2018): Darknet-53 and its neck, as far as the stride-16 branch."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from deixis.errors import ModelError

YOLOV3_VALUES = 62_001_757
"""The float32 values in `yolov3.weights`, after its header."""

# The stride-32 detection branch lies in the file between layers that we use: a 3 x 3 convolution with
# batch norm, and a 1 x 1 with a bias.
_SKIPPED_VALUES = (4 + 512 * 9) * 1024 + (1 + 1024) * 255


class Darknet(nn.Module):
    """Its layers are declared in the order of `yolov3.cfg`, which is their order in a weights file."""

    def __init__(self, narrowing: int, blocks: tuple[int, ...]) -> None:
        super().__init__()
        widths = [32 * 2**scale // narrowing for scale in range(6)]
        self.stem = _Convolution(3, widths[0], 3)
        self.scales = nn.ModuleList(
            nn.Sequential(_Convolution(narrow, wide, 3, stride=2), *(_Residual(wide) for _ in range(count)))
            for narrow, wide, count in zip(widths[:-1], widths[1:], blocks, strict=True)
        )
        quarter, half, full = widths[3:]
        self.coarse_neck = _alternating(full, half, layers=5)
        self.lateral = _Convolution(half, quarter, 1)
        self.fine_neck = _alternating(quarter + half, quarter, layers=4)

    def forward(self, pixels: Tensor) -> Tensor:
        """(batch, 3, side, side) to (batch, 512 / narrowing, side / 16, side / 16)."""
        fine = self.stem(pixels)
        for scale in self.scales[:-1]:
            fine = scale(fine)
        coarse = self.lateral(self.coarse_neck(self.scales[-1](fine)))
        features: Tensor = self.fine_neck(torch.cat([F.interpolate(coarse, scale_factor=2), fine], 1))
        return features

    @torch.no_grad()
    def load_yolov3(self, path: Path) -> None:
        """Load the COCO-trained `yolov3.weights`, which holds only numbers, in Darknet's own format."""
        values = torch.from_numpy(_read_values(path))
        used = 0
        for layer in self.modules():
            if isinstance(layer, _Convolution):
                used += _SKIPPED_VALUES if layer is self.lateral else 0
                norm = layer.norm
                for tensor in (
                    norm.bias,
                    norm.weight,
                    norm.running_mean,
                    norm.running_var,
                    layer.conv.weight,
                ):
                    assert tensor is not None
                    tensor.copy_(values[used : used + tensor.numel()].view_as(tensor))
                    used += tensor.numel()


def _read_values(path: Path) -> np.ndarray:
    try:
        size = path.stat().st_size
        major, minor = np.fromfile(path, "<i4", 2).tolist() if size >= 8 else (0, 0)
        # Three version numbers, then the count of pictures seen, which grew to 8 bytes in version 0.2.
        header = 20 if 10 * major + minor >= 2 else 16
        if size != header + 4 * YOLOV3_VALUES:
            raise ModelError(
                f"{path} has {size:,} bytes, but COCO's yolov3.weights has {20 + 4 * YOLOV3_VALUES:,}"
            )
        return np.fromfile(path, "<f4", offset=header)
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None


class _Convolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, features: Tensor) -> Tensor:
        return F.leaky_relu(self.norm(self.conv(features)), 0.1, inplace=True)


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = _alternating(width, width // 2, layers=2)

    def forward(self, features: Tensor) -> Tensor:
        update: Tensor = self.branch(features)
        return features + update


def _alternating(inputs: int, narrow: int, layers: int) -> nn.Sequential:
    """1 x 1 down to `narrow` channels, 3 x 3 up to twice that, and so on."""
    return nn.Sequential(
        *(
            _Convolution(narrow, 2 * narrow, 3)
            if index % 2
            else _Convolution(2 * narrow if index else inputs, narrow, 1)
            for index in range(layers)
        )
    )
