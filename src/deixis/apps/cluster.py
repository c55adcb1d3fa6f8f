"""A batch on Ray Data. Workers only answer: the process that started them writes, so nothing is doubled."""

import json
import logging
import os
import pickle
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from deixis.apps.batch import Outcome, answer_here
from deixis.errors import DeixisError, InputError, ModelError
from deixis.models import Model
from deixis.results.requests import Request

LOCAL = "local"

_PICTURES_A_TASK = 4  # few, so that answers are written soon and a lost worker costs little
_MEMORY = 2 * 2**30  # bytes that a worker may need


def answer_on_ray(
    groups: Sequence[Sequence[Request]],
    load: Callable[[], Model],
    address: str,
    workers: int | None,
    device: str | None,
) -> Iterator[Outcome]:
    """`groups` holds each picture's requests. `load` is sent to the workers, and must pickle."""
    given = {request.id: str(request.image) for group in groups for request in group}
    with _connected(address) as ray:
        resources = ray.cluster_resources()
        on_gpus = bool(resources.get("GPU")) if device is None else device.startswith("cuda")
        room = int(resources.get("GPU" if on_gpus else "CPU", 0))
        if on_gpus and not room:
            raise InputError("the Ray cluster has no GPU; leave out --device")
        # One core each gives the most answers a second, but each worker holds a model.
        count = min(workers or max(1, min(room, int(resources.get("memory", 0) // _MEMORY))), len(groups))
        cores = 1 if on_gpus else max(1, room // count)
        size = min(_PICTURES_A_TASK, -(-len(groups) // count))
        tasks = [{"groups": _packed(groups[start : start + size])} for start in range(0, len(groups), size)]
        answers = ray.data.from_items(tasks, override_num_blocks=min(len(tasks), 10_000)).flat_map(
            _Worker,
            fn_constructor_args=(load,),
            compute=ray.data.ActorPoolStrategy(
                min_size=1, max_size=count, initial_size=min(count, max(room, 1))
            ),
            num_cpus=cores,
            num_gpus=int(on_gpus),
        )
        for block in answers.iter_batches(batch_size=None):
            for name, fields in map(json.loads, block["outcome"]):
                if name is None:
                    raise ModelError(fields["error"])
                yield name, fields | {"image": given[name]} if "image" in fields else fields


def _packed(groups: Sequence[Sequence[Request]]) -> bytes:
    """With whole paths, since a worker may start in another folder."""
    return pickle.dumps([[replace(each, image=each.image.absolute()) for each in group] for group in groups])


class _Worker:
    def __init__(self, load: Callable[[], Model]) -> None:
        self._model: Model | DeixisError
        try:
            self._model = load()
        except DeixisError as error:  # raised here, it would reach the user as a page of Ray's traceback
            self._model = error

    def __call__(self, task: dict[str, bytes]) -> list[dict[str, str]]:
        model = self._model
        if isinstance(model, DeixisError):
            return [{"outcome": json.dumps([None, {"error": str(model)}])}]
        return [
            {"outcome": json.dumps(each)} for each in answer_here(pickle.loads(task["groups"]), lambda: model)
        ]


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """A cluster of our own listens on loopback alone, needs a token, and contacts nobody."""
    with ExitStack() as stack:
        # Ray would log a false alarm, about the worker's arguments, as an error.
        settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_BACKEND_LOG_LEVEL": "fatal"}
        if address == LOCAL:
            settings |= {
                "RAY_AUTH_MODE": "token",
                "RAY_AUTH_TOKEN": secrets.token_hex(),
                "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            }
        stack.enter_context(patch.dict(os.environ, settings))
        import ray.data  # which reads those as it is imported

        # Ray's API server asks cloud metadata addresses which cloud it is in, even with its statistics and
        # its dashboard off. Nothing here needs it.
        stack.enter_context(patch("ray._private.node.Node.start_api_server"))
        stack.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", address != LOCAL))
        stack.callback(ray.shutdown)
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError) as error:
            raise InputError(
                f"cannot join the Ray cluster at {address}: {str(error).splitlines()[0]}"
            ) from None
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        ray.data.DataContext.get_current().enable_progress_bars = False
        yield ray
