"""Mergers and dispensers for coordinates, regions and keypoints (the paper's equations 7 to 9)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from deixis.anatomy import JOINT, JOINTS
from deixis.geometry import Box, Floats
from deixis.models.refhcm.tokens.vocabulary import BINS, BOS, EOS, UNK, TextCodec, Tokens

Size = tuple[int, int]
"""A picture's width and height."""

BOX_LENGTH = 4
LAST_BIN = len(BINS) - 1

_SIDE = np.float32(512)


def merge_points(points: ArrayLike, size: Size) -> Tokens:
    """Pixels x, y, x, y... to one bin each; UNK for a value outside the picture."""
    # Float32, by way of a 512-pixel picture: the order in which the training data's ties were rounded.
    scaled = np.asarray(points, np.float32).reshape(-1, 2) * (512 / np.array(size)).astype(np.float32)
    bins = np.rint(scaled / _SIDE * np.float32(LAST_BIN)).ravel().tolist()
    return tuple(BINS[int(value)] if 0 <= value <= LAST_BIN else UNK for value in bins)


def dispense_points(tokens: Sequence[int], size: Size) -> Floats:
    """Bins to (n, 2) pixels."""
    return np.asarray((np.reshape(tokens, (-1, 2)) - BINS.start) / LAST_BIN * size)


def merge_box(box: Box, size: Size) -> Tokens:
    """The bins of a box's part inside the picture, at least one bin wide and high."""
    x1, y1, x2, y2 = merge_points(box.clipped(*size), size)
    x1, y1 = min(x1, BINS[-2]), min(y1, BINS[-2])
    return x1, y1, max(x2, x1 + 1), max(y2, y1 + 1)


def dispense_box(tokens: Sequence[int], size: Size) -> Box:
    """The box that four tokens stand for. Corners in the wrong order give a box with no area."""
    x1, y1, x2, y2 = Box(*dispense_points(tokens, size).ravel()).clipped(*size)
    return Box(min(x1, x2), min(y1, y2), x2, y2)


def merge_keypoints(text: TextCodec, box: Tokens, keypoints: ArrayLike, size: Size) -> Tokens:
    """RKpt's sequence for (17, 2) pixels, where (0, 0) marks a joint with no label.

    The box comes first, which is the Location-Context Restriction; then name, x and y of each joint.
    """
    tokens = box
    for name, point in zip(text.joint_names, np.reshape(keypoints, (len(JOINTS), 2)), strict=True):
        if point.max() != 0:
            tokens += name + merge_points(point, size)
    return tokens


@dataclass(frozen=True)
class KeypointPlaces:
    """Where in a keypoint sequence each value stands. None is a coordinate that the sequence lacks."""

    box: list[int | None]
    names: dict[int, list[int]]
    """By joint, for those that are named."""
    points: dict[int, list[int | None]]


def locate_keypoints(text: TextCodec, tokens: Tokens) -> KeypointPlaces:
    """Pair names with bins by counting, as the authors do.

    That is exact for a well-formed sequence. In any other, a missing or surplus bin shifts the rest.
    """
    bins: list[int | None] = []
    names: list[list[int]] = []
    for place, token in enumerate(tokens):
        if token in BINS:
            bins.append(place)
        elif token not in (BOS, EOS):
            if not names or text.decode([token]).startswith(" "):
                names.append([])
            names[-1].append(place)
    bins[:0] = [None] * (BOX_LENGTH + 2 * len(names) - len(bins))

    places = KeypointPlaces(bins[:BOX_LENGTH], {}, {})
    for count, name in enumerate(names):
        joint = JOINT.get(text.decode(tokens[place] for place in name).strip())
        if joint is not None:
            places.names[joint] = name
            places.points[joint] = bins[BOX_LENGTH + 2 * count :][:2]
    return places


def bins_at(tokens: Tokens, places: Sequence[int | None]) -> Tokens:
    return tuple(BINS[0] if place is None else tokens[place] for place in places)


def dispense_keypoints(tokens: Tokens, places: KeypointPlaces, size: Size) -> Floats:
    """(17, 2) pixels; (0, 0) for a joint that is not named."""
    points = [bins_at(tokens, places.points.get(joint, (None, None))) for joint in range(len(JOINTS))]
    return dispense_points([token for point in points for token in point], size)
