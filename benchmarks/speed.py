"""deixis against its peers, in one run with the same threads.

    python benchmarks/speed.py DATA [--mediapipe PYTHON] [--only compact start pose refhcm tracking]

DATA is a data folder. PYTHON is that of an environment with `mediapipe==0.10.21`, the last release whose
wheel holds its pose model.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import torch
from rates import product_rate
from unit import cpu_name, peak_memory, seconds, unit

import deixis
from deixis.backends.dino_body.inputs import bounds_around
from deixis.backends.owlvit.detector import OWL_VIT
from deixis.datasets.folder import DataFolder
from deixis.evaluation.benchmarks.keypoints import keypoint_ap, posed_people
from deixis.media.images import read_image
from deixis.perception.crops import crop, to_picture
from deixis.runtime.hardware import fastest_dtype
from deixis.runtime.packing import has_int8, has_vnni
from deixis.samples import DEMO_PHRASE, TWO_PEOPLE

HERE, CPU = Path(__file__).parent, torch.device("cpu")


def compact(options):
    """Every third `val` photo with phrases is asked its first two. Known words stay cached, as in use."""
    phrases = defaultdict(list)
    for reference in DataFolder(options.data, "val").references():
        phrases[reference.image].append(reference.text)
    questions = [(image, *texts[:2]) for image, texts in phrases.items() if len(texts) > 1][::3]

    def ask(image, first, second):
        scenes = []

        def whole():
            scenes.append(model.look(image))
            scenes[0].find(first, pose=True, parts=True, caption=True, best=True)

        return seconds(whole, repeats=1), seconds(partial(scenes[0].find, second), repeats=1)

    model = deixis.load(device="cpu")
    ask(TWO_PEOPLE, DEMO_PHRASE, "the woman")  # warm
    memory, stock = peak_memory(), stock_owl_vit()
    stock(TWO_PEOPLE, DEMO_PHRASE)
    # By turns, so that a slow spell of the machine falls on both.
    before = unit()
    times = np.array([(*ask(*each), seconds(partial(stock, *each[:2]), repeats=1)) for each in questions])
    ours, theirs = times[:, :2], times[:, 2]
    m = min(before, unit())  # a slow moment would flatter every figure
    print(f"M = {m:.3f} s; {len(questions)} photos; peak memory {memory:.2f} GB")
    for name, times in (
        ("whole answer", ours[:, 0]),
        ("second phrase", ours[:, 1]),
        ("stock OWL-ViT", theirs),
    ):
        low, median, high = np.percentile(times, (10, 50, 90)) / m
        print(f"{name}: {median:.2f} M (10th to 90th percentile: {low:.2f} to {high:.2f})")
    print(f"times faster than stock OWL-ViT: {np.median(theirs) / np.median(ours[:, 0]):.2f}")
    floor(m)


def stock_owl_vit():
    from transformers import AutoImageProcessor, AutoTokenizer, OwlViTForObjectDetection

    pictures, words, model = (
        kind.from_pretrained(OWL_VIT.name, revision=OWL_VIT.revision)
        for kind in (AutoImageProcessor, AutoTokenizer, OwlViTForObjectDetection)
    )

    @torch.inference_mode()
    def best_box(image, phrase):
        text = words([phrase], padding="max_length", truncation=True, max_length=16, return_tensors="pt")
        found = model(**text, **pictures(read_image(image), return_tensors="pt"))
        return found.pred_boxes[0, found.logits.argmax()]

    return best_box


def floor(m):
    """The least time for the matrix products alone, at this machine's best rates."""
    dtype = fastest_dtype(CPU)
    rates = {kind: product_rate(kind) for kind in ((dtype, torch.int8) if has_int8(CPU) else (dtype,))}
    print("GFLOP a second: " + ", ".join(f"{kind} {rate / 1e9:.0f}" for kind, rate in rates.items()))

    def transformer(tokens, width, copies=1):
        """Operations in 12 layers: linear, and attention."""
        return copies * 12 * np.array([24 * tokens * width**2, 4 * tokens**2 * width])

    work = {
        "the detector": transformer(577, 768),
        "a whole answer among five people": transformer(577, 768)
        + transformer(109, 384, 5)
        + transformer(301, 384, 2),
        "a tracked frame between detections": transformer(193, 384),
    }
    for name, (linears, attention) in work.items():
        least = linears / max(rates.values()) + attention / rates[dtype]
        print(f"floor for {name}: {(linears + attention) / 1e9:.0f} GFLOP, {least / m:.2f} M")


def start(options):
    command = [
        sys.executable,
        "-m",
        "deixis",
        "find",
        TWO_PEOPLE,
        DEMO_PHRASE,
        "--pose",
        "--parts",
        "--caption",
    ]
    for name, words in (("the first answer", command), ("--help", [*command[:3], "--help"])):
        taken = seconds(partial(subprocess.run, words, check=True, capture_output=True))
        print(f"from the start of the process to {name}: {taken / unit():.1f} M")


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
            f"{poses.count(None)} not found, {np.median(taken) / unit():.2f} M"
        )


def refhcm(options):
    """In a process of its own, as is the next, so that its memory is its own."""
    subprocess.run([sys.executable, HERE / "refhcm.py", "speed"], check=True)


def tracking(options):
    clips = sorted((options.data / "pointing" / "clips").iterdir())
    subprocess.run([sys.executable, HERE / "tracking.py", "speed", *clips], check=True)


def main():
    parts = {part.__name__: part for part in (compact, start, pose, refhcm, tracking)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--mediapipe", metavar="PYTHON")
    parser.add_argument("--every", type=int, default=1, help="score the pose of every Nth person")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    print(f"{cpu_name()}, {torch.get_num_threads()} threads, {fastest_dtype(CPU)}, VNNI {has_vnni()}")
    for name in options.only:
        print(f"\n{name}", flush=True)
        parts[name](options)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
