"""The methods that the workflow can name, and what each takes. To add one, add its line to `METHODS`."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

import covey
from covey.tables.source import InputError

_EUCLIDEAN = ("euclidean",)
_ANY = ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine", "correlation")


class Method(NamedTuple):
    name: str
    estimator: Any  # a public name of covey, or the user's own clusterer
    settings: Mapping[str, Any] = {}
    metrics: tuple[str, ...] = _EUCLIDEAN
    centres: str | None = None  # "means" or "medoids", if every row takes the nearest of `cluster_centers_`
    takes: tuple[str, ...] = ()  # the options that only some methods have
    any_shape: bool = False  # Such clusters are judged by connectivity, since centres say nothing of a ring.

    @property
    def is_ours(self) -> bool:
        return isinstance(self.estimator, str)

    @property
    def count_parameter(self) -> str | None:
        """The estimator's argument for the number of clusters."""
        parameters = ["n_clusters"] if self.is_ours else self.estimator.get_params()
        return next((name for name in ("n_clusters", "n_components") if name in parameters), None)

    def build(self, k: int | None, metric: str, seed: int) -> Any:
        """A new estimator. One of the user's own keeps every argument that it was given, but for `k`."""
        from sklearn.base import clone

        estimator = getattr(covey, self.estimator)(**self.settings) if self.is_ours else clone(self.estimator)
        if self.is_ours and len(self.metrics) > 1:
            estimator.set_params(metric=metric)
        if estimator.get_params().get("random_state", 0) is None:
            estimator.set_params(random_state=seed)
        return estimator if k is None else estimator.set_params(**{str(self.count_parameter): k})


def _linkage(name: str, metrics: tuple[str, ...]) -> Method:
    settings = {"linkage": name, "metric": "euclidean"}
    return Method(name, "AgglomerativeClustering", settings, metrics, takes=_CUTS, any_shape=name == "single")


_CUTS = ("levels", "height", "similarity")
METHODS = {
    method.name: method
    for method in [
        # It runs until no row moves, so that the centres, which are means, are those that gave the labels.
        Method("kmeans", "KMeans", {"tol": 0}, ("euclidean", "cosine"), "means", ("min_size", "max_size")),
        Method("minibatch", "MiniBatchKMeans", centres="means"),
        Method("medoids", "KMedoids", {}, _ANY, "medoids"),
        Method("clara", "KMedoids", {"method": "clara"}, _ANY, "medoids"),
        Method("bisecting", "BisectingKMeans", {"init": "k-means++", "n_init": 3}, takes=("levels",)),
        *(_linkage(name, _ANY) for name in ("single", "complete", "average", "weighted")),
        *(_linkage(name, _EUCLIDEAN) for name in ("ward", "centroid", "median")),
        Method("diana", "Diana", {}, _ANY, takes=_CUTS),
        Method("split-merge", "SplitMerge", takes=("levels", "height"), any_shape=True),
    ]
}
_SPELLINGS = {name.replace("-", ""): name for name in METHODS} | {
    "kmedoids": "medoids",
    "pam": "medoids",
    "minibatchkmeans": "minibatch",
    "bisectingkmeans": "bisecting",
    "agglomerative": "ward",
    "hierarchical": "ward",
    "agnes": "average",
}


def find_method(method: Any) -> Method:
    """The method of this name, or one that stands for a scikit-learn clusterer."""
    if isinstance(method, str):
        spelling = "".join(filter(str.isalpha, method.lower()))
        if spelling in _SPELLINGS:
            return METHODS[_SPELLINGS[spelling]]
        close = get_close_matches(spelling, _SPELLINGS, 1)
        hint = f"Did you mean {_SPELLINGS[close[0]]}?" if close else f"There are {', '.join(METHODS)}."
        raise InputError(f"There is no method {method!r}. {hint}")
    if isinstance(method, type) or not (hasattr(method, "fit_predict") and hasattr(method, "get_params")):
        raise InputError(f"The method must be a name, or a scikit-learn clusterer such as DBSCAN(), not {method!r}.")
    settings = method.get_params()
    if "precomputed" in (settings.get("metric"), settings.get("affinity")):
        raise InputError("The clusterer is given a table's rows, so its metric cannot be 'precomputed'.")
    by_density = "min_samples" in settings or settings.get("linkage") == "single"
    any_shape = by_density or type(method).__name__ in ("SpectralClustering", "SplitMerge")
    return Method(type(method).__name__, method, metrics=_ANY, any_shape=any_shape)
