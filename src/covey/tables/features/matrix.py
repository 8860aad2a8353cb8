"""The matrix that is clustered, and how its gaps are handled when there are many."""

from dataclasses import dataclass, replace

import numpy as np

from covey.compute.distances import Nearest

BLOCK = 2**20  # values handled at once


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
    before_pca: "Features | None" = None  # After PCA each component is a source column; this still has the table's.

    def refilled(self, labels: np.ndarray) -> "Features":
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
    rows, observed = features.rows, features.observed
    found = Nearest(np.empty(len(rows), np.int32), np.empty(len(rows)), np.empty(len(rows)))
    size = BLOCK // points.size + 1
    for start in range(0, len(rows), size):
        block = slice(start, start + size)
        differences = rows[block, None] - points
        if observed is not None:
            differences *= observed[block, None]
        squares = np.einsum("ijk,ijk->ij", differences, differences)
        found.target[block] = squares.argmin(axis=1)
        least = np.partition(np.pad(squares, [(0, 0), (0, 1)], constant_values=np.inf), 1, axis=1)
        found.distance[block], found.runner_up[block] = np.sqrt(least[:, :2].T)
    return found
