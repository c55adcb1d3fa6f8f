"""Work out who or what someone means in a photo or video.

>>> scene = deixis.load().look("team.jpg")
>>> scene.find("the woman in red on the left", pose=True).matches
"""

from deixis.errors import DeixisError, InputError, ModelError
from deixis.geometry import Box
from deixis.models import Model, Scene, load
from deixis.results import Answer, Match, Parts, Pose

__all__ = [
    "Answer",
    "Box",
    "DeixisError",
    "InputError",
    "Match",
    "Model",
    "ModelError",
    "Parts",
    "Pose",
    "Scene",
    "load",
]
