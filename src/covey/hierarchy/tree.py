"""`Tree`: what can be read from a linkage matrix. Nothing here recurses, or imports scikit-learn."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from covey.compute.checks import as_weights, check_integer, check_number
from covey.hierarchy.cophenetic import cophenetic_correlation
from covey.hierarchy.newick import to_newick
from covey.hierarchy.nodes import checked_linkage, nodes_of


class Cut(NamedTuple):
    """Any height within ``gap / 2`` of `height` gives the same `k` clusters."""

    k: int
    height: float
    gap: float


class Tree:
    """A hierarchy of clusters, to cut, measure and export.

    Parameters
    ----------
    Z : array of shape (n_leaves - 1, 4)
        A linkage matrix in scipy's format, from covey or from anywhere else.
    weights : array of shape (n_leaves,) or None, default=None
        The rows that each leaf stands for. They set `sizes`, and so what `min_size` means.

    Attributes
    ----------
    linkage : float64 array of shape (n_leaves - 1, 4)
        A copy of `Z`, for scipy's `dendrogram` and the like.
    n_leaves : int
    leaf_order : int64 array of shape (n_leaves,)
        The leaves from left to right, as a dendrogram draws them.
    sizes : float64 array of shape (2 * n_leaves - 1,)
        The weight under each node: first the leaves, then the rows of `Z`.

    Examples
    --------
    >>> import covey
    >>> tree = covey.Tree([[0, 1, 1, 2], [2, 4, 2, 3], [3, 5, 7, 4]])
    >>> tree.cut(k=2).tolist(), tree.cut(height=1.5).tolist()
    ([0, 0, 0, 1], [0, 0, 1, 2])
    >>> tree.suggest_cuts(1)
    [Cut(k=2, height=4.5, gap=5.0)]
    """

    def __init__(self, Z: Any, weights: Any = None) -> None:
        self.linkage = checked_linkage(Z)
        self.n_leaves = len(self.linkage) + 1
        self._nodes = nodes_of(self.linkage, as_weights(weights, self.n_leaves, "weights"))
        self.leaf_order, self.sizes = self._nodes.leaf_order, self._nodes.sizes

    def __repr__(self) -> str:
        return f"<Tree of {self.n_leaves:,} leaves>"

    def cut(self, k: Any = None, *, height: Any = None, min_size: float | None = None) -> np.ndarray:
        """Each leaf's cluster. Clusters are numbered from 0 in the order of their lowest-numbered leaves.

        Parameters
        ----------
        k : int or sequence of int
            Exactly this many clusters. The highest merges are undone; of equal ones, the latest.
        height : float or sequence of float
            The largest clusters that hold no merge above this height.
        min_size : float
            Beside `k` or `height`, smaller branches are labelled -1, and the cut goes down until `k` larger
            ones stand. Alone, it splits from the top for as long as both sides are this large.

        Returns
        -------
        int32 array of shape (n_leaves,), or with one column for each of several cuts
        """
        least = 0 if min_size is None else check_number("min_size", min_size)
        if k is not None and height is not None:
            raise ValueError("Cut by k or by height, not by both")
        if k is None and height is None:
            if min_size is None:
                raise ValueError("A cut needs k, height or min_size")
            return self._labels(self._even_splits(least), 0)
        wanted = height if k is None else k
        values = np.asarray(wanted, object).ravel()
        labels = np.empty((self.n_leaves, len(values)), np.int32, order="F")
        for column, value in enumerate(values):
            kept = self._merges_below(value) if k is None else self._merges_leaving(value, least)
            labels[:, column] = self._labels(self._nodes.ranked[kept:], least)
        return labels if np.ndim(wanted) else labels[:, 0]

    def first_leaves(self, nodes: Any) -> np.ndarray:
        """The leftmost leaf under each of these nodes, which are numbered as in `sizes`."""
        return self.leaf_order[self._nodes.starts[nodes]]

    def suggest_cuts(self, count: int = 3, *, max_k: int | None = None) -> list[Cut]:
        """Up to `count` cuts through the widest gaps between successive heights, the widest first."""
        count = check_integer("count", count, 1)
        levels = self._nodes.levels[self._nodes.ranked[::-1]]
        levels = levels[: None if max_k is None else check_integer("max_k", max_k, 2)]
        gaps = levels[:-1] - levels[1:]
        widest = np.argsort(-gaps, kind="stable")[:count].tolist()
        return [Cut(at + 2, float(levels[at + 1] + gaps[at] / 2), float(gaps[at])) for at in widest if gaps[at]]

    @property
    def agglomerative_coefficient(self) -> float:
        """The mean of 1 - (a leaf's first merge height / the tree's height); 0 for a tree without height."""
        children, heights = self._nodes.children, self._nodes.heights
        if not heights.any():
            return 0.0
        return float(1 - (heights / heights.max() * (children < self.n_leaves).sum(axis=1)).sum() / self.n_leaves)

    @property
    def divisive_coefficient(self) -> float:
        """The same number, by the name that it has when the heights are DIANA's diameters."""
        return self.agglomerative_coefficient

    def cophenetic_correlation(self, y: Any, metric: str | None = None) -> float:
        """Pearson's correlation, over all pairs of leaves, of their distance with the height at which they join.

        `y` is rows, a condensed matrix, or a square one if `metric` is "precomputed". Rows take any metric that
        `covey.linkage` measures without a matrix. The result is NaN if either side is constant.
        """
        return cophenetic_correlation(self._nodes, y, metric)

    def to_newick(self, names: Iterable[Any] | None = None) -> str:
        """The tree as Newick text, with differences in height as branch lengths. Leaves are numbered by default."""
        return to_newick(self._nodes, range(self.n_leaves) if names is None else names)

    def _merges_below(self, height: Any) -> int:
        limit = np.inf if height == np.inf else check_number("height", height)
        return int(np.count_nonzero(self._nodes.levels <= limit))

    def _merges_leaving(self, k: Any, least: float) -> int:
        """The most merges after which `k` clusters have the least size. Each changes their number by at most one."""
        k = check_integer("k", k, 1)
        if k > self.n_leaves:
            raise ValueError(f"A tree of {self.n_leaves:,} leaves cannot be cut into k={k} clusters")
        if not least:
            return self.n_leaves - k
        large = self.sizes >= least
        changes = large[self.n_leaves :] - large[self._nodes.children].sum(axis=1)
        counts = np.append(large[: self.n_leaves].sum(), changes[self._nodes.ranked]).cumsum()
        if counts.max() < k:
            raise ValueError(f"No cut has k={k} clusters of min_size={least:g}; the most is {counts.max()}")
        return int(np.flatnonzero(counts == k)[-1])

    def _even_splits(self, least: float) -> np.ndarray:
        """The merges that have no side under the least size, and lie under no merge that has."""
        nodes = self._nodes
        uneven = (self.sizes[nodes.children] < least).any(axis=1)
        first = nodes.starts[self.n_leaves :][uneven]
        last = first + nodes.counts[self.n_leaves :][uneven] - 1
        depths = (np.bincount(first, minlength=self.n_leaves) - np.bincount(last, minlength=self.n_leaves)).cumsum()
        return np.flatnonzero(depths[nodes.seams] == 0)

    def _labels(self, undone: np.ndarray, least: float) -> np.ndarray:
        """The clusters that stand once these merges are undone. In leaf order, each is one run."""
        nodes, order = self._nodes, self.leaf_order
        standing = np.zeros(len(self.sizes), bool)
        standing[-1] = standing[nodes.children[undone]] = True
        standing[undone + self.n_leaves] = False
        tops = np.flatnonzero(standing)
        tops = tops[np.argsort(nodes.starts[tops])]
        starts, large = nodes.starts[tops], self.sizes[tops] >= least
        numbers = np.full(len(starts), -1, np.int32)
        numbers[np.flatnonzero(large)[np.argsort(np.minimum.reduceat(order, starts)[large])]] = np.arange(large.sum())
        labels = np.empty(self.n_leaves, np.int32)
        labels[order] = numbers.repeat(np.diff(starts, append=self.n_leaves))
        return labels
