import numpy as np
import pytest
from PIL import ImageColor

from deixis import Box, Pose
from deixis.anatomy import JOINT
from deixis.attributes.captions import caption_of
from deixis.attributes.colours import SHADES, name_colour, shades_of
from deixis.attributes.facts import posture_of
from deixis.grounding.referring import counted_phrases


@pytest.mark.parametrize(
    ("css", "name"),
    [("black", "black"), ("dimgray", "grey"), ("gainsboro", "white"), ("firebrick", "red"),
     ("darkorange", "orange"), ("gold", "yellow"), ("forestgreen", "green"), ("navy", "blue"),
     ("skyblue", "blue"), ("indigo", "purple"), ("hotpink", "pink"), ("saddlebrown", "brown"),
     ("tan", "beige")],
)  # fmt: skip
def test_colour_names(css, name):
    shade = shades_of(np.array(ImageColor.getrgb(css), np.uint8))
    assert name_colour(np.eye(len(SHADES))[shade])[0] == name


@pytest.mark.parametrize(
    ("attributes", "caption"),
    [
        ({"position": "middle"}, "A person in the middle."),
        ({"upper_clothes": "unknown", "position": "left", "posture": "lying"},
         "A person lying down on the left."),
        (
            {"hair": "long dark", "coat": "orange", "pants": "blue", "hat": "unknown", "posture": "standing",
             "holding": "a kite", "position": "right"},
            "A person with long dark hair wearing an orange coat, blue pants and a hat, "
            "standing on the right, holding a kite.",
        ),
    ],
)  # fmt: skip
def test_captions_say_only_what_is_known(attributes, caption):
    assert caption_of(attributes) == caption


@pytest.mark.parametrize(
    ("joints", "posture"),
    [
        ({"shoulder": (0, 0), "hip": (0, 50), "knee": (0, 90), "ankle": (0, 130)}, "standing"),
        ({"shoulder": (0, 0), "hip": (0, 50), "knee": (40, 52), "ankle": (40, 90)}, "sitting"),
        ({"shoulder": (0, 0), "hip": (50, 2), "knee": (90, 3), "ankle": (130, 4)}, "lying"),
        ({"shoulder": (0, 0), "hip": (0, 50)}, None),  # no legs in view
        ({"shoulder": (30, 0), "hip": (0, 40), "knee": (25, 65), "ankle": (-10, 80)}, None),  # running
    ],
)
def test_posture(joints, posture):
    keypoints = np.zeros((17, 3))
    for name, place in joints.items():
        keypoints[[JOINT[f"left_{name}"], JOINT[f"right_{name}"]]] = *place, 1
    assert posture_of(Pose(keypoints)) == posture


def test_counting_gives_everyone_a_phrase_of_their_own():
    row = [Box(x, 0, x + 1, 5) for x in range(25)]
    phrases = [next(counted_phrases(box, [other for other in row if other != box])) for box in row]
    assert len(set(phrases)) == 25
    assert phrases[1] == "the second person from the left"
    assert phrases[11] == "the twelfth person from the left"
    assert phrases[12] == "the 13th person from the left"
    assert phrases[-1] == "the rightmost person"
