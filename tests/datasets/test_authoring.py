import base64
import io
from dataclasses import replace

import pytest
from endpoints import completion, failure, serving
from PIL import Image

from deixis import Box
from deixis.apps.web.verification import Verification
from deixis.datasets.authoring.prompts import DIMENSIONS
from deixis.datasets.authoring.workspace import Decision, Workspace
from deixis.datasets.examples.sources import open_examples

COCO = "coco/annotations/person_keypoints_train2014.json"


@pytest.fixture
def build(cli, endpoint, tmp_path):
    url = f"http://127.0.0.1:{endpoint.server_port}/v1"
    return lambda *words: cli(
        "data", *words, "--endpoint", url, "--vlm", "eyes", "--out", tmp_path / "out", "--parallel", 1
    )


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "out")


def uphold(workspace):
    for draft in workspace.drafts():
        workspace.decide(draft, Decision(Box(*draft.fields["box"])))


@pytest.mark.slow
def test_reasonref_from_all_four_kinds_of_source(build, cli, endpoint, published, workspace):
    outcome = build("reasonref", *(published / name for name in (COCO, "cihp", "genome", "crawl")))
    assert (outcome.status, "broken.jpg" in outcome.err) == (0, True)
    assert len(endpoint.requests) == 5 * (4 + 2 + 1 + 1)  # Visual Genome's copy of a COCO photo is not sent
    assert not list(workspace.folder.glob("*_test.jsonl"))  # until it has been verified
    uphold(workspace)
    assert cli("data", "verify", workspace.folder).status == 0

    def examples(name):
        return [each for file in workspace.folder.glob(name) for each in open_examples(file, "")["rec"]]

    train, test = ({each.image for each in examples(f"*_{split}.jsonl")} for split in ("train", "test"))
    assert (bool(train), bool(test), train & test, len(train | test)) == (True, True, set(), 8)
    assert {each.box for each in examples("reasonkpt_*")} == {(10, 20, 70, 140)}  # labelled, though smaller
    assert {each.parts.names for each in examples("reasonpar_*")} == {("upper_clothes", "face")}
    assert {each.group for each in examples("reasondet_*")} == set(DIMENSIONS)
    assert {each.model_labelled for each in examples("reasondet_*")} == {("text",), ("box", "text")}
    assert cli("data", "check", workspace.folder).status == 0


def test_a_request_has_the_picture_the_crop_and_only_our_own_key(build, endpoint, published, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "for-openai-alone")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Secret: for-openai-alone")
    monkeypatch.setenv("DEIXIS_API_KEY", "ours")
    build("reasonref", published / COCO, "--limit", 1)
    path, headers, body = endpoint.requests[0]
    assert (path, headers["Authorization"], body["model"]) == ("/v1/chat/completions", "Bearer ours", "eyes")
    assert "for-openai-alone" not in str(headers)
    _, *pictures = body["messages"][0]["content"]
    files = [
        base64.b64decode(each["image_url"]["url"].removeprefix("data:image/jpeg;base64,"))
        for each in pictures
    ]
    assert [Image.open(io.BytesIO(file)).size for file in files] == [(240, 160), (60, 120)]
    assert len({body["messages"][0]["content"][0]["text"] for _, _, body in endpoint.requests}) == 5


def test_no_endpoint_is_assumed(cli, published, tmp_path):
    outcome = cli("data", "reasonref", published / COCO, "--vlm", "eyes", "--out", tmp_path)
    assert (outcome.status, "--endpoint" in outcome.err) == (2, True)


def test_passing_faults_are_retried_and_refusals_are_left_out(build, endpoint, published, workspace):
    endpoint.script += [failure(429, "rate_limit_exceeded"), failure(503, None), completion("the host")]
    endpoint.script += [
        completion(None, refusal="I can't."),
        completion("the cut", "length"),
        completion("None."),
    ]
    endpoint.script += [failure(400, "content_policy_violation")]
    assert build("reasonref", published / COCO, "--limit", 1).status == 0
    assert ([draft.fields["text"] for draft in workspace.drafts()], len(endpoint.requests)) == (
        ["the host"],
        7,
    )

    # What was no answer is asked again; "the host" and "None." were answers.
    endpoint.script += [
        completion("<think>Or not?</think> the guest"),
        completion("I'm sorry, I can't."),
        completion("<think>Hm"),
    ]
    assert build("reasonref", published / COCO, "--limit", 1).status == 0
    assert sorted(draft.fields["text"] for draft in workspace.drafts()) == ["the guest", "the host"]
    assert (len(endpoint.requests), len(list(workspace.folder.glob("replies/*")))) == (10, 3)


@pytest.mark.parametrize(
    ("replies", "message"),
    [
        ([failure(401, "invalid_api_key")], "set DEIXIS_API_KEY"),
        ([failure(404, "model_not_found", "There is no eyes.")], "There is no eyes"),
        ([failure(429, "insufficient_quota")] * 6, "answered 429"),
        ([(200, {"hello": 1})], "not answer with a chat completion"),
        ([(307, {})], "answered 307"),
    ],
)
def test_a_lasting_fault_stops_the_run_and_the_next_goes_on(
    build, endpoint, published, workspace, replies, message
):
    endpoint.script += [completion("paid for")] * 3 + replies
    outcome = build("reasonref", published / COCO, "--limit", 1)
    assert (outcome.status, message in outcome.err) == (2, True)
    endpoint.script.clear()
    asked = len(endpoint.requests)
    assert build("reasonref", published / COCO, "--limit", 1).status == 0
    assert (len(workspace.drafts()), len(endpoint.requests) - asked) == (5, 2)
    assert {path for path, _, _ in endpoint.requests} == {"/v1/chat/completions"}


def test_refcihp_and_capcihp(build, published, workspace, tmp_path):
    assert "2 waiting" in build("refcihp", published / "cihp").out
    first, second = open_examples(workspace.folder, "train")["rpar"]
    assert (first.box, first.parts.names, second.parts.names) == (
        (10, 20, 70, 140),
        ("upper_clothes", "face"),
        ("upper_clothes",),
    )
    assert "a folder of its own" in build("capcihp", published / "cihp").err
    workspace.folder.rename(tmp_path / "first")
    assert "0 waiting" in build("capcihp", published / "cihp").out
    assert open_examples(workspace.folder, "val")["rhrc"][0].captions[0].startswith("one <b>number</b> ")


def test_a_person_verifies_in_a_browser_across_a_restart(build, published, workspace, browser):
    build("reasonref", published / COCO, "--limit", 1, "--train-share", 0)
    page, texts = browser.new_page(), []

    def decide(who, fits="Yes"):
        texts.append(page.inner_text("h1"))
        page.click(who)
        page.get_by_label(fits, exact=True).check()
        with page.expect_navigation():
            page.click("button")

    with serving(Verification(workspace).server()) as client:
        page.goto(str(client.base_url))
        assert page.locator("h1 b").count() == 0  # the model's text stays text
        decide("#frame-2")
        page.click("text=Change the last decision")
        decide("#frame-1")
        decide("#frame-2")
    with serving(Verification(workspace).server()) as client:
        page.goto(str(client.base_url))
        assert "2 of 5 decided" in page.inner_text("header")
        page.click("text=Saved decisions")
        assert [row.split("\t")[1] for row in page.locator("tr").all_inner_texts()] == [
            "Person 1",
            "Person 2",
        ]
        page.locator("td a").last.click()
        assert page.get_by_label("Person 2").is_checked()
        page.goto(str(client.base_url))
        decide("#frame-1", fits="No")
        decide("text=Nobody, or more than one")
        decide("text=Person 1")
        assert page.inner_text("h1") == "All done"
    _, dropped, waiting = workspace.write_sets()
    kept = {each.text for each in open_examples(workspace.folder / "reasonkpt_test.jsonl", "")["rkpt"]}
    assert (kept, dropped, waiting) == ({texts[0], texts[-1]}, 3, 0)


def test_the_page_is_the_same_whoever_is_meant_and_takes_only_its_own_forms(build, published, workspace):
    build("reasonref", published / COCO, "--limit", 1, "--train-share", 0)
    verification = Verification(workspace)
    key, draft = next(iter(verification.drafts.items()))
    shown = verification.page(key)
    verification.drafts[key] = other = replace(draft, fields=draft.fields | {"box": list(draft.people[1])})
    assert verification.page(key).replace(other.key, key) == shown
    with serving(verification.server()) as client:
        assert (
            client.post("/", data={"token": "guess", "draft": key, "person": 1, "fits": "yes"}).status_code
            == 400
        )
        assert client.get("/", headers={"Host": "another.test"}).status_code == 403
        assert client.get("/drafts.jsonl").status_code == 404
    assert workspace.decision(draft) is None


def test_an_unreadable_photo_does_not_hold_up_the_rest(build, published, workspace):
    build("reasonref", published / COCO, "--limit", 1, "--train-share", 0)
    verification = Verification(workspace)
    (key, first), (next_key, _), *_ = verification.drafts.items()
    first.fields["image"] = "gone.jpg"
    page = verification.page("")
    assert (key in page, next_key in page, "1 passed over" in page) == (False, True, True)


def test_a_training_picture_that_is_also_scored_on_is_dropped(build, published, workspace):
    build("reasonref", published / COCO, "--train-share", 0)
    build("reasonref", published / "genome", "--train-share", 1)
    workspace.write_sets()
    assert {each.image.name for each in open_examples(workspace.folder, "train")["rec"]} == {"1.jpg"}
