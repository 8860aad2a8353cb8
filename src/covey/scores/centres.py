"""Scores that stand on the clusters' means: SSE, Calinski-Harabasz and Davies-Bouldin."""

from typing import Any, NamedTuple

import numpy as np

from covey.compute.checks import largest_magnitude, read_only, refuse_overflow, rescaled, safe_exponent
from covey.compute.distances import pairwise, squared_errors
from covey.compute.metrics import METRICS
from covey.compute.rows import any_rows, is_sparse
from covey.kmeans.totals import cluster_means
from covey.scores.labelling import Labelling

_FAR = 2.0**10  # times a column's range: an offset that would cost its means their low bits


class Scatter(NamedTuple):
    """How rows lie about their clusters' means. One pass gives all three scores."""

    labelling: Labelling
    means: np.ndarray
    errors: np.ndarray  # each row's squared distance to its mean
    exponent: int = 0  # the rows were divided by 2 to this power

    @classmethod
    def of(cls, X: Any, labels: Any, sample_weight: Any = None) -> Scatter:
        rows = any_rows(X)
        labelling = Labelling.of(labels, rows.shape[0], sample_weight)
        if not is_sparse(rows):
            with np.errstate(all="ignore"):  # the result shows whether the values are ordinary, which saves a pass
                scatter = cls.about_means(near_origin(rows), labelling)
            spread = np.sqrt(scatter.errors.max())
            if 0 < spread < np.inf and not safe_exponent(spread) and not safe_exponent(np.abs(scatter.means).max()):
                return scatter
        exponent = safe_exponent(largest_magnitude(rows))
        return cls.about_means(near_origin(rescaled(rows, exponent)), labelling)._replace(exponent=exponent)

    @classmethod
    def about_means(cls, rows: Any, labelling: Labelling) -> Scatter:
        means = cluster_means(rows, labelling.weights, labelling.codes, len(labelling.names))
        return cls(labelling, means, squared_errors(rows, means, labelling.codes.astype(np.int32)))

    def variances(self) -> np.ndarray:
        """Each cluster's mean squared distance to its mean."""
        return cluster_averages(self.labelling, self.errors)

    def sse(self) -> float:
        with np.errstate(over="ignore"):
            total = np.ldexp(self._within(), 2 * self.exponent - int(np.log2(self.labelling.unit)))
        refuse_overflow(total, "the sum of squared errors")
        return float(total)

    def calinski_harabasz(self) -> float:
        sizes, within = self.labelling.scorable().sizes, self._within()
        between = (np.square(self.means - np.average(self.means, 0, sizes)).sum(axis=1) * sizes).sum()
        clusters = np.count_nonzero(sizes)
        return float(between / within * (self.labelling.copies() - clusters) / (clusters - 1)) if within else 1.0

    def davies_bouldin(self) -> float:
        present = self.labelling.scorable().sizes > 0
        radii, means = cluster_averages(self.labelling, np.sqrt(self.errors))[present], read_only(self.means[present])
        worst, height = [], 2**20 // len(means) + 1
        for first in range(0, len(means), height):
            gaps = pairwise(means[first : first + height], means, METRICS["euclidean"])
            gaps[gaps == 0] = np.inf
            worst.append(((radii[first : first + height, None] + radii) / gaps).max(axis=1))
        return float(np.concatenate(worst).mean())

    def _within(self) -> float:
        return float((self.errors * self.labelling.weights).sum())


def cluster_averages(labelling: Labelling, values: np.ndarray) -> np.ndarray:
    """The weighted mean of a value of the rows, in each cluster; 0 in an absent one."""
    sums = np.bincount(labelling.codes, values * labelling.weights, len(labelling.sizes))
    return np.divide(sums, labelling.sizes, out=np.zeros(len(sums)), where=labelling.sizes > 0)


def near_origin(rows: Any) -> Any:
    """The rows, shifted in the columns that lie far from zero. That is exact, since their values are so close."""
    if is_sparse(rows):
        return rows
    for looked_at in rows[:: len(rows) // 64 + 1], rows:  # a few rows clear most data
        low, high = looked_at.min(axis=0).astype(np.float64), looked_at.max(axis=0)
        far = (np.abs(low) > _FAR * (high - low)) & (high > low)
        if not far.any():
            return rows
    return read_only(rows - np.where(far, low, 0))


def sse(X: Any, labels: Any, *, sample_weight: Any = None) -> float:
    """The sum of squared distances from the rows to their clusters' means, which k-means minimises.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_samples, n_features)
    labels : array of shape (n_samples,)
        Any values. Each distinct one is a cluster.
    sample_weight : array of shape (n_samples,), optional
        A weight counts as that many copies of its row.

    Examples
    --------
    >>> import covey
    >>> covey.sse([[0], [2], [10], [12]], ["a", "a", "b", "b"])
    4.0
    """
    return Scatter.of(X, labels, sample_weight).sse()


def calinski_harabasz_score(X: Any, labels: Any, *, sample_weight: Any = None) -> float:
    """The variance between clusters over that within them. Higher is better.

    The arguments are those of `sse`. As in scikit-learn, it is 1 when no cluster has any spread.

    Examples
    --------
    >>> import covey
    >>> covey.calinski_harabasz_score([[0], [2], [10], [12]], [0, 0, 1, 1])
    50.0
    """
    return Scatter.of(X, labels, sample_weight).calinski_harabasz()


def davies_bouldin_score(X: Any, labels: Any, *, sample_weight: Any = None) -> float:
    """The mean, over clusters, of the worst ratio of two clusters' radii to the gap between them. Lower is better.

    The arguments are those of `sse`. As in scikit-learn, two clusters with the same mean are not compared.

    Examples
    --------
    >>> import covey
    >>> covey.davies_bouldin_score([[0], [2], [10], [12]], [0, 0, 1, 1])
    0.2
    """
    return Scatter.of(X, labels, sample_weight).davies_bouldin()
