"""Colours, against the words that people chose. The word lists are frozen here, so no model can move them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from deixis.datasets.folder import DataFolder
from deixis.evaluation.benchmarks.benchmark import Answers, Benchmark
from deixis.evaluation.metrics.intervals import Figure, mean
from deixis.geometry import Box
from deixis.results.requests import Request

_NAMES = {
    word: words.split()[0]
    for words in (
        "black blk",
        "grey gray silver charcoal greyish grayish",
        "white wht whitish",
        "red maroon burgundy crimson scarlet reddish",
        "orange orangish",
        "yellow gold golden yellowish mustard",
        "green olive lime greenish",
        "blue navy teal turquoise aqua cyan bluish blueish",
        "purple violet lavender lilac",
        "pink magenta fuchsia pinkish",
        "brown brownish",
        "beige tan khaki cream",
    )
    for word in words.split()
}
_PEOPLE = (
    "adult|anybody|anyone|athlete|baby|boy|child|dude|female|figure|gal|gentleman|girl|guy|human|individual|kid|"
    "lady|male|man|one|person|player|somebody|someone|student|teen|teenager|toddler|woman|worker"
)
_UPPER = "shirt|t-? ?shirt|tee|top|jacket|coat|sweater|sweatshirt|hoodie|jersey|dress|suit|blouse"
_GARMENT = rf"(?P<colour>{'|'.join(_NAMES)}) (?P<garment>{_UPPER})\b"
# Only where the garment opens the phrase or is its subject's: later on it is often someone else's.
_OWN_GARMENT = re.compile(rf"(the |a )?(\w+ )?(({_PEOPLE}) )?((in|with|wearing) )?(the |a |an )?{_GARMENT}")
_SAID = re.compile(rf"\b{_GARMENT}")


def captions(data: DataFolder) -> Benchmark:
    """Does the caption's first upper-garment colour match a human's "red shirt"? Saying none is wrong."""
    requests: dict[object, Request] = {}
    cases = []
    for image, box, colour, _ in _named_garments(data):
        fresh = Request(f"caption/{len(requests)}", "describe", image, box=box, details=("caption",))
        cases.append((requests.setdefault((image, box), fresh), colour))

    def score(answers: Answers) -> list[Figure]:
        verdicts = []
        for request, colour in cases:
            captions = " ".join(match.caption or "" for match in answers[request.id])
            said = _SAID.search(captions.lower())
            verdicts.append((request.image, _NAMES[said["colour"]] == colour if said else None))
        return [
            *mean("caption colour agrees", [(image, bool(agrees)) for image, agrees in verdicts]),
            *mean(
                "caption colour agrees, if said",
                [(image, agrees) for image, agrees in verdicts if agrees is not None],
            ),
        ]

    return Benchmark(list(requests.values()), score)


def phrases(data: DataFolder) -> Benchmark:
    """Is someone found by the colour that people gave their garment, and not by one that nobody mentioned?"""
    rng = np.random.default_rng(0)
    mentioned: dict[Path, set[str]] = defaultdict(set)
    for each in data.references():
        mentioned[each.image] |= {_NAMES[word] for word in each.text.lower().split() if word in _NAMES}
    cases: list[tuple[Request, Box, bool]] = []
    for (image, box), (colour, garment) in {each[:2]: each[2:] for each in _named_garments(data)}.items():
        unmentioned = sorted(set(_NAMES.values()) - mentioned[image] - {colour})
        for asked in (colour, *rng.permutation(unmentioned)[:1]):
            request = Request(
                f"colour/{len(cases)}", "find", image, f"the person wearing the {asked} {garment}"
            )
            cases.append((request, box, asked == colour))

    def score(answers: Answers) -> list[Figure]:
        outcomes = [
            (ask.image, right, right == any(match.box.iou(box) >= 0.5 for match in answers[ask.id]))
            for ask, box, right in cases
        ]
        return [
            *mean("found by their colour", [(image, good) for image, right, good in outcomes if right]),
            *mean("not found by another", [(image, good) for image, right, good in outcomes if not right]),
        ]

    return Benchmark([request for request, _, _ in cases], score)


def _named_garments(data: DataFolder) -> Iterator[tuple[Path, Box, str, str]]:
    """The person, colour and garment of each phrase that gives them."""
    for each in data.references():
        if each.box and (found := _OWN_GARMENT.match(each.text.lower())):
            yield each.image, each.box, _NAMES[found["colour"]], found["garment"]
