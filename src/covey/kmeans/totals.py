"""Each cluster's weighted sum of rows, kept up to date from only the rows that move."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from covey.compute.jit import inline, kernel
from covey.compute.metrics import two_sum
from covey.compute.panels import prefetch_row
from covey.compute.rows import is_sparse
from covey.compute.simd import (
    DOUBLE_LANES,
    LANES,
    aligned,
    bits,
    fma,
    full,
    lane_numbers,
    least,
    load,
    load_padded,
    lowest_bit,
    minimum,
    prefetch,
    round_up,
    store,
    store_some,
    where,
)
from covey.compute.sparse import Csr, as_csr
from covey.compute.threads import run_blocks

_CHUNK = 16384  # rows compared at a time
_AHEAD = 16  # rows fetched before they are needed
_SAFE_FALL = 2.0**40  # a sum that has fallen further than this from its peak may have lost its low bits


class _Ledger(NamedTuple):
    """Rows are counted in a fixed number of parts, so that the threads that share them out cannot change a sum."""

    counted: np.ndarray  # [row], the cluster in which it is counted
    sums: np.ndarray  # [part, cluster, value or error, column]; the weight follows the last column
    sizes: np.ndarray  # [part, cluster], in rows that have any weight
    moved: np.ndarray  # [part], the weight that the last update moved
    part_rows: int
    columns: int


class Sums(NamedTuple):
    """Totals apart from their rows, which can travel and be added to those of other rows."""

    values: np.ndarray  # [cluster, column], and then a column of weights
    errors: np.ndarray  # what rounding took from the values
    sizes: np.ndarray

    def plus(self, other: Sums) -> Sums:
        add = two_sum.py_func  # type: ignore[attr-defined]
        values, errors = add(self.values, self.errors + other.errors, other.values)
        return Sums(values, errors, self.sizes + other.sizes)

    @property
    def cluster_weights(self) -> np.ndarray:
        return self.values[:, -1] + self.errors[:, -1]

    def means(self, centres: np.ndarray) -> np.ndarray:
        """The mean of each cluster. An empty one keeps its centre."""
        count, columns = centres.shape
        padded = np.arange(round_up(columns + 1, DOUBLE_LANES)).clip(max=columns)
        sums, means = np.stack([self.values, self.errors], axis=1).take(padded, axis=2), centres.copy()
        _divide(0, count, sums[None], self.sizes.copy(), np.zeros((count, 2)), means)
        return means


class Totals:
    """Sums carry their own rounding errors (double-double), so that rows can come and go without a trace.

    Means are therefore correctly rounded, whatever the order of the moves.
    """

    movers: int  # rows that moved in the last update

    def __init__(self, rows: Any, weights: np.ndarray, clusters: int) -> None:
        self.dense = None if is_sparse(rows) else rows
        self.sparse = as_csr(rows) if is_sparse(rows) else None
        self.weights, self.columns = weights, rows.shape[1]
        count, self.row_size = rows.shape[0], rows.size / rows.shape[0]  # a sparse matrix counts its non-zeros
        parts = min(
            16, 2 ** min(count // 8192 + rows.size // 2**19, rows.size // (96 * clusters * rows.shape[1])).bit_length()
        )
        width = round_up(rows.shape[1] + 1, DOUBLE_LANES)
        self.ledger = _Ledger(
            np.empty(count, np.int32),
            aligned((parts, clusters, 2, width), np.float64),
            np.empty((parts, clusters), np.int64),
            np.empty(parts),
            -(-count // parts),
            self.columns,
        )
        self.peaks = np.empty((clusters, 2))
        self.sizes = np.empty(clusters, np.int64)
        self._clear()

    def update(self, labels: np.ndarray) -> float:
        """Follow the new labels, and give the weight of the rows that moved."""

        def move(start: int, stop: int) -> int:
            picks = np.empty(_CHUNK, np.uint64)
            return _move(start, stop, self.dense, self.sparse, self.weights, labels, self.ledger, picks)

        parts = len(self.ledger.moved)
        cost = len(labels) / 4 + self.movers * (20 + self.row_size / 2)  # about as many will move as last did
        self.movers = sum(run_blocks(move, parts, cost / parts))
        np.add.reduce(self.ledger.sizes, out=self.sizes)
        return sum(self.ledger.moved.tolist())

    @property
    def cluster_weights(self) -> np.ndarray:
        return self.ledger.sums[..., self.columns].sum(axis=2).sum(axis=0)

    def means(self, centres: np.ndarray) -> np.ndarray:
        """The mean of each cluster. An empty one keeps its centre."""
        means, empty = np.empty(centres.shape), self.sizes == 0
        means[empty] = centres[empty]

        def divide(start: int, stop: int) -> bool:
            return _divide(start, stop, self.ledger.sums, self.sizes, self.peaks, means)

        while not all(run_blocks(divide, len(means), centres.shape[1] * len(self.ledger.moved))):
            labels = self.ledger.counted.copy()
            self._clear()
            self.update(labels)
        return means

    def sums(self) -> Sums:
        """Without padding, whose width depends on the CPU."""
        self.means(np.zeros((len(self.sizes), self.columns)))  # counts afresh if low bits were lost
        parts = zip(self.ledger.sums[..., : self.columns + 1].copy(), self.ledger.sizes.copy(), strict=True)
        return reduce(Sums.plus, (Sums(sums[:, 0], sums[:, 1], sizes) for sums, sizes in parts))

    def _clear(self) -> None:
        self.movers = len(self.weights)
        self.ledger.counted[:], self.ledger.sums[:], self.ledger.sizes[:], self.peaks[:] = -1, 0, 0, 0


def cluster_means(rows: Any, weights: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """The weighted mean of the rows with each label below `count`; zeros where there are none."""
    totals = Totals(rows, weights, count)
    totals.update(labels.astype(np.int32))
    return totals.means(np.zeros((count, rows.shape[1])))


@kernel
def _move(
    start: int,
    stop: int,
    dense: np.ndarray | None,
    sparse: Csr | None,
    weights: np.ndarray,
    labels: np.ndarray,
    ledger: _Ledger,
    picks: np.ndarray,
) -> int:
    """Take the moved rows of these parts out of their old clusters, and into their new ones. Give their count."""
    movers = 0
    for part in range(start, stop):
        moved, end = 0.0, min((part + 1) * ledger.part_rows, len(labels))
        for chunk in range(part * ledger.part_rows, end, _CHUNK):
            count = _pick_moved(chunk, min(chunk + _CHUNK, end), labels, ledger.counted, picks)
            movers += count
            for place in range(-_AHEAD, count):
                if place + _AHEAD < count:
                    coming = picks[np.uint64(place + _AHEAD)]
                    prefetch(weights, coming)
                    if dense is not None:
                        prefetch_row(dense, coming)
                if place < 0:
                    continue
                row, following = picks[np.uint64(place)], picks[np.uint64(min(place + 2, count - 1))]
                for sign in range(-1, 2, 2):
                    cluster = labels[row] if sign > 0 else ledger.counted[row]
                    if cluster >= 0 and weights[row]:
                        ledger.sizes[part, np.uint32(cluster)] += sign
                        if dense is not None:
                            _add_row(dense, row, following, sign * weights[row], ledger.sums, part, np.uint32(cluster))
                        if sparse is not None:
                            _add_weight(sign * weights[row], ledger.sums[part, cluster], ledger.columns)
                            _add_sparse_row(sparse, row, sign * weights[row], ledger.sums[part, cluster])
                ledger.counted[row] = labels[row]
                moved += weights[row]
        ledger.moved[part] = moved
    return movers


@inline
def _pick_moved(start: int, stop: int, labels: np.ndarray, counted: np.ndarray, picks: np.ndarray) -> int:
    count, whole = 0, stop - (stop - start) % LANES
    for first in range(start, whole, LANES):
        moved = bits(load(labels, first) == load(counted, first)) ^ (1 << LANES) - 1
        while moved:
            picks[np.uint64(count)] = first + lowest_bit(moved)
            moved &= moved - 1
            count += 1
    for row in range(whole, stop):
        picks[count] = row
        count += labels[row] != counted[row]
    return count


@inline
def _add_row(
    rows: np.ndarray, row: int, following: int, weight: float, sums: np.ndarray, part: int, cluster: int
) -> None:
    if rows.shape[1] % DOUBLE_LANES == 0:  # otherwise the row's padding of ones counts the weight
        _add_weight(weight, sums[part, cluster], rows.shape[1])
    for column in range(0, rows.shape[1], DOUBLE_LANES):
        for half in 0, DOUBLE_LANES // 2:  # the CPU does not look ahead of masked loads
            prefetch(rows, (following, min(column + half, rows.shape[1] - 1)))
        values = load_padded(rows, (row, column), 1)
        terms = values * weight
        errors = load(sums, (part, cluster, 1, column)) + fma(values, full(np.float64, weight), terms * -1)
        totals, errors = two_sum(load(sums, (part, cluster, 0, column)), errors, terms)
        store(sums, (part, cluster, 0, column), totals)
        store(sums, (part, cluster, 1, column), errors)


@inline
def _add_weight(weight: float, sums: np.ndarray, columns: int) -> None:
    at = np.uint64(columns)
    sums[0, at], sums[1, at] = two_sum(sums[0, at], sums[1, at], weight)


@inline
def _add_sparse_row(rows: Csr, row: int, weight: float, sums: np.ndarray) -> None:
    for place in range(rows.starts[row], rows.starts[np.int64(row) + 1]):
        column, term = np.uint64(rows.columns[place]), rows.values[place] * weight
        error = sums[1, column] + fma(rows.values[place], weight, -term)
        sums[0, column], sums[1, column] = two_sum(sums[0, column], error, term)


@inline
def _sum_parts(sums: np.ndarray, cluster: int, column: int) -> tuple[Any, Any]:
    totals = errors = full(np.float64, 0)
    for part in range(len(sums)):
        errors += load(sums, (part, cluster, 1, column))
        totals, errors = two_sum(totals, errors, load(sums, (part, cluster, 0, column)))
    return totals, errors


@kernel
def _divide(start: int, stop: int, sums: np.ndarray, sizes: np.ndarray, peaks: np.ndarray, means: np.ndarray) -> bool:
    """False if a huge row or weight has passed through some cluster, whose sums must then be counted afresh."""
    columns = means.shape[1]
    for cluster in range(start, stop):
        if sizes[cluster]:
            totals, errors = _sum_parts(sums, cluster, sums.shape[3] - DOUBLE_LANES)
            weight, weight_error = totals[columns % DOUBLE_LANES], errors[columns % DOUBLE_LANES]
            inverse, lowest = 1 / (weight + weight_error), full(np.float64, 0)
            for column in range(0, columns, DOUBLE_LANES):
                totals, errors = _sum_parts(sums, cluster, column)
                rounded = totals + errors
                guess = rounded * inverse
                guess += (fma(guess, full(np.float64, -weight), totals) + errors - guess * weight_error) * inverse
                rounded = where(lane_numbers(np.float64) < columns - column, rounded, 0)
                lowest = minimum(minimum(rounded, rounded * -1), lowest)
                store_some(means, (cluster, column), guess, columns - column)
            for which, size in enumerate((-least(lowest), weight + weight_error)):
                peaks[cluster, which] = max(peaks[cluster, which], size)
                if peaks[cluster, which] > _SAFE_FALL * size:
                    return False
    return True
