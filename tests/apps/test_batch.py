import gzip
import json
import shutil
import threading
import tracemalloc
from pathlib import Path

import pytest
from PIL import Image

from deixis import Answer, Box, Mask, Match, Model, ModelError, Pose, Scene
from deixis.io.files import value_digest
from deixis.samples import TWO_PEOPLE


class Echo(Scene):
    def _find(self, phrase, details, best):
        pose, caption = (
            Pose([(1, 1, 1)] * 17) if details.pose else None,
            phrase.text if details.caption else None,
        )
        return [Match(Box(0, 0, *self.picture.size), 1.0, pose, caption=caption)], None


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


def names_in(folder):
    return sorted(file.name for file in Path(folder).iterdir())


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


@pytest.fixture
def label(cli, tmp_path, monkeypatch):
    """Labels a folder, which it first fills with pictures of the given widths."""
    monkeypatch.chdir(tmp_path)

    def label(source, *options, out="out.jsonl", **pictures):
        for name, width in pictures.items():
            Path(source, name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (width, 5)).save(Path(source, name if "." in name else f"{name}.png"))
        return cli("batch", source, "everyone", "--out", out, *options)

    return label


def test_a_picture_is_known_by_its_content(label, model, tmp_path):
    label("day1", a=10, b=20)
    assert "another picture" in label("day2", a=30).err
    assert label("day1", a=11).status == 0  # an edited one is answered again
    Path("day1").rename("moved")
    assert (label("moved").status, len(model.looks)) == (0, 3)
    assert [line["width"] for line in written(tmp_path)] == [20, 11]
    assert label("day2", "--overwrite").status == 0
    assert [line["width"] for line in written(tmp_path)] == [20, 30]


def test_another_export_costs_only_what_the_answers_lack(label, model, tmp_path):
    label("in", "--caption", a=10)
    for export, looks in (("coco=a.json", 1), ("yolo=labels", 2), ("coco=a.json", 2), ("csv=a.csv", 2)):
        assert (label("in", "--export", export).status, len(model.looks)) == (0, looks)
    assert written(tmp_path)[0]["matches"][0].keys() >= {"caption", "keypoints"}


def test_a_corrected_answer_is_kept_and_exported(label, tmp_path):
    label("in", a=10)
    Path("out.jsonl").write_text(Path("out.jsonl").read_text().replace("[0, 0, 10, 5]", "[2, 0, 10, 5]"))
    label("in", "--export", "coco=a.json")
    assert json.loads(Path("a.json").read_text())[0]["bbox"] == [2, 0, 8, 5]
    assert "was corrected" in label("in", "--pose").err


def test_a_failed_batch_with_a_folder_export_is_repeated_in_place(label):
    label("in", a=10, c=10)
    Path("in/b.png").write_text("not a picture")
    Path("out.jsonl").unlink()
    assert label("in", "--export", "yolo=labels").status == 2
    Path("out.jsonl").chmod(0o600)
    before = Path("out.jsonl").stat()
    assert label("in", "--export", "yolo=labels", b=10).status == 0
    assert (Path("out.jsonl").stat()[:2], len(list(Path("labels").iterdir()))) == (
        before[:2],
        3,
    )  # mode and inode


def test_corrected_labels_need_overwrite(label):
    label("in", "--export", "yolo=labels", a=10)
    Path("labels/a.txt").write_text("")
    assert "a.txt was changed" in label("in", "--export", "yolo=labels").err
    assert (
        Path("labels/a.txt").read_text(),
        label("in", "--export", "yolo=labels", "--overwrite").status,
    ) == ("", 0)
    assert Path("labels/a.txt").read_text()


def test_gzipped_answers_resume_from_any_cut(label):
    label("in", out="out.jsonl.gz", a=10, b=20)
    whole = Path("out.jsonl.gz").read_bytes()
    for length in range(2, len(whole) + 1, 37):
        Path("out.jsonl.gz").write_bytes(whole[:length])
        assert label("in", "--export", "coco=a.json.gz", out="out.jsonl.gz").status == 0
        assert gzip.decompress(Path("out.jsonl.gz").read_bytes()) == gzip.decompress(whole)
    assert len(json.loads(gzip.decompress(Path("a.json.gz").read_bytes()))) == 2


def test_labels_reach_their_pictures_and_what_is_skipped_is_said(label, cli):
    names = ("train/0001.jpg", "val/0001.jpg", "val/12:30 a.b.png", "../elsewhere/x.mpo")
    label("images", out="first.jsonl", **dict.fromkeys(names, 10))
    Path("images/linked").symlink_to("../elsewhere")
    Path("images/val/loop").symlink_to("..")
    Path("images/notes.txt").touch()
    assert "1 skipped, as not pictures: .txt (1)" in label("images", "--export", "yolo=labels").err
    assert sorted(map(str, Path("labels").rglob("*.txt"))) == [
        f"labels/{name}.txt" for name in ("linked/x", "train/0001", "val/0001", "val/12:30 a.b")
    ]
    assert "val: images/val" in Path("data.yaml").read_text()
    assert "one file of labels" in label("images", "--export", "yolo=labels", **{"val/0001.png": 10}).err
    assert "cannot train on" in label("gifs", "--export", "yolo=more", **{"a.gif": 10}).err


def test_someone_whom_two_phrases_name_is_labelled_once(run, cli, folder, monkeypatch):
    run(request(1), request(2))
    monkeypatch.chdir(folder)
    cli("batch", "in.jsonl", "--out", "out.jsonl", "--export", "coco-dataset=people/train.json")
    document = json.loads(Path("people/train.json").read_text())
    assert [each["phrases"] for each in document["annotations"]] == [["man 1", "man 2"]]
    assert document["images"][0]["file_name"] == "../a.png"


def test_the_first_release_s_answers_resume_and_export(label, model):
    Path("photos").mkdir()
    shutil.copy(TWO_PEOPLE, "photos")
    stored = shutil.copy(Path(__file__).parents[1] / "formats/batch-1.jsonl", "out.jsonl")
    before = Path(stored).read_bytes()
    assert (label("photos", "--export", "yolo=labels").status, model.looks) == (0, [])
    assert (len(Path("labels/two_people.txt").read_text().splitlines()), Path(stored).read_bytes()) == (
        2,
        before,
    )


def test_an_answer_stays_until_its_replacement_is_written(run, cli, folder, monkeypatch):
    def refuse(*_, **__):
        raise ModelError("no such device")

    run(request(1), request(2, "b.png"))
    monkeypatch.chdir(folder)
    before, again = written(folder), ("batch", "in.jsonl", "--out", "out.jsonl", "--export", "coco=a.json")
    with monkeypatch.context() as patch:
        patch.setattr("deixis.apps.cli.batch.load", refuse)
        assert (cli(*again, "--export", "yolo=labels").status, written(folder)) == (2, before)

    Path("a.png").rename("away.png")
    assert cli(*again, "--export", "yolo=labels").status == 2
    assert [(line["id"], "error" in line) for line in written(folder)] == [(1, False), (2, False), (1, True)]
    assert (len(json.loads(Path("a.json").read_text())), names_in("labels")) == (2, ["b.txt"])

    Path("away.png").rename("a.png")
    assert cli(*again, "--export", "yolo=labels").status == 0
    assert [(line["id"], "keypoints" in line["matches"][0]) for line in written(folder)] == [
        (2, True),
        (1, True),
    ]


def test_a_kill_between_a_replacement_and_its_clearing_doubles_nothing(label, model, tmp_path):
    label("in", a=10)
    old = Path("out.jsonl").read_text()
    label("in", "--pose")
    new = Path("out.jsonl").read_text()
    Path("out.jsonl").write_text(old + new)
    assert (label("in", "--pose").status, len(model.looks), Path("out.jsonl").read_text()) == (0, 2, new)


def test_a_picture_that_has_gone_costs_only_its_own_cutout(run, cli, folder, monkeypatch):
    monkeypatch.setattr("deixis.export.masks.whole_of", lambda _: Mask.empty((10, 5)))
    monkeypatch.chdir(folder)
    for name in "bc":
        shutil.copy("a.png", f"{name}.png")
    run(*(request(name, f"{name}.png", **{"with": ["parts"]}) for name in "abc"))
    Path("b.png").unlink()
    done = cli(
        "batch", "in.jsonl", "--out", "out.jsonl", "--export", "coco-dataset=a.json", "--export", "cutout=cut"
    )
    assert (done.status, "b.png" in done.err, names_in("cut")) == (2, True, ["a.png", "c.png"])
    assert len(json.loads(Path("a.json").read_text())["images"]) == 3


@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_an_export_does_not_replace_the_picture_of_another_request(cli, folder, options):
    before = (folder / "b.png").read_bytes()
    (folder / "in.jsonl").write_text(request("b") + "\n" + request("x", "b.png", text=" "))
    done = cli(
        "batch",
        folder / "in.jsonl",
        "--out",
        folder / "out.jsonl",
        "--export",
        f"controlnet={folder}",
        *options,
    )
    assert ("is an input" in done.err, (folder / "b.png").read_bytes()) == (True, before)


@pytest.mark.parametrize("image", ["A" * 5000, "a\0.png"], ids=["long", "null"])
def test_an_image_that_is_no_path_does_not_block_a_resume(run, folder, image):
    run(request(1, image))
    run(request(1, image), request(2))
    assert [(line["id"], "error" in line) for line in written(folder)] == [(2, False), (1, True)]


def test_the_first_release_s_answers_are_known_in_any_order_and_may_be_corrected(run, cli, folder, model):
    asked = {"id": 1, "task": "find", "image": "a.png", "text": "man 1", "with": ["caption", "parts"]}
    answer = Answer(matches=(Match(Box(1, 2, 3, 4), 1),), width=10, height=5, model="compact", image="a.png")
    stored = (
        json.dumps({"id": 1, **answer.to_dict(), "request": value_digest(["compact None", asked])}) + "\n"
    )
    (folder / "out.jsonl").write_text(stored)
    assert (run(json.dumps(asked)).status, model.looks) == (0, [])
    assert "may have been corrected" in run(json.dumps(asked | {"with": ["pose"]})).err
    assert (folder / "out.jsonl").read_text() == stored


def test_pictures_in_lanes_are_answered_in_order_and_a_bad_one_costs_only_itself(run, folder, model):
    model.lanes, both = 2, threading.Barrier(2)
    look, model._look = model._look, lambda *given: (both.wait(10), look(*given))[1]
    assert run(request(1), request(2, "gone.png"), request(3, "b.png"), request(4)).status == 2
    lines = [json.loads(line) for line in (folder / "out.jsonl").read_text().splitlines()]
    assert [(line["id"], line.get("width")) for line in lines] == [(1, 10), (4, 10), (3, 20), (2, None)]
