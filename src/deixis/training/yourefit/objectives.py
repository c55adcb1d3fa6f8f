"""The losses and optimisers of the three stages."""

import torch
import torch.nn.functional as F
from torch import Tensor

from deixis.models.yourefit.modeling.anchors import anchor_losses
from deixis.models.yourefit.modeling.fusion import attention_penalty
from deixis.models.yourefit.modeling.network import Network, normalised
from deixis.models.yourefit.modeling.saliency import SaliencyNetwork
from deixis.models.yourefit.modeling.text import TextEncoder
from deixis.training.loop import Batch, Objective

_ATTENTION_WEIGHT = 0.125


class SaliencyObjective(Objective):
    """MSI-Net's loss: the Kullback-Leibler divergence from a target density, here a Gaussian on the box."""

    def __init__(self, network: SaliencyNetwork, *, pretrained: bool) -> None:
        super().__init__()
        self.network, self._pretrained = network, pretrained

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        predicted = self.network(normalised(batch["pixels"][:, 0])).flatten(1).log_softmax(1)
        wanted = box_density(batch["boxes"][:, 0] / 2, self.network.side).flatten(1)
        return {"saliency": F.kl_div(predicted, wanted, reduction="batchmean")}

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.Adam(self.parameters(), 1e-5 if self._pretrained else 1.5e-3, fused=True)]


class BoxObjective(Objective):
    """Boxes in canonical frames and, with a video head, which frames those are.

    A `pretrained` picture encoder gets the paper's optimiser. That is far too slow for a network that
    starts from nothing, which gets AdamW on the loop's own schedule.
    """

    clip = 10.0

    def __init__(self, network: Network, text: TextEncoder | None, *, pretrained: bool) -> None:
        super().__init__()
        self.network, self._text, self._pretrained = network, text, pretrained
        if network.architecture.saliency:
            network.saliency.requires_grad_(False)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        acts, frames = batch["canonical"].shape
        words = self._text(batch["ids"].repeat_interleave(frames, 0)) if self._text else None
        fused = self.network.fuse(batch["pixels"].flatten(0, 1), batch["affinity"].flatten(0, 1), words)
        outputs, held = self.network.predict(fused.features.unflatten(0, (acts, frames)), as_clips=frames > 1)
        canonical, filmed = batch["canonical"].flatten(), batch["filmed"].flatten()
        boxed = canonical & filmed
        losses = anchor_losses(outputs[boxed], batch["boxes"].flatten(0, 1)[boxed]) if boxed.any() else {}
        if words is not None and fused.attention is not None:
            losses["attention"] = _ATTENTION_WEIGHT * attention_penalty(fused.attention, words.real)
        if held is not None:
            losses["canonical"] = F.binary_cross_entropy_with_logits(held[filmed], canonical[filmed].float())
        return losses

    def optimisers(self) -> list[torch.optim.Optimizer]:
        trained = {name: value for name, value in self.network.named_parameters() if value.requires_grad}
        if not self._pretrained:
            return [torch.optim.AdamW(trained.values(), 4e-3, weight_decay=0.02, fused=True)]
        groups = [
            {
                "params": [v for name, v in trained.items() if name.startswith("pictures.") == encoder],
                "lr": rate,
            }
            for encoder, rate in ((True, 1e-5), (False, 1e-4))
        ]
        return [torch.optim.RMSprop(groups, weight_decay=5e-4)]

    def lr_factor(self, progress: float) -> float:
        """The paper halves its rates every 5 of 50 epochs."""
        return 0.5 ** int(10 * progress) if self._pretrained else super().lr_factor(progress)


def box_density(boxes: Tensor, side: int) -> Tensor:
    """(batch, side, side) Gaussians that sum to 1, with each box's edges two deviations from its centre."""
    centre, spread = (boxes[:, :2] + boxes[:, 2:]) / 2, ((boxes[:, 2:] - boxes[:, :2]) / 4).clamp(min=1)
    cells = torch.arange(side, device=boxes.device) + 0.5
    across, down = (-((cells - centre[..., None]) / spread[..., None]).square() / 2).softmax(2).unbind(1)
    return down[:, :, None] * across[:, None]
