"""Score any model, or a file of anyone's answers, on labelled pointing data."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from deixis.datasets.readers.coco import Photo
from deixis.datasets.readers.pointing import LabelledSegment, PointingData, Still
from deixis.errors import InputError
from deixis.evaluation.metrics.pointing import (
    Attempt,
    accuracy_table,
    area_under,
    detection_scores,
    roc_curve,
)
from deixis.geometry import Box, Floats
from deixis.io.files import located, read_json_lines
from deixis.media.images import read_image
from deixis.media.video import Frame, read_frames
from deixis.models import Model
from deixis.pointing.video.clips import best_moment
from deixis.pointing.video.watching import FRAME_RATE, Verdict, Watcher
from deixis.progress import tracked
from deixis.results import Moment

_ROUNDING = 1e-3  # seconds, in a written answer


@dataclass
class PointingScores:
    stills: list[Attempt] = field(default_factory=list)
    refusals: list[bool] = field(default_factory=list)
    """For each still in which nobody points: whether there was no match."""
    clips: list[Attempt] = field(default_factory=list)
    """Each segment's best moment."""
    frames: list[Attempt] = field(default_factory=list)
    """Each true canonical frame: the paper's measure for video."""
    canonical: list[tuple[bool, bool, float]] = field(default_factory=list)
    """For each sampled frame: the truth, whether it lies in a moment, and its score."""

    @property
    def roc(self) -> tuple[Floats, Floats] | None:
        return roc_curve([each[0] for each in self.canonical], [each[2] for each in self.canonical])

    def to_dict(self) -> dict[str, Any]:
        attempts = {"stills": self.stills, "clips": self.clips, "canonical_boxes": self.frames}
        report: dict[str, Any] = {name: accuracy_table(rows) for name, rows in attempts.items() if rows}
        if self.refusals:
            report["not_pointing"] = {"count": len(self.refusals), "no_match": sum(self.refusals)}
        if self.canonical:
            truth, predicted, _ = zip(*self.canonical, strict=True)
            report["canonical_frames"] = {
                "count": len(truth),
                **detection_scores(truth, predicted),
                "f1_always": detection_scores(truth, [True] * len(truth))["f1"],
                "roc_area": round(area_under(curve), 3) if (curve := self.roc) else None,
            }
        return report

    def add_still(self, still: Still, box: Box | None, size: tuple[int, int]) -> None:
        if still.box is None:
            self.refusals.append(box is None)
        else:
            self.stills.append(Attempt.of(box, still.box, size, still.groups))

    def add_clip(
        self,
        truths: Sequence[tuple[float, Box | None]],
        moments: Sequence[Moment],
        verdicts: Mapping[float, Verdict],
        size: tuple[int, int],
    ) -> None:
        """`truths` holds each sampled frame's time and, if it is canonical, its box."""
        for time, truth in truths:
            nearest = min(
                moments, key=lambda moment: max(moment.start - time, time - moment.end), default=None
            )
            inside = nearest is not None and nearest.start - _ROUNDING <= time <= nearest.end + _ROUNDING
            verdict = verdicts.get(time, Verdict(time, float(inside)))
            self.canonical.append((truth is not None, inside, verdict.held))
            if truth is not None:
                self.frames.append(Attempt.of(verdict.box or _first_box(nearest), truth, size))
        if boxes := {time: truth for time, truth in truths if truth is not None}:
            best = best_moment(moments)
            time = min(boxes, key=lambda time: abs(time - best.time) if best else 0)
            self.clips.append(Attempt.of(_first_box(best), boxes[time], size))


def score_model(model: Model, data: PointingData, *, words: bool = True) -> PointingScores:
    """Forced choice wherever someone points. With `words` off, the model gets no phrases."""
    scores = PointingScores()
    for still in tracked(data.stills, "stills"):
        answer = model.look(still.image).point(still.text if words else None, best=still.box is not None)
        scores.add_still(
            still, answer.matches[0].box if answer.matches else None, (answer.width, answer.height)
        )
    for video, segments in _by_video(data):
        score_video(model, read_frames(video, FRAME_RATE), segments, scores, words=words)
    return scores


def score_video(
    model: Model,
    frames: Iterable[Frame],
    segments: Sequence[LabelledSegment],
    scores: PointingScores,
    *,
    words: bool = True,
) -> None:
    """Watch each segment on its own, in one pass over the video's sampled frames."""
    trials = [_Trial(model, segment, words) for segment in segments]
    for frame in frames:
        for trial in trials:
            trial.see(frame)
    for trial in trials:
        trial.end()
        if trial.size is None:
            raise InputError(f"{trial.segment.video} has no frames in the segment {trial.segment.frames}")
        scores.add_clip(trial.truths, trial.moments, trial.verdicts, trial.size)


def score_predictions(path: Path, data: PointingData) -> PointingScores:
    """Score answers as `deixis batch` writes them, by `id`. A missing or failed one counts as wrong."""
    boxes: dict[str, Box | None] = {}
    moments: dict[str, list[Moment]] = {}
    for number, line in read_json_lines(path):
        with located(f"{path}, line {number}"):
            name = str(line["id"])
            if name in boxes:
                raise InputError(f"the id {name!r} has a second answer")
            if "error" not in line:
                boxes[name] = Box(*map(float, line["matches"][0]["box"])) if line.get("matches") else None
                moments[name] = [Moment.from_dict(moment, (0, 0)) for moment in line.get("moments", ())]
    ids = [each.id for each in data.stills] + [each.id for each in data.segments]
    if len(set(ids)) < len(ids):
        raise InputError("the data uses one file twice; give each of its lines an `id` for answers to repeat")
    if not boxes.keys() & ids:
        raise InputError(f"no id in {path} is one of the data's, such as {ids[0]!r}")
    scores = PointingScores()
    for still in data.stills:
        if still.box is None and still.id not in boxes:
            scores.refusals.append(False)
        else:
            scores.add_still(still, boxes.get(still.id), read_image(still.image).size)
    for video, segments in _by_video(data):
        frames = [(frame.number, frame.time, frame.picture.size) for frame in read_frames(video, FRAME_RATE)]
        for segment in segments:
            truths = [(time, segment.box_at(number)) for number, time, _ in frames if segment.covers(number)]
            scores.add_clip(truths, moments.get(segment.id, ()), {}, frames[0][2])
    return scores


class _Trial:
    def __init__(self, model: Model, segment: LabelledSegment, words: bool) -> None:
        self.segment = segment
        self.truths: list[tuple[float, Box | None]] = []
        self.moments: list[Moment] = []
        self.verdicts: dict[float, Verdict] = {}
        self.size: tuple[int, int] | None = None
        self._watcher: Watcher | None = model.watcher(segment.text if words else None, best=True)
        self._watcher.on_verdict = lambda verdict: self.verdicts.update({verdict.time: verdict})

    def see(self, frame: Frame) -> None:
        if self._watcher and self.segment.covers(frame.number):
            self.size = frame.picture.size
            self.truths.append((frame.time, self.segment.box_at(frame.number)))
            self._keep(self._watcher.push(frame.time, frame.picture))
        elif self.truths:
            self.end()

    def end(self) -> None:
        if self._watcher:
            self._keep(self._watcher.finish())
            self._watcher = None

    def _keep(self, moments: list[Moment]) -> None:
        self.moments += [replace(moment, picture=None, heat=None) for moment in moments]


def _by_video(data: PointingData) -> Iterator[tuple[Path, list[LabelledSegment]]]:
    videos = defaultdict(list)
    for segment in data.segments:
        videos[segment.video].append(segment)
    yield from tracked(videos.items(), "videos")


def _first_box(moment: Moment | None) -> Box | None:
    return moment.matches[0].box if moment and moment.matches else None


def has_a_large_person(photo: Photo) -> bool:
    """Large enough for a gesture to be read. Hardly anyone in such everyday photos points."""
    return any(person.box.height > max(photo.height / 2, 150) for person in photo.people)
