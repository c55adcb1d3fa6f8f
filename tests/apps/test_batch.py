import json
import tracemalloc

import pytest
from PIL import Image

from deixis import Box, Match, Model, Scene


class Echo(Scene):
    def _find(self, phrase, details, best):
        return [
            Match(Box(0, 0, *self.picture.size), 1.0, caption=phrase.text if details.caption else None)
        ], None


class Recorder(Model):
    name = "recorder"

    def __init__(self):
        self.looks = []

    def _look(self, picture, path):
        self.looks.append(path)
        return Echo(self, picture, path)


@pytest.fixture(autouse=True)
def model(monkeypatch):
    recorder = Recorder()
    monkeypatch.setattr("deixis.apps.cli.batch.load", lambda *_, **__: recorder)
    return recorder


@pytest.fixture
def folder(tmp_path):
    for name, width in (("a.png", 10), ("b.png", 20)):
        Image.new("RGB", (width, 5)).save(tmp_path / name)
    return tmp_path


def request(name, image="a.png", **fields):
    return json.dumps(
        {"id": name, "task": "find", "image": image, "text": f"man {name}", "with": ["caption"]} | fields
    )


@pytest.fixture
def run(cli, folder):
    def run(*lines):
        (folder / "in.jsonl").write_text("\n".join(lines), encoding="utf-8")
        return cli("batch", folder / "in.jsonl", "--out", folder / "out.jsonl")

    return run


def written(folder):
    return [json.loads(line) for line in (folder / "out.jsonl").read_text().splitlines()]


def test_each_picture_is_looked_at_once(run, folder, model):
    assert run(request(1), request(2, "b.png"), request(3, "./a.png")).status == 0
    assert len(model.looks) == 2
    assert {line["id"]: (line["width"], line["matches"][0]["caption"]) for line in written(folder)} == {
        1: (10, "man 1"),
        2: (20, "man 2"),
        3: (10, "man 3"),
    }


def test_a_kill_at_any_point_loses_and_doubles_nothing(run, folder):
    requests = [request(1), request("é", "b.png"), request(3)]
    run(*requests)
    whole = (folder / "out.jsonl").read_bytes()
    for length in [*range(10), *range(10, len(whole), 41), whole.index(b"\n"), len(whole)]:
        (folder / "out.jsonl").write_bytes(whole[:length])
        assert run(*requests).status == 0
        assert sorted((folder / "out.jsonl").read_bytes().splitlines()) == sorted(whole.splitlines())


def test_failures_do_not_stop_the_rest_and_are_tried_again(run, folder, model):
    requests = [request(1, "late.png"), "{oops", request(3, task="paint"), request(4, best="no"), request(5)]
    assert run(*requests).status == 2
    errors = {line["id"]: line.get("error") for line in written(folder)}
    assert errors.pop(5) is None
    for name, message in {1: "late.png", "line 2": "not JSON", 3: "paint", 4: "true or false"}.items():
        assert message in errors[name]

    (folder / "b.png").rename(folder / "late.png")
    assert run(requests[0], requests[4]).status == 0
    assert [line["id"] for line in written(folder)] == [5, 1]
    assert len(model.looks) == 2


def test_an_old_answer_never_stands_for_a_new_request(run):
    run(request(1))
    status, _, err = run(request(1, text="someone else"))
    assert status == 2
    assert "another request" in err


@pytest.mark.parametrize("content", ["my notes", '{"id": 1, "image": "a.png"}\n'])
def test_another_file_is_not_overwritten(run, folder, content):
    (folder / "out.jsonl").write_text(content)
    assert "not an answer" in run(request(1)).err
    assert (folder / "out.jsonl").read_text() == content


@pytest.mark.parametrize("line", ["[" * 9000, '{"id": ' + "9" * 9000 + "}"], ids=["deep", "long"])
def test_json_that_python_cannot_hold_fails_alone(run, folder, line):
    run(line, request(2))
    assert ["too deeply" in answer.get("error", "") for answer in written(folder)] == [False, True]


def test_ids_must_differ(run):
    assert "line 2: the id 1 is used twice" in run(request(1), request(1)).err


def test_a_folder_and_a_phrase(cli, folder):
    (folder / "._a.png").write_text("macOS leaves these on memory cards")
    assert cli("batch", folder, "the man", "--caption", "--out", folder / "out.jsonl").status == 0
    assert [(line["id"], line["matches"][0]["caption"]) for line in written(folder)] == [
        ("a.png", "the man"),
        ("b.png", "the man"),
    ]


def test_no_picture_or_answer_is_kept(cli, folder, model):
    def peak(count):
        for number in range(count):
            (folder / str(count)).mkdir(exist_ok=True)
            Image.new("RGB", (10, 5)).save(folder / str(count) / f"{number}.png")
        tracemalloc.start()
        cli(
            "batch",
            folder / str(count),
            "a long phrase " * 70,
            "--caption",
            "--out",
            folder / f"{count}.jsonl",
        )
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)  # the first phrase loads the word forms
    assert (peak(600) - peak(100)) / 500 < 1500  # bytes: the request, but not its answer of 2,000
