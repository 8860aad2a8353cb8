"""Square matrices of dissimilarities: symmetric, padded to whole vectors, and infinite on the diagonal and padding."""

from typing import Any, NamedTuple

import numpy as np

from covey.compute.checks import read_only, require_memory, safe_exponent
from covey.compute.jit import inline, kernel
from covey.compute.metrics import Metric, finish, lifted_to_zero, metric_tile
from covey.compute.panels import GATHERED, gather, locate, pack
from covey.compute.simd import DOUBLE_LANES, aligned, full, load, maximum, round_up, store
from covey.compute.threads import run_blocks
from covey.compute.tile import TILE_ROWS


class Groups(NamedTuple):
    """Rows listed cluster by cluster."""

    rows: np.ndarray
    shares: np.ndarray  # each row's, in its cluster
    labels: np.ndarray
    starts: np.ndarray  # of each cluster, and then the end

    @classmethod
    def of(cls, rows: np.ndarray, shares: np.ndarray, sizes: np.ndarray) -> Groups:
        return cls(read_only(rows), shares, np.arange(len(sizes)).repeat(sizes), np.concatenate([[0], sizes.cumsum()]))


def square_of_groups(groups: Groups, metric: Metric, greatest: bool) -> np.ndarray:
    """The mean or the greatest distance between the rows of each two clusters, in one pass over the pairs of rows."""
    (count, columns), matrix = groups.rows.shape, _new_square(len(groups.starts) - 1)

    def fill(start: int, stop: int) -> None:
        scratch = aligned((columns + 2 * DOUBLE_LANES, DOUBLE_LANES), np.float64)
        start, stop = groups.starts[groups.starts.searchsorted([start, stop])].tolist()
        _fill_upper(groups, start, stop, metric, greatest, scratch, matrix)

    run_blocks(fill, count, count * (columns + 16) / 32, step="distances")
    return _mirrored(matrix, len(groups.starts) - 1)


def square_of_distances(distances: np.ndarray, count: int, squared: bool) -> tuple[np.ndarray, int]:
    """From a condensed matrix, or the upper half of a square one. Distances are divided by 2 to the power given."""
    matrix, rows, flat = _new_square(count), np.arange(count), read_only(distances.reshape(-1))
    starts = rows * (count + 1) + 1 if distances.ndim == 2 else rows * (2 * count - 1 - rows) // 2

    def copy(exponent: int) -> float:
        scale = np.ldexp(1.0, -exponent)
        return max(run_blocks(lambda *block: _copy_upper(*block, flat, starts, scale, squared, matrix), count, count))

    if (largest := copy(0)) == np.inf:
        flat = lifted_to_zero(flat)
        largest = copy(0)
    if largest == np.inf:
        place = int(((flat >= 0) & (flat < np.inf)).argmin())
        row = place // count if distances.ndim == 2 else starts.searchsorted(place, "right") - 1
        between = f"rows {row} and {row + 1 + place - starts[row]}"
        raise ValueError(f"Distances must be finite and not negative, but that between {between} is {flat[place]}")
    if exponent := max(safe_exponent(largest), -1000):
        copy(exponent)
    return _mirrored(matrix, count), exponent


def _new_square(count: int) -> np.ndarray:
    side = round_up(count, DOUBLE_LANES)
    require_memory(8 * side**2, f"A {count:,} x {count:,} matrix")
    return aligned((side, side), np.float64)


def _mirrored(matrix: np.ndarray, count: int) -> np.ndarray:
    run_blocks(lambda start, stop: _mirror(matrix, start, stop, count), len(matrix), count, multiple=DOUBLE_LANES)
    return matrix


@kernel
def _copy_upper(
    start: int, stop: int, flat: np.ndarray, starts: np.ndarray, scale: float, squared: bool, matrix: np.ndarray
) -> float:
    """Give the largest distance, or infinity if any is negative or NaN."""
    largest: Any = 0  # the bits of floats that are not negative rank as the floats do
    for row in range(start, stop):
        source, target = flat[starts[row] :], matrix[row, row + 1 :]
        for place in range(np.uint64(len(starts) - 1 - row)):
            value = np.float64(source[place])
            largest = max(largest, np.float64(abs(value) if value >= 0 else np.inf).view(np.int64))
            target[place] = (value * scale) ** 2 if squared else value * scale
    return np.int64(largest).view(np.float64)


@kernel
def _mirror(matrix: np.ndarray, start: int, stop: int, count: int) -> None:
    """Complete these rows from the upper half."""
    for first in range(0, stop, DOUBLE_LANES):
        sources = locate(matrix, None, first, matrix)
        for column in range(max(start, first + DOUBLE_LANES), stop, GATHERED):
            values = gather(sources, column, len(matrix))
            for offset in range(GATHERED):
                store(matrix, (column + offset, first), values[offset])
    for row in range(start, stop):
        for column in range(row - row % DOUBLE_LANES, row):
            matrix[row, column] = matrix[column, row]
        matrix[row, row] = np.inf
    for row in range(start, stop):
        for column in range(count, len(matrix)):
            matrix[row, column] = np.inf


@inline
def combined(one: Any, other: Any, greatest: bool) -> Any:
    return maximum(one, other) if greatest else one + other


@kernel
def _fill_upper(
    groups: Groups, start: int, stop: int, metric: Metric, greatest: bool, scratch: np.ndarray, matrix: np.ndarray
) -> None:
    """A panel of rows meets a vector's worth of later clusters. Transposed, the results add to the rows' clusters."""
    lanes, clusters = DOUBLE_LANES, len(groups.starts) - 1
    by_cluster, by_row, panel = scratch[:lanes], scratch[lanes : 2 * lanes], scratch[2 * lanes :]
    for first in range(start, stop, lanes):
        pack(groups.rows, None, first, panel)
        later = groups.labels[first] + 1
        for block in range(later - later % lanes, clusters, lanes):
            rows = groups.starts[max(block, later)], groups.starts[min(block + lanes, clusters)]
            _meet_clusters(panel, groups, rows[0], rows[1], metric, greatest, by_cluster)
            pack(by_cluster, None, 0, by_row)
            for row in range(first, min(first + lanes, stop)):
                label = groups.labels[row]
                values = load(by_row, (row - first, 0)) * (1.0 if greatest else groups.shares[row])
                if row > groups.starts[label]:
                    values = combined(values, load(matrix, (label, block)), greatest)
                store(matrix, (label, block), values)


@inline
def _meet_clusters(
    panel: np.ndarray, groups: Groups, start: int, stop: int, metric: Metric, greatest: bool, results: np.ndarray
) -> None:
    running, previous = full(np.float64, 0), -1
    for first in range(start, stop, TILE_ROWS):
        values = metric_tile(panel, groups.rows, first, metric)
        for offset in range(TILE_ROWS):
            if first + offset < stop:
                row = np.uint64(first + offset)
                label, share = groups.labels[row], 1.0 if greatest else groups.shares[row]
                running = combined(
                    running * np.float64(label == previous), finish(values[offset], metric) * share, greatest
                )
                store(results, (label & (DOUBLE_LANES - 1), 0), running)
                previous = label
