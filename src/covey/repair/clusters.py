"""A labelling as the repair steps take it: integers, with outliers set apart."""

from typing import Any, NamedTuple

import numpy as np

from covey.compute.checks import check_number, largest_magnitude, rescaled, safe_exponent
from covey.compute.rows import any_rows, take_rows
from covey.scores.centres import Scatter, near_origin
from covey.scores.labelling import Labelling, encode

OUTLIER = -1


def as_numbers(labels: Any, count: int | None = None, name: str = "labels") -> np.ndarray:
    """A new array. Whole numbers are kept, with any negative one an outlier; other values are numbered in order."""
    names, codes = encode(labels, count, name)
    if names.dtype == object:
        names = np.array(names.tolist())
    whole = names.dtype.kind in "iuf" and ((names == names.round()) & (np.abs(names) < 2.0**62)).all()
    return np.maximum(names.astype(np.int64), OUTLIER)[codes] if whole else codes.astype(np.int64)


class Clusters(NamedTuple):
    rows: Any  # divided by 2**exponent
    labels: np.ndarray  # a copy, for a step to change
    exponent: int

    @classmethod
    def of(cls, X: Any, labels: Any) -> Clusters:
        rows = any_rows(X)
        exponent = safe_exponent(largest_magnitude(rows))
        return cls(near_origin(rescaled(rows, exponent)), as_numbers(labels, rows.shape[0]), exponent)

    def length(self, name: str, value: Any) -> float:
        """A length in the user's units, in those of `rows`."""
        with np.errstate(over="ignore"):
            return float(np.ldexp(check_number(name, value), -self.exponent))

    def members(self) -> list[np.ndarray]:
        """Each cluster's row numbers, in the order of the labels."""
        inside = np.flatnonzero(self.labels != OUTLIER)
        order = inside[np.argsort(self.labels[inside], kind="stable")]
        return np.split(order, np.flatnonzero(np.diff(self.labels[order])) + 1) if len(order) else []

    def scatter(self, groups: list[np.ndarray]) -> Scatter:
        """The means and spreads of some groups of rows."""
        codes = np.arange(len(groups)).repeat([len(group) for group in groups])
        return Scatter.about_means(take_rows(self.rows, np.concatenate(groups)), Labelling.of(codes, len(codes)))
