"""Typed columns made directly, for tests that are not about reading."""

import numpy as np
import polars as pl

from covey.tables.column import Column
from covey.tables.features import PrepareOptions, fit_recipe


def number(name, values, kind="number"):
    return Column(name, kind, np.array(values, dtype=float))


def words(name, cells, kind="category"):
    return Column(name, kind, np.full(len(cells), np.nan), pl.Series(list(cells), dtype=pl.String))


def numbers(rows, prefix="x"):
    return [number(f"{prefix}{place}", values) for place, values in enumerate(np.transpose(rows))]


def prepared(columns, **options):
    return fit_recipe(columns, PrepareOptions(**options)).apply(columns)
