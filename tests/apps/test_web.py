import io
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import av
import numpy as np
import pytest
from endpoints import serving
from gradio_client import Client, handle_file
from PIL import Image
from playwright.sync_api import expect

from deixis import Box
from deixis.apps.web import guard, photos
from deixis.apps.web.desk import Display, TabState
from deixis.apps.web.server import server_for
from deixis.apps.web.service import Service
from deixis.cancellation import checkpoint
from deixis.media.video_writer import writing_video
from deixis.samples import COFFEE, TWO_PEOPLE

PHOTO = {"image": TWO_PEOPLE.read_bytes()}

expect.set_options(timeout=45_000)


@pytest.fixture(scope="module")
def client(compact):
    with server_for(compact, None) as server, serving(server) as client:
        yield client


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    with writing_video(path := tmp_path_factory.mktemp("clip") / "clip.webm") as writer:
        for number in range(4):
            writer.add(number / 30, Image.open(TWO_PEOPLE).resize((480, 240)))
    return path


def test_the_page_in_a_browser(client, browser, clip):
    page, asked = browser.new_page(), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(str(client.base_url))
    said = page.get_by_label("Found")
    page.set_input_files("#photo input[type=file]", TWO_PEOPLE)
    expect(said).to_have_value("Type a phrase, or click someone.")
    page.get_by_label("Who or what").fill("the man in a dark coat")
    page.get_by_role("button", name="Find", exact=True).click()
    expect(said).to_have_value(re.compile(r"box 4\d\d,.*coat", re.DOTALL))
    page.locator("#drawn img").click(position={"x": 120, "y": 150})
    expect(said).to_have_value(re.compile(r"box \d\d?,.*orange", re.DOTALL))
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.locator("a[download^='two_people-person-'][download$='-answer.json']").click()
    assert json.loads(download.value.path().read_text())["matches"][0]["box"][0] < 100

    page.get_by_label("Who or what").fill("человек слева")
    page.keyboard.press("Enter")
    expect(said).to_have_value(re.compile("write it in English"))
    expect(page.locator("#drawn img, a[download]:visible")).to_have_count(0)  # the old answer has gone

    page.get_by_role("tab", name="Clip").click()
    page.set_input_files("#clip input[type=file]", clip)
    page.locator("#clip video").wait_for()
    page.get_by_label("Whom to follow").fill("the woman")
    page.get_by_role("button", name="Follow", exact=True).click()
    expect(page.get_by_label("Seen")).to_have_value("Seen in 4 of 4 frames.")
    expect(page.locator("#timeline [title]")).to_have_count(1)
    assert [url for url in asked if not url.startswith((str(client.base_url), "blob:", "data:"))] == []


def test_a_new_user_s_mistakes_and_retouches(client, browser, tmp_path):
    page = browser.new_page()
    page.goto(str(client.base_url))
    said, phrase = page.get_by_label("Found"), page.get_by_label("Who or what")

    def upload(file):
        if page.locator("#photo img").count():
            page.locator("#photo").get_by_role("button", name="Remove Image").click()
        page.set_input_files("#photo input[type=file]", file)

    def exported(name):
        page.get_by_role("button", name="Export").click()
        with page.expect_download() as download:
            page.locator(f"a[download='{name}']").click()
        return np.asarray(Image.open(download.value.path())) > 0

    (tmp_path / "notes.jpg").write_text("not a picture")
    upload(tmp_path / "notes.jpg")
    expect(said).to_have_value(re.compile("is not a JPEG"))
    upload(COFFEE)
    expect(said).to_have_value("Nobody is seen.")
    phrase.fill("this cup")
    phrase.press("Enter")
    expect(said).to_have_value(re.compile(r"Nobody points.*1\. box", re.DOTALL))

    Image.open(TWO_PEOPLE).save(tmp_path / "pair.tiff")
    upload(tmp_path / "pair.tiff")
    expect(page.locator("#photo img")).to_have_js_property("naturalWidth", 960)
    for words in ("the woman", "the man"):  # the second is asked while the first runs
        phrase.fill(words)
        phrase.press("Enter")
    expect(said).to_have_value(re.compile(r"box 4\d\d,.*understood: man", re.DOTALL))
    page.get_by_label("Format").first.click()
    page.get_by_role("option", name="mask").click()
    page.get_by_label("For a mask or cutout").first.fill("skirt")
    page.get_by_role("button", name="Export").click()
    expect(page.locator("#photo-notice textarea")).to_have_value(re.compile("would be empty"))
    page.get_by_label("For a mask or cutout").first.fill("")
    before = exported("pair-the-man-mask.png")
    page.get_by_label("adds to the mask").check()
    scale = page.locator("#photo img").bounding_box()["width"] / 960
    page.locator("#photo img").click(position={"x": 210 * scale, "y": 110 * scale})  # the woman's face
    expect(page.locator("a[download]:visible")).to_have_count(0)
    after = exported("pair-the-man-mask.png")
    assert (before[110, 210], after[110, 210], (before & ~after).any()) == (False, True, False)


def test_a_clip_that_no_browser_plays_gets_a_preview(client, browser, tmp_path):
    with av.open(str(path := tmp_path / "old.mp4"), "w") as output:
        stream = output.add_stream("mpeg4", 10, width=64, height=48)
        output.mux([*stream.encode(av.VideoFrame.from_image(Image.new("RGB", (64, 48)))), *stream.encode()])
    page = browser.new_page()
    page.goto(str(client.base_url))
    page.get_by_role("tab", name="Clip").click()
    page.set_input_files("#clip input[type=file]", path)
    expect(page.locator("#clip video").first).to_have_js_property("videoWidth", 64)


@pytest.mark.parametrize("next_work", [None, lambda _: Display("new")])
def test_work_that_is_overtaken_stops_and_is_never_shown(next_work):
    state, steps = TabState(), []

    def slow(progress):
        for step in range(3):
            progress(step, 3)
            steps.append(step)
            state.ask(next_work, Display("meanwhile"))
        return Display("old")

    state.ask(slow, Display())
    state.work(lambda *_: None)
    assert (steps, state.view.said) == ([0], "meanwhile")
    state.work(lambda *_: None)
    assert state.view.said == ("new" if next_work else "meanwhile")


def test_eight_clients_at_once_each_get_their_own_answer(client, tmp_path):
    """Half of them use the API, and half the page's own events."""
    for width in (400, 600):
        Image.open(TWO_PEOPLE).resize((width, width // 2)).save(tmp_path / f"{width}.jpg")

    def ask(number):
        width, text = (400, 600)[number % 2], ("the woman", "the man")[number // 2 % 2]
        file = tmp_path / f"{width}.jpg"
        if number < 4:
            box = client.post("/api/find", data={"text": text}, files={"image": file.read_bytes()}).json()[
                "matches"
            ][0]["box"]
        else:
            visitor = Client(
                str(client.base_url), verbose=False, analytics_enabled=False, download_files=False
            )
            visitor.predict(handle_file(file), api_name="/photo_on_upload")
            visitor.predict(text, api_name="/photo_on_find")
            visitor.predict(api_name="/photo_work")
            box = Box.parse(visitor.predict(api_name="/photo_show")[1].split()[2])
            visitor.close()
        truth = Box(0.02, 0.015, 0.36, 0.5) if text == "the woman" else Box(0.5, 0.06, 0.82, 0.5)
        return truth.iou(Box(*(edge / width for edge in box)))

    with ThreadPoolExecutor(8) as pool:
        assert min(pool.map(ask, range(8))) > 0.8


def test_a_second_phrase_does_not_run_the_detector_again(client, compact, monkeypatch):
    client.post("/api/find", data={"text": "the man"}, files=PHOTO)
    monkeypatch.setattr(compact.networks.detector, "detect", None)
    assert client.post("/api/find", data={"text": "the woman"}, files=PHOTO).json()["matches"]


def test_the_api_gives_answers_exports_and_plain_errors(client, clip):
    mask = client.post("/api/describe", data={"box": "480,58,790,480", "export": "mask:coat"}, files=PHOTO)
    assert Image.open(io.BytesIO(mask.content)).getbbox()[0] > 400
    assert "gesture" in client.post("/api/point", files=PHOTO).json()
    table = client.post(
        "/api/track", data={"text": "the man", "export": "csv"}, files={"video": clip.read_bytes()}
    )
    assert [line[:10] for line in table.text.splitlines()[1:]] == [
        ",the man,0",
        ",the man,1",
        ",the man,2",
        ",the man,3",
    ]
    for reply, message in (
        (client.post("/api/find", files=PHOTO), "text: Field required"),
        (
            client.post("/api/find", data={"text": "a man"}, files={"image": b"words"}),
            "the photo is cut off or is not",
        ),
        (
            client.post("/api/track", data={"text": "a man"}, files={"video": b"words"}),
            "the file is cut off or is not",
        ),
    ):
        assert (reply.status_code, reply.json()["error"][: len(message)]) == (400, message)


def test_the_server_reads_no_file_and_fetches_no_address_that_a_client_names(client, tmp_path):
    Image.new("RGB", (9, 9)).save(private := tmp_path / "private.png")
    uploaded = client.post("/gradio_api/upload", files={"files": ("a.png", private.read_bytes())}).json()[0]
    assert client.get(f"/gradio_api/file={uploaded}").status_code == 200
    for name in (str(private), f"{uploaded}/{'../' * 20}{private}", f"{client.base_url}/config"):
        assert client.get(f"/gradio_api/file={quote(name, safe='')}").status_code == 404
        event = {
            "data": [{"path": name, "meta": {"_type": "gradio.FileData"}}],
            "fn_index": 0,
            "session_hash": "a",
        }
        assert client.post("/gradio_api/queue/join", json=event).status_code == 400
    assert client.post("/gradio_api/run/on_photo", json=event).status_code == 404


def test_other_sites_and_large_uploads_are_refused(client, monkeypatch):
    assert client.get("/", headers={"Host": "another.test"}).status_code == 403
    assert (
        client.post("/api/describe", files=PHOTO, headers={"Origin": "http://another.test"}).status_code
        == 403
    )
    monkeypatch.setattr(guard, "MAX_UPLOAD", 1000)
    small = client.build_request("POST", "/api/describe", files={"image": bytes(2000)})
    assert client.send(small).status_code == 413
    undeclared = client.post(
        "/api/describe", content=iter([small.read()]), headers={"Content-Type": small.headers["Content-Type"]}
    )
    assert undeclared.status_code == 413


def test_another_address_needs_a_password_and_then_every_route_does(cli, compact, monkeypatch):
    monkeypatch.delenv("DEIXIS_PASSWORD", raising=False)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("socket.create_server", None)  # nothing may be opened
    assert "needs a password" in cli("serve", "--host", "0.0.0.0").err
    monkeypatch.undo()
    with server_for(compact, "sésame") as server, serving(server) as client:
        assert {
            client.get(path, auth=auth).status_code
            for path in ("/", "/config", "/api/find")
            for auth in (None, ("me", "guess"))
        } == {401}
        assert client.get("/config", auth=("me", "sésame")).json()["analytics_enabled"] is False


def test_a_preview_is_made_whatever_is_asked_meanwhile():
    state = TabState()
    state.open(Path("a.tiff"), lambda *_: state.cancel() or checkpoint() or Path("preview.jpg"))
    state.ask(lambda _: Display("opened"), Display())
    state.work(lambda *_: None)
    assert state.preview == Path("preview.jpg")


def test_downloads_hold_what_they_are_named_for(compact, tmp_path):
    service = Service(compact, tmp_path)
    woman, man = (photos.clicked(service, TWO_PEOPLE, point) for point in ((200, 300), (560, 300)))
    assert {woman.words, man.words} == {"person 1", "person 2"}

    def mask(view, selected):
        return np.asarray(
            Image.open(photos.exported(service, TWO_PEOPLE, view, f"mask:{selected}", "a").download)
        )

    clicked = photos.retouched(service, TWO_PEOPLE, man, (210, 110), "coat", add=True)
    assert (mask(man, "coat")[110, 210], mask(clicked, "coat, grow:2")[110, 210]) == (0, 255)
    assert np.array_equal(mask(clicked, "face"), mask(man, "face"))
    labels = photos.exported(service, TWO_PEOPLE, man, "coco-dataset", "a").download
    assert json.loads(labels.read_text())["images"][0]["file_name"] == "two_people.jpg"


def test_that_one_is_what_is_pointed_at_if_anyone_points(compact, shared, tmp_path):
    service, photo = Service(compact, tmp_path), next(shared.glob("data/pointing/**/*doglab_10.*"))
    assert photos.found(service, photo, "that one").result.gesture
    assert photos.found(service, TWO_PEOPLE, "that man").result.matches[0].box.x1 > 400


def test_a_file_with_no_type_and_a_click_on_the_captions(client, browser):
    page, heic = browser.new_page(), Path(__file__).parents[1] / "core" / "rotated.heic"
    page.goto(str(client.base_url))
    said = page.get_by_label("Found")
    untyped = {"name": "IMG_0001.HEIC", "mimeType": "application/octet-stream", "buffer": heic.read_bytes()}
    page.set_input_files("#photo input[type=file]", untyped)
    expect(said).to_have_value("Type a phrase, or click someone.")
    page.locator("#photo").get_by_role("button", name="Remove Image").click()
    page.set_input_files("#photo input[type=file]", TWO_PEOPLE)
    page.locator("#photo img").wait_for()
    page.get_by_label("Who or what").fill("the man")
    page.keyboard.press("Enter")
    expect(said).to_have_value(re.compile("understood: man"))
    page.get_by_label("adds to the mask").check()
    expect(page.locator("#drawn img")).not_to_have_js_property("naturalHeight", 480)
    page.locator("#drawn img").click(
        position={"x": 50, "y": page.locator("#drawn img").bounding_box()["height"] - 4}
    )
    page.get_by_role("button", name="Export").click()
    page.locator("a[download='two_people-the-man-answer.json']").wait_for()
    expect(page.locator(".toast-body, #photo-notice textarea")).to_have_count(0)


def test_a_trimmed_clip_is_the_one_that_is_followed(client, browser, tmp_path):
    with writing_video(path := tmp_path / "clip.mp4") as writer:
        for number in range(12):
            writer.add(number / 3, Image.open(TWO_PEOPLE).resize((320, 160)))
    page = browser.new_page()
    page.goto(str(client.base_url))
    page.get_by_role("tab", name="Clip").click()
    page.set_input_files("#clip input[type=file]", path)
    expect(page.get_by_label("Seen")).to_have_value(re.compile("Say whom"))
    page.get_by_label("Trim video to selection").click()
    handle = page.get_by_label("end drag handle for trimming video")
    handle.hover()
    page.mouse.down()
    page.mouse.move(page.locator("#clip").bounding_box()["width"] / 2, handle.bounding_box()["y"], steps=4)
    page.mouse.up()
    with page.expect_response(re.compile("gradio_api/upload")):
        page.get_by_role("button", name="Trim", exact=True).click()
    page.get_by_label("Trim video to selection").wait_for()
    page.get_by_label("Whom to follow").fill("the woman")
    page.get_by_role("button", name="Follow", exact=True).click()
    expect(page.get_by_label("Seen")).to_have_value(re.compile(r"Seen in (\d) of \1 frames"))
