"""What may be replaced, and what a fault costs."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from deixis import Answer, FrameAnswer, InputError, export
from deixis.export.sinks import answer_lines, text_file, write_all
from deixis.io.files import file_digest, value_digest
from deixis.io.outputs import Output

ANSWER = Answer(matches=(), width=1, height=1, model="")


def write(path, text="ours", **options):
    with Output(path, **options).file() as scratch:
        scratch.write_text(text)


def test_only_our_own_untouched_file_is_replaced(tmp_path):
    (path := tmp_path / "a").write_text("a photo")
    with pytest.raises(InputError, match="not written by deixis"):
        write(path)
    write(path, overwrite=True)
    write(path, "again")
    write(path := path.rename(tmp_path / "moved"))
    path.write_text("")
    with pytest.raises(InputError, match="was changed"):
        write(path)


def test_an_edit_while_it_runs_is_kept(tmp_path):
    write(path := tmp_path / "a")
    with pytest.raises(InputError, match="was changed"), Output(path).file():
        path.write_text("mine")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("mine", [path])


def test_a_link_and_a_mode_are_kept_and_a_pipe_is_refused(tmp_path):
    (path := tmp_path / "a").touch(0o600)
    (link := tmp_path / "link").symlink_to(path)
    write(link)
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "ours", 0o600)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="a pipe"):
        write(tmp_path / "pipe", overwrite=True)


def test_one_writer_at_a_time(tmp_path):
    with Output(tmp_path / "a").file(), pytest.raises(InputError, match="another deixis"):
        write(tmp_path / "a")


def test_a_shorter_sequence_leaves_none_of_the_longer_and_spares_other_files(tmp_path):
    (tmp_path / "notes.md").touch()
    for length in (3, 1):
        with Output(tmp_path).folder(".txt", is_sequence=True) as scratch:
            for number in range(length):
                (scratch / f"{number:06}.txt").write_text("ours")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["000000.txt", "notes.md"]


def test_a_failing_sink_and_failing_answers_lose_nothing_else(tmp_path):
    @contextmanager
    def failing(stream):
        def add(*_):
            raise InputError("the first fault")

        yield add

    def answers():
        yield from [(ANSWER, "")] * 2
        raise InputError("cut off")

    with pytest.raises(InputError, match="the first fault"):
        write_all(
            answers(),
            [
                text_file(Output(tmp_path / "bad"), failing),
                text_file(Output(tmp_path / "good"), answer_lines),
            ],
        )
    assert {file.name: file.read_text().count("\n") for file in tmp_path.iterdir()} == {"good": 2}


def frames(count, fault=None):
    yield from (FrameAnswer(**vars(ANSWER), frame=number) for number in range(count))
    if fault:
        raise InputError(fault)


def names(folder):
    return sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())


@pytest.mark.parametrize(
    ("format", "name", "kept"), [("csv", "a.csv", "a-2.csv"), ("mask", "masks", "masks-2/000000.png")]
)
def test_a_result_that_is_cut_short_replaces_nothing(tmp_path, format, name, kept):
    export.write(format, tmp_path / name, frames(3))
    before = {file: (tmp_path / file).read_bytes() for file in names(tmp_path)}
    with pytest.raises(InputError, match=r"cut off.*is left as it was.*kept as"):
        export.write(format, tmp_path / name, frames(1, "cut off"))
    assert names(tmp_path) == sorted([*before, kept])
    assert {file: (tmp_path / file).read_bytes() for file in before} == before


def test_no_answers_leave_no_file(tmp_path):
    with pytest.raises(InputError, match="no answers"):
        write_all([], [text_file(Output(tmp_path / "a"), answer_lines)])
    assert names(tmp_path) == []


def test_a_result_whose_place_is_held_open_is_kept_beside_it(tmp_path, monkeypatch):
    def refuse(source, _):
        raise PermissionError(13, "Access is denied", str(source))

    write(path := tmp_path / "a.csv", "old")
    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(InputError, match=r"cannot replace .*Access is denied.*kept as .*a-2\.csv"):
        write(path, "new")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a.csv": "old", "a-2.csv": "new"}


def test_a_video_s_frames_spare_a_batch_s_pictures_and_replace_a_copy_s_frames(tmp_path):
    export.write("mask", masks := tmp_path / "masks", frames(4))
    copy = shutil.copytree(masks, tmp_path / "copy", copy_function=shutil.copyfile)
    export.write("mask", masks, [replace(ANSWER, image=name) for name in ("139.jpg", "000139.jpg")])
    export.write("mask", masks, frames(1))
    export.write("mask", copy, frames(1), overwrite=True)
    assert (names(masks), names(copy)) == (["000000.png", "000139.png", "139.png"], ["000000.png"])


def test_a_folder_export_never_replaces_an_input(tmp_path):
    (photo := tmp_path / "photos" / "b.png").parent.mkdir()
    photo.write_text("a photo")
    answers = [replace(ANSWER, image="a.png"), replace(ANSWER, image=str(photo))]
    with pytest.raises(InputError, match="is an input"):
        export.write("mask", photo.parent, answers, overwrite=True)
    assert (photo.read_text(), names(photo.parent)) == ("a photo", ["b.png"])


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.setattr("deixis.io.ledger.user_state_path", lambda *_: tmp_path / "state")
    return tmp_path / "state" / "outputs.sqlite"


@pytest.mark.parametrize("fault", ["damaged", "unwritable", "gone"])
def test_our_files_are_known_whatever_befalls_the_table(tmp_path, table, fault):
    write(path := tmp_path / "a")
    shutil.rmtree(table.parent)
    if fault == "damaged":
        table.parent.mkdir()
        table.write_bytes(b"not a database" * 100)
    elif fault == "unwritable":
        table.parent.touch()
    write(path, "again")
    write(path, "and again")
    path.write_text("and again")  # the same content, saved by a person
    if fault == "unwritable":
        with pytest.raises(InputError, match="--overwrite"):
            write(path)
    else:
        write(path)  # which the table, made anew, has the digest of


def test_the_table_of_version_1_vouches_for_files_without_stamps(tmp_path, table):
    (path := tmp_path / "a").write_text("ours")
    os.utime(path, (10**9, 10**9))
    table.parent.mkdir()
    with closing(sqlite3.connect(table)) as old, old:
        old.execute("CREATE TABLE written (place TEXT PRIMARY KEY, digest TEXT, modified INTEGER)")
        old.execute(
            "INSERT INTO written VALUES (?, ?, ?)", (value_digest(str(path)), file_digest(path), 10**18)
        )
    write(path, "again")
    assert path.read_text() == "again"


def test_a_rerun_clears_up_after_a_kill_and_scratch_folders_do_not_nest(tmp_path):
    program = """
import os, sys
from deixis import Answer, FrameAnswer
from deixis.export import Export
from deixis.export.sinks import named, write_all
def frames():
    yield FrameAnswer(matches=(), width=2, height=2, model="")
    assert max(len(folder.split(os.sep)) for folder, _, _ in os.walk(".")) == 2
    sys.argv[1:] and os._exit(9)
exports = map(Export.parse, ("csv=a.csv", "mask=a.mp4", "mask=b"))
write_all(named(frames()), [each.open("frames") for each in exports])
"""
    assert subprocess.run([sys.executable, "-c", program, "killed"], cwd=tmp_path).returncode == 9
    assert len(list(tmp_path.glob(".*.partial"))) == 3
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.csv", "a.mp4", "b"]


def test_text_that_a_redirected_output_cannot_hold_is_escaped(tmp_path):
    program = "from deixis.apps import cli; cli.app = lambda **_: print('\\u7537'); cli.main()"
    done = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True
    )
    assert (done.returncode, done.stdout) == (0, b"\\u7537\n")


def test_sigterm_leaves_nothing_hidden(tmp_path):
    program = f"""
import os, sys, time
from deixis.apps import cli
def load(*_, **__):
    assert os.listdir()
    os.kill(os.getpid(), {signal.SIGTERM})
    time.sleep(9)
cli.track.load, cli.track.check_video = load, str
sys.argv[1:] = "track a.mp4 everyone --out a.jsonl --export mask=masks".split()
cli.main()
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (143, [])


@pytest.mark.parametrize("more", [[], ["b\x1b[31m.jpg"]])
def test_a_name_cannot_steer_the_terminal(cli, more, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    said = cli("find", "a\x1b[31m.jpg", "man", *more).err
    assert ("31m" in said, "\x1b" in said) == (True, False)
