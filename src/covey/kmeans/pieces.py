"""Clusters that remember their rows as three weighted pieces each, so that they can split once the rows are gone."""

from typing import Any, NamedTuple

import numpy as np

from covey.compute.jit import inline, kernel
from covey.compute.metrics import squared_distance
from covey.compute.panels import pack
from covey.compute.simd import (
    DOUBLE_LANES,
    aligned,
    bits,
    full,
    lane_numbers,
    load,
    load_padded,
    minimum,
    round_up,
    store,
    store_some,
    total,
    where,
)
from covey.compute.threads import run_blocks
from covey.compute.tile import SQUARED_DIFFERENCE, TILE_ROWS, tile

PIECES = 3  # two halves, and one for rows that fit neither
MASS, ERROR, GAIN, ODD = range(4)
_REFRESHED = 16  # partners looked for at a time, which is as quick as one


class Clusters(NamedTuple):
    """A cluster's centre is the mean of its pieces, and so of every row that it has taken."""

    centres: np.ndarray  # [cluster, column]
    books: np.ndarray  # [cluster, MASS, ERROR, GAIN or ODD]: parting with the ODD piece would lower SSE by GAIN
    means: np.ndarray  # [cluster, piece, column], padded to whole vectors
    tallies: np.ndarray  # [cluster, piece, MASS or ERROR]


def new_clusters(centres: np.ndarray) -> Clusters:
    """Clusters that have taken no rows yet."""
    count, columns = centres.shape
    means = np.zeros((count, PIECES, round_up(columns, DOUBLE_LANES)))
    return Clusters(np.array(centres, order="C"), np.zeros((count, 4)), means, np.zeros((count, PIECES, 2)))


def joined(first: Clusters, second: Clusters) -> Clusters:
    return Clusters(*map(np.concatenate, zip(first, second, strict=True)))


def absorb(clusters: Clusters, rows: np.ndarray, weights: np.ndarray, labels: np.ndarray, errors: np.ndarray) -> None:
    """Add dense rows, whose squared distances to their centres are `errors`, to the clusters that `labels` names."""

    def take(start: int, stop: int) -> None:
        part = [array[start:stop] for array in clusters]
        _absorb(rows, weights, labels - start, errors, *part)
        _balance(*part)

    run_blocks(take, len(clusters.centres), (len(rows) / len(clusters.centres) + 1) * (10 + rows.shape[1]))


def split(clusters: Clusters, parents: np.ndarray) -> Clusters:
    """Append a cluster for the odd piece of each parent. The heavier side keeps the parent's number."""
    children = new_clusters(clusters.centres[parents])
    leaving = np.arange(PIECES) == clusters.books[parents, ODD, None]
    leaving ^= 2 * clusters.tallies[parents, :, MASS][leaving][:, None] > clusters.books[parents, MASS, None]
    children.means[:], children.tallies[:] = clusters.means[parents], clusters.tallies[parents] * leaving[:, :, None]
    clusters.tallies[parents] *= ~leaving[:, :, None]
    clusters = joined(clusters, children)
    _balance(*clusters)
    return clusters


def merge_down(clusters: Clusters, count: int) -> tuple[Clusters, float]:
    """Merge the cheapest pair by Ward's cost until `count` are left. Also gives the cost of one more merger.

    Mergers that cannot affect each other are made together. Appended clusters take the numbers that fall free.
    """
    size, columns = clusters.centres.shape
    partners, costs, alive = np.full(size, -1), np.full(size, np.inf), np.ones(size, bool)
    alive[np.flatnonzero(clusters.books[:, MASS] == 0)[::-1][: size - count]] = False  # all would pick one partner

    def find(picks: np.ndarray) -> None:
        panel = aligned((columns, DOUBLE_LANES), np.float64)
        lightness = np.divide(1, clusters.books[:, MASS], out=np.full(size, np.inf), where=clusters.books[:, MASS] > 0)
        _find_partners(picks, clusters.centres, lightness, alive, panel, partners, costs)

    def cheapest(number: int) -> np.ndarray:
        """A merger lowers no cost, so one that is out of date is a lower bound, and can wait till it is among these."""
        while True:
            order = np.lexsort((~alive, costs))[: np.count_nonzero(alive)]
            if ((partners >= 0) | (costs == np.inf))[order[:number]].all():
                return order[:number]
            find(order[partners[order] < 0][: number + _REFRESHED])

    living = np.flatnonzero(alive)
    run_blocks(lambda start, stop: find(living[start:stop]), len(living), size * (1 + columns / 30))
    while extra := int(np.count_nonzero(alive)) - count:
        # Fewer than `extra` mergers are cheaper than any of these, so one at a time would make them too.
        pairs = _disjoint_pairs(cheapest(extra), partners, costs)
        ranks = np.lexsort((-clusters.books[pairs, MASS], pairs >= count))
        kept, freed = np.take_along_axis(pairs, ranks, axis=1).T
        _merge(clusters, kept, freed)
        alive[freed], costs[freed] = False, np.inf
        changed = np.bincount(pairs.ravel(), minlength=size) > 0
        partners[changed | changed[partners]] = -1
    if size == count:
        return clusters, float(costs.min())
    order = np.arange(count)
    order[~alive[:count]] = count + alive[count:].nonzero()[0]
    return Clusters(*(array[order] for array in clusters)), float(costs[cheapest(1)[0]])


def _disjoint_pairs(ones: np.ndarray, partners: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """These clusters with their partners, where the partner has no cheaper merger and neither is taken already."""
    ones = ones[costs[partners[ones]] >= costs[ones]]
    pairs, taken = [], set[int]()
    for pair in zip(ones.tolist(), partners[ones].tolist(), strict=True):
        if taken.isdisjoint(pair):
            taken.update(pair)
            pairs.append(pair)
    return np.array(pairs)


def _merge(clusters: Clusters, kept: np.ndarray, freed: np.ndarray) -> None:
    means, tallies = (
        np.concatenate([array[kept], array[freed]], axis=1) for array in (clusters.means, clusters.tallies)
    )
    _pool_pieces(means, tallies)
    merged = clusters.centres[kept], clusters.books[kept], means[:, :PIECES].copy(), tallies[:, :PIECES].copy()
    _balance(*merged)
    for array, values in zip(clusters, merged, strict=True):
        array[kept] = values


@kernel
def _pool_pieces(means: np.ndarray, tallies: np.ndarray) -> None:
    """Bring each pair's pieces down to the first `PIECES`."""
    for pair in range(len(means)):
        for last in range(2 * PIECES - 1, PIECES - 1, -1):
            free = _make_room(means[pair][: last + 1], tallies[pair][: last + 1])
            for column in range(means.shape[2]):
                means[pair, free, column] = means[pair, last, column]
            tallies[pair, free, MASS], tallies[pair, free, ERROR] = (
                tallies[pair, last, MASS],
                tallies[pair, last, ERROR],
            )


@kernel
def _absorb(
    rows: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    errors: np.ndarray,
    centres: np.ndarray,
    books: np.ndarray,
    means: np.ndarray,
    tallies: np.ndarray,
) -> None:
    """A row joins the nearest piece of its cluster (Welford's update), unless it is strange enough for its own.

    Strangeness ignores mass, so that a new group is kept apart from its first row on, however long the stream.
    """
    strange = 1 + 8 / np.sqrt(centres.shape[1])  # times the mean error: squared distances vary less in many columns
    for row in range(np.uint64(len(rows))):
        cluster, weight = np.uint64(labels[row]), weights[row]
        if weight == 0 or not 0 <= labels[row] < len(centres):  # the row is another thread's
            continue
        first = second = third = full(np.float64, 0)
        for column in range(0, means.shape[2], DOUBLE_LANES):
            values, place = load_padded(rows, (row, column), 0), np.uint64(column)
            first = _add_square(first, values - load(means, (cluster, 0, place)))
            second = _add_square(second, values - load(means, (cluster, 1, place)))
            third = _add_square(third, values - load(means, (cluster, 2, place)))
        squares, piece, least = (total(first), total(second), total(third)), np.uint64(0), np.inf
        for other in range(PIECES):
            error = squares[other] if tallies[cluster, other, MASS] else -1.0  # an empty piece comes first
            piece, least = np.uint64(other) if error < least else piece, min(error, least)
        if errors[row] * books[cluster, MASS] > strange * books[cluster, ERROR] and 2 * least > errors[row]:
            piece = np.uint64(_make_room(means[cluster], tallies[cluster]))
        mass = tallies[cluster, piece, MASS]
        pull = weight / (mass + weight)
        for column in range(0, means.shape[2], DOUBLE_LANES):
            at, values = (cluster, piece, np.uint64(column)), load_padded(rows, (row, column), 0)
            store(means, at, load(means, at) + (values - load(means, at)) * pull if mass else values)
        tallies[cluster, piece, MASS] += weight
        tallies[cluster, piece, ERROR] += least * mass * pull


@inline
def _add_square(sums: Any, offsets: Any) -> Any:
    return sums + offsets * offsets


@inline
def _make_room(means: np.ndarray, tallies: np.ndarray) -> int:
    """The number of an empty piece. If there is none, the cheapest pair is pooled."""
    kept, freed, least = 0, 1, np.inf
    for one in range(len(means)):
        if tallies[one, MASS] == 0:
            return one
        for other in range(one):
            cost = squared_distance(means, one, means, other) / (1 / tallies[one, MASS] + 1 / tallies[other, MASS])
            if cost < least:
                kept, freed, least = other, one, cost
    if tallies[kept, MASS] < tallies[freed, MASS]:
        kept, freed = freed, kept
    tallies[kept, MASS] += tallies[freed, MASS]
    tallies[kept, ERROR] += tallies[freed, ERROR] + least
    pull = tallies[freed, MASS] / tallies[kept, MASS]
    for column in range(np.uint64(means.shape[1])):
        means[kept, column] += (means[freed, column] - means[kept, column]) * pull
    tallies[freed, MASS] = tallies[freed, ERROR] = 0
    return freed


@kernel
def _balance(centres: np.ndarray, books: np.ndarray, means: np.ndarray, tallies: np.ndarray) -> None:
    """Work out the centres and books from the pieces. A cluster without rows keeps its centre."""
    for cluster in range(len(centres)):
        mass, heaviest = 0.0, 0
        for piece in range(PIECES):
            mass += tallies[cluster, piece, MASS]
            heaviest = piece if tallies[cluster, piece, MASS] > tallies[cluster, heaviest, MASS] else heaviest
        books[cluster, MASS], books[cluster, ERROR], books[cluster, GAIN] = mass, 0, 0
        if mass == 0:
            continue
        for column in range(0, means.shape[2], DOUBLE_LANES):
            base, shift = load(means, (cluster, heaviest, column)), full(np.float64, 0)
            for piece in range(PIECES):
                shift += (load(means, (cluster, piece, column)) - base) * (tallies[cluster, piece, MASS] / mass)
            store_some(centres, (cluster, column), base + shift, centres.shape[1] - column)
        for piece in range(PIECES):
            share = tallies[cluster, piece, MASS]
            error = squared_distance(centres, cluster, means[cluster], piece) * share
            books[cluster, ERROR] += tallies[cluster, piece, ERROR] + error
            if share < mass and (error * (mass / (mass - share))) > books[cluster, GAIN]:
                books[cluster, GAIN], books[cluster, ODD] = error * (mass / (mass - share)), piece


@kernel
def _find_partners(
    picks: np.ndarray,
    centres: np.ndarray,
    lightness: np.ndarray,
    alive: np.ndarray,
    panel: np.ndarray,
    partners: np.ndarray,
    costs: np.ndarray,
) -> None:
    """For each picked cluster, the one whose merger with it adds least to SSE, and how much. Lightness is 1 / mass."""
    for first in range(0, len(picks), DOUBLE_LANES):
        pack(centres, picks, first, panel)
        used = min(DOUBLE_LANES, len(picks) - first)
        numbers = winners = full(np.float64, -1)
        own = full(np.float64, 1)
        for lane in range(used):
            here, one = lane_numbers(np.float64) == lane, picks[first + lane]
            numbers, own = where(here, one, numbers), where(here, lightness[one], own)
        best = full(np.float64, np.inf)
        for opening in range(0, len(centres), TILE_ROWS):
            squares = tile(panel, centres, None, opening, SQUARED_DIFFERENCE)
            for offset in range(TILE_ROWS):
                other = np.uint64(min(opening + offset, len(centres) - 1))
                if bits(squares[offset] < best * (own + lightness[other])) and alive[other]:  # seldom, so few divide
                    cost = where(numbers == other, np.inf, squares[offset] / (own + lightness[other]))
                    winners, best = where(cost < best, other, winners), minimum(cost, best)
        for lane in range(used):
            partners[picks[first + lane]], costs[picks[first + lane]] = winners[lane], best[lane]
