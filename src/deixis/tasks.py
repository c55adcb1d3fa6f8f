"""The four tasks of the RefHCM paper, by which its data sets, its model and its scores are all divided."""

from typing import Literal, get_args

Task = Literal["rec", "rkpt", "rpar", "rhrc"]
TASKS: tuple[Task, ...] = get_args(Task)
"""Box, keypoints and parsing map, each from a phrase; and a caption, from a box."""
