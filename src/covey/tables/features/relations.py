"""Columns that say the same thing, and categories that go together."""

import numpy as np

MOST_COMPARED = 1_000  # Among more columns, a few copies carry little weight.
FEWEST_ROWS = 20  # Fewer may correlate by chance.


def correlations(rows: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The size of each correlation between scaled columns, over the rows that have both, or 0 if those are few."""
    rows, observed = rows * observed, observed.astype(np.float64)
    counts, sums = observed.T @ observed, rows.T @ observed
    variances = counts * ((rows**2).T @ observed) - sums**2
    products = np.maximum(variances * variances.T, 1e-12)
    return np.abs(counts * (rows.T @ rows) - sums * sums.T) / np.sqrt(products) * (counts >= FEWEST_ROWS)


def blocks(strengths: np.ndarray, threshold: float) -> list[list[int]]:
    """Disjoint sets of two or more columns, each related to its set's first column."""
    free, found = np.ones(len(strengths), bool), []
    for column, related in enumerate(strengths >= threshold):
        if free[column] and len(members := np.flatnonzero(related & free)) > 1:
            free[members] = False
            found.append(members.tolist())
    return found


def strongest_associations(indicators: list[np.ndarray]) -> np.ndarray:
    """Each one-hot column's greatest Cramér's V with another, less what chance gives (Bergsma's correction)."""
    partners = np.hstack(indicators[:MOST_COMPARED], dtype=np.float32)  # Counts are exact in it.
    widths = [block.shape[1] for block in indicators[:MOST_COMPARED]]
    starts = np.cumsum([0, *widths[:-1]])
    strongest = np.zeros(len(indicators))
    for column, block in enumerate(indicators):
        # The contingency tables with every partner, side by side, over the rows that have both cells.
        counts = (block.T.astype(np.float32) @ partners).astype(np.float64)
        own, theirs = np.add.reduceat(counts, starts, axis=1), counts.sum(axis=0)
        ratios = counts**2 / np.maximum(own.repeat(widths, axis=1) * theirs, 1)
        phi_squared = np.add.reduceat(ratios.sum(axis=0), starts) - 1
        freedom = np.maximum([(own > 0).sum(axis=0) - 1, np.add.reduceat(theirs > 0, starts) - 1], 0)
        chance = freedom.prod(axis=0) / np.maximum(own.sum(axis=0) - 1, 1)
        squares = np.maximum(phi_squared - chance, 0) / np.maximum(freedom.min(axis=0), 1)
        squares[column : column + 1] = 0
        strongest[column] = np.sqrt(squares.max())
    return strongest
