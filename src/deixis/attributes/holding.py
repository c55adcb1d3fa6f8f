"""What someone holds, from the encoder's view of them and of their hands. No detector is needed."""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from deixis.geometry import Floats, sigmoid
from deixis.perception import LIKELY, Body, Perception
from deixis.perception.appearance import LOGIT_SCALE
from deixis.perception.close_ups import hand_windows, hands_of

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


def thing_held(perception: Perception, body: Body) -> str | None:
    if not len(hands_of(body)):
        return None
    head = _head()
    cues = np.hstack([person_cues(perception, body, head), hand_cues(perception, body, head)])
    probabilities = sigmoid(cues @ head["weight"] + head["bias"])
    return HOLDABLE[probabilities.argmax()] if probabilities.max() >= LIKELY else None


def person_cues(perception: Perception, body: Body, texts: dict[str, Floats]) -> Floats:
    """(holdable, 6), from the two crops that the rest of a caption needs anyway."""
    return np.hstack(list(_cues(perception.embed_people([body.box])[0], texts["person"])))


def hand_cues(perception: Perception, body: Body, texts: dict[str, Floats]) -> Floats:
    """(holdable, 3)"""
    crops = perception.embed_windows(hand_windows(body))
    return np.asarray(_cues(crops, texts["hand"]).max(0))


def _cues(crops: Floats, texts: Floats) -> Floats:
    """(crops, holdable, 3): each thing's logit against the best of the others, their mean, and nothing."""
    logits = LOGIT_SCALE * np.einsum("cw,tw->ct", crops, texts.astype(np.float32))
    rivals = np.logaddexp.reduce(logits, 1), logits.mean(1), logits[:, -1]
    return np.asarray(logits[:, :-1, None] - np.stack(rivals, 1)[:, None])


@cache
def _head() -> dict[str, Floats]:
    return dict(load_file(WEIGHTS))
