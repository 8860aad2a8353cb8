"""A model as one query, for DuckDB and SQLite.

Rows pass through stages, and then meet the prototypes as a table. So no expression grows with the number of
prototypes, or nests deeper than SQLite's parser allows.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from covey.compute.angles import ANGULAR
from covey.kmeans.prototypes import Prototypes
from covey.tables.features import Recipe
from covey.tables.features.categories import CategoryStep
from covey.tables.features.numbers import NumberStep
from covey.tables.features.step import literal
from covey.tables.source import InputError
from covey.workflow import sql_cells
from covey.workflow.sql_cells import Stage, identifier, string, total

MOST_COLUMNS = 1_990  # SQLite allows 2,000.
MOST_UNITED = 500  # SQLite's limit on the parts of a UNION
MOST_NUMBERS = 1_000_000


def query(
    recipe: Recipe,
    prototypes: Prototypes,
    names: Sequence[str],
    table_name: str,
    *,
    missing: Mapping[str, Collection[str | float]] | None = None,
    headers: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
    scales: Mapping[str, Mapping[str, float]] | None = None,
    decimal: str | None = None,
    added: tuple[str, str] = ("cluster", "cluster_name"),
) -> str:
    """A query for a table's rows, in order, each with its number (`covey_row`), its cluster and the cluster's name.

    `names` are by cluster number. By column, `missing` gives the codes that stand for a gap, `units` that of its
    numbers, `scales` its answers' numbers, and `headers` the name in the database, if it differs.
    `decimal` is the mark that the model's file used.
    """
    steps = _expressible_steps(recipe, prototypes)
    stages = sql_cells.stages(steps, missing or {}, headers or {}, units or {}, scales or {}, decimal)
    stages |= _feature_stages(recipe, steps)
    tables = [f"covey_source AS MATERIALIZED (SELECT *, ROW_NUMBER() OVER () AS covey_row FROM {_table(table_name)})"]
    earlier = "source"
    for name, stage in stages.items():
        selected = "".join(f",\n    {expression} AS {alias}" for alias, expression in stage.items())
        tables.append(f"covey_{name} AS MATERIALIZED (\n  SELECT covey_row{selected}\n  FROM covey_{earlier})")
        earlier = name
    parts = ", ".join(f"p{feature}" for feature in range(recipe.width))
    clusters = sorted(set(prototypes.clusters.tolist()))
    points = (
        ", ".join([str(place), str(int(cluster)), *map(literal, point)])
        for place, (cluster, point) in enumerate(zip(prototypes.clusters, prototypes.points, strict=True))
    )
    tables.append(_values(f"covey_prototypes (prototype, cluster, {parts})", points))
    tables.append(_values("covey_names (cluster, name)", (f"{int(n)}, {string(names[n])}" for n in clusters)))
    definitions = ",\n".join(tables)
    return f"""\
-- Cluster -1 is a nearly empty row. NULL is a row with a number that cannot be read, such as '12x4'.
WITH
{definitions},
covey_ranks AS (
  SELECT covey_row, {_cluster(recipe.width, prototypes.metric)} AS cluster,
    ROW_NUMBER() OVER (PARTITION BY covey_row ORDER BY {_distance(recipe, prototypes.metric)}, prototype) AS place
  FROM covey_{earlier} CROSS JOIN covey_prototypes),
covey_labels AS MATERIALIZED (
  SELECT covey_row,
    CASE WHEN unread > 0 THEN NULL WHEN cells < {recipe.fewest_cells} THEN -1 ELSE cluster END AS cluster
  FROM covey_ranks JOIN covey_typed USING (covey_row)
  WHERE place = 1)
SELECT covey_source.*, covey_labels.cluster AS {identifier(added[0])}, covey_names.name AS {identifier(added[1])}
FROM covey_source
LEFT JOIN covey_labels ON covey_labels.covey_row = covey_source.covey_row
LEFT JOIN covey_names ON covey_names.cluster = covey_labels.cluster
ORDER BY covey_source.covey_row;
"""


def _values(heading: str, rows: Iterable[str]) -> str:
    return f"{heading} AS (VALUES\n" + ",\n".join(f"  ({row})" for row in rows) + ")"


def _expressible_steps(recipe: Recipe, prototypes: Prototypes) -> list[NumberStep | CategoryStep]:
    def refusal(cause: str) -> InputError:
        return InputError(f"This model cannot be written as SQL: {cause}. Label rows with covey assign.")

    steps = []
    for step in recipe.steps:
        if not isinstance(step, NumberStep | CategoryStep):
            raise refusal(f"it clusters the text of {step.name!r}")
        if isinstance(step, NumberStep) and step.is_date:
            raise refusal(f"it clusters the dates of {step.name!r}, which each database stores in its own way")
        steps.append(step)
    features = sum(step.width for step in steps)
    most = MOST_UNITED if prototypes.metric == "chebyshev" else MOST_COLUMNS
    if features > most:
        raise refusal(f"it has {features:,} features, and a query can hold {most:,}")
    numbers = prototypes.points.size + (0 if recipe.projection is None else recipe.projection.size)
    if numbers > MOST_NUMBERS:
        raise refusal(f"it has {numbers:,} coefficients, and a query can hold {MOST_NUMBERS:,}")
    return steps


def _feature_stages(recipe: Recipe, steps: list[NumberStep | CategoryStep]) -> dict[str, Stage]:
    """What `Recipe.apply` does. Where distances leave gaps out, a gap's features are NULL."""
    features = []
    for place, step in enumerate(steps):
        for value in step.sql(f"c{place}"):
            weighted = value if step.weight == 1 else f"({value}) * {literal(step.weight)}"
            features.append(f"CASE WHEN c{place} IS NOT NULL THEN {weighted} END" if recipe.by_observed else weighted)
    names = [f"f{number}" for number in range(len(features))]
    stages = {"features": dict(zip(names, features, strict=True))}
    if recipe.unit_rows:
        length = f"SQRT({total([f'{name} * {name}' for name in names])})"
        stages["measured"] = {name: name for name in names} | {"size": length}
        stages["unit_rows"] = {name: f"COALESCE({name} / NULLIF(size, 0), 0)" for name in names}
    if recipe.projection is not None:
        stages["components"] = {
            f"f{number}": total([f"{name} * {literal(factor)}" for name, factor in zip(names, axis, strict=True)])
            + f" - {literal(mean)}"
            for number, (*axis, mean) in enumerate(recipe.projection.T)
        }
    return stages


def _cluster(width: int, metric: str) -> str:
    """The prototype's, unless the metric is an angle and the row has no direction."""
    if metric not in ANGULAR:
        return "cluster"
    size = total([f"ABS(f{number}{' - f0' * (metric == 'correlation')})" for number in range(width)])
    return f"CASE WHEN {size} = 0 THEN -1 ELSE cluster END"


def _distance(recipe: Recipe, metric: str) -> str:
    """An expression that ranks the prototypes as the metric does."""
    term = {
        "manhattan": "ABS(f{0} - p{0})",
        "chebyshev": "ABS(f{0} - p{0})",
        # These prototypes have length 1, and under correlation mean 0, so the row needs neither.
        "cosine": "-f{0} * p{0}",
        "correlation": "-f{0} * p{0}",
    }.get(metric, "(f{0} - p{0}) * (f{0} - p{0})")
    terms = [(f"COALESCE({term}, 0)" if recipe.by_observed else term).format(n) for n in range(recipe.width)]
    if metric == "chebyshev":
        return f"(SELECT MAX(gap) FROM ({' UNION ALL '.join(f'SELECT {term} AS gap' for term in terms)}) AS gaps)"
    return total(terms)


def _table(name: str) -> str:
    """Plain words joined by dots are a schema and a table. Anything else is one name."""
    return ".".join(map(identifier, name.split(".") if re.fullmatch(r"\w+(\.\w+){1,2}", name) else [name]))
