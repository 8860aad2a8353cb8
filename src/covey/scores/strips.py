"""Mean distances between rows and clusters, a strip of rows at a time. Each distance serves both of its rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from covey.compute.checks import read_only
from covey.compute.jit import inline, kernel
from covey.compute.lens import NEAREST_SEEN, Lens
from covey.compute.metrics import Metric, finish, metric_tile
from covey.compute.panels import pack
from covey.compute.progress import report
from covey.compute.quantised import NORM, STEP, quantise, relative_error
from covey.compute.simd import LANES, VECTOR_BYTES, aligned, full, load, maximum, round_up, sqrt, store, total
from covey.compute.threads import run_blocks, using_threads
from covey.compute.tile import PAIRED_PRODUCT, TILE_ROWS, tile
from covey.scores.labelling import Labelling

_TALLEST = 512  # rows in a strip
_FLOAT32_SLACK = 2.0**-20  # for rounding in one bound's arithmetic
_SUM_SLACK = _TALLEST * 2.0**-23  # and in adding up a strip of them


class Strips(NamedTuple):
    """Rows listed cluster by cluster, and cut into strips that stay in the cache."""

    rows: np.ndarray
    shares: np.ndarray  # each row's, in its cluster; padded by a tile
    edges: np.ndarray  # each strip's first row, and then the end
    owners: np.ndarray  # each strip's cluster
    starts: np.ndarray  # each cluster's first row, and then the end


class Meeting(NamedTuple):
    """Strips with a way to measure them: exactly under `metric`, or from below if there is none."""

    strips: Strips
    metric: Metric | None
    kept: np.float32 | None = None  # the share of two coarse rows' norms that a lower bound can count on

    @classmethod
    def of(cls, rows: np.ndarray, labelling: Labelling, metric: Metric) -> Meeting:
        """The rows are in the order of their clusters."""
        height = round_up(min(max(2**16 // rows.shape[1], 1), _TALLEST), LANES)
        starts = labelling.codes.searchsorted(np.arange(len(labelling.names) + 1))
        firsts = np.flatnonzero((np.arange(len(rows)) - starts[labelling.codes]) % height == 0)
        shares = np.append(labelling.weights / labelling.sizes[labelling.codes], np.zeros(TILE_ROWS))
        return cls(Strips(rows, shares, np.append(firsts, len(rows)), labelling.codes[firsts], starts), metric)

    def from_below(self, lens: Lens) -> Meeting:
        """Lower bounds on Euclidean means as the lens sees them, from int16 products, in a quarter of the time."""
        rows = self.strips.rows
        shares = (self.strips.shares * (1 - _SUM_SLACK)).astype(np.float32)
        kept = np.float32(1 - relative_error(rows.shape[1]) - _FLOAT32_SLACK)
        return Meeting(self.strips._replace(rows=read_only(quantise(rows, lens)), shares=shares), None, kept)

    def sweep(self, linked: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Some rows, some clusters, and their means as [cluster, row], until every linked pair of clusters is done."""
        edges, owners, starts = self.strips.edges, self.strips.owners, self.strips.starts
        towards = np.zeros(edges[-1])  # from each later row to the strips of this cluster so far
        for strip, cluster in enumerate(owners):
            report("silhouette", int(edges[strip]), int(edges[-1]))
            span, met = slice(*edges[strip : strip + 2]), strip + np.flatnonzero(linked[cluster, owners[strip:]])
            clusters, firsts = np.unique(owners[met], return_index=True)
            earlier = towards[span].copy()  # the strip is about to meet itself both ways, and one is enough
            means = np.add.reduceat(self._meet(np.arange(span.start, span.stop), met, towards), firsts, dtype=float)
            means[0] += earlier
            yield span, clusters, means
            if span.stop == starts[cluster + 1]:
                for later in clusters[1:]:
                    span = slice(*starts[later : later + 2])
                    yield span, clusters[:1], towards[None, span]
                    towards[span] = 0

    def means_to(self, cluster: int, picks: np.ndarray) -> np.ndarray:
        """From any rows to one cluster."""
        met = np.flatnonzero(self.strips.owners == cluster)
        means, height = np.empty(len(picks)), np.diff(self.strips.edges).max()

        def fill(start: int, stop: int) -> None:
            for first in range(start, stop, height):
                piece = slice(first, min(first + height, stop))
                with using_threads(1):
                    means[piece] = self._meet(picks[piece], met, np.zeros(0)).cumsum(axis=0)[-1]  # added in one order

        run_blocks(fill, len(picks), self._cost(met), multiple=LANES)
        return means

    def _cost(self, met: np.ndarray) -> float:
        """Of one row's meeting these strips."""
        return (self.strips.edges[met + 1] - self.strips.edges[met]).sum() * (self.strips.rows[0].nbytes + 64) / 400

    def _meet(self, picks: np.ndarray, met: np.ndarray, towards: np.ndarray) -> np.ndarray:
        """The sums from the picked rows to each strip met. Those the other way go to `towards`, unless it is empty."""
        rows, lanes = self.strips.rows, VECTOR_BYTES // self.strips.rows.itemsize
        width, dtype = round_up(len(picks), lanes), rows.dtype.type
        panels, shares = aligned((width // lanes, rows.shape[1], lanes), dtype), np.zeros(width, dtype)
        _pack_all(rows, picks, panels)
        shares[: len(picks)] = self.strips.shares[picks]
        parts = aligned((len(met), width), dtype)
        parts[:] = 0

        def add(start: int, stop: int) -> None:
            back = aligned((TILE_ROWS, lanes), dtype)
            _add_both_ways(*self, panels, shares, met[start:stop], back, parts[start:stop], towards)

        run_blocks(add, len(met), width * self._cost(met) / len(met))
        return parts[:, : len(picks)]


@kernel
def _pack_all(rows: np.ndarray, picks: np.ndarray, panels: np.ndarray) -> None:
    for panel in range(len(panels)):
        pack(rows, picks, panel * panels.shape[2], panels[panel])


@inline
def _lower_bounds(panel: np.ndarray, coarse: np.ndarray, row: int, products: Any, kept: np.float32) -> Any:
    norms = (load(panel, (len(panel) + NORM, 0)) + coarse[row, NORM]) * kept - NEAREST_SEEN**2
    return sqrt(maximum(norms - products * (load(panel, (len(panel) + STEP, 0)) * (coarse[row, STEP] * 2)), 0))


@kernel
def _add_both_ways(
    strips: Strips,
    metric: Metric | None,
    kept: np.float32 | None,
    panels: np.ndarray,
    shares: np.ndarray,
    met: np.ndarray,
    back: np.ndarray,
    parts: np.ndarray,
    towards: np.ndarray,
) -> None:
    for place in range(len(met)):
        stop = strips.edges[met[place] + 1]
        for first in range(strips.edges[met[place]], stop, TILE_ROWS):
            for offset in range(TILE_ROWS):
                store(back, (offset, 0), full(back.dtype, 0))
            for number in range(len(panels)):
                panel, lane = panels[number], number * panels.shape[2]
                if metric is not None:
                    values = metric_tile(panel, strips.rows, first, metric)
                if kept is not None:
                    values = tile(panel[:STEP], strips.rows, None, first, PAIRED_PRODUCT)
                forth, lane_shares = load(parts, (place, lane)), load(shares, lane)
                for offset in range(TILE_ROWS):
                    if metric is not None:
                        distances = finish(values[offset], metric)
                    if kept is not None:
                        row = min(first + offset, stop - 1)
                        distances = _lower_bounds(panel, strips.rows, row, values[offset], kept)
                    forth += distances * (strips.shares[np.uint64(first + offset)] if first + offset < stop else 0.0)
                    store(back, (offset, 0), load(back, (offset, 0)) + distances * lane_shares)
                store(parts, (place, lane), forth)
            for offset in range(min(TILE_ROWS, stop - first) if len(towards) else 0):
                towards[first + offset] += total(load(back, (offset, 0)))
