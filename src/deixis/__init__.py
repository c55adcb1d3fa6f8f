"""Work out who or what someone means in a photo or video.

>>> scene = deixis.load().look("team.jpg")
>>> scene.find("the woman in red on the left", pose=True).matches
"""

from deixis import export
from deixis.errors import DeixisError, InputError, ModelError
from deixis.geometry import Box
from deixis.models import Model, Scene, load
from deixis.pointing.results import ClipAnswer, Gesture, Moment, Parse, PointAnswer
from deixis.results import Answer, FrameAnswer, Match, Parts, Pose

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
    "PointAnswer",
    "Pose",
    "Scene",
    "export",
    "load",
]
