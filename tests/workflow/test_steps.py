import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.mixture import GaussianMixture

import covey
from covey.tables.source import InputError
from covey.workflow.methods import METHODS

EXAMPLE = Path(__file__).parents[2] / "examples" / "customers.csv"
GROUPS = np.repeat([0, 1, 2], [50, 40, 30])


@pytest.fixture(scope="module")
def customers():
    return covey.cluster(EXAMPLE)


@pytest.fixture
def blobs():
    rows = np.array([[0, 0, 9], [9, 0, 0], [0, 9, 0]])[GROUPS] + np.random.default_rng(0).uniform(-1, 1, (120, 3))
    return pl.DataFrame(rows, ["x", "y", "z"])


def test_without_options_the_groups_are_found_judged_and_named(customers):
    summary = customers.summary
    assert (summary["rows"], summary["k"], summary["verdict"]) == (600, 4, "natural")
    assert [cluster["size"] for cluster in summary["clusters"]] == pytest.approx([220, 170, 130, 80], abs=5)
    assert [cluster["size"] for cluster in summary["clusters"]] == np.bincount(customers.labels).tolist()
    assert len({cluster["name"] for cluster in summary["clusters"]}) == 4
    assert [(column["kind"], column["used"]) for column in summary["columns"][:3]] == [
        ("id", False),
        ("category", True),
        ("number", True),
    ]
    assert min(summary["stability"]["adjusted_rand"], summary["cross_check"]["adjusted_rand"]) > 0.9
    assert summary["model"] == {"prototypes": 4, "agreement": 1}


def test_there_is_one_silhouette_and_it_is_of_the_space_that_was_clustered(customers):
    summary, criteria = customers.summary, customers.summary["choice"]["criteria"]
    assert summary["silhouette"] == pytest.approx(silhouette_score(customers.features.rows, customers.labels))
    assert criteria["silhouette"][criteria["k"].index(4)] == summary["silhouette"]


def test_confidence_compares_the_own_centre_with_the_next(customers):
    distances = np.linalg.norm(customers.features.rows[:, None] - customers.model.prototypes.points, axis=2)
    own, other = np.sort(distances)[:, :2].T
    assert customers.table["confidence"].to_numpy() == pytest.approx(1 - own / other, abs=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_plain_groups_and_its_model_repeats_them(blobs, method):
    result = covey.cluster(blobs, method=method)
    assert result.labels.tolist() == result.model.assign(blobs).labels.tolist() == GROUPS.tolist()
    assert (result.summary["method"], result.summary["verdict"]) == (method, "natural")
    assert (result.tree is None) == bool(METHODS[method].centres)


@pytest.mark.parametrize("metric", ["cosine", "correlation", "manhattan", "chebyshev"])
def test_a_metric_brings_a_method_that_takes_it(blobs, metric):
    result = covey.cluster(blobs, 3, metric=metric)
    assert result.labels.tolist() == GROUPS.tolist()
    assert result.summary["silhouette"] == pytest.approx(silhouette_score(result.features.rows, GROUPS, metric=metric))


def test_a_row_without_a_direction_is_set_aside_under_cosine(blobs):
    rows = np.vstack([blobs.to_numpy(), np.zeros(3)])
    result = covey.cluster(rows, 3, metric="cosine", scaling="none")
    assert result.labels.tolist() == result.model.assign(rows).labels.tolist() == [*GROUPS, -1]


def test_a_tree_is_cut_by_height_or_similarity(blobs):
    assert covey.cluster(blobs, method="single", height=2, scaling="none").labels.tolist() == GROUPS.tolist()
    assert covey.cluster(blobs, similarity=0.6).labels.tolist() == GROUPS.tolist()


@pytest.mark.parametrize("method", [None, "bisecting", "split-merge"])
def test_levels_are_nested_and_the_model_gives_them_too(blobs, method):
    result = covey.cluster(blobs, 3, method=method, levels=[2, 5])
    assert result.labels.tolist() == GROUPS.tolist()
    for finer, coarser, count in ("level_5", "cluster", 5), ("cluster", "level_2", 3):
        assert result.table.n_unique([finer, coarser]) == result.table[finer].n_unique() == count
    assert result.model.assign(blobs).table["level_2"].equals(result.table["level_2"])


def test_scikit_learn_clusterers_are_judged_by_their_own_idea_of_a_cluster(blobs):
    rows, moons = make_moons(400, noise=0.04, random_state=0)
    result = covey.cluster(np.vstack([rows, [[0.5, 1.5]]]), method=DBSCAN(0.3), outliers="keep")
    assert adjusted_rand_score(moons, result.labels[:-1]) == 1
    assert (result.labels[-1], result.summary["judged_by"]) == (-1, "connectivity")
    assert result.summary["model"]["agreement"] > 0.99
    assert covey.cluster(blobs, 3, method=GaussianMixture()).labels.tolist() == GROUPS.tolist()
    with pytest.raises(InputError, match="every row for noise"):
        covey.cluster(blobs, method=DBSCAN(1e-6))


def test_size_limits_hold_for_every_row_and_bound_the_choice_of_k(blobs):
    blobs[0, "x"] = 1000
    result = covey.cluster(blobs, 3, min_size=40, max_size=40)
    assert np.bincount(result.labels).tolist() == [40, 40, 40]
    assert result.summary["model"]["agreement"] == np.mean(result.model.assign(blobs).labels == result.labels) < 1
    assert np.bincount(covey.cluster(blobs, max_size=10).labels).max() <= 10
    assert covey.cluster(blobs, min_size=45).summary["k"] == 2
    with pytest.raises(InputError, match="Give -k from 3 to 6"):
        covey.cluster(blobs, 2, min_size=20, max_size=45)


def test_repairs_change_the_clusters(blobs):
    assert covey.cluster(blobs, 4, merge_close=True).labels.tolist() == GROUPS.tolist()
    assert covey.cluster(blobs, 2, split_loose=True).labels.tolist() == GROUPS.tolist()
    assert covey.cluster(blobs, 3, dissolve=35).summary["k"] == 2
    with pytest.raises(InputError, match="--dissolve 60 would leave no cluster"):
        covey.cluster(blobs, 3, dissolve=60)


@pytest.mark.parametrize("seed", range(3))
def test_an_outlier_takes_no_cluster(seed):
    random = np.random.default_rng(seed)
    values = random.permutation([*random.normal(np.repeat([5, 105, 205], 30), 3), 50000])
    result = covey.cluster(pl.DataFrame({"amount": values}))
    assert sorted(np.bincount(result.labels)) == [30, 30, 31]
    assert result.table.filter("outlier")["amount"].to_list() == [50000]
    assert "amount is 50,000" in result.summary["outliers"]["top"][0]["reason"]


def test_outliers_may_be_set_aside_or_kept_in_the_fit(blobs):
    blobs[0, "x"] = 1e6
    aside = covey.cluster(blobs, 3, outliers="aside")
    assert aside.labels.tolist() == aside.model.assign(blobs).labels.tolist() == [-1, *GROUPS[1:]]
    assert covey.cluster(blobs, 3, scaling="none").labels[1:].tolist() == GROUPS[1:].tolist()
    assert np.bincount(covey.cluster(blobs, 4, scaling="none", outliers="keep").labels).tolist() == [49, 40, 30, 1]


@pytest.mark.parametrize("share", [0.04, 0.25])
def test_gaps_form_no_clusters_of_their_own(share):
    random, groups = np.random.default_rng(0), GROUPS.repeat(10)
    rows = random.normal(8 * np.tile(np.eye(3), 2)[groups])
    rows[random.random(rows.shape) < share] = np.nan
    result = covey.cluster(rows)
    assert (result.summary["k"], result.summary["verdict"]) == (3, "natural")
    assert adjusted_rand_score(groups, result.labels) > 0.9
    assert result.model.assign(rows).labels.tolist() == result.labels.tolist()


def test_drawn_gaps_make_no_groups_of_one_cloud():
    random = np.random.default_rng(24)
    rows = random.normal(size=(300, 2))
    rows[random.random(rows.shape) < 0.2] = np.nan
    assert covey.cluster(rows).summary["verdict"] == "none"


def test_structureless_rows_still_get_a_cut_under_a_plain_verdict():
    summary = covey.cluster(np.random.default_rng(0).random((300, 3))).summary
    assert (summary["verdict"], summary["choice"]["k"]) == ("none", 1)
    assert summary["k"] > 1


def test_a_cut_of_correlated_columns_is_still_useful_after_pca():
    random = np.random.default_rng(0)
    rows = random.normal(size=(400, 1)) + 0.5 * random.normal(size=(400, 5))
    assert [covey.cluster(rows, 3, pca=pca).summary["verdict"] for pca in (None, 2)] == ["cut", "cut"]


def test_a_tree_that_only_sheds_strays_says_so():
    summary = covey.cluster(np.random.default_rng(0).normal(size=(300, 4)), 2, method="single").summary
    assert "only strays" in summary["notes"][-1]


def test_a_refit_keeps_the_earlier_numbers_and_names(blobs):
    earlier = covey.cluster(blobs, 3).model
    refit = covey.cluster(blobs[35:], like=earlier)  # The largest group is now the smallest.
    assert refit.labels.tolist() == GROUPS[35:].tolist()
    assert refit.model.names == earlier.names
    fewer = covey.cluster(blobs[50:], 2, like=earlier)
    assert fewer.labels.tolist() == fewer.model.assign(blobs[50:]).labels.tolist() == GROUPS[50:].tolist()
    assert set(covey.cluster(blobs[:90], 3, like=earlier).labels) == {0, 1, 3}


def test_a_refit_keeps_the_earlier_columns_units_and_codes():
    def table(unit, size):
        return {"load": [f"{n * size} {unit}" for n in (10, 11, 12, 13, 30, 31, 32)] + ["-1"], "lost": [0, 9] * 4}

    earlier = covey.cluster(table("kg", 1), 2, describe="lost", missing=-1)
    refit = covey.cluster(table("g", 1000), like=earlier.model)
    assert refit.labels.tolist() == earlier.labels.tolist() == [0, 0, 0, 0, 1, 1, 1, -1]
    assert (refit.model.recipe.names, refit.model.settled) == (["load"], earlier.model.settled)


def test_pandas_in_is_pandas_out_with_its_index(blobs):
    frame = pd.DataFrame(blobs.to_dict(as_series=False), index=range(500, 620))
    table = covey.cluster(frame, 3).table
    pd.testing.assert_frame_equal(table[["x", "y", "z"]], frame)
    assert table["cluster"].tolist() == GROUPS.tolist()


def test_clusters_of_equal_size_are_numbered_in_order_of_appearance():
    assert covey.cluster([[50], [1], [99], [2], [98], [51]], 3, scaling="none").labels.tolist() == [0, 1, 2, 1, 2, 0]


def test_runs_repeat_unless_the_seed_changes():
    first, again, other = (covey.cluster(EXAMPLE, 25, seed=seed).labels.tolist() for seed in (0, 0, 1))
    assert first == again != other


def test_the_columns_of_an_earlier_run_do_not_steer_a_new_one(customers, tmp_path):
    labelled = covey.cluster(EXAMPLE, 9).write(tmp_path)[0]
    assert covey.cluster(labelled).labels.tolist() == customers.labels.tolist()


def test_k_may_run_from_one_to_the_number_of_distinct_rows():
    frame = pl.DataFrame({"x": [1.5, 1.5, 2.5, 1.5], "y": [5.5, 5.5, 7.5, 5.5]})
    assert covey.cluster(frame, 1).labels.tolist() == [0, 0, 0, 0]
    assert covey.cluster(frame, 2).labels.tolist() == [0, 0, 1, 0]
    with pytest.raises(InputError, match="3 clusters from 2 distinct rows"):
        covey.cluster(frame, 3)
    with pytest.raises(InputError, match="3 clusters from 2 distinct rows"):
        covey.cluster([[1.5, 0], [2.5, 0], [0, 3.5], [0, 7.5]], 3, metric="cosine", scaling="none")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scaling", ["default", "standard", "minmax", "robust"])
def test_huge_values_leave_the_summary_finite(blobs, scaling):
    result = covey.cluster(blobs * 1.7e307, 3, scaling=scaling)
    assert result.labels.tolist() == GROUPS.tolist()
    assert json.loads(json.dumps(result.summary, allow_nan=False)) == result.summary
    assert result.summary["clusters"][1]["centre"]["x"] == pytest.approx(9 * 1.7e307, rel=0.05)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "wrad"}, "Did you mean ward"),
        ({"method": DBSCAN}, "such as DBSCAN"),
        ({"method": DBSCAN(), "k": 2}, "DBSCAN finds its own number"),
        ({"method": "ward", "metric": "cosine"}, "ward does not take the metric 'cosine'"),
        ({"method": "kmeans", "height": 1}, "kmeans does not take --height"),
        ({"method": "ward", "min_size": 5}, "ward does not take --min-size"),
        ({"k": 2, "height": 1}, "-k and --height"),
        ({"levels": [2], "dissolve": 5}, "--dissolve and --levels"),
        ({"similarity": 0.5, "metric": "euclidean"}, "--similarity needs the cosine"),
        ({"k": 2.5}, "-k must be an integer"),
        ({"outliers": "drop"}, "--outliers must be one of"),
        ({"scaling": "log"}, "scaling must be one of"),
    ],
)
def test_bad_options_are_refused_by_name_before_anything_is_read(options, cause):
    with pytest.raises(ValueError, match=cause):
        covey.cluster("absent.csv", **options)


def test_a_mistyped_option_gets_a_suggestion():
    with pytest.raises(TypeError, match="Did you mean 'describe'"):
        covey.cluster(EXAMPLE, descibe="region")
