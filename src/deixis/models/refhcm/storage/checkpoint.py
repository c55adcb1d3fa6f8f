"""The authors' files: a fairseq checkpoint, and a Lightning one for the VQ-VAE. The keys give the sizes."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from deixis.errors import ModelError
from deixis.models.refhcm.modeling.network import Config, Network
from deixis.models.refhcm.storage.folder import fill, some
from deixis.models.refhcm.storage.torch_files import read_checkpoint
from deixis.models.refhcm.tokens.vqvae import VQVAE, VQConfig

# These change the arithmetic, most of them without changing any key. All the authors' scripts set them so.
_ON = (
    "add_type_embedding",
    "decoder_normalize_before",
    "disable_entangle",
    "encoder_normalize_before",
    "layernorm_embedding",
    "no_scale_embedding",
    "patch_layernorm_embedding",
    "scale_attn",
    "scale_fc",
    "scale_heads",
    "share_all_embeddings",
)
_OFF = (
    "adapter",
    "decoder_prompt",
    "encoder_prompt",
    "entangle_position_embedding",
    "freeze_resnet",
    "imagenet_default_mean_and_std",
    "interpolate_position",
    "scale_resids",
    "sync_bn",
)
_VALUES = {
    "activation_fn": "gelu",
    "attn_scale_factor": 2,
    "code_dict_size": 8192,
    "image_bucket_size": 42,
    "num_bins": 1000,
    "patch_image_size": 512,
    "token_bucket_size": 256,
}

_EMBEDDING = "encoder.embed_tokens.weight"
_TIED = ("decoder.embed_tokens.weight", "decoder.output_projection.weight")
_UNUSED = re.compile(
    r"(en|de)coder\.(version|token_rp_bucket|image_rp_bucket)$"
    r"|decoder\.(embed_image_positions|image_pos_ln|code_layernorm_embedding|image_rel_pos_table_list)\."
    r"|decoder\.image_position_idx$"
)
"""Index buffers that follow from formulas, and OFA's image generator, which no task here uses."""

_CODE_GRID = (8, 6)


def read_network(path: Path, *, to_train: bool = False) -> Network:
    """The network in a file such as `refhcm.pt`. Its tensors stay mapped to the file.

    OFA's own pre-training had other settings, which do not matter for weights that are only a start.
    """
    contents = _fields(read_checkpoint(path))
    weights = {
        key: tensor for key, tensor in _tensors(contents, "model", path).items() if not _UNUSED.match(key)
    }
    if not to_train:
        settings = _fields(_fields(contents.get("cfg")).get("model")) or _fields(contents.get("args"))
        _check_settings(settings, path)
    with _sizing(path), torch.device("meta"):
        stages = [_count(weights, f"encoder.embed_images.layer{stage}.") for stage in (1, 2, 3)]
        config = Config(
            width=weights[_EMBEDDING].shape[1],
            heads=len(weights["encoder.layers.0.self_attn.c_attn"]),
            ffn_width=len(weights["encoder.layers.0.fc1.weight"]),
            encoder_layers=_count(weights, "encoder.layers."),
            decoder_layers=_count(weights, "decoder.layers."),
            resnet_blocks=(stages[0], stages[1], stages[2]),
            resnet_width=len(weights["encoder.embed_images.conv1.weight"]),
        )
        network = Network(config)
    embedding = weights["embed_tokens.weight"] = weights.pop(_EMBEDDING)
    for key in _TIED:
        if not torch.equal(weights.pop(key, embedding), embedding):
            raise ModelError(f"in {path}, {key} differs from {_EMBEDDING}, and RefHCM ties them")
    return fill(network, weights, path)


def read_vqvae(path: Path) -> VQVAE:
    """The VQ-VAE in a file such as `vqgan/model.ckpt`. The YAML file beside it is not needed."""
    stored = _tensors(_fields(read_checkpoint(path)), "state_dict", path)
    weights = {key: tensor for key, tensor in stored.items() if key.split(".")[0] not in ("colorize", "loss")}
    with _sizing(path), torch.device("meta"):
        codebook_size, code_width = weights["quantize.embedding.weight"].shape
        levels = range(_count(weights, "encoder.down."))
        config = VQConfig(
            channels=tuple(len(weights[f"encoder.down.{level}.block.0.conv1.weight"]) for level in levels),
            blocks=_count(weights, "encoder.down.0.block."),
            attention_levels=tuple(
                level for level in levels if _count(weights, f"encoder.down.{level}.attn.")
            ),
            stem_channels=len(weights["encoder.conv_in.weight"]),
            latent_channels=len(weights["post_quant_conv.weight"]),
            code_width=code_width,
            codebook_size=codebook_size,
            map_size=(_CODE_GRID[0] << levels[-1], _CODE_GRID[1] << levels[-1]),
        )
        vqvae = VQVAE(config)
    return fill(vqvae, weights, path)


def _fields(value: object) -> dict[str, Any]:
    """The entries of a dict, an `argparse.Namespace` or an OmegaConf node; none for anything else."""
    fields = value if isinstance(value, dict) else getattr(value, "__dict__", {})
    if isinstance(fields.get("_content"), dict):
        return {name: getattr(node, "_val", node) for name, node in fields["_content"].items()}
    return fields


def _tensors(contents: Mapping[str, Any], entry: str, path: Path) -> dict[str, Tensor]:
    weights = _fields(contents.get(entry))
    if not weights or not all(isinstance(k, str) and isinstance(v, Tensor) for k, v in weights.items()):
        raise ModelError(f"{path} is not a RefHCM checkpoint: it has no weights under {entry!r}")
    return weights


def _check_settings(settings: Mapping[str, Any], path: Path) -> None:
    if not settings:  # a file that was stripped down to its weights
        return
    wrong = [f"{name} is off" for name in _ON if not settings.get(name)]
    wrong += [f"{name} is on" for name in _OFF if settings.get(name)]
    wrong += [
        f"{name} is {settings[name]!r}, not {value!r}"
        for name, value in _VALUES.items()
        if settings.get(name, value) != value
    ]
    if wrong:
        raise ModelError(f"{path} was trained with settings that deixis does not support: {some(wrong)}")


def _count(weights: Mapping[str, Tensor], prefix: str) -> int:
    """How many numbered modules stand under `prefix`."""
    return len({key.removeprefix(prefix).split(".")[0] for key in weights if key.startswith(prefix)})


@contextmanager
def _sizing(path: Path) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise ModelError(f"the weights in {path} do not fit RefHCM. Keys missing: {error.args[0]}") from None
    except (ArithmeticError, IndexError, TypeError, ValueError) as error:
        raise ModelError(f"the weights in {path} have shapes that do not fit RefHCM ({error})") from None
