"""Soft edges, growing, and masks from words and clicks."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from deixis import Answer, Box, InputError, Mask, Match, export
from deixis.language.possessives import possessive_in
from deixis.perception import Perception
from deixis.samples import COFFEE, TWO_PEOPLE

pytestmark = pytest.mark.answers

radii = np.hypot(*np.indices((200, 200)) - 99.5)


def disc(picture=None):
    mask = Mask.from_labels((radii < 50).view(np.uint8))
    return Answer(matches=(Match(mask.box, 1, mask=mask),), width=200, height=200, model="", picture=picture)


@given(st.integers(-20, 20), st.integers(0, 20))
def test_a_mask_grows_and_then_fades_outwards(grow, feather):
    mask = np.asarray(export.to_mask(disc(), f"grow:{grow}", feather=feather))
    assert (mask[radii < 49 + grow].min(), mask[radii > 51 + grow + feather].max()) == (255, 0)
    assert feather < 6 or 60 < mask[np.abs(radii - 50 - grow - feather / 2) < 0.5].mean() < 195


def test_a_cutout_has_the_true_alpha_and_none_of_the_background():
    alpha = np.clip((50.5 - radii) / 3 + 0.5, 0, 1)[..., None]  # a blurred edge, a little outside the mask
    picture = Image.fromarray((alpha * (200, 30, 30) + (1 - alpha) * (20, 220, 40)).round().astype(np.uint8))
    cutout = np.asarray(export.to_cutout(disc(picture)), float)
    assert np.abs(cutout[..., 3:] / 255 - alpha).max() < 0.15
    assert np.abs(cutout[cutout[..., 3] > 0, :3] - (200, 30, 30)).max() < 25
    assert not cutout[radii > 53].any()


def test_masks_owners_and_ids_survive_json():
    (thing,) = disc().matches
    match = replace(
        thing, owner=Box(0, 0, 9, 9), id=3, things={"bag": thing.mask, "tie": Mask.empty((200, 200))}
    )
    answer = replace(disc(), matches=(match,))
    assert Answer.from_dict(answer.to_dict()) == answer
    with pytest.raises(InputError, match="number of pixels"):
        export.to_mask(answer, "grow:lots")


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("Her red skirt", ("the woman with red skirt", "red skirt")),
        ("his tie on the left", ("the man with tie on the left", "tie")),
        ("the tall man's bag", ("the tall man", "bag")),
        ("the players\u2019 shoes", ("the players", "shoes")),
        ("the woman in red's face", ("the woman in red", "face")),
        ("her friend", None),
        ("the bride's father", None),
        ("the man's arm", None),
        ("the boy to the woman's left", None),
        ("the boy holding the woman's bag", None),
        ("the man in a chef's hat", None),
        ("the man wearing women's shoes", None),
        ("the man in women's shoes", None),
        ("who's wearing red", None),
        ("the one who's wearing a hat", None),
        ("the man's wearing a hat", None),
    ],
)
def test_which_phrases_mean_a_belonging(text, meant):
    found = possessive_in(text)
    assert (found and found[:2]) == meant


@pytest.fixture(scope="module")
def scene(compact):
    return compact.look(TWO_PEOPLE)


def test_a_thing_is_looked_for_on_the_person_meant(scene):
    woman, man = (
        scene.find(who, things=["Camera", "umbrella"]).matches[0].things for who in ("the woman", "the man")
    )
    assert (woman["camera"].box, man["umbrella"].box) == (None, None)
    assert man["camera"].box.iou(Box(712, 110, 790, 180)) > 0.4


def test_a_phrase_can_mean_a_garment_with_its_owner(scene):
    answer = scene.find("his dark coat", parts=True)
    (coat,) = answer.matches
    assert (coat.owner, coat.mask) == (scene.find("the man").matches[0].box, coat.parts.only("coat"))
    assert np.array_equal(np.asarray(export.to_mask(answer)) > 0, coat.mask.array)
    assert scene.find("her guitar").matches == ()


def test_a_thing_pointed_at_has_a_mask_and_a_click_retouches_it(compact):
    scene = compact.look(COFFEE)
    match = scene.point("the cup", mask=True).matches[0]
    cup = match.mask
    assert (cup.array[200, 290], cup.array[380, 20], cup.box.iou(match.box) > 0.8) == (
        True,
        False,
        True,
    )
    assert cup.array[230, 290]  # its foot, which the detector's box all but clips
    assert scene.retouch(cup, (290, 50), add=False).array[[50, 230], 290].tolist() == [False, True]
    emptied = scene.retouch(cup, (290, 130), add=False)  # the coffee
    assert (emptied.array[130, 290], emptied.array[230, 290], (emptied.array & ~cup.array).any()) == (
        False,
        True,
        False,
    )


def test_only_a_large_person_is_refined_and_then_with_one_encoding(compact, monkeypatch):
    networks, windows = compact.networks, []
    prepare = networks.outliner.prepare
    monkeypatch.setattr(
        networks.outliner,
        "prepare",
        lambda picture, window: windows.append(window) or prepare(picture, window),
    )
    for scale in (1, 3):
        picture = Image.open(TWO_PEOPLE).resize((960 * scale, 480 * scale), Image.Resampling.LANCZOS)
        seen = Perception(networks, picture)
        (body,) = seen.bodies([Box(480, 58, 790, 480).scaled(scale, scale)])
        refined, plain = seen.parts(body), Perception(networks, picture, thorough=False).parts(body)
        assert (len(windows), refined == plain) == (scale // 3, scale == 1)
    assert 0.85 < (refined.mask() & plain.mask()).sum() / (refined.mask() | plain.mask()).sum() < 1
    assert {"coat", "hair", "face"} <= set(refined.names)
