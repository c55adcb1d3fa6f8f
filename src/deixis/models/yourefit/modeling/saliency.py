"""MSI-Net (Kroner et al., 2020), which YouRefIt trains to mark what is pointed at from the picture alone."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from deixis.runtime.hub import Repository
from deixis.runtime.weights import read_weights

VGG16 = Repository("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f")

_STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # VGG-16's widths and depths
_RATES, _RATES_SIDE = (4, 8, 12), 256  # the context's dilations, and the size of map that they suit


class SaliencyNetwork(nn.Module):
    """VGG-16 held at stride 8, a pyramid of dilated convolutions for context, and a decoder."""

    def __init__(self, side: int, narrowing: int) -> None:
        super().__init__()
        self.side = side
        self.stages = nn.ModuleList()
        widths = [3]
        for index, (full_width, depth) in enumerate(_STAGES):
            width, dilation = full_width // narrowing, 2 if index == 4 else 1
            layers = [_layer(width if step else widths[-1], width, 3, dilation) for step in range(depth)]
            # The last two poolings keep the size; the last stage's dilation makes up for that.
            pool = [nn.MaxPool2d(2)] if index < 3 else [nn.ZeroPad2d((0, 1, 0, 1)), nn.MaxPool2d(2, 1)]
            self.stages.append(nn.Sequential(*layers, *pool))
            widths.append(width)
        stacked, context = sum(widths[3:]), 256 // narrowing
        self.pyramid = nn.ModuleList(
            [_layer(stacked, context, 1)]
            + [_layer(stacked, context, 3, max(1, rate * side // _RATES_SIDE)) for rate in _RATES]
        )
        self.whole = _layer(stacked, context, 1)
        self.merge = _layer(5 * context, context, 1)
        self.decoder = nn.Sequential()
        for step in range(3):
            self.decoder.append(nn.Upsample(scale_factor=2, mode="bilinear"))
            self.decoder.append(_layer(context >> step, context >> step + 1, 3))
        self.decoder.append(nn.Conv2d(context >> 3, 1, 3, padding=1))

    def forward(self, pixels: Tensor) -> Tensor:
        """(batch, 3, 2 * side, 2 * side) normalised pixels to (batch, 1, side, side) logits."""
        taps = [F.avg_pool2d(pixels, 2)]
        for stage in self.stages:
            taps.append(stage(taps[-1]))
        features = torch.cat(taps[3:], 1)
        whole = self.whole(features.mean((2, 3), keepdim=True)).expand(-1, -1, *features.shape[2:])
        context = torch.cat([*(branch(features) for branch in self.pyramid), whole], 1)
        logits: Tensor = self.decoder(self.merge(context))
        return logits.float()

    def maps(self, pixels: Tensor) -> Tensor:
        """The predicted density, scaled so that each map's peak is 1."""
        logits = self.forward(pixels)
        return (logits - logits.amax((2, 3), keepdim=True)).exp()

    def load_vgg16(self) -> None:
        """Start the encoder from ImageNet's weights, as MSI-Net does. Only at full width."""
        weights = read_weights(VGG16.fetch("model.safetensors"))
        places = sorted({int(name.split(".")[1]) for name in weights if name.startswith("features.")})
        ours = [layer for layer in self.stages.modules() if isinstance(layer, nn.Conv2d)]
        for layer, place in zip(ours, places, strict=True):
            layer.load_state_dict({kind: weights[f"features.{place}.{kind}"] for kind in ("weight", "bias")})


def _layer(inputs: int, outputs: int, kernel: int, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=dilation * (kernel // 2), dilation=dilation)
    # With no normalisation, PyTorch's default weights would fade the signal over these 20 layers.
    nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
    assert convolution.bias is not None
    nn.init.zeros_(convolution.bias)
    return nn.Sequential(convolution, nn.ReLU(inplace=True))
