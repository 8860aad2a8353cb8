"""Which rows are ordinary, and the means of small pieces of them, against which every row is scored."""

from typing import NamedTuple

import numpy as np

from covey.compute.checks import read_only
from covey.compute.distances import nearest, pairwise
from covey.compute.duplicates import first_copies
from covey.compute.metrics import METRICS
from covey.compute.neighbours import nearest_neighbours
from covey.kmeans.seeding import plus_plus
from covey.kmeans.totals import cluster_means

EUCLIDEAN = METRICS["euclidean"]
FEWEST_ROWS = 5  # behind a piece, unless the table has fewer
MOST_PIECES, ROWS_PER_PIECE = 256, 20
NEIGHBOURS = 10
CLUMP = 0.05  # A smaller share of identical rows or cells may be one error, repeated.
GROUP_ROWS, GROUP_SHARE = 30, 0.02  # Fewer wild cells than either are slips, and no group of their own.
FAR, WILD = 4.0, 30.0  # in a column's units, from its median
LONELY = 2.0  # times the reach of a row's neighbours
NARROWEST, SURROUNDINGS = 0.25, 0.1  # a piece's least width, and the share of the rows that it otherwise spans


class Pieces(NamedTuple):
    points: np.ndarray  # [piece, feature]
    sizes: np.ndarray  # [piece]
    members: np.ndarray  # [row], its piece


def ordinary_rows(rows: np.ndarray) -> np.ndarray:
    """The numbers of the rows that may form pieces. Errors must not, or they would vouch for each other."""
    kept = np.flatnonzero(~_has_suspect_cell(rows))
    kept = kept if 2 * len(kept) > len(rows) else np.arange(len(rows))
    firsts = first_copies(rows[kept])
    counted = (firsts == np.arange(len(kept))) | (np.bincount(firsts)[firsts] >= CLUMP * len(rows))
    lonely = np.zeros(len(kept), bool)
    lonely[counted] = _is_lonely(rows[kept[counted]])
    return kept[~lonely[firsts]]


def _has_suspect_cell(rows: np.ndarray) -> np.ndarray:
    """A far value that repeats exactly, such as 999, or one of a few wild ones, such as sums in cents."""
    sizes = np.abs(rows)
    wild = sizes > WILD
    suspect = wild[:, wild.sum(axis=0) < max(GROUP_ROWS, GROUP_SHARE * len(rows))].any(axis=1)
    for feature in np.flatnonzero((sizes > FAR).sum(axis=0) >= FEWEST_ROWS):
        far = np.flatnonzero(sizes[:, feature] > FAR)
        _, places, copies = np.unique(rows[far, feature], return_inverse=True, return_counts=True)
        suspect[far] |= ((copies >= FEWEST_ROWS) & (copies < CLUMP * len(rows)))[places]
    return suspect


def _is_lonely(rows: np.ndarray) -> np.ndarray:
    """Whether a row reaches much farther for its neighbours than they do. In a sparse cluster, all reach far."""
    if len(rows) < FEWEST_ROWS:
        return np.zeros(len(rows), bool)
    found = nearest_neighbours(rows, int(np.clip(len(rows) // 10, 2, NEIGHBOURS)), EUCLIDEAN)
    reach = found.distances[:, -1]
    usual = np.maximum(reach[found.rows].min(axis=1), max(np.median(reach), NARROWEST))
    return reach > LONELY * usual


def cut_pieces(rows: np.ndarray, seed: int) -> Pieces:
    """A few of Lloyd's steps, in which pieces with too few rows give them to their neighbours."""
    rows, weights = read_only(rows), read_only(np.ones(len(rows)))
    count = int(np.clip(len(rows) // ROWS_PER_PIECE, np.clip(len(rows) // FEWEST_ROWS, 1, 16), MOST_PIECES))
    points = rows[plus_plus(rows, weights, count, np.random.RandomState(seed))]
    for step in range(count + 3):
        members = nearest(rows, points, EUCLIDEAN).target
        sizes = np.bincount(members, minlength=len(points))
        points = cluster_means(rows, weights, members, len(points))
        small = np.count_nonzero(sizes < min(FEWEST_ROWS, len(rows)))
        if step >= 2 and not small:
            break
        # Only half at a time, or a sparse cluster would lose all of its pieces at once.
        points = np.delete(points, np.argsort(sizes, kind="stable")[: max((small + 1) // 2, np.sum(sizes == 0))], 0)
    return Pieces(points, sizes, members)


def piece_widths(rows: np.ndarray, pieces: Pieces) -> np.ndarray:
    """How far from each piece's mean an ordinary row may be expected."""
    points, sizes, members = pieces
    distances = np.linalg.norm(rows - points[members], axis=1)
    own = np.bincount(members, distances) / sizes
    # Pieces shrink as rows multiply, and a cluster's fringe does not. A column's unit bounds that allowance.
    between = pairwise(points, points, EUCLIDEAN)
    order = np.argsort(between, axis=1, kind="stable")
    wanted = max(SURROUNDINGS * len(rows), min(2 * NEIGHBOURS, len(rows) / 4))
    last = (sizes[order].cumsum(axis=1) >= wanted).argmax(axis=1)
    surroundings = np.sort(between, axis=1)[np.arange(len(points)), last] + 2 * own
    least = max(NARROWEST, np.median(distances), _largest_step(rows))
    return np.maximum(np.maximum(own / 1.5, np.minimum(surroundings, 1)), least)


def _largest_step(rows: np.ndarray) -> float:
    """One more child, or another category, is no anomaly however alike the other rows are."""
    steps = np.diff(np.sort(rows, axis=0), axis=0)
    least = steps.min(axis=0, where=steps > 0, initial=np.inf)
    return float(min(1, least.max(where=np.isfinite(least), initial=0)))
