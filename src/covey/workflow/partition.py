"""Fitting any method to the ordinary rows, and extending its clusters to the others by their prototypes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covey import repair
from covey.compute.angles import ANGULAR
from covey.compute.checks import read_only
from covey.compute.distances import pairwise
from covey.compute.metrics import METRICS, prepare
from covey.hierarchy.tree import Tree
from covey.kmeans.prototypes import FEWEST_ROWS, Prototypes, find_prototypes
from covey.kmeans.shard import on_sphere
from covey.tables.features import Features
from covey.tables.source import InputError, counted
from covey.workflow.gaps import with_gaps_at_means
from covey.workflow.options import Options
from covey.workflow.placing import nearest_prototypes

SET_ASIDE = -1

type Cuts = Mapping[str, np.ndarray]  # by output column: "cluster", and one for each level


@dataclass(frozen=True)
class Partition:
    cuts: Cuts  # a label for each usable row
    tags: Cuts  # a label for each prototype
    prototypes: Prototypes
    estimator: Any
    notes: list[str]

    @property
    def labels(self) -> np.ndarray:
        return self.cuts["cluster"]

    def tree(self, fitted: np.ndarray) -> tuple[Tree | None, np.ndarray | None]:
        """The estimator's tree, and each table row's leaf in it, given the mask of the rows that were fitted."""
        if (own := _leaves(self.estimator)) is None:
            return None, None
        leaves = np.full(len(fitted), SET_ASIDE)
        leaves[fitted] = own
        return self.estimator.tree_, leaves

    def noting(self, note: str) -> Partition:
        return replace(self, notes=[*self.notes, note])

    def numbered(self, name: str, labels: np.ndarray) -> Partition:
        """With the same clusters in this column under other numbers."""
        numbers = np.full(max(self.cuts[name].max(), self.tags[name].max()) + 1, SET_ASIDE)
        numbers[self.cuts[name][labels >= 0]] = labels[labels >= 0]
        return replace(self, cuts={**self.cuts, name: labels}, tags={**self.tags, name: numbers[self.tags[name]]})


def find_partition(features: Features, fitted: Features, drawn: Features, k: int | None, options: Options) -> Partition:
    """Cluster the `fitted` rows, and label all the `features`' rows. Clusters are numbered from the largest."""
    is_fitted = fitted.usable[features.usable]
    rows = with_gaps_at_means(fitted, drawn, k, options.seed) if k else fitted.rows
    estimator, cuts = _fit(rows, k, options)
    finest = max(cuts.values(), key=np.max)
    if finest.max() < 0:
        raise InputError(f"{options.chosen_method.name} took every row for noise, so there are no clusters.")
    centres = None if options.has_repairs else options.chosen_method.centres
    prototypes = _prototypes(rows, finest, estimator if centres else None, options)
    members = np.zeros(finest.max() + 1, np.intp)
    members[finest[finest >= 0]] = np.flatnonzero(finest >= 0)
    tags = {name: labels[members[prototypes.clusters]] for name, labels in cuts.items()}

    # Where centres decide, the fitted rows are placed as new ones will be, so that the two cannot differ.
    nearest, by_centres = nearest_prototypes(features, prototypes), centres and not options.has_limits
    extended = {name: tags[name][nearest] for name in cuts}
    for name, labels in extended.items():
        if not by_centres or len(np.unique(labels)) < len(prototypes.points):
            labels[is_fitted] = cuts[name]
        if options.outliers == "aside":
            labels[~is_fitted] = SET_ASIDE
    prototypes, notes = (prototypes, []) if centres == "medoids" else without_records(prototypes, rows)
    partition = Partition(extended, tags, prototypes, estimator, notes)
    for name, labels in extended.items():
        partition = partition.numbered(name, repair.renumber(labels))
    return partition


def estimator_for(options: Options, k: int | None) -> Any:
    estimator = options.chosen_method.build(k, options.chosen_metric, options.seed)
    return (
        estimator.set_params(min_size=options.min_size, max_size=options.max_size) if options.has_limits else estimator
    )


def _fit(rows: np.ndarray, k: int | None, options: Options) -> tuple[Any, dict[str, np.ndarray]]:
    height = options.cut_height
    estimator = estimator_for(options, max([k or 1, *options.levels]) if k or height is not None else None)
    labels = np.asarray(estimator.fit_predict(rows))
    if k and options.chosen_method.is_ours and (filled := np.count_nonzero(np.bincount(labels))) < k:
        raise InputError(f"{options.chosen_method.name} fills only {filled:,} of {k:,} clusters here. Ask for fewer.")
    if not options.levels and height is None:
        return estimator, {"cluster": _repaired(rows, labels, options)}
    cuts = {name: labels[_leaves(estimator)] for name, labels in cut_tree(estimator.tree_, k, options).items()}
    return estimator, cuts | {"cluster": _repaired(rows, cuts["cluster"], options)}


def cut_tree(tree: Tree, k: int | None, options: Options) -> dict[str, np.ndarray]:
    """Each leaf's label, by output column."""
    labels = tree.cut(k) if options.cut_height is None else tree.cut(height=options.cut_height)
    return {"cluster": labels} | {f"level_{level}": tree.cut(level) for level in options.levels}


def _leaves(estimator: Any) -> np.ndarray | None:
    """Each fitted row's leaf in the estimator's tree, if it has one. A leaf is a piece, a cluster or a row."""
    if not isinstance(tree := getattr(estimator, "tree_", None), Tree):
        return None
    if hasattr(estimator, "pieces_"):
        return estimator.pieces_
    return estimator.labels_ if hasattr(estimator, "cluster_centers_") else np.arange(tree.n_leaves)


def _repaired(rows: np.ndarray, labels: np.ndarray, options: Options) -> np.ndarray:
    if options.has_repairs:
        rows = prepare(rows, options.chosen_metric)
    if options.split_loose:
        labels = repair.split_loose(rows, labels, random_state=options.seed)
    if options.merge_close:
        labels = repair.merge_close(rows, labels)
    if (options.dissolve or 0) > (largest := np.bincount(labels[labels >= 0], minlength=1).max()):
        raise InputError(f"--dissolve {options.dissolve} would leave no cluster: the largest has {largest:,} rows.")
    return repair.dissolve_tiny(rows, labels, options.dissolve) if options.dissolve else labels


def _prototypes(rows: np.ndarray, labels: np.ndarray, with_centres: Any, options: Options) -> Prototypes:
    metric = options.chosen_metric
    if with_centres is None:
        return find_prototypes(read_only(rows), labels, None, metric, random=np.random.RandomState(options.seed))
    clusters, sizes = np.unique(labels, return_counts=True)
    points = prepare(with_centres.cluster_centers_[clusters], metric)
    return Prototypes(points, clusters, sizes.astype(float), sizes, metric, 1.0)


def without_records(prototypes: Prototypes, rows: np.ndarray) -> tuple[Prototypes, list[str]]:
    """The mean of one or two rows gives them away, so such a prototype becomes the mean of its nearest three."""
    exposed = np.flatnonzero(prototypes.sizes < FEWEST_ROWS)
    if not len(exposed):
        return prototypes, []
    rows, points, metric = read_only(prepare(rows, prototypes.metric)), prototypes.points.copy(), prototypes.metric
    for block in np.array_split(exposed, min(len(exposed), len(exposed) * len(rows) // 2**22 + 1)):
        distances = pairwise(rows, points[block], METRICS[metric])
        near = np.sort(np.argpartition(distances, FEWEST_ROWS - 1, axis=0)[:FEWEST_ROWS], axis=0)
        points[block] = rows[near].mean(axis=0)
    if metric in ANGULAR:
        points[exposed] = on_sphere(points[exposed], np.eye(1, points.shape[1]))
    note = (
        f"So that the model holds no one's record, it places {counted(len(exposed), 'cluster')} of under "
        f"{FEWEST_ROWS} rows at the mean of the {FEWEST_ROWS} nearest."
    )
    return prototypes._replace(points=points, sizes=np.maximum(prototypes.sizes, FEWEST_ROWS)), [note]
