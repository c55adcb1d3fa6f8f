"""What someone holds, from the encoder's view of them and of their hands. No detector is needed."""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from deixis.anatomy import JOINT
from deixis.geometry import Box, Floats, sigmoid
from deixis.perception import Body, Perception
from deixis.perception.appearance import LOGIT_SCALE

WEIGHTS = Path(__file__).with_suffix(".safetensors")

HOLDABLE = (
    "a tennis racket", "a baseball bat", "a golf club", "a ball", "a frisbee", "a skateboard", "a surfboard",
    "a kite", "an umbrella", "a phone", "a camera", "a remote control", "a microphone", "a book", "a laptop",
    "a bag", "a suitcase", "a cup", "a bottle", "a wine glass", "a plate", "a knife", "a toothbrush",
    "a sandwich", "a slice of pizza", "a banana", "a doughnut", "a guitar", "flowers", "a teddy bear",
    "a baby", "a dog", "a cat", "a sign", "a flag", "a balloon", "a cake", "ski poles", "a hockey stick",
    "a hammer", "a fishing rod", "a trophy", "a newspaper", "a broom", "a walking stick", "scissors",
)  # fmt: skip

TEXTS = {
    "person": [*(f"a photo of a person holding {thing}." for thing in HOLDABLE), "a photo of a person."],
    "hand": [*(f"a photo of a hand holding {thing}." for thing in HOLDABLE), "a photo of an empty hand."],
}
"""The last of each names nothing. They are stored embedded, so that no caption waits for the text encoder."""

_SURE = 0.6
_WINDOW = 0.25  # half of the side of a hand's crop, in units of the person's size


def thing_held(perception: Perception, body: Body) -> str | None:
    if not len(hands_of(body)):
        return None
    head = _head()
    cues = np.hstack([person_cues(perception, body, head), hand_cues(perception, body, head)])
    probabilities = sigmoid(cues @ head["weight"] + head["bias"])
    return HOLDABLE[probabilities.argmax()] if probabilities.max() >= _SURE else None


def hands_of(body: Body) -> Floats:
    """(hands, 2): a little beyond each wrist that is seen."""
    pose = body.pose
    elbows, wrists = (
        [JOINT[f"{side}_{joint}"] for side in ("left", "right")] for joint in ("elbow", "wrist")
    )
    beyond = 0.3 * (pose.xy[wrists] - pose.xy[elbows]) * pose.seen[elbows, None]
    return np.asarray((pose.xy[wrists] + beyond)[pose.seen[wrists]])


def person_cues(perception: Perception, body: Body, texts: dict[str, Floats]) -> Floats:
    """(holdable, 6), from the two crops that the rest of a caption needs anyway."""
    return np.hstack(list(_cues(perception.embed_people([body.box])[0], texts["person"])))


def hand_cues(perception: Perception, body: Body, texts: dict[str, Floats]) -> Floats:
    """(holdable, 3). Hands that are close together share a crop."""
    hands, reach = hands_of(body), _WINDOW * np.sqrt(body.box.area)
    centres = [hands.mean(0)] if np.ptp(hands, axis=0).max() < reach else list(hands)
    crops = perception.embed_windows([Box.around([each - reach, each + reach]) for each in centres])
    return np.asarray(_cues(crops, texts["hand"]).max(0))


def _cues(crops: Floats, texts: Floats) -> Floats:
    """(crops, holdable, 3): each thing's logit against the best of the others, their mean, and nothing."""
    logits = LOGIT_SCALE * np.einsum("cw,tw->ct", crops, texts.astype(np.float32))
    rivals = np.logaddexp.reduce(logits, 1), logits.mean(1), logits[:, -1]
    return np.asarray(logits[:, :-1, None] - np.stack(rivals, 1)[:, None])


@cache
def _head() -> dict[str, Floats]:
    return dict(load_file(WEIGHTS))
