"""RefCOCO, RefCOCO+ and RefCOCOg as they are published, and the paper's person-only sets built from them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from deixis.datasets.examples.example import Example
from deixis.datasets.readers.coco import read_coco
from deixis.errors import InputError
from deixis.io.files import located
from deixis.io.pickles import read_plain_pickle

SPLITTERS = {"refcoco": "unc", "refcoco+": "unc", "refcocog": "umd"}
"""Each set's folder, and its usual way of splitting."""

Splits = dict[str, list[Example]]


def read_refcoco(folder: Path, images: Path, splitter: str) -> Splits:
    """One example for each sentence about a person. Its id starts with COCO's for that person."""
    known = {
        instance.id: (photo, instance)
        for photo in read_coco(folder / "instances.json", images)
        for instance in photo.instances
    }
    path = folder / f"refs({splitter}).p"
    splits: Splits = defaultdict(list)
    refs = read_plain_pickle(path)
    if not isinstance(refs, list):
        raise InputError(f"{path} is not a list of references")
    for index, ref in enumerate(refs):
        with located(f"{path}, reference {index}"):
            if ref["ann_id"] not in known:
                raise InputError(f"instances.json has no annotation {ref['ann_id']}")
            if not str(ref["split"]).isalnum():  # it becomes part of a file's name
                raise InputError(f"{ref['split']!r} is not the name of a split")
            photo, person = known[ref["ann_id"]]
            if person.category == "person":
                splits[ref["split"]] += [
                    Example(
                        f"{person.id}/{said['sent_id']}",
                        photo.path,
                        person.box,
                        said["sent"],
                        area=person.area,
                    )
                    for said in ref["sentences"]
                ]
    return dict(splits)


def person_sets(root: Path, images: Path) -> Splits:
    """Each split of each set in `root`, under a name such as `refcoco+_testA`.

    RefCOCOg is split differently from the other two, so a photo that any set is scored on is left out of
    every set's training split.
    """
    sets = {
        f"{name}_{split}": examples
        for name, splitter in SPLITTERS.items()
        if (root / name).is_dir()
        for split, examples in read_refcoco(root / name, images, splitter).items()
    }
    if not sets:
        raise InputError(f"{root} has no people in a folder named {', '.join(SPLITTERS)}")
    first = next(example.image for examples in sets.values() for example in examples)
    if not Path(str(first)).is_file():
        raise InputError(f"{first} is missing; give --images the folder of COCO's train2014 pictures")
    scored = {
        each.image for name, examples in sets.items() if not name.endswith("_train") for each in examples
    }
    return {
        name: [each for each in examples if not (name.endswith("_train") and each.image in scored)]
        for name, examples in sets.items()
    }


def pose_sets(people: Splits, keypoints: Path) -> Splits:
    """Refpose, Refpose+ and Refposeg: the same phrases, for those whose keypoints COCO has labelled."""
    known = {str(person.id): person.keypoints for photo in read_coco(keypoints) for person in photo.people}

    def posed(examples: list[Example]) -> Iterator[Example]:
        for example in examples:
            if (points := known.get(example.id.partition("/")[0])) is not None:
                yield replace(example, keypoints=points)

    sets = {name.replace("refcoco", "refpose"): list(posed(examples)) for name, examples in people.items()}
    if not any(sets.values()):
        raise InputError(f"{keypoints} has keypoints for none of them; give person_keypoints_train2014.json")
    return sets
