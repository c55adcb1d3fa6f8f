"""YouRefIt's official layout. Its labels are pickles, which are read without running anything."""

from collections.abc import Iterator
from pathlib import Path

from deixis.errors import InputError
from deixis.geometry import Box
from deixis.io.files import located, read_lines
from deixis.io.pickles import StoredArray, read_plain_pickle

_SPLITS = ("train", "test")


def read_yourefit(folder: Path, split: str) -> Iterator[tuple[str, Path, str, Box]]:
    """Yield each reference's id, picture, sentence and box.

    The boxes come from the pickles. The authors' index files repeat them, but some at the wrong scale.
    """
    if split not in _SPLITS:
        raise InputError(f"YouRefIt has no split {split!r}, only train and test")
    for _, line in read_lines(folder / f"{split}_id.txt"):
        name = line.strip()
        path = folder / "pickle" / f"{name}.p"
        labels = read_plain_pickle(path)
        with located(str(path)):
            corners = labels["bbox"].values() if isinstance(labels["bbox"], StoredArray) else labels["bbox"]
            yield name, folder / "images" / f"{name}.jpg", str(labels["anno_sentence"]), Box.of(corners)
