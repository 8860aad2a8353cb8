"""A model as one query, for DuckDB and SQLite."""

from collections.abc import Sequence

from covey.kmeans.prototypes import Prototypes
from covey.tables.features import Recipe
from covey.tables.source import InputError


def query(recipe: Recipe, prototypes: Prototypes, names: Sequence[str], table_name: str) -> str:
    """A query for a table's rows with `cluster` and `cluster_name`. `names` are by cluster number."""
    raise InputError("This model cannot be written as SQL.")
