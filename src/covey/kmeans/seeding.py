"""Starting centres: greedy k-means++ (Arthur and Vassilvitskii 2007), or random rows."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from covey.compute.jit import inline, kernel
from covey.compute.lens import Lens, lens_for, pack_seen
from covey.compute.progress import report
from covey.compute.rows import is_sparse
from covey.compute.simd import LANES, VECTOR_BYTES, aligned, full, least, load, minimum, round_up, store, total
from covey.compute.threads import run_blocks
from covey.compute.tile import SQUARED_DIFFERENCE, TILE_ROWS, tile
from covey.kmeans.pool import pooled_plus_plus
from covey.kmeans.sparse import sparse_plus_plus

_TRUSTED = 1000  # times what rounding the rows could add to the SSE
_WIDE = 96  # columns; from here on, measuring a trial costs more than storing its distances


class _Precision(NamedTuple):
    dtype: type
    largest: float  # that may be stored
    absolute: float  # the squared rounding error in any value
    relative: float  # the squared rounding error as a share of a value's square


_FLOAT32 = _Precision(np.float32, 1e13, 1e-36, 2.0**-48)
_FLOAT64 = _Precision(np.float64, np.inf, 0, 0)


class _Field(NamedTuple):
    """The rows in panels, in blocks of equal size. Padding has no weight."""

    panels: np.ndarray  # [panel, column, lane]
    weights: np.ndarray  # [panel, lane]
    closest: np.ndarray  # [panel, lane], the squared distance to the nearest centre so far
    panels_per_block: int


def random_rows(weights: np.ndarray, count: int, random: np.random.RandomState) -> np.ndarray:
    """The numbers of `count` different rows, drawn by weight.

    Plain draws are quick. If some repeat, the rest come from a race of exponentials (Efraimidis and Spirakis 2006).
    """
    running = weights.cumsum()
    drawn = running.searchsorted((1 - random.random_sample(count)) * running[-1])
    if len(set(drawn.tolist())) == count:
        return drawn
    with np.errstate(divide="ignore", over="ignore"):
        times = random.standard_exponential(len(weights)) / weights
    times[drawn] = -1
    return np.argpartition(times, count - 1)[:count]


def plus_plus(
    rows: Any, weights: np.ndarray, count: int, random: np.random.RandomState, trials: int | None = None
) -> np.ndarray:
    """The numbers of `count` rows. Each is the best of `trials` drawn by weight times squared distance.

    The rows are rounded only as far as leaves the SSE of the result all but unchanged.
    """
    trials = trials or 2 + int(math.log(count))
    if not is_sparse(rows) and rows.shape[1] >= _WIDE and trials <= LANES:
        chosen = pooled_plus_plus(rows, weights, count, random, trials)
        if chosen is not None:
            return chosen
    draws = random.random_sample((count, trials))
    if is_sparse(rows):
        return sparse_plus_plus(rows, weights, draws)
    if (chosen := _choose(*_pack(rows, weights, lens_for(rows), _FLOAT32), draws)) is not None:
        return chosen
    return _choose(*_pack(rows, weights, Lens(np.zeros(rows.shape[1]), 1.0), _FLOAT64), draws)


def _choose(field: _Field, noise: float, draws: np.ndarray) -> Any:
    """The chosen rows, or None if their SSE is lost in the noise.

    One pass both applies the last winner and scores the trials for the next.
    """
    if not noise < np.inf:
        return None
    (count, trials), (_, columns, lanes), dtype = draws.shape, field.panels.shape, field.closest.dtype.type
    blocks = len(field.panels) // field.panels_per_block
    targets = np.full((1 + trials, columns), np.inf, dtype)  # the last winner, then the trials
    potentials = np.zeros((1 + trials, blocks))  # the weighted error in each block, were that target a centre
    picks, chosen = np.zeros(1 + trials, np.int64), np.empty(count, np.int64)

    scratch = cache(lambda start: aligned((1 + trials + TILE_ROWS, lanes), dtype))

    def score(start: int, stop: int) -> None:
        _score(start, stop, field, targets, scratch(start), potentials)

    # With every distance equal, the first centre is drawn by weight alone.
    field.closest[:] = 1
    potentials[1] = field.weights.reshape(blocks, -1).sum(axis=1)
    draws[0] = draws[0, 0]
    _draw(field, potentials[1], draws[0], targets, picks)
    field.closest[:], targets[0] = np.inf, targets[1]
    for step in range(count):
        report("seeding", step, count)
        run_blocks(score, blocks, field.panels_per_block * (columns + 4) * 4)
        errors = np.add.reduce(potentials[1:], axis=1)
        winner = 1 + int(errors.argmin())
        if errors[winner - 1] < _TRUSTED * noise:
            return None
        chosen[step], targets[0] = picks[winner], targets[winner]
        if step + 1 < count:
            _draw(field, potentials[winner], draws[step + 1], targets, picks)
    return chosen


def _pack(rows: np.ndarray, weights: np.ndarray, lens: Lens, precision: _Precision) -> tuple[_Field, float]:
    """The field, and the SSE of the rounding in it: infinite if some value does not fit."""
    (count, columns), lanes = rows.shape, VECTOR_BYTES // np.dtype(precision.dtype).itemsize
    per_block = max(1, min(2**13 // columns, 512, math.isqrt(count)) // lanes)
    panels = round_up(count, per_block * lanes) // lanes
    shares, closest = aligned((2, panels, lanes), precision.dtype)
    field = _Field(aligned((panels, columns, lanes), precision.dtype), shares, closest, per_block)
    np.divide(weights, weights.max(), out=shares.reshape(-1)[:count], casting="same_kind")
    shares.reshape(-1)[count:] = 0
    norms = np.empty(panels)

    def fill(start: int, stop: int) -> float:
        return _fill(start, stop, rows, lens, field, norms)

    if max(run_blocks(fill, panels, lanes * (columns + 1))) > precision.largest:
        return field, np.inf
    return field, precision.absolute * columns * float(shares.sum()) + precision.relative * norms.sum()


@kernel
def _fill(start: int, stop: int, rows: np.ndarray, lens: Lens, field: _Field, norms: np.ndarray) -> float:
    """Fill these panels and their weighted sums of squared norms. Give the largest magnitude."""
    lowest = full(field.panels.dtype, 0)
    for panel in range(start, stop):
        seen = field.panels[panel]
        squares = pack_seen(rows, None, panel * seen.shape[1], lens, seen)
        norms[panel] = total(squares * load(field.weights, (panel, 0)))
        for column in range(len(seen)):
            values = load(seen, (column, 0))
            lowest = minimum(minimum(values, values * -1), lowest)
    return -least(lowest)


@kernel
def _score(start: int, stop: int, field: _Field, targets: np.ndarray, sums: np.ndarray, potentials: np.ndarray) -> None:
    """Make the first target a centre, and find each block's potential with each target added."""
    for block in range(start, stop):
        for target in range(len(sums)):
            store(sums, (target, 0), full(sums.dtype, 0))
        for panel in range(block * field.panels_per_block, (block + 1) * field.panels_per_block):
            weights, closest = load(field.weights, (panel, 0)), load(field.closest, (panel, 0))
            for first in range(0, len(targets), TILE_ROWS):
                squares = tile(field.panels[panel], targets, None, first, SQUARED_DIFFERENCE)
                if first == 0:
                    closest = minimum(squares[0], closest)
                for offset in range(TILE_ROWS):
                    at = (first + offset, 0)
                    store(sums, at, load(sums, at) + weights * minimum(squares[offset], closest))
            store(field.closest, (panel, 0), closest)
        for target in range(len(targets)):
            potentials[target, block] = total(load(sums, (target, 0)))


@kernel
def _draw(field: _Field, potentials: np.ndarray, draws: np.ndarray, targets: np.ndarray, picks: np.ndarray) -> None:
    """Draw the next trials: a block by its potential, then a row in it, once it has seen the last winner."""
    whole, lanes = 0.0, field.panels.shape[2]
    for potential in potentials:
        whole += potential
    for trial in range(1, len(targets)):
        block, left = _land(potentials, draws[trial - 1] * whole)
        opening, row = block * field.panels_per_block, block * field.panels_per_block * lanes
        for panel in range(opening, opening + field.panels_per_block):
            squares = tile(field.panels[panel], targets, None, 0, SQUARED_DIFFERENCE)[0]
            shares = load(field.weights, (panel, 0)) * minimum(squares, load(field.closest, (panel, 0)))
            for lane in range(lanes):
                if shares[lane] > 0 and left >= 0:
                    row, left = panel * lanes + lane, left - shares[lane]
            if left < 0:
                break
        picks[trial] = row
        for column in range(targets.shape[1]):
            targets[trial, column] = field.panels[row // lanes, column, row % lanes]


@inline
def _land(shares: np.ndarray, point: float) -> tuple[int, float]:
    """The share in which `point` falls when all are laid end to end, and how far into it."""
    index, into = 0, 0.0
    for place in range(len(shares)):
        if shares[place] > 0:
            index, into = place, point
            point -= shares[place]
            if point < 0:
                break
    return index, into
