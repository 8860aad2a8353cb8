"""A tree of bounding boxes over points in spatial order. Each node has one child to a lane.

Leaves come first among the nodes, and the root last. Values are rounded, so a search only proposes candidates.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from covey.compute.jit import inline, kernel
from covey.compute.simd import LANES, VECTOR_BYTES, Vector, aligned, bits, intrinsic, least, load, lowest_bit, where
from covey.compute.spatial import spatial_order

_SINGLE_RANGE = 1e12  # float32 holds the squares of such values and of their inverses
_SINGLE_DETAIL = 2.0**-15  # the least gap between neighbours, as a share of their distance from the origin


class Boxes(NamedTuple):
    lows: np.ndarray  # [node, column, lane]; a leaf's are its points, and an unused lane's are infinite
    highs: np.ndarray  # [node - leaves, column, lane]
    extras: np.ndarray  # [node, lane]: a number for each point, and the largest in each box
    groups: np.ndarray  # [node, lane]: each point's group, at first its own number; -1 for a box that holds several
    parents: np.ndarray  # [node]: the parent times the lanes, plus the lane; -1 for the root
    first_children: np.ndarray  # [node - leaves]
    origin: np.ndarray  # points are kept relative to this


def box_order(points: np.ndarray) -> np.ndarray:
    """The order in which `build_boxes` takes points."""
    return spatial_order(points, LANES)


def build_boxes(points: np.ndarray, extras: np.ndarray | None = None) -> Boxes:
    """Over float64 points in `box_order`. A point's number is its leaf times the lanes, plus its lane."""
    sample = points[:: len(points) // 64 + 1]
    origin = np.sort(sample, axis=0)[len(sample) // 2]
    extras = np.zeros(len(points)) if extras is None else extras
    dtype = np.float32 if _single_serves(points, origin, extras) else np.float64
    lanes, columns = VECTOR_BYTES // np.dtype(dtype).itemsize, points.shape[1]
    counts = [-(-len(points) // lanes)]
    while counts[-1] > 1 or len(counts) == 1:
        counts.append(-(-counts[-1] // lanes))
    starts = np.cumsum([0, *counts])
    boxes = Boxes(
        aligned((starts[-1], columns, lanes), dtype),
        aligned((starts[-1] - counts[0], columns, lanes), dtype),
        aligned((starts[-1], lanes), dtype),
        aligned((starts[-1], lanes), np.int32 if dtype is np.float32 else np.int64),
        np.concatenate([*(starts[up] * lanes + np.arange(count) for up, count in enumerate(counts[:-1], 1)), [-1]]),
        np.concatenate([starts[down] + lanes * np.arange(count) for down, count in enumerate(counts[1:])]),
        origin,
    )
    boxes.lows[counts[0] - 1 :], boxes.highs[:], boxes.extras[counts[0] - 1 :] = np.inf, -np.inf, -np.inf
    boxes.groups[counts[0] - 1 :] = -1
    _fill(points, extras, boxes)
    return boxes


def set_groups(boxes: Boxes, groups: np.ndarray) -> None:
    """Give each point a group, numbered from 0. A walk never proposes a point to another of its group."""
    boxes.groups.ravel()[: len(groups)] = groups
    _spread_groups(boxes.groups, boxes.parents)


@kernel
def _spread_groups(groups: np.ndarray, parents: np.ndarray) -> None:
    for node in range(len(parents) - 1):
        parent, lane = locate_lane(groups, parents[node])
        alike = bits(load(groups, (node, 0)) == groups[node, 0]) == (1 << lane_count(groups)) - 1
        groups[parent, lane] = groups[node, 0] if alike else -1


def _single_serves(points: np.ndarray, origin: np.ndarray, extras: np.ndarray) -> bool:
    """Whether float32 tells most points from their neighbours. A wrong guess costs time, never the answer."""
    picks = np.arange(0, len(points) - 1, len(points) // 256 + 1)
    gaps = np.abs(points[picks + 1] - points[picks]).max(axis=1)
    blurred = gaps < np.maximum(_SINGLE_DETAIL * np.abs(points[picks] - origin).max(axis=1), 1 / _SINGLE_RANGE)
    largest = max(points.max() - points.min(), np.abs(extras).max())
    return bool(largest < _SINGLE_RANGE and np.count_nonzero(blurred & (gaps > 0)) <= len(picks) // 8)


@kernel
def _fill(points: np.ndarray, extras: np.ndarray, boxes: Boxes) -> None:
    lanes, leaves = boxes.lows.shape[2], leaf_count(boxes)
    for leaf in range(leaves):
        for lane in range(min(lanes, len(points) - leaf * lanes)):
            boxes.extras[leaf, lane], boxes.groups[leaf, lane] = extras[leaf * lanes + lane], leaf * lanes + lane
            for column in range(points.shape[1]):
                boxes.lows[leaf, column, lane] = points[leaf * lanes + lane, column] - boxes.origin[column]
    for node in range(len(boxes.lows) - 1):
        _enclose(boxes, node)


@intrinsic
def lane_count(_: Any, array: Any) -> Any:
    """Of a vector of the array's type. As a constant, it turns divisions into shifts."""
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, Vector(array.dtype).lanes)


@inline
def locate_lane(array: np.ndarray, place: int) -> tuple[int, int]:
    """The node and lane of a point, or of an entry in `parents`."""
    return place >> lowest_bit(lane_count(array)), place & (lane_count(array) - 1)


@inline
def leaf_count(boxes: Boxes) -> int:
    return len(boxes.lows) - len(boxes.highs)


@inline
def _enclose(boxes: Boxes, node: int) -> None:
    """Fit a node's box, which its parent holds, to what it has in it."""
    leaves, (parent, lane) = leaf_count(boxes), locate_lane(boxes.lows, boxes.parents[node])
    boxes.extras[parent, lane] = -least(0 - load(boxes.extras, (node, 0)))
    for column in range(boxes.lows.shape[1]):
        lows = load(boxes.lows, (node, column, 0))
        highs = where(lows < np.inf, lows, -np.inf) if node < leaves else load(boxes.highs, (node - leaves, column, 0))
        boxes.lows[parent, column, lane], boxes.highs[parent - leaves, column, lane] = least(lows), -least(0 - highs)


@inline
def remove_point(boxes: Boxes, point: int) -> None:
    leaf, lane = locate_lane(boxes.lows, point)
    for column in range(boxes.lows.shape[1]):
        boxes.lows[leaf, column, lane] = np.inf


@inline
def move_point(boxes: Boxes, point: int, anchors: np.ndarray, offsets: np.ndarray, extra: float) -> None:
    """Put a point at its anchor plus its offset. The boxes around it grow, and never shrink."""
    leaves, (leaf, lane) = leaf_count(boxes), locate_lane(boxes.lows, point)
    boxes.extras[leaf, lane] = extra
    for column in range(boxes.lows.shape[1]):
        boxes.lows[leaf, column, lane] = anchors[point, column] - boxes.origin[column] + offsets[point, column]
    place = boxes.parents[leaf]
    while place >= 0:
        node, at = locate_lane(boxes.lows, place)
        boxes.extras[node, at] = max(boxes.extras[node, at], boxes.extras[leaf, lane])
        for column in range(boxes.lows.shape[1]):
            value = boxes.lows[leaf, column, lane]
            boxes.lows[node, column, at] = min(boxes.lows[node, column, at], value)
            boxes.highs[node - leaves, column, at] = max(boxes.highs[node - leaves, column, at], value)
        place = boxes.parents[node]
