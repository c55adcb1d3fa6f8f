"""A benchmark is some requests, and a way to score answers to them. So any tool's answers can be scored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from deixis.evaluation.metrics.intervals import Figure
from deixis.geometry import Box
from deixis.results import Match
from deixis.results.requests import Request

Answers = Mapping[str | int, Sequence[Match]]
"""The matches for each request's id."""


@dataclass(frozen=True)
class Case:
    """How one request went, for a report's worst cases."""

    request: Request
    truth: Match | None
    measure: str
    value: float
    """Higher is better."""


@dataclass(frozen=True)
class Benchmark:
    requests: Sequence[Request]
    """Benchmarks that share a request give it the same id, and it is answered once."""
    score: Callable[[Answers], list[Figure]]
    cases: Callable[[Answers], list[Case]] = lambda answers: []


def first_is(matches: Sequence[Match], box: Box) -> bool:
    return bool(matches) and matches[0].box.iou(box) >= 0.5
