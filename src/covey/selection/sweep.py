"""Labellings of the same rows at many k, each built on the work of those before."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from covey.compute.distances import squared_errors
from covey.kmeans.estimator import KMeans
from covey.scores.labelling import encode


class Sweep:
    """Without an `estimator`, k-means."""

    def __init__(self, rows: np.ndarray, estimator: Any, seed: int) -> None:
        self.rows, self.estimator, self.seed = rows, estimator, seed
        self._means: dict[int, KMeans] = {}
        self._tree_model: Any = None

    def labellings(self, ks: list[int]) -> dict[int, np.ndarray]:
        """For each k, labels that run from 0 with none skipped."""
        label, order = (self._grown, 1) if self.estimator is None else (self._fitted, -1)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X has only", ConvergenceWarning)  # shuffling can make rows equal
            found = {k: label(k) if k > 1 else np.zeros(len(self.rows), int) for k in sorted(ks)[::order]}
        return {k: encode(found[k])[1] for k in ks}

    def _grown(self, k: int) -> np.ndarray:
        """Start from the centres for k - 1 and one more, drawn as k-means++ would, so that SSE can only fall."""
        model = KMeans(k, random_state=self.seed)
        if (last := self._means.get(k - 1)) and last.inertia_:
            errors = squared_errors(self.rows, last.cluster_centers_, last.labels_)
            row = np.random.default_rng([self.seed, k]).choice(len(errors), p=errors / errors.sum())
            model.set_params(init=np.vstack([last.cluster_centers_, self.rows[row]]), relocate=1)
        self._means[k] = model.fit(self.rows)
        return model.labels_

    def _fitted(self, k: int) -> np.ndarray:
        """Cut the tree of an earlier fit if there is one that reaches k, and otherwise fit."""
        if model := self._tree_model:
            tree = model.tree_
            if tree.n_leaves == len(self.rows) > model.n_clusters:
                return tree.cut(k)
            if k <= model.n_clusters:
                leaves = np.unique(tree.cut(model.n_clusters), return_index=True)[1]  # one from each fitted cluster
                return tree.cut(k)[leaves][model.labels_]
        model = clone(self.estimator).set_params(n_clusters=k)
        parameters = model.get_params()
        if parameters.get("random_state", 0) is None:
            model.set_params(random_state=self.seed)
        labels = model.fit_predict(self.rows)
        if hasattr(model, "tree_") and _cuts_are_fits(parameters):
            self._tree_model = model
        return labels


def _cuts_are_fits(parameters: dict[str, Any]) -> bool:
    """Bisecting can leave its tree, or split in another order than that of the tree's heights."""
    by_height = parameters.get("bisecting_strategy") != "largest_cluster" and parameters.get("branching", 2) == 2
    return by_height and not parameters.get("refine")
