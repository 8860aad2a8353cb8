"""Lloyd's algorithm and the rules that stop it."""

from typing import NamedTuple

import numpy as np

from covey.compute.progress import report
from covey.kmeans.refill import refill
from covey.kmeans.shard import Shard


class Rules(NamedTuple):
    """How a run goes. The fields are `KMeans`'s arguments; a tolerance of None or 0 switches its rule off."""

    max_iter: int = 300
    tol: float | None = 1e-4
    moved_tol: float | None = None
    sse_tol: float | None = None
    stop_when: str = "any"
    refill: str = "farthest"


class Run(NamedTuple):
    centres: np.ndarray
    labels: np.ndarray
    sse: float
    iterations: int
    stop_reason: str
    filled: int  # clusters that have rows


def lloyd(shard: Shard, centres: np.ndarray, rules: Rules) -> Run:
    """Iterations are counted as scikit-learn counts them. The labels are always those of the final centres."""
    moved = shard.start(centres)
    stop, reason = _Stop(shard, centres, rules, weight=moved), None
    for iteration in range(1, rules.max_iter + 1):
        report("k-means", iteration - 1, rules.max_iter)
        if not refill(shard, centres, rules.refill) and not moved:
            reason = "converged"
            break
        previous, centres = centres, shard.means(centres)
        reason = stop.reason(moved, previous, centres)
        moved = shard.assign(centres)
        if reason:
            break
    while refilled := refill(shard, centres, "farthest"):  # the last assignment may have emptied a cluster
        centres[refilled] = shard.means(centres)[refilled]
        shard.assign(centres)
    filled = int(np.count_nonzero(shard.totals.sizes))
    return Run(centres, shard.labels.copy(), shard.sse(centres), iteration, reason or "max_iter", filled)


class _Stop:
    def __init__(self, shard: Shard, centres: np.ndarray, rules: Rules, weight: float) -> None:
        self.shard, self.rules, self.weight = shard, rules, weight
        self.sse = shard.sse(centres) if rules.sse_tol else np.inf

    def reason(self, moved: float, previous: np.ndarray, centres: np.ndarray) -> str | None:
        """The names of the tolerances that end the run after this iteration, if any do."""
        rules, met = self.rules, {}
        if rules.moved_tol:
            met["moved_tol"] = moved <= rules.moved_tol * self.weight
        if rules.tol:
            shift = (centres - previous).ravel()
            met["tol"] = np.add.reduce(shift * shift) <= rules.tol * self.shard.variance
        if rules.sse_tol:
            before, self.sse = self.sse, self.shard.sse(centres)
            met["sse_tol"] = before - self.sse <= rules.sse_tol * before
        if rules.stop_when == "all" and not all(met.values()):
            return None
        return " and ".join(name for name in met if met[name]) or None
