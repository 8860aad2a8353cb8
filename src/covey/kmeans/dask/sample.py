"""A weighted sample of Dask rows on which to seed and relocate. Its size does not depend on theirs."""

from functools import partial
from typing import NamedTuple

import numpy as np

from covey.compute.checks import read_only
from covey.compute.progress import report
from covey.kmeans.dask.shard import DaskShard
from covey.kmeans.problem import Problem
from covey.kmeans.shard import Shard
from covey.kmeans.starts import starting_centres
from covey.kmeans.summary import sample_size, sensitivities

_MOST_ROUNDS = 8


class _Guide(NamedTuple):
    """Rough centres, and how all the rows fall about them."""

    centres: np.ndarray
    masses: np.ndarray
    sse: float


def weighted_sample(shard: DaskShard, count: int, random: np.random.RandomState) -> Problem:
    """Each round draws rows by their errors at the last round's seeds.

    One very distant group can hold nearly all the error, and so hide a nearer one until it has a seed itself.
    Rounds therefore go on for as long as new seeds halve the SSE.
    """
    size = sample_size(count, shard.columns)
    sample, sse = _draw(shard, None, size, count, random), np.inf
    for done in range(_MOST_ROUNDS if shard.with_weight > size else 0):
        report("sampling", done, _MOST_ROUNDS)
        centres = starting_centres("k-means++", sample, count, random)
        shard.start(centres)
        guide = _Guide(centres, shard.totals.cluster_weights, shard.sse(centres))
        if guide.sse >= sse / 2:
            break
        sample, sse = _draw(shard, guide, size, count, random), guide.sse
    return sample


def _draw(shard: DaskShard, guide: _Guide | None, size: int, count: int, random: np.random.RandomState) -> Problem:
    question = partial(_draw_from_part, guide, size, shard.with_weight, random.randint(2**31 - 1))
    rows, weights = shard.ask(question, _joined)
    padding = (0, max(count - len(rows), 0))  # Seeding needs a row for each centre, if only one without weight.
    rows, weights = np.pad(rows, (padding, (0, 0)), "edge"), np.pad(weights, padding)
    return shard.problem._replace(rows=read_only(rows), weights=read_only(weights))


def _draw_from_part(
    guide: _Guide | None, size: int, total: int, seed: int, shard: Shard, first_row: int
) -> tuple[np.ndarray, np.ndarray]:
    """Without a guide, all rows that have weight are equally likely. With one, that is a quarter of their chance."""
    shares = (shard.weights > 0) / total
    if guide is not None:
        errors = shard.errors(guide.centres.copy()) * shard.weights
        shares = (shares + sensitivities(shard.weights, errors, shard.labels, guide.masses, guide.sse)) / 4
    chances = np.minimum(shares * size, 1)
    picks = np.flatnonzero(np.random.default_rng([seed, first_row]).random(len(chances)) < chances)
    return shard.rows[picks], shard.weights[picks] / chances[picks]


def _joined(one: tuple[np.ndarray, ...], other: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
    return tuple(map(np.concatenate, zip(one, other, strict=True)))
