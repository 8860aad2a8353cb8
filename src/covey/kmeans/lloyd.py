"""Lloyd's algorithm and the rules that stop it."""

import math
from typing import NamedTuple

import numpy as np

from covey.compute.distances import squared_moves
from covey.compute.progress import report
from covey.kmeans.refill import refill
from covey.kmeans.shard import AnyShard


class Rules(NamedTuple):
    """How a run goes. The fields are `KMeans`'s arguments; a tolerance of None or 0 switches its rule off."""

    max_iter: int = 300
    tol: float | None = 1e-4
    moved_tol: float | None = None
    sse_tol: float | None = None
    stop_when: str = "any"
    refill: str = "farthest"
    trace: bool = False


class Step(NamedTuple):
    """One assignment of the rows: the centres, their SSE, and the rows that changed cluster, with their new labels."""

    centres: np.ndarray
    sse: float
    moved_rows: np.ndarray
    moved_to: np.ndarray


class Run(NamedTuple):
    centres: np.ndarray
    labels: np.ndarray
    sse: float
    iterations: int
    stop_reason: str
    filled: int  # clusters that have rows
    cluster_sse: np.ndarray
    central_rows: np.ndarray  # each cluster's row nearest its centre, or -1
    trace: list[Step] | None


def lloyd(shard: AnyShard, centres: np.ndarray, rules: Rules) -> Run:
    """Iterations are counted as scikit-learn counts them. The labels are always those of the final centres."""
    moved = shard.start(centres)
    stop, trace, reason = _Stop(shard, centres, rules, weight=moved), _Trace(shard, rules.trace), None
    trace.record(centres)
    for iteration in range(1, rules.max_iter + 1):
        report("k-means", iteration - 1, rules.max_iter)
        if not refill(shard, centres, rules.refill) and not moved:
            reason = "converged"
            break
        previous, centres = centres, shard.means(centres)
        reason = stop.reason(moved, previous, centres)
        moved = shard.assign(centres)
        trace.record(centres)
        if reason:
            break
    for _ in centres:  # the last assignment may have emptied clusters; one that sits on a row stays filled
        if not (refilled := refill(shard, centres, "farthest")):
            break
        centres[refilled] = shard.means(centres)[refilled]
        shard.assign(centres)
        trace.record(centres)
    cluster_sse, central_rows = shard.survey(centres)
    labels, filled = shard.labels.copy(), int(np.count_nonzero(shard.totals.sizes))
    sse, reason = math.fsum(cluster_sse), reason or "max_iter"
    return Run(centres, labels, sse, iteration, reason, filled, cluster_sse, central_rows, trace.steps)


class _Trace:
    def __init__(self, shard: AnyShard, wanted: bool) -> None:
        self.shard, self.labels = shard, np.full(1, -1)
        self.steps: list[Step] | None = [] if wanted else None

    def record(self, centres: np.ndarray) -> None:
        if self.steps is not None:
            moved = np.flatnonzero(self.shard.labels != self.labels)
            self.labels = self.shard.labels.copy()
            self.steps.append(Step(centres.copy(), self.shard.sse(centres), moved, self.labels[moved]))


class _Stop:
    def __init__(self, shard: AnyShard, centres: np.ndarray, rules: Rules, weight: float) -> None:
        self.shard, self.rules, self.weight = shard, rules, weight
        self.sse = shard.sse(centres) if rules.sse_tol else np.inf

    def reason(self, moved: float, previous: np.ndarray, centres: np.ndarray) -> str | None:
        """The names of the tolerances that end the run after this iteration, if any do."""
        rules, met = self.rules, {}
        if rules.moved_tol:
            met["moved_tol"] = moved <= rules.moved_tol * self.weight
        if rules.tol:
            met["tol"] = squared_moves(previous, centres).sum() <= rules.tol * self.shard.variance
        if rules.sse_tol:
            before, self.sse = self.sse, self.shard.sse(centres)
            met["sse_tol"] = before - self.sse <= rules.sse_tol * before
        if rules.stop_when == "all" and not all(met.values()):
            return None
        return " and ".join(name for name in met if met[name]) or None
