"""Which rows are ordinary, and the means of small pieces of them, against which every row is scored."""

from typing import NamedTuple

import numpy as np

from covey.compute.checks import read_only
from covey.compute.distances import nearest, pairwise
from covey.compute.duplicates import first_copies
from covey.compute.metrics import METRICS
from covey.compute.neighbours import nearest_neighbours
from covey.explain.profiles import medians
from covey.kmeans.seeding import plus_plus
from covey.kmeans.totals import cluster_means

EUCLIDEAN = METRICS["euclidean"]
FEWEST_ROWS = 5  # behind a piece, unless the table has fewer
MOST_PIECES, ROWS_PER_PIECE = 256, 20
NEIGHBOURS = 10
CLUMP = 0.05  # A smaller share of identical rows or cells may be one error, repeated.
FAR, WILD = 4.0, 20.0  # in a column's units, from its median
GROUP_ROWS = 30  # So many wild cells are a group of their own, unless they are scattered as widely as they are far.
FARTHEST = 1e100  # in units, so that no square overflows
LONELY = 2.0  # times the reach of a row's neighbours
NARROWEST, WIDEST_FRINGE = 0.25, 1.2  # in units: the limits of the fringe around a piece
SURROUNDINGS = 0.1  # the share of the rows that a fringe spans, within those limits


class Pieces(NamedTuple):
    points: np.ndarray  # [piece, feature]
    sizes: np.ndarray  # [piece]
    members: np.ndarray  # [row], its piece


def robust_units(cells: np.ndarray) -> np.ndarray:
    """For each column, a standard deviation that a few errors cannot sway. Gaps must be filled."""
    deviations = np.sort(np.abs(cells - np.median(cells, axis=0)), axis=0)
    # Cells at the median are left out, or every amount in a column of mostly zeros would be far.
    varying = np.count_nonzero(deviations, axis=0)
    places = len(cells) - 1 - np.minimum(np.ceil(varying / 10), varying // FEWEST_ROWS).astype(int)
    units = deviations[places, np.arange(cells.shape[1])] / 1.645  # as for a normal distribution
    # A handful of cells sets no scale: the farthest of them is far, and the others are measured by it.
    handful = varying < min(NEIGHBOURS, len(cells) / 4)
    units[handful] = deviations[-1, handful] / np.sqrt(len(cells))
    return np.where(units > 0, units, 1)


def in_units(cells: np.ndarray, units: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        cells = cells / units
    return cells.clip(-FARTHEST, FARTHEST, out=cells)


def ordinary_rows(rows: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The numbers of the rows that may form pieces. Errors must not, or they would vouch for each other.

    `cells` are the rows' numbers as written, since a logarithm makes slips look like a cluster.
    """
    kept = np.flatnonzero(~_has_code(rows) & ~_has_slip(cells))
    kept = kept if 2 * len(kept) > len(rows) else np.arange(len(rows))
    firsts = first_copies(rows[kept])
    counted = (firsts == np.arange(len(kept))) | (np.bincount(firsts)[firsts] >= CLUMP * len(rows))
    lonely = np.zeros(len(kept), bool)
    lonely[counted] = _is_lonely(rows[kept[counted]])
    return kept[~lonely[firsts]]


def _has_slip(cells: np.ndarray) -> np.ndarray:
    """Whether a row has one of a column's few wild cells. A slipped decimal point scatters them; a cluster does not."""
    cells = np.where(np.isnan(cells), medians(cells.T), cells)
    cells = cells[:, np.isfinite(cells[0])]
    cells = in_units(cells - np.median(cells, axis=0), robust_units(cells))
    wild = np.abs(cells) > WILD
    for column in np.flatnonzero(wild.any(axis=0)):
        far = cells[wild[:, column], column]
        scattered = far.std() > (WILD * 1.5 if len(far) >= GROUP_ROWS else FAR)
        wild[:, column] &= scattered and len(far) < CLUMP * len(cells)
    return wild.any(axis=1)


def _has_code(rows: np.ndarray) -> np.ndarray:
    """Whether a row has a far value that repeats exactly, such as 999 for an unknown age."""
    sizes, suspect = np.abs(rows - np.median(rows, axis=0)), np.zeros(len(rows), bool)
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
    wanted = max(SURROUNDINGS * len(rows), min(2 * NEIGHBOURS, len(rows) / 2))
    last = (sizes[order].cumsum(axis=1) >= wanted).argmax(axis=1)
    surroundings = np.sort(between, axis=1)[np.arange(len(points)), last] + 2 * own
    fringe = np.clip(surroundings, max(NARROWEST, _largest_step(rows)), WIDEST_FRINGE)
    # A wide piece beside narrow ones is a tail. Among other wide ones, it is part of a sparse cluster.
    typical = np.median(distances)
    sparse = own[order[:, :3]].min(axis=1)
    return np.hypot(fringe, np.where(sparse > 2 * max(typical, 0.5), 1.5 * np.maximum(own, sparse), typical))


def _largest_step(rows: np.ndarray) -> float:
    """One more child, or another category, is no anomaly however alike the other rows are."""
    steps = np.diff(np.sort(rows, axis=0), axis=0)
    least = steps.min(axis=0, where=steps > 0, initial=np.inf)
    return float(min(1, least.max(where=np.isfinite(least), initial=0)))
