"""What networks make of a picture, in types that belong to none of them.

Tasks ask a `Perception` for what they need, and so never meet a backend. Importing this package does not
import torch.
"""

from deixis.perception.appearance import Encoder, Lettering, TextReader
from deixis.perception.bodies import Body, BodyModel, PartMap, PoseModel, Quality, Segmenter
from deixis.perception.cache import Networks, Perception, PersonDetector
from deixis.perception.detections import LIKELY, Candidates, Detections, Detector
from deixis.perception.identity import Appearance, AppearanceModel
from deixis.perception.outlines import Outliner
from deixis.perception.people import People

__all__ = [
    "LIKELY",
    "Appearance",
    "AppearanceModel",
    "Body",
    "BodyModel",
    "Candidates",
    "Detections",
    "Detector",
    "Encoder",
    "Lettering",
    "Networks",
    "Outliner",
    "PartMap",
    "People",
    "Perception",
    "PersonDetector",
    "PoseModel",
    "Quality",
    "Segmenter",
    "TextReader",
]
