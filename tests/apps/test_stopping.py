"""The server's work ends with its client, with Cancel, and with the server."""

import socket
import threading
import time
from contextlib import contextmanager

import pytest
from endpoints import serving
from PIL import Image

from deixis import Model
from deixis.apps.web.server import server_for
from deixis.media.video import read_frames
from deixis.media.video_writer import writing_video

PATIENCE = 30  # seconds, which only a failing test waits


class Endless(Model):
    """Reads its clip again and again, and never has an answer."""

    name = "endless"

    def __init__(self):
        self.begun, self.stopped = threading.Event(), threading.Event()

    def track(self, video, *_, **__):
        yield self.point_clip(video)

    def point_clip(self, path, *_, **__):
        self.begun.set()
        end = time.monotonic() + 2 * PATIENCE
        try:
            while time.monotonic() < end:
                list(read_frames(path))
                time.sleep(0.01)
        finally:
            self.stopped.set()

    def _look(self, picture, path):
        raise NotImplementedError


@pytest.fixture
def clip(tmp_path):
    with writing_video(path := tmp_path / "clip.webm") as writer:
        writer.add(0, Image.new("RGB", (64, 48)))
    return path


@contextmanager
def posted(client, route, clip):
    request = client.build_request("POST", route, data={"text": "a man"}, files={"video": clip.read_bytes()})
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    with socket.create_connection((request.url.host, request.url.port)) as connection:
        connection.sendall(f"POST {route} HTTP/1.1\r\n{head}\r\n".encode() + request.read())
        yield


@pytest.mark.parametrize("route", ["/api/track", "/api/point"])
def test_work_ends_when_its_client_hangs_up(clip, route):
    with server_for(model := Endless(), None) as server, serving(server) as client:
        with posted(client, route, clip):
            assert (model.begun.wait(PATIENCE), model.stopped.wait(0.2)) == (True, False)
        assert model.stopped.wait(PATIENCE)


@pytest.mark.parametrize(
    ("button", "ending"), [("Find the gestures", "cancel"), ("Follow", "leave"), ("Follow", "stop")]
)
def test_the_page_s_work_ends(browser, clip, button, ending):
    with server_for(model := Endless(), None) as server, serving(server) as client:
        page = browser.new_page()
        page.goto(str(client.base_url))
        page.get_by_role("tab", name="Clip").click()
        page.set_input_files("#clip input[type=file]", clip)
        page.locator("#clip video").wait_for()
        page.get_by_label("Whom to follow").fill("the woman")
        page.get_by_role("button", name=button, exact=True).click()
        assert (model.begun.wait(PATIENCE), model.stopped.wait(0.2)) == (True, False)
        if ending == "cancel":
            page.get_by_role("button", name="Cancel").last.click()
        elif ending == "leave":
            page.close()
        else:
            server.should_exit = True  # as SIGTERM does
        assert model.stopped.wait(PATIENCE)
        page.close()
