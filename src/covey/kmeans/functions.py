"""scikit-learn's two k-means functions."""

from typing import Any

import numpy as np

from covey.compute.checks import check_integer
from covey.compute.estimators import as_random, check_cluster_count
from covey.compute.rows import any_rows, dense_rows
from covey.compute.threads import using_threads
from covey.kmeans.estimator import KMeans
from covey.kmeans.problem import pose
from covey.kmeans.seeding import plus_plus


def k_means(
    X: Any, n_clusters: int, *, sample_weight: Any = None, return_n_iter: bool = False, **options: Any
) -> tuple[Any, ...]:
    """`KMeans` as a function. `options` are any of its other arguments.

    Returns
    -------
    centres, labels, inertia
        Then the number of iterations, if `return_n_iter`.

    Examples
    --------
    >>> import covey
    >>> centres, labels, inertia = covey.k_means([[0], [1], [10], [11]], 2, init=[[0], [9]])
    >>> centres.tolist(), labels.tolist(), inertia
    ([[0.5], [10.5]], [0, 0, 1, 1], 1.0)
    """
    model = KMeans(n_clusters, **options).fit(X, sample_weight=sample_weight)
    found = model.cluster_centers_, model.labels_, model.inertia_
    return (*found, model.n_iter_) if return_n_iter else found


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
    n_jobs: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The rows from which `KMeans` would start, by greedy k-means++. The arguments are those of `KMeans`.

    `x_squared_norms` is accepted as scikit-learn defines it, and has no effect.

    Returns
    -------
    centres : float64 array of shape (n_clusters, n_features)
    indices : int64 array of shape (n_clusters,)
        The centres' row numbers.

    Examples
    --------
    >>> import covey
    >>> centres, indices = covey.kmeans_plusplus([[0], [0], [0], [9]], 2, random_state=0)
    >>> sorted(centres.tolist())
    [[0.0], [9.0]]
    """
    rows = any_rows(X)
    count = check_cluster_count(n_clusters, rows.shape[0])
    trials = None if n_local_trials is None else check_integer("n_local_trials", n_local_trials, 1)
    if x_squared_norms is not None and len(x_squared_norms) != rows.shape[0]:
        raise ValueError(f"The length of x_squared_norms {len(x_squared_norms)} is not the {rows.shape[0]} of X")
    with using_threads(n_jobs):
        problem = pose(rows, sample_weight)
        indices = plus_plus(problem.rows, problem.weights, count, as_random(random_state), trials)
    return dense_rows(rows, indices), indices
