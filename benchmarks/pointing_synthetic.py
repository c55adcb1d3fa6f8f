"""Train small YouRefIt networks on synthetic scenes, and score them on unseen ones.

    python benchmarks/pointing_synthetic.py RUNS [NAME...]

Runs that RUNS already holds are only scored. The figures are cartoons, so the generator supplies their
joints in place of the body network; everything after that goes through the public interface.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from deixis.datasets.readers.pointing import LabelledSegment
from deixis.datasets.synthetic.pointing_scenes import SIDE, make_clip, make_still
from deixis.evaluation.metrics.pointing import Attempt
from deixis.evaluation.pointing import PointingScores, score_video
from deixis.evaluation.pointing_plot import plot_roc
from deixis.media.video import Frame
from deixis.models.yourefit.locator import Locator
from deixis.models.yourefit.model import YouRefIt
from deixis.models.yourefit.modeling.architecture import choose_architecture
from deixis.models.yourefit.people import PoseSource
from deixis.models.yourefit.storage import load_network
from deixis.runtime.folders import read_manifest
from deixis.training.yourefit.recipe import Recipe, train_yourefit

STILL_RUNS = ("full", "resc-inpaint", "no-language")
VIDEO_RUNS = ("frame", "convlstm", "transformer")
STILLS, CLIPS = 1000, 150
TEST_SEED = 2021  # training draws from seeds of three numbers, so it never meets these scenes


class KnownPeople:
    """Answers with the generator's joints for the pictures that it has been told of."""

    def __init__(self):
        self.poses = {}

    def tell(self, act):
        self.poses = {shot.picture.tobytes(): shot.poses for shot in act.shots}

    def read(self, picture):
        return PoseSource(picture, self.poses[picture.tobytes()])


def recipe(name, runs):
    if name == "full":
        return Recipe(
            choose_architecture("small", name), None, steps=2500, saliency_steps=2000, batch_size=16
        )
    if name in STILL_RUNS:
        architecture = choose_architecture("small", name)
        start = runs / "full" if architecture.saliency else None  # for its saliency network alone
        return Recipe(architecture, None, start=start, steps=2500, batch_size=16)
    return Recipe(
        choose_architecture("small", "full", name), None, start=runs / "full", steps=600, batch_size=16
    )


def score_stills(model):
    scores = PointingScores()
    for index in range(STILLS):
        act = make_still(
            np.random.default_rng([TEST_SEED, index]), figure=not model.locator.architecture.inpaint
        )
        model.people.tell(act)
        (shot,) = act.shots
        box = model.look(shot.picture).point(act.text, best=True).matches[0].box
        scores.stills.append(Attempt.of(box, shot.box, (SIDE, SIDE)))
    return scores


def score_clips(model):
    scores = PointingScores()
    for index in range(CLIPS):
        act = make_clip(np.random.default_rng([TEST_SEED + 1, index]))
        model.people.tell(act)
        boxes = {number: shot.box for number, shot in enumerate(act.shots) if shot.box}
        segment = LabelledSegment(str(index), Path(), act.text, None, ((min(boxes), max(boxes)),), boxes)
        frames = (Frame(number, number / 5, shot.picture) for number, shot in enumerate(act.shots))
        score_video(model, frames, [segment], scores)
    return scores


def main(runs, names):
    curves = {}
    for name in names:
        if read_manifest(runs / name) is None:
            train_yourefit(recipe(name, runs), runs / name, device="cpu")
        model = YouRefIt(name, Locator(load_network(runs / name), torch.device("cpu")), KnownPeople())
        if name in STILL_RUNS:
            print(name, score_stills(model).to_dict()["stills"]["all"], flush=True)
        else:
            scores = score_clips(model)
            report, curves[name] = scores.to_dict(), scores.roc
            print(name, report["canonical_boxes"]["all"], report["canonical_frames"], flush=True)
    if curves:
        plot_roc(curves, runs / "roc.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or (*STILL_RUNS, *VIDEO_RUNS))
