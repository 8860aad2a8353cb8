"""For each pair of clusters, the rows that are cheapest to move from the first to the second.

A move's *cost* is the rise in its row's squared distance. Each pair queues only its few cheapest moves, and
looks through the first cluster again when they run out, so that no rows x clusters matrix is needed.
"""

from math import isqrt
from typing import NamedTuple

import numpy as np

from covey.compute.checks import require_memory
from covey.compute.jit import inline, kernel
from covey.compute.metrics import squared_distance
from covey.compute.simd import DOUBLE_LANES, aligned, bits, full, load, lowest_bit, minimum, round_up, store, where
from covey.compute.threads import run_blocks
from covey.compute.tile import TEXTBOOK_SQUARE, TILE_ROWS, pack, prefetch_row, tile

_END = -1  # of a cluster's list of rows


class Members(NamedTuple):
    """Each cluster's rows, in a doubly linked list."""

    labels: np.ndarray
    errors: np.ndarray  # squared distances to the rows' own centres
    first: np.ndarray  # for each cluster
    after: np.ndarray
    before: np.ndarray


class Moves(NamedTuple):
    """Indexed by the cluster left and the cluster joined. A queue may still hold rows that have since left."""

    rows: np.ndarray  # the queues, cheapest first
    costs: np.ndarray
    lengths: np.ndarray
    bars: np.ndarray  # no move outside the queue costs less
    floors: np.ndarray  # no move at all costs less; with room for one more node, and for whole vectors
    made: np.ndarray  # since the last survey


def new_members(count: int, clusters: int) -> Members:
    links = (np.empty(size, np.int64) for size in (clusters, count, count))
    return Members(np.zeros(count, np.int32), np.empty(count), *links)


def new_moves(count: int, clusters: int) -> Moves:
    pairs, nodes = (clusters, clusters), round_up(clusters + 1, DOUBLE_LANES)
    depth = 3 + min(2 * isqrt(count // clusters), 2 * count // clusters**2)
    require_memory(clusters**2 * (16 * depth + 48), f"Limiting the sizes of {clusters:,} clusters")
    queues = np.empty((*pairs, depth), np.int64), np.empty((*pairs, depth))
    floors = aligned((nodes, nodes), np.float64)
    return Moves(*queues, np.empty(pairs, np.int64), np.empty(pairs), floors, np.zeros(pairs, np.int64))


def survey(rows: np.ndarray, centres: np.ndarray, prices: np.ndarray, members: Members, moves: Moves) -> None:
    """Give each row the least sum of squared distance and price, staying put on a tie, and queue the moves."""
    count, labels = len(centres), members.labels
    depths = np.minimum(2 * (moves.made + moves.made.T) + 1, moves.rows.shape[2] - 1)  # busy borders stay busy
    members.first[:], moves.lengths[:], moves.made[:], moves.bars[:], moves.floors[:] = _END, 0, 0, np.inf, np.inf

    def visit(picks: np.ndarray) -> None:
        homes = labels[picks].astype(np.min_scalar_type(count))  # NumPy sorts narrow integers in linear time
        groups = np.split(picks[homes.argsort(kind="stable")], np.bincount(homes, minlength=count).cumsum())

        def task(start: int, stop: int) -> None:
            panel = aligned((rows.shape[1], DOUBLE_LANES), np.float64)
            table = aligned((round_up(count, TILE_ROWS) + 1, DOUBLE_LANES), np.float64)
            for home in range(start, stop):
                if len(groups[home]):
                    _visit(rows, groups[home], home, centres, prices, depths[home], members, moves, panel, table)

        run_blocks(task, count, len(picks) * (1 + 16 / count) * (rows.shape[1] + 8) / 16)

    previous = labels.copy()
    visit(np.arange(len(rows)))
    visit(np.flatnonzero(labels != previous))


@kernel
def _visit(
    rows: np.ndarray,
    picks: np.ndarray,
    home: int,
    centres: np.ndarray,
    prices: np.ndarray,
    depths: np.ndarray,
    members: Members,
    moves: Moves,
    panel: np.ndarray,
    table: np.ndarray,
) -> None:
    """Of these rows of `home`, enrol those that stay, and only relabel the others."""
    count, bars = np.uint64(len(centres)), moves.bars[home]
    for first in range(0, len(picks), DOUBLE_LANES):
        for ahead in range(first + DOUBLE_LANES, min(first + 2 * DOUBLE_LANES, len(picks))):
            prefetch_row(rows, picks[ahead])
        pack(rows, picks, first, panel)
        for centre in range(0, len(centres), TILE_ROWS):
            distances = tile(panel, centres, None, centre, TEXTBOOK_SQUARE)
            for offset in range(TILE_ROWS):
                store(table, (centre + offset, 0), distances[offset])
        own = load(table, (home, 0))
        best, winner = own + prices[home], full(np.float64, home)
        for other in range(count):
            priced = load(table, (other, 0)) + prices[other]
            winner = where(priced < best, other, winner)
            best = minimum(priced, best)
        store(table, (len(table) - 1, 0), winner)
        staying = 0
        for lane in range(min(DOUBLE_LANES, len(picks) - first)):
            if table[-1, lane] == home:
                _enrol(members, picks[first + lane], home, table[home, lane])
                staying |= 1 << lane
            else:
                members.labels[picks[first + lane]] = table[-1, lane]
        for other in range(count):
            cheap = bits(load(table, (other, 0)) - own < bars[other]) & staying
            while cheap:
                lane = lowest_bit(cheap)
                cheap &= cheap - 1
                cost = table[other, lane] - table[home, lane]
                _offer(moves, home, np.int64(other), picks[first + lane], cost, depths[other])


@inline
def _enrol(members: Members, row: int, home: int, error: float) -> None:
    head = members.first[home]
    members.errors[row], members.after[row], members.before[row], members.first[home] = error, head, _END, row
    if head != _END:
        members.before[head] = row


@inline
def _offer(moves: Moves, home: int, other: int, row: int, cost: float, depth: int) -> None:
    """Queue this move if it is among the `depth` cheapest."""
    if cost < moves.bars[home, other]:
        rows, costs = moves.rows[home, other], moves.costs[home, other]
        place = length = moves.lengths[home, other]
        while place and cost < costs[place - 1]:
            rows[place], costs[place] = rows[place - 1], costs[place - 1]
            place -= 1
        rows[place], costs[place], moves.floors[home, other] = row, cost, min(cost, moves.floors[home, other])
        if length < depth:
            moves.lengths[home, other] += 1
        else:
            moves.bars[home, other] = costs[length]


@inline
def cheapest_cost(
    rows: np.ndarray, centres: np.ndarray, members: Members, moves: Moves, home: int, other: int
) -> float:
    """Bring the cheapest move to the front of its queue, and raise the floor to its cost."""
    queue, costs, length = moves.rows[home, other], moves.costs[home, other], 0
    for place in range(moves.lengths[home, other]):
        queue[length], costs[length] = queue[place], costs[place]
        length += members.labels[queue[place]] == home
    moves.lengths[home, other], moves.floors[home, other] = length, costs[0] if length else np.inf
    if length == 0:
        moves.bars[home, other], row = np.inf, members.first[home]
        while row != _END:
            cost = squared_distance(rows, row, centres, other) - members.errors[row]
            _offer(moves, home, other, row, cost, len(queue) - 1)
            row = members.after[row]
    return moves.floors[home, other]


@inline
def make_move(rows: np.ndarray, centres: np.ndarray, members: Members, moves: Moves, home: int, other: int) -> None:
    """Move the row that `cheapest_cost` found."""
    row = moves.rows[home, other, 0]
    before, after = members.before[row], members.after[row]
    if before == _END:
        members.first[home] = after
    else:
        members.after[before] = after
    if after != _END:
        members.before[after] = before
    error = squared_distance(rows, row, centres, other)
    members.labels[row] = other
    moves.made[home, other] += 1
    _enrol(members, row, other, error)
    for onward in range(len(centres)):
        cost = squared_distance(rows, row, centres, onward) - error
        _offer(moves, other, onward, row, cost, moves.rows.shape[2] - 1)
