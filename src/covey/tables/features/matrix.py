"""The matrix that is clustered, and how its gaps are handled when there are many."""

from dataclasses import dataclass, replace

import numpy as np

from covey.compute.checks import read_only
from covey.compute.distances import Nearest, nearest
from covey.compute.jit import kernel
from covey.compute.metrics import METRICS
from covey.compute.threads import run_blocks


@dataclass(frozen=True)
class Features:
    rows: np.ndarray  # [usable row, feature]: clipped and weighted, with gaps filled
    unclipped: np.ndarray  # the same without the clip, which hides outliers
    observed: np.ndarray | None  # False in gaps, or None where gaps are so few that their fills serve
    usable: np.ndarray  # [table row], False for a row that is nearly empty
    groups: np.ndarray  # [feature], its source column's place in `names`
    names: list[str]
    categorical: np.ndarray  # [source column]
    is_text: bool  # whether all source columns are text
    unseen: dict[str, int]  # by column, the cells whose category is rare or new
    before_pca: Features | None = None  # After PCA each component is a source column; this still has the table's.

    def refilled(self, labels: np.ndarray) -> Features:
        """With each gap at the mean of the cells observed in its row's cluster. Negative labels keep their fills."""
        if self.observed is None:
            return self
        rows = self.rows.copy()
        for feature in np.flatnonzero(~self.observed.all(axis=0)):
            seen = self.observed[:, feature] & (labels >= 0)
            counts = np.bincount(labels[seen], minlength=labels.max() + 1)
            sums = np.bincount(labels[seen], rows[seen, feature], len(counts))
            gaps = np.flatnonzero(~self.observed[:, feature] & (labels >= 0))
            gaps = gaps[counts[labels[gaps]] > 0]
            rows[gaps, feature] = sums[labels[gaps]] / counts[labels[gaps]]
        return replace(self, rows=rows, unclipped=np.where(self.observed, self.unclipped, rows))


def nearest_observed(features: Features, points: np.ndarray) -> Nearest:
    """Each row's nearest point, with Euclidean distances to it and to the next, over the row's observed cells."""
    rows = features.rows
    if features.observed is None:
        return nearest(rows, points, METRICS["euclidean"])
    found = Nearest(np.empty(len(rows), np.int32), np.empty(len(rows)), np.empty(len(rows)))
    inputs = [read_only(np.ascontiguousarray(array)) for array in (rows, features.observed, points)]
    run_blocks(lambda start, stop: _search(start, stop, *inputs, found), len(rows), cost=points.size)
    return found


@kernel
def _search(start: int, stop: int, rows: np.ndarray, observed: np.ndarray, points: np.ndarray, found: Nearest) -> None:
    for row in range(start, stop):
        target, least, second = 0, np.inf, np.inf
        for point in range(len(points)):
            square = 0.0
            for feature in range(rows.shape[1]):
                square += ((rows[row, feature] - points[point, feature]) * observed[row, feature]) ** 2
            if square < least:
                target, least, second = point, square, least
            else:
                second = min(second, square)
        found.target[row], found.distance[row], found.runner_up[row] = target, np.sqrt(least), np.sqrt(second)
