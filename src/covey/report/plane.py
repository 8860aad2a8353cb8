"""The plane in which rows are drawn: their own one or two columns, or their first two principal components."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from covey.compute.checks import largest_magnitude
from covey.compute.rows import any_rows, dense_rows
from covey.explain.wording import percent
from covey.report.groups import one_each, spread_out
from covey.report.style import text

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 20_000, 50, 2**22  # on which the components are found


class Plane(NamedTuple):
    axes: np.ndarray  # [column, 2]
    origin: np.ndarray
    titles: list[str]  # The second is empty if the rows have one column.

    def place(self, rows: Any) -> np.ndarray:
        return rows @ self.axes - self.origin


def checked_rows(X: Any, columns: Any = None) -> tuple[Any, list[Any]]:
    """Finite rows, and the names of their columns."""
    rows = any_rows(X)
    largest_magnitude(rows)
    if columns is None:
        columns = getattr(X, "columns", [f"Column {number}" for number in range(rows.shape[1])])
    return rows, list(one_each(columns, rows.shape[1], "columns"))


def plane_of(rows: Any, columns: list[Any], ordinary: np.ndarray) -> Plane:
    """Only the `ordinary` rows steer it, or one wild row would take an axis for itself."""
    if len(columns) <= 2:
        return Plane(np.eye(len(columns), 2), np.zeros(2), [*map(text, columns), ""][:2])
    sample = dense_rows(rows, spread_out(ordinary, int(np.clip(_MOST_CELLS // len(columns), _FEWEST_ROWS, _MOST_ROWS))))
    mean = sample.mean(axis=0)
    sample -= mean
    sample /= np.abs(sample).max() or 1
    sample = sample if len(sample) > 1 else sample.repeat(2, axis=0)
    _, sizes, axes = randomized_svd(sample, 2, random_state=0)
    shares = np.minimum(sizes**2 / (np.vdot(sample, sample) or 1), 1)
    titles = [f"Component {at + 1} ({percent(share)} of the variance)" for at, share in enumerate(shares)]
    return Plane(axes.T, mean @ axes.T, titles)


def jitter(count: int) -> np.ndarray:
    """Heights that part the rows of a single column."""
    return np.random.default_rng(0).uniform(-1, 1, count)
