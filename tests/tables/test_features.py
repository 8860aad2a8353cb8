import numpy as np
import pytest
from numpy.testing import assert_allclose

from covey.tables.features import make_features, standardise
from covey.tables.source import InputError

SCATTERED = [n * n % 101 for n in range(1, 31)]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("income", SCATTERED, "number"),
        ("amount_paid", SCATTERED, "number"),
        ("children number", [0, 1, 2, 1], "number"),
        ("month", ["01", "07", "12"], "number"),
        ("CustomerID", [4, 9, 4], "id"),
        ("customerid", SCATTERED, "id"),
        ("Sample Number", SCATTERED, "id"),
        ("entry", range(100, 130), "id"),
        ("agent", ["007", "123", "950"], "id"),
        ("customer", ["C1", "C2", "C3"], "id"),
        ("fee", [3, 3, 3], "constant"),
        ("country", ["NA", "DE", "FR", "DE"], "category"),
        ("cluster", [0, 1, -1, 0], "category"),
        ("cluster_2", [0, 1, 2, 0], "category"),
        ("joined", ["2024-01-31", "2024-02-01"], "date"),
        ("order_date", [20240131, 20240201], "date"),
        ("remark", ["came late and left very early", "asked for a second cup of tea"], "text"),
    ],
)
def test_kinds(read, name, cells, kind):
    text = f"{name},x\n" + "".join(f"{cell},{row}.5\n" for row, cell in enumerate(cells))
    assert read(text).columns[0].kind == kind


def test_gaps_take_the_median_and_rows_without_numbers_are_left_out(read):
    features = make_features(read("id,x,y\n1,1,5\n2,,6\n3,,\n4,2,7\n5,90,8\n").columns)
    assert features.usable.tolist() == [True, True, False, True, True]
    assert features.original.tolist() == [[1, 5], [2, 6], [2, 7], [90, 8]]
    assert features.notes == ["Filled 1 gap with the column's median: 'x' (1)."]


def test_a_dirty_cell_is_a_gap_and_is_reported(read):
    table = read("x,y\n1,5\n2,6\n4,7\nabout 3,9\n8,2\n")
    assert make_features(table.columns).original[:, 0].tolist() == [1, 2, 4, 3, 8]
    assert "'about 3' in row 5" in table.notes[0]


def test_a_table_without_numbers_is_refused(read):
    with pytest.raises(InputError, match=r"no column of numbers.*'id' \(id\), 'town' \(category\)"):
        make_features(read("id,town\n1,Ayr\n2,Ely\n3,Ayr\n").columns)


def test_a_flat_column_becomes_zeros():
    assert standardise(np.full((3, 1), 0.1)).tolist() == [[0], [0], [0]]


@pytest.mark.parametrize("pair", [(1e-20, 3e-20), (1e-300, 3e-300), (-1e308, 1e308), (1e15, 1e15 + 1)])
def test_any_magnitude_is_standardised(pair):
    assert_allclose(standardise(np.array(pair)[:, None]), [[-1], [1]], rtol=1e-15)


def test_standardising_gives_z_scores_and_leaves_its_input():
    values = np.random.default_rng(0).lognormal(size=(50, 3)) * [1, 1e3, 1e-3]
    values.flags.writeable = False
    assert_allclose(standardise(values), (values - values.mean(axis=0)) / values.std(axis=0), atol=1e-13)
