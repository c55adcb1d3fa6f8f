"""Work out who or what someone means in a photo or video.

>>> scene = deixis.load().look("team.jpg")
>>> scene.find("the woman in red on the left", pose=True).matches
"""

from deixis import export
from deixis.errors import DeixisError, InputError, ModelError
from deixis.geometry import Box
from deixis.models import Model, Pipeline, Scene, load
from deixis.results import (
    Answer,
    ClipAnswer,
    FrameAnswer,
    Gesture,
    Match,
    Moment,
    Parse,
    Parts,
    PointAnswer,
    Pose,
)

__all__ = [
    "Answer",
    "Box",
    "ClipAnswer",
    "DeixisError",
    "FrameAnswer",
    "Gesture",
    "InputError",
    "Match",
    "Model",
    "ModelError",
    "Moment",
    "Parse",
    "Parts",
    "Pipeline",
    "PointAnswer",
    "Pose",
    "Scene",
    "export",
    "load",
]
