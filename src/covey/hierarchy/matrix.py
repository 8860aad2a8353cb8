"""Agglomeration on a square matrix of dissimilarities.

A merge rewrites one row and no column, since a column costs a cache miss for each entry. Instead a row catches up
with the log of merges just before it is read, while it is in the cache.
"""

from typing import NamedTuple

import numpy as np

from covey.compute.jit import inline, kernel
from covey.compute.progress import report
from covey.compute.simd import DOUBLE_LANES, bits, least, load, lowest_bit, maximum, minimum, store, where
from covey.hierarchy.links import Links, first_cluster, is_fresh, link, next_cluster, record
from covey.hierarchy.merges import Merges
from covey.hierarchy.methods import LEAST, MEAN, Method, shares
from covey.hierarchy.prim import tree_of_matrix

_ENTRIES_BETWEEN_REPORTS = 2**25


class _Matrix(NamedTuple):
    values: np.ndarray
    masses: np.ndarray
    inverses: np.ndarray  # of the masses under Ward's method, and otherwise halves: a key is a value over two of these
    terms: np.ndarray  # [merge]: the share of each part, and what is then taken off. The last is spare
    caught_up: np.ndarray  # [row]: the merges that it has seen


def merge_matrix(values: np.ndarray, masses: np.ndarray, method: Method, keys: np.ndarray | None = None) -> Merges:
    """Use up a matrix from `covey.hierarchy.squares`. `keys` are the heights at which its clusters were made."""
    if method.combine == LEAST:
        return tree_of_matrix(values, len(masses))
    count, merges = len(masses), Merges.room_for(len(masses) - 1)
    inverses = np.full(len(values), 0.5)
    if method.ward:
        inverses[:count] = 1 / masses
    matrix = _Matrix(values, masses.copy(), inverses, np.empty((count, 3)), np.zeros(count, np.int64))
    links = Links.of(np.zeros(count) if keys is None else keys, np.ones(count, np.int64))
    for done in range(0, count - 1, step := _ENTRIES_BETWEEN_REPORTS // count + 1):
        report("merging", done, count - 1)
        _advance(matrix, links, method, merges, done, min(done + step, count - 1))
    return merges


@kernel
def _advance(matrix: _Matrix, links: Links, method: Method, merges: Merges, done: int, goal: int) -> None:
    cluster = other = first_cluster(links)
    while done < goal:
        cluster = other = next_cluster(links, method, cluster, other)
        if is_fresh(links, cluster):
            other = links.partners[cluster]
        for row in (cluster, other):
            _catch_up(matrix, method, merges, row, done)
        if cluster == other:
            partner, key = _nearest(matrix, cluster)
            link(links, method, cluster, partner, key)
        else:
            record(links, method, cluster, other, merges, done)
            _merge(matrix, method, cluster, other, done)
            done += 1


@inline
def _catch_up(matrix: _Matrix, method: Method, merges: Merges, cluster: int, done: int) -> None:
    row, terms = matrix.values[cluster], matrix.terms
    if done - matrix.caught_up[cluster] > len(row) // 64:
        _fetch(row, terms[-1])
    for merge in range(np.uint64(matrix.caught_up[cluster]), np.uint64(done)):
        kept, freed = np.uint64(merges.left[merge]), np.uint64(merges.right[merge])
        if method.combine == MEAN:
            row[kept] = row[kept] * terms[merge, 0] + row[freed] * terms[merge, 1] - terms[merge, 2]
        else:
            row[kept] = row[kept] if row[kept] > row[freed] else row[freed]
        row[freed] = np.inf
    matrix.caught_up[cluster] = done


@inline
def _fetch(row: np.ndarray, sink: np.ndarray) -> None:
    """Read a row in order, which brings it from memory three times as fast. Prefetch hints are dropped."""
    lowest = load(row, 0)
    for column in range(0, len(row), DOUBLE_LANES):
        lowest = minimum(lowest, load(row, column))
    sink[0] = least(lowest)


@inline
def _merge(matrix: _Matrix, method: Method, kept: int, freed: int, merge: int) -> None:
    values, (share, other_share) = matrix.values, shares(method, matrix.masses[kept], matrix.masses[freed])
    inward = share * other_share * values[kept, freed] if method.of_centres else 0.0
    for column in range(0, values.shape[1], DOUBLE_LANES):
        one, other = load(values, (kept, column)), load(values, (freed, column))
        merged = one * share + other * other_share - inward if method.combine == MEAN else maximum(one, other)
        store(values, (kept, column), merged)
    values[kept, kept] = values[kept, freed] = np.inf
    matrix.terms[merge, 0], matrix.terms[merge, 1], matrix.terms[merge, 2] = share, other_share, inward
    matrix.masses[kept] += matrix.masses[freed]
    matrix.inverses[kept] = 1 / matrix.masses[kept] if method.ward else 0.5
    matrix.caught_up[kept] = merge + 1


@inline
def _nearest(matrix: _Matrix, cluster: int) -> tuple[int, float]:
    partner, best, own = 0, np.inf, matrix.inverses[cluster]
    for column in range(0, matrix.values.shape[1], DOUBLE_LANES):
        values, divisors = load(matrix.values, (cluster, column)), load(matrix.inverses, column) + own
        nearer = values < divisors * best
        if bits(nearer):
            keys = where(nearer, values / divisors, np.inf)
            best = least(keys)
            partner = column + lowest_bit(bits(keys == best))
    return partner, best
