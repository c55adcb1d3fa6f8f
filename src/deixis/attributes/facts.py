"""Facts about one person, each given only where the evidence is good. None is about who they are."""

from collections.abc import Set

import numpy as np

from deixis.anatomy import GARMENTS, HEAD, JOINT, PART_GROUPS, SHOULDERS
from deixis.attributes.colours import HAIR, SHADES
from deixis.attributes.describer import Describer
from deixis.attributes.holding import thing_held
from deixis.attributes.wardrobe import GROUP, Wardrobe
from deixis.geometry import Floats
from deixis.perception import Body, Perception
from deixis.perception.outfits import outfit_of
from deixis.results import Pose

UNKNOWN_COLOUR = "unknown"
"""The value for a garment that is surely there, but has no one colour."""

# Each garment's least share of the person, and the least confidence at which it is named: about nine in ten
# are then right, on clothing photos that the body network has not seen.
_GARMENTS = {
    "coat": (0.12, 0.6),
    "dress": (0.2, 0.7),
    "upper_clothes": (0.08, 0.6),
    "pants": (0.06, 0.7),
    "skirt": (0.06, 0.8),
    "hat": (0.008, 0.7),
    "sunglasses": (0.002, 0.7),
    "scarf": (0.02, 0.7),
    "glove": (0.004, 0.85),
    "shoes": (0.012, 0.8),
}
_COLOUR_VOTES = 0.38
_LEAST_HEIGHT = 40  # pixels; below that, clothes are a guess
_LEAST_COLOUR_PIXELS = 60


def attributes_of(perception: Perception, body: Body, describer: Describer) -> dict[str, str]:
    """Garments with their colours, then any of `hair`, `posture` and `holding`, then `position`."""
    facts: dict[str, str | None] = {}
    if max(body.box.width, body.box.height) >= _LEAST_HEIGHT:
        wardrobe = Wardrobe.of(perception.picture, body)
        facts |= garments_of(wardrobe, outfit_of(body.parts), body.box.area / 2)
        (embeddings,) = perception.embed_people([body.box])
        tops = [top for top in PART_GROUPS["top"] if top in facts]
        if tops:  # the encoder is asked about the one that shows most
            main = max(tops, key=lambda top: wardrobe.share[GROUP[top]])
            colour, probability = describer.top_colour(
                embeddings, wardrobe.shades[GROUP["top" if len(tops) == 1 else main]]
            )
            facts[main] = colour if probability >= _COLOUR_VOTES else UNKNOWN_COLOUR
        if not describer.wears_glasses(embeddings):
            facts["sunglasses"] = None
        facts["hair"] = _hair(wardrobe, body)
        facts["posture"] = posture_of(body.pose)
        facts["holding"] = thing_held(perception, body)
    facts["position"] = ("left", "middle", "right")[
        np.digitize(body.box.centre[0] / perception.picture.width, (0.38, 0.62))
    ]
    return {name: value for name, value in facts.items() if value}


def garments_of(wardrobe: Wardrobe, outfit: Set[str], person_pixels: float) -> dict[str, str]:
    def colour(group: str) -> str:
        name, votes = wardrobe.colour(group)
        enough = wardrobe.share[GROUP[group]] * person_pixels >= _LEAST_COLOUR_PIXELS
        return name if enough and votes >= _COLOUR_VOTES else UNKNOWN_COLOUR

    def worn(group: str, least_share: float, least_confidence: float) -> bool:
        return bool(
            wardrobe.share[GROUP[group]] >= least_share
            and wardrobe.confidence[GROUP[group]] >= least_confidence
        )

    possible = _GARMENTS.keys() - (set(GARMENTS) - outfit)  # so that the caption agrees with the part map
    garments = {
        group: colour(group)
        for group, least in _GARMENTS.items()
        if group in possible and worn(group, *least)
    }
    if not garments.keys() & {"coat", "dress"} and worn("top", 0.12, 0.7):
        garments["upper_clothes"] = colour("top")  # sure of clothing there, if not of its kind
    return garments


def posture_of(pose: Pose) -> str | None:
    """`standing`, `sitting` or `lying`, from the slopes of the trunk, thighs and shins."""

    def segments(upper: str, lower: str) -> Floats:
        ends = [(JOINT[f"{side}_{upper}"], JOINT[f"{side}_{lower}"]) for side in ("left", "right")]
        return np.array([pose.xy[b] - pose.xy[a] for a, b in ends if pose.seen[a] and pose.seen[b]]).reshape(
            -1, 2
        )

    trunks, thighs, shins = segments("shoulder", "hip"), segments("hip", "knee"), segments("knee", "ankle")
    if not len(trunks) or not len(thighs):
        return None
    trunk = trunks.mean(0)
    length = max(float(np.hypot(*trunk)), 1e-6)
    upright, drops = trunk[1] / length, thighs[:, 1] / length  # a standing thigh drops about 0.75 trunks
    if abs(upright) < 0.35 and (np.abs(drops) < 0.3).all() and (thighs[:, 0] * trunk[0] > 0).all():
        return "lying"
    if upright > 0.8 and (drops < 0.25).all():
        return "sitting"
    slopes = np.vstack([thighs, shins])
    if (
        upright > 0.93
        and len(thighs) == 2
        and (drops > 0.55).all()
        and (np.abs(slopes[:, 0]) < 0.45 * slopes[:, 1]).all()
    ):
        return "standing"
    return None


def _hair(wardrobe: Wardrobe, body: Body) -> str | None:
    hair, hat = (wardrobe.share[GROUP[group]] for group in ("hair", "hat"))
    too_little = hair < max(0.012, 2 * hat) or hair * body.box.area / 2 < 2 * _LEAST_COLOUR_PIXELS
    if too_little or wardrobe.confidence[GROUP["hair"]] < 0.85:
        return None
    shades = wardrobe.shades[GROUP["hair"]]
    shares = {
        name: shades[[SHADES.index(shade) for shade in members]].sum() for name, members in HAIR.items()
    }
    colour = next((name for name, share in shares.items() if share > 0.55), "")
    return f"{'long' if _reaches_the_shoulders(body) else ''} {colour}".strip() or None


def _reaches_the_shoulders(body: Body) -> bool:
    """Whether a good share of the hair hangs at least most of the way from the head to the shoulders."""
    pose = body.pose
    head, shoulders = (pose.xy[joints][pose.seen[joints]] for joints in (HEAD, SHOULDERS))
    if not len(head) or not len(shoulders):
        return False
    top, (across, drop) = head[:, 1].mean(), shoulders.mean(0) - head.mean(0)
    if drop <= abs(across):  # bent over or lying, so even short hair is level with the shoulders
        return False
    heights = body.parts.points[body.parts.probability_of("hair") > 0.5, 1]
    return bool(np.count_nonzero(heights > top + 0.7 * drop) > 0.15 * len(heights))
