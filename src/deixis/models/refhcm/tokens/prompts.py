"""Each task's instruction, worded as the published weights were trained (the paper's wording differs)."""

import re

from deixis.models.refhcm.tokens.vocabulary import BOS, EOS, TextCodec, Tokens
from deixis.tasks import Task

MAX_WORDS = 128

_REQUESTS: dict[Task, str] = {
    "rec": "",
    "rkpt": " Provide the bounding box and keypoints.",
    "rpar": " Provide the bounding box and the parsing map.",
}


def normalise(phrase: str, max_words: int = MAX_WORDS) -> str:
    phrase = phrase.lower().lstrip(",.!?*#:;~")
    phrase = re.sub(r"[-/]", " ", phrase).replace("<person>", "person")
    phrase = re.sub(r"\s{2,}", " ", phrase).rstrip("\n").strip(" ")
    return " ".join(phrase.split(" ")[:max_words])


def phrase_prompt(text: TextCodec, task: Task, phrase: str, max_words: int = MAX_WORDS) -> Tokens:
    question = f' which region does the text " {normalise(phrase, max_words)} " describe?'
    return (BOS, *text.encode(question + _REQUESTS[task]), EOS)


def region_prompt(text: TextCodec, box: Tokens) -> Tokens:
    """RHrc's prompt, around a box's four bins."""
    return (BOS, *text.encode(" what does the region"), *box, *text.encode(" describe?"), EOS)


def caption_target(text: TextCodec, caption: str) -> Tokens:
    """RHrc's output sequence. The authors' captions quote pixel boxes, which are left out."""
    words = re.sub(r"\[\s*\d+(?:\s*,\s*\d+)*\s*\]", " ", caption).split()
    return text.encode(" " + " ".join(words))
