import json
import os
import subprocess
import sys
import time

import psutil
import pytest
from PIL import Image

from deixis.samples import TWO_PEOPLE

pytestmark = pytest.mark.slow


def answers(path):
    return sorted(path.read_text().splitlines())


def test_ray_gives_the_same_answers_though_a_worker_is_killed(tmp_path):
    """Each run is a process of its own with one thread, since the count of threads moves the last digits."""
    for number in range(3):
        Image.open(TWO_PEOPLE).resize((200 + number, 100)).save(tmp_path / f"{number}.jpg")
    requests = [
        {"id": n, "image": f"{n % 3}.jpg", "box": [n, 5, 70, 100], "with": ["pose"]} for n in range(45)
    ]
    requests += [{"id": "words", "image": "0.jpg", "text": "the man"}, {"id": "lost", "image": "gone.jpg"}]
    for number, request in enumerate(requests[:45]):  # many pictures make many tasks
        os.link(tmp_path / request["image"], tmp_path / f"copy{number}.jpg")
        request["image"] = f"copy{number}.jpg"
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, requests)))

    def start(*options):
        command = [sys.executable, "-m", "deixis", "batch", *options]
        return psutil.Popen(
            command, cwd=tmp_path, env=os.environ | {"OMP_NUM_THREADS": "1"}, stderr=subprocess.PIPE
        )

    alone, shared = (
        start("in.jsonl", "--out", "alone.jsonl"),
        start("--ray", "in.jsonl", "--out", "ray.jsonl"),
    )
    out = tmp_path / "ray.jsonl"
    while shared.poll() is None and not (out.exists() and out.stat().st_size):
        time.sleep(0.05)
    family = shared.children(recursive=True)
    listening = {
        each.laddr.ip
        for process in (shared, *family)
        for each in process.net_connections()
        if each.status == "LISTEN"
    }
    workers = [process for process in family if "_Worker" in " ".join(process.cmdline())]
    for worker in workers:
        worker.kill()
    written = len(answers(out))

    assert (shared.wait(240), alone.wait(240)) == (2, 2), shared.stderr.read()
    assert (bool(workers), written < len(requests)) == (True, True)
    assert listening <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert [line.replace(f"{tmp_path}/", "") for line in answers(out)] == answers(tmp_path / "alone.jsonl")


@pytest.mark.examples("docs/usage.md", "--ray$")
def test_the_example_finds_everyone(manual, tmp_path):
    manual.link("photos/team.jpg", TWO_PEOPLE)
    manual.run("batch")
    (answer,) = map(json.loads, answers(tmp_path / "answers.jsonl"))
    assert [len(match["keypoints"]) for match in answer["matches"]] == [17, 17]
