"""Ways to give an empty cluster some rows. Equal rows always move together, so that weights equal repeats."""

from functools import partial

import numpy as np

from covey.compute.distances import nearest, squared_errors
from covey.compute.metrics import METRICS
from covey.compute.rows import take_rows
from covey.kmeans.shard import AnyShard, Shard, WorstRow


def _copies(worst: WorstRow, centres: np.ndarray, shard: Shard) -> np.ndarray:
    """The worst row, and the rows that equal it."""
    alike = np.flatnonzero((shard.blame(centres) == worst.error) & (shard.labels == worst.cluster))
    if not len(alike):
        return alike
    return alike[squared_errors(take_rows(shard.rows, alike), worst.values, np.zeros(len(alike), np.int32)) == 0]


def _same_side(worst: WorstRow, centres: np.ndarray, shard: Shard) -> np.ndarray:
    """The rows of the worst row's cluster that lie on its side of the centre."""
    members = np.flatnonzero((shard.labels == worst.cluster) & (shard.weights > 0))
    if not len(members):
        return members
    poles = np.concatenate([worst.values, 2 * centres[[worst.cluster]] - worst.values])
    return members[nearest(shard.rows, poles, METRICS["sqeuclidean"], members).target == 0]


REFILLS = {"farthest": _copies, "split": _same_side}


def refill(shard: AnyShard, centres: np.ndarray, way: str) -> list[int]:
    """Refill the empty clusters, as far as there are distinct rows, and list those that were refilled.

    "farthest" starts from the worst of all rows, and "split" from the worst in the cluster with the largest SSE.
    """
    if np.count_nonzero(shard.totals.sizes) == len(centres):
        return []
    donors, refilled = shard.totals.sizes > 0, []
    while not (sizes := shard.totals.sizes).all():
        among = donors
        if way == "split":
            centres = shard.means(centres)
            among = donors & (np.arange(len(centres)) == (shard.survey(centres)[0] * donors).argmax())
        worst = shard.worst_row(centres, among)
        if not worst.error:
            break
        claim = partial(REFILLS[way], worst, centres)
        if 0 < shard.count(claim) < sizes[worst.cluster]:  # never empty one cluster to fill another
            refilled.append(int(sizes.argmin()))
            shard.hand_over(claim, refilled[-1])
            donors[refilled[-1]] = way == "split"
        else:
            donors[worst.cluster] = False
    return refilled
