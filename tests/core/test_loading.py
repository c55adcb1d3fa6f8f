import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch

import deixis
from deixis.io.files import read_json_lines, remove_scratch_files, replacing
from deixis.runtime.folders import Manifest
from deixis.runtime.hardware import choose_device
from deixis.runtime.loading import lazy


def test_importing_and_help_load_no_torch():
    script = (
        "import sys, deixis.apps.cli as cli\n"
        "cli.app(['--help'], standalone_mode=False)\n"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_a_wrong_name_lists_the_right_ones():
    with pytest.raises(deixis.ModelError, match="compact, refhcm"):
        deixis.load("compcat")


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    Manifest("compact", 99).write(tmp_path)
    with pytest.raises(deixis.ModelError, match=r"version 99.*upgrade"):
        deixis.load(tmp_path)


def test_an_unfinished_run_says_so(tmp_path):
    (tmp_path / "run.json").write_text("{}")
    with pytest.raises(deixis.ModelError, match="has not finished"):
        deixis.load(tmp_path)


def test_a_bad_device():
    with pytest.raises(deixis.InputError, match="try cpu or cuda"):
        deixis.load(device="gpu")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def write_half():
        with replacing(path) as scratch:
            scratch.write_text("half")
            raise OSError("disk full")

    (path := tmp_path / "a.txt").write_text("old")
    with pytest.raises(OSError, match="disk full"):
        write_half()
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("a.txt", "old")]


def test_a_killed_write_is_cleared_up_with_whatever_its_library_left(tmp_path):
    """safetensors writes a file of its own beside the one that it is given."""
    (tmp_path / ".notes").write_text("someone else's")
    unfinished = replacing(tmp_path / "a.safetensors")
    unfinished.__enter__().with_name(".tmpu6kD9k").write_text("half")
    remove_scratch_files(tmp_path)
    assert [each.name for each in tmp_path.iterdir()] == [".notes"]


def test_lines_read_the_same_from_windows(tmp_path):
    (path := tmp_path / "a.jsonl").write_bytes(b'\xef\xbb\xbf{"a": 1}\r\n\r\n{"a": 2}\r\n[3]')
    lines = read_json_lines(path)
    assert [next(lines), next(lines)] == [(1, {"a": 1}), (3, {"a": 2})]
    with pytest.raises(deixis.InputError, match="line 4"):
        next(lines)


def test_a_card_that_torch_cannot_use_leaves_the_cpu(monkeypatch, capsys):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert (choose_device(None).type, "no kernel image" in capsys.readouterr().err) == ("cpu", True)


def test_networks_are_built_once_and_one_at_a_time():
    events = []

    def build(_):
        events.append("begun")
        time.sleep(0.02)
        events.append("ended")

    class Backends:
        first, second = lazy(build), lazy(build)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(partial(getattr, Backends()), ["first", "second"] * 2))
    assert events == ["begun", "ended"] * 2
