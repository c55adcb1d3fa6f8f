"""The default model on real footage: stills, clips with rest added at both ends, and time for a clip.

    python benchmarks/pointing.py DATA/pointing [stills] [unforced] [gesture] [everyday] [clips] [speed]

Each clip holds one gesture and little else, so calling every frame canonical would score too well.
Three seconds of its opening frames, in which the person is at rest, are therefore added at both ends.
"""

import json
import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path

from unit import cpu_name, peak_memory, seconds

import deixis
from deixis.datasets.folder import DataFolder
from deixis.datasets.readers.pointing import read_pointing
from deixis.evaluation.pointing import PointingScores, has_a_large_person, score_model, score_video
from deixis.media.video import Frame, frame_times, read_frames
from deixis.pointing.video.watching import FRAME_RATE

REST_SECONDS, OPENING_FRAMES = 3, 6


def rest(video, start):
    """The opening frames, back and forth so that the picture never jumps."""
    opening = list(islice(read_frames(video), OPENING_FRAMES))
    loop = opening + opening[-2:0:-1]
    for index in range(REST_SECONDS * FRAME_RATE):
        frame = loop[index % len(loop)]
        yield Frame(frame.number, start + index / FRAME_RATE, frame.picture)


def padded(video):
    yield from rest(video, 0)
    for frame in read_frames(video, FRAME_RATE):
        yield (last := replace(frame, time=frame.time + REST_SECONDS))
    yield from rest(video, last.time + 1 / FRAME_RATE)


def stills(model, data):
    return score_model(model, replace(data, segments=())).to_dict()


def unforced(model, data):
    """The stills without `best`."""
    firsts = [(still, model.look(still.image).point(still.text)) for still in data.stills if still.box]
    right = sum(
        bool(answer.matches) and answer.matches[0].box.iou(still.box) >= 0.5 for still, answer in firsts
    )
    return {"count": len(firsts), "right": right, "with_a_ray": sum(bool(each.gesture) for _, each in firsts)}


def everyday(model, _):
    """With no phrase, on `val` photos with a large person."""
    photos = list(filter(has_a_large_person, DataFolder(Path(sys.argv[1]).parent, "val").photos()))
    return {
        "count": len(photos),
        "no_match": sum(not model.look(each.path).point().matches for each in photos),
    }


def gesture(model, data):
    return score_model(model, replace(data, segments=()), words=False).to_dict()


def clips(model, data):
    scores, at_rest = PointingScores(), 0
    for segment in data.segments:
        score_video(model, padded(segment.video), [segment], scores)
        frames = ((frame.time, frame.picture) for frame in rest(segment.video, 0))
        at_rest += len(list(model.watch(frames, segment.text)))
    return scores.to_dict() | {"moments_in_rest_alone": at_rest}


def speed(model, data):
    model.point_clip(data.segments[0].video, data.segments[0].text)  # warm
    spent = seconds(lambda: [model.point_clip(each.video, each.text) for each in data.segments], repeats=1)
    length = sum(max(frame_times(each.video)) for each in data.segments)
    return {"cpu": cpu_name(), "ms_a_second": round(1000 * spent / length), "GB": peak_memory()}


if __name__ == "__main__":
    loaded, footage = deixis.load(device="cpu"), read_pointing(Path(sys.argv[1]), "test")
    for part in (stills, unforced, gesture, everyday, clips, speed):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            print(part.__name__, json.dumps(part(loaded, footage)), flush=True)
