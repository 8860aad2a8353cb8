"""All that turns a table's columns into features. It is plain data, and holds no rare category or word."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from covey.compute.checks import require_memory
from covey.compute.threads import run_blocks
from covey.tables.column import Column
from covey.tables.features.categories import CategoryStep
from covey.tables.features.embeddings import EmbeddingStep
from covey.tables.features.matrix import Features
from covey.tables.features.numbers import NumberStep
from covey.tables.features.step import Step, checked, refusing_damage, take
from covey.tables.features.text import TextStep, unit_length
from covey.tables.source import InputError, listed

STEPS: dict[str, type[Step]] = {step.kind: step for step in (NumberStep, CategoryStep, TextStep, EmbeddingStep)}
TEXT_KINDS = (TextStep.kind, EmbeddingStep.kind)
ROWS_IN_CACHE = 2**14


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
        if doubt := next(filter(None, (by_name[name].doubt for name in self.names)), None):
            raise InputError(doubt)
        features = self._features([by_name[name] for name in self.names])
        return features if self.projection is None else _projected(features, self.projection)

    def _features(self, columns: list[Column]) -> Features:
        rows, unclipped, present, known = self._encode(columns)
        usable = present.sum(axis=0, dtype=np.int32) >= self.fewest_cells
        kept = slice(None) if usable.all() else usable
        groups = np.repeat(np.arange(len(columns)), [step.width for step in self.steps])
        unseen = [int(np.count_nonzero(cells)) for cells in present & ~known]
        return Features(
            rows=rows[kept],
            unclipped=unclipped[kept],
            observed=known.T[kept].take(groups, axis=1) if self.by_observed and not known[:, kept].all() else None,
            usable=usable,
            groups=groups,
            names=self.names,
            categorical=np.array([isinstance(step, CategoryStep) for step in self.steps]),
            is_text=all(step.kind in TEXT_KINDS for step in self.steps),
            unseen={name: count for name, count in zip(self.names, unseen, strict=True) if count},
        )

    def _encode(self, columns: list[Column]) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """All rows, clipped and unclipped; and by column, which cells are present and which are known."""
        limits = np.concatenate([[step.limit * step.weight] * step.width for step in self.steps])
        height, width = len(columns[0].values), len(limits)
        require_memory(3 * 8 * height * width, f"A matrix of {height:,} rows and {width:,} features")
        unclipped = np.empty((height, width))
        clipped = unclipped if np.isinf(limits).all() else np.empty((height, width))
        present, known = np.empty((2, len(columns), height), bool)

        def fill(start: int, stop: int) -> None:
            for first in range(start, stop, ROWS_IN_CACHE):
                rows, parts = slice(first, min(first + ROWS_IN_CACHE, stop)), []
                for place, (step, column) in enumerate(zip(self.steps, columns, strict=True)):
                    values, present[place, rows], known[place, rows] = step.encode(take(column, rows))
                    parts.append(values.T * step.weight)
                block = np.concatenate(parts).T
                unclipped[rows] = unit_length(block) if self.unit_rows else block
                np.maximum(np.minimum(unclipped[rows], limits, out=clipped[rows]), -limits, out=clipped[rows])

        has_text = any(step.kind in TEXT_KINDS for step in self.steps)  # Such steps share out their own work.
        run_blocks(fill, height, cost=0 if has_text else 20 * width, multiple=ROWS_IN_CACHE, step="preparing columns")
        return clipped, unclipped, present, known

    def to_data(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """What goes into JSON, and the arrays by name."""
        arrays = {} if self.projection is None else {"projection": self.projection}
        steps = [step.to_data(f"step_{place}", arrays) for place, step in enumerate(self.steps)]
        return vars(self) | {"steps": steps, "projection": self.projection is not None}, arrays

    @classmethod
    def from_data(cls, data: dict[str, Any], arrays: dict[str, np.ndarray]) -> Recipe:
        """The reverse of `to_data`, for data that may be damaged. Nothing is run, opened or fetched."""
        with refusing_damage("The model's recipe is damaged", "missing or unknown"):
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
