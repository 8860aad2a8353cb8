"""The fit to every row: k-means, or a tree over many of its centres."""

import warnings
from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np
from sklearn.exceptions import ConvergenceWarning

from covey.compute.metrics import prepare
from covey.compute.progress import report
from covey.hierarchy.linkage import linkage
from covey.hierarchy.tree import Tree
from covey.kmeans.dask.tasks import combined
from covey.kmeans.estimator import KMeans
from covey.kmeans.prototypes import FEWEST_ROWS, Prototypes
from covey.tables.features import nearest_observed
from covey.tables.source import InputError
from covey.tables.table import Table
from covey.workflow.distributed.spread import Spread
from covey.workflow.distributed.tally import Sieve, Tally, tally_piece
from covey.workflow.gaps import with_gaps_at_means
from covey.workflow.methods import METHODS
from covey.workflow.options import REPAIRS, Options, flag_of
from covey.workflow.partition import cut_tree, estimator_for
from covey.workflow.placing import take
from covey.workflow.steps import Plan

LEAVES, _LEAVES_PER_CLUSTER, _ROWS_PER_LEAF = 1000, 10, 10
_LEAF_ITERATIONS = 10  # Leaves need only be small, not optimal.
_TAKEN = [name for name, method in METHODS.items() if method.estimator in ("KMeans", "AgglomerativeClustering")]


class Fit(NamedTuple):
    prototypes: Prototypes
    tags: dict[str, np.ndarray]  # by output column, each prototype's label; the largest cluster of all rows is 0
    tally: Tally
    tree: Tree | None


def check_options(options: Options) -> None:
    if (name := options.chosen_method.name) not in _TAKEN:
        raise InputError(f"{name} does not take --scheduler. These methods do: {', '.join(_TAKEN)}.")
    if options.chosen_metric not in METHODS["kmeans"].metrics:
        raise InputError(f"--scheduler takes the euclidean or cosine metric, not {options.chosen_metric}.")
    for name in ("min_size", "max_size", *REPAIRS):
        if getattr(options, name):
            raise InputError(f"{flag_of(name)} and --scheduler cannot be used together.")


def fit_all(spread: Spread, sieve: Sieve, plan: Plan, options: Options) -> Fit:
    most, is_flat = max([plan.k or 1, *options.levels]), options.chosen_method.name == "kmeans"
    estimator = estimator_for(options, most) if is_flat else _for_leaves(len(plan.fitted.rows), most, options)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Centres without rows are dropped next.
        centres = estimator.fit(_rows_to_fit(spread, sieve, plan, options.seed)).cluster_centers_
    prototypes, tally = _with_rows(spread, sieve, centres, fewest=1 if is_flat else FEWEST_ROWS, needed=most)
    if is_flat:
        return Fit(prototypes, {"cluster": _largest_first(prototypes.clusters, tally.sizes)}, tally, None)
    tree = Tree(linkage(prototypes.points, options.chosen_method.name, sieve.metric, weights=tally.fitted))
    tags = {name: _largest_first(labels, tally.sizes) for name, labels in cut_tree(tree, plan.k, options).items()}
    return Fit(prototypes, tags, tally, tree)


def _for_leaves(sampled: int, clusters: int, options: Options) -> KMeans:
    count = max(clusters, 2, min(max(LEAVES, _LEAVES_PER_CLUSTER * clusters), sampled // _ROWS_PER_LEAF))
    return KMeans(count, metric=options.chosen_metric, relocate=0, max_iter=_LEAF_ITERATIONS, random_state=options.seed)


def _rows_to_fit(spread: Spread, sieve: Sieve, plan: Plan, seed: int) -> da.Array:
    guides = None
    if plan.recipe.by_observed:
        k = plan.k or plan.choice.best_k
        guides = KMeans(k, random_state=seed).fit(with_gaps_at_means(plan.fitted, plan.drawn, k, seed)).cluster_centers_
    blocks, width = spread.each(partial(_rows_of_piece, sieve, guides)), plan.recipe.width
    return da.concatenate(
        [da.from_delayed(block, (np.nan, width), float) for block in blocks], allow_unknown_chunksizes=True
    )


def _rows_of_piece(sieve: Sieve, guides: np.ndarray | None, table: Table, first_row: int) -> np.ndarray:
    """Where gaps are many, each takes its value from the nearest of the sample's centres."""
    features, _, is_fitted = sieve.sift(table)
    features = take(features, is_fitted)
    if guides is None or features.observed is None:
        return features.rows
    return np.where(features.observed, features.rows, guides[nearest_observed(features, guides).target])


def _with_rows(spread: Spread, sieve: Sieve, centres: np.ndarray, fewest: int, needed: int) -> tuple[Prototypes, Tally]:
    """The centres that have enough rows, and their tally. The rows of the others go to the next nearest."""
    while len(centres) >= needed:
        report("counting", 0, 1)
        numbers = np.arange(len(centres))
        prototypes = Prototypes(prepare(centres, sieve.metric), numbers, numbers, numbers, sieve.metric, 1.0)
        tally = combined(Tally.plus, spread.each(partial(tally_piece, sieve, prototypes)))
        if tally.fitted.min() >= fewest:
            return prototypes._replace(weights=tally.fitted.astype(float), sizes=tally.fitted), tally
        centres = centres[tally.fitted >= fewest]
    raise InputError(f"The rows fill only {len(centres):,} of {needed:,} clusters. Ask for fewer.")


def _largest_first(labels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(-np.bincount(labels, sizes), kind="stable"))[labels]
