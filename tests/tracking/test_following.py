"""The tracker's logic, on coloured rectangles whose truth is exact; and once on a real photo."""

import json
import weakref
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageChops
from scipy import ndimage

from deixis import Box, FrameAnswer, InputError, Match, Model, Pose
from deixis.media.video import read_frames
from deixis.media.video_writer import writing_video
from deixis.perception import Body, PartMap
from deixis.samples import TWO_PEOPLE
from deixis.tracking.appearance import Clothes
from deixis.tracking.camera import CameraFrame
from deixis.tracking.observer import Observation, Search
from deixis.tracking.smoothing import smoothed
from deixis.tracking.trail import FlowPoints

RED, BLUE, TWIN = (200, 0, 0), (0, 0, 200), (201, 0, 0)
RATE = 20


class Rectangles(Model):
    """Sees each patch of a known red and blue as a person. "On the left" means the leftmost."""

    name = "rectangles"

    def __init__(self, numbers=None):
        self.calls, self.numbers = Counter(), numbers or {}

    def _look(self, picture, path):
        raise NotImplementedError

    def _observer(self):
        return self

    def everyone(self, picture):
        pixels, found = np.asarray(picture), []
        for colour in (RED, BLUE, TWIN):
            for rows, columns in ndimage.find_objects(ndimage.label((pixels == colour)[..., ::2].all(2))[0]):
                box, appearance = (
                    Box(columns.start, rows.start, columns.stop, rows.stop),
                    Clothes.of(np.array([colour], np.uint8), np.ones((3, 1))),
                )
                if box.width >= 8:
                    found.append(
                        replace(observation(box, 0.9, appearance), number=partial(self.numbers.get, colour))
                    )
        return sorted(found, key=lambda each: each.box)

    def search(self, picture, view):
        self.calls["detector"] += 1
        people = self.everyone(picture)

        def fits(phrase):
            meant = (
                people
                if phrase == "everyone"
                else people[:2]
                if "both" in phrase
                else people[:1]
                if "left" in phrase
                else people[1:2]
            )
            return [0.9 * (each in meant) for each in people]

        return Search(people, fits)

    def follow(self, picture, boxes):
        nothing = Clothes.of(np.zeros((0, 3), np.uint8), np.zeros((3, 0)))
        return [
            max(
                [
                    observation(box, 0, nothing),
                    *(each for each in self.everyone(picture) if each.box.iou(box) > 0.1),
                ],
                key=lambda each: (each.score, each.box.iou(box)),
            )
            for box in boxes
        ]


def observation(box, score, appearance):
    body = Body(box, Pose([(*box.centre, 1)] * 17), PartMap(box, np.zeros((20, 1, 1))))
    return Observation(box, score, appearance, body, box)


def film(seconds, *actors, cut_at=99, patterned=False):
    """Each actor is a colour and a way; later ones pass in front. All wear the same pattern, in green."""
    pattern = np.random.default_rng(0).integers(0, 256, (25, 10)).repeat(2, 0).repeat(2, 1) * patterned
    for number in range(int(seconds * RATE)):
        t, picture = number / RATE, Image.new("RGB", (300, 80), "grey")
        picture.paste("white", (0, 0, 300, 40) if t < cut_at else (0, 40, 300, 80))
        for colour, way in actors:
            kit = (colour + pattern[..., None] * (0, 1, 0)).astype(np.uint8)
            picture.paste(Image.fromarray(kit), (int(way(t)), 15))
        yield t, picture


def verdicts(answers, way):
    """A letter a frame: on the target, a gap, or wrong."""
    return "".join(
        "."
        if not each.matches
        else "t"
        if abs(each.matches[0].box.centre[0] - way(each.time) - 10) < 9
        else "X"
        for each in answers
    )


def walking(start, speed):
    return lambda t: start + speed * t


@pytest.mark.parametrize("other", [BLUE, TWIN])
@pytest.mark.parametrize("speed", [25, 40, 70])
def test_identity_holds_through_a_crossing_though_the_phrase_stops_being_true(other, speed):
    way = walking(140 - 1.7 * speed, speed)
    frames = film(3.5, (RED, way), (other, walking(140 + 1.7 * speed, -speed)))
    seen = verdicts(Rectangles().track(frames, "the one on the left"), way)
    assert ("X" in seen, seen[:15], seen[-15:]) == (False, "t" * 15, "t" * 15)
    assert seen.count(".") <= RATE * 24 / speed


def test_someone_who_leaves_is_not_replaced_and_is_found_again():
    def way(t):
        return 40 - 60 * t if t < 6 else 320 - 60 * (t - 6)

    seen = verdicts(Rectangles().track(film(9, (RED, way), (BLUE, walking(200, -20))), "left"), way)
    assert (seen[:12], set(seen[20:125]), seen[135:]) == ("t" * 12, {"."}, "t" * 45)


@pytest.mark.parametrize(
    ("comes_at", "likeness", "at_the_end"), [(1.5, 0.8, "."), (7, 0.88, "."), (7, 1, "t")]
)
def test_a_stranger_is_not_taken_for_someone_who_has_left(monkeypatch, comes_at, likeness, at_the_end):
    """The two are never seen together, and the second comes in where the first went out."""
    first, second = walking(10, -30), walking(-20 - 40 * comes_at, 40)

    def similarity(one, other):
        return (1.0 if np.allclose(one.roots, other.roots) else likeness) * other.shown.any()

    monkeypatch.setattr(Clothes, "similarity", similarity)
    seen = verdicts(Rectangles().track(film(comes_at + 3, (RED, first), (BLUE, second)), "left"), second)
    assert seen[-40:] == at_the_end * 40


def test_once_they_are_gone_a_known_twin_is_never_taken_for_them():
    way = walking(40, -60)
    seen = verdicts(Rectangles().track(film(9, (RED, way), (TWIN, walking(260, -25))), "left"), way)
    assert set(seen[20:]) == {"."}


@pytest.mark.parametrize(("numbers", "at_the_end"), [({}, "."), ({RED: "23", TWIN: "17"}, "t")])
def test_of_teammates_who_both_leave_only_a_number_says_who_is_back(numbers, at_the_end):
    def way(t):
        return 30 - 70 * t if t < 3 else 70 * (t - 3.5)

    frames = film(6, (RED, way), (TWIN, lambda t: 90 - 90 * t if t < 1.5 else 70 * (t - 2.2)))
    seen = verdicts(Rectangles(numbers).track(frames, "left"), way)
    assert ("X" in seen, seen[:6], seen[-30:]) == (False, "t" * 6, at_the_end * 30)


@pytest.mark.parametrize("comes_at", [1.2, 2])
def test_a_teammate_who_was_never_seen_before_is_told_by_their_number(comes_at):
    gone, other = walking(20, -40), walking(-20 - 40 * comes_at, 40)
    frames = film(comes_at + 2, (RED, gone), (TWIN, other))
    assert set(verdicts(Rectangles({RED: "23", TWIN: "17"}).track(frames, "left"), gone)[20:]) == {"."}


def test_a_track_that_goes_on_with_a_teammate_is_put_right_by_their_numbers():
    """Both turn back where they meet, with their numbers hidden for as long as they are close."""

    def way(t):
        return 140 - 40 * abs(t - 2)

    model = Rectangles({RED: "23", TWIN: "17"})
    search = model.search

    def with_numbers_hidden(picture, view):
        people, fits = search(picture, view)
        are_close = people[-1].box.x1 - people[0].box.x1 < 50
        return (
            Search([replace(each, number=None) for each in people], fits)
            if are_close
            else Search(people, fits)
        )

    model.search = with_numbers_hidden
    seen = verdicts(model.track(film(5, (RED, way), (TWIN, lambda t: 280 - way(t))), "left"), way)
    assert (seen[:30], seen[-30:]) == ("t" * 30, "t" * 30)


@pytest.mark.parametrize("is_in_front", [True, False])
@pytest.mark.parametrize(
    ("way", "other_way"),
    [
        (lambda t: 140 - 40 * abs(t - 2), lambda t: 142 + 40 * abs(t - 2)),
        (lambda t: 140 - 40 * max(t - 2, 0), lambda t: 140 + 40 * max(2 - t, 0)),
    ],
    ids=["both turn back", "one takes the other's place"],
)
def test_teammates_are_not_swapped_where_their_paths_look_like_a_crossing(way, other_way, is_in_front):
    actors = [(RED, way), (TWIN, other_way)][:: -1 if is_in_front else 1]
    frames = list(film(4, *actors, patterned=True))
    seen = verdicts(Rectangles().track(frames, "left"), way)
    assert ("X" in seen, seen[:25], seen[-20:]) == (False, "t" * 25, "t" * 20)
    answers = list(Rectangles().track(frames, "everyone"))
    assert [ids_of(answers[:25] + answers[-20:], each) for each in (way, other_way)] == [{1}, {2}]


@given(st.integers(-30, 30), st.integers(-30, 30))
def test_a_trail_moves_with_someone_until_they_are_covered(across, down):
    photo, box = Image.open(TWO_PEOPLE), Box(520, 120, 700, 400)
    trail, moved = FlowPoints(photo, observation(box, 1, None).body), ImageChops.offset(photo, across, down)
    assert trail.carry(moved, np.array([across, down]) / 2) == pytest.approx((across, down), abs=0.5)
    shares = [trail.share_on(observation(box.moved((x, down)), 1, None).body) for x in (across, -300)]
    assert shares == [1, 0]
    assert (trail.carry(ImageChops.offset(photo, 480, 0), np.zeros(2)), bool(trail)) == (None, False)


def test_after_a_cut_place_counts_for_nothing():
    def way(t):
        return 30 if t < 1 else 200

    frames = film(2, (RED, way), (BLUE, lambda t: 230 - way(t)), cut_at=1)
    assert verdicts(Rectangles().track(frames, "left"), way) == "t" * 40


@pytest.mark.parametrize("can_repeat", [True, False])
def test_frames_before_a_late_pick_are_filled_in(can_repeat):
    """The red one is second in line only once another walks in, after 5 seconds."""
    frames = film(7, (RED, walking(150, 5)), (BLUE, walking(-215, 40)))
    answers = list(Rectangles().track(list(frames) if can_repeat else frames, "the second"))
    seen = verdicts(answers, walking(150, 5))
    assert [each.frame for each in answers] == list(range(140))
    assert seen == "t" * 140 if can_repeat else (seen[:60], seen[80:]) == ("." * 60, "t" * 60)


def test_a_box_picks_at_its_own_time_even_among_twins():
    way = walking(20, 30)
    frames = list(film(3, (RED, way), (TWIN, walking(250, 0))))
    assert verdicts(Rectangles().track(frames, box=(65, 15, 85, 65), at=1.5), way) == "t" * 60
    with pytest.raises(InputError, match="no frame at 9 s"):
        list(Rectangles().track(frames, box=(65, 15, 85, 65), at=9))


def test_a_phrase_that_fits_for_an_instant_picks_nobody():
    frames = film(3, (RED, lambda t: 50 if 0.95 < t < 1.1 else -99))
    assert [each.matches for each in Rectangles().track(frames, "left")] == [()] * 60


def test_the_detector_is_seldom_needed_and_frames_are_not_kept():
    model, alive, most = Rectangles(), [], 0
    for answer in model.track(film(20, (RED, lambda t: 100 if t < 10 else -99)), "left"):
        alive.append(weakref.ref(answer.picture))
        most = max(most, sum(each() is not None for each in alive))
    assert len(alive) == 400
    assert most < 12
    assert model.calls["detector"] < 30


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either a phrase"),
        ({"text": "left", "box": (0, 0, 9, 9)}, "either a phrase"),
        ({"text": "left", "at": 2}, "goes with a box"),
    ],
)
def test_a_bad_request_is_refused_at_once(arguments, message):
    with pytest.raises(InputError, match=message):
        Rectangles().track([], **arguments)


def ids_of(answers, way):
    """Those of the matches that are on this way."""
    return {
        match.id
        for each in answers
        for match in each.matches
        if abs(match.box.centre[0] - way(each.time) - 10) < 5
    }


@pytest.mark.parametrize("other", [BLUE, TWIN])
def test_everyone_keeps_their_id_through_a_crossing(other):
    ways = walking(60, 40), walking(220, -40)
    answers = list(Rectangles().track(film(4, (RED, ways[0]), (other, ways[1])), "everyone"))
    apart = answers[:33] + answers[47:]
    assert [ids_of(apart, way) for way in ways] == [{1}, {2}]
    assert {len(each.matches) for each in apart} == {2}


@pytest.mark.parametrize(("phrase", "ids"), [("everyone", {3}), ("both men", set())])
def test_a_newcomer_is_followed_from_their_first_frame_if_the_phrase_has_room(phrase, ids):
    late = walking(340, -40)
    answers = list(
        Rectangles().track(film(3, (RED, walking(20, 0)), (BLUE, walking(80, 0)), (TWIN, late)), phrase)
    )
    assert ids_of(answers, late) == ids_of(answers[31:32], late) == ids
    assert [match.id for match in answers[0].matches] == [1, 2]


def test_a_span_keeps_its_frames_numbers_and_a_cut_off_video_its_answers():
    frames = list(film(3, (RED, walking(20, 30))))
    assert [each.frame for each in Rectangles().track(frames, "left", start=1, end=1.5)] == list(
        range(20, 30)
    )
    answers = []
    with pytest.raises(InputError, match="in order"):
        answers.extend(Rectangles().track([*frames, frames[0]], "left"))
    assert verdicts(answers, walking(20, 30)) == "t" * 60


@given(st.integers(-25, 25), st.integers(-25, 25))
def test_the_camera_s_motion_is_that_of_the_background(across, down):
    photo = Image.open(TWO_PEOPLE)
    before, after = (
        CameraFrame.of(photo.crop((40 + x, 40 + y, 680 + x, 440 + y))) for x, y in ((0, 0), (across, down))
    )
    assert before.warp_to(after, []) @ (320, 200, 1) == pytest.approx((320 - across, 200 - down), abs=0.5)


def smooth(times, places):
    matches = (Match(Box(0, 0, 100, 200), 1, Pose([(place, 0, 0.9)] * 17)) for place in places)
    answers = (
        FrameAnswer(matches=(match,), width=999, height=999, model="", time=t)
        for t, match in zip(times, matches, strict=True)
    )
    return np.array([each.matches[0].pose.xy[0, 0] for each in smoothed((answer, 0) for answer in answers)])


@given(st.lists(st.floats(0.01, 0.06), min_size=1, max_size=20), st.floats(-300, 300), st.floats(-300, 300))
def test_smoothing_has_no_lag_at_any_frame_times(steps, speed, acceleration):
    times = np.cumsum(steps)
    places = speed * times + acceleration * times**2
    assert smooth(times, places) == pytest.approx(places, abs=0.01)


def test_smoothing_calms_jitter_and_a_joint_that_jumps():
    times, noise = np.arange(200) / 30, np.random.default_rng(0).normal(0, 2, 200)
    assert smooth(times, noise).std() < 0.7 * noise.std()
    assert np.abs(smooth(times, 80.0 * (np.arange(200) == 99))).max() < 8


def test_the_command_on_a_real_picture_that_pans(cli, compact, tmp_path, monkeypatch):
    monkeypatch.setattr("deixis.apps.cli.track.load", lambda *_, **__: compact)
    photo, times = Image.open(TWO_PEOPLE).resize((480, 240)), [0, 0.1, 0.15, 0.3, 0.35, 0.5, 0.6, 0.75]
    with writing_video(clip := tmp_path / "clip.mp4") as writer:
        for t in times:
            writer.add(t, photo.crop((-int(40 * t), 0, 480 - int(40 * t), 240)))
    out, drawn, poses = tmp_path / "frames.jsonl", tmp_path / "drawn.mp4", tmp_path / "poses.mp4"
    outcome = cli(
        "track",
        clip,
        "the man in a dark coat",
        "--parts",
        "--out",
        out,
        "--draw",
        drawn,
        "--export",
        f"controlnet={poses}",
    )
    assert (outcome.status, "Seen in 8 of 8" in outcome.err) == (0, True)
    answers = [FrameAnswer.from_dict(json.loads(line)) for line in out.read_text().splitlines()]
    for answer, t in zip(answers, times, strict=True):
        assert answer.matches[0].box.iou(Box(240 + 40 * t, 29, 395 + 40 * t, 240)) > 0.7
        assert "coat" in answer.matches[0].parts.names
    for frames in (answers, read_frames(drawn), read_frames(poses)):
        assert [each.time for each in frames] == pytest.approx(times, abs=1e-3)
    assert "would be overwritten" in cli("track", clip, "the man", "--draw", clip).err
