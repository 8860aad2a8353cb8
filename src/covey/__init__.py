"""Exact, fast k-means and hierarchical clustering, with the workflow around them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from covey import plot as plot
    from covey import repair as repair
    from covey.compute.progress import on_progress as on_progress
    from covey.hierarchy.agglomerative import AgglomerativeClustering as AgglomerativeClustering
    from covey.hierarchy.bisecting import BisectingKMeans as BisectingKMeans
    from covey.hierarchy.diana import Diana as Diana
    from covey.hierarchy.linkage import linkage as linkage
    from covey.hierarchy.tree import Tree as Tree
    from covey.kmeans.estimator import KMeans as KMeans
    from covey.kmeans.functions import k_means as k_means
    from covey.kmeans.functions import kmeans_plusplus as kmeans_plusplus
    from covey.kmeans.minibatch import MiniBatchKMeans as MiniBatchKMeans
    from covey.medoids.estimator import KMedoids as KMedoids
    from covey.repair.split_merge import SplitMerge as SplitMerge
    from covey.scores.centres import calinski_harabasz_score as calinski_harabasz_score
    from covey.scores.centres import davies_bouldin_score as davies_bouldin_score
    from covey.scores.centres import sse as sse
    from covey.scores.compare import compare as compare
    from covey.scores.connectivity import connectivity_score as connectivity_score
    from covey.scores.silhouette import silhouette as silhouette
    from covey.scores.silhouette import silhouette_samples as silhouette_samples
    from covey.scores.silhouette import silhouette_score as silhouette_score
    from covey.selection.choice import choose_k as choose_k
    from covey.selection.stability import stability as stability
    from covey.selection.verdict import judge as judge
    from covey.workflow.model import load as load
    from covey.workflow.steps import cluster as cluster

__version__ = "0.1.0"

# Names load on first use, so that `import covey` costs neither Numba nor scikit-learn.
_HOMES = {
    "AgglomerativeClustering": "hierarchy.agglomerative",
    "BisectingKMeans": "hierarchy.bisecting",
    "Diana": "hierarchy.diana",
    "KMeans": "kmeans.estimator",
    "KMedoids": "medoids.estimator",
    "MiniBatchKMeans": "kmeans.minibatch",
    "SplitMerge": "repair.split_merge",
    "Tree": "hierarchy.tree",
    "calinski_harabasz_score": "scores.centres",
    "choose_k": "selection.choice",
    "cluster": "workflow.steps",
    "compare": "scores.compare",
    "connectivity_score": "scores.connectivity",
    "davies_bouldin_score": "scores.centres",
    "judge": "selection.verdict",
    "k_means": "kmeans.functions",
    "kmeans_plusplus": "kmeans.functions",
    "linkage": "hierarchy.linkage",
    "load": "workflow.model",
    "on_progress": "compute.progress",
    "silhouette": "scores.silhouette",
    "silhouette_samples": "scores.silhouette",
    "silhouette_score": "scores.silhouette",
    "sse": "scores.centres",
    "stability": "selection.stability",
}
_MODULES = {"plot": "plot", "repair": "repair"}


def _load(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"covey.{_MODULES[name]}")
    if name not in _HOMES:
        raise AttributeError(f"module 'covey' has no attribute {name!r}")
    return getattr(import_module(f"covey.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, *_MODULES, "__version__"]


if not TYPE_CHECKING:  # a checker that saw these would accept any misspelt name, and find none under `import *`
    __all__, __getattr__ = [*_HOMES, *_MODULES], _load
