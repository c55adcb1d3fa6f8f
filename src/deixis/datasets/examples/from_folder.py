"""A data folder as examples of RefHCM's four tasks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from deixis.datasets.examples.example import Example, Examples, Lazy, TaskSets, by_task
from deixis.datasets.examples.model_labels import ModelLabels
from deixis.datasets.folder import DataFolder
from deixis.datasets.readers.coco import Photo
from deixis.datasets.readers.label_maps import wearer_box
from deixis.datasets.synthetic.places import place_phrases
from deixis.geometry import Box, pairwise_iou
from deixis.tasks import Task

BY_RULE = "by rule"
"""The group of the phrases that `places` makes."""

_SAME_BOX = 0.9  # IoU: a phrase's box is its annotation's, give or take rounding


def folder_examples(data: DataFolder) -> TaskSets:
    """Part maps and captions are model-labelled, for those who have human phrases.

    Training also gets phrases made by rule for everyone else, and the wearers in the clothing photos.
    """
    photos = data.photos()
    spoken = list(_spoken(data, photos))
    ruled, wearers = (list(by_place(photos)), list(_wearers(data))) if data.split == "train" else ([], [])
    people = list({(example.image, example.box): example for example in spoken or ruled}.values())
    boxes: dict[object, list[Box]] = defaultdict(list)
    for example in people:
        boxes[example.image].append(example.box)

    labeller = _Labeller(ModelLabels(), boxes)
    sets: dict[Task, Examples] = dict(by_task(spoken + ruled))
    sets["rpar"] = Lazy((spoken or ruled) + wearers, labeller.with_parts)
    sets["rhrc"] = Lazy(people, labeller.with_caption)
    return {task: own for task, own in sets.items() if len(own)}


def by_place(photos: Sequence[Photo]) -> Iterator[Example]:
    for photo in photos:
        people = photo.people
        if not any(each.crowd and each.category == "person" for each in photo.instances):
            for index, text in place_phrases([person.box for person in people]):
                person = people[index]
                name = f"{person.id}/{text}"
                yield Example(
                    name, photo.path, person.box, text, person.keypoints, person.area, group=BY_RULE
                )


def _spoken(data: DataFolder, photos: Sequence[Photo]) -> Iterator[Example]:
    people = {photo.path: photo.people for photo in photos}
    for index, reference in enumerate(data.references()):
        assert reference.box is not None
        example = Example(str(index), reference.image, reference.box, reference.text, group=reference.group)
        known = people.get(reference.image, [])
        overlaps = pairwise_iou(reference.box, [person.box for person in known])[0]
        if overlaps.max(initial=0) >= _SAME_BOX:
            person = known[overlaps.argmax()]
            example = replace(example, keypoints=person.keypoints, area=person.area)
        yield example


def _wearers(data: DataFolder) -> Iterator[Example]:
    classes = data.clothing_classes()
    for photo in data.clothing():
        if box := wearer_box(photo.labels(), classes):
            yield Example(f"ccp/{photo.image.stem}", photo.image, box, "the person in front", group=BY_RULE)


@dataclass(frozen=True)
class _Labeller:
    labels: ModelLabels
    boxes: dict[object, list[Box]]
    """Everyone in each picture who will need a caption."""

    def with_parts(self, example: Example) -> Example:
        assert isinstance(example.image, Path)
        return replace(
            example, parts=self.labels.parts(example.image, example.box), model_labelled=("parts",)
        )

    def with_caption(self, example: Example) -> Example:
        assert isinstance(example.image, Path)
        caption = self.labels.caption(example.image, example.box, self.boxes[example.image])
        return replace(example, captions=(caption,), group=None, model_labelled=("captions",))
