"""Clusters of rows in linear memory, and the exact dissimilarity of any two."""

from typing import NamedTuple

import numpy as np

from covey.compute.jit import inline
from covey.compute.metrics import Metric, finish, metric_tile
from covey.compute.panels import pack
from covey.compute.simd import DOUBLE_LANES, aligned, full, least, load, load_padded, total
from covey.compute.tile import SQUARED_DIFFERENCE, TILE_ROWS
from covey.hierarchy.methods import GREATEST, MEAN, Method, shares
from covey.hierarchy.squares import combined


class Members(NamedTuple):
    """Each cluster's rows form a ring."""

    rows: np.ndarray
    following: np.ndarray
    shares: np.ndarray  # each row's, in its cluster's mean


class Clusters(NamedTuple):
    """A centre is one of the cluster's rows plus an offset, so that its rounding is small beside the cluster."""

    names: np.ndarray  # the number of that row
    anchors: np.ndarray
    offsets: np.ndarray
    masses: np.ndarray
    spreads: np.ndarray  # the mean squared distance to the centre


class Scratch(NamedTuple):
    picks: np.ndarray  # the rows of two clusters
    panel: np.ndarray
    lane_shares: np.ndarray
    tiles: np.ndarray  # how many have been computed

    @classmethod
    def fitting(cls, rows: np.ndarray) -> Scratch:
        panel = aligned((rows.shape[1], DOUBLE_LANES), np.float64)
        return cls(np.empty(len(rows), np.int64), panel, np.empty(DOUBLE_LANES), np.zeros(1, np.int64))


def needs_rows(method: Method, metric: Metric) -> bool:
    """Whether a dissimilarity takes every pair of rows, or follows from centres and spreads."""
    return not (method.combine == MEAN and metric.term == SQUARED_DIFFERENCE and not metric.root)


uses_rows = inline(needs_rows)


@inline
def squared_gap(clusters: Clusters, one: int, other: int) -> float:
    squares = full(np.float64, 0)
    for column in range(0, clusters.anchors.shape[1], DOUBLE_LANES):
        gaps = load_padded(clusters.anchors, (one, column), 0) - load_padded(clusters.anchors, (other, column), 0)
        gaps += load_padded(clusters.offsets, (one, column), 0) - load_padded(clusters.offsets, (other, column), 0)
        squares += gaps * gaps
    return total(squares)


@inline
def between_centres(clusters: Clusters, method: Method, one: int, other: int) -> float:
    gap = squared_gap(clusters, one, other)
    if method.ward:
        return gap / (1 / clusters.masses[one] + 1 / clusters.masses[other])
    return gap if method.of_centres else gap + (clusters.spreads[one] + clusters.spreads[other])


@inline
def list_rows(members: Members, name: int, picks: np.ndarray, start: int) -> int:
    """Put the rows of the named row's cluster in `picks` from `start` on, and give where they end."""
    picks[start], stop, row = name, start + 1, members.following[name]
    while row != name:
        picks[stop], stop, row = row, stop + 1, members.following[row]
    return stop


@inline
def between_rows(
    members: Members, method: Method, metric: Metric, name: int, other_name: int, enough: float, scratch: Scratch
) -> float:
    """The mean or greatest distance between two clusters' rows, or any value from `enough` up that it exceeds."""
    middle = list_rows(members, name, scratch.picks, 0)
    many, few = scratch.picks[:middle], scratch.picks[middle : list_rows(members, other_name, scratch.picks, middle)]
    many, few = (many, few) if len(many) >= len(few) else (few, many)
    result, greatest = 0.0, method.combine == GREATEST
    for first in range(0, len(many), DOUBLE_LANES):
        pack(members.rows, many, first, scratch.panel)
        running = full(np.float64, 0)
        for opening in range(0, len(few), TILE_ROWS):
            values = metric_tile(scratch.panel, members.rows, opening, metric, few)
            for offset in range(TILE_ROWS):
                if opening + offset < len(few):
                    share = 1.0 if greatest else members.shares[few[opening + offset]]
                    running = combined(running, finish(values[offset], metric) * share, greatest)
        for lane in range(DOUBLE_LANES):
            scratch.lane_shares[lane] = members.shares[many[first + lane]] if first + lane < len(many) else 0.0
        result = (
            max(result, -least(0 - running)) if greatest else result + total(running * load(scratch.lane_shares, 0))
        )
        scratch.tiles[0] += 2 + len(few) // TILE_ROWS
        if result >= enough:
            break
    return result


@inline
def absorb(clusters: Clusters, members: Members, method: Method, metric: Metric, kept: int, freed: int) -> None:
    share, other_share = shares(method, clusters.masses[kept], clusters.masses[freed])
    spread = share * clusters.spreads[kept] + other_share * clusters.spreads[freed]
    clusters.spreads[kept] = spread + share * other_share * squared_gap(clusters, kept, freed)
    clusters.masses[kept] += clusters.masses[freed]
    for column in range(clusters.anchors.shape[1]):
        reach = clusters.anchors[freed, column] - clusters.anchors[kept, column] + clusters.offsets[freed, column]
        clusters.offsets[kept, column] = share * clusters.offsets[kept, column] + other_share * reach
    if uses_rows(method, metric):
        one, other = clusters.names[kept], clusters.names[freed]
        if method.combine == MEAN:
            _scale_shares(members, one, share)
            _scale_shares(members, other, other_share)
        members.following[one], members.following[other] = members.following[other], members.following[one]


@inline
def _scale_shares(members: Members, name: int, factor: float) -> None:
    members.shares[name], row = members.shares[name] * factor, members.following[name]
    while row != name:
        members.shares[row], row = members.shares[row] * factor, members.following[row]
