"""How often the `phrase` that describes someone finds that person again, and nobody else.

    python benchmarks/phrases_back.py DATA [--split val] [--every 4]

It takes the photos in which the model finds at least two people.
"""

import argparse
from pathlib import Path

import deixis
from deixis.datasets.folder import DataFolder
from deixis.evaluation.metrics.intervals import mean
from deixis.progress import tracked


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="val")
    parser.add_argument("--every", type=int, default=4)
    options = parser.parse_args()
    model, outcomes = deixis.load(), []
    for photo in tracked(DataFolder(options.data, options.split).photos()[:: options.every], "photos"):
        scene = model.look(photo.path)
        if len(scene.find("everyone").matches) > 1:
            for match in scene.describe().matches:
                outcomes.append(
                    (photo.id, [each.box for each in scene.find(match.phrase).matches] == [match.box])
                )
    print(*mean("the phrase finds its person", outcomes))


if __name__ == "__main__":
    main()
