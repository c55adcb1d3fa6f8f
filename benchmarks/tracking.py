"""Following a person: identity switches and gaps where the truth is known, and time and memory on real clips.

python benchmarks/tracking.py truth DATA      # real people cut out of photos, and moved by script
python benchmarks/tracking.py bytetrack DATA OUT
python benchmarks/tracking.py speed CLIP...   # follows "the person" in each
python benchmarks/tracking.py memory CLIP     # the clip once, and then ten times over
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
import typer
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps
from unit import cpu_name, peak_memory

import deixis
from deixis.datasets.folder import DataFolder
from deixis.datasets.readers.label_maps import box_around
from deixis.datasets.readers.mot import sequences_in
from deixis.media.video import frame_times, read_frames
from deixis.perception import Perception

app = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False)

SIZE, RATE, SECONDS = (640, 360), 15, 4

Way = Callable[[float], float]
"""Seconds to a place across the frame, from 0 to 1."""


@dataclass(frozen=True)
class Script:
    target: Way
    bystander: Way
    twin: bool = False
    """The bystander is the same cut-out as the target, as alike as two people can be."""
    numbers: bool = False
    """Each has their own on the chest."""
    pan: float = 0
    """How far the camera swings, as a share of the frame."""
    pillar: bool = False
    cut_at: float | None = None


SCRIPTS = {
    "crossing": Script(lambda t: 0.15 + 0.17 * t, lambda t: 0.85 - 0.17 * t),
    "crossing a twin": Script(lambda t: 0.15 + 0.17 * t, lambda t: 0.85 - 0.17 * t, twin=True),
    "behind a pillar": Script(lambda t: 0.15 + 0.17 * t, lambda t: 0.9, pillar=True),
    "out and back": Script(lambda t: 0.3 - 0.55 * np.sin(np.pi * t / SECONDS), lambda t: 0.8 - 0.15 * t),
    "out for good": Script(lambda t: 0.3 - 0.3 * t, lambda t: 0.8 - 0.15 * t),
    "a swinging camera": Script(lambda t: 0.25 + 0.12 * t, lambda t: 0.75 - 0.12 * t, twin=True, pan=0.12),
    **{
        f"teammates {what}{', numbered' * numbers}": Script(
            target, other, twin=True, numbers=numbers, cut_at=cut
        )
        for numbers in (False, True)
        for what, target, other, cut in (
            (
                "meet and turn back",
                lambda t: 0.5 - 0.17 * abs(t - 2),
                lambda t: 0.52 + 0.17 * abs(t - 2),
                None,
            ),
            (
                "hand over a spot",
                lambda t: 0.5 - 0.2 * max(t - 2, 0),
                lambda t: 0.5 + 0.2 * max(2 - t, 0),
                None,
            ),
            (
                "leave, and the other returns first",
                lambda t: 0.2 - 0.4 * t if t < 2.8 else 0.4 * (t - 3),
                lambda t: 0.5 - 0.5 * t if t < 1.5 else 0.45 * (t - 1.9),
                None,
            ),
            ("change places at a cut", lambda t: 0.25 if t < 2 else 0.7, lambda t: 0.7 if t < 2 else 0.25, 2),
        )
    },
    "a cut": Script(lambda t: 0.25 if t < 2 else 0.7, lambda t: 0.7 if t < 2 else 0.25, cut_at=2),
}


@app.command()
def truth(data: Path, split: str = "val", takes: int = 3, only: str = "") -> None:
    """A frame counts where at least half of the target shows."""
    model, folder = deixis.load(device="cpu"), DataFolder(data, split)
    cutouts = cycle(cut_out(folder))
    empty = (
        photo for photo in folder.photos() if not any(each.category == "person" for each in photo.instances)
    )
    rooms = [Image.open(photo.path).convert("RGB").resize(SIZE) for photo in islice(empty, takes + 1)]
    for name, script in SCRIPTS.items():
        if only not in name:
            continue
        counts: Counter[str] = Counter(dict.fromkeys(("frames", "held", "gaps", "wrong", "switches"), 0))
        for take in range(takes):
            film = list(staged(script, next(cutouts), next(cutouts), rooms[take], rooms[take + 1]))
            answers = model.track([(t, picture) for t, picture, *_ in film], box=film[0][2], pose=True)
            was_wrong = False
            for answer, (_, _, target, bystander, shown) in zip(answers, film, strict=True):
                box = answer.matches[0].box if answer.matches else None
                wrong = box is not None and box.iou(target) < 0.3 and (box.iou(bystander) > 0.3 or not shown)
                counts.update(
                    frames=shown >= 0.5, held=shown >= 0.5 and box is not None and box.iou(target) >= 0.5
                )
                counts.update(
                    gaps=shown >= 0.5 and box is None, wrong=wrong, switches=wrong and not was_wrong
                )
                was_wrong = wrong
        print(f"{name}: " + ", ".join(f"{key} {int(count)}" for key, count in counts.items()), flush=True)


@app.command()
def bytetrack(data: Path, out: Path) -> None:
    """ByteTrack on our detector's boxes in every frame, for `deixis eval tracking --predictions OUT`.

    It needs Roboflow's `trackers`, and takes that library's defaults.
    """
    from supervision import Detections
    from trackers import ByteTrackTracker

    networks = deixis.load(device="cpu").networks
    out.mkdir(exist_ok=True)
    for video in sequences_in(data):
        tracker, rows = ByteTrackTracker(frame_rate=1 / np.median(np.diff(list(frame_times(video))))), []
        for frame in read_frames(video):
            people = Perception(networks, frame.picture).people
            found = tracker.update(Detections(np.array(people.boxes), confidence=np.array(people.scores)))
            rows += [
                (frame.number + 1, id, *deixis.Box(*box).moved((1, 1)).xywh)
                for box, id in zip(found.xyxy, found.tracker_id, strict=True)
                if id >= 0
            ]
        np.savetxt(out / f"{video.stem}.txt", rows, "%g", ",")


@app.command()
def speed(clips: list[Path], phrase: str = "the person") -> None:
    model = deixis.load(device="cpu")
    next(model.track(clips[0], phrase))  # warm
    print(f"{cpu_name()}, {torch.get_num_threads()} threads")
    for clip in clips:
        start = time.perf_counter()
        people = [len(answer.matches) for answer in model.track(clip, phrase, pose=True)]
        rate = len(people) / (time.perf_counter() - start)
        print(f"{clip.name}: {rate:.1f} frames a second, with {np.mean(people):.1f} people")


@app.command()
def memory(clip: Path, phrase: str = "the person") -> None:
    model = deixis.load(device="cpu")
    for repeats in (1, 10):
        pictures = (frame.picture for _ in range(repeats) for frame in read_frames(clip))
        frames = sum(
            1 for _ in model.track(((n / 30, each) for n, each in enumerate(pictures)), phrase, pose=True)
        )
        print(f"{frames} frames: peak memory {peak_memory():.2f} GB")


def cut_out(folder: DataFolder) -> Iterator[Image.Image]:
    for photo in folder.clothing():
        person, mask = Image.open(photo.image).convert("RGBA"), photo.labels() > 0
        person.putalpha(Image.fromarray(mask))
        yield person.crop(box_around(mask))


def staged(
    script: Script, target: Image.Image, bystander: Image.Image, room: Image.Image, other_room: Image.Image
) -> Iterator[tuple]:
    """Each frame's time and picture, both boxes, and the share of the target that shows.

    Both sway and change in size and light. After a cut they are mirrored, larger and darker.
    """
    for t in np.arange(0, SECONDS, 1 / RATE):
        has_cut = script.cut_at is not None and t >= script.cut_at
        swing = round(script.pan * SIZE[0] * np.sin(5 * t))
        canvas = Image.fromarray(np.roll(other_room if has_cut else room, swing, 1))
        owners, boxes = Image.new("L", SIZE), []
        actors = ((target, script.target), (target if script.twin else bystander, script.bystander))
        for number, (person, way) in enumerate(actors, 1):
            height = round((300 if has_cut else 220) * (1 + 0.08 * np.sin(1.3 * t + number)))
            person = ImageOps.mirror(person) if has_cut else person
            person = person.resize((round(height * person.width / person.height), height))
            if script.numbers:
                place = person.width / 2, 0.32 * height
                ImageDraw.Draw(person).text(
                    place,
                    ("23", "17")[number - 1],
                    "white",
                    anchor="mm",
                    font_size=height / 7,
                    stroke_width=2,
                    stroke_fill="black",
                )
            person = person.rotate(4 * np.sin(5 * t + number), Image.Resampling.BILINEAR, expand=True)
            person = person.crop(person.getbbox())
            lit = ImageEnhance.Brightness(person).enhance(
                (0.8 if has_cut else 1) + 0.12 * np.sin(2 * t + 3 * number)
            )
            left, top = round(way(t) * SIZE[0] - person.width / 2) + swing, 335 + 8 * number - person.height
            canvas.paste(lit, (left, top), person)
            owners.paste(number, (left, top), person.getchannel("A").point(lambda alpha: 255 * (alpha > 127)))
            boxes.append(deixis.Box(left, top, left + person.width, top + person.height).clipped(*SIZE))
            if number == 1:
                whole = (np.asarray(person.getchannel("A")) > 127).sum()
        if script.pillar:
            canvas.paste((150, 145, 135), (250, 0, 390, SIZE[1]))
            owners.paste(0, (250, 0, 390, SIZE[1]))
        yield (
            t,
            canvas.filter(ImageFilter.GaussianBlur(0.6)),
            *boxes,
            float((np.asarray(owners) == 1).sum() / whole),
        )


if __name__ == "__main__":
    app()
