"""A training run's folder: it belongs to one set of settings, and to one process at a time."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from accelerate import PartialState
from filelock import FileLock, Timeout

from deixis.errors import InputError
from deixis.io.files import located, read_json, write_json
from deixis.runtime.folders import RUN_RECORD

RUN_VERSION = 1

_LOCK = ".lock"


@contextmanager
def open_run(folder: Path, settings: Mapping[str, object], *, on_cpu: bool) -> Iterator[bool]:
    """Start a run in a new or empty folder, or go on with the one there if its settings are the same.

    Yields whether this process is the one that should write the results.
    """
    processes = PartialState(cpu=on_cpu)
    if not processes.is_main_process:
        processes.wait_for_everyone()
        yield False
        return
    record = folder / RUN_RECORD
    if folder.exists() and not record.exists() and (folder.is_file() or any(folder.glob("[!.]*"))):
        raise InputError(f"{folder} already holds something that is not a training run; choose a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another process is training in {folder}") from None
    with lock:
        wanted = json.loads(json.dumps(settings, default=str))
        if record.exists():
            _check_same(record, wanted)
        else:
            write_json(record, {"version": RUN_VERSION, "settings": wanted})
        processes.wait_for_everyone()
        yield True


def _check_same(record: Path, wanted: Mapping[str, object]) -> None:
    stored = read_json(record)
    with located(str(record)):
        version, settings = stored["version"], stored["settings"]
    if version != RUN_VERSION:
        raise InputError(f"{record} has version {version}, and this deixis reads {RUN_VERSION}; upgrade")
    for name in sorted(settings.keys() | wanted.keys()):
        if settings.get(name) != wanted.get(name):
            raise InputError(
                f"{record.parent} holds a run with {name} {settings.get(name)}, not {wanted.get(name)}; "
                "repeat its settings to resume it, or choose a new folder"
            )
