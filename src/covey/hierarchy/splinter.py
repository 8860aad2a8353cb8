"""DIANA's kernels (Macnaughton-Smith et al. 1964). Cluster c holds ``rows[bounds[c]:bounds[c + 1]]``."""

from typing import NamedTuple

import numpy as np

from covey.compute.jit import inline, kernel
from covey.compute.metrics import Metric, finish, metric_row, metric_tile
from covey.compute.panels import pack
from covey.compute.simd import (
    DOUBLE_LANES,
    bits,
    full,
    lane_numbers,
    least,
    load,
    lowest_bit,
    maximum,
    store,
    store_some,
    where,
)
from covey.compute.tile import TILE_ROWS

GIVEN = Metric(-1)  # the values are a square matrix of distances
UNSTARTED, DONE = -1, -2
_TIE = 2.0**-43  # gains this close, as a share of the mean distance, differ only by rounding


class Groups(NamedTuple):
    """The splinter groups as they grow. Arrays by place have room for a vector beyond the end."""

    sums: np.ndarray  # [place], of distances within the cluster; minus infinity once in the group
    near: np.ndarray  # [place], the sum of distances to the group
    movers: np.ndarray  # [cluster], the member that joins next, or UNSTARTED or DONE
    sizes: np.ndarray  # [cluster], of the group


@kernel
def survey(
    start: int,
    stop: int,
    values: np.ndarray,
    metric: Metric,
    rows: np.ndarray,
    bounds: np.ndarray,
    picks: np.ndarray,
    owners: np.ndarray,
    panel: np.ndarray,
    found: np.ndarray,
) -> None:
    """The sum and the largest of each picked row's distances within the cluster that owns it."""
    while start < stop:
        members, count = rows[bounds[owners[start]] : bounds[owners[start] + 1]], 1
        if metric.term == GIVEN.term:
            whole = farthest = 0.0
            for member in members:
                distance = np.float64(values[picks[start], member])
                whole, farthest = whole + distance, max(farthest, distance)
            found[0, start], found[1, start] = whole, farthest
        else:
            while count < min(DOUBLE_LANES, stop - start) and owners[start + count] == owners[start]:
                count += 1
            pack(values, picks, start, panel)
            sums = reach = full(np.float64, 0)
            for first in range(0, len(members), TILE_ROWS):
                tile = metric_tile(panel, values, first, metric, members)
                for offset in range(TILE_ROWS):
                    if first + offset < len(members):
                        sums, reach = sums + finish(tile[offset], metric), maximum(tile[offset], reach)
            store_some(found, (0, start), sums, count)
            store_some(found, (1, start), finish(reach, metric), count)
        start += count


@kernel
def splinter(
    values: np.ndarray,
    metric: Metric,
    rows: np.ndarray,
    bounds: np.ndarray,
    groups: Groups,
    pairs: float,
    panels: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Grow each cluster's group until it is done, or until so many `pairs` have been measured.

    The row farthest on average from the others starts the group. Then the row joins whose mean distance to the rest
    most exceeds its mean distance to the group, while any does.
    """
    for cluster in range(len(groups.movers)):
        mover, opening = groups.movers[cluster], bounds[cluster]
        if mover == DONE or pairs <= 0:
            continue
        members, sums, near = rows[opening : bounds[cluster + 1]], groups.sums[opening:], groups.near[opening:]
        largest = 0.0
        for member in range(len(members)):
            largest = max(largest, sums[member])
        tie = _TIE * largest / len(members)
        if mover == UNSTARTED:
            mover = _first_reaching(sums, largest * (1 - _TIE))
        for first in range(0, len(members), DOUBLE_LANES):
            pack(values, members, first, panels[first // DOUBLE_LANES])
        while mover != DONE and pairs > 0:
            sums[mover] = -np.inf
            groups.sizes[cluster] += 1
            _measure(values, metric, members, members[mover], panels, gains)
            best = _weigh(sums, near, len(members), groups.sizes[cluster], gains)
            mover = _first_reaching(gains, best - tie) if best > tie else DONE
            pairs -= len(members)
        groups.movers[cluster] = mover


@inline
def _measure(
    values: np.ndarray, metric: Metric, members: np.ndarray, row: int, panels: np.ndarray, distances: np.ndarray
) -> None:
    if metric.term == GIVEN.term:
        for member in range(len(members)):
            distances[member] = values[row, members[member]]
    else:
        for first in range(0, len(members), DOUBLE_LANES):
            store(distances, first, finish(metric_row(panels[first // DOUBLE_LANES], values, row, metric)[0], metric))


@inline
def _weigh(sums: np.ndarray, near: np.ndarray, count: int, size: int, gains: np.ndarray) -> float:
    """`gains` holds the distances to the group's newest row. Turn them into what joining gains, and give the best."""
    best, others = full(np.float64, 0), count - size - 1
    per_other, per_member = 1 / others if others else 0.0, 1 / size
    for first in range(0, count, DOUBLE_LANES):
        to_group = load(near, first) + load(gains, first)
        store_some(near, first, to_group, count - first)
        gain = (load(sums, first) - to_group) * per_other - to_group * per_member
        gain = where(lane_numbers(np.float64) < count - first, gain, 0)
        store(gains, first, gain)
        best = maximum(gain, best)
    return -least(best * -1)


@inline
def _first_reaching(values: np.ndarray, floor: float) -> int:
    """Some value does."""
    first = 0
    while not bits(floor <= load(values, first)):
        first += DOUBLE_LANES
    return first + lowest_bit(bits(floor <= load(values, first)))
