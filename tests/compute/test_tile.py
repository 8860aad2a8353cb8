import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal
from strategies import matrices

from covey.compute.panels import pack
from covey.compute.simd import LANES, aligned, store
from covey.compute.tile import (
    ABSOLUTE_DIFFERENCE,
    LARGEST_DIFFERENCE,
    PAIRED_PRODUCT,
    PRODUCT,
    SQUARED_DIFFERENCE,
    TEXTBOOK_SQUARE,
    TILE_ROWS,
    fold_for,
    folded_squares,
    tile,
)

pytestmark = pytest.mark.kernels


# Not `kernel`, whose cache watches covey's sources and not this file.
@njit
def _every_term(points, rows, picks, first, panel, totals):
    pack(points, None, 0, panel)
    tiles = (
        tile(panel, rows, picks, first, SQUARED_DIFFERENCE),
        tile(panel, rows, picks, first, ABSOLUTE_DIFFERENCE),
        tile(panel, rows, picks, first, LARGEST_DIFFERENCE),
        tile(panel, rows, picks, first, TEXTBOOK_SQUARE),
        tile(panel, rows, picks, first, PRODUCT),
    )
    for term in range(len(tiles)):
        for offset in range(TILE_ROWS):
            store(totals, (term, offset, 0), tiles[term][offset])


@njit
def _paired_products(panel, rows, totals):
    products = tile(panel, rows, None, 0, PAIRED_PRODUCT)
    for offset in range(TILE_ROWS):
        store(totals, (offset, 0), products[offset])


@njit
def _folded_squares(panel, fold, rows, first, totals):
    squares = folded_squares(panel, fold, rows, None, first)
    for offset in range(TILE_ROWS):
        store(totals, (offset, 0), squares[offset])


def window(rows, first, count):
    """Past the end, the last row repeats."""
    return rows[np.minimum(np.arange(first, first + count), len(rows) - 1)].astype(np.float64)


@settings(max_examples=40)
@given(st.data(), st.integers(1, 20))
def test_every_term_matches_numpy(data, columns):
    points, rows = (data.draw(matrices(columns, 40, np.float32)) for _ in range(2))
    picks = np.array(data.draw(st.lists(st.integers(0, len(rows) - 1), min_size=1, max_size=20)))
    first = data.draw(st.integers(0, len(picks) - 1))
    totals = np.empty((5, TILE_ROWS, LANES), np.float32)
    _every_term(points, rows, picks, first, aligned((columns, LANES), np.float32), totals)

    lanes, met = window(points, 0, LANES), window(rows[picks], first, TILE_ROWS)
    gaps = np.abs(met[:, None] - lanes)
    squares = (gaps**2).sum(axis=2)
    assert_allclose(totals, [squares, gaps.sum(axis=2), gaps.max(axis=2), squares, met @ lanes.T], 1e-5, 1e-5)


@settings(max_examples=60)
@given(st.data(), st.integers(1, 20))
def test_a_folded_panel_gives_the_same_squares(data, columns):
    points, rows = (data.draw(matrices(columns, most, np.float32)) for most in (LANES, 20))
    fold, first = fold_for(len(points), LANES), data.draw(st.integers(0, len(rows) - 1))
    padded = np.pad(points, [(0, LANES // fold - len(points)), (0, -columns % fold)])
    panel = padded.reshape(len(padded), -1, fold).transpose(1, 0, 2).reshape(-1, LANES).copy()
    _folded_squares(panel, fold, rows, first, totals := np.empty((TILE_ROWS, LANES), np.float32))
    squares = ((window(rows, first, TILE_ROWS)[:, None] - points) ** 2).sum(axis=2)
    assert_allclose(totals[:, : len(points)], squares, 1e-5, 1e-5)


@pytest.mark.parametrize("pairs", [1, 2, 17])
def test_paired_products_are_exact(pairs):
    rng = np.random.default_rng(0)
    points, rows = (rng.integers(-7000, 7000, (count, 2 * pairs), np.int16) for count in (LANES, TILE_ROWS))
    totals = np.empty((TILE_ROWS, LANES), np.int32)
    _paired_products(points.view(np.int32).T.copy(), rows.view(np.int32), totals)
    assert_array_equal(totals, rows.astype(np.int64) @ points.T)


def test_aligned_arrays_start_on_a_cache_line():
    assert {aligned((length, 3), np.float32).ctypes.data % 64 for length in range(1, 30)} == {0}
