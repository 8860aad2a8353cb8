"""The steps from a table to explained clusters, in order."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from covey.compute.progress import report
from covey.explain import OutlierModel, explain, fit_outliers
from covey.selection.choice import Choice
from covey.tables.features import Features, Recipe, Role, fit_recipe
from covey.tables.files import paths_in
from covey.tables.table import Table, read_table
from covey.workflow import evidence, inputs
from covey.workflow.gaps import with_gaps_drawn
from covey.workflow.likeness import earlier_model, named_like, numbered_like, read_like
from covey.workflow.model import Model, build_model
from covey.workflow.options import Options
from covey.workflow.partition import Partition, find_partition
from covey.workflow.result import Result
from covey.workflow.summary import Run, summarise


def cluster(data: Any, k: int | None = None, **options: Any) -> Result:
    """Find, judge and explain the clusters in a table, and make a model for new rows.

    Parameters
    ----------
    data : path, list of paths, pandas or polars frame, or 2-D array
    k : int, optional
        The number of clusters. By default it is chosen.
    method : str or scikit-learn clusterer, default="kmeans"
    use, ignore, describe : column names
        Form the clusters from these alone; leave these out; or only report these for each cluster.
    weights, kinds : dicts by column name
    **options
        Any other option of ``covey cluster``, with underscores for hyphens. docs/command.md lists them.

    Returns
    -------
    Result
        With `labels`, `table`, `summary`, `model` and ``write(folder)``.

    Examples
    --------
    >>> import covey
    >>> result = covey.cluster("examples/customers.csv")
    >>> result.summary["k"], result.summary["verdict"]
    (4, 'natural')
    """
    return run(data, Options.named(k=k, **options))


class Plan(NamedTuple):
    """All that is settled before the fit."""

    table: Table
    earlier: Model | None
    roles: list[Role]
    recipe: Recipe
    features: Features
    outliers: OutlierModel
    scores: np.ndarray
    fitted: Features
    drawn: Features
    choice: Choice
    automatic: bool  # whether k was chosen
    k: int | None


def run(data: Any, options: Options) -> Result:
    earlier = earlier_model(options.like)
    report("reading", 0, 1)
    plan = make_plan(read_table(data, read_like(earlier, options.for_reading())), earlier, options)
    partition = find_partition(plan.features, plan.fitted, plan.drawn, plan.k, options)
    return conclude(plan, partition, paths_in(data), options)


def make_plan(table: Table, earlier: Model | None, options: Options) -> Plan:
    report("preparing", 0, 1)
    roles, preparing = inputs.roles_of(table, options, earlier)
    recipe = fit_recipe([role.column for role in roles if role.used], preparing)
    features = inputs.features_of(table, recipe, options)

    # Outliers are found first, so that they can neither drag a centre nor take a cluster.
    outliers = fit_outliers(features, table.columns, options.seed)
    scores = outliers.score(features, table.columns)
    flagged = scores > outliers.threshold
    k = inputs.wanted_k(options, earlier, len(scores))
    fitted = inputs.rows_to_fit(features, flagged, k, options)

    drawn = with_gaps_drawn(fitted, table.columns, options.chosen_metric, options.seed)
    choice = evidence.study_k(drawn, options.allowed_ks(len(fitted.rows)), options)
    automatic = k is None and options.leaves_k_open
    k = choice.best_k if automatic else k
    return Plan(table, earlier, roles, recipe, features, outliers, scores, fitted, drawn, choice, automatic, k)


def conclude(plan: Plan, partition: Partition, files: list[Path], options: Options) -> Result:
    table, earlier, roles, recipe, features, outliers, scores, fitted, drawn, choice, automatic, _ = plan
    flagged = scores > outliers.threshold
    partition = numbered_like(earlier, partition, table, features)
    found = evidence.gather(features, drawn, partition.labels, choice, options)

    report("explaining", 0, 1)
    explanation = named_like(earlier, explain(roles, features, partition.labels, flagged))
    model = build_model(table, recipe, features, partition, explanation, outliers, flagged, options)
    added = model.annotate(table, features, partition.cuts, scores)

    ids = inputs.ids_of(roles)
    summary = summarise(Run(files, options, table, roles, ids, partition, automatic, found, explanation, model, added))
    tree, leaves = partition.tree(fitted.usable)
    return Result(
        table, added, files, summary, model, features, ids, found.silhouettes, tree, leaves, partition.estimator
    )
