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
from covey.compute.panels import pack, prefetch_row
from covey.compute.simd import DOUBLE_LANES, aligned, bits, full, load, lowest_bit, minimum, round_up, store, where
from covey.compute.threads import run_blocks
from covey.compute.tile import TEXTBOOK_SQUARE, TILE_ROWS, tile

_AHEAD = 16  # rows fetched early, since a cluster's rows lie all over memory


class Members(NamedTuple):
    """Cluster c's rows are among ``slots[starts[c]:ends[c]]``, where those that have left stay listed."""

    labels: np.ndarray
    slots: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


class Moves(NamedTuple):
    """Indexed by the cluster left and the cluster joined. A queue may still hold rows that have since left."""

    rows: np.ndarray  # the queues, cheapest first
    costs: np.ndarray
    lengths: np.ndarray
    bars: np.ndarray  # no move outside the queue costs less
    floors: np.ndarray  # no move at all costs less; with room for one more node, and for whole vectors
    made: np.ndarray  # since the last survey


def list_members(labels: np.ndarray, clusters: int, picks: np.ndarray | None = None, spare: int = 0) -> Members:
    """Group all rows, or those in `picks`, with room for `spare` more in each cluster."""
    room = np.bincount(labels if picks is None else labels[picks], minlength=clusters) + spare
    starts = room.cumsum() - room
    members = Members(labels, np.empty(room.sum(), np.int64), starts, starts.copy())
    _enrol_all(members, np.arange(len(labels)) if picks is None else picks)
    return members


def new_moves(count: int, clusters: int) -> Moves:
    pairs, nodes = (clusters, clusters), round_up(clusters + 1, DOUBLE_LANES)
    depth = 5 + min(2 * isqrt(count // clusters), 2 * count // clusters**2)
    require_memory(clusters**2 * (16 * depth + 48), f"Limiting the sizes of {clusters:,} clusters")
    queues = np.empty((*pairs, depth), np.int64), np.empty((*pairs, depth))
    floors = aligned((nodes, nodes), np.float64)
    return Moves(*queues, np.empty(pairs, np.int64), np.empty(pairs), floors, np.zeros(pairs, np.int64))


def survey(rows: np.ndarray, centres: np.ndarray, prices: np.ndarray, labels: np.ndarray, moves: Moves) -> bool:
    """Give each row the least sum of squared distance and price, staying put on a tie, and queue the moves.

    False if some row has no finite distance to any centre.
    """
    count = len(centres)
    depths = np.minimum(2 * (moves.made + moves.made.T) + 3, moves.rows.shape[2] - 1)  # busy borders stay busy
    moves.lengths[:], moves.made[:], moves.bars[:], moves.floors[:] = 0, 0, np.inf, np.inf

    def visit(members: Members) -> bool:
        def task(start: int, stop: int) -> bool:
            panel = aligned((rows.shape[1], DOUBLE_LANES), np.float64)
            table = aligned((round_up(count, TILE_ROWS) + 1, DOUBLE_LANES), np.float64)
            return all(
                _visit(rows, members, home, centres, prices, depths[home], moves, panel, table)
                for home in range(start, stop)
            )

        return all(run_blocks(task, count, len(members.slots) * (1 + 16 / count) * (rows.shape[1] + 8) / 16))

    previous = labels.copy()
    return visit(list_members(labels, count)) and visit(list_members(labels, count, np.flatnonzero(labels != previous)))


@kernel
def _visit(
    rows: np.ndarray,
    members: Members,
    home: int,
    centres: np.ndarray,
    prices: np.ndarray,
    depths: np.ndarray,
    moves: Moves,
    panel: np.ndarray,
    table: np.ndarray,
) -> bool:
    """Of the rows listed under `home`, queue the moves of those that stay, and only relabel the others."""
    picks = members.slots[members.starts[home] : members.ends[home]]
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
        if bits(best < np.inf) != (1 << DOUBLE_LANES) - 1:
            return False
        store(table, (len(table) - 1, 0), winner)
        staying = 0
        for lane in range(min(DOUBLE_LANES, len(picks) - first)):
            if table[-1, lane] == home:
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
    return True


@kernel
def _enrol_all(members: Members, picks: np.ndarray) -> None:
    for place in range(len(picks)):
        _enrol(members, picks[place])


@inline
def _enrol(members: Members, row: int) -> None:
    home = members.labels[row]
    members.slots[members.ends[home]] = row
    members.ends[home] += 1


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
def has_move(
    rows: np.ndarray, centres: np.ndarray, members: Members, moves: Moves, home: int, other: int, budget: float
) -> bool:
    """Whether some move costs at most `budget`. If so it now heads its queue; if not, the floor is now higher."""
    queue, costs, length = moves.rows[home, other], moves.costs[home, other], 0
    for place in range(moves.lengths[home, other]):
        queue[length], costs[length] = queue[place], costs[place]
        length += members.labels[queue[place]] == home
    moves.lengths[home, other] = length
    if length:
        moves.floors[home, other] = costs[0]
    elif budget < moves.bars[home, other]:  # often enough to send the search another way
        moves.floors[home, other] = moves.bars[home, other]
    else:
        moves.floors[home, other] = moves.bars[home, other] = np.inf
        end = members.ends[home]
        for slot in range(members.starts[home], end):
            prefetch_row(rows, members.slots[min(slot + _AHEAD, end - 1)])
            row = members.slots[slot]
            cost = squared_distance(rows, row, centres, other) - squared_distance(rows, row, centres, home)
            if cost < moves.bars[home, other] and members.labels[row] == home:
                _offer(moves, home, other, row, cost, len(queue) - 1)
    return moves.floors[home, other] <= budget


@inline
def make_move(rows: np.ndarray, centres: np.ndarray, members: Members, moves: Moves, home: int, other: int) -> None:
    """Move the row at the front of the queue."""
    row = moves.rows[home, other, 0]
    error = squared_distance(rows, row, centres, other)
    members.labels[row] = other
    moves.made[home, other] += 1
    _enrol(members, row)
    for onward in range(len(centres)):
        cost = squared_distance(rows, row, centres, onward) - error
        _offer(moves, other, onward, row, cost, moves.rows.shape[2] - 1)
