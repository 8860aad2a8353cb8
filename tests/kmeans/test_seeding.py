from collections import Counter
from itertools import permutations

import numpy as np
import oracles
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import chisquare
from sklearn.cluster import kmeans_plusplus
from strategies import blobs

from covey import KMeans
from covey.compute.checks import as_rows, as_weights
from covey.compute.threads import using_threads
from covey.kmeans.pool import pooled_plus_plus
from covey.kmeans.seeding import plus_plus, random_rows

POINTS, WEIGHTS = np.array([[0, 0], [1, 0], [0, 2], [2, 2]]), np.array([1, 2.5, 3, 1.5])
SQUARES = oracles.squared_distances(POINTS, POINTS)


def seeds(X, k, random, weights=None, trials=None):
    return plus_plus(as_rows(X), as_weights(weights, len(X)), k, random, trials)


def assert_drawn_with(chances, draw):
    """The generator is seeded, so this cannot fail by chance on a later run."""
    random = np.random.RandomState(0)
    counts = Counter(tuple(draw(random)) for _ in range(2000))
    assert counts.keys() <= chances.keys()
    assert chisquare([counts[key] for key in chances], [2000 * chance for chance in chances.values()]).pvalue > 1e-3


def next_chances(chosen):
    shares = WEIGHTS * (SQUARES[list(chosen)].min(axis=0) if chosen else 1)
    return shares / shares.sum()


@pytest.mark.parametrize("columns", [2, 97])
def test_plain_seeding_draws_by_weight_times_squared_distance(columns):
    places = [3, 40, 250, 499]  # among weightless rows, in different panels and blocks
    X, weights = np.ones((500, columns)), np.zeros(500)
    X[places, :2], weights[places] = POINTS, WEIGHTS
    chances = {
        tuple(places[point] for point in order): np.prod([next_chances(order[:at])[order[at]] for at in range(3)])
        for order in permutations(range(4), 3)
    }
    assert_drawn_with(chances, lambda random: seeds(X, 3, random, weights, trials=1))


@pytest.mark.parametrize("columns", [2, 97])
def test_greedy_seeding_keeps_the_trial_with_the_least_sse(columns):
    X, chances = np.pad(POINTS * 1.0, [(0, 0), (0, columns - 2)]), Counter()
    for first, *trials in np.ndindex(4, 4, 4):
        if first not in trials:
            best = min(trials, key=lambda trial: WEIGHTS @ SQUARES[[first, trial]].min(axis=0))
            chances[first, best] += next_chances([])[first] * next_chances([first])[trials].prod()
    assert_drawn_with(chances, lambda random: seeds(X, 2, random, WEIGHTS, trials=2))


def test_random_rows_are_drawn_by_weight_without_replacement():
    chances, shares = Counter(), WEIGHTS / WEIGHTS.sum()
    for first, second in permutations(range(4), 2):
        chances[min(first, second), max(first, second)] += shares[first] * shares[second] / (1 - shares[first])
    assert_drawn_with(chances, lambda random: sorted(random_rows(np.append(WEIGHTS, 0), 2, random)))


@pytest.mark.parametrize("columns", [2, 97])
def test_seeds_are_as_good_as_scikit_learns(columns):
    X = blobs(1000, columns, 20)
    ours = [seeds(X, 20, np.random.RandomState(seed)) for seed in range(20)]
    theirs = [kmeans_plusplus(X, 20, random_state=seed)[1] for seed in range(20)]
    ours, theirs = (
        sum(oracles.squared_distances(X, X[at]).min(axis=1).sum() for at in runs) for runs in (ours, theirs)
    )
    assert ours <= 1.04 * theirs


GROUPS = np.arange(1200) % 12


def separated(columns):
    rng = np.random.default_rng(0)
    return rng.normal(size=(12, columns))[GROUPS] + rng.normal(size=(len(GROUPS), columns)) * 1e-4


@pytest.mark.kernels
@pytest.mark.parametrize("columns", [2, 97])
@pytest.mark.parametrize("trials", [1, None, 20])
def test_each_separated_group_gets_a_seed(columns, trials):
    chosen = seeds(separated(columns).astype(np.float32), 12, np.random.RandomState(0), trials=trials)
    assert len(set(GROUPS[chosen])) == 12


AWKWARD = {
    "far": lambda X: X + 1e11,
    "tiny": lambda X: X * 1e-50,
    "huge": lambda X: X * 1e50,
    "one far group": lambda X: X + 1e30 * (GROUPS == 0)[:, None],
    "far halves": lambda X: X + 1e9 * (GROUPS % 2)[:, None],
    "a huge constant column": lambda X: np.column_stack([X, np.full(len(X), 1e30)]),
    "mostly zero rows": lambda X: np.vstack([X * (GROUPS > 0)[:, None], np.zeros((2400, X.shape[1]))]) * 1e-30,
}


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("columns", [3, 97])
def test_awkward_data_hides_no_group_from_seeding(kind, columns):
    chosen = seeds(AWKWARD[kind](separated(columns)), 12, np.random.RandomState(0))
    assert len({GROUPS[row] if row < len(GROUPS) else 0 for row in chosen}) == 12


@pytest.mark.kernels
def test_a_pool_skips_copies_and_weightless_rows_at_any_thread_count():
    rng = np.random.default_rng(0)
    kinds = rng.integers(300, size=9001)
    rows, weights = as_rows(rng.normal(size=(300, 101))[kinds]), as_weights(kinds % 2, len(kinds))
    chosen = []
    for threads in 1, 5:
        with using_threads(threads):
            chosen.append(pooled_plus_plus(rows, weights, 100, np.random.RandomState(0), 3))
    assert_array_equal(*chosen)
    assert len(set(kinds[chosen[0]])) == 100
    assert weights[chosen[0]].all()


def test_n_local_trials_reaches_the_seeding():
    X = blobs(500, 3, 9)
    start = X[seeds(X, 9, np.random.RandomState(0), trials=1)]
    model = KMeans(9, relocate=0, n_local_trials=1, random_state=np.random.RandomState(0)).fit(X)
    assert_array_equal(model.cluster_centers_, KMeans(9, init=start).fit(X).cluster_centers_)


@pytest.mark.parametrize("columns", [3, 97])
def test_n_init_keeps_the_run_with_the_least_sse(columns):
    X, starts = blobs(500, columns, 9), []

    def init(X, n_clusters, random_state):
        starts.append(X[random_state.choice(len(X), n_clusters, replace=False)])
        return starts[-1]

    model = KMeans(9, init=init, n_init=6, random_state=0).fit(X)
    runs = [KMeans(9, init=start).fit(X) for start in starts]
    best = min(runs, key=lambda run: run.inertia_)
    assert len({run.inertia_ for run in runs}) == 6
    assert (model.inertia_, model.n_iter_) == (best.inertia_, best.n_iter_)
    assert_array_equal(model.labels_, best.labels_)
