"""Single linkage is the minimum spanning tree, found here by Borůvka's rounds on lists of near neighbours.

In each round, every group of points but the largest takes its shortest link to another. Equal links rank by their
lower row number, then by their higher, so there is only one tree, and no round can close a cycle.
"""

from typing import NamedTuple

import numpy as np

from covey.compute.boxes import set_groups
from covey.compute.distances import finished
from covey.compute.jit import inline, kernel
from covey.compute.metrics import Metric
from covey.compute.neighbours import Index, Lists, build_index, count_candidates, fill_lists
from covey.compute.threads import run_blocks
from covey.compute.tile import LARGEST_DIFFERENCE
from covey.hierarchy.merges import Merges
from covey.hierarchy.prim import scanned_tree

_LISTED = 4  # neighbours that a point keeps
_PROBES, _CROWD = 32, 0.05  # points whose ties are counted, and the share of all points that is too many


class Points(NamedTuple):
    """Each point's group, and its nearest point in another. With no partner (-1), the value is a lower bound."""

    groups: np.ndarray
    partners: np.ndarray
    values: np.ndarray


def spanning_tree(rows: np.ndarray, metric: Metric) -> Merges:
    """The links between distinct, prepared rows, in no particular order."""
    index, count = build_index(rows), len(rows)
    lists, links = Lists.room_for(count, _LISTED), Merges.room_for(count - 1)
    points = Points(np.arange(count, dtype=lists.points.dtype), np.empty(count, lists.points.dtype), np.empty(count))
    sizes = np.ones(count, np.int64)
    while len(sizes) > 1:
        if _crowded_with_ties(index, metric, points.groups, sizes):
            return scanned_tree(rows, metric)
        rivals = _rivals(index, metric, lists, points, sizes)
        ends, names = np.full(len(sizes), -1, points.groups.dtype), np.arange(len(sizes), dtype=points.groups.dtype)
        _choose_links(index.rows, points, rivals, ends)
        _add_links(index.rows, points, ends, names, links, count - len(sizes))
        sizes = sizes[: _rename(names, sizes, points.groups)]
    return links._replace(heights=finished(links.heights, metric))


def _crowded_with_ties(index: Index, metric: Metric, groups: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether so many points tie for nearest that a scan of all pairs is quicker. Sums of columns seldom tie so."""
    if metric.term != LARGEST_DIFFERENCE:
        return False
    set_groups(index.boxes, groups)
    probes = (2 * np.arange(_PROBES) + 1) * len(groups) // (2 * _PROBES)
    probes = probes[groups[probes] != sizes.argmax()]
    return count_candidates(index, probes, metric, len(sizes)) > _PROBES * (64 + _CROWD * len(groups))


def _rivals(index: Index, metric: Metric, lists: Lists, points: Points, sizes: np.ndarray) -> np.ndarray:
    """The points that may start their group's shortest link, after a new search for any whose list has run out."""
    if len(sizes) == len(points.groups):
        fill_lists(index, rivals := np.arange(len(sizes)), metric, np.full(len(sizes), np.inf), lists)
        points.partners[:], points.values[:] = lists.points[:, 0], lists.values[:, 0]
        return rivals
    shortest = np.full(len(sizes), np.inf)

    def list_rivals(start: int, stop: int) -> np.ndarray:
        rivals = np.empty(stop - start, np.int64)
        return rivals[: _list_rivals(start, stop, points, shortest, rivals)]

    run_blocks(lambda start, stop: _follow_lists(start, stop, lists, points, shortest), len(points.groups), 5)
    shortest[sizes.argmax()] = -np.inf  # the others will find it
    rivals = np.concatenate(run_blocks(list_rivals, len(points.groups), 1))
    if len(unsure := rivals[points.partners[rivals] < 0]):
        set_groups(index.boxes, points.groups)
        fill_lists(index, unsure, metric, shortest, lists)
        points.partners[unsure], points.values[unsure] = lists.points[:, 0][unsure], lists.values[:, 0][unsure]
    return rivals


@kernel
def _follow_lists(start: int, stop: int, lists: Lists, points: Points, shortest: np.ndarray) -> None:
    """Move each partner on to the first in another group, and lower `shortest` as `fill_lists` does."""
    (groups, partners, values), last = points, lists.points.shape[1] - 1
    for point in range(np.uint64(start), np.uint64(stop)):
        group, partner = groups[point], partners[point]
        if partner < 0:
            continue
        if groups[partner] == group:
            partner, value = -1, lists.values[point, last]
            for place in range(last, 0, -1):  # all of them, which costs less than a mispredicted branch
                other = lists.points[point, place]
                foreign = (other >= 0) & (groups[other] != group)
                partner, value = other if foreign else partner, lists.values[point, place] if foreign else value
            partners[point], values[point] = partner, value
        if (partner >= 0) & (values[point] < shortest[group]):
            shortest[group] = values[point]


@kernel
def _list_rivals(start: int, stop: int, points: Points, shortest: np.ndarray, rivals: np.ndarray) -> int:
    count = 0
    for point in range(np.uint64(start), np.uint64(stop)):
        rivals[count] = point
        count += points.values[point] <= shortest[points.groups[point]]
    return count


@kernel
def _choose_links(rows: np.ndarray, points: Points, rivals: np.ndarray, ends: np.ndarray) -> None:
    """Find the point at which each group's shortest link starts."""
    groups, partners, values = points
    for point in rivals:
        end = ends[groups[point]]
        if partners[point] < 0 or (end >= 0 and values[point] > values[end]):
            continue
        if end < 0 or values[point] < values[end] or _rank(rows, partners, point) < _rank(rows, partners, end):
            ends[groups[point]] = point


@inline
def _rank(rows: np.ndarray, partners: np.ndarray, point: int) -> tuple[int, int]:
    return min(rows[point], rows[partners[point]]), max(rows[point], rows[partners[point]])


@kernel
def _add_links(
    rows: np.ndarray, points: Points, ends: np.ndarray, parents: np.ndarray, links: Merges, done: int
) -> None:
    """Record the chosen links after those `done`. Of two groups that join, the lower becomes the other's parent."""
    for group, point in enumerate(ends):
        if point >= 0:
            partner = points.partners[point]
            one, other = _root(parents, group), _root(parents, points.groups[partner])
            if one != other:
                parents[max(one, other)] = min(one, other)
                links.left[done], links.right[done], links.heights[done] = (
                    rows[point],
                    rows[partner],
                    points.values[point],
                )
                done += 1


@inline
def _root(parents: np.ndarray, group: int) -> int:
    while parents[group] != group:
        parents[group] = parents[parents[group]]
        group = parents[group]
    return group


@kernel
def _rename(names: np.ndarray, sizes: np.ndarray, groups: np.ndarray) -> int:
    """Number the joined groups from 0, and give their count. `names` holds each group's parent until its turn."""
    count = 0
    for group in range(len(names)):
        is_root, size = names[group] == group, sizes[group]
        names[group], sizes[group] = count if is_root else names[names[group]], 0
        sizes[names[group]] += size
        count += is_root
    for point in range(len(groups)):
        groups[point] = names[np.uint64(groups[point])]
    return count
