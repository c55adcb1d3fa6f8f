"""The second and third stages' one loss: cross-entropy over all tasks' tokens (equation 14)."""

import copy
from collections.abc import Iterable
from dataclasses import replace

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from deixis.datasets.examples.example import TaskSets, read_picture
from deixis.models.refhcm.model import RefHCM
from deixis.models.refhcm.modeling.network import Network, token_losses
from deixis.models.refhcm.storage.folder import Bundle
from deixis.models.refhcm.tokens.coordinates import BOX_LENGTH
from deixis.models.refhcm.tokens.parsing import ParsingTokens
from deixis.models.refhcm.tokens.vocabulary import BINS, CODES, PAD, PIECES
from deixis.runtime.hardware import compute_dtype
from deixis.training.loop import Batch, Objective
from deixis.training.refhcm.optimisers import hurried_optimisers, paper_optimisers
from deixis.training.refhcm.presets import Pace
from deixis.training.refhcm.sequences import KINDS, UNCODED

_RIVAL_PIECES = 500
_BIN_SPREAD = 5  # bins
_BOX_WEIGHT = 4
_SHOWN = 2  # examples of each task


class SequenceObjective(Objective):
    """In a hurry, it departs from the paper in four ways.

    - The softmax leaves out all but a sample of the 50,000 word pieces, which would be most of the work.
    - A bin's smoothing goes to its neighbours, so that a near miss teaches something.
    - Bins that the network reads are jittered alike. With few examples, it would else know each by its exact
      bins, and be lost once its own were one off.
    - The box's tokens count for more. They are few, and all else depends on them.
    """

    near_bins: Tensor

    def __init__(self, bundle: Bundle, pace: Pace, sets: TaskSets, *, hurried: bool) -> None:
        super().__init__()
        self.network, self.vqvae = bundle.network, bundle.vqvae
        self.clip = pace.clip
        self._bundle, self._pace, self._sets, self._hurried = bundle, pace, sets, hurried
        self.network.embed_tokens.requires_grad_(not pace.freeze_embeddings)
        self.network.set_drop_path(pace.drop_path)
        if self.vqvae is not None:
            self.vqvae.requires_grad_(False)
        steps = torch.arange(len(BINS)) / _BIN_SPREAD
        self.register_buffer(
            "near_bins", (-(steps[:, None] - steps).square() / 2).softmax(1), persistent=False
        )

    def optimisers(self) -> list[torch.optim.Optimizer]:
        if self._hurried:
            return hurried_optimisers(self, self._pace.rate)
        return paper_optimisers(self, self._pace.rate, weight_decay=0.01)

    def lr_factor(self, progress: float) -> float:
        return self._pace.share_of_rate(progress)

    def blocks(self) -> Iterable[nn.Module]:
        return (*self.network.encoder.layers, *self.network.decoder.layers)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Each kind of sequence's part of the loss."""
        network, kinds = self.network, batch["kinds"]
        inputs, targets, visible = self._with_codes(batch)
        prompts, taught = batch["prompts"], targets != PAD
        if self._hurried:
            prompts, inputs = _jittered(prompts), _jittered(inputs)
        memory = network.remember(network.encode(_patches(network, batch), prompts))
        states, targets = network.decode(inputs, memory, visible)[taught], targets[taught]
        if self._hurried:
            in_box = (taught.nonzero()[:, 1] < BOX_LENGTH) & (targets >= BINS.start)
            losses = self._hurried_losses(states, targets) * torch.where(in_box, _BOX_WEIGHT, 1)
        else:
            losses = token_losses(network.logits(states), targets)
        kind_of_token = kinds[:, None].expand_as(taught)[taught]
        if self._pace.drop_worst_after is not None and self.step > self._pace.drop_worst_after:
            losses, kept = losses.topk(int(0.8 * len(losses)), largest=False)
            kind_of_token = kind_of_token[kept]
        return {
            KINDS[kind]: losses[kind_of_token == kind].sum() / len(losses) for kind in kinds.unique().tolist()
        }

    def samples(self) -> dict[str, Image.Image]:
        bundle = replace(self._bundle, network=_copy(self.network), vqvae=copy.deepcopy(self.vqvae))
        model, pictures = RefHCM(bundle, "training", self.network.device, "float32"), {}
        for task, examples in self._sets.items():
            for index in range(min(_SHOWN, len(examples))):
                example = examples[index * (len(examples) // _SHOWN)]
                scene = model.look(read_picture(example.image))
                if task == "rhrc":
                    answer = scene.describe(example.box)
                else:
                    answer = scene.find(example.text or "", pose=task == "rkpt", parts=task == "rpar")
                    answer = replace(answer, matches=(replace(answer.matches[0], caption=example.text),))
                pictures[f"{task}/{index}"] = answer.draw()
        return pictures

    def _with_codes(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor | None]:
        """The decoder's inputs and targets, and what each input may see."""
        inputs, targets = batch["inputs"], batch["targets"]
        if self.vqvae is None or "maps" not in batch:
            return inputs, targets, None
        with torch.no_grad():
            codes = CODES.start + self.vqvae.encode(batch["maps"])
        targets = targets.masked_scatter(targets == UNCODED, codes)
        inputs = torch.where(inputs == UNCODED, targets.roll(1, 1), inputs)
        parallel = batch["kinds"] == KINDS.index("rpar_qpg")
        visible = parallel.new_ones(*inputs.shape, inputs.shape[1]).tril()
        queries = ParsingTokens.of(self.vqvae.config).places
        visible[parallel, queries, queries] = True
        return inputs, targets, visible

    def _hurried_losses(self, states: Tensor, targets: Tensor) -> Tensor:
        last_code = CODES.start if self.vqvae is None else ParsingTokens.of(self.vqvae.config).begin
        certain = [*range(PIECES.start), *range(CODES.start, last_code + 1), *BINS]
        sampled = torch.randint(PIECES.start, PIECES.stop, (_RIVAL_PIECES,), device=targets.device)
        rows = torch.cat([targets.new_tensor(certain), sampled, targets]).unique()  # sorted, so bins are last
        log_chances = F.linear(states, self.network.embed_tokens(rows)).float().log_softmax(1)
        exact = log_chances.gather(1, torch.searchsorted(rows, targets)[:, None])[:, 0]
        near = (log_chances[:, -len(BINS) :] * self.near_bins[(targets - BINS.start).clamp(min=0)]).sum(1)
        return -torch.where(targets >= BINS.start, near, exact)


def _jittered(tokens: Tensor) -> Tensor:
    moved = tokens + (_BIN_SPREAD * torch.randn(tokens.shape, device=tokens.device)).round().long()
    return torch.where(tokens >= BINS.start, moved.clamp(BINS.start, BINS[-1]), tokens)


def _patches(network: Network, batch: Batch) -> Tensor:
    if "pixels" in batch:
        return network.see(batch["pixels"])
    features = batch["features"].permute(0, 3, 1, 2).to(compute_dtype(network.encoder.image_proj.weight))
    patches = network.encoder.merge_patches(F.dropout2d(features, 0.15, network.training)).permute(0, 3, 1, 2)
    # Zooming the patches stands in for zooming the picture, which would need the ResNet again.
    low, high = batch["views"].chunk(2, 1)
    zoom = torch.cat([torch.diag_embed(high - low), (low + high - 1)[..., None]], 2)
    with torch.autocast(zoom.device.type, enabled=False):
        grid = F.affine_grid(zoom, list(patches.shape), align_corners=False)
        zoomed = F.grid_sample(patches.float(), grid, padding_mode="border", align_corners=False)
    return zoomed.permute(0, 2, 3, 1)


def _copy(network: Network) -> Network:
    """The weights alone, without what the loop has patched in."""
    with torch.device("meta"):
        twin = Network(network.config)
    twin.load_state_dict({name: value.clone() for name, value in network.state_dict().items()}, assign=True)
    return twin
