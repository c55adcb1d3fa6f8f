"""Proof on real photos that RefHCM's training works. `DATA` is a data folder.

python benchmarks/refhcm_training.py memorise DATA RUN    # trains `tiny` on 32 people, and asks about them
python benchmarks/refhcm_training.py maps DATA RUN        # the VQ-VAE's reconstruction, on val
python benchmarks/refhcm_training.py choosing DATA RUN    # boxes and poses against baselines, on val
python benchmarks/refhcm_training.py parsing DATA RUN     # QPG against autoregressive parsing, on val
"""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

import deixis
from deixis.anatomy import PARTS
from deixis.datasets.examples.example import Example
from deixis.datasets.examples.files import write_examples
from deixis.datasets.examples.model_labels import ModelLabels
from deixis.datasets.examples.sources import open_examples
from deixis.datasets.folder import DataFolder
from deixis.evaluation.metrics import paper
from deixis.evaluation.metrics.intervals import Figure, from_counts, mean
from deixis.models.refhcm.storage.folder import read_stored_vqvae
from deixis.models.refhcm.tokens.coordinates import merge_box
from deixis.models.refhcm.tokens.parsing import dispense_parts, merge_parts
from deixis.training.refhcm.recipe import train_refhcm
from deixis.training.refhcm.settings import Settings

app = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False)


@app.command()
def memorise(data: Path, run: Path) -> None:
    labels, file = ModelLabels(), run.with_name(f"{run.name}-examples.jsonl")
    people = one_each(each for each in open_examples(data, "train")["rkpt"] if each.group == "refcoco")
    photos = dict.fromkeys(each.image for each in people)
    # Two people in each photo, so that the words matter as well as the picture.
    pairs = [[each for each in people if each.image == photo][:2] for photo in photos]
    examples = [
        replace(
            each,
            parts=labels.parts(each.image, each.box),
            captions=(labels.caption(each.image, each.box),),
            model_labelled=("parts", "captions"),
        )
        for pair in [pair for pair in pairs if len(pair) == 2][:16]
        for each in pair
    ]
    write_examples(file, examples)
    train_refhcm(Settings("tiny", (file,)), run)

    for decoding in ("grammar", "qpg"):
        questions = [(each.image, each.text) for each in examples]
        answers = deixis.load(run, decoding=decoding).find_many(
            questions, pose=True, parts=True, caption=True
        )
        found = [(answer.matches[0], each) for answer, each in zip(answers, examples, strict=True)]
        scores = {
            "box IoU": [match.box.iou(each.box) for match, each in found],
            "OKS": [similarity(match.pose.xy, each) for match, each in found],
            "person mask IoU": [overlap(match.parts.mask(), each.parts.mask()) for match, each in found],
            "caption word for word": [match.caption == each.captions[0] for match, each in found],
        }
        for name, values in scores.items():
            print(f"{decoding}: {name}: mean {np.mean(values):.3f}, least {min(values):.3f}")
        show(decoding, mean_iou("part mIoU", [(each, match.parts) for match, each in found]))


@app.command()
def maps(data: Path, run: Path) -> None:
    vqvae, rebuilt = read_stored_vqvae(run).float(), []
    for each in one_each(open_examples(data, "val")["rpar"]):
        codes, size = merge_parts(vqvae, each.parts.labels, each.box), each.parts.size
        rebuilt.append((each, dispense_parts(vqvae, merge_box(each.box, size), codes, size)))
    show(f"{vqvae.config.code_count} codes", mean_iou("reconstruction mIoU", rebuilt))
    counts = sum(paper.confusion(parts.labels, each.parts.labels) for each, parts in rebuilt)
    ious = counts.diagonal() / (counts.sum(0) + counts.sum(1) - counts.diagonal()).clip(min=1)
    print(", ".join(f"{part} {100 * iou:.0f}" for part, iou in zip(PARTS, ious, strict=True)))


@app.command()
def choosing(data: Path, run: Path) -> None:
    model, sets = deixis.load(run), open_examples(data, "val")
    examples = [each for each in sets["rec"] if each.group == "refcoco"]
    photos = {photo.path: photo for photo in DataFolder(data, "val").photos()}
    used = list(dict.fromkeys(each.image for each in examples))
    other = dict(zip(used, used[1:] + used[:1], strict=True))

    def ask(own: Sequence[Example], *, pose: bool, shuffled: bool) -> list[deixis.Match]:
        questions = [(other[each.image] if shuffled else each.image, each.text) for each in own]
        answers = zip(model.find_many(questions, pose=pose, batch_size=8), own, strict=True)
        return [
            answer.matches[0].resized(
                answer.picture.size, (photos[each.image].width, photos[each.image].height)
            )
            for answer, each in answers
        ]

    boxes = {
        "largest person": [
            max((each.box for each in photos[one.image].people), key=lambda box: box.area) for one in examples
        ],
        "model": [match.box for match in ask(examples, pose=False, shuffled=False)],
        "model, shuffled pictures": [match.box for match in ask(examples, pose=False, shuffled=True)],
    }
    for name, found in boxes.items():
        hits = [(each.image, paper.box_hit(box, each.box)) for box, each in zip(found, examples, strict=True)]
        show(name, mean("RefCOCO accuracy", hits))

    posed, usual = one_each(each for each in examples if each.keypoints is not None), mean_pose(data)
    matches = ask(posed, pose=True, shuffled=False)
    poses = {
        "mean pose in the model's box": [match.box[:2] + usual * match.box.xywh[2:] for match in matches],
        "model": [match.pose.xy for match in matches],
        "model, shuffled pictures": [match.pose.xy for match in ask(posed, pose=True, shuffled=True)],
    }
    scores = {name: np.array(list(map(similarity, found, posed))) for name, found in poses.items()}
    scores["model less the mean pose"] = scores["model"] - scores["mean pose in the model's box"]
    for name, values in scores.items():
        show(name, mean("mean OKS", zip((each.image for each in posed), values, strict=True)))


@app.command()
def parsing(data: Path, run: Path) -> None:
    examples = one_each(open_examples(data, "val")["rpar"])
    for name, decoding in (("autoregressive", "grammar"), ("QPG", "qpg")):
        model, found, seconds = deixis.load(run, decoding=decoding), [], []
        for each in examples:
            start = time.process_time()
            found.append((each, model.look(each.image).find(each.text, parts=True).matches[0].parts))
            seconds.append(time.process_time() - start)
        show(f"{name}, {1000 * np.median(seconds):.0f} ms of CPU an answer", mean_iou("mIoU", found))


def one_each(examples: Iterable[Example]) -> list[Example]:
    """One phrase for each person."""
    return list({(each.image, each.box): each for each in examples}.values())


def mean_pose(data: Path) -> np.ndarray:
    """(17, 2): where each joint usually is in its box, in training."""
    people = one_each(open_examples(data, "train")["rkpt"])
    places = np.stack([(each.keypoints[:, :2] - each.box[:2]) / each.box.xywh[2:] for each in people])
    return np.average(places, 0, np.stack([each.keypoints[:, [2, 2]] > 0 for each in people]))


def similarity(points: np.ndarray, truth: Example) -> float:
    return paper.keypoint_similarity(points, truth.keypoints[:, :2], truth.box)


def overlap(first: np.ndarray, second: np.ndarray) -> float:
    return (first & second).sum() / (first | second).sum()


def mean_iou(name: str, found: Sequence[tuple[Example, deixis.Parts]]) -> list[Figure]:
    counts = [(each.image, paper.confusion(parts.labels, each.parts.labels)) for each, parts in found]
    return from_counts(name, counts, paper.mean_iou)


def show(who: str, figures: Sequence[Figure]) -> None:
    for each in figures:
        print(f"{who}: {each.name} {each.value:.1f} ({each.low:.1f} to {each.high:.1f}), {each.cases} cases")


if __name__ == "__main__":
    app()
