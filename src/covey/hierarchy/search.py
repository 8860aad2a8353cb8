"""Nearest clusters, found among the boxes of their centres, and the merges that follow.

The distance between centres bounds every linkage from below (Yu and others 2021, ParChain). Under squared
distances, adding both spreads gives the mean over the pairs of rows, which also bounds the greatest.
"""

from typing import NamedTuple

import numpy as np

from covey.compute.boxes import Boxes, move_point, remove_point
from covey.compute.jit import inline, kernel
from covey.compute.metrics import Metric
from covey.compute.tile import SQUARED_DIFFERENCE
from covey.compute.walk import CANDIDATE, QUERY, VISITS, Walk, next_candidate, set_reach, start_walk
from covey.hierarchy.clusters import Clusters, Members, Scratch, absorb, between_centres, between_rows, uses_rows
from covey.hierarchy.links import Links, first_cluster, is_fresh, is_mutual, link, next_cluster, record
from covey.hierarchy.merges import Merges
from covey.hierarchy.methods import Method

_BETWEEN_REPORTS = 1e8  # work, in rough nanoseconds


class Forest(NamedTuple):
    clusters: Clusters
    members: Members
    links: Links
    boxes: Boxes
    method: Method
    metric: Metric


class Searcher(NamedTuple):
    """One thread's scratch space."""

    walk: Walk
    scratch: Scratch
    best: np.ndarray  # [query]
    partners: np.ndarray  # [query]
    query: np.ndarray  # room for one


def extra_of(clusters: Clusters, method: Method, metric: Metric, picks: int | slice) -> np.ndarray:
    """The part of a candidate's bound that its distance does not give."""
    spread_counts = metric.term == SQUARED_DIFFERENCE and not (metric.root or method.of_centres)
    return 1 / clusters.masses[picks] if method.ward else clusters.spreads[picks] * -np.float64(spread_counts)


_extra = inline(extra_of)


@inline
def _shorten_reach(forest: Forest, walk: Walk, query: int, cluster: int, best: float) -> None:
    own = _extra(forest.clusters, forest.method, forest.metric, cluster)
    if best <= forest.links.keys[cluster]:  # none can be nearer, however many tie
        reach, slope = -np.inf, 0.0
    elif forest.method.ward:
        reach, slope = best * own, best
    else:
        reach, slope = (best * best if forest.metric.root else best) * (1 + 1e-5) + own, 1.0
    set_reach(walk, query, reach, slope)


@inline
def _work_done(searcher: Searcher) -> float:
    """In rough nanoseconds, counted and never timed."""
    columns = len(searcher.scratch.panel)
    return searcher.walk.state[VISITS] * (10 + columns / 2) + searcher.scratch.tiles[0] * (60 + 4 * columns)


@inline
def _search(forest: Forest, searcher: Searcher, queries: np.ndarray, together: int) -> None:
    """Link each of these clusters to its nearest."""
    clusters, method, metric, walk = forest.clusters, forest.method, forest.metric, searcher.walk
    for first in range(0, len(queries), together):
        count = min(together, len(queries) - first)
        start_walk(forest.boxes, walk, queries, first, count, metric)
        for query in range(count):
            searcher.best[query] = np.inf
        while next_candidate(forest.boxes, walk, metric):
            query, candidate = walk.state[QUERY], walk.state[CANDIDATE]
            cluster, best = queries[first + query], searcher.best[query]
            if uses_rows(method, metric):
                one, other = clusters.names[cluster], clusters.names[candidate]
                value = between_rows(forest.members, method, metric, one, other, best, searcher.scratch)
            else:
                value = between_centres(clusters, method, cluster, candidate)
            if value < best:
                searcher.best[query], searcher.partners[query] = value, candidate
                _shorten_reach(forest, walk, query, cluster, value)
        for query in range(count):
            link(forest.links, method, queries[first + query], searcher.partners[query], searcher.best[query])


@inline
def _merge(forest: Forest, cluster: int, merges: Merges, merge: int) -> tuple[int, int]:
    """Merge a cluster with its partner. The heavier keeps its place, since it is nearer the new centre."""
    clusters, links, partner = forest.clusters, forest.links, forest.links.partners[cluster]
    kept, freed = (cluster, partner) if clusters.masses[cluster] >= clusters.masses[partner] else (partner, cluster)
    record(links, forest.method, kept, freed, merges, merge)
    absorb(clusters, forest.members, forest.method, forest.metric, kept, freed)
    remove_point(forest.boxes, freed)
    extra = _extra(clusters, forest.method, forest.metric, kept)
    move_point(forest.boxes, kept, clusters.anchors, clusters.offsets, extra)
    return kept, freed


@kernel
def merge_mutual(forest: Forest, searched: np.ndarray, wanted: np.ndarray, merges: Merges, done: int) -> int:
    """Make every merge that these searches allow, and mark as `wanted` the clusters that chains now wait for."""
    links = forest.links
    for cluster in searched:
        if is_fresh(links, cluster):
            if is_mutual(links, cluster):
                wanted[_merge(forest, cluster, merges, done)[0]] = True
                done += 1
            else:
                wanted[links.partners[cluster]] = True
    return done


@kernel
def advance(
    forest: Forest, searcher: Searcher, queries: np.ndarray, together: int, merges: Merges, done: int, goal: int
) -> tuple[int, float]:
    """Search for the `queries`. Then merge and search one cluster at a time, until `goal` or a report is due.

    Gives the merges and the work done. The two jobs share a kernel because a search is slow to compile.
    """
    links, cluster, other = forest.links, -1, -1
    while True:
        _search(forest, searcher, queries, together)
        if done >= goal or _work_done(searcher) > _BETWEEN_REPORTS:
            return done, _work_done(searcher)
        if cluster < 0:
            cluster = other = first_cluster(links)
        cluster = other = next_cluster(links, forest.method, cluster, other)
        queries = searcher.query[:0]
        if is_fresh(links, cluster):
            cluster, other = _merge(forest, cluster, merges, done)
            done += 1
        else:
            searcher.query[0], queries = cluster, searcher.query
