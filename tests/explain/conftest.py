"""The steps that come before outliers and descriptions."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from covey.explain import fit_outliers
from covey.tables.features import PrepareOptions, choose_roles, fit_recipe
from covey.tables.table import read_table


@pytest.fixture(scope="session")
def prepared():
    """Takes a path, a dict of columns or a matrix, and `PrepareOptions`' arguments."""

    def prepare(source, **arguments):
        if isinstance(source, np.ndarray):
            source = dict(zip("abcdefghijkl", source.reshape(len(source), -1).T, strict=False))
        table = read_table(pl.DataFrame(source, strict=False) if isinstance(source, dict) else source)
        options = PrepareOptions(**arguments)
        roles = choose_roles(table, options)
        recipe = fit_recipe([role.column for role in roles if role.used], options)
        features = recipe.apply(table.columns)
        model = fit_outliers(features, table.columns)
        scores = model.score(features, table.columns)
        return SimpleNamespace(**locals(), columns=table.columns, flagged=scores > model.threshold)

    return prepare
