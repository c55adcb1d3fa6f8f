"""Following a person: identity switches and gaps where the truth is known, and time and memory on real clips.

python benchmarks/tracking.py truth DATA      # real people cut out of photos, and moved by script
python benchmarks/tracking.py speed CLIP...   # follows "the person" in each
python benchmarks/tracking.py memory CLIP     # the clip once, and then ten times over
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import typer
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from unit import cpu_name, peak_memory, unit

import deixis
from deixis.datasets.folder import DataFolder
from deixis.datasets.readers.label_maps import box_around
from deixis.media.video import read_frames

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
    pillar: bool = False
    cut_at: float | None = None


SCRIPTS = {
    "crossing": Script(lambda t: 0.15 + 0.17 * t, lambda t: 0.85 - 0.17 * t),
    "crossing a twin": Script(lambda t: 0.15 + 0.17 * t, lambda t: 0.85 - 0.17 * t, twin=True),
    "behind a pillar": Script(lambda t: 0.15 + 0.17 * t, lambda t: 0.9, pillar=True),
    "out and back": Script(lambda t: 0.3 - 0.55 * np.sin(np.pi * t / SECONDS), lambda t: 0.8 - 0.15 * t),
    "out for good": Script(lambda t: 0.3 - 0.3 * t, lambda t: 0.8 - 0.15 * t),
    "a cut": Script(lambda t: 0.25 if t < 2 else 0.7, lambda t: 0.7 if t < 2 else 0.25, cut_at=2),
}


@app.command()
def truth(data: Path, split: str = "val", takes: int = 3) -> None:
    """A frame counts where at least half of the target shows."""
    model, folder = deixis.load(device="cpu"), DataFolder(data, split)
    cutouts = iter(cut_out(folder))
    empty = (
        photo for photo in folder.photos() if not any(each.category == "person" for each in photo.instances)
    )
    rooms = [Image.open(photo.path).convert("RGB").resize(SIZE) for photo in islice(empty, takes + 1)]
    for name, script in SCRIPTS.items():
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
def speed(clips: list[Path], phrase: str = "the person") -> None:
    model, before, totals = deixis.load(device="cpu"), unit(), []
    next(model.track(clips[0], phrase))  # warm
    for clip in clips:
        start = time.perf_counter()
        found = [bool(answer.matches) for answer in model.track(clip, phrase, pose=True)]
        totals.append((time.perf_counter() - start, len(found), sum(found)))
    m = min(before, unit())
    print(f"{cpu_name()}, {torch.get_num_threads()} threads, M = {m:.3f} s")
    for name, (seconds, frames, seen) in zip([*clips, "all"], [*totals, np.sum(totals, 0)], strict=True):
        print(f"{name}: {seconds / frames / m:.2f} M a frame; seen in {seen:.0f} of {frames:.0f}")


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
        canvas, owners, boxes = (other_room if has_cut else room).copy(), Image.new("L", SIZE), []
        actors = ((target, script.target), (target if script.twin else bystander, script.bystander))
        for number, (person, way) in enumerate(actors, 1):
            height = round((300 if has_cut else 220) * (1 + 0.08 * np.sin(1.3 * t + number)))
            person = ImageOps.mirror(person) if has_cut else person
            person = person.resize((round(height * person.width / person.height), height))
            person = person.rotate(4 * np.sin(5 * t + number), Image.Resampling.BILINEAR, expand=True)
            person = person.crop(person.getbbox())
            lit = ImageEnhance.Brightness(person).enhance(
                (0.8 if has_cut else 1) + 0.12 * np.sin(2 * t + 3 * number)
            )
            left, top = round(way(t) * SIZE[0] - person.width / 2), 335 + 8 * number - person.height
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
