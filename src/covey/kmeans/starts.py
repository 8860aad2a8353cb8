"""The `init` argument: from a name, centres, a function or another clusterer to starting centres."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone

from covey.compute.checks import as_rows, check_choice, check_integer, largest_magnitude, read_only
from covey.compute.rows import dense_rows, take_rows
from covey.kmeans.problem import Problem
from covey.kmeans.seeding import plus_plus, random_rows
from covey.kmeans.totals import cluster_means

_CLUSTERER_ROWS = 10_000  # the most that another clusterer is given, unless k asks for more


def is_random(init: Any) -> bool:
    """Whether another start would differ."""
    return isinstance(init, str) or callable(init)


def count_runs(init: Any, n_init: Any, auto: int) -> int:
    """`n_init` as scikit-learn reads it, where "auto" is `auto` runs for random rows or a function."""
    if n_init == "auto":
        return auto if callable(init) or (isinstance(init, str) and init == "random") else 1
    runs = check_integer("n_init", n_init, 1)
    if runs > 1 and not is_random(init) and not hasattr(init, "fit_predict"):
        warnings.warn(
            f"Explicit initial center position passed: performing only one init, not {runs}", RuntimeWarning, 2
        )
    return runs if is_random(init) else 1


def starting_centres(
    init: Any, problem: Problem, count: int, random: np.random.RandomState, trials: int | None = None
) -> np.ndarray:
    """Float64 centres in the problem's units."""
    rows, weights = problem.rows, problem.weights
    if isinstance(init, str):
        if check_choice("init", init, ["k-means++", "random"]) == "random":
            return dense_rows(rows, random_rows(weights, count, random))
        return dense_rows(rows, plus_plus(rows, weights, count, random, trials))
    if hasattr(init, "fit_predict"):
        return _means_of_clusters(init, problem, count, random)
    centres = init(problem.given_rows(), count, random_state=random) if callable(init) else init
    if np.shape(centres) != (shape := (count, rows.shape[1])):
        raise ValueError(f"init gives centres of shape {np.shape(centres)}, where the shape must be {shape}")
    centres = as_rows(centres.toarray() if hasattr(centres, "toarray") else centres)
    largest_magnitude(centres, "init")
    centres = problem.inward(centres)
    if np.abs(centres).max() > 1e150:
        raise ValueError("Overflow: init has centres too far from the rows to measure")
    return centres


def _means_of_clusters(clusterer: Any, problem: Problem, count: int, random: np.random.RandomState) -> np.ndarray:
    """Fit a copy of the clusterer to a sample, and give the means of its clusters. Negative labels are noise."""
    size = min(int(np.count_nonzero(problem.weights)), max(_CLUSTERER_ROWS, 10 * count))
    sample = np.sort(random_rows(read_only((problem.weights > 0) * 1.0), size, random))
    clusterer = clone(clusterer)
    for name, value in clusterer.get_params().items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            clusterer.set_params(**{name: random.randint(2**31 - 1)})
    labels = np.asarray(clusterer.fit_predict(problem.given_rows()[sample]))
    sample, (names, labels) = sample[labels >= 0], np.unique(labels[labels >= 0], return_inverse=True)
    if len(names) != count:
        raise ValueError(f"init found {len(names)} clusters, but n_clusters={count}")
    return cluster_means(take_rows(problem.rows, sample), read_only(problem.weights[sample]), labels, count)
