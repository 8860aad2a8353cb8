import numpy as np
import pytest
from numpy.testing import assert_array_equal

from covey.compute import checks

GRID = np.arange(12).reshape(4, 3)


@pytest.mark.parametrize(
    ("X", "dtype"),
    [
        (GRID.tolist(), np.float64),
        (GRID > 4, np.float32),
        (GRID.astype(np.uint8), np.float32),
        (GRID.astype(np.float16), np.float32),
        (GRID.astype(np.int32) + 2**24, np.float64),
        (GRID.astype(">f8"), np.float64),
        (GRID.astype(object), np.float64),
        (np.asfortranarray(GRID, np.float32), np.float32),
        (GRID.astype(float)[::-2, ::2], np.float64),
        (np.frombuffer(b"\0" + GRID.astype(float).tobytes(), offset=1).reshape(4, 3), np.float64),
    ],
)
def test_rows_keep_their_values_in_the_one_layout_kernels_take(X, dtype):
    rows = checks.as_rows(X)
    assert_array_equal(rows, X)
    assert rows.dtype == dtype
    assert rows.flags.c_contiguous and rows.flags.aligned and not rows.flags.writeable


def test_ready_rows_are_neither_copied_nor_frozen():
    X = GRID.astype(np.float32)
    assert np.shares_memory(checks.as_rows(X), X)
    assert X.flags.writeable


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([1, 2], r"shape \(2,\)"),
        (np.empty((0, 3)), r"shape \(0, 3\)"),
        (np.empty((3, 0)), r"shape \(3, 0\)"),
        ([[1j]], "complex"),
        ([["1"]], "real numbers"),
        (np.ma.masked_equal(GRID, 5), "masked"),
        (np.broadcast_to(1, (10**9, 10**6)), "needs .* GB"),
    ],
)
def test_what_is_not_a_real_matrix_is_refused(X, message):
    with pytest.raises(ValueError, match=message):
        checks.as_rows(X)


@pytest.mark.parametrize("row", [0, 123_456, 199_999])
def test_the_scan_reaches_every_block(row):
    rows = np.ones((200_000, 4))
    rows[row, 2] = -7
    assert checks.largest_magnitude(rows) == 7
    for value, name in (np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity"):
        rows[row, 2] = value
        with pytest.raises(ValueError, match=f"{name} at row {row}, column 2"):
            checks.largest_magnitude(rows)


@pytest.mark.parametrize("magnitude", [5e-324, 1e-200, 1e-30, 1, 1e30, 1e200, 1.7e308])
def test_rescaling_makes_squares_safe_and_loses_nothing(magnitude):
    exponent = checks.safe_exponent(magnitude)
    scaled = checks.rescaled(np.array([magnitude]), exponent)
    assert 1e-150 < scaled[0] ** 2 < 1e150
    assert checks.rescaled(scaled, -exponent) == magnitude
    assert (exponent == 0) == (1e-30 <= magnitude <= 1e30)


@pytest.mark.parametrize(("given", "expected"), [(None, [1, 1, 1]), (2, [2, 2, 2]), ([0, 1, 3], [0, 1, 3])])
def test_weights(given, expected):
    assert checks.as_weights(given, 3).tolist() == expected


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 2], r"shape \(2,\), but there are 3 rows"),
        ([1, -2, 1], "-2.0 at row 1"),
        ([1, 1, np.nan], "nan at row 2"),
        ([np.inf, 1, 1], "inf at row 0"),
        ([0, 0, 0], "zero for every row"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        checks.as_weights(weights, 3)


@pytest.mark.parametrize(
    ("check", "limit", "good", "bad"),
    [
        (checks.check_integer, 1, np.int8(1), [0, 2.0, True, "2", None]),
        (checks.check_number, 0, np.float32(0.5), [-1e-9, np.nan, np.inf, "1", None]),
        (checks.check_choice, ["any", "all"], "all", ["some", ["any"], None]),
    ],
)
def test_bad_arguments_are_named_and_quoted(check, limit, good, bad):
    assert check("option", good, limit) == good
    for value in bad:
        with pytest.raises(ValueError, match=r"^option must be") as refusal:
            check("option", value, limit)
        assert str(refusal.value).endswith(f"not {value!r}")
