"""Every row's mean distance to its own cluster and to the nearest other, under a norm.

Each pair of rows is met once, and only if one's cluster could be the nearest for some row of the other's.
"""

from typing import NamedTuple

import numpy as np

from covey.compute.checks import read_only
from covey.compute.distances import pairwise
from covey.compute.jit import kernel
from covey.compute.metrics import Metric, finish, metric_tile
from covey.compute.progress import on_progress, report
from covey.compute.simd import DOUBLE_LANES, aligned, full, load, round_up, store, total
from covey.compute.spatial import take_rows
from covey.compute.threads import run_blocks
from covey.compute.tile import ABSOLUTE_DIFFERENCE, TILE_ROWS, pack
from covey.scores.centres import Scatter
from covey.scores.labelling import Labelling

_ROUNDING = 1e-12  # of a bound, as a share of the lengths that went into it


class _Strips(NamedTuple):
    """Rows listed cluster by cluster, and cut into strips that stay in the cache."""

    rows: np.ndarray
    shares: np.ndarray  # each row's, in its cluster; padded by a tile
    edges: np.ndarray  # each strip's first row, and then the end


def suits_pairs(labelling: Labelling) -> bool:
    """Tiny clusters would leave lanes idle, and very many would need too large a table of rivals."""
    count, clusters = len(labelling.codes), len(labelling.names)
    return count >= 1024 and clusters <= min(count / 48, 16 * count**0.5) and bool(labelling.sizes.all())


def own_and_nearest(rows: np.ndarray, labelling: Labelling, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
    """The mean to a row's own cluster includes the row itself."""
    order = np.argsort(labelling.codes, kind="stable")
    rows, labelling = take_rows(rows, order), labelling.take(order)
    starts = labelling.codes.searchsorted(np.arange(len(labelling.names) + 1))
    with on_progress(None):
        rivals = _rivals(rows, labelling, starts, metric)
    strips = _cut(rows, labelling, starts)
    owners = labelling.codes[strips.edges[:-1]]

    own, nearest, towards = np.empty(len(rows)), np.full(len(rows), np.inf), np.zeros(len(rows))
    for strip, cluster in enumerate(owners):
        start, stop = strips.edges[strip : strip + 2]
        report("silhouette", int(start), len(rows))
        met = strip + np.flatnonzero(rivals[cluster, owners[strip:]])
        parts = _meet(strips, strip, met, metric, towards)
        means = np.add.reduceat(parts, np.flatnonzero(np.diff(owners[met], prepend=-1)))
        own[start:stop] = means[0] + towards[start:stop]
        np.minimum(nearest[start:stop], means[1:].min(axis=0, initial=np.inf), out=nearest[start:stop])
        if stop == starts[cluster + 1]:  # `towards` now holds the later rivals' whole means to this cluster
            for rival in np.unique(owners[met])[1:]:
                span = slice(*starts[rival : rival + 2])
                np.minimum(nearest[span], towards[span], out=nearest[span])
                towards[span] = 0
    own[order], nearest[order] = own.copy(), nearest.copy()
    return own, nearest


def _rivals(rows: np.ndarray, labelling: Labelling, starts: np.ndarray, metric: Metric) -> np.ndarray:
    """Which clusters must meet. The mean distance to a cluster's rows is at least that to their mean (Jensen)."""
    scatter, clusters = Scatter.about_means(rows, labelling), len(labelling.names)
    slack = _ROUNDING * np.abs(scatter.means).sum(axis=1)
    squares = scatter.variances() * (rows.shape[1] if metric.term == ABSOLUTE_DIFFERENCE else 1)
    rivals, height = np.eye(clusters, dtype=bool), 2**18 // clusters + 1
    for cluster in range(clusters):
        for first in range(starts[cluster], starts[cluster + 1], height):
            gaps = pairwise(rows[first : min(first + height, starts[cluster + 1])], scatter.means, metric)
            gaps[:, cluster] = np.inf
            most = np.sqrt(gaps**2 + squares) if metric.root else gaps + np.sqrt(squares)
            reach = (most + slack).min(axis=1, keepdims=True) * (1 + _ROUNDING)
            rivals[cluster] |= (gaps - reach).min(axis=0) <= slack
    return rivals | rivals.T


def _cut(rows: np.ndarray, labelling: Labelling, starts: np.ndarray) -> _Strips:
    height = round_up(min(max(2**16 // rows.shape[1], 32), 512), DOUBLE_LANES)
    edges = [np.arange(starts[cluster], starts[cluster + 1], height) for cluster in range(len(starts) - 1)]
    shares = np.append(labelling.weights / labelling.sizes[labelling.codes], np.zeros(TILE_ROWS))
    return _Strips(rows, shares, np.concatenate([*edges, [len(rows)]]))


def _meet(strips: _Strips, strip: int, met: np.ndarray, metric: Metric, towards: np.ndarray) -> np.ndarray:
    """The sums from a strip's rows to each strip that it meets. Those the other way are added to `towards`."""
    start, stop = strips.edges[strip : strip + 2]
    width, columns = round_up(stop - start, DOUBLE_LANES), strips.rows.shape[1]
    panels, shares = aligned((width // DOUBLE_LANES, columns, DOUBLE_LANES), np.float64), np.zeros(width)
    _pack_all(strips.rows[start:stop], panels)
    shares[: stop - start] = strips.shares[start:stop]
    parts, before = aligned((len(met), width), np.float64), towards[start:stop].copy()
    parts[:] = 0

    def add(first: int, last: int) -> None:
        scratch = aligned((TILE_ROWS, DOUBLE_LANES), np.float64)
        _add_both_ways(panels, read_only(shares), strips, met[first:last], metric, scratch, parts[first:last], towards)

    run_blocks(add, len(met), width * np.diff(strips.edges)[met].mean() * (columns + 16) / 64)
    towards[start:stop] = before  # the strip has met itself both ways, and one is enough
    return parts[:, : stop - start]


@kernel
def _pack_all(rows: np.ndarray, panels: np.ndarray) -> None:
    for panel in range(len(panels)):
        pack(rows, None, panel * DOUBLE_LANES, panels[panel])


@kernel
def _add_both_ways(
    panels: np.ndarray,
    shares: np.ndarray,
    strips: _Strips,
    met: np.ndarray,
    metric: Metric,
    back: np.ndarray,
    parts: np.ndarray,
    towards: np.ndarray,
) -> None:
    for place in range(len(met)):
        stop = strips.edges[met[place] + 1]
        for first in range(strips.edges[met[place]], stop, TILE_ROWS):
            for offset in range(TILE_ROWS):
                store(back, (offset, 0), full(np.float64, 0))
            for panel in range(len(panels)):
                values, lane = metric_tile(panels[panel], strips.rows, first, metric), panel * DOUBLE_LANES
                forth, lane_shares = load(parts, (place, lane)), load(shares, lane)
                for offset in range(TILE_ROWS):
                    distances = finish(values[offset], metric)
                    forth += distances * (strips.shares[np.uint64(first + offset)] if first + offset < stop else 0.0)
                    store(back, (offset, 0), load(back, (offset, 0)) + distances * lane_shares)
                store(parts, (place, lane), forth)
            for offset in range(min(TILE_ROWS, stop - first)):
                towards[first + offset] += total(load(back, (offset, 0)))
