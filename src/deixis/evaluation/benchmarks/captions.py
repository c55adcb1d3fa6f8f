"""Benchmarks for what is said about a person."""

import re

from deixis.datasets.folder import DataFolder
from deixis.evaluation.benchmarks.benchmark import Answers, Benchmark
from deixis.evaluation.metrics.intervals import Figure, mean
from deixis.models.compact.colours import COLOURS
from deixis.models.compact.lexicon import COLOUR_WORDS, PERSON_NOUNS
from deixis.models.requests import Request

_COLOUR = "|".join(word for word, colour in COLOUR_WORDS.items() if colour in COLOURS)
_UPPER = "shirt|t-? ?shirt|tee|top|jacket|coat|sweater|sweatshirt|hoodie|jersey|dress|suit|blouse"
# Only where the garment opens the phrase or is its subject's: later on it is often someone else's.
_OWN_GARMENT = re.compile(
    rf"(the |a )?(\w+ )?(({'|'.join(sorted(PERSON_NOUNS))}) )?((in|with|wearing) )?(the |a |an )?"
    rf"(?P<colour>{_COLOUR}) ({_UPPER})\b"
)
_SAID = re.compile(rf"\b(?P<colour>{_COLOUR}) ({_UPPER})\b")


def colours(data: DataFolder) -> Benchmark:
    """Does the caption's first upper-garment colour match a human's "red shirt"? Saying none is wrong."""
    requests: dict[object, Request] = {}
    cases = []
    for each in data.references():
        if each.box and (found := _OWN_GARMENT.match(each.text.lower())):
            fresh = Request(
                f"caption/{len(requests)}", "describe", each.image, box=each.box, details=("caption",)
            )
            cases.append((requests.setdefault((each.image, each.box), fresh), COLOUR_WORDS[found["colour"]]))

    def score(answers: Answers) -> list[Figure]:
        verdicts = []
        for request, colour in cases:
            captions = " ".join(match.caption or "" for match in answers[request.id])
            said = _SAID.search(captions.lower())
            verdicts.append((request.image, COLOUR_WORDS[said["colour"]] == colour if said else None))
        return [
            *mean("caption colour agrees", [(image, bool(agrees)) for image, agrees in verdicts]),
            *mean(
                "caption colour agrees, if said",
                [(image, agrees) for image, agrees in verdicts if agrees is not None],
            ),
        ]

    return Benchmark(list(requests.values()), score)
