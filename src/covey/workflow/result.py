"""A clustered table, and the folder that it is written to."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.compute.progress import report
from covey.hierarchy.tree import Tree
from covey.report import exhibits, page
from covey.report.style import to_plotly
from covey.scores.silhouette import Silhouette
from covey.tables.features import Features
from covey.tables.files import write_csv
from covey.tables.source import distinct_names
from covey.workflow.labelled import Labelled
from covey.workflow.model import Model
from covey.workflow.outputs import Writer, write_folder


@dataclass(frozen=True, eq=False, repr=False)
class Result(Labelled):
    """What `covey.cluster` gives.

    Attributes
    ----------
    labels : int64 array with an entry for each row
        Clusters are numbered from 0, largest first. -1 is a row that was set aside.
    table : pandas or polars frame
        Every row and cell of the input, with `cluster`, `cluster_name`, `confidence` and the outlier columns.
    summary : dict
        The whole account of the run, as plain data.
    model : Model
        Labels new rows.
    features : Features
        Its `rows` are the space that was clustered, for the table's rows in its mask `usable`.
    ids : polars series or None
        Each row's id, if the table has a column of them.
    silhouettes : Silhouette or None
        Its `rows` are numbers of the table's rows.
    tree, leaves : Tree and int array, or None
        A hierarchical method's tree, and each row's leaf in it: -1 for a row that was not fitted.
    estimator : the fitted clusterer, with its own cluster numbers
    """

    model: Model
    features: Features
    ids: pl.Series | None
    silhouettes: Silhouette | None
    tree: Tree | None
    leaves: np.ndarray | None
    estimator: Any

    @property
    def clusters(self) -> pl.DataFrame:
        """One row a cluster: its size, its most typical row, and its centre in original units."""
        clusters = self.summary["clusters"]
        own = {name: [cluster[name] for cluster in clusters] for name in ("cluster", "name", "size", "share")}
        own["typical_row"] = [cluster["typical"][0]["row"] for cluster in clusters]
        if self.ids is not None:
            own["typical_id"] = [cluster["typical"][0]["id"] for cluster in clusters]
        if any(cluster["keywords"] for cluster in clusters):
            own["keywords"] = [", ".join(cluster["keywords"]) for cluster in clusters]
        columns = list(clusters[0]["centre"])
        centres = ([cluster["centre"][name] for cluster in clusters] for name in columns)
        return pl.DataFrame(own | dict(zip(distinct_names(columns, own), centres, strict=True)))

    def report(self, sample_rows: bool | None = None) -> str:
        """The text of report.html. Whether it holds sample rows is by default as the run was asked."""
        return page.render(self._findings(sample_rows))

    def figures(self) -> dict[str, Any]:
        """The report's figures by name, as Plotly figures: "map", "profiles", "tree" and others."""
        return {name: to_plotly(spec) for name, spec in exhibits.draw(self._findings()).items()}

    def write(self, folder: str | Path | None = None, overwrite: bool = False) -> list[Path]:
        """Write the labelled rows, the clusters, the summary, the report and the model, by default into a new folder.

        Earlier results are replaced only with `overwrite`, and the input never. Returns the files' paths.
        """
        report("writing", 0, 1)
        writers: dict[str, Writer] = {
            f"labelled{self.source.suffix}": self._write_table,
            "clusters.csv": lambda path: write_csv(path, self.clusters),
            "summary.json": self._write_summary,
            "report.html": lambda path: path.write_text(self.report(), encoding="utf-8", errors="replace"),
            "model.covey": self.model.save,
        }
        return write_folder(None if folder is None else Path(folder), self._stem, writers, self.files, overwrite)

    def _repr_html_(self) -> str:
        return page.framed(self.report())

    def _findings(self, sample_rows: bool | None = None) -> exhibits.Findings:
        rows = self.labels, self.added["outlier"].fill_null(False).to_numpy(), self.ids, self.silhouettes
        findings = exhibits.Findings(self.summary, self.source.columns, self.features, *rows, self.tree, self.leaves)
        wanted = self.summary["sample_rows"] if sample_rows is None else sample_rows
        return findings if wanted else findings.without_rows()

    def _write_summary(self, path: Path) -> None:
        text = json.dumps(self.summary, indent=2, ensure_ascii=False, allow_nan=False)
        path.write_text(text + "\n", encoding="utf-8", errors="replace")  # A file's name may be in no encoding.
