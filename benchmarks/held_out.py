"""The body network on the training photos that it never learned from, to see what goes wrong.

    python benchmarks/held_out.py DATA REPORT [--model RUN] [--set keypoints ccp]

REPORT gets the scores, and a page of each set's 50 worst cases.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import deixis
from deixis.datasets.folder import DataFolder, is_held_out
from deixis.evaluation import suite
from deixis.evaluation.report import Scores, write_report
from deixis.training.compact.body import people as body_examples

SETS = ("keypoints", "ccp", "outlines", "sides")


@dataclass(frozen=True)
class HeldOut(DataFolder):
    def photos(self):
        kept = (each for each in super().photos() if is_held_out(each.path, body_examples.HELD_OUT_PERCENT))
        return [
            replace(each, source_split=None) for each in kept
        ]  # no other tool is compared, so all may count

    def clothing(self):
        return [
            each for each in super().clothing() if is_held_out(each.image, body_examples.HELD_OUT_PERCENT)
        ]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("report", type=Path)
    parser.add_argument("--model", default="compact")
    parser.add_argument("--set", nargs="+", choices=SETS, default=SETS[:2])
    options = parser.parse_args()
    scratch = TemporaryDirectory()
    benchmarks = {
        name: suite.folder_sets(Path(scratch.name))[name](HeldOut(options.data, "train"))
        for name in options.set
    }
    answers = suite.ask(deixis.load(options.model), suite.requests_of(benchmarks.values()))
    scores = Scores(options.model, "held-out train", *suite.score(benchmarks, answers))
    for figure in (figure for figures in scores.figures.values() for figure in figures):
        print(
            f"{figure.name}: {figure.value:.1f} ({figure.low:.1f} to {figure.high:.1f}), {figure.cases} cases"
        )
    write_report(options.report, scores, benchmarks, answers, worst=50)


if __name__ == "__main__":
    main()
