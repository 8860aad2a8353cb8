"""Rows against prototypes: which is nearest, and by what margin."""

from dataclasses import replace

import numpy as np

from covey.compute.angles import has_direction
from covey.compute.checks import read_only
from covey.compute.distances import Nearest, nearest
from covey.compute.metrics import METRICS, prepare
from covey.kmeans.prototypes import Prototypes
from covey.tables.features import Features, nearest_observed


def take(features: Features, kept: np.ndarray) -> Features:
    """The features of the rows in a mask, with the others no longer usable."""
    if kept.all():
        return features
    usable = features.usable.copy()
    usable[features.usable] = kept
    return replace(
        features,
        rows=features.rows[kept],
        unclipped=features.unclipped[kept],
        observed=None if features.observed is None else features.observed[kept],
        usable=usable,
        before_pca=features.before_pca and take(features.before_pca, kept),
    )


def measurable(features: Features, metric: str) -> Features:
    """Without the rows that have no direction, if the metric is an angle."""
    return take(features, has_direction(features.rows, metric))


def count_distinct(rows: np.ndarray, enough: int) -> int:
    """The number of different rows, counted only until there are enough."""
    seen = set()
    for row in rows:
        seen.add((row + 0.0).tobytes())  # Adding zero turns -0.0 into 0.0.
        if len(seen) == enough:
            break
    return len(seen)


def nearest_prototypes(features: Features, prototypes: Prototypes) -> np.ndarray:
    """Each row's nearest prototype; on a tie, the first."""
    return _search(_prepared(features, prototypes), prototypes.points, prototypes.metric).target


def confidence(features: Features, prototypes: Prototypes, labels: np.ndarray) -> np.ndarray:
    """1 - (distance to the nearest prototype of the row's cluster / distance to any other's), floored at 0."""
    features, order = _prepared(features, prototypes), np.argsort(labels, kind="stable")
    own, other = np.full(len(labels), np.nan), np.full(len(labels), np.inf)
    clusters = np.unique(prototypes.clusters)
    starts, stops = (np.searchsorted(labels[order], clusters, side) for side in ("left", "right"))
    for cluster, start, stop in zip(clusters, starts, stops, strict=True):
        picks, is_own = order[start:stop], prototypes.clusters == cluster
        for distances, points in ((own, prototypes.points[is_own]), (other, prototypes.points[~is_own])):
            if len(picks) and len(points):
                distances[picks] = _search(features, points, prototypes.metric, picks).distance
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(labels < 0, np.nan, np.fmax(1 - own / other, 0))


def _prepared(features: Features, prototypes: Prototypes) -> Features:
    return replace(features, rows=read_only(prepare(features.rows, prototypes.metric)))


def _search(features: Features, points: np.ndarray, metric: str, picks: np.ndarray | None = None) -> Nearest:
    if features.observed is None:
        return nearest(features.rows, points, METRICS[metric], picks)
    if picks is not None:
        features = replace(features, rows=features.rows[picks], observed=features.observed[picks])
    return nearest_observed(features, points)
