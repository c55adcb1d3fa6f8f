import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as rle

from deixis import InputError
from deixis.io.run_lengths import decode_mask, fill_polygons


@given(
    st.integers(1, 300), st.integers(1, 300), st.sampled_from([0, 0.0005, 0.05, 0.5, 1]), st.integers(0, 99)
)
def test_it_reads_what_pycocotools_writes(width, height, changes, seed):
    flips = np.random.default_rng(seed).random(width * height) < changes
    mask = (flips.cumsum() % 2).astype(np.uint8).reshape(width, height).T
    assert np.array_equal(decode_mask(rle.encode(mask), (width, height)), mask)


@pytest.mark.parametrize(
    "counts", ["", "1", "1P", "9999", "oooooooooooooooooo0", "é", [9, -3], [2**62] * 4 + [6]]
)
def test_damaged_runs_are_refused(counts):
    assert decode_mask({"size": [2, 3], "counts": [1, 5]}, (3, 2)).sum() == 5
    with pytest.raises(InputError, match="damaged"):
        decode_mask({"size": [2, 3], "counts": counts}, (3, 2))


SQUARE = [2, 1, 6, 1, 6, 4, 2, 4]


@pytest.mark.parametrize("strays", [[], [[0, 0, 5, 5]], [[3, 3], []]])
def test_a_polygon_is_filled_whatever_stray_clicks_come_before_it(strays):
    expected = np.zeros((5, 8), bool)
    expected[1:4, 2:6] = True
    assert np.array_equal(fill_polygons([*strays, SQUARE], (8, 5)), expected)
    assert not fill_polygons(strays, (8, 5)).any()


@pytest.mark.parametrize(
    ("polygon", "cause"),
    [
        ([*SQUARE, 1e9, 0], "far outside"),
        ([*SQUARE, float("nan"), 0], "far outside"),
        ([0, 0, 8000, 5000] * 1000, "over the limit"),
    ],
)
def test_a_polygon_that_would_exhaust_memory_is_refused(polygon, cause):
    with pytest.raises(InputError, match=cause):
        fill_polygons([polygon], (8000, 5000))
