"""How far each row lies from the ordinary ones, and which of its cells put it there."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from covey.compute.checks import read_only
from covey.compute.distances import nearest
from covey.compute.progress import report
from covey.explain.pieces import (
    EUCLIDEAN,
    FARTHEST,
    FEWEST_ROWS,
    NARROWEST,
    cut_pieces,
    in_units,
    ordinary_rows,
    piece_widths,
    robust_units,
)
from covey.explain.wording import quantities, shortened, style_of, title
from covey.tables.column import Column
from covey.tables.features import Features, nearest_observed
from covey.tables.features.step import checked, refusing_damage, words_of

SAMPLE, SAMPLE_VALUES, LEAST_SAMPLE = 5_000, 2**19, 500  # rows from which pieces are cut; wide tables give fewer
BLOCK = 2**20  # values scored at once
LEAST_THRESHOLD = 2.0
MOST_REASONS, LEAST_BLAME = 3, 0.3  # A second column is named if it has this share of the first one's blame.


class _Placed(NamedTuple):
    rows: np.ndarray  # in units
    pieces: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True)
class OutlierModel:
    """A row's score is its distance to the nearest piece of ordinary rows, in that piece's widths."""

    units: np.ndarray  # [feature]
    points: np.ndarray  # [piece, feature], in units; each is the mean of several rows
    widths: np.ndarray  # [piece]
    usual: np.ndarray  # [piece, source column], the mean in original units; 0 for words
    threshold: float  # A row that scores more is an outlier.

    def score(self, features: Features, columns: Sequence[Column]) -> np.ndarray:
        """One score for each of the features' rows. It depends on no other row."""
        features = features.before_pca or features
        gaps, count, height = _gaps(features, columns), len(features.rows), BLOCK // len(self.units) + 1

        def block(start: int) -> np.ndarray:
            report("outliers", start, count)
            return self._place(features, gaps, slice(start, start + height)).scores

        return np.concatenate([np.empty(0), *map(block, range(0, count, height))])

    def _place(self, features: Features, gaps: np.ndarray, picks: slice | np.ndarray) -> _Placed:
        """A gap counts for nothing, since its fill may suit the row badly."""
        rows, gaps = in_units(features.unclipped[picks], self.units), gaps[picks]
        pieces, distances, _ = nearest(read_only(rows), self.points, EUCLIDEAN)
        observed = ~gaps[gappy := np.flatnonzero(gaps.any(axis=1))]

        def measure() -> None:
            distances[gappy] = np.linalg.norm((rows[gappy] - self.points[pieces[gappy]]) * observed, axis=1)

        measure()
        if (far := distances[gappy] > self.widths[pieces[gappy]]).any():  # The fill may have chosen their pieces.
            doubtful = replace(features, rows=rows[gappy[far]], observed=observed[far])
            pieces[gappy[far]] = nearest_observed(doubtful, self.points).target
            measure()
        return _Placed(rows, pieces, distances / self.widths[pieces])

    def to_data(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """What goes into JSON, and the arrays by name."""
        arrays = {f"outlier_{name}": value for name, value in vars(self).items() if name != "threshold"}
        return {"threshold": self.threshold}, arrays

    @classmethod
    def from_data(cls, data: dict[str, Any], arrays: dict[str, np.ndarray]) -> OutlierModel:
        """The reverse of `to_data`, for data that may be damaged."""
        with refusing_damage("The model's outlier scores are damaged"):
            saved = {item.name: checked(arrays[f"outlier_{item.name}"], np.ndarray) for item in fields(cls)[:-1]}
            model = cls(**saved, threshold=checked(data["threshold"], float))
            if not model._is_sound():
                raise ValueError("their parts do not fit together")
        return model

    def _is_sound(self) -> bool:
        fits = self.points.ndim == 2 and self.points.shape == self.widths.shape + self.units.shape
        fits = fits and self.points.size > 0 and self.usual.shape[:-1] == self.widths.shape == (len(self.points),)
        fits = fits and float(np.abs(self.points).max()) <= 2 * FARTHEST and self.widths.min() >= NARROWEST
        return bool(fits and self.units.min() > 0 and self.threshold > 0)


def fit_outliers(features: Features, columns: Sequence[Column], seed: int = 0) -> OutlierModel:
    """Learn what ordinary rows look like. `columns` include those from which the features were made."""
    features = features.before_pca or features
    count, width = features.unclipped.shape
    size = min(count, int(np.clip(SAMPLE_VALUES // width, LEAST_SAMPLE, SAMPLE)))
    picks = np.sort(np.random.default_rng(seed).choice(count, size, replace=False))
    sample = features.unclipped[picks]
    units = _units(sample, features)
    rows, table_rows = in_units(sample, units), np.flatnonzero(features.usable)[picks]
    cells = np.column_stack([column.values[table_rows] for column in _sources(features, columns)])
    cells[:, ~_is_number(features)] = np.nan
    ordinary = ordinary_rows(rows, cells)
    rows, pieces = rows[ordinary], cut_pieces(rows[ordinary], seed)
    usual = _usual(cells[ordinary], pieces.members)
    model = OutlierModel(units, pieces.points, piece_widths(rows, pieces), usual, LEAST_THRESHOLD)
    low, high = np.quantile(model._place(features, _gaps(features, columns), picks).scores, [0.25, 0.75])
    return replace(model, threshold=float(max(LEAST_THRESHOLD, high + 3 * (high - low))))


def reasons(model: OutlierModel, features: Features, columns: Sequence[Column], flagged: np.ndarray) -> list[str]:
    """For each True in `flagged`, a mask of the features' rows, the cells that set the row apart."""
    features = features.before_pca or features
    picks, sources, is_number = np.flatnonzero(flagged), _sources(features, columns), _is_number(features)
    table_rows = np.flatnonzero(features.usable)[picks]
    gaps = _gaps(features, columns)
    rows, pieces, _ = model._place(features, gaps, picks)
    starts = np.searchsorted(features.groups, np.arange(len(sources)))
    blame = np.add.reduceat((rows - model.points[pieces]) ** 2, starts, axis=1)
    blame[gaps[picks][:, starts]] = -1
    worst = np.argsort(-blame, axis=1, kind="stable")[:, :MOST_REASONS]
    blame = np.take_along_axis(blame, worst, axis=1)
    named = (blame >= LEAST_BLAME * blame[:, :1]) & (blame >= 0)
    words = {place: words_of(sources[place]) for place in np.unique(worst[named]) if not is_number[place]}

    def reason(row: int, piece: int, place: int) -> str:
        column, name = sources[place], title(sources[place].name)
        if is_number[place]:
            usual = model.usual[piece, place]
            cell, similar = quantities(column.values[row], usual, style_of(name, column.kind, usual))
            return f"{name} is {cell} (similar rows: {similar})"
        if not features.categorical[place]:
            return f"{name} is unlike the other texts"
        return f"{name} is {shortened(words[place][row] or 'empty', 40)} (rare in similar rows)"

    return [
        "; ".join(reason(row, piece, place) for place in places[shown])
        for row, piece, places, shown in zip(table_rows.tolist(), pieces, worst, named, strict=True)
    ]


def _sources(features: Features, columns: Sequence[Column]) -> list[Column]:
    by_name = {column.name: column for column in columns}
    return [by_name[name] for name in features.names]


def _is_number(features: Features) -> np.ndarray:
    """For each source column. A text always has several features."""
    return ~features.categorical & (np.bincount(features.groups) == 1)


def _gaps(features: Features, columns: Sequence[Column]) -> np.ndarray:
    """[row, feature], True where a number is missing."""
    gaps, sources, is_number = np.zeros(features.rows.shape, bool), _sources(features, columns), _is_number(features)
    for feature in np.flatnonzero(is_number[features.groups]):
        if (missing := np.isnan(sources[features.groups[feature]].values)).any():
            gaps[:, feature] = missing[features.usable]
    return gaps


def _units(sample: np.ndarray, features: Features) -> np.ndarray:
    """Units of our own, so that an error is one under any scaling and any weight.

    Two categories, or two unrelated texts, are one unit apart.
    """
    units = robust_units(sample)
    for place in np.flatnonzero(~_is_number(features)):
        group = features.groups == place
        units[group] = np.sqrt(2) * np.linalg.norm(sample[:, group], axis=1).max() or 1
    return units


def _usual(cells: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Each piece's means. Where gaps leave it too few cells to hide each of them, it takes the table's."""
    order = np.argsort(members, kind="stable")
    starts = np.searchsorted(members[order], np.arange(members.max() + 1))
    counts = np.add.reduceat(np.isfinite(cells[order]), starts, dtype=int)
    parts = np.add.reduceat(np.nan_to_num(cells[order]) / len(cells), starts)  # divided first, against overflow
    overall = parts.sum(axis=0) * (len(cells) / np.maximum(counts.sum(axis=0), 1))
    return np.where(counts >= FEWEST_ROWS, parts * (len(cells) / np.maximum(counts, 1)), overall)
