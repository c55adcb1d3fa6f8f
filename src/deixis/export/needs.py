"""What a format needs of an answer. A missing piece is an error, never an empty result."""

from deixis.errors import InputError
from deixis.results import Answer, Parts, Pose


def poses_of(answer: Answer) -> list[Pose]:
    poses = [match.pose for match in answer.matches if match.pose]
    if len(poses) < len(answer.matches):
        raise InputError("this export needs poses: ask with pose=True")
    return poses


def parts_of(answer: Answer) -> list[Parts]:
    parts = [match.parts for match in answer.matches if match.parts]
    if len(parts) < len(answer.matches):
        raise InputError("this export needs part maps: ask with parts=True")
    return parts
