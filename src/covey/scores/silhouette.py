"""Rousseeuw's silhouette: how much nearer each row is to its own cluster than to the next."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from covey.compute.checks import check_integer
from covey.compute.progress import on_progress
from covey.compute.rows import any_rows
from covey.compute.simd import DOUBLE_LANES, round_up
from covey.compute.threads import run_blocks, using_threads
from covey.scores.centres import cluster_averages
from covey.scores.labelling import Labelling
from covey.scores.pairs import own_and_nearest, suits_pairs
from covey.scores.space import Space
from covey.scores.sums import distance_sums, is_squared

_FEWEST_SAMPLED = 5  # rows of each cluster


class Silhouette(NamedTuple):
    """What `silhouette` gives."""

    score: float  # the mean over all rows
    error: float  # its standard error: 0 unless rows were sampled
    clusters: np.ndarray  # the distinct labels, in order
    by_cluster: np.ndarray  # each one's mean
    rows: np.ndarray  # the numbers of the rows that were measured
    values: np.ndarray  # their silhouettes


def silhouette(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    **kwds: Any,
) -> Silhouette:
    """The silhouette overall, by cluster and by row: from -1 to 1, and higher is better.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_samples, n_features), or a square matrix of distances
    labels : array of shape (n_samples,)
        Any values. Each distinct one is a cluster. A row that is alone in its cluster scores 0.
    metric : str or callable, default="euclidean"
        Any that scikit-learn's `pairwise_distances` takes, with its parameters in `kwds`, or "precomputed".
    sample_size : int, optional
        Measure about this many rows, with some from every cluster, each against all rows. The estimate is unbiased.
    random_state : int, RandomState or None, default=None
    sample_weight : array of shape (n_samples,), optional
        A weight counts as that many copies of its row.
    n_jobs : int or None, default=None
        Threads. It never changes the result.

    Returns
    -------
    Silhouette
        The mean `score` with its standard `error`; the distinct labels as `clusters`, and their means
        `by_cluster`; the `rows` that were measured, and their `values`.

    Examples
    --------
    >>> import covey
    >>> result = covey.silhouette([[0], [2], [10]], ["a", "a", "b"])
    >>> result.values.tolist(), result.by_cluster.tolist(), result.error
    ([0.8, 0.75, 0.0], [0.775, 0.0], 0.0)
    """
    with using_threads(n_jobs):
        options = {"sample_size": sample_size, "random_state": random_state, "sample_weight": sample_weight}
        return silhouettes(X, [labels], metric=metric, **options, **kwds)[0]


def silhouettes(
    X: Any,
    labellings: Iterable[Any],
    *,
    metric: Any = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    sample_weight: Any = None,
    **kwds: Any,
) -> list[Silhouette]:
    """As `silhouette`, for many labellings of the same rows. They share the distances, and most of any sample."""
    rows = any_rows(X)
    checked = [Labelling.of(labels, rows.shape[0], sample_weight).scorable() for labels in labellings]
    if not checked:
        return []
    samples = _samples(checked, sample_size, random_state)
    measured = samples[0] if sample_size is None else np.unique(np.concatenate(samples))
    values = _measure(Space.of(rows, metric, kwds, checked[0]), checked, measured)
    return [
        _summarise(labelling, sample, found if len(sample) == len(found) else found[measured.searchsorted(sample)])
        for labelling, sample, found in zip(checked, samples, values, strict=True)
    ]


def silhouette_samples(
    X: Any, labels: Any, *, metric: Any = "euclidean", sample_weight: Any = None, **kwds: Any
) -> np.ndarray:
    """Every row's silhouette. The arguments are those of `silhouette`.

    Examples
    --------
    >>> import covey
    >>> covey.silhouette_samples([[0], [2], [10]], [0, 0, 1]).tolist()
    [0.8, 0.75, 0.0]
    """
    return silhouette(X, labels, metric=metric, sample_size=None, sample_weight=sample_weight, **kwds).values


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    **kwds: Any,
) -> float:
    """The mean silhouette. The arguments are those of `silhouette`.

    As in scikit-learn, a sample's rows are measured only against each other, so the cost does not grow with `X`.

    Examples
    --------
    >>> import covey
    >>> round(covey.silhouette_score([[0], [2], [10], [12]], [0, 0, 1, 1]), 3)
    0.798
    """
    rows = any_rows(X)
    labelling = Labelling.of(labels, rows.shape[0], sample_weight).scorable()
    (sample,) = _samples([labelling], sample_size, random_state)
    with using_threads(n_jobs):
        space = Space.of(rows, metric, kwds, labelling)
        space = space.take(sample) if len(sample) < rows.shape[0] else space
        (values,) = _measure(space, [labelling.take(sample)], np.arange(len(sample)))
    return _summarise(labelling, sample, values).score


def _samples(labellings: list[Labelling], size: int | None, random_state: Any) -> list[np.ndarray]:
    """For each labelling, the first rows of each cluster in one random order: the cluster's share, or a few."""
    weights = labellings[0].weights
    if size is None or check_integer("sample_size", size, 1) >= np.count_nonzero(weights):
        return [np.arange(len(weights))] * len(labellings)
    from covey.compute.estimators import as_random

    shuffled, samples = as_random(random_state).permutation(np.flatnonzero(weights)), []
    for labelling in labellings:
        codes = labelling.codes.astype(np.min_scalar_type(len(labelling.names)))[shuffled]  # narrow keys sort faster
        counts = np.bincount(codes, minlength=len(labelling.names))
        quotas = np.maximum(np.rint(size * (labelling.sizes / labelling.sizes.sum())), _FEWEST_SAMPLED)
        chosen = np.arange(len(codes)) < (counts.cumsum() - counts + quotas).repeat(counts)
        samples.append(np.sort(shuffled[np.argsort(codes, kind="stable")[chosen]]))
    return samples


def _measure(space: Space, labellings: list[Labelling], picks: np.ndarray) -> np.ndarray:
    """The silhouettes of the picked rows, as [labelling, pick]."""
    under_norm = space.tiled and not is_squared(space.metric)
    if under_norm and len(labellings) == 1 and len(picks) == len(space.rows) and suits_pairs(labellings[0]):
        own, nearest = own_and_nearest(space.rows, labellings[0], space.metric)
        return _widths(labellings[0], picks, own * labellings[0].sizes[labellings[0].codes], nearest)[None]

    sums, values = distance_sums(space, labellings), np.empty((len(labellings), len(picks)))
    ends = np.cumsum([len(labelling.names) for labelling in labellings])[:-1]
    height = round_up(int(min(max(4e6 / sums.cost, 63), 2**20 / sums.width)) + 1, DOUBLE_LANES)

    def fill(start: int, stop: int) -> None:
        for first in range(start, stop, height):
            block = picks[first : first + height]
            with using_threads(1), on_progress(None):
                totals = np.split(sums.of(block), ends, axis=1)
            for place, labelling in enumerate(labellings):
                values[place, first : first + height] = _from_sums(labelling, block, totals[place])

    with using_threads(1 if callable(space.metric) else None):  # a user's function may not be safe in threads
        run_blocks(fill, len(picks), sums.cost, multiple=height, step="silhouette")
    return values


def _from_sums(labelling: Labelling, picks: np.ndarray, sums: np.ndarray) -> np.ndarray:
    own = np.arange(len(picks)), labelling.codes[picks]
    means = np.divide(sums, labelling.sizes, out=np.full(sums.shape, np.inf), where=labelling.sizes > 0)
    means[own] = np.inf
    return _widths(labelling, picks, sums[own], means.min(axis=1))


def _widths(labelling: Labelling, picks: np.ndarray, own_sums: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """A row's company is its cluster less one copy of itself, or less all of itself if it weighs under 1."""
    company = labelling.sizes[labelling.codes[picks]] - np.minimum(labelling.weights[picks], labelling.unit)
    own = np.divide(own_sums, company, out=nearest.copy(), where=company > 0)
    larger = np.maximum(own, nearest)
    return np.divide(nearest - own, larger, out=np.zeros(len(picks)), where=larger > 0)


def _summarise(labelling: Labelling, sample: np.ndarray, values: np.ndarray) -> Silhouette:
    """The mean and standard error of a stratified sample, whose strata are the clusters."""
    seen, shares = labelling.take(sample), labelling.sizes / labelling.sizes.sum()
    means = cluster_averages(seen, values)
    drawn, rows = (np.bincount(each.codes, each.weights > 0, len(shares)) for each in (seen, labelling))
    partial = drawn < rows
    squares = np.bincount(seen.codes, (seen.weights * (values - means[seen.codes])) ** 2, len(shares))[partial]
    drawn, rows = drawn[partial], rows[partial]
    variances = squares / seen.sizes[partial] ** 2 * drawn / (drawn - 1) * (1 - drawn / rows)
    error = np.sqrt((variances * shares[partial] ** 2).sum())
    return Silhouette(float(np.average(means, weights=shares)), float(error), labelling.names, means, sample, values)
