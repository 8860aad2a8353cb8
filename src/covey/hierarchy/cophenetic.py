"""The correlation between distances and the heights at which a tree joins the same pairs, in linear memory."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from covey.compute.checks import as_rows, rescaled, safe_exponent
from covey.compute.distances import pairwise
from covey.compute.jit import kernel
from covey.compute.metrics import METRICS, in_safe_units, metric_name, prepare, refuse_distances_as_rows
from covey.compute.rows import take_rows
from covey.compute.threads import run_blocks, using_threads
from covey.hierarchy.nodes import Nodes

_STRIP = 16  # leaves whose distances are held at a time

type Strips = Callable[[int, int], np.ndarray]  # from places `start` to `stop` in leaf order, to all from `start` on


def cophenetic_correlation(nodes: Nodes, y: Any, metric: str | None) -> float:
    """In leaf order, two leaves join at the latest of the merges whose seams lie between them."""
    pairs = np.arange(len(nodes.heights), 0, -1)  # of each leaf with those to its right
    if not len(pairs):
        return np.nan
    strips, merge_at = _strips(np.asanyarray(y), metric, nodes.leaf_order), np.argsort(nodes.seams)
    heights, moments = nodes.heights / (nodes.heights.max() or 1), np.empty((len(pairs), 5))

    def measure(start: int, stop: int) -> None:
        with using_threads(1):
            for first in range(start, stop, _STRIP):
                last = min(first + _STRIP, stop)
                _fill_moments(strips(first, last), merge_at[first:], heights, moments[first:last])

    run_blocks(measure, len(pairs), 4 * len(pairs), multiple=_STRIP, step="cophenetic correlation")
    means = moments[:, :2] - moments[0, :2]
    distance, height = (means - np.average(means, axis=0, weights=pairs)).T
    between = np.stack([distance * distance, height * height, distance * height], axis=1) * pairs[:, None]
    of_distances, of_heights, of_both = (moments[:, 2:] + between).sum(axis=0)
    spread = np.sqrt(of_distances) * np.sqrt(of_heights)
    return float(np.clip(of_both / spread, -1, 1)) if spread else np.nan


def _strips(y: np.ndarray, metric: str | None, order: np.ndarray) -> Strips:
    """Distances in any units whose squares are safe."""
    count = len(order)
    if y.shape[:1] != (count * (count - 1) // 2 if y.ndim == 1 else count,):
        raise ValueError(f"y has shape {y.shape}, which does not fit a tree of {count:,} leaves")
    if y.ndim == 1:
        column = prepare(as_rows(y[:, None]), "precomputed")
        return partial(_from_condensed, rescaled(column[:, 0], safe_exponent(column.max())), order)
    values, name = as_rows(y), metric_name(metric or "euclidean")
    if metric is None:
        refuse_distances_as_rows(values)
    values = in_safe_units(values, name)[0]
    if name == "precomputed":
        return lambda start, stop: values[np.ix_(order[start:stop], order[start:])]
    rows = take_rows(values, order)
    return lambda start, stop: pairwise(rows[start:stop], rows[start:], METRICS[name])


def _from_condensed(distances: np.ndarray, order: np.ndarray, start: int, stop: int) -> np.ndarray:
    low, high = (side.outer(order[start:stop], order[start:]) for side in (np.minimum, np.maximum))
    return distances[low * (2 * len(order) - low - 3) // 2 + high - 1]


@kernel
def _fill_moments(distances: np.ndarray, merge_at: np.ndarray, heights: np.ndarray, moments: np.ndarray) -> None:
    """For each leaf's pairs: the mean distance and height, their centred squares, and their centred product."""
    for leaf in range(len(moments)):
        merge = merge_at[leaf]
        first_distance, first_height = np.float64(distances[leaf, leaf + 1]), heights[merge]  # against cancellation
        of_distances = of_heights = squared_distances = squared_heights = products = 0.0
        for seam in range(leaf, len(merge_at)):
            merge = max(merge, merge_at[seam])
            distance, height = distances[leaf, seam + 1] - first_distance, heights[merge] - first_height
            of_distances += distance
            of_heights += height
            squared_distances += distance * distance
            squared_heights += height * height
            products += distance * height
        count = len(merge_at) - leaf
        moments[leaf, 0] = first_distance + of_distances / count
        moments[leaf, 1] = first_height + of_heights / count
        moments[leaf, 2] = squared_distances - of_distances * of_distances / count
        moments[leaf, 3] = squared_heights - of_heights * of_heights / count
        moments[leaf, 4] = products - of_distances * of_heights / count
