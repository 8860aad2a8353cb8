"""Gaps filled with one typical value form groups of their own. These are better guesses, to judge and to fit by."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from covey.compute.angles import has_direction
from covey.kmeans.prototypes import FEWEST_ROWS
from covey.tables.column import Column
from covey.tables.features import Features, nearest_observed
from covey.workflow.methods import METHODS
from covey.workflow.placing import count_distinct, take

_DRAWN, _DONORS, _NEAREST = 25_000, 1_500, 10  # rows: filled, to fill them from, and among which one cell is drawn
_BLOCK = 2**21  # values handled at once
_MOST_REFILLS, _SETTLED = 8, 0.001  # Means are estimated again until at most this share of the rows change cluster.


def with_gaps_drawn(features: Features, columns: Sequence[Column], metric: str, seed: int) -> Features:
    """A sample in which each gap holds the cell of a similar row. That needs no k, and keeps the rows' spread."""
    random = np.random.default_rng(seed)
    sample = take(features, random.permutation(len(features.rows)) < _DRAWN)
    if features.before_pca or (observed := _observed(sample, columns)).all():
        return features
    sample = replace(sample, rows=_drawn(sample.rows, observed, random))
    shares = observed.mean(axis=1)
    kept = shares >= min(0.5, np.median(shares))  # The rest are mostly guesswork.
    kept &= has_direction(sample.rows, metric)
    return take(sample, kept) if kept.sum() >= FEWEST_ROWS else features


def with_gaps_at_means(features: Features, drawn: Features, k: int, seed: int) -> np.ndarray:
    """The rows with each gap at the mean of its k-means cluster, starting from the clusters of the `drawn` rows."""
    if features.observed is None or count_distinct(drawn.rows, k) < k:
        return features.rows
    means, labels = METHODS["kmeans"].build(k, "euclidean", seed).fit(drawn.rows), np.full(len(features.rows), -1)
    for _ in range(_MOST_REFILLS):
        earlier, labels = labels, nearest_observed(features, means.cluster_centers_).target
        refilled = features.refilled(labels)
        if np.mean(labels != earlier) <= _SETTLED or count_distinct(refilled.rows, k) < k:
            break
        features = refilled
        means.set_params(init=means.cluster_centers_).fit(features.rows)
    return features.rows


def _observed(features: Features, columns: Sequence[Column]) -> np.ndarray:
    """Even gaps so few that the fit fills them can pass for small groups."""
    if features.observed is not None:
        return features.observed
    numbers = {column.name: column.values for column in columns if column.kind in ("number", "date")}
    whole = np.ones(len(features.rows), bool)
    known = [np.isfinite(numbers[name][features.usable]) if name in numbers else whole for name in features.names]
    return np.transpose(known)[:, features.groups]


def _drawn(rows: np.ndarray, observed: np.ndarray, random: np.random.Generator) -> np.ndarray:
    picks, rows = random.permutation(len(rows))[:_DONORS], rows.copy()
    donors, known, count = rows[picks], observed[picks], min(_NEAREST, len(picks))
    middle, cells = donors.mean(axis=0), np.arange(rows.shape[1])
    # Squared distances over a row's own cells, less a constant. Each gap in a donor costs what a random cell would.
    terms, costs = np.hstack([-2 * (donors - middle), (donors - middle) ** 2]).T, (~known * donors.var(axis=0)).sum(1)
    gapped, height = np.flatnonzero(~observed.all(axis=1)), _BLOCK // max(len(picks), count * len(cells)) + 1
    for block in np.split(gapped, range(height, len(gapped), height)):
        with threadpool_limits(1):  # BLAS rounds differently at each thread count.
            squares = np.hstack([(rows[block] - middle) * observed[block], observed[block]]) @ terms + costs
        near = random.permuted(np.sort(np.argpartition(squares, count - 1)[:, :count]), axis=1)
        givers = np.take_along_axis(near, known[near].argmax(axis=1), axis=1)
        rows[block] = np.where(observed[block], rows[block], donors[givers, cells])
    return rows
