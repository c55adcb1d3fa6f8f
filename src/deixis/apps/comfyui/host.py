"""What the nodes ask of ComfyUI: a device, room on it, progress and interrupts. They also run without it."""

import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import nn

from deixis.cancellation import checking, checkpoint
from deixis.models import Model, load
from deixis.runtime.hardware import choose_device

Item = TypeVar("Item")
Result = TypeVar("Result")

_ROOM = 2 * 2**30  # bytes on a GPU, for one picture's work and the networks that are loaded on first use
_PATCHERS: WeakKeyDictionary[Model, Any] = WeakKeyDictionary()  # ComfyUI itself holds them only weakly


def load_managed(name: str, device: str) -> Model:
    """A model whose weights ComfyUI moves off the GPU when it needs the room, as it does its own."""
    if (manager := _manager()) is None:
        return load(name, device=None if device == "auto" else device)
    place = _place(device, manager.get_torch_device())
    if place.type == "cpu":
        return load(name, device="cpu")
    manager.free_memory(_ROOM, choose_device(str(place)))
    model = load(name, device=str(place))
    _PATCHERS[model] = sys.modules["comfy.model_patcher"].ModelPatcher(
        nn.ModuleList(model.torch_modules), load_device=place, offload_device=torch.device("cpu")
    )
    make_ready(model)
    return model


def make_ready(model: Model) -> None:
    """Have all of its weights back on their device, with room to work. Call it before each use."""
    if patcher := _PATCHERS.get(model):
        _manager().load_models_gpu([patcher], memory_required=_ROOM, force_full_load=True)
        # With --novram it leaves them where they are, since its own layers fetch theirs.
        patcher.model.to(patcher.load_device)


def each(job: Callable[[Item], Result], items: Iterable[Item], total: int) -> list[Result]:
    """`map`, with the node's progress bar. If the user cancels, it stops at the next frame or pass."""
    if (manager := _manager()) is None:
        return list(map(job, items))
    bar, results = sys.modules["comfy.utils"].ProgressBar(total), []
    try:
        with checking(manager.throw_exception_if_processing_interrupted):
            checkpoint()
            for item in items:
                results.append(job(item))
                bar.update(1)
                checkpoint()
    finally:
        manager.soft_empty_cache()
    return results


def _place(device: str, hosts: torch.device) -> torch.device:
    """`auto` obeys ComfyUI's `--cpu`. Apple's GPU has never been tried, so it must be asked for."""
    if device == "auto":
        device = "cuda" if hosts.type == "cuda" else "cpu"
    return hosts if device == hosts.type else torch.device(device)  # to ComfyUI, cuda is not cuda:0


def _manager() -> Any:
    return sys.modules.get("comfy.model_management")
