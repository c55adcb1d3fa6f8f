"""deixis against its peers, in one run with the same threads.

    python benchmarks/speed.py DATA [--mediapipe PYTHON] [--only peers interfaces batch pose refhcm tracking]

DATA is a data folder. PYTHON is that of an environment with `mediapipe==0.10.21`, the last release whose
wheel holds its pose model.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import torch
from interfaces import command, time_interfaces
from peers import chain, stock_owl_vit
from unit import cpu_name, peak_memory, seconds

import deixis
from deixis.backends.dino_body.inputs import bounds_around
from deixis.datasets.folder import DataFolder
from deixis.evaluation.benchmarks.keypoints import keypoint_ap, posed_people
from deixis.perception.crops import crop, to_picture
from deixis.runtime.hardware import fastest_dtype
from deixis.runtime.packing import has_vnni
from deixis.samples import BAND, DEMO_PHRASE

HERE, CPU = Path(__file__).parent, torch.device("cpu")


def peers(options):
    """A RefCOCO+ phrase on every fourth `val` photo that has two. Known words stay cached, as in use."""
    phrases = defaultdict(list)
    for reference in DataFolder(options.data, "val").references():
        if reference.group == "refcoco+":
            phrases[reference.image].append(reference.text)
    questions = [(image, *texts[:2]) for image, texts in phrases.items() if len(texts) > 1][::4]
    model, times = deixis.load(options.model, device=options.device), defaultdict(list)

    def ask(image, first, second):
        scenes = []

        def whole():
            scenes.append(model.look(image))
            scenes[0].find(first, pose=True, parts=True, caption=True, best=True)

        yield "box, pose, parts and caption", whole
        yield "a second phrase on that scene", lambda: scenes[0].find(second)
        yield "a phrase about place alone", lambda: model.look(image).find("the person on the left")
        yield "everyone's boxes", lambda: model.look(image).find("everyone")

    for _, job in ask(BAND, DEMO_PHRASE, "the man in a blue shirt"):  # warm
        job()
    print(f"{len(questions)} photos; peak memory {peak_memory():.2f} GB")
    stock, three = stock_owl_vit(options.device), chain(options.device)
    stock(BAND, DEMO_PHRASE)
    for number, question in enumerate(questions):  # by turns, so that a slow spell falls on all
        theirs = [("stock OWL-ViT", stock), *[("the chain", three)] * (number % 6 == 0)]
        for name, job in (*ask(*question), *((name, partial(peer, *question[:2])) for name, peer in theirs)):
            times[name].append(seconds(job, repeats=1))
    for name, own in times.items():
        low, median, high = 1000 * np.percentile(own, (10, 50, 90))
        ratios = (
            f"{1000 * np.median(times[peer]) / median:.2f} times {peer}'s speed"
            for peer in ("stock OWL-ViT", "the chain")
        )
        print(
            f"{name}: {median:.0f} ms (10th to 90th percentile: {low:.0f} to {high:.0f}); {', '.join(ratios)}"
        )


def interfaces(options):
    time_interfaces(options.data)


def batch(options):
    """Through the command line, from the start of the process."""
    photos = [photo.path.resolve() for photo in DataFolder(options.data, "train").photos()][: options.batch]
    with tempfile.TemporaryDirectory() as folder:
        asked = Path(folder, "in.jsonl")
        asked.write_text("\n".join(json.dumps({"image": str(each), "text": "everyone"}) for each in photos))
        taken = seconds(command("batch", asked, "--out", asked.with_name("out.jsonl")), repeats=1)
    print(f"everyone's boxes in {len(photos)} photos: {1000 * taken / len(photos):.0f} ms each")


def pose(options):
    """Both get the true box: ours as it is, and MediaPipe as the window that ours would cut around it."""
    people, model = posed_people(DataFolder(options.data, "val")), deixis.load(device="cpu")
    people = people[:: options.every]
    ours, times, crops = [], [], []
    for photo, person in people:
        scene = model.look(photo.path)
        describe = partial(scene.describe, person.box, pose=True, caption=False)
        times.append(seconds(lambda: ours.append(describe().matches[0].pose), repeats=1))  # noqa: B023 - called at once
        crops.append(crop(scene.picture, bounds_around(person.box), (288, 384)))
    results = {"deixis": (ours, times)}
    if options.mediapipe:
        with tempfile.TemporaryDirectory() as folder:
            files = Path(folder, "crops.npz"), Path(folder, "poses.npz")
            np.savez(files[0], crops=crops)
            subprocess.run(
                [options.mediapipe, HERE / "mediapipe_pose.py", *files], check=True, capture_output=True
            )
            found = dict(np.load(files[1]))
        theirs = [
            None
            if np.isnan(points).any()
            else deixis.Pose(
                np.column_stack([to_picture(points[:, :2], bounds_around(person.box)), points[:, 2]])
            )
            for points, (_, person) in zip(found["poses"], people, strict=True)
        ]
        results["MediaPipe Pose"] = theirs, found["seconds"]
    for name, (poses, taken) in results.items():
        figure = keypoint_ap(people, poses)
        print(
            f"{name}: AP {figure.value:.1f} on {len(people)} people, "
            f"{poses.count(None)} not found, {1000 * np.median(taken):.0f} ms"
        )


def refhcm(options):
    """In a process of its own, as is the next, so that its memory is its own."""
    subprocess.run([sys.executable, HERE / "refhcm.py", "speed"], check=True)


def tracking(options):
    one, several = (
        sorted((options.data / "pointing" / "clips").iterdir())[:3],
        options.data / "video/TUD-Campus.mp4",
    )
    for arguments in (one, [several, "--phrase", "everyone"]):
        subprocess.run([sys.executable, HERE / "tracking.py", "speed", *arguments], check=True)


def main():
    parts = {part.__name__: part for part in (peers, interfaces, batch, pose, refhcm, tracking)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="compact", help="for `peers`")
    parser.add_argument("--device", default="cpu", help="for `peers`")
    parser.add_argument("--mediapipe", metavar="PYTHON")
    parser.add_argument("--every", type=int, default=1, help="score the pose of every Nth person")
    parser.add_argument("--batch", type=int, default=1000, help="pictures")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    print(f"{cpu_name()}, {torch.get_num_threads()} threads, {fastest_dtype(CPU)}, VNNI {has_vnni()}")
    for name in options.only:
        print(f"\n{name}", flush=True)
        parts[name](options)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
