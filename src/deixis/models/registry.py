"""From the name that a user gives to a loaded model."""

import hashlib
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args, overload

from deixis.errors import InputError, ModelError, advice_to_install
from deixis.grounding.reasoning import Reasoner
from deixis.io.files import StrPath, file_digest, value_digest
from deixis.models.compact import SHIPPED
from deixis.models.interface import Model
from deixis.models.pipeline import Pipeline
from deixis.perception import Networks
from deixis.runtime.folders import RUN_RECORD, read_manifest, weight_files
from deixis.runtime.loading import LOADING

if TYPE_CHECKING:
    from deixis.runtime.chat import Client

NAMED_MODELS = {"compact": "compact", "refhcm": "refhcm", "refhcm-tuned": "refhcm"}
"""Each name's kind. A kind is a subpackage here whose `load(source, device, precision)` returns a `Model`."""

Precision = Literal["auto", "float32"]

_KINDS = ("compact", "refhcm", "yourefit")


@overload
def load(
    model: Literal["compact"] = "compact",
    *,
    device: str | None = None,
    precision: Precision = "auto",
    reasoner: str | None = None,
    reasoner_model: str | None = None,
) -> Pipeline: ...
@overload
def load(
    model: StrPath,
    *,
    device: str | None = None,
    precision: Precision = "auto",
    decoding: str | None = None,
    reasoner: str | None = None,
    reasoner_model: str | None = None,
) -> Model: ...
def load(
    model: StrPath = "compact",
    *,
    device: str | None = None,
    precision: Precision = "auto",
    decoding: str | None = None,
    reasoner: str | None = None,
    reasoner_model: str | None = None,
) -> Model:
    """Load a model, fetching its weights on first use.

    Args:
        model: `compact`, `refhcm`, `refhcm-tuned`, a training run's folder, or a RefHCM checkpoint as a
            file, a folder or a hub id.
        device: `cpu`, `cuda`, `cuda:1` and so on. The default is CUDA where there is one.
        precision: `auto` is the quickest that the hardware has. `float32` is slower, and gives answers
            that do not depend on the kind of CPU.
        decoding: RefHCM only: `grammar` (the default), `qpg`, or `reference`, the authors' exact search.
        reasoner: `compact` only: an OpenAI-compatible endpoint, such as `http://127.0.0.1:8000/v1`, whose
            vision model then chooses among the people. `find` sends it the picture and the phrase.
        reasoner_model: its model's name, if it serves several.
    """
    if precision not in get_args(Precision):
        raise InputError(f"the precision is auto or float32, not {precision!r}")
    source = source_of(model)
    kind = _kind_of(source)
    if decoding is not None and kind != "refhcm":
        raise ModelError(f"decoding is a setting of refhcm models, and {model} is a {kind} model")
    if reasoner is None and reasoner_model is not None:
        raise InputError("a reasoner's model needs a reasoner: the address of its endpoint")
    if reasoner is not None and kind != "compact":
        raise ModelError(
            f"a reasoner chooses among the people that compact finds, and {model} is a {kind} model"
        )
    chat = None if reasoner is None else _client(reasoner, reasoner_model)
    options: dict[str, object] = {} if decoding is None else {"decoding": decoding}
    if kind == "yourefit":
        options["networks"] = partial(default_networks, device, precision)
    with LOADING:
        loaded: Model = import_module(f"deixis.models.{kind}.model").load(
            source, device, precision, **options
        )
    if chat and isinstance(loaded, Pipeline):
        return loaded.with_components(f"{loaded.name}+{chat.model}", reasoner=Reasoner(chat, loaded.grounder))
    return loaded


def _client(endpoint: str, model: str | None) -> "Client":
    try:
        from deixis.runtime.chat import Client
    except ModuleNotFoundError as error:
        raise ModelError(f"a reasoner needs {error.name}: {advice_to_install('llm')}") from None
    return Client(endpoint, model)


def download() -> list[Path]:
    """Fetch every file that the default model can use, and give their places in the hub's cache."""
    files: list[Path] = import_module("deixis.models.compact.model").download()
    return files


def default_networks(device: str | None = None, precision: Precision = "auto") -> Networks:
    """The default model's view of people, for a model that has none of its own."""
    return load("compact", device=device, precision=precision).networks


def default_digest() -> str:
    """Tells one release's default weights from another's, without loading them."""
    files = sorted(SHIPPED.glob("*.safetensors"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def identity_of(model: StrPath) -> str:
    """A model's name or, for one in a file or folder, a digest of its weights, wherever they lie."""
    source = source_of(model)
    if isinstance(source, str) or not source.exists():
        return str(model)
    return value_digest([file_digest(file) for file in weight_files(source)])


def source_of(model: StrPath) -> str | Path:
    """One of `NAMED_MODELS`, or else a path, which may be a hub id."""
    return model if isinstance(model, str) and model in NAMED_MODELS else Path(model).expanduser()


def _kind_of(source: str | Path) -> str:
    if isinstance(source, str):
        return NAMED_MODELS[source]
    if (manifest := read_manifest(source)) is not None:
        if manifest.kind not in _KINDS:
            raise ModelError(f"{source} holds a {manifest.kind!r} model, unknown to this deixis; upgrade")
        return manifest.kind
    if (source / RUN_RECORD).is_file():
        raise ModelError(f"the training run in {source} has not finished; repeat its command to resume it")
    could_be_hub_id = len(source.parts) == 2 and not source.is_absolute() and not source.parent.exists()
    if source.exists() or could_be_hub_id:
        return "refhcm"  # the one kind that also comes in its authors' format
    raise ModelError(
        f"there is no model {str(source)!r}; give {', '.join(NAMED_MODELS)}, a hub id, a file or a folder"
    )
