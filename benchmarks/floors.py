"""Accuracy floors, as a guard on any change. It takes a few minutes, and fails if a figure is too low.

    python benchmarks/floors.py DATA [MODEL]

Nothing is trained on these sets. They are there to catch a loss, so choose between designs on `train`.
"""

import sys
from pathlib import Path

import deixis
from deixis.datasets.readers.mot import read_truth
from deixis.datasets.readers.pointing import PointingData, read_pointing
from deixis.evaluation import suite
from deixis.evaluation.pointing import score_model
from deixis.evaluation.tracking import follow_everyone, percentages

# Each lies about two points under what was measured, since another kind of CPU moves a few answers.
FLOORS = {
    ("natural", "exactly the people meant"): 80,
    ("everyday", "exactly the people meant"): 55,
    ("everyone", "recall: tall"): 89,
    ("everyone", "recall: small"): 54,
    ("everyone", "precision: all"): 71,
    ("pointing", "stills"): 92,
    ("tracking", "idf1"): 52,
}
CLIP = "TUD-Campus"


def measure(model: deixis.Model, data: Path) -> dict[tuple[str, str], float]:
    benchmarks = suite.build(data, "val", ["natural", "everyday", "everyone"], Path())
    figures, _ = suite.score(benchmarks, suite.ask(model, suite.requests_of(benchmarks.values())))
    measured = {(name, each.name): each.value for name, own in figures.items() for each in own}
    stills = score_model(model, PointingData(read_pointing(data / "pointing", "test").stills))
    measured["pointing", "stills"] = stills.to_dict()["stills"]["all"]["0.5"]
    video = data / "video" / f"{CLIP}.mp4"
    counts = follow_everyone(model, video, read_truth(video.with_suffix(".txt")))
    return measured | {("tracking", "idf1"): percentages(counts)["idf1"]}


if __name__ == "__main__":
    measured = measure(deixis.load(*sys.argv[2:]), Path(sys.argv[1]))
    for (group, name), value in measured.items():
        floor = FLOORS.get((group, name))
        verdict = "" if floor is None else f"{'ok' if value >= floor else 'UNDER'} (floor {floor})"
        print(f"{group:10}{name:45}{value:6.1f}  {verdict}")
    sys.exit(any(measured[key] < floor for key, floor in FLOORS.items()))
