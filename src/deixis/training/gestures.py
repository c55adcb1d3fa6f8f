"""Fit the judge of whether an arm points. Everyday photos give the negatives, and nothing gives positives.

For the arm, positives are the same people with one arm posed to point. For the encoder's probes, a pointing
hand is taken to differ from the others as the words for it do, and the negatives say along which directions
hands differ anyway: it is linear discriminant analysis, with the difference of means taken from text.
"""

from random import Random

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import logit
from torch import nn

from deixis.anatomy import JOINT
from deixis.datasets.folder import DataFolder
from deixis.evaluation.pointing import has_a_large_person
from deixis.geometry import Floats
from deixis.media.images import read_image
from deixis.perception import Networks, Perception
from deixis.pointing.gesture.arms import SIDES, torso_length
from deixis.pointing.gesture.judge import arm_features, close_ups, evidence, worth_a_look
from deixis.pointing.gesture.reading import BodyBoxes, arms_in
from deixis.progress import tracked
from deixis.results import Pose

_UPPER_ARM, _FOREARM = 0.58, 0.5  # in torsos
_COPIES, _STEPS, _BATCH, _HIDDEN = 6, 3000, 512, 64
_JITTER = 0.04  # torsos


_CONTRASTS = (  # for each probe: words for pointing, and for its rivals
    (
        "a hand pointing with the index finger; a finger pointing at something; a pointing hand; "
        "a pointing gesture; an index finger pointing down; a finger pointing to the left; "
        "a finger pointing to the right; a person pointing a finger; a hand with one finger extended",
        "a hand holding an object; a hand holding a phone; a hand holding food; a hand gripping a handle; "
        "a waving open hand; a closed fist; a hand resting; a relaxed hand; a hand",
    ),
    (
        "a person pointing at something; a person pointing with a finger; a person pointing to the side; "
        "someone showing where something is by pointing; a person pointing down at an object",
        "a person; a person holding something; a person waving; a person eating; a person playing a sport; "
        "a person using a phone; a person reaching for something; a person standing",
    ),
)
_PHOTOS, _MOST_PEOPLE = 900, 4
_SHRINKAGE = 10  # times the mean variance
_FALSE_ALARMS = 7  # percent of everyday photos


def fit_looks(data: DataFolder, networks: Networks) -> dict[str, Floats]:
    """The probes, and the bar that few everyday photos pass. The arm's network must be in place already."""
    photos = [
        photo for photo in data.photos() if has_a_large_person(photo) and len(photo.people) <= _MOST_PEOPLE
    ]
    Random(0).shuffle(photos)
    photos, arms = photos[:_PHOTOS], []
    for number, photo in enumerate(tracked(photos, "looking at hands")):
        perception = Perception(networks, read_image(photo.path), thorough=False)
        boxes = BodyBoxes.detect(perception, _MOST_PEOPLE - 1)
        arms += [
            (number, gesture, close_ups(perception, gesture, hand))
            for gesture, hand in arms_in(perception.picture, perception.bodies(boxes.people), boxes)
        ]
    probes, biases = [], []
    for views, contrast in zip(np.stack([views for *_, views in arms], 1), _CONTRASTS, strict=True):
        pointing, rivals = (
            networks.encoder.embed_texts([f"a photo of {each}." for each in words.split("; ")]).mean(0)
            for words in contrast
        )
        spread = np.cov(views.T)
        probe = np.linalg.solve(
            spread + _SHRINKAGE * spread.diagonal().mean() * np.eye(len(spread)), pointing - rivals
        )
        probes.append(probe / (views @ probe).std())
        biases.append(-(views @ probes[-1]).mean())
    weights: dict[str, Floats] = {
        "probes": np.array(probes, np.float32),
        "probe_biases": np.array(biases, np.float32),
    }
    highest = np.full(len(photos), -99.0)
    for number, gesture, views in arms:
        if worth_a_look(gesture):
            highest[number] = max(highest[number], logit(gesture.score) + evidence(views, weights))
    return weights | {"bar": np.percentile(highest, [100 - _FALSE_ALARMS]).astype(np.float32)}


def fit_arm(data: DataFolder, random: np.random.Generator) -> dict[str, Floats]:
    everyday, pointing = [], []
    for photo in data.photos():
        for person in (each for each in photo.people if each.keypoints is not None):
            assert person.keypoints is not None
            joints = np.column_stack([person.keypoints[:, :2], person.keypoints[:, 2] > 0]).astype(float)
            if not joints[[JOINT[f"{side}_shoulder"] for side in SIDES], 2].all():
                continue
            for side in SIDES * _COPIES:
                if joints[[JOINT[f"{side}_elbow"], JOINT[f"{side}_wrist"]], 2].all():
                    everyday.append(_as_seen(joints, side, random))
                if _is_upright(joints):
                    pointing.append(_as_seen(_posed(joints, side, random), side, random))
    classes = [torch.tensor(np.array(each)).float() for each in (everyday, pointing)]
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Linear(classes[0].shape[1], _HIDDEN),
        nn.ReLU(),
        nn.Linear(_HIDDEN, _HIDDEN),
        nn.ReLU(),
        nn.Linear(_HIDDEN, 1),
    )
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, _STEPS)
    truth = torch.tensor([0.02, 0.98]).repeat_interleave(_BATCH)  # since neither class is pure
    for _ in range(_STEPS):
        batch = torch.cat([each[torch.randint(len(each), (_BATCH,))] for each in classes])
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(network(batch)[:, 0], truth).backward()
        optimiser.step()
        schedule.step()
    return {f"arm.{name}": value.numpy() for name, value in network.state_dict().items()}


def _is_upright(joints: Floats) -> bool:
    shoulders, hips = (joints[[JOINT[f"{side}_{joint}"] for side in SIDES]] for joint in ("shoulder", "hip"))
    across, down, _ = hips.mean(0) - shoulders.mean(0)
    return bool(not hips[:, 2].all() or abs(across) < 0.5 * down)


def _posed(joints: Floats, side: str, random: np.random.Generator) -> Floats:
    """One arm aims anywhere from the floor to a shelf, with the elbow sagging. The other mostly hangs."""
    joints, torso = joints.copy(), torso_length(Pose(joints))

    def lay(which: str, azimuth: float, upper: float, lower: float) -> None:
        """The bones' elevations are in degrees."""
        place = joints[JOINT[f"{which}_shoulder"], :2]
        for joint, length, elevation in (("elbow", _UPPER_ARM, upper), ("wrist", _FOREARM, lower)):
            angle, heading = np.radians(elevation), azimuth + random.normal(0, 0.25)
            place = place + torso * length * random.normal(1, 0.1) * np.array(
                [np.cos(angle) * np.sin(heading), -np.sin(angle)]
            )
            joints[JOINT[f"{which}_{joint}"]] = (*place, 1)

    aim = random.triangular(-70, -20, 35)
    lay(side, random.uniform(0, 2 * np.pi), max(aim - abs(random.normal(0, 30)), -90), aim)
    other = SIDES[side == SIDES[0]]
    if random.random() < 0.75 and joints[JOINT[f"{other}_wrist"], 2]:
        lay(other, random.uniform(0, 2 * np.pi), random.normal(-82, 7), -90 + abs(random.normal(0, 30)))
    return joints


def _as_seen(joints: Floats, side: str, random: np.random.Generator) -> Floats:
    """With a pose model's errors, and some joints unseen."""
    noise = random.normal(0, _JITTER * torso_length(Pose(joints)), (len(joints), 2))
    joints = np.column_stack([joints[:, :2] + noise, joints[:, 2] * (random.random(len(joints)) > 0.03)])
    return arm_features(joints, side, torso_length(Pose(joints)))
