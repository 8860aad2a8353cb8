"""Bisecting k-means' driver: split one leaf at a time with Lloyd's algorithm, and remember the way down."""

import heapq
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from covey.compute.checks import largest_magnitude, read_only
from covey.compute.distances import squared_errors
from covey.compute.progress import on_progress, report
from covey.compute.rows import is_sparse, take_rows
from covey.hierarchy.descent import Forks, clear_descent
from covey.hierarchy.halves import Halves
from covey.hierarchy.merges import linkage_matrix
from covey.kmeans.lloyd import Rules, Run, lloyd
from covey.kmeans.problem import Problem
from covey.kmeans.search import nearest_centres, search_for
from covey.kmeans.shard import Shard
from covey.kmeans.totals import cluster_means

_WORTH_ROUGH_PASSES = 32  # rows


class Plan(NamedTuple):
    leaves: int
    branching: int
    by_size: bool
    rules: Rules
    starts: Callable[[Problem, int], list[np.ndarray]]  # for a leaf's rows, and so many children


class Node(NamedTuple):
    mean: np.ndarray
    sse: float
    weight: float


class Split(NamedTuple):
    """The parent's rows go to the child with the nearest centre."""

    parent: int
    children: range
    centres: np.ndarray
    iterations: int


class Splits:
    """Nodes are numbered as they appear, from the root's 0. Leaves are labelled from left to right."""

    def __init__(self, root: Node) -> None:
        self.nodes, self.splits = [root], list[Split]()

    def add(self, parent: int, children: list[Node], centres: np.ndarray, iterations: int) -> range:
        numbers, ceiling = range(len(self.nodes), len(self.nodes) + len(children)), self.nodes[parent].sse
        self.nodes += [child._replace(sse=min(child.sse, ceiling)) for child in children]  # but for rounding, it is
        self.splits.append(Split(parent, numbers, centres, iterations))
        return numbers

    def leaves(self) -> list[Node]:
        parents, firsts = {split.parent for split in self.splits}, self.first_labels()
        return [self.nodes[node] for node in np.argsort(firsts) if node not in parents]

    def first_labels(self) -> list[int]:
        """The label of each node's leftmost leaf."""
        widths, firsts = [1] * len(self.nodes), [0] * len(self.nodes)
        for split in reversed(self.splits):
            widths[split.parent] = sum(widths[child] for child in split.children)
        for split in self.splits:
            label = firsts[split.parent]
            for child in split.children:
                firsts[child], label = label, label + widths[child]
        return firsts

    def linkage(self) -> np.ndarray:
        """A split into several children becomes merges of equal height."""
        firsts = self.first_labels()
        merges = [
            (firsts[split.parent], firsts[child], self.nodes[split.parent].sse)
            for split in reversed(self.splits)
            for child in split.children[1:]
        ]
        return linkage_matrix(*np.reshape(sorted(merges, key=lambda merge: merge[2]), (-1, 3)).T)

    def descend(self, rows: Any) -> np.ndarray:
        """The label of the leaf that each row reaches. Refuses NaN and infinity."""
        labels = np.full(rows.shape[0], -1, np.int32) if is_sparse(rows) else clear_descent(rows, self._forks())
        if len(unsure := np.flatnonzero(labels < 0)):
            largest_magnitude(rows)
            labels[unsure] = self._descend_exactly(rows if len(unsure) == len(labels) else take_rows(rows, unsure))
        return labels

    def _forks(self) -> Forks:
        centres, children = np.zeros((len(self.nodes), len(self.nodes[0].mean))), np.zeros((len(self.nodes), 2), int)
        for split in self.splits:
            first, stop = children[split.parent] = split.children.start, split.children.start + len(split.centres)
            centres[first:stop] = split.centres
        return Forks(centres, children, np.array(self.first_labels()))

    def _descend_exactly(self, rows: Any) -> np.ndarray:
        """By the search that fitted the splits, so that close calls go the same way."""
        members = {0: np.arange(rows.shape[0])}
        for split in self.splits:
            if len(picks := members.pop(split.parent, np.empty(0))):
                sides = nearest_centres(take_rows(rows, picks) if split.parent else rows, split.centres)
                members.update(zip(split.children, _parted(picks, sides, len(split.children)), strict=True))
        return self.labels(members, rows.shape[0])

    def labels(self, members: dict[int, np.ndarray], count: int) -> np.ndarray:
        labels, firsts = np.empty(count, np.int32), self.first_labels()
        for node, picks in members.items():
            labels[picks] = firsts[node]
        return labels


def bisect(problem: Problem, plan: Plan) -> tuple[Splits, np.ndarray]:
    """The splits and each row's leaf. Leaves that no distinct rows are left to fill are added empty."""
    tree, count = Splits(_root(problem)), problem.rows.shape[0]
    members, waiting = {0: np.arange(count)}, [(0.0, 0)]
    while waiting and len(members) < plan.leaves:
        report("bisecting", len(members), plan.leaves)
        node = heapq.heappop(waiting)[1]
        picks, branches = members[node], min(plan.branching, plan.leaves - len(members) + 1)
        if not tree.nodes[node].sse:
            continue
        part = _part(problem, picks) if node else problem
        with on_progress(None):
            children, centres, sides, iterations = _split(part, tree.nodes[node], branches, plan)
        if len(children) > 1:
            numbers = tree.add(node, children, centres, iterations)
            members.update(zip(numbers, _parted(members.pop(node), sides, len(children)), strict=True))
            for number, child in zip(numbers, children, strict=True):
                heapq.heappush(waiting, (-child.weight if plan.by_size else -child.sse, number))
    if missing := plan.leaves - len(members):
        last = max(members, key=tree.first_labels().__getitem__)
        leaf = tree.nodes[last]
        tree.add(last, [leaf, *[Node(leaf.mean, 0, 0)] * missing], leaf.mean[None], 0)
    return tree, tree.labels(members, count)


def _root(problem: Problem) -> Node:
    labels = np.zeros(len(problem.weights), np.int32)
    mean = cluster_means(problem.rows, problem.weights, labels, 1)
    sse = (squared_errors(problem.rows, mean, labels) * problem.weights).sum()
    return Node(mean[0], float(sse), float(problem.weights.sum()))


def _part(problem: Problem, picks: np.ndarray) -> Problem:
    return problem._replace(rows=take_rows(problem.rows, picks), weights=read_only(problem.weights[picks]))


def _parted(picks: np.ndarray, sides: np.ndarray, count: int) -> list[np.ndarray]:
    return [picks.compress(sides == side) for side in range(count)]


def _split(part: Problem, node: Node, branches: int, plan: Plan) -> tuple[list[Node], np.ndarray, np.ndarray, int]:
    """The children that have any weight, the centres that send rows to them, each row's child, and the iterations."""
    branches = min(branches, int(np.count_nonzero(part.weights)))
    run, means, weights = min(_runs(part, node, branches, plan), key=lambda found: found[0].sse)
    errors = run.cluster_sse - weights * np.square(means - run.centres).sum(axis=1)  # about the means
    if (errors < run.cluster_sse / 2).any():  # the subtraction has cancelled
        errors = np.bincount(run.labels, squared_errors(part.rows, means, run.labels) * part.weights, branches)
    filled = run.central_rows >= 0
    children = list(map(Node, means[filled], errors[filled].tolist(), weights[filled].tolist(), strict=True))
    sides = run.labels if filled.all() else nearest_centres(part.rows, run.centres[filled])
    return children, run.centres[filled], sides, run.iterations


def _runs(part: Problem, node: Node, branches: int, plan: Plan) -> Iterator[tuple[Run, np.ndarray, np.ndarray]]:
    """Each start's run, with the means and weights of its clusters."""
    rows, rules, variance = part.rows, plan.rules, node.sse / node.weight / len(node.mean)
    rough = branches == 2 and not is_sparse(rows) and len(rows) >= _WORTH_ROUGH_PASSES
    halves = Halves(rows, part.weights, node.mean, variance) if rough else None
    shard = Shard(rows, part.weights, search_for(rows, branches, once=rough))
    shard.variance = variance
    for start in plan.starts(part, branches):
        passes = 0
        if halves:
            start, passes = halves.settle(start, (rules.tol or 0) * variance / 4, rules.max_iter - 1)
        run = lloyd(shard, start, rules._replace(max_iter=rules.max_iter - passes))
        yield run._replace(iterations=run.iterations + passes), shard.means(run.centres), shard.totals.cluster_weights
