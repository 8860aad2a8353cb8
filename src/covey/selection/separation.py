"""How many groups a labelling's clusters form, once those that do not stand apart are joined."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from covey.selection.columns import Columns
from covey.selection.geometry import adopted, centres_of
from covey.selection.views import FEWEST_ROWS, LINKS, Categories, Links, Numbers

_NEAREST = 5  # other clusters that each is tested against
_IN_THE_WAY = 0.85  # two centres are no neighbours if a third is within this share of their distance from both


class Separation(NamedTuple):
    groups: int
    clusters: int  # without the strays, which have too few rows to test

    @property
    def complete(self) -> bool:
        return 1 < self.groups == self.clusters


class Separator:
    """The views of one set of rows, which every labelling of them shares."""

    def __init__(self, rows: np.ndarray, columns: Columns, any_shape: bool, random: np.random.Generator) -> None:
        self.rows = rows - rows.mean(axis=0)
        self.views: list[Numbers | Categories | Links] = []
        self.links: Links | None = None
        if columns.numbers:
            numbers = Numbers(self.rows[:, np.concatenate(columns.numbers)], random)
            self.links = Links(numbers) if any_shape and len(rows) > 2 * LINKS else None
            self.views.append(self.links or numbers)
        if columns.categories:
            self.views.append(Categories(self.rows, columns.categories, random))

    def __call__(self, labels: np.ndarray) -> Separation:
        """Labels run from 0, with none skipped."""
        if self.links:
            labels = adopted(self.rows, labels, np.bincount(labels)[labels] < LINKS)
        kept = np.flatnonzero(np.bincount(labels) >= (LINKS if self.links else FEWEST_ROWS))
        if len(kept) < 2:
            return Separation(1, len(kept))
        tests, groups = [view.test(labels) for view in self.views], np.arange(len(kept))
        for one, other in self._neighbours(labels, kept):
            if groups[one] != groups[other] and not any(apart(kept[one], kept[other]) for apart in tests):
                groups[groups == groups[one]] = groups[other]
        return Separation(len(np.unique(groups)), len(kept))

    def _neighbours(self, labels: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """Pairs of places in `kept`, the nearest first."""
        centres = centres_of(self.rows, labels)[kept]
        distances = cdist(centres, centres)
        near = np.zeros(distances.shape, bool)
        for one, line in enumerate(distances):
            others = np.argsort(line, kind="stable")[: _NEAREST + 1]
            near[one, others] = np.maximum(line, distances[others]).min(axis=1) >= _IN_THE_WAY * line[others]
        if self.links:
            near |= self.links.crossings(labels)[np.ix_(kept, kept)] > 0
        pairs = np.argwhere(np.triu(near | near.T, 1))
        return pairs[np.argsort(distances[tuple(pairs.T)], kind="stable")]
