"""Ultralytics' pose labels: a text file for each picture, with a row for each person."""

import numpy as np

from deixis.anatomy import JOINTS, MIRRORED_JOINTS
from deixis.export.needs import poses_of
from deixis.results import Answer

DATA_YAML = f"""\
# Model-labelled. The pictures are in images/ and the labels in labels/, beside this file.
train: images
val: images
names:
  0: person
kpt_shape: [{len(JOINTS)}, 3]
flip_idx: {list(MIRRORED_JOINTS)}
"""


def to_yolo(answer: Answer) -> str:
    """Class, the box's centre and size, then x, y and visibility, as fractions. Unseen joints are 0 0 0."""
    size, rows = (answer.width, answer.height), []
    for match, pose in zip(answer.matches, poses_of(answer), strict=True):
        box, xy = match.box.clipped(*size), pose.xy / size
        shown = pose.seen & ((xy >= 0) & (xy <= 1)).all(1)
        joints = np.where(shown[:, None], np.column_stack([xy, np.full(len(xy), 2)]), 0)
        values = [0, *np.divide((*box.centre, box.width, box.height), size * 2), *joints.flat]
        rows.append(" ".join(f"{value:.6f}".rstrip("0").rstrip(".") for value in values) + "\n")
    return "".join(rows)
