"""A model as one query, for DuckDB and SQLite.

Each row passes through small stages of one row each, and then meets the prototypes as a table. So no expression grows
with the number of prototypes, or nests deeper than SQLite's parser allows.
"""

import re
from collections.abc import Collection, Mapping, Sequence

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
    false_gaps: Mapping[str, Mapping[str, str]] | None = None,
    headers: Mapping[str, str] | None = None,
    added: tuple[str, str] = ("cluster", "cluster_name"),
) -> str:
    """A query for a table's rows, in order, each with its nearest prototype, its cluster and the cluster's name.

    `names` are by cluster number. By column, `missing` and `false_gaps` are as in `Table.settled`, and `headers` gives
    the name in the database, if it differs.
    """
    steps = _expressible_steps(recipe, prototypes)
    stages = sql_cells.stages(steps, missing or {}, false_gaps or {}, headers or {}) | _feature_stages(recipe, steps)
    definitions, earlier = [], ""
    for name, stage in stages.items():
        selected = ",\n".join(f"        {expression} AS {alias}" for alias, expression in stage.items())
        definitions.append(f"    {name} AS MATERIALIZED (\n      SELECT\n{selected}{earlier})")
        earlier = f"\n      FROM {name}"
    points = ",\n".join(
        f"      ({number}, {', '.join(map(literal, point))})" for number, point in enumerate(prototypes.points)
    )
    parts = ", ".join(f"p{feature}" for feature in range(recipe.width))
    definitions.append(f"    prototypes (prototype, {parts}) AS (VALUES\n{points})")
    body = ",\n".join(definitions)

    clusters = [int(cluster) for cluster in prototypes.clusters]
    numbers = " ".join(f"WHEN {place} THEN {cluster}" for place, cluster in enumerate(clusters))
    labels = "\n".join(f"    WHEN {place} THEN {string(names[cluster])}" for place, cluster in enumerate(clusters))
    return f"""\
-- Cluster -1 is a nearly empty row. NULL is a row with text, such as '$1,200', where a number should be.
SELECT *,
  CASE covey_prototype WHEN -1 THEN -1 {numbers} END AS {identifier(added[0])},
  CASE covey_prototype
{labels}
  END AS {identifier(added[1])}
FROM (
  SELECT source.*, (
    WITH
{body}
    SELECT CASE WHEN unread > 0 THEN NULL WHEN cells < {recipe.fewest_cells} THEN -1 ELSE prototype END
    FROM {list(stages)[-1]} CROSS JOIN (SELECT unread, cells FROM typed) AS tally CROSS JOIN prototypes
    ORDER BY {_distance(recipe, prototypes.metric)}, prototype
    LIMIT 1
  ) AS covey_prototype
  FROM {_table(table_name)} AS source
  ORDER BY ROW_NUMBER() OVER ()
) AS labelled;
"""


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
