"""Where to start under size limits. Limits that bind want centres where rows are many, not where errors are large."""

from math import ceil
from operator import attrgetter

import numpy as np

from covey.compute.checks import as_weights
from covey.kmeans.limits import LimitedSearch
from covey.kmeans.lloyd import Rules, lloyd
from covey.kmeans.seeding import plus_plus
from covey.kmeans.shard import Shard

_ENTRANTS = 16  # for an effort of 1
_HEATS = (64, 256)  # rows for each cluster in the sample
_CULL = 4  # one start in this many goes on to the next heat
_RULES = Rules(max_iter=30, tol=None, sse_tol=3e-4)


def best_start(
    search: LimitedSearch, centres: np.ndarray, effort: float, random: np.random.RandomState, spherical: bool
) -> np.ndarray:
    """Race `centres` against fresh starts, on ever larger samples."""
    count, starts = search.clusters, [centres]
    generator = np.random.default_rng(random.randint(2**31 - 1))
    for size in _HEATS:
        sample = search.sample(min(size * count, len(search.rows)), generator)
        rows, weights = sample.rows, as_weights(None, len(sample.rows))
        if size == _HEATS[0]:
            for entrant in range(1, ceil(_ENTRANTS * effort)):
                picks = plus_plus(rows, weights, count, random) if entrant % 2 else generator.permutation(len(rows))
                starts.append(rows[picks[:count]].astype(np.float64))
        shard = Shard(rows, weights, sample, spherical=spherical)
        runs = sorted((lloyd(shard, start, _RULES) for start in starts), key=attrgetter("sse"))
        starts = [run.centres for run in runs[: ceil(len(runs) / _CULL)]]
    return starts[0]
