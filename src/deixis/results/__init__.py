"""What every model answers with: frozen values, in pixels of the upright picture and in seconds."""

from deixis.results.answers import ANSWER_VERSION, REASONS, Answer, FrameAnswer, Reason
from deixis.results.gestures import Gesture, Point, Ray
from deixis.results.matches import SEEN, SURE, Match, Pose
from deixis.results.parses import Parse, Relation
from deixis.results.pointing import ClipAnswer, Moment, PointAnswer, Pointed
from deixis.results.regions import Mask, Parts, overlaid
from deixis.results.requests import Details

__all__ = [
    "ANSWER_VERSION",
    "REASONS",
    "SEEN",
    "SURE",
    "Answer",
    "ClipAnswer",
    "Details",
    "FrameAnswer",
    "Gesture",
    "Mask",
    "Match",
    "Moment",
    "Parse",
    "Parts",
    "Point",
    "PointAnswer",
    "Pointed",
    "Pose",
    "Ray",
    "Reason",
    "Relation",
    "overlaid",
]
