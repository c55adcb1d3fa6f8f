"""From a name, hub id, file or folder to a model's weights. The authors' files are converted once."""

import hashlib
import shutil
import warnings
from pathlib import Path

from filelock import FileLock
from huggingface_hub import try_to_load_from_cache

from deixis.errors import ModelError
from deixis.models.refhcm.storage.checkpoint import read_network, read_vqvae
from deixis.models.refhcm.storage.folder import (
    NETWORK_FILE,
    TOKENIZER_FILE,
    VERSION,
    VQVAE_FILE,
    Bundle,
    some,
)
from deixis.models.refhcm.tokens.vocabulary import TextCodec
from deixis.runtime.folders import MANIFEST, read_manifest
from deixis.runtime.hub import Repository, cache_folder

AUTHORS = Repository("JJJYmmm/RefHCM")
AUTHORS_NETWORK, AUTHORS_VQVAE = "refhcm.pt", "vqgan/model.ckpt"


def read_bundle(source: str | Path) -> Bundle:
    """`source` is one of the authors' model names, or a path; one that leads nowhere is a hub id."""
    if isinstance(source, str):
        return _converted(AUTHORS.fetch(f"{source}.pt"), AUTHORS.fetch(AUTHORS_VQVAE))
    if not source.exists():
        return _from_hub(Repository(source.as_posix()))
    if (source / MANIFEST).is_file():
        return Bundle.read(source)
    file = _checkpoint_in(source) if source.is_dir() else source
    vqvae = file.parent / AUTHORS_VQVAE
    return _converted(file, vqvae if vqvae.exists() else None)


def _checkpoint_in(folder: Path) -> Path:
    files = sorted(folder.glob("*.pt"))
    if folder / AUTHORS_NETWORK in files:
        return folder / AUTHORS_NETWORK
    if not files:
        raise ModelError(f"{folder} holds no model: it has neither {MANIFEST} nor a .pt checkpoint")
    if len(files) > 1:
        raise ModelError(f"{folder} holds several checkpoints; give one of {some(map(str, files))}")
    return files[0]


def _from_hub(repository: Repository) -> Bundle:
    """A repository laid out as our folders are, or else as the authors' is."""
    # Asked first, so that a cached model needs no request for a manifest that it never had.
    if not isinstance(try_to_load_from_cache(repository.name, AUTHORS_NETWORK), str):
        try:
            folder = repository.fetch(MANIFEST).parent
        except ModelError:
            pass  # if the hub is at fault, the next request reports it
        else:
            manifest = read_manifest(folder)
            with_vqvae = manifest is not None and manifest.settings.get("vqvae")
            for file in (NETWORK_FILE, TOKENIZER_FILE, *([VQVAE_FILE] if with_vqvae else [])):
                repository.fetch(file)
            return Bundle.read(folder)
    return _converted(repository.fetch(AUTHORS_NETWORK), repository.fetch(AUTHORS_VQVAE))


def _converted(network: Path, vqvae: Path | None) -> Bundle:
    """The authors' files by way of the cache, which keeps one conversion for each place that they are in."""
    stamps = [(file.stat().st_size, file.stat().st_mtime_ns) for file in (network, vqvae) if file]
    home = cache_folder("refhcm", _digest(str(network.resolve())))
    folder = home / _digest((VERSION, stamps))

    def original() -> Bundle:
        return Bundle(read_network(network), read_vqvae(vqvae) if vqvae else None, TextCodec.from_hub())

    if not (folder / MANIFEST).is_file():
        try:
            home.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(home.with_suffix(".lock")):
                if not (folder / MANIFEST).is_file():  # another process may have got there first
                    shutil.rmtree(home, ignore_errors=True)  # of an older file, or half-written
                    original().write(folder)
        except OSError as error:
            shutil.rmtree(folder, ignore_errors=True)
            warnings.warn(
                f"cannot keep a converted copy of {network}, so loads are slow: {error}", stacklevel=2
            )
            return original()
    try:
        return Bundle.read(folder)
    except ModelError as error:
        raise ModelError(f"{error}; delete {home} to have {network} converted again") from None


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
