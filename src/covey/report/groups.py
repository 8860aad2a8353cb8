"""A labelling as figures draw it: each cluster's rows, colour and caption."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from covey.report.style import colour_of, text
from covey.scores.labelling import encode

MOST_CLUSTERS = 100  # More cannot be told apart, so the smallest are left out or drawn in grey.
FEWEST_ROWS = 5  # The figures of a smaller cluster would give its rows away.


class Group(NamedTuple):
    label: Any
    number: int  # which settles its colour: the label itself, if that is an integer
    name: str
    rows: np.ndarray

    @property
    def colour(self) -> str:
        return colour_of(self.number)

    @property
    def caption(self) -> str:
        return text(f"{self.label}: {self.name}" if self.name else f"Cluster {self.label}")

    @property
    def tick(self) -> str:
        return tick(self.label, self.number)


def tick(label: Any, number: int) -> str:
    return f'<span style="color:{colour_of(number)}">●</span> {text(label, 14, 1)}'


def numbered(labels: Any, count: int | None = None) -> tuple[list[Any], np.ndarray, np.ndarray]:
    """The distinct labels, the number of each, and each row's place among them. A negative number is no cluster."""
    distinct, codes = encode(labels, count)
    is_whole = distinct.dtype.kind in "iu" or (distinct.dtype.kind == "f" and (distinct % 1 == 0).all())
    numbers = distinct.astype(np.int64) if is_whole else np.arange(len(distinct))
    return (numbers if is_whole else distinct).tolist(), numbers, codes


def groups_of(labels: Any, count: int | None = None, names: Any = None) -> tuple[list[Group], str]:
    """The clusters in the order of their labels, and a note if some were left out."""
    distinct, numbers, codes = numbered(labels, count)
    names = names if isinstance(names, Mapping) else dict(enumerate(() if names is None else names))
    sizes, order = np.bincount(codes), np.argsort(codes.astype(np.min_scalar_type(len(distinct))), kind="stable")
    stops, clusters = sizes.cumsum(), np.flatnonzero(numbers >= 0)
    if not len(clusters):
        raise ValueError("labels has no cluster: every one is negative")
    kept = np.sort(clusters[np.argsort(-sizes[clusters], kind="stable")[:MOST_CLUSTERS]])
    groups = [
        Group(
            distinct[at], int(numbers[at]), str(names.get(distinct[at], "")), order[stops[at] - sizes[at] : stops[at]]
        )
        for at in kept
    ]
    return groups, f"The {len(kept)} largest of {len(clusters):,} clusters. " * (len(kept) < len(clusters))


def one_each(values: Any, count: int, name: str) -> Any:
    """Values that can be looked up by position, whatever index they came with."""
    values = values.to_numpy() if hasattr(values, "iloc") else values
    if len(values) != count:
        raise ValueError(f"{name} has {len(values):,} entries, but {count:,} are needed")
    return values


def spread_out(rows: np.ndarray, most: int) -> np.ndarray:
    """All the rows, or a seeded sample of them."""
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
