"""The best of several runs: on all rows, or on samples of them (CLARA, Kaufman and Rousseeuw 1990)."""

from typing import NamedTuple

import numpy as np

from covey.compute.checks import read_only
from covey.medoids.spaces import Rows, Space
from covey.medoids.starts import build, plus_plus
from covey.medoids.swaps import Run, faster_pam


class Plan(NamedTuple):
    clusters: int
    first: str | np.ndarray  # the first run's start; the others are drawn
    runs: int
    max_iter: int
    random: np.random.RandomState


def search_all(space: Space, weights: np.ndarray, plan: Plan) -> Run:
    searched, runs = space.for_search(), []
    for run in range(plan.runs):
        if run == 0 and isinstance(plan.first, np.ndarray):
            start = plan.first
        elif run == 0 and plan.first == "build":
            start = build(
                searched._replace(bounds=None) if isinstance(searched, Rows) else searched, weights, plan.clusters
            )
        else:
            start = plus_plus(searched, weights, plan.clusters, plan.random)
        runs.append(faster_pam(searched, weights, start, plan.max_iter, plan.random))
    return min(runs, key=lambda run: run.cost)


def search_samples(space: Space, weights: np.ndarray, plan: Plan, size: int) -> Run:
    """Each sample is drawn by weight and judged on all rows.

    It also holds the best medoids so far. The first of those come from all rows, so no sample lacks distinct rows.
    """
    given = isinstance(plan.first, np.ndarray)
    kept = plan.first if isinstance(plan.first, np.ndarray) else plus_plus(space, weights, plan.clusters, plan.random)
    runs: list[Run] = []
    for _ in range(plan.runs):
        drawn = plan.random.choice(len(weights), size - plan.clusters, p=weights / weights.sum())
        picks, copies = np.unique(np.concatenate([kept, drawn]), return_counts=True)
        shares = read_only(np.where(weights[picks] > 0, copies, 0.0))
        first = picks.searchsorted(kept) if given else plan.first
        run = search_all(space.take(picks), shares, plan._replace(first=first, runs=1))
        medoids = picks[run.medoids]
        runs.append(run._replace(medoids=medoids, cost=float((weights * space.nearest(medoids).distance).sum())))
        best = min(runs, key=lambda run: run.cost)
        kept = best.medoids
    return best
