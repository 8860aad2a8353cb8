"""Exact, fast k-means and hierarchical clustering, with the workflow around them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from covey.compute.progress import on_progress as on_progress
    from covey.hierarchy.agglomerative import AgglomerativeClustering as AgglomerativeClustering
    from covey.hierarchy.bisecting import BisectingKMeans as BisectingKMeans
    from covey.hierarchy.diana import Diana as Diana
    from covey.hierarchy.linkage import linkage as linkage
    from covey.hierarchy.tree import Tree as Tree
    from covey.kmeans.estimator import KMeans as KMeans
    from covey.kmeans.minibatch import MiniBatchKMeans as MiniBatchKMeans
    from covey.medoids.estimator import KMedoids as KMedoids

__version__ = "0.1.0"

# Names load on first use, so that `import covey` costs neither Numba nor scikit-learn.
_HOMES = {
    "AgglomerativeClustering": "hierarchy.agglomerative",
    "BisectingKMeans": "hierarchy.bisecting",
    "Diana": "hierarchy.diana",
    "KMeans": "kmeans.estimator",
    "KMedoids": "medoids.estimator",
    "MiniBatchKMeans": "kmeans.minibatch",
    "Tree": "hierarchy.tree",
    "linkage": "hierarchy.linkage",
    "on_progress": "compute.progress",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'covey' has no attribute {name!r}")
    return getattr(import_module(f"covey.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
