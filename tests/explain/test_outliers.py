"""Errors are flagged and named; clean rows and sparse clusters are not."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from covey.compute.threads import using_threads
from covey.explain import OutlierModel, fit_outliers, reasons
from covey.explain.pieces import FEWEST_ROWS, MOST_PIECES, cut_pieces
from covey.tables.column import Column
from covey.tables.features import fit_recipe


def normal(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(40, 8, (rows, columns))


def why(run):
    return reasons(run.model, run.features, run.columns, run.flagged)


def test_duplicates_do_not_fake_an_outlier(prepared):
    assert np.flatnonzero(prepared(np.array([1] * 30 + [1.01, 50])).flagged).tolist() == [31]


@pytest.mark.parametrize("stray", [50_000, 55])
def test_a_row_beyond_or_between_three_groups(prepared, stray):
    values = np.random.default_rng(0).normal(np.repeat([5, 105, 205], 30), 3)
    assert np.flatnonzero(prepared(np.append(values, stray)).flagged).tolist() == [90]


@pytest.mark.parametrize("columns", [1, 2, 3, 5, 12])
@pytest.mark.parametrize("rows", [300, 6000])
def test_clean_rows_pass_in_the_fit_and_later(prepared, rows, columns):
    run, later = prepared(normal(rows, columns)), prepared(normal(2000, columns, seed=1))
    assert run.flagged.mean() < 0.01
    assert np.mean(run.model.score(run.recipe.apply(later.columns), later.columns) > run.model.threshold) < 0.01


def test_counts_and_mostly_zero_amounts_pass(prepared):
    random = np.random.default_rng(0)
    amounts = random.lognormal(size=(3000, 2)) * (random.random((3000, 2)) < 0.05)
    assert prepared(np.hstack([amounts, random.poisson(1, (3000, 2))])).flagged.mean() < 0.01


@pytest.mark.parametrize(("rows", "spread", "distance"), [(100, 5, 40), (50, 1, 20), (50, 10, 100), (15, 1, 15)])
def test_a_small_or_sparse_cluster_is_not_outliers(prepared, rows, spread, distance):
    values = np.random.default_rng(0).normal(size=(3000, 2))
    values[:rows] = values[:rows] * spread + distance
    flagged = prepared(values).flagged
    assert flagged.mean() < 0.01
    assert flagged[:rows].mean() < 0.35


def test_unbalanced_clusters(prepared, shared_data):
    assert prepared(np.load(shared_data / "labelled/sipu_unbalance.npz")["X"]).flagged.mean() < 0.001


@pytest.mark.parametrize(("rows", "errors"), [(300, 3), (300, 12), (2000, 40), (20_000, 300)])
@pytest.mark.parametrize("kind", ["code", "copies", "cents"])
def test_a_clump_of_errors_does_not_vouch_for_itself(prepared, rows, errors, kind):
    values = normal(rows, 5)
    if kind == "copies":
        values[:errors] = [5, 5, 70, 40, 40]
    else:
        values[:errors, 1] = 999 if kind == "code" else values[:errors, 1] * 100
    flagged = prepared(values).flagged
    assert flagged[:errors].all()
    assert flagged[errors:].mean() < 0.01


@pytest.mark.parametrize(
    "options", [{}, {"scaling": "none"}, {"scaling": "minmax"}, {"pca": 1}, {"weights": {"a": 99}}]
)
def test_a_slip_is_found_and_named_under_any_recipe(prepared, options):
    values = normal(500, 3) * [1e6, 1, 1]
    values[7, 1] = 4200
    run = prepared(values, **options)
    assert run.scores.argmax() == 7
    assert why(run)[run.flagged[:7].sum()].startswith("b is 4,200 (similar rows: ")


def test_a_gap_is_no_anomaly(prepared):
    values = normal(600, 6) + np.repeat([0, 0, 500], 200)[:, None]
    values[np.random.default_rng(1).random(values.shape) < 0.15] = np.nan
    assert prepared(values).flagged.mean() < 0.01


def test_a_few_gaps_are_no_anomaly_either(prepared):
    values = normal(600, 6) + np.repeat([0, 0, 500], 200)[:, None]
    values[-4:, 0] = np.nan
    assert not prepared(values).flagged[-4:].any()


def test_reasons_skip_rows_that_were_set_aside(prepared):
    years = [None, *range(1950, 2000), *range(1950, 2000), 1066]
    run = prepared({"Year born": years, "height": [None, *normal(101, 1).ravel()]})
    assert why(run)[-1].startswith("Year born is 1066 (similar rows: 19")


def test_scores_are_distances_to_pieces_whatever_the_other_rows_and_threads(prepared):
    run = prepared(normal(9000, 4))
    distances = cdist(run.features.unclipped / run.model.units, run.model.points)
    np.testing.assert_allclose(run.scores, distances.min(axis=1) / run.model.widths[distances.argmin(axis=1)])
    assert len(run.model.points) <= MOST_PIECES
    few = [replace(column, values=column.values[:3]) for column in run.columns]
    assert (run.model.score(run.recipe.apply(few), few) == run.scores[:3]).all()
    with using_threads(3):
        assert (fit_outliers(run.features, run.columns).score(run.features, run.columns) == run.scores).all()


@settings(max_examples=40)
@given(st.lists(st.tuples(*[st.sampled_from([0, 0, 0, 1, 2, 2.5, -7, 1e9])] * 2), min_size=1, max_size=60))
def test_ties_and_tiny_tables(cells):
    rows = np.array(cells, float)
    points, sizes, members = cut_pieces(rows, seed=0)
    assert sizes.min() >= min(FEWEST_ROWS, len(rows))
    np.testing.assert_allclose(points, [rows[members == piece].mean(axis=0) for piece in range(len(points))])
    columns = [Column(name, "number", values) for name, values in zip("ab", rows.T, strict=True)]
    features = fit_recipe(columns).apply(columns)
    model = fit_outliers(features, columns)
    assert np.mean(model.score(features, columns) <= model.threshold) >= 0.5


def test_saving_and_damage(prepared):
    run = prepared(normal(200, 3))
    data, arrays = run.model.to_data()
    assert (
        OutlierModel.from_data(json.loads(json.dumps(data)), arrays).score(run.features, run.columns) == run.scores
    ).all()
    for name, array in arrays.items():
        for damaged in (array[:-1], array * np.nan, array[None]):
            with pytest.raises(ValueError, match="damaged"):
                OutlierModel.from_data(data, arrays | {name: damaged})
    for damaged in ({}, {"threshold": "2"}, None):
        with pytest.raises(ValueError, match="damaged"):
            OutlierModel.from_data(damaged, arrays)


@pytest.mark.parametrize(
    ("name", "id_column", "known", "top"),
    [
        ("marketing_campaign", "ID", ["9432"], 3),
        ("cc_general", "CUST_ID", ["C15510"], 5),
        ("wholesale_customers", None, [183, 181, 325, 47], 10),
    ],
)
def test_known_outliers_come_first(prepared, shared_data, name, id_column, known, top):
    run = prepared(shared_data / f"tables/{name}.csv")
    rows = np.flatnonzero(run.features.usable)[np.argsort(-run.scores)[:top]]
    assert set(known) <= set(run.table.find(id_column).words.gather(rows) if id_column else rows)
    assert run.flagged.mean() < (0.01 if name == "cc_general" else 0.03)


@pytest.mark.parametrize("name", ["cc_general", "marketing_campaign", "telco_churn"])
def test_hundredfold_slips_in_real_tables(prepared, shared_data, name):
    """A slip counts if it leaves its column's range: a hundred times 2 may be an ordinary amount."""
    run, random = prepared(shared_data / f"tables/{name}.csv"), np.random.default_rng(0)
    columns = [replace(role.column, values=role.column.values.copy()) for role in run.roles if role.used]
    numbers = [(column.values, np.nanmax(column.values)) for column in columns if column.kind == "number"]
    rows = random.choice(run.table.height, run.table.height // 100, replace=False)
    for row in rows:
        open_to_it = [values for values, largest in numbers if 100 * values[row] > 2 * largest]
        open_to_it[random.integers(len(open_to_it))][row] *= 100
    features = fit_recipe(columns).apply(columns)
    model = fit_outliers(features, columns)
    assert np.mean(model.score(features, columns)[rows] > model.threshold) > 0.8
