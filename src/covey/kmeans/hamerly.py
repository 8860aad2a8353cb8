"""Nearest centres by Hamerly's bound, a float32 or int16 filter, and float64 for close calls."""

from typing import Any, NamedTuple

import numpy as np

from covey.compute.checks import read_only
from covey.compute.jit import inline, kernel
from covey.compute.lens import FARTHEST_SEEN, NEAREST_SEEN, ROUND_DOWN, ROUND_UP, Lens, lens_for, pack_seen
from covey.compute.panels import pack, prefetch_row
from covey.compute.quantised import NORM, STEP, quantise, relative_error
from covey.compute.simd import (
    LANES,
    aligned,
    bits,
    full,
    load,
    lowest_bit,
    maximum,
    minimum,
    prefetch,
    reinterpret,
    round_up,
    sqrt,
    store,
    where,
)
from covey.compute.threads import run_blocks
from covey.compute.tile import PAIRED_PRODUCT, PRODUCT, TILE_ROWS, tile
from covey.kmeans.close_calls import settle

_CHUNK = 2048  # rows sifted at a time

_HORIZON = FARTHEST_SEEN / 2  # a row within it is at least this far from any centre that cannot be seen
_CLIP = 1e5 * FARTHEST_SEEN


class _Targets(NamedTuple):
    """The centres as the filter meets them."""

    doubled: np.ndarray  # -2 times each centre, seen through the lens
    coarse: np.ndarray  # used instead when the rows are coarse
    norms: np.ndarray  # squared, and shrunk by `rounding`
    erosion: np.ndarray  # how much slack the last move of the centres cost each cluster's rows
    largest_norm: np.ndarray  # one value
    rounding: float  # the filter errs by at most this share of the two squared norms
    index_mask: int  # the low bits of a score, which carry the centre's number


class HamerlySearch:
    """Follows each row's nearest centre as the centres move.

    A row's *slack* is a lower bound on how much farther its second-nearest centre is than its nearest
    (Hamerly 2010, with his two bounds kept as their difference). Only rows that run out of it are looked at.
    """

    def __init__(self, rows: np.ndarray, coarse: bool) -> None:
        self.rows, self.lens = rows, lens_for(rows)
        self.coarse = quantise(rows, self.lens) if coarse else None
        self.labels = np.zeros(len(rows), np.int32)
        self.slack = np.zeros(len(rows), np.float32)
        self.centres = np.empty((0, rows.shape[1]))

    def assign(self, centres: np.ndarray) -> bool:
        """Bring `labels` up to date. False if some row has no finite distance to any centre."""
        count = len(centres)
        if count != len(self.centres):
            self._start_over(centres)
        _aim(centres, self.centres, self.lens, self.targets)
        if self.coarse is not None:
            self.targets.coarse[:count] = quantise(read_only(centres), self.lens)
        if not len(picks := np.concatenate(run_blocks(self._label, len(self.rows), self.cost))):
            return True
        found = settle(self.rows, self.centres, picks)
        self.labels[picks] = found.target
        _record_slack(picks, found.distance, found.runner_up, self.lens.scale, self.slack)
        return bool(found.distance.max() < np.inf)

    def relabel(self, rows: np.ndarray, labels: Any) -> None:
        self.labels[rows], self.slack[rows] = labels, 0

    def _start_over(self, centres: np.ndarray) -> None:
        count, columns = centres.shape
        if len(self.centres):
            self.labels[:], self.slack[:] = 0, 0
        self.centres = centres.copy()
        padded = round_up(count, TILE_ROWS)
        self.cost = 2 + (count + 16) * (columns + 6) / 200 + (columns / 3 if self.coarse is None else 0)  # with packing
        self.targets = _Targets(
            np.zeros((padded, columns), np.float32),
            np.zeros((padded, 0 if self.coarse is None else self.coarse.shape[1]), np.float32),
            np.full(padded, 1e37, np.float32),
            np.empty(count, np.float32),
            np.empty(1, np.float32),
            (3 * columns + 12) * 2.0**-24 if self.coarse is None else relative_error(columns),
            2 ** (padded - 1).bit_length() - 1,
        )

    def _label(self, start: int, stop: int) -> np.ndarray:
        """Give the rows that are too close to call."""
        rows, lens = (self.rows, self.lens) if self.coarse is None else (self.coarse, None)
        kind = lens, None if lens else True
        scratch = aligned((rows.shape[1] + 2, LANES), np.float32)
        picks = np.empty(stop - start + 1, np.int64)
        count = _sift(start, stop, rows, *kind, self.targets, self.labels, self.slack, scratch[2:], scratch[:2], picks)
        return picks[:count].copy()


@kernel
def _aim(centres: np.ndarray, previous: np.ndarray, lens: Lens, targets: _Targets) -> None:
    """Fill `targets` for the new centres, and copy them over the previous ones."""
    farthest = second_farthest = targets.largest_norm[0] = 0.0
    for centre in range(len(centres)):
        norm = moved = 0.0
        for column in range(centres.shape[1]):
            value = centres[centre, column]
            step = (value - previous[centre, column]) * lens.scale
            seen = min(max((value - lens.origin[column]) * lens.scale, -_CLIP), _CLIP)
            previous[centre, column] = value
            targets.doubled[centre, column] = -2 * seen
            norm += seen * seen
            moved += step * step
        targets.norms[centre] = norm * (1 - targets.rounding) - NEAREST_SEEN**2
        targets.largest_norm[0] = max(targets.largest_norm[0], norm * ROUND_UP)
        targets.erosion[centre] = np.sqrt(moved) / ROUND_DOWN + NEAREST_SEEN
        drift = np.float64(targets.erosion[centre])
        second_farthest = max(second_farthest, min(drift, farthest))
        farthest = max(farthest, drift)
    for centre in range(len(centres)):
        targets.erosion[centre] += second_farthest if targets.erosion[centre] == farthest else farthest


@kernel
def _sift(
    start: int,
    stop: int,
    rows: np.ndarray,
    lens: Lens | None,
    coarse: bool | None,
    targets: _Targets,
    labels: np.ndarray,
    slack: np.ndarray,
    panel: np.ndarray,
    found: np.ndarray,
    picks: np.ndarray,
) -> int:
    """Label the rows whose slack has run out. Those too close to call end at the front of `picks`: give their count.

    Either `lens` or `coarse` is None, since Numba drops a branch only when it tests an argument that is.
    """
    doubtful = 0
    for chunk in range(start, stop, _CHUNK):
        end = doubtful
        for row in range(np.uint64(chunk), np.uint64(min(chunk + _CHUNK, stop))):
            left = slack[row] * ROUND_DOWN - targets.erosion[np.uint32(labels[row])]
            slack[row] = left
            picks[np.uint64(end)] = row
            end += not left > 0
        waiting = picks[:end]
        for first in range(doubtful, end, LANES):
            if rows.strides[0] > 16:
                for ahead in range(first + LANES, min(first + 2 * LANES, end)):
                    prefetch_row(rows, picks[np.uint64(ahead)])
            else:  # four such rows share a cache line, and are soon done
                for ahead in range(first + 3 * LANES, min(first + 4 * LANES, end), 4):
                    prefetch(rows, (picks[np.uint64(ahead)], 0))
            if coarse is not None:
                pack(rows, waiting, first, panel)
                norms = load(panel, (len(panel) + NORM, 0))
            if lens is not None:
                norms = pack_seen(rows, waiting, first, lens, panel)
            winners, margins = _two_nearest(panel, norms, lens, coarse, targets)
            store(found, (0, 0), winners)
            store(found, (1, 0), margins)
            count = min(LANES, end - first)
            for lane in range(count):
                picked = np.uint64(picks[np.uint64(first + lane)])
                labels[picked], slack[picked] = found[0, lane], found[1, lane]
            close = bits(margins <= 0) & (1 << count) - 1
            while close:
                picks[doubtful] = picks[first + lowest_bit(close)]
                close &= close - 1
                doubtful += 1
    return doubtful


@inline
def _two_nearest(panel: np.ndarray, norms: Any, lens: Lens | None, coarse: bool | None, targets: _Targets) -> Any:
    """Each lane's likely nearest centre, and a slack that is positive only when that is certain.

    A score is a lower bound on a squared distance. Read as integers, scores keep their order and can carry
    the centre's number in their low bits, so that plain minima find it.
    """
    mask, shrunk = targets.index_mask, norms * (1 - targets.rounding)
    best = second = reinterpret(full(np.float32, np.inf), np.int32)
    number = full(np.int32, 0)
    if coarse is not None:
        steps = load(panel, (len(panel) + STEP, 0))
    for first in range(0, len(targets.norms), TILE_ROWS):
        if coarse is not None:
            products = tile(panel[:STEP], targets.coarse, None, first, PAIRED_PRODUCT)
        if lens is not None:
            products = tile(panel, targets.doubled, None, first, PRODUCT)
        for offset in range(TILE_ROWS):
            centre, product = np.uint64(first + offset), products[offset]
            if coarse is not None:
                product = product * steps * (np.float32(-2) * targets.coarse[centre, STEP])
            score = product + (shrunk + targets.norms[centre])
            key = reinterpret(score, np.int32) & ~mask | number
            second = minimum(maximum(key, best), second)
            best = minimum(key, best)
            number += 1
    least = maximum(reinterpret(best | mask, np.float32), 0) + 2 * NEAREST_SEEN**2
    # The winner's squared norm is also at most twice the row's plus twice their squared distance.
    error = (norms + minimum(norms * 2 + least * 3, targets.largest_norm[0])) * (2.2 * targets.rounding)
    upper = sqrt(least + error) * ROUND_UP
    lower = minimum(sqrt(maximum(reinterpret(second & ~mask, np.float32), 0)) * ROUND_DOWN, _HORIZON)
    certain = (upper < lower) & (norms < _HORIZON**2) & (full(np.float32, 0) <= norms)
    return best & mask, where(certain, lower - upper, 0)


@kernel
def _record_slack(rows: np.ndarray, best: np.ndarray, second: np.ndarray, scale: float, slack: np.ndarray) -> None:
    for place in range(len(rows)):
        slack[rows[place]] = min(second[place] * scale, FARTHEST_SEEN) * ROUND_DOWN - best[place] * scale
