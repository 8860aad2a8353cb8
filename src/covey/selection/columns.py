"""Which features came from one source column, and which source columns are categories."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np


class Columns(NamedTuple):
    """Each source column is an array of its features' numbers."""

    numbers: list[np.ndarray]
    categories: list[np.ndarray]

    def shuffled(self, rows: np.ndarray, random: np.random.Generator, within: np.ndarray) -> np.ndarray:
        """Rows whose source columns have nothing to do with each other, among those that share a label in `within`."""
        result, order = np.empty_like(rows), np.argsort(within, kind="stable")
        for features in self.numbers + self.categories:
            mixed = random.permutation(len(rows))
            mixed = mixed[np.argsort(within[mixed], kind="stable")]
            result[np.ix_(order, features)] = rows[np.ix_(mixed, features)]
        return result


def source_columns(count: int, groups: Iterable[Hashable] | None, categorical: Iterable[Hashable] | None) -> Columns:
    names = list(range(count) if groups is None else groups)
    if len(names) != count:
        raise ValueError(f"groups must name a source column for each of {count} features, but has {len(names)} entries")
    features: dict[Hashable, list[int]] = {}
    for feature, name in enumerate(names):
        features.setdefault(name, []).append(feature)
    categories = [] if categorical is None else [categorical] if isinstance(categorical, str) else list(categorical)
    for name in categories:
        if isinstance(name, bool | np.bool_) or name not in features:
            kind = "feature numbers" if groups is None else "names from groups"
            raise ValueError(f"categorical must list {kind}, and {name!r} is not one")
    return Columns(
        [np.array(features[name]) for name in features if name not in categories],
        [np.array(features[name]) for name in features if name in categories],
    )


def spread_ties(column: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Equal values spread halfway to their neighbours, since the gaps between whole numbers are no valleys.

    A gap far wider than those beside it stays open. A pile at either end is a floor or ceiling, and spreads outward.
    """
    values, places, counts = np.unique(column, return_inverse=True, return_counts=True)
    if len(values) in (1, len(column)):
        return column
    gaps = np.diff(values)
    beside = np.maximum(np.append(gaps[1:], 0), np.append(0, gaps[:-1])) if len(gaps) > 1 else gaps
    inward, outward = np.minimum(gaps, 3 * beside) / 2, column.std()
    down, up = np.append(outward, inward) * (counts > 1), np.append(inward, outward) * (counts > 1)
    return column + random.uniform(-down[places], up[places])
