"""Single linkage is the minimum spanning tree, found here by Borůvka's rounds on lists of near neighbours.

In each round, every group of points but the largest takes its shortest link to another. Equal links rank by their
lower row number, then by their higher, so there is only one tree, and no round can close a cycle.
"""

import numpy as np

from covey.compute.boxes import set_groups
from covey.compute.distances import finished
from covey.compute.jit import inline, kernel
from covey.compute.metrics import Metric
from covey.compute.neighbours import Lists, build_index, fill_lists
from covey.hierarchy.merges import Merges

_LISTED = 4  # neighbours that a point keeps


def spanning_tree(rows: np.ndarray, metric: Metric) -> Merges:
    """The links between distinct, prepared rows, in no particular order."""
    index, count = build_index(rows), len(rows)
    lists, links = Lists.room_for(count, _LISTED), Merges.room_for(count - 1)
    groups, sizes = np.arange(count), np.ones(count, np.int64)
    fill_lists(index, groups, metric, np.full(count, np.inf), lists)
    partners, values = lists.points[:, 0].copy(), lists.values[:, 0].copy()
    unsure = np.empty(count, np.int64)
    while len(sizes) > 1:
        shortest, largest = np.full(len(sizes), np.inf), sizes.argmax()
        _follow_lists(lists, groups, partners, values, shortest)
        shortest[largest] = -np.inf  # the others will find it
        if asked := _list_unsure(groups, partners, values, shortest, unsure):
            set_groups(index.boxes, groups)
            fill_lists(index, unsure[:asked], metric, shortest, lists)
            _restart_lists(lists, unsure[:asked], partners, values)
        ends = np.full(len(sizes), -1)
        _choose_links(index.rows, groups, partners, values, shortest, ends)
        names = np.arange(len(sizes))
        _add_links(ends, groups, partners, values, names, links, count - len(sizes))
        sizes = np.bincount(names, sizes).astype(np.int64)
        names.take(groups, out=groups, mode="clip")
    return Merges(links.left, links.right, finished(links.heights, metric)).of_rows(index.rows)


@kernel
def _follow_lists(
    lists: Lists, groups: np.ndarray, partners: np.ndarray, values: np.ndarray, shortest: np.ndarray
) -> None:
    """Move each point's partner on to the first in another group. With none, its value is only a lower bound."""
    for point in range(len(groups)):
        group = groups[point]
        if partners[point] >= 0 and groups[partners[point]] == group:
            for place in range(lists.points.shape[1]):
                partner, values[point] = lists.points[point, place], lists.values[point, place]
                if partner < 0 or groups[partner] != group:
                    break
                partner = -1
            partners[point] = partner
        shortest[group] = min(shortest[group], values[point] if partners[point] >= 0 else np.inf)


@kernel
def _list_unsure(
    groups: np.ndarray, partners: np.ndarray, values: np.ndarray, shortest: np.ndarray, unsure: np.ndarray
) -> int:
    """List the points that have no partner, and might yet have their group's shortest link. Give their count."""
    count = 0
    for point in range(len(groups)):
        unsure[count] = point
        count += (partners[point] < 0) & (values[point] <= shortest[groups[point]])
    return count


def _restart_lists(lists: Lists, points: np.ndarray, partners: np.ndarray, values: np.ndarray) -> None:
    partners[points], values[points] = lists.points[points, 0], lists.values[points, 0]


@kernel
def _choose_links(
    rows: np.ndarray,
    groups: np.ndarray,
    partners: np.ndarray,
    values: np.ndarray,
    shortest: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Find the point at which each group's shortest link starts."""
    for point in range(len(groups)):
        group = groups[point]
        if values[point] <= shortest[group] and partners[point] >= 0:
            end = ends[group]
            if (
                end < 0
                or values[point] < values[end]
                or (
                    values[point] == values[end]
                    and _rank(rows, point, partners[point]) < _rank(rows, end, partners[end])
                )
            ):
                ends[group] = point


@inline
def _rank(rows: np.ndarray, one: int, other: int) -> tuple[int, int]:
    return min(rows[one], rows[other]), max(rows[one], rows[other])


@kernel
def _add_links(
    ends: np.ndarray,
    groups: np.ndarray,
    partners: np.ndarray,
    values: np.ndarray,
    names: np.ndarray,
    links: Merges,
    done: int,
) -> None:
    """Record the chosen links after those `done`, and name the joined groups afresh, from 0."""
    for group in range(len(ends)):
        point = ends[group]
        if point >= 0:
            one, other = _root(names, group), _root(names, groups[partners[point]])
            if one != other:
                names[max(one, other)] = min(one, other)
                links.left[done], links.right[done], links.heights[done] = point, partners[point], values[point]
                done += 1
    count = 0
    for group in range(len(names)):  # a group's parent has a lower number, and so has its new name already
        is_root = names[group] == group
        names[group] = count if is_root else names[names[group]]
        count += is_root


@inline
def _root(parents: np.ndarray, group: int) -> int:
    while parents[group] != group:
        parents[group] = parents[parents[group]]
        group = parents[group]
    return group
