"""`judge`: valleys, categories, links and shuffles."""

import numpy as np
import pytest
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs, make_moons

import covey
from covey.selection.columns import source_columns
from covey.selection.geometry import Corridors

CLOUDS = {
    "uniform": lambda rng, shape: rng.random(shape),
    "correlated": lambda rng, shape: rng.normal(size=shape) + rng.normal(size=(shape[0], 1)),
    "skewed": lambda rng, shape: rng.lognormal(size=shape),
    "heavy-tailed": lambda rng, shape: rng.standard_cauchy(shape),
    "discrete": lambda rng, shape: rng.poisson(4, shape),
}


def categories(fidelity):
    """Five one-hot columns that each name one of three classes this often, and a number that is noise."""
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=600)
    columns = [np.where(rng.random(600) < fidelity, classes, rng.integers(3, size=600)) for _ in range(5)]
    X = np.hstack([*np.eye(3)[columns], rng.normal(0, 0.5, (600, 1))])
    return X, {"groups": [*np.repeat(list("abcde"), 3), "number"], "categorical": list("abcde")}


@pytest.mark.parametrize("shape", [(1000, 1), (2000, 8), (200, 60)])
@pytest.mark.parametrize("kind", CLOUDS)
def test_one_cloud_has_no_separate_groups(kind, shape):
    X = CLOUDS[kind](np.random.default_rng(0), shape)
    for k in 2, 5, 9:
        assert covey.judge(X, covey.KMeans(k, random_state=0).fit_predict(X)).verdict in ("cut", "none")


def test_too_fine_a_labelling_is_partly_natural():
    X, truth = make_blobs(600, centers=[[0, 0], [12, 0]], random_state=0)
    assert covey.judge(X, np.array(["left", "right"])[truth]).verdict == "natural"
    judgement = covey.judge(X, 2 * truth + (X[:, 1] > 0))
    assert (judgement.verdict, judgement.to_dict()["separate_groups"]) == ("partly", 2)


def test_labels_that_ignore_the_groups_are_arbitrary():
    X = make_blobs(600, centers=[[0, 0], [12, 12]], random_state=0)[0]
    assert covey.judge(X, np.arange(600) % 2).verdict == covey.judge(X, np.zeros(600)).verdict == "none"


def test_groups_that_exist_only_in_categories():
    X, columns = categories(0.8)
    choice = covey.choose_k(X, **columns)
    assert (choice.k, choice.verdict) == (3, "natural")


def test_unrelated_categories_are_no_groups():
    X, columns = categories(0)
    assert covey.choose_k(X, **columns).verdict == "none"


def test_one_category_is_no_group_however_cleanly_it_splits():
    rng = np.random.default_rng(0)
    sex = rng.integers(2, size=1000)
    X = np.column_stack([5 * np.eye(2)[sex], rng.normal(size=1000)])
    assert covey.judge(X, sex, groups=["sex", "sex", "age"], categorical=["sex"]).verdict == "none"


def test_crescents_stand_apart_by_their_links():
    X, truth = make_moons(600, noise=0.05, random_state=0)
    assert covey.judge(X, truth, by="connectivity").verdict == "natural"


def test_the_arcs_of_a_ring_are_one_group():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 4000)
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    for arcs in 2, 3, 4:
        assert covey.judge(ring, angles // (2 * np.pi / arcs)).separate_groups == 1


def test_rows_called_noise_open_no_gaps():
    X = np.random.default_rng(0).random((1500, 2))
    labels = DBSCAN(eps=0.04, min_samples=10).fit_predict(X)
    assert labels.max() > 5
    assert covey.judge(X, labels, by="connectivity").verdict == "none"


def test_a_shuffle_keeps_source_columns_whole_and_rows_in_their_groups():
    rows, within = np.arange(100)[:, None] + np.zeros(3), np.arange(100) % 2
    shuffled = source_columns(3, "aba", None).shuffled(rows, np.random.default_rng(0), within)
    assert (shuffled[:, 0] == shuffled[:, 2]).all()
    assert (shuffled[:, 0] != shuffled[:, 1]).mean() > 0.9
    assert (shuffled % 2 == within[:, None]).all()
    assert (np.sort(shuffled, axis=0) == rows).all()


def test_a_corridor_is_a_band_of_even_width():
    rows = np.random.default_rng(0).uniform(-4, 4, (3000, 2))
    centres = np.array([[-1, 0], [1, 0], [0, 3], [0, -2]])
    labels = np.linalg.norm(rows[:, None] - centres, axis=2).argmin(axis=1)
    corridors = Corridors(np.vstack([rows, 2 * centres[labels] - rows]), np.tile(labels, 2))  # means on the centres
    picks = corridors.between(0, 1)[0]
    assert picks[picks < 3000].tolist() == np.flatnonzero((rows[:, 1] > -1) & (rows[:, 1] < 1.5)).tolist()


def test_labels_must_fit_the_rows():
    with pytest.raises(ValueError, match="2 values, but there are 3 rows"):
        covey.judge([[0], [1], [2]], [0, 1])
