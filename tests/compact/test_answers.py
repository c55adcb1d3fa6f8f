"""Real photos through the real weights: what a user would notice."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from deixis import Answer, Box, InputError
from deixis.anatomy import GARMENTS, PARTS
from deixis.backends.detr.detector import Detr
from deixis.backends.siglip import Siglip
from deixis.geometry import pairwise_iou
from deixis.language.phrases import parse
from deixis.media.images import read_image
from deixis.samples import BAND, COFFEE, TWO_PEOPLE

pytestmark = pytest.mark.answers

PEOPLE = {"astronaut": Box(18, 14, 345, 480), "photographer": Box(480, 58, 790, 480)}
PREAMBLE = "could you please have a good look at this photo and then find for me the one who is"


@pytest.fixture(scope="module")
def scene(compact):
    return compact.look(TWO_PEOPLE)


def who(answer):
    return sorted(
        next((name for name, box in PEOPLE.items() if box.iou(m.box) > 0.7), "?") for m in answer.matches
    )


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("the person on the left", ["astronaut"]),
        ("the person on the right", ["photographer"]),
        ("the woman in orange", ["astronaut"]),
        ("the man in a dark coat", ["photographer"]),
        ("everyone", ["astronaut", "photographer"]),
        ("the people in orange", ["astronaut"]),
        ("the person in a green shirt", []),
        ("the person riding a horse", []),
        ("number 23", []),
        ("John Smith", []),
        ("the man in a coat", ["photographer"]),
        ("everyone except the man", ["astronaut"]),
        ("everyone but the woman", ["photographer"]),
        ("the person who is not wearing orange", ["photographer"]),
        ("the person without a camera", ["astronaut"]),
        ("the person who is not on the left", ["photographer"]),
        ("the person next to her", ["photographer"]),
        ("the person to the left of the man", ["astronaut"]),
        ("the second person from the left", ["photographer"]),
        ("the third person from the left", []),
        ("the astronaut and the photographer", ["astronaut", "photographer"]),
        ("Who is wearing ornage?", ["astronaut"]),
        ("the baby", []),
        ("the bride", []),
        ("the person lying down", []),
        ("the person with an umbrella", []),
        ("the person in a wheelchair", []),
        ("the woman next to the child", []),
        ("die Frau", ["astronaut"]),
        ("die Person rechts", ["photographer"]),
        ("l'homme avec une caméra", ["photographer"]),
        ("la persona de naranja", ["astronaut"]),
        ("左边的人", ["astronaut"]),
        ("カメラを持っている人", ["photographer"]),
        # The only clue comes after the detector's 16 tokens.
        (f"{PREAMBLE} on the right", ["photographer"]),
        (f"{PREAMBLE} dressed in orange", ["astronaut"]),
    ],
)
def test_who_is_meant(scene, text, meant):
    assert who(scene.find(text)) == meant


@pytest.mark.parametrize(
    ("text", "reason"),
    [("the baby", "nobody_fits"), ("the flag", "not_a_person"), ("this mug", "not_a_person"),
     ("die Frau ohne Kamera", "cannot_tell"), ("Barack Obama", "cannot_tell"), ("the woman", None)],
)  # fmt: skip
def test_nobody_comes_with_a_reason(scene, text, reason):
    answer = scene.find(text)
    assert (answer.reason, answer.to_dict().get("reason"), bool(answer.matches)) == (
        reason,
        reason,
        not reason,
    )
    ran = "person [writing: barack obama]" if text == "Barack Obama" else parse(text).understood
    assert Answer.from_dict(answer.to_dict()).understood == answer.understood == ran


def test_the_least_score(scene):
    assert len(scene.find("everyone", min_score=0.5).matches) == 2
    assert scene.find("everyone", min_score=1).reason == "nobody_fits"
    with pytest.raises(InputError, match="from 0 to 1"):
        scene.find("everyone", min_score=50)


def test_a_phrase_about_place_alone_never_meets_the_encoder(compact, monkeypatch):
    monkeypatch.delattr(Siglip, "embed_pictures")
    monkeypatch.delattr(Siglip, "embed_texts")
    scene = compact.look(TWO_PEOPLE)
    assert (
        who(scene.find("the person on the left")) == who(scene.find("second from the right")) == ["astronaut"]
    )


@pytest.fixture(scope="module")
def lettered(compact):
    """A number on him, a word on her, and another number on the sky inside his box."""
    picture = read_image(TWO_PEOPLE).copy()
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(60)
    for place, text, colour in (
        ((520, 200), "23", "white"),
        ((40, 290), "USA", "white"),
        ((720, 62), "8", "black"),
    ):
        pen.text(place, text, colour, font, stroke_width=2)
    return compact.look(picture)


@pytest.mark.parametrize(
    ("text", "meant"),
    [("number 23", ["photographer"]), ("number 32", []), ("number 8", []),
     ("the one with USA on her top", ["astronaut"]),
     ("the one whose top says Canada", []), ("everyone except #23", ["astronaut"])],
)  # fmt: skip
def test_writing_is_read_on_the_persons_own_pixels(lettered, text, meant):
    assert who(lettered.find(text)) == meant


@pytest.mark.parametrize(
    "text", ["number 23", "the person riding a horse", "everyone", "the flag", "alle außer ihm"]
)
def test_best_forces_exactly_one(scene, text):
    assert len(scene.find(text, best=True).matches) == 1


@pytest.mark.parametrize("source", [COFFEE, Image.new("RGB", (1, 1)), Image.new("RGB", (3, 400), "white")])
def test_an_empty_picture_has_nobody(compact, source):
    empty = compact.look(source)
    assert empty.find("the person in front").reason == "no_people"
    assert not empty.find("the person in front").matches
    assert not empty.describe().matches
    (forced,) = empty.find("the man", best=True, pose=True, parts=True, caption=True).matches
    assert forced.score < 0.5


def test_pose(scene):
    pose = scene.describe(PEOPLE["astronaut"], pose=True, caption=False).matches[0].pose
    assert pose["nose"][:2] == pytest.approx((210, 120), abs=12)
    assert pose["left_shoulder"][0] > pose["right_shoulder"][0] + 120  # she faces us
    assert pose.seen[:3].all()
    assert not pose.seen[13:].any()  # knees and ankles are below the picture


def test_hair_is_told_from_the_face(scene):
    parts = scene.describe(PEOPLE["astronaut"], parts=True, caption=False).matches[0].parts
    assert [PARTS[parts.labels[y, x]] for x, y in ((210, 125), (205, 35))] == ["face", "hair"]


def test_parts_are_one_persons_alone(scene):
    # A loose box, which takes in some of the neighbour.
    parts = scene.describe((10, 10, 520, 480), parts=True, caption=False).matches[0].parts
    assert parts.labels.shape == (480, 960)
    assert [PARTS[parts.labels[y, x]] for x, y in ((210, 125), (205, 35), (20, 20))] == [
        "face",
        "hair",
        "background",
    ]
    assert parts.mask("upper_clothes", "coat", "dress")[320, 190]
    assert parts.mask()[:, 485:].mean() < 0.01


def test_the_man_has_one_coat_and_one_pair_of_trousers(scene):
    (found,) = scene.find("the man in a dark coat", parts=True, caption=True).matches
    (boxed,) = scene.describe((468.1, 58.5, 794, 478.3), parts=True).matches
    # His collar is so small that whether it earns a place in his outfit turns on a few pixels of the box.
    assert set(boxed.parts.names) & set(GARMENTS) == {"coat", "pants", "upper_clothes"}
    for match in (found, boxed):
        assert set(match.parts.names) & set(GARMENTS) - {"upper_clothes"} == {"coat", "pants"}
        shirt = match.parts.mask("upper_clothes")
        assert shirt[135:200, 615:660].sum() == shirt.sum()  # only its white collar shows
        assert [PARTS[match.parts.labels[y, x]] for x, y in ((600, 200), (560, 310), (560, 400))] == [
            "coat",
            "coat",
            "pants",
        ]
        assert "black coat" in match.caption


def test_each_caption_is_of_its_own_person_and_its_phrase_leads_back(scene):
    left, right = sorted(scene.describe().matches, key=lambda match: match.box)
    assert "left" in left.caption
    assert "black" in right.caption
    assert left.pose is None
    for match in (left, right):
        assert [found.box for found in scene.find(match.phrase).matches] == [match.box]


def test_boxes_at_the_edge(scene):
    assert scene.describe((-50, -50, 345, 900), caption=False).matches[0].box == (0, 0, 345, 480)
    assert scene.describe((959.6, 0, 2000, 0.3), pose=True, parts=True).matches[0].caption
    with pytest.raises(InputError, match="wholly outside the 960 x 480"):
        scene.describe((960, 0, 1200, 100))


def test_later_questions_do_not_look_again(scene, monkeypatch):
    scene.find("the person on the left")
    monkeypatch.delattr(Detr, "__call__")
    assert scene.find("the man", pose=True, parts=True, caption=True).matches


def test_four_copies_of_one_person_all_fit(compact):
    copies, woman = Image.new("RGB", (640, 640)), read_image(TWO_PEOPLE).crop((0, 0, 480, 480))
    for corner in ((0, 0), (320, 0), (0, 320), (320, 320)):
        copies.paste(woman.resize((320, 320)), corner)
    assert len(compact.look(copies).find("the woman in orange").matches) == 4


def test_two_who_fit_alike_are_both_given_with_real_scores(compact):
    twins = Image.new("RGB", (960, 480))
    for left in (0, 480):
        twins.paste(read_image(TWO_PEOPLE).crop((0, 0, 480, 480)), (left, 0))
    scene = compact.look(twins)
    assert (
        len(scene.find("the people in orange").matches) == len(scene.find("the woman in orange").matches) == 2
    )
    unsure, sure = (
        scene.find(text, best=True).matches[0].score for text in ("the woman", "the woman on the left")
    )
    assert unsure < 0.8 < sure < 1


def test_a_crowd_of_30(compact):
    pair, crowd, truth = read_image(TWO_PEOPLE).resize((400, 200)), Image.new("RGB", (1200, 1000)), []
    for x, y in np.mgrid[:1200:400, :1000:200].reshape(2, -1).T.tolist():
        crowd.paste(pair, (x, y))
        truth += [np.array(box) * 400 / 960 + (x, y, x, y) for box in PEOPLE.values()]
    found = [match.box for match in compact.look(crowd).find("everyone").matches]
    assert (pairwise_iou(truth, found).max(1) > 0.5).sum() >= 29
    assert len(found) <= 32


def test_a_face_that_fills_the_frame(compact):
    face = read_image(TWO_PEOPLE).crop((150, 55, 275, 185)).resize((500, 520))
    (match,) = compact.look(face).find("the person").matches
    assert match.box.area > 0.5 * 500 * 520


@pytest.mark.parametrize("height", [96, 300])
def test_everyone_in_a_strip(compact, height):
    pair, strip = read_image(TWO_PEOPLE).resize((2 * height, height)), Image.new("RGB", (10 * height, height))
    for place in range(5):
        strip.paste(pair, (2 * height * place, 0))
    found = compact.look(strip).find("everyone").matches
    assert sorted(int(match.box.centre[0] / height) for match in found) == list(range(10))


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_person_on_their_side_or_upside_down(compact, quarters):
    upright = read_image(TWO_PEOPLE).crop((0, 0, 480, 480))
    truth, turned = (
        compact.look(picture).find("the person", pose=True).matches[0].pose.xy[:7]
        for picture in (upright, upright.rotate(90 * quarters))
    )
    for _ in range(quarters):
        truth = np.column_stack([truth[:, 1], 480 - truth[:, 0]])
    assert np.median(np.linalg.norm(turned - truth, axis=1)) < 15


def test_a_small_distant_person(compact):
    photo = read_image(TWO_PEOPLE)
    field = photo.crop((870, 240, 960, 480)).resize((4000, 3000))
    field.paste(photo.crop((480, 0, 960, 480)).resize((130, 130)), (3000, 700))
    (match,) = compact.look(field).find("the man").matches
    assert match.box.iou(Box(3000, 716, 3084, 830)) > 0.5


def test_bodies_are_read_for_a_phrase_about_place_only_if_boxes_leave_doubt(compact, monkeypatch):
    body, read = compact.networks.body, []
    estimate, band = body.estimate, compact.look(BAND)
    monkeypatch.setattr(body, "estimate", lambda *given: read.extend(given[1]) or estimate(*given))
    assert (band.find("the person on the left").matches[0].box.x2 < 250, read) == (True, [])
    assert (200 < band.find("the person in the middle", best=True).matches[0].box.x1 < 700, len(read)) == (
        True,
        4,
    )
