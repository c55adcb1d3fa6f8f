import asyncio
import json
import os
import shutil
import sys
from collections import namedtuple
from dataclasses import replace
from http.server import ThreadingHTTPServer
from pathlib import Path

import httpx
import numpy as np
import pytest
from endpoints import Endpoint, running
from huggingface_hub import constants
from hypothesis import settings
from manual import Manual
from PIL import Image

import deixis
from deixis import Parts
from deixis.apps.cli import main
from deixis.datasets.examples.files import write_examples
from deixis.datasets.examples.sources import open_examples
from deixis.models.registry import NAMED_MODELS
from deixis.runtime.hub import Repository
from deixis.samples import TWO_PEOPLE

Outcome = namedtuple("Outcome", "status out err")

SLOW_FIXTURES = {"compact", "learned", "browser"}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

if workers := os.environ.get("PYTEST_XDIST_WORKER_COUNT"):  # before torch is imported, and for subprocesses
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, os.cpu_count() // int(workers))))


def pytest_addoption(parser):
    parser.addoption("--other-cpu", action="store_true", help="Compute as the other kind of x86 CPU does.")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(autouse=True, scope="session")
def kind_of_cpu(request):
    if request.config.getoption("--other-cpu"):
        from devices import other_cpu

        with other_cpu():
            yield
    else:
        yield


@pytest.fixture(autouse=True)
def quick_tests_fetch_nothing(request, monkeypatch):
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(Repository, "fetch", lambda *_: pytest.fail("it fetches weights: mark it slow"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    if item.get_closest_marker("examples"):
        assert item.funcargs["manual"].waiting == [], "the test claims examples that it does not run"
    return result


@pytest.fixture(scope="session")
def shared():
    """Reference material that cannot be shipped: conformance vectors and labelled photos."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference material in ../shared")
    return folder


@pytest.fixture(scope="session")
def compact():
    """The default model with its real weights."""
    return deixis.load()


@pytest.fixture(autouse=True)
def conversions(tmp_path_factory, monkeypatch):
    """Where converted checkpoints and model-made labels go, in place of the user's cache."""
    folder = tmp_path_factory.mktemp("cache") / "assets"
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(folder))
    return folder


@pytest.fixture(autouse=True, scope="session")
def ledger(tmp_path_factory):
    """In place of the user's record of what deixis has written."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="session")
def example_file(small_data, tmp_path_factory):
    """Two people, each with a phrase, keypoints, a part map and a caption."""
    examples = []
    for example in list(open_examples(small_data, "val")["rkpt"])[::2]:
        left, top, right, bottom = example.box.pixels()
        labels = np.zeros((160, 320), np.uint8)
        labels[top:bottom, left:right] = 7 if left > 100 else 5
        labels[top : top + 40, left:right] = 13
        parts = Parts.from_labels(labels)
        examples.append(replace(example, parts=parts, captions=(f"It is the {example.text}.",)))
    path = tmp_path_factory.mktemp("examples") / "pair_train.jsonl"
    write_examples(path, examples)
    return path


@pytest.fixture(scope="session")
def learned(example_file, tmp_path_factory):
    """A tiny RefHCM, after the three stages on two people."""
    from deixis.training.refhcm import presets  # here, since importing them takes seconds
    from deixis.training.refhcm.recipe import train_refhcm
    from deixis.training.refhcm.settings import Settings

    out, tiny = tmp_path_factory.mktemp("runs") / "learned", presets.PRESETS["tiny"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(
            presets.PRESETS,
            "tiny",
            replace(
                tiny, vqvae_pace=replace(tiny.vqvae_pace, steps=40), captions=replace(tiny.captions, steps=50)
            ),
        )
        train_refhcm(Settings("tiny", (example_file,), steps=120, batch_size=6), out)
    return out


@pytest.fixture
def refhcm(learned, manual, monkeypatch):
    """The name `refhcm` leads to the tiny model, in place of the authors' weights."""
    monkeypatch.delitem(NAMED_MODELS, "refhcm")
    manual.link("refhcm", learned)


@pytest.fixture
def loaded_once(compact, monkeypatch):
    """The default model is not loaded again. Other runs of its kind are."""
    from deixis.models.compact import model

    load = model.load
    monkeypatch.setattr(
        model, "load", lambda source, *rest: compact if source == "compact" else load(source, *rest)
    )


@pytest.fixture
def on_serving(monkeypatch):
    """Takes a function, which gets a client once a command serves. Its return stands for Ctrl+C."""

    def arrange(visit):
        async def main_loop(server):
            host, port = server.servers[0].sockets[0].getsockname()
            with httpx.Client(base_url=f"http://{host}:{port}", timeout=120, trust_env=False) as client:
                await asyncio.to_thread(visit, client)

        monkeypatch.setattr("deixis.apps.web.hosting.Server.main_loop", main_loop)

    return arrange


@pytest.fixture
def endpoint():
    with running(ThreadingHTTPServer(("127.0.0.1", 0), Endpoint)) as server:
        server.requests, server.script, server.delay, server.models = [], [], 0, ["eyes"]
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        yield server


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command in this process, and gives its exit status and what it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["deixis", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def manual(request, cli, tmp_path, monkeypatch):
    """Runs the examples that the test is marked with, in its own folder."""
    monkeypatch.chdir(tmp_path)
    return Manual(request.node.iter_markers("examples"), cli)


@pytest.fixture(scope="session")
def small_data(tmp_path_factory):
    """A data folder of every kind of label, made from the sample photo. The labels are rough rectangles."""
    root = tmp_path_factory.mktemp("data")
    photo = Image.open(TWO_PEOPLE).resize((320, 160))
    boxes = {1: [6, 5, 109, 155], 2: [160, 19, 103, 141]}
    annotations = [
        {
            "id": name, "image_id": 1, "category_id": 1, "bbox": [x, y, w, h], "area": w * h / 2,
            "keypoints": [value for joint in range(17) for value in (x + 5 * joint + 5, y + 8 * joint, 2)],
            "segmentation": [[x, y, x + w, y, x + w, y + h, x, y + h]],
        }
        for name, (x, y, w, h) in boxes.items()
    ]  # fmt: skip
    phrases = [("orange suit", 1), ("left person", 1), ("man in black coat", 2), ("right person", 2)]
    bands = np.zeros((160, 160), np.uint8)
    bands[5:55, 45:95], bands[55:, 10:115] = 1, 2

    def write(name, *records):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("\n".join(map(json.dumps, records)))

    write(
        "parts/ccp/labels.jsonl",
        *({"id": i, "name": n, "cihp": [c]} for i, n, c in [(0, "null", 0), (1, "hair", 2), (2, "coat", 7)]),
    )
    for split in ("train", "val"):
        image = {"id": 1, "file_name": "pair.png", "width": 320, "height": 160}
        write(
            f"people/{split}.json",
            {"images": [image], "annotations": annotations, "categories": [{"id": 1, "name": "person"}]},
        )
        write(
            f"people/refs_{split}.jsonl",
            *({"image": "pair.png", "text": text, "bbox": boxes[who]} for text, who in phrases),
        )
        limbs = [0] * 15 + annotations[1]["keypoints"][15:]
        write(f"sport/{split}.jsonl", {"image": "../people/pair.png", "bbox": boxes[2], "keypoints": limbs})
        write(
            f"people/natural_{split}.jsonl",
            {"image": "pair.png", "text": "everyone", "kind": "plural", "boxes": list(boxes.values())},
            {"image": "pair.png", "text": "the person riding a horse", "kind": "absent", "boxes": []},
        )
        for source in ("ccp", "pascal"):
            for kind, picture in (
                ("images", photo.crop((0, 0, 160, 160))),
                ("labels", Image.fromarray(bands)),
            ):
                (folder := root / "parts" / source / split / kind).mkdir(parents=True)
                picture.save(folder / "one.png")
    write("people/absent_val.jsonl", {"image": "pair.png", "text": "person with a kite", "why": "no kite"})
    write(
        "everyday/phrases.jsonl",
        {"image": "../people/pair.png", "text": "the man", "kind": "terse", "boxes": [boxes[2]]},
    )
    people = [{"ann_id": name, "bbox": box} for name, box in boxes.items()]
    refs = [{"ann_id": who, "text": text} for text, who in phrases]
    write("people/layouts_train.jsonl", {"width": 320, "height": 160, "persons": people, "refs": refs})
    photo.save(root / "people" / "pair.png")
    return root
