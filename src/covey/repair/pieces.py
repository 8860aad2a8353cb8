"""The steps of `SplitMerge`: split a sample into pieces, merge them into a tree, and give every row a piece."""

import numpy as np

from covey.compute.checks import read_only
from covey.compute.duplicates import first_copies
from covey.compute.rows import take_rows
from covey.hierarchy.merges import linkage_matrix
from covey.kmeans.estimator import KMeans
from covey.kmeans.search import nearest_centres
from covey.kmeans.seeding import plus_plus
from covey.kmeans.totals import cluster_means
from covey.repair.density import links_between, measure_density
from covey.repair.numbering import first_rows
from covey.repair.prominence import merge_pieces

_SAMPLE, _WIDE_SAMPLE, _SAMPLE_VALUES = 2**16, 2**14, 2**20  # finding wide rows' neighbours takes quadratic time
_SAMPLE_A_PIECE, _SEEDED_FROM_A_PIECE = 16, 8  # rows
_PIECES_A_ROOT, _PIECES_A_CLUSTER = 8, 4


def split_and_merge(
    rows: np.ndarray,
    weights: np.ndarray,
    clusters: int,
    piece_count: int | None,
    neighbour_count: int,
    random: np.random.RandomState,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's piece, numbered in the order of first rows, and the linkage matrix of the pieces."""
    firsts = first_copies(rows)
    totals = np.bincount(firsts, weights, len(rows))
    size = min(_SAMPLE, max(_WIDE_SAMPLE, _SAMPLE_VALUES // rows.shape[1]))
    size = max(size, _SAMPLE_A_PIECE * (piece_count or _PIECES_A_CLUSTER * clusters))
    picks, masses = _sample(totals, size, random)
    sample = read_only(rows[picks].astype(np.float64))
    if len(picks) == 1:
        return np.zeros(len(rows), np.int32), np.empty((0, 4))

    # A row's neighbours must fit into a cluster of average size.
    density = measure_density(sample, masses, max(1, min(neighbour_count, len(picks) // clusters - 1)))
    split = _split(density.rows, masses, piece_count or _default_piece_count(len(picks), clusters), random)
    merges = merge_pieces(links_between(density, split), split, density.levels, masses)

    pieces = np.full(len(rows), -1, np.int32)
    pieces[picks] = split
    pieces = pieces[firsts]
    if (left_out := pieces < 0).any():
        centres = cluster_means(sample, masses, split, int(split.max()) + 1)
        pieces = np.where(left_out, nearest_centres(rows, centres), pieces)
    numbers = first_rows(pieces, int(split.max()) + 1).argsort().argsort().astype(np.int32)
    return numbers[pieces], linkage_matrix(*merges.of_rows(numbers))


def _sample(weights: np.ndarray, size: int, random: np.random.RandomState) -> tuple[np.ndarray, np.ndarray]:
    """At most `size` rows of positive weight, and the weights that they stand for (Duffield's priority sampling)."""
    picks = np.flatnonzero(weights)
    if len(picks) <= size:
        return picks, read_only(weights[picks])
    priorities = weights[picks] / (1 - random.random_sample(len(picks)))
    order = np.argpartition(-priorities, size)
    picks = np.sort(picks[order[:size]])
    return picks, read_only(np.maximum(weights[picks], priorities[order[size]]))


def _default_piece_count(rows: int, clusters: int) -> int:
    return max(min(rows // 2, int(_PIECES_A_ROOT * rows**0.5)), _PIECES_A_CLUSTER * clusters)


def _split(rows: np.ndarray, weights: np.ndarray, count: int, random: np.random.RandomState) -> np.ndarray:
    """The piece of each of these distinct rows. No piece is empty. They need only be compact, so one step serves."""
    if count >= len(rows):
        return np.arange(len(rows), dtype=np.int32)
    picks, masses = _sample(weights, _SEEDED_FROM_A_PIECE * count, random)
    seeds = picks[plus_plus(take_rows(rows, picks), masses, count, random, trials=1)]
    labels = KMeans(count, init=rows[seeds], max_iter=1).fit(rows, sample_weight=weights).labels_
    return np.unique(labels, return_inverse=True)[1].astype(np.int32)
