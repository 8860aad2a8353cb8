"""What every row adds to the account of a run, in sums that do not grow with the rows."""

import re
from typing import NamedTuple

import numpy as np

from covey.compute.checks import read_only
from covey.compute.distances import squared_errors
from covey.compute.metrics import prepare
from covey.explain import OutlierModel
from covey.kmeans.prototypes import FEWEST_ROWS, Prototypes
from covey.kmeans.totals import cluster_means
from covey.tables.features import Features, Recipe
from covey.tables.table import Table
from covey.workflow.placing import measurable, nearest_prototypes
from covey.workflow.summary import TOP_OUTLIERS

NO_ROW = np.iinfo(np.int64).max
MOST_NOTES = 5


class Sieve(NamedTuple):
    """What the sample settled, by which any piece gives its features and its rows to fit."""

    recipe: Recipe
    metric: str
    outliers: OutlierModel
    treatment: str  # of outliers: "flag", "aside" or "keep"

    def sift(self, table: Table) -> tuple[Features, np.ndarray, np.ndarray]:
        """The features, their outlier scores, and the mask of those to fit."""
        features = measurable(self.recipe.apply(table.columns), self.metric)
        scores = self.outliers.score(features, table.columns)
        return features, scores, (scores <= self.outliers.threshold) | (self.treatment == "keep")


class Tally(NamedTuple):
    sizes: np.ndarray  # [prototype], its rows that are not set aside
    fitted: np.ndarray  # [prototype], those of them that were fitted
    offsets: np.ndarray  # [prototype, feature], the sum of its rows' differences from it
    squares: np.ndarray  # [prototype], and of their squared lengths
    usable: int
    flagged: int
    totals: int  # rows that sum up others, which are outliers without a score
    examples: np.ndarray  # [prototype, few], its first fitted rows, and then NO_ROW
    worst: list[tuple[float, int]]  # minus the score, and the row, of the top outliers
    notes: list[str]

    def plus(self, later: Tally) -> Tally:
        return Tally(
            self.sizes + later.sizes,
            self.fitted + later.fitted,
            self.offsets + later.offsets,
            self.squares + later.squares,
            self.usable + later.usable,
            self.flagged + later.flagged,
            self.totals + later.totals,
            np.sort(np.hstack([self.examples, later.examples]))[:, :FEWEST_ROWS],
            sorted(self.worst + later.worst)[:TOP_OUTLIERS],
            (self.notes + later.notes)[:MOST_NOTES],
        )

    def sse(self, points: np.ndarray, clusters: np.ndarray) -> float:
        """About each cluster's mean, given the prototypes and their clusters."""
        shifts, labels = self.offsets / self.sizes[:, None], clusters.astype(np.int32)
        means, weights = read_only(points + shifts), read_only(self.sizes.astype(float))
        between = squared_errors(means, cluster_means(means, weights, labels, int(labels.max()) + 1), labels)
        return max(float((self.squares + weights * (between - np.square(shifts).sum(axis=1))).sum()), 0)


def tally_piece(sieve: Sieve, prototypes: Prototypes, table: Table, first_row: int) -> Tally:
    features, scores, is_fitted = sieve.sift(table)
    nearest, count = nearest_prototypes(features, prototypes), len(prototypes.points)
    numbers, flagged = first_row + np.flatnonzero(features.usable), np.flatnonzero(scores > sieve.outliers.threshold)
    members = is_fitted | (sieve.treatment != "aside")
    labels = nearest[members]
    offsets = prepare(features.rows, sieve.metric)[members] - prototypes.points[labels]
    worst = flagged[np.argsort(-scores[flagged], kind="stable")[:TOP_OUTLIERS]]
    return Tally(
        np.bincount(labels, minlength=count),
        np.bincount(nearest[is_fitted], minlength=count),
        np.column_stack([np.bincount(labels, column, count) for column in offsets.T]),
        np.bincount(labels, np.einsum("ij,ij->i", offsets, offsets), count),
        len(scores),
        len(flagged),
        int(table.is_total.sum()),
        _first_rows(numbers[is_fitted], nearest[is_fitted], count),
        list(zip((-scores[worst]).tolist(), numbers[worst].tolist(), strict=True)),
        notes_on_rows(table, first_row),
    )


def notes_on_rows(table: Table, first_row: int) -> list[str]:
    """Such notes count from the start of their piece. The others would be the same for every piece."""
    where = f"Taking record {first_row + 1:,} as row 1"
    return [f"{where}: {note}" for note in table.notes if names_a_row(note)]


def names_a_row(note: str) -> bool:
    return re.search(r"\brow \d", note) is not None


def _first_rows(numbers: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    order, firsts = np.argsort(labels, kind="stable"), np.full((count, FEWEST_ROWS), NO_ROW)
    labels = labels[order]
    ranks = np.arange(len(labels)) - labels.searchsorted(labels)
    early = ranks < FEWEST_ROWS
    firsts[labels[early], ranks[early]] = numbers[order[early]]
    return firsts
