import gc
import json
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from deixis import Box, ClipAnswer, InputError, Model, ModelError, PointAnswer, Scene
from deixis.language.transcript import Transcript, Word
from deixis.media.sound import read_sound
from deixis.pointing.video.holds import Holds


def spans(moments):
    return [(round(moment.start, 1), round(moment.end, 1)) for moment in moments]


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ([None] * 6, []),
        ([None, 0, 40, 80, 80, 80, 40, None], [(0.6, 1.0)]),  # only the hold, not the way up or down
        ([0, 30, 60, 90], []),  # a sweep
        ([80, 80, 80], [(0, 0.4)]),  # held to the end
        ([80, 80, None, 80, 80], [(0, 0.8)]),  # one frame missed
        ([80, 80, None, None, 80, 80], [(0, 0.2), (0.8, 1.0)]),
        ([10, 10, 10, 100, 100, 100], [(0, 0.4), (0.6, 1.0)]),  # "this one, and that one"
    ],
)
def test_moments(dots, places, expected):
    assert spans(dots.watch((index / 5, dots.frame(x)) for index, x in enumerate(places))) == expected


def test_a_gesture_comes_out_as_it_ends_from_a_stream_that_never_does(dots):
    frames = ((1e9 + index / 30, dots.frame(80 if index < 30 else None)) for index in count())
    assert next(dots.watch(frames, "that cup")).parse.target == "cup"
    assert next(frames)[0] < 1e9 + 1.6


def test_a_long_hold_keeps_few_frames(dots):
    def pictures():
        gc.collect()
        return sum(type(each) is Image.Image for each in gc.get_objects())

    watcher, before = dots.watcher(), pictures()
    for index in range(500):
        assert watcher.push(index / 5, dots.frame(80)) == []
    assert pictures() - before <= 10
    (moment,) = watcher.finish()
    assert 40 < moment.time < 65


@pytest.mark.parametrize(
    ("times", "message"), [([1, 0], "in order"), ([float("nan")], "number of seconds"), (["1"], "number")]
)
def test_bad_times(dots, times, message):
    with pytest.raises(InputError, match=message):
        list(dots.watch((time, dots.frame()) for time in times))


def test_frames_without_times(dots):
    with pytest.raises(InputError, match="pairs"):
        list(dots.watch([dots.frame()]))


def test_a_model_that_cannot_point_names_those_that_can(dots):
    class Finder(Model):
        name = "finder"

        def _look(self, picture, path):
            return Scene(self, picture, path)

    for ask in (lambda: Finder().look(dots.frame()).point(), lambda: Finder().watch([])):
        with pytest.raises(ModelError, match="use compact or a yourefit"):
            ask()


def test_answers_survive_json_and_can_be_drawn(dots, write_video, tmp_path):
    still = dots.look(dots.frame(80)).point("the red cup on my left")
    clip = dots.point_clip(write_video(tmp_path / "a.mp4", [dots.frame(80)] * 10), "that cup")
    assert clip.matches == clip.moments[0].matches
    assert clip.matches[0].box == Box(80, 64, 96, 80)
    for kind, answer in ((PointAnswer, still), (ClipAnswer, clip)):
        fields = json.loads(answer.to_json())
        assert kind.from_dict(fields).to_dict() == fields
        assert fields["gesture"]["fingertip"] == [88, 72]
        assert answer.draw().getpixel((44, 36)) == (0, 255, 140)  # on the ray
    empty = dots.point_clip(write_video(tmp_path / "b.mp4", [dots.frame()] * 4)).to_dict()
    assert (empty["moments"], empty["matches"], empty["gesture"]) == ([], [], None)


def said(text, start):
    return [
        Word(word, start + 0.3 * index, start + 0.3 * (index + 1)) for index, word in enumerate(text.split())
    ]


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        (1.2, 1.8, "Put this cup on"),
        (2.3, 3.0, "that shelf."),
        (1.2, 3.0, "Put this cup on that shelf."),
        (9.0, 10.0, "The lamp."),  # spoken just before, and preferred to the nearer words that name nothing
        (20.0, 21.0, None),
    ],
)
def test_each_gesture_gets_its_own_words(start, end, expected):
    words = said("Put this cup on that shelf.", 1) + said("The lamp.", 8) + said("Thanks.", 9.2)
    assert Transcript(words).during(start, end) == expected


@pytest.mark.slow
def test_speech_gives_the_phrases(dots, write_video, tmp_path):
    """speech.ogg was synthesised by Piper's `ljspeech` voice, which is trained on public-domain readings."""
    ((_, sound),) = read_sound(Path(__file__).with_name("speech.ogg"))
    places = [10 if 18 <= index < 30 else 100 if 65 <= index < 78 else None for index in range(90)]
    answer = dots.point_clip(write_video(tmp_path / "a.mp4", [dots.frame(x) for x in places], sound=sound))
    assert [moment.parse.target for moment in answer.moments] == ["bottle", "mouse"]
    assert answer.moments[0].text == "Could you pass me that bottle?"

    hiss = np.random.default_rng(0).normal(0, 0.03, 32_000)
    assert (
        dots.point_clip(write_video(tmp_path / "b.mp4", [dots.frame(10)] * 20, sound=hiss)).moments[0].text
        is None
    )


@pytest.mark.parametrize(("canonical", "holds"), [("x.x.x.", 0), ("xx.x..", 1)])
def test_a_hold_begins_with_two_frames_in_a_row(canonical, holds):
    gathered, ended = Holds(), []
    for index, mark in enumerate(canonical):
        ended += gathered.add(index / 5, None) if mark == "x" else gathered.idle(index / 5)
    assert len(ended + gathered.close()) == holds
