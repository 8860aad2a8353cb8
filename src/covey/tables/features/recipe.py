"""All that turns a table's columns into features. It is plain data, and holds no rare category or word."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from covey.compute.checks import require_memory
from covey.tables.column import Column
from covey.tables.features.categories import CategoryStep
from covey.tables.features.embeddings import EmbeddingStep
from covey.tables.features.matrix import Features
from covey.tables.features.numbers import NumberStep
from covey.tables.features.step import Step, checked
from covey.tables.features.text import TextStep, unit_length
from covey.tables.source import InputError, listed

STEPS: dict[str, type[Step]] = {step.kind: step for step in (NumberStep, CategoryStep, TextStep, EmbeddingStep)}


@dataclass(frozen=True)
class Recipe:
    steps: list[Step]
    fewest_cells: int = 1  # A row with fewer is set aside.
    by_observed: bool = False  # whether gaps are so common that distances leave them out
    unit_rows: bool = False
    projection: np.ndarray | None = None  # [feature, component], then a last row: the components of the mean
    decisions: dict[str, str] = field(default_factory=dict)  # by column, in words
    notes: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [step.name for step in self.steps]

    @property
    def width(self) -> int:
        """The number of features in a row."""
        return sum(step.width for step in self.steps) if self.projection is None else self.projection.shape[1]

    def apply(self, columns: Sequence[Column]) -> Features:
        """The features of a table's usable rows. Columns are found by name, and others are passed over."""
        by_name = {column.name: column for column in columns}
        if absent := [repr(name) for name in self.names if name not in by_name]:
            raise InputError(f"The model needs columns that the table lacks: {listed(absent)}.")
        features = self._encode([by_name[name] for name in self.names])
        return features if self.projection is None else _projected(features, self.projection)

    def _encode(self, columns: list[Column]) -> Features:
        widths = [step.width for step in self.steps]
        height, width = len(columns[0].values), sum(widths)
        require_memory(3 * 8 * height * width, f"A matrix of {height:,} rows and {width:,} features")
        values, known = np.empty((width, height)), np.empty((len(columns), height), bool)
        cells, unseen = np.zeros(height, np.int32), {}
        for place, (step, column, stop) in enumerate(zip(self.steps, columns, np.cumsum(widths), strict=True)):
            encoded = step.encode(column)
            np.multiply(encoded.values.T, step.weight, out=values[stop - step.width : stop])
            known[place] = encoded.known
            cells += encoded.present
            if count := np.count_nonzero(encoded.present) - np.count_nonzero(encoded.known):
                unseen[step.name] = int(count)

        usable = cells >= self.fewest_cells
        values = np.ascontiguousarray(values.T[slice(None) if usable.all() else usable])
        if self.unit_rows:
            values = unit_length(values)
        limits = np.repeat([step.limit * step.weight for step in self.steps], widths)
        groups = np.repeat(np.arange(len(widths)), widths)
        known = known[:, usable] if self.by_observed else known[:, :0]
        return Features(
            rows=values if np.isinf(limits).all() else values.clip(-limits, limits),
            unclipped=values,
            observed=None if known.all() else known.T.take(groups, axis=1),
            usable=usable,
            groups=groups,
            names=self.names,
            categorical=np.array([isinstance(step, CategoryStep) for step in self.steps]),
            is_text=all(isinstance(step, TextStep | EmbeddingStep) for step in self.steps),
            unseen=unseen,
        )

    def to_data(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """What goes into JSON, and the arrays by name."""
        arrays = {} if self.projection is None else {"projection": self.projection}
        steps = [step.to_data(f"step_{place}", arrays) for place, step in enumerate(self.steps)]
        return vars(self) | {"steps": steps, "projection": self.projection is not None}, arrays

    @classmethod
    def from_data(cls, data: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Recipe":
        """The reverse of `to_data`, for data that may be damaged. Nothing is run, opened or fetched."""
        try:
            steps = [STEPS[step["kind"]].from_data(step, f"step_{n}", arrays) for n, step in enumerate(data["steps"])]
            recipe = cls(
                steps,
                checked(data["fewest_cells"], int),
                checked(data["by_observed"], bool),
                checked(data["unit_rows"], bool),
                checked(arrays["projection"], np.ndarray) if data["projection"] else None,
                {name: checked(said, str) for name, said in checked(data["decisions"], dict).items()},
                checked(data["notes"], list[str]),
            )
            if not recipe._is_sound():
                raise ValueError("its parts do not fit together")
        except KeyError as error:
            raise InputError(f"The model's recipe is damaged: {error!s:.60} is missing or unknown.") from None
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"The model's recipe is damaged: {error}.") from None
        return recipe

    def _is_sound(self) -> bool:
        features = sum(step.width for step in self.steps)
        fits = self.projection is None or (self.projection.shape[:-1] == (features + 1,) and self.width > 0)
        return fits and 1 <= self.fewest_cells <= len(self.steps) == len(set(self.names))


def _projected(features: Features, projection: np.ndarray) -> Features:
    # Unlike BLAS, einsum gives a row the same bits whatever its neighbours and the thread count.
    rows, unclipped = (
        np.einsum("ij,jk", part, projection[:-1]) - projection[-1] for part in (features.rows, features.unclipped)
    )
    count = projection.shape[1]
    return replace(
        features,
        rows=rows,
        unclipped=unclipped,
        observed=None,
        groups=np.arange(count),
        names=[f"component {number + 1}" for number in range(count)],
        categorical=np.zeros(count, bool),
        before_pca=features,
    )
