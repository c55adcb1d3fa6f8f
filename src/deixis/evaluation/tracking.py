"""Tracking scored against true identities: one person picked by a box, and everyone."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from deixis.datasets.readers.mot import Tracks, Truth
from deixis.geometry import pairwise_iou
from deixis.media.video import frame_times, read_frames
from deixis.models import Model
from deixis.progress import tracked
from deixis.results import FrameAnswer

_HELD, _SAME = 0.4, 0.5  # IoU: for one person, and for IDF1
_LONGEST = 4


def tracks_of(answers: Iterable[FrameAnswer]) -> Tracks:
    return {answer.frame: {match.id or 1: match.box for match in answer.matches} for answer in answers}


def without_distractors(truth: Truth, given: Tracks) -> Tracks:
    """As TrackEval scores: boxes are matched to all that is labelled, and those on a distractor go."""
    kept = dict(given)
    for frame in truth.distractors.keys() & given.keys():
        others = [*truth.people.get(frame, {}).values(), *truth.unscored.get(frame, {}).values()]
        overlap = pairwise_iou([*others, *truth.distractors[frame].values()], list(given[frame].values()))
        overlap[overlap < _SAME] = 0
        rows, columns = linear_sum_assignment(overlap, maximize=True)
        dropped = columns[(rows >= len(others)) & (overlap[rows, columns] > 0)]
        kept[frame] = dict(each for column, each in enumerate(given[frame].items()) if column not in dropped)
    return kept


def everyone_counts(truth: Truth, given: Tracks) -> Counter[str]:
    return identity_counts(truth.people, without_distractors(truth, given))


def identity_counts(truth: Tracks, given: Tracks) -> Counter[str]:
    """The boxes that agree under the best pairing of ids (Ristani et al., 2016), and all on each side."""
    shared: Counter[tuple[int, int]] = Counter()
    for frame in truth.keys() & given.keys():
        true_ids, own_ids = list(truth[frame]), list(given[frame])
        overlap = pairwise_iou(list(truth[frame].values()), list(given[frame].values()))
        shared.update((true_ids[row], own_ids[column]) for row, column in np.argwhere(overlap >= _SAME))
    rows, columns = ({pair[side] for pair in shared} for side in (0, 1))
    table = np.reshape([shared[row, column] for row in rows for column in columns], (len(rows), len(columns)))
    return Counter(
        agreeing=int(table[linear_sum_assignment(table, maximize=True)].sum()),
        true=sum(map(len, truth.values())),
        given=sum(map(len, given.values())),
    )


def holding_counts(truth: Tracks, person: int, given: Tracks) -> Counter[str]:
    """Of one person: their frames, those in which they are held, the boxes given, and those on another."""
    counts = Counter(frames=sum(person in people for people in truth.values()))
    for frame, boxes in given.items():
        for box in boxes.values():
            under = {other for other, true in truth.get(frame, {}).items() if box.iou(true) >= _HELD}
            counts.update(boxes=1, held=int(person in under), wrong=int(bool(under) and person not in under))
    return counts


def follow_longest(model: Model, video: Path, labels: Truth) -> Counter[str]:
    """Each of the longest tracks is picked by its first true box that lies wholly in the picture."""
    truth = labels.people
    size, times = next(read_frames(video)).picture.size, list(frame_times(video))
    counts: Counter[str] = Counter()
    for person, _ in Counter(person for people in truth.values() for person in people).most_common(_LONGEST):
        own = {frame: truth[frame][person] for frame in sorted(truth) if person in truth[frame]}
        first = next((frame for frame, box in own.items() if box == box.clipped(*size)), min(own))
        answers = model.track(video, box=own[first], at=times[first])
        counts += holding_counts(
            truth, person, tracks_of(tracked(answers, f"{video.stem}, {person}", len(times)))
        )
    return counts


def follow_everyone(model: Model, video: Path, truth: Truth) -> Counter[str]:
    return everyone_counts(truth, tracks_of(tracked(model.track(video, "everyone"), video.stem)))


def percentages(counts: Counter[str]) -> dict[str, float]:
    """Those that the counts allow."""
    shares = {
        "held": (counts["held"], counts["frames"]),
        "on_another": (counts["wrong"], counts["boxes"]),
        "idf1": (2 * counts["agreeing"], counts["true"] + counts["given"]),
    }
    return {name: round(100 * part / whole, 1) for name, (part, whole) in shares.items() if whole}
