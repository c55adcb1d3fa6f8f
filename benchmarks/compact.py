"""The default model's time and memory on real photos.

    python benchmarks/compact.py DATA

DATA is a data folder. Every third of its `val` photos with phrases is asked its first two. As in use,
words that earlier phrases held are not embedded again. Time grows with the number of people, so the spread
is given beside the median.
"""

import sys
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import torch
from unit import cpu_name, peak_memory, seconds, unit

import deixis
from deixis.datasets.folder import DataFolder
from deixis.models.hardware import fastest_dtype
from deixis.samples import DEMO_PHRASE, TWO_PEOPLE


def ask(model, image, first, second):
    """Seconds from the file to a whole answer, and for another phrase's box on the same scene."""
    scenes = []

    def whole():
        scenes.append(model.look(image))
        scenes[0].find(first, pose=True, parts=True, caption=True, best=True)

    return seconds(whole, repeats=1), seconds(partial(scenes[0].find, second), repeats=1)


def main(data):
    phrases = defaultdict(list)
    for reference in DataFolder(data, "val").references():
        phrases[reference.image].append(reference.text)
    questions = [(image, *texts[:2]) for image, texts in phrases.items() if len(texts) > 1][::3]

    model = deixis.load(device="cpu")
    ask(model, TWO_PEOPLE, DEMO_PHRASE, "the woman")  # warm
    before = unit()
    times = np.array([ask(model, *question) for question in questions])
    m = min(before, unit())  # a slow moment would flatter every figure
    times /= m
    dtype = fastest_dtype(torch.device("cpu"))
    print(f"{cpu_name()}, {torch.get_num_threads()} threads, {dtype}, M = {m:.3f} s, {len(times)} photos")
    for name, column in zip(("whole answer", "second phrase"), times.T, strict=True):
        low, median, high = np.percentile(column, (10, 50, 90))
        print(f"{name}: {median:.2f} M (10th to 90th percentile: {low:.2f} to {high:.2f})")
    print(f"peak memory: {peak_memory():.2f} GB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
