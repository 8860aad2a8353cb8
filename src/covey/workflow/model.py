"""A feature recipe and tagged prototypes: the one mechanism by which every method labels new rows."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from covey.explain import OutlierModel, reasons
from covey.kmeans.prototypes import Prototypes
from covey.tables.features import Features, Recipe
from covey.tables.files import paths_in
from covey.tables.source import InputError, ReadOptions, distinct_names
from covey.tables.table import Table, read_table
from covey.workflow import model_file, sql
from covey.workflow.labelled import Assignment
from covey.workflow.options import Options
from covey.workflow.outputs import write_file
from covey.workflow.placing import confidence, measurable, nearest_prototypes

if TYPE_CHECKING:  # It would load scikit-learn, which labelling new rows does without.
    from covey.workflow.partition import Partition

ADDED = ["cluster", "cluster_name", "confidence", "outlier_score", "outlier", "outlier_reason"]
_DECIMALS = 4
_TOTALS = "a row of totals, which sums up other rows"


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Labels new rows as a run labelled its own. It comes from `covey.cluster` or `covey.load`.

    Attributes
    ----------
    names, sizes : dicts by cluster number
        Each cluster's name, and its rows in the fit.
    method : str
    prototypes : Prototypes
        In the space of the features. Their `agreement` is the share of the fitted rows that they label as the fit did.
    """

    method: str
    names: dict[int, str]
    sizes: dict[int, int]
    prototypes: Prototypes
    levels: dict[str, np.ndarray]  # by output column, each prototype's label
    recipe: Recipe
    settled: dict[str, Any]  # how the table was read
    headings: dict[str, str]  # by column, its name as it was written, where that differs
    outliers: OutlierModel
    outlier_share: float
    sets_outliers_aside: bool

    def __repr__(self) -> str:
        return f"<Model of {len(self.names):,} clusters by {self.method}>"

    def assign(self, data: Any, **reading: Any) -> Assignment:
        """Label a file, a list of files, a frame or an array, given any of `covey.cluster`'s options for reading.

        Examples
        --------
        >>> import covey, polars
        >>> model = covey.cluster(polars.DataFrame({"spend": [10, 12, 11, 13, 90, 95, 93]}), k=2).model
        >>> model.assign(polars.DataFrame({"spend": [91, 14]})).labels.tolist()
        [1, 0]
        """
        table = self.read(data, **reading)
        features = self.features(table)
        added = self.label(table, features)
        return Assignment(table, added, paths_in(data), self.drift(count_labels(added), table.notes, features.unseen))

    def read(self, data: Any, **reading: Any) -> Table:
        """A table whose columns are typed as the fit's were."""
        if others := reading.keys() - {item.name for item in fields(ReadOptions)}:
            raise TypeError(f"A model takes only options for reading, not {min(others)!r}.")
        return read_table(data, replace(Options.named(**reading).for_reading(), settled=self.settled))

    def features(self, table: Table) -> Features:
        return measurable(self.recipe.apply(table.columns), self.prototypes.metric)

    def label(self, table: Table, features: Features | None = None) -> pl.DataFrame:
        """The columns to add to a table. No row's depend on any other row, so a table may come in parts."""
        features = self.features(table) if features is None else features
        scores, nearest = self.outliers.score(features, table.columns), nearest_prototypes(features, self.prototypes)
        aside = (scores > self.outliers.threshold) & self.sets_outliers_aside
        tags = {"cluster": self.prototypes.clusters} | self.levels
        return self.annotate(table, features, {name: np.where(aside, -1, tags[name][nearest]) for name in tags}, scores)

    def annotate(
        self, table: Table, features: Features, cuts: Mapping[str, np.ndarray], scores: np.ndarray
    ) -> pl.DataFrame:
        """As `label`, given the usable rows' labels at each level and their outlier scores."""

        def by_table_row(values: np.ndarray, otherwise: Any) -> np.ndarray:
            spread = np.full(table.height, otherwise)
            spread[features.usable] = values
            return spread

        labels, flagged = pl.Series(by_table_row(cuts["cluster"], -1)), scores > self.outliers.threshold
        is_outlier, why = by_table_row(flagged, False), pl.repeat(None, table.height, dtype=pl.String, eager=True)
        if flagged.any():
            why.scatter(np.flatnonzero(is_outlier), reasons(self.outliers, features, table.columns, flagged))
        columns = [
            labels,
            labels.replace_strict(self.names, default=None, return_dtype=pl.String),
            by_table_row(confidence(features, self.prototypes, cuts["cluster"]), np.nan).round(_DECIMALS),
            by_table_row(scores, np.nan).round(_DECIMALS),
            is_outlier | table.is_total,
            why.scatter(np.flatnonzero(table.is_total), _TOTALS),
        ]
        levels = {name: by_table_row(cuts[name], -1) for name in self.levels}
        return pl.DataFrame(dict(zip(ADDED, columns, strict=True)) | levels).fill_nan(None)

    def sql(self, table: str = "data") -> str:
        """A query, for DuckDB and SQLite, that adds `cluster` and `cluster_name` to the rows of a table."""
        if self.sets_outliers_aside:
            raise InputError("This model cannot be written as SQL: it sets outliers aside. Use covey assign.")
        names = [self.names.get(number, "") for number in range(max(self.names) + 1)]
        number, name = distinct_names(ADDED[:2], self.settled["kinds"])
        reading = {"missing": self.settled["missing"], "decimal": self.settled["decimal"], "headers": self.headings}
        reading |= {"units": self.settled["units"], "scales": self.settled["scales"]}
        return sql.query(self.recipe, self.prototypes, names, table, added=(number, name), **reading)

    def save(self, path: str | Path, overwrite: bool = False) -> Path:
        """Write the file that `covey.load` reads."""
        return write_file(Path(path), lambda draft: model_file.write(draft, vars(self)), [], overwrite)

    def drift(self, counts: pl.DataFrame, notes: list[str], unseen: dict[str, int]) -> dict[str, Any]:
        """Each cluster's share then and now, given what `count_labels` found in the new rows."""
        sizes, rows = dict(counts.select("cluster", "rows").iter_rows()), int(counts["rows"].sum())
        set_aside, outliers, fitted = sizes.get(-1, 0), int(counts["outliers"].sum()), sum(self.sizes.values())
        clusters = [
            {
                "cluster": number,
                "name": name,
                "size": sizes.get(number, 0),
                "share": sizes.get(number, 0) / max(rows - set_aside, 1),
                "fitted_share": self.sizes[number] / fitted,
            }
            for number, name in self.names.items()
        ]
        return {
            "rows": rows,
            "set_aside": set_aside,
            "k": len(clusters),
            "clusters": clusters,
            "outliers": {"count": outliers, "share": outlier_share(counts), "fitted_share": self.outlier_share},
            "agreement": self.prototypes.agreement,
            "unseen": unseen,
            "notes": notes,
        }


def count_labels(added: pl.DataFrame) -> pl.DataFrame:
    """By cluster. The counts of a table's parts add up to the whole table's."""
    is_judged = pl.col("outlier") | pl.col("outlier_score").is_not_null()  # Totals are flagged without a score.
    counts = {"rows": pl.len(), "outliers": pl.col("outlier").sum(), "judged": is_judged.sum()}
    return added.group_by("cluster").agg(**counts).cast(pl.Int64)


def outlier_share(counts: pl.DataFrame) -> float:
    return int(counts["outliers"].sum()) / max(int(counts["judged"].sum()), 1)


def build_model(
    table: Table,
    recipe: Recipe,
    features: Features,
    partition: Partition,
    explanation: dict[str, Any],
    outliers: OutlierModel,
    flagged: np.ndarray,
    options: Options,
) -> Model:
    tags, labels, clusters = partition.tags, partition.labels, explanation["clusters"]
    guesses = tags["cluster"][nearest_prototypes(features, partition.prototypes)]
    agreement = float(np.mean((guesses == labels)[labels >= 0]))
    headings = dict(zip(table.names, table.headings, strict=True))
    return Model(
        method=options.chosen_method.name,
        names={cluster["cluster"]: cluster["name"] for cluster in clusters},
        sizes={cluster["cluster"]: cluster["size"] for cluster in clusters},
        prototypes=partition.prototypes._replace(clusters=tags["cluster"], agreement=agreement),
        levels={name: labels for name, labels in tags.items() if name != "cluster"},
        recipe=recipe,
        settled=table.settled,
        headings={name: headings[name] for name in recipe.names if headings[name].strip() and headings[name] != name},
        outliers=outliers,
        outlier_share=float(flagged.mean()),
        sets_outliers_aside=options.outliers == "aside",
    )


def load(path: str | Path) -> Model:
    """Read a saved model, or the one in a folder of results.

    Nothing in the file is run, and a damaged or newer one is refused.

    Examples
    --------
    >>> import covey
    >>> path = covey.cluster("examples/customers.csv").model.save("shop.covey")
    >>> covey.load(path)
    <Model of 4 clusters by kmeans>
    """
    return Model(**model_file.read(Path(path, "model.covey") if Path(path).is_dir() else Path(path)))
