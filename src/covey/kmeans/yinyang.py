"""Nearest centres by Yinyang's group bounds, an int16 filter, and float64 for close calls."""

import math
from typing import Any, NamedTuple

import numpy as np

from covey.compute.checks import read_only
from covey.compute.jit import inline, kernel
from covey.compute.lens import FARTHEST_SEEN, NEAREST_SEEN, ROUND_DOWN, ROUND_UP, lens_for
from covey.compute.metrics import squared_distance
from covey.compute.quantised import NORM, STEP, product_error, quantise
from covey.compute.simd import (
    LANES,
    aligned,
    bits,
    full,
    least,
    load,
    lowest_bit,
    maximum,
    minimum,
    round_up,
    store,
    total,
    where,
)
from covey.compute.threads import run_blocks
from covey.compute.tile import TILE_ROWS, fold_for, folded_products
from covey.kmeans.close_calls import closer, settle

_CHUNK = 256  # rows sifted at a time
_FAR = np.float32(1e37)
_SHRINK = np.float32(1 - 2.0**-20)  # on norms, to cover the float32 arithmetic on them
_ZERO = np.float32(0)


class _Targets(NamedTuple):
    """The centres as the filter meets them: in panels of neighbours, with one or more panels to a group."""

    panels: np.ndarray  # [panel, pair of columns, lane], but folded
    fold: int
    steps: np.ndarray  # [slot], doubled, where slot = panel * LANES + lane
    norms: np.ndarray  # [slot]
    centre_at: np.ndarray  # [slot]
    group_of: np.ndarray  # [centre]
    drift: np.ndarray  # [centre], in its last move
    group_drift: np.ndarray  # [group]
    panels_per_group: int
    product_error: np.float32


class _Bounds(NamedTuple):
    labels: np.ndarray
    upper: np.ndarray  # [row], on the distance to its own centre
    lower: np.ndarray  # [row // LANES, group, row % LANES], on the distance to the group's other centres


class _Scratch(NamedTuple):
    """Room for one chunk of rows. A score is a lower bound on a squared distance."""

    must_meet: np.ndarray  # [group, row // LANES], one bit a row; the last "group" is any
    picks: np.ndarray  # the rows that must meet one group
    best: np.ndarray  # [row, lane], the least score in any panel
    second: np.ndarray  # [row, lane]
    best_panel: np.ndarray  # [row, lane]


class YinyangSearch:
    """Follows each row's nearest centre as the centres move.

    Each row keeps a lower bound for every group of neighbouring centres (Ding et al. 2015), and meets only
    the groups that might hold a nearer centre. Here the lanes are centres, so that rows need no packing.
    """

    def __init__(self, rows: np.ndarray) -> None:
        self.rows, self.lens = rows, lens_for(rows)
        self.coarse = quantise(rows, self.lens)
        self.labels = np.zeros(len(rows), np.int32)
        self.centres = np.empty((0, rows.shape[1]))

    def assign(self, centres: np.ndarray) -> bool:
        """Bring `labels` up to date. False if some row has no finite distance to any centre."""
        if len(centres) != len(self.centres):
            self._start_over(centres)
        coarse = quantise(read_only(centres), self.lens)
        _aim(coarse, centres, self.centres, self.lens.scale, self.targets)
        cost = 20 + self.targets.panels.size / 80
        if not len(picks := np.concatenate(run_blocks(self._label, len(self.rows), cost, multiple=LANES))):
            return True
        found = settle(self.rows, self.centres, picks)
        with np.errstate(over="ignore"):
            self.labels[picks], self.bounds.upper[picks] = found.target, _upper_bound(found.distance, self.lens.scale)
        return bool(found.distance.max() < np.inf)

    def relabel(self, rows: np.ndarray, labels: Any) -> None:
        self.labels[rows], self.bounds.upper[rows] = labels, np.inf
        self.bounds.lower[rows // LANES, :, rows % LANES] = 0

    def _start_over(self, centres: np.ndarray) -> None:
        count, columns = centres.shape
        self.centres = centres.copy()
        panels = math.ceil(count / LANES)
        per_group = math.ceil(panels / (columns // 2))  # so that bounds take no more room than the int16 rows
        groups = math.ceil(panels / per_group)
        order = _neighbours_together(centres) if len(self.rows) > 64 * count else np.arange(count)
        fold = fold_for(count, LANES)
        self.targets = _Targets(
            aligned((panels, math.ceil(columns / 2 / fold), LANES), np.float32),
            fold,
            np.zeros(panels * LANES, np.float32),
            np.full(panels * LANES, _FAR),
            order,
            np.argsort(order) // (LANES * per_group),
            np.empty(count, np.float32),
            np.empty(groups, np.float32),
            per_group,
            product_error(columns),
        )
        self.targets.panels[:, -1] = 0
        upper = np.full(round_up(len(self.rows), LANES), -np.inf, np.float32)
        upper[: len(self.rows)] = np.inf
        self.bounds = _Bounds(self.labels, upper, np.zeros((len(upper) // LANES, groups, LANES), np.float32))
        self.labels[:] = 0

    def _label(self, start: int, stop: int) -> np.ndarray:
        """Give the rows that are left to `settle`."""
        must_meet = np.empty((len(self.targets.group_drift) + 1, _CHUNK // LANES), np.int64)
        scratch = _Scratch(must_meet, np.empty(_CHUNK, np.uint64), *aligned((3, _CHUNK, LANES), np.float32))
        part, (labels, upper, lower) = slice(start, stop), self.bounds
        bounds = _Bounds(labels[part], upper[start:], lower[start // LANES :])
        left, rows, coarse = np.empty(stop - start, np.int64), self.rows[part], self.coarse[part]
        return left[: _sift(rows, coarse, self.centres, self.lens.scale, self.targets, bounds, scratch, left)] + start


def _upper_bound(distance: Any, scale: float) -> Any:
    return distance * scale * ROUND_UP + NEAREST_SEEN


_upper = inline(_upper_bound)


def _neighbours_together(centres: np.ndarray) -> np.ndarray:
    """An order in which each panel holds centres that lie near each other: halve along the widest direction."""
    order, spans = np.arange(len(centres)), [(0, len(centres))]
    points = np.nan_to_num(centres).clip(-1e100, 1e100)
    for start, stop in spans:
        if stop - start > LANES:
            part = points[order[start:stop]]
            part -= part.mean(axis=0)
            farthest = part[np.einsum("ij,ij->i", part, part).argmax()]
            side = np.sign(np.einsum("ij,j->i", part, farthest))
            order[start:stop] = order[start:stop][
                np.argsort(np.einsum("ij,j->i", part, np.einsum("i,ij->j", side, part)))
            ]
            middle = start + round_up((stop - start) // 2, LANES)
            spans += [(start, middle), (middle, stop)]
    return order


@kernel
def _aim(coarse: np.ndarray, centres: np.ndarray, previous: np.ndarray, scale: float, targets: _Targets) -> None:
    """Fill `targets` for the new centres, and copy them over the previous ones."""
    for group in range(len(targets.group_drift)):
        targets.group_drift[group] = 0
    for slot in range(len(centres)):
        centre = targets.centre_at[slot]
        drift = np.sqrt(squared_distance(centres, centre, previous, centre)) * scale * ROUND_UP + NEAREST_SEEN
        group = targets.group_of[centre]
        targets.drift[centre], targets.group_drift[group] = drift, max(drift, targets.group_drift[group])
        targets.steps[slot], targets.norms[slot] = (
            2 * coarse[centre, STEP],
            coarse[centre, NORM] * _SHRINK - NEAREST_SEEN**2,
        )
        for pair in range(coarse.shape[1] + STEP):
            lane = slot % LANES * targets.fold + (pair & targets.fold - 1)
            targets.panels[slot // LANES, pair >> lowest_bit(targets.fold), lane] = coarse[centre, pair]
        for column in range(centres.shape[1]):
            previous[centre, column] = centres[centre, column]


@kernel
def _sift(
    rows: np.ndarray,
    coarse: np.ndarray,
    centres: np.ndarray,
    scale: float,
    targets: _Targets,
    bounds: _Bounds,
    scratch: _Scratch,
    left: np.ndarray,
) -> int:
    """List in `left` the rows that have too many candidates, or no finite distance, and give their count."""
    count, groups = 0, len(targets.group_drift)
    for chunk in range(0, len(rows), _CHUNK):
        end = min(chunk + _CHUNK, len(rows))
        _loosen_bounds(chunk, end, coarse, targets, bounds, scratch)
        for group in range(groups):
            picks = scratch.picks[: _pick(group, chunk, end, scratch)]
            _meet_group(group, picks, chunk, coarse, targets, bounds, scratch)
        for row in scratch.picks[: _pick(groups, chunk, end, scratch)]:
            place = np.uint64(row - chunk)
            limit = _call_winner(row, place, coarse, targets, bounds, scratch)
            if limit:
                squared = _settle(row, place, limit, rows, centres, targets, bounds, scratch)
                bounds.upper[row], left[count] = _upper(np.sqrt(squared), scale), row
                count += squared == np.inf
    return count


@inline
def _loosen_bounds(
    chunk: int, end: int, coarse: np.ndarray, targets: _Targets, bounds: _Bounds, scratch: _Scratch
) -> None:
    """Allow for the centres' last move, and mark the groups that each row must meet."""
    groups = len(targets.group_drift)
    for row in range(np.uint64(chunk), np.uint64(end)):
        bounds.upper[row] = bounds.upper[row] * ROUND_UP + targets.drift[np.uint32(bounds.labels[row])]
    for first in range(chunk, end, LANES):
        block, place = np.uint64(first) // np.uint64(LANES), np.uint64(first - chunk) // np.uint64(LANES)
        upper, unsure = load(bounds.upper, first), 0
        for group in range(groups):
            lower = load(bounds.lower, (block, group, 0)) * ROUND_DOWN - targets.group_drift[group]
            store(bounds.lower, (block, group, 0), maximum(lower, 0))
            scratch.must_meet[group, place] = overlap = bits(maximum(lower, 0) <= upper)
            unsure |= overlap
        scratch.must_meet[groups, place] = unsure
        while unsure:
            lane = lowest_bit(unsure)
            unsure &= unsure - 1
            own = np.uint32(bounds.labels[np.uint64(first + lane)])
            scratch.must_meet[np.uint64(targets.group_of[own]), place] |= 1 << lane
            store(scratch.best, (first - chunk + lane, 0), full(np.float32, _FAR))
            store(scratch.second, (first - chunk + lane, 0), full(np.float32, _FAR))


@inline
def _pick(group: int, chunk: int, end: int, scratch: _Scratch) -> int:
    """List the rows that must meet the group in `scratch.picks`, and give their count."""
    count = 0
    for first in range(chunk, end, LANES):
        marked = scratch.must_meet[group, np.uint64(first - chunk) // np.uint64(LANES)]
        while marked:
            scratch.picks[np.uint64(count)] = first + lowest_bit(marked)
            marked &= marked - 1
            count += 1
    return count


@inline
def _meet_group(
    group: int, picks: np.ndarray, chunk: int, coarse: np.ndarray, targets: _Targets, bounds: _Bounds, scratch: _Scratch
) -> None:
    """Score the picked rows against the group's centres, and renew their lower bounds on it."""
    opening = group * targets.panels_per_group
    for panel in range(opening, min(opening + targets.panels_per_group, len(targets.panels))):
        steps, norms = load(targets.steps, panel * LANES), load(targets.norms, panel * LANES)
        for first in range(0, len(picks), TILE_ROWS):
            products = folded_products(targets.panels[panel], targets.fold, coarse, picks, first)
            for offset in range(TILE_ROWS):
                if first + offset < len(picks):
                    row = picks[np.uint64(first + offset)]
                    most = (products[offset] + targets.product_error) * (steps * coarse[row, STEP])
                    scores = maximum(norms + coarse[row, NORM] * _SHRINK - most, 0)
                    at = (row - np.uint64(chunk), 0)
                    best = load(scratch.best, at)
                    store(scratch.best_panel, at, where(scores < best, panel, load(scratch.best_panel, at)))
                    store(scratch.second, at, minimum(maximum(scores, best), load(scratch.second, at)))
                    store(scratch.best, at, minimum(scores, best))
                    bound = (row // np.uint64(LANES), np.uint64(group), row % np.uint64(LANES))
                    lower = np.sqrt(least(scores))
                    bounds.lower[bound] = lower if panel == opening else min(lower, bounds.lower[bound])


@inline
def _call_winner(
    row: int, place: int, coarse: np.ndarray, targets: _Targets, bounds: _Bounds, scratch: _Scratch
) -> Any:
    """Label the row and give 0 if its winner is certain. Otherwise give the highest score that could still win."""
    scores = load(scratch.best, (place, 0))
    best = least(scores)
    leading = bits(scores == best)
    lane = lowest_bit(leading)
    slot = np.uint64(np.int64(scratch.best_panel[place, np.uint64(lane)]) * LANES + lane)
    runner_up = least(where(scores == best, load(scratch.second, (place, 0)), scores))
    norms = abs(coarse[row, NORM]) + abs(targets.norms[slot])
    error = targets.product_error * coarse[row, STEP] * targets.steps[slot] + norms * np.float32(1 - _SHRINK)
    limit = (best + np.float32(2) * error) * ROUND_UP + np.float32(4 * NEAREST_SEEN**2)
    if leading & (leading - 1) or not limit < min(runner_up, np.float32(FARTHEST_SEEN**2)):
        return limit
    bounds.labels[row] = winner = targets.centre_at[slot]
    bounds.upper[row] = np.sqrt(limit)
    group = np.uint64(targets.group_of[np.uint64(winner)])
    bounds.lower[row // np.uint64(LANES), group, row % np.uint64(LANES)] = np.sqrt(runner_up)
    return _ZERO


@inline
def _settle(
    row: int,
    place: int,
    limit: float,
    rows: np.ndarray,
    centres: np.ndarray,
    targets: _Targets,
    bounds: _Bounds,
    scratch: _Scratch,
) -> float:
    """Label the row in float64, among the centres whose scores are within `limit`. Give its squared distance.

    That is infinite if they are so many that the tile would sooner measure all the centres.
    """
    winner, best = np.int64(0), np.inf
    lanes = bits(load(scratch.best, (place, 0)) <= limit)
    close = where(load(scratch.best, (place, 0)) <= limit, full(np.float32, 1), 0)
    if total(where(load(scratch.second, (place, 0)) <= limit, len(targets.panels), close)) > 4 + len(centres) / 8:
        return best
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        # Only a lane's best panel is known, so if its second is close too, try every panel.
        alone = scratch.second[place, lane] > limit
        first = np.int64(scratch.best_panel[place, lane]) * LANES + lane if alone else lane
        for slot in range(first, min(first + 1, len(centres)) if alone else len(centres), LANES):
            winner, best = closer(rows, row, centres, targets.centre_at[slot], winner, best)
    bounds.labels[row] = winner
    return best
