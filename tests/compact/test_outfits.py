import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deixis import Box
from deixis.anatomy import GARMENTS, PART, PARTS
from deixis.perception import PartMap
from deixis.perception.outfits import in_one_outfit, outfit_of


def banded(*bands):
    """Each band is a number of rows, and the probability of each part there."""
    rows = [[shares.get(part, 0) for part in PARTS] for count, shares in bands for _ in range(count)]
    return PartMap(Box(0, 0, 8, len(rows)), np.array(rows, np.float32).T[..., None].repeat(8, 2))


@pytest.mark.parametrize(
    ("bands", "outfit"),
    [
        # A doubtful patch in a coat is coat.
        (
            [(40, {"coat": 0.9, "dress": 0.1}), (6, {"dress": 0.6, "coat": 0.4}), (40, {"pants": 1})],
            {"coat", "pants"},
        ),
        # A small garment that is sure stays.
        ([(4, {"scarf": 0.99, "coat": 0.01}), (80, {"coat": 1})], {"scarf", "coat"}),
        ([(40, {"dress": 0.95, "skirt": 0.05}), (20, {"skirt": 0.95, "dress": 0.05})], {"dress"}),
        ([(40, {"dress": 1}), (30, {"pants": 1})], {"dress", "pants"}),  # leggings
    ],
)
def test_the_outfit(bands, outfit):
    parts = banded(*bands)
    assert outfit_of(parts) == outfit
    assert {PARTS[label] for label in in_one_outfit(parts).probabilities.argmax(0).ravel()} == outfit


@given(st.integers(0, 1000))
def test_only_the_kind_of_cloth_changes_and_never_to_a_dress_with_a_skirt(seed):
    rng = np.random.default_rng(seed)
    before = np.vstack([rng.random((1, 12, 9)), rng.dirichlet([0.05] * 19, (12, 9)).transpose(2, 0, 1)])
    after = in_one_outfit(PartMap(Box(0, 0, 9, 12), before)).probabilities
    others = [label for label, part in enumerate(PARTS) if part not in GARMENTS]
    assert np.array_equal(after[others], before[others])
    assert after[1:].sum(0) == pytest.approx(1)
    assert not (after[PART["dress"]].any() and after[PART["skirt"]].any())
