"""Greedy k-means++ on wide rows, where one pass of int16 products measures the trials of several steps.

A *pool* of candidates, one to a lane, is drawn ahead. When its turn comes, a candidate is kept with the chance by which
its distance has since shrunk. This is rejection sampling, so the trials are distributed as if drawn afresh.
"""

from typing import NamedTuple

import numpy as np

from covey.compute.jit import kernel
from covey.compute.lens import lens_for
from covey.compute.progress import report
from covey.compute.quantised import NORM, STEP, quantise
from covey.compute.simd import LANES, aligned, full, load, maximum, minimum, store
from covey.compute.threads import run_blocks
from covey.compute.tile import PAIRED_PRODUCT, TILE_ROWS, streaming_tile

_BLOCK = 128  # rows
_MARGIN = 2.0**-14  # of two squared norms: several times the usual rounding, so that a row is at 0 from its copies
_TRUSTED = 100  # times what the margin takes from the SSE


class _Field(NamedTuple):
    """Padded to whole blocks, with rows that have no weight."""

    weights: np.ndarray  # [row]
    closest: np.ndarray  # [row], the squared distance to the nearest centre before the last
    squares: np.ndarray  # [row, lane], the squared distance to each candidate
    potentials: np.ndarray  # [block, lane], the weighted error were that candidate a centre


def pooled_plus_plus(
    rows: np.ndarray, weights: np.ndarray, count: int, random: np.random.RandomState, trials: int
) -> np.ndarray | None:
    """The chosen rows, or None if their SSE is lost in the rounding. At most `LANES` trials."""
    pool = _Pool(rows, weights)
    if (norms := pool.coarse[:, NORM].copy()).min() < 0:
        return None
    noise = _MARGIN * (pool.field.weights[: len(rows)] * norms).sum(dtype=np.float64)
    chosen = np.empty(count, np.int64)
    for step in range(count):
        report("seeding", step, count)
        chosen[step], sse = pool.choose(trials if step else 1, random)
        if sse <= _TRUSTED * noise:
            return None
    return chosen


class _Pool:
    def __init__(self, rows: np.ndarray, weights: np.ndarray) -> None:
        self.coarse, blocks = quantise(rows, lens_for(rows)), -(-len(rows) // _BLOCK)
        shares = np.zeros(blocks * _BLOCK, np.float32)
        shares[: len(rows)] = weights / weights.max()
        squares = aligned((len(shares), LANES), np.float32)
        squares[len(rows) :] = 0
        self.field = _Field(shares, np.full_like(shares, np.inf), squares, np.empty((blocks, LANES)))
        self.panel = aligned((self.coarse.shape[1], LANES), np.float32)
        self.picks, self.bars = np.zeros(LANES, np.int64), np.full(LANES, np.inf)  # to be kept, lie beyond the bar
        self.winner = -1  # the lane of the last centre

    def choose(self, trials: int, random: np.random.RandomState) -> tuple[int, float]:
        """The best of the next trials, and the SSE with it."""
        lanes = (self._distances(self.picks) > self.bars).nonzero()[0][:trials]
        if fresh := len(lanes) < trials:
            self._draw(random)
            lanes = np.arange(trials)

        def score(start: int, stop: int) -> None:
            _score(start, stop, self.coarse, self.panel, fresh, self.winner, self.field)

        run_blocks(score, len(self.field.potentials), _BLOCK * (2 + fresh * len(self.panel) / 3))
        errors = self.field.potentials.sum(axis=0)
        self.bars[: lanes[-1] + 1 if self.winner >= 0 else LANES] = np.inf
        self.winner = int(lanes[errors[lanes].argmin()])
        return self.picks[self.winner], errors[self.winner]

    def _distances(self, rows: np.ndarray) -> np.ndarray:
        """Squared, to the nearest centre. Before the first, all are equal."""
        if self.winner < 0:
            return np.ones(rows.shape)
        return np.minimum(self.field.closest[rows], self.field.squares[rows, self.winner])

    def _draw(self, random: np.random.RandomState) -> None:
        """Fill the pool: for each lane a block by its potential, then a row in it."""
        weights, draws = self.field.weights, random.random_sample((3, LANES))
        potentials = weights.reshape(-1, _BLOCK).sum(1) if self.winner < 0 else self.field.potentials[:, self.winner]
        running = potentials.cumsum(dtype=np.float64)
        rows = running.searchsorted((1 - draws[0]) * running[-1])[:, None] * _BLOCK + np.arange(_BLOCK)
        running = (self._distances(rows) * weights[rows]).cumsum(axis=1, dtype=np.float64)
        self.picks = rows[:, 0] + (running < (1 - draws[1, :, None]) * running[:, -1:]).sum(axis=1)
        self.bars = self._distances(self.picks) * draws[2]
        self.panel[:] = self.coarse[self.picks].T


@kernel
def _score(
    start: int, stop: int, coarse: np.ndarray, panel: np.ndarray, fresh: bool, winner: int, field: _Field
) -> None:
    """Make the last winner a centre, measure the candidates if they are `fresh`, and find these blocks' potentials."""
    steps = load(panel, (len(panel) + STEP, 0)) * 2
    norms = load(panel, (len(panel) + NORM, 0)) * (1 - _MARGIN)
    for block in range(start, stop):
        sums = full(np.float32, 0)
        for first in range(block * _BLOCK, min((block + 1) * _BLOCK, len(coarse)), TILE_ROWS):
            if winner >= 0:
                for row in range(np.uint64(first), np.uint64(first + TILE_ROWS)):
                    field.closest[row] = min(field.closest[row], field.squares[row, np.uint64(winner)])
            if fresh:
                products = streaming_tile(panel[:STEP], coarse, None, first, PAIRED_PRODUCT)
                for offset in range(TILE_ROWS):
                    at = np.uint64(min(first + offset, len(coarse) - 1))
                    squares = norms + coarse[at, NORM] * (1 - _MARGIN) - products[offset] * steps * coarse[at, STEP]
                    store(field.squares, (first + offset, 0), maximum(squares, 0))
            for row in range(np.uint64(first), np.uint64(first + TILE_ROWS)):
                sums += minimum(load(field.squares, (row, 0)), field.closest[row]) * field.weights[row]
        store(field.potentials, (block, 0), sums)
