import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import squared_distances
from strategies import matrices

from covey.compute.boxes import box_order, build_boxes, move_point, remove_point, set_groups
from covey.compute.jit import kernel
from covey.compute.metrics import METRICS
from covey.compute.tile import TILE_ROWS
from covey.compute.walk import CANDIDATE, QUERY, new_walk, next_candidate, set_reach, start_walk


@kernel
def change(boxes, removed, moved, points, offsets, extras):
    for point in moved:
        move_point(boxes, point, points, offsets, extras[point])
    for point in removed:
        remove_point(boxes, point)


@kernel
def count_proposals(boxes, walk, queries, together, metric, reach, slope, counts):
    for first in range(0, len(queries), together):
        count = min(together, len(queries) - first)
        start_walk(boxes, walk, queries, first, count, metric)
        for query in range(count):
            set_reach(walk, query, reach, slope)
        while next_candidate(boxes, walk, metric):
            counts[first + walk.state[QUERY], walk.state[CANDIDATE]] += 1


@pytest.mark.kernels
@given(
    st.integers(1, 6).flatmap(lambda columns: matrices(columns, 2500)),
    st.integers(1, TILE_ROWS),
    st.sampled_from([0.0, 0.1, 1.0, np.inf]),
    st.sampled_from([0.0, 1.0]),
    st.sampled_from([1, 100]),
)
def test_each_point_in_reach_is_proposed_once(rows, together, reach, slope, group_size):
    rng, count = np.random.default_rng(0), len(rows)
    points, extras, groups = rows[box_order(rows)], rng.random(count), np.arange(count) // group_size
    boxes = build_boxes(points, extras)
    set_groups(boxes, groups)
    removed, moved, queries = np.array_split(rng.permutation(count), 3)
    queries, offsets = queries[:50], np.zeros_like(points)
    offsets[moved], extras[moved] = rng.integers(-1, 2, offsets[moved].shape), 2
    change(boxes, removed, moved, points, offsets, extras)

    counts = np.zeros((len(queries), count), np.int64)
    count_proposals(boxes, new_walk(boxes), queries, together, METRICS["sqeuclidean"], reach, slope, counts)
    values, limits = squared_distances(points[queries], points + offsets), reach + slope * extras
    allowed = (groups[queries, None] != groups) & ~np.isin(np.arange(count), removed)
    assert (counts >= (allowed & (values <= limits))).all()
    assert (counts <= (allowed & (values <= 1.01 * limits + 1e-6))).all()
