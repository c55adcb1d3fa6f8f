"""Crops, tiles and edges: the geometry between a picture and the networks."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from deixis import Box
from deixis.anatomy import PART
from deixis.backends.dino_body.decoding import (
    COVERS,
    REGIONS,
    cell_centres,
    locate_joints,
    part_probabilities,
)
from deixis.backends.dino_body.inputs import LARGE, bounds_around
from deixis.backends.guided_filter import snap_to_edges
from deixis.geometry import pairwise_inside
from deixis.grounding.layout import LAYOUT_FEATURES, layout_features, mirrored_layout_features
from deixis.perception.crops import crop, crop_box, to_picture
from deixis.perception.tiles import tiles_of

inside = st.floats(0.2, 0.8)
boxes = st.builds(
    lambda x, y, height: bounds_around(Box(x, y, x + 1, y + 1).grown(height)),
    st.floats(500, 600),
    st.floats(500, 600),
    st.floats(120, 720),
)


@given(boxes, inside, inside)
def test_a_mark_lands_where_the_crop_says(bounds, across, down):
    x, y = to_picture(np.array([across, down]), bounds).round().astype(int)
    picture = Image.new("RGB", (1200, 1200))
    picture.paste("red", mark := (x - 8, y - 8, x + 8, y + 8))
    for cut in (crop(picture, bounds, LARGE)[..., 0] > 200, crop_box(Box(*mark), bounds, LARGE)):
        found = np.argwhere(cut).mean(0)[::-1] + 0.5
        assert to_picture(found / LARGE, bounds) == pytest.approx((x, y), abs=0.8 * bounds.height / LARGE[1])


@given(inside, inside)
def test_a_joint_is_read_between_cells(across, down):
    offsets = (cell_centres(80, 60, torch.device("cpu")) - torch.tensor([across, down])) * torch.tensor(
        [0.75, 1]
    )
    logits = -offsets.square().sum(1).view(1, 1, 80, 60) / (2 * 0.014**2)
    assert locate_joints(logits)[0, 0].tolist() == pytest.approx((across, down), abs=1e-3)


@given(st.integers(50, 20_000), st.integers(50, 20_000), st.floats(0, 1), st.floats(0, 1))
def test_a_small_person_is_whole_in_some_tile(width, height, across, down):
    tiles = tiles_of(Box(0, 0, width, height))
    size = 0.08 * min(width, height)
    x, y = across * (width - size), down * (height - size)
    assert pairwise_inside((x, y, x + size, y + size), tiles).max() == pytest.approx(1)
    assert pairwise_inside(tiles, (0, 0, width, height)) == pytest.approx(1)
    assert len(tiles) <= 8


@pytest.mark.parametrize("scale", [1, 12])  # the larger is past the size at which the work is capped
def test_a_blurred_border_snaps_to_the_pictures_edge(scale):
    picture = Image.new("RGB", (600 * scale, 800 * scale), "white")
    picture.paste("navy", (303 * scale, 0, 600 * scale, 800 * scale))
    window = Box(0, 0, *picture.size)
    probabilities = torch.zeros(20, 80, 60)
    probabilities[PART["coat"]] = 1
    probabilities[0] = torch.sigmoid(2 * (30.7 - (torch.arange(60) + 0.5)))  # crosses one half at x = 307
    area = (200 * scale, 200 * scale, 400 * scale, 600 * scale)
    row = snap_to_edges(probabilities, window, picture, area)[100]
    assert 200 + np.argmax(row == PART["coat"]) / scale == pytest.approx(303, abs=1)


@pytest.mark.parametrize(
    ("cover", "region", "left", "part"),
    [
        ("skin", "head", 1, "face"),
        ("skin", "torso", 1, "torso_skin"),
        ("skin", "arm", 1, "left_arm"),
        ("skin", "leg", -1, "right_leg"),
        ("shoe", "leg", -1, "right_shoe"),
        ("coat", "arm", 1, "coat"),
    ],
)
def test_the_four_maps_multiply_out(cover, region, left, part):
    maps = [9, *(9 * (name == cover) for name in COVERS), *(9 * (name == region) for name in REGIONS), left]
    probabilities = part_probabilities(torch.tensor(maps).float().view(1, -1, 1, 1)).flatten()
    assert probabilities[PART[part]] > 0.99
    assert probabilities[1:].sum() == pytest.approx(1)


def test_mirrored_layouts_are_those_of_the_mirrored_people():
    boxes, joints = np.array([[10.0, 5, 40, 90], [50, 20, 95, 80]]), np.zeros((2, 17, 3))
    flipped_boxes, flipped_joints = np.array([[60.0, 5, 90, 90], [5, 20, 50, 80]]), np.zeros((2, 17, 3))
    joints[0, 9], flipped_joints[0, 10] = (35, 40, 1), (65, 40, 1)  # a left wrist becomes a right one
    mirrored = mirrored_layout_features(boxes, np.ones(2), joints, (100, 100))
    assert mirrored.shape == (2, LAYOUT_FEATURES)
    assert mirrored == pytest.approx(layout_features(flipped_boxes, np.ones(2), flipped_joints, (100, 100)))
