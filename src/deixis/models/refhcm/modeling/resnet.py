"""The image merger (equation 5): a bottleneck ResNet cut after its third stage, with the usual key names."""

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

STRIDE = 16


def merge_image(picture: Image.Image, side: int) -> Tensor:
    """An RGB picture, stretched to a square, as (3, side, side) values from -1 to 1."""
    square = np.array(picture.resize((side, side), Image.Resampling.BICUBIC))
    return (torch.from_numpy(square).permute(2, 0, 1) / 255 - 0.5) / 0.5


class ResNet(nn.Module):
    def __init__(self, blocks: tuple[int, int, int], width: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, width, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.layer1 = _stage(width, width, blocks[0], stride=1)
        self.layer2 = _stage(4 * width, 2 * width, blocks[1], stride=2)
        self.layer3 = _stage(8 * width, 4 * width, blocks[2], stride=2)
        self.channels = 16 * width

    def forward(self, pixels: Tensor) -> Tensor:
        """(batch, 3, side, side) to (batch, channels, side / 16, side / 16)."""
        x = self.bn1(self.conv1(pixels.to(self.conv1.weight.dtype))).relu_()
        features: Tensor = self.layer3(self.layer2(self.layer1(F.max_pool2d(x, 3, stride=2, padding=1))))
        return features


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, width, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.conv2 = nn.Conv2d(width, width, 3, stride=stride, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(width)
        self.conv3 = nn.Conv2d(width, 4 * width, 1, bias=False)
        self.bn3 = nn.BatchNorm2d(4 * width)
        self.downsample = nn.Sequential()
        if inputs != 4 * width:
            shortcut = nn.Conv2d(inputs, 4 * width, 1, stride=stride, bias=False)
            self.downsample = nn.Sequential(shortcut, nn.BatchNorm2d(4 * width))

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn1(self.conv1(x)).relu_()
        y = self.bn2(self.conv2(y)).relu_()
        return torch.relu_(self.bn3(self.conv3(y)).add_(self.downsample(x)))


def _stage(inputs: int, width: int, blocks: int, stride: int) -> nn.Sequential:
    rest = (Bottleneck(4 * width, width, 1) for _ in range(blocks - 1))
    return nn.Sequential(Bottleneck(inputs, width, stride), *rest)
