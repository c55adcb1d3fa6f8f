"""When the machine, the network or the input is at its worst."""

import hashlib
import os
import resource
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from endpoints import running
from PIL import Image

from deixis.media.images import save_image
from deixis.media.video_writer import writing_video
from deixis.runtime.weights import write_weights
from deixis.samples import TWO_PEOPLE

pytestmark = pytest.mark.slow


def run(program, **environment):
    return subprocess.run(
        [sys.executable, "-c", program], env=os.environ | environment, capture_output=True, text=True
    )


@contextmanager
def no_room():
    """No file can grow past 1,000 bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def write_video(path):
    with writing_video(path) as writer:
        writer.add(0, Image.open(TWO_PEOPLE))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.png", lambda path: save_image(Image.open(TWO_PEOPLE), path)),
        ("a.safetensors", lambda path: write_weights(path, {"a": torch.zeros(9000)})),
        ("a.mp4", write_video),
    ],
)
def test_a_full_disk_names_the_file_and_spares_the_old_one(tmp_path, name, write):
    (path := tmp_path / name).write_text("the old one")
    with pytest.raises(OSError, match=f"too large.*{name}"), no_room():
        write(path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("the old one", [path])


def test_a_broken_download_is_an_error_and_is_not_kept(tmp_path):
    content = os.urandom(5000)

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            for name, value in {
                "X-Repo-Commit": "a" * 40,
                "ETag": hashlib.sha256(content).hexdigest(),
                "Content-Length": 5000,
            }.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(replies.pop(0) if "/resolve/" in self.path else b"{}")

    replies = [content[:2000], content]
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        program = (
            "from deixis.runtime import hub; print(hub.Repository('a/b').fetch('weights').stat().st_size)"
        )
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_ETAG_TIMEOUT": str(10**9),  # as those set it who never want to give up
            "NO_PROXY": "127.0.0.1",
        }
        first, second = run(program, **settings), run(program, **settings)
        hub.shutdown()
    assert ("ModelError: cannot download weights of a/b" in first.stderr, second.stdout) == (True, "5000\n")


@pytest.mark.parametrize(
    ("behaviour", "said"),
    [
        (429, "too many requests"),
        (503, "down or overloaded"),
        ("tls", "TLS failed"),
        ("silence", "cannot be reached"),
    ],
)
def test_a_hub_that_fails_is_asked_once_and_its_fault_is_named(tmp_path, behaviour, said):
    asked, done = [], threading.Event()

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            if behaviour == "silence":
                done.wait()
            else:
                self.send_error(behaviour)

    with running(ThreadingHTTPServer(("127.0.0.1", 0), Hub)) as hub:
        failed = run(
            "from deixis.runtime import hub; hub.Repository('a/b').fetch('weights')",
            HF_ENDPOINT=f"http{'s' * (behaviour == 'tls')}://127.0.0.1:{hub.server_port}",
            HF_HUB_CACHE=str(tmp_path),
            HF_HUB_ETAG_TIMEOUT="2",
            NO_PROXY="127.0.0.1",
        )
        done.set()
    assert (said in failed.stderr.splitlines()[-1], len(asked) <= 1) == (True, True), failed.stderr


def test_cached_weights_need_no_network_and_no_writing(compact):
    program = """
import os, sys
def forbid(event, arguments):
    writes = event == "open" and arguments[2] & os.O_ACCMODE and "huggingface" in str(arguments[0])
    assert not writes and event not in ("socket.connect", "socket.getaddrinfo"), (event, arguments)
sys.addaudithook(forbid)
import deixis.samples
print(len(deixis.load().look(deixis.samples.TWO_PEOPLE).find("the man", caption=True).matches))
"""
    assert run(program, PYTHONDONTWRITEBYTECODE="1").stdout == "1\n"


def test_one_pixel_can_be_asked_anything(compact):
    scene = compact.look(Image.new("RGB", (1, 1)))
    assert scene.point().matches == ()
    assert scene.describe((0, 0, 1, 1), pose=True, parts=True).draw().width == 1


def test_threads_that_share_a_model_and_a_scene_get_their_own_answers(compact):
    scene, phrases = compact.look(TWO_PEOPLE), ["the man by a tripod", "the smiling astronaut"] * 3

    def ask(phrase):
        return scene.find(phrase, pose=True, best=True)

    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(ask, phrases))
    assert together == [ask(phrase) for phrase in phrases[:2]] * 3
    assert together[0].matches[0].box != together[1].matches[0].box
