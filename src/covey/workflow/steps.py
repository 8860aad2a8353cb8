"""The steps of clustering a table, in order."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.compute.progress import report
from covey.kmeans.estimator import KMeans
from covey.tables.features import Features, PrepareOptions, fit_recipe
from covey.tables.source import InputError, ReadOptions, counted
from covey.tables.table import Table, read_table
from covey.workflow.result import Result

SET_ASIDE = -1


def cluster(path: Path, k: int, seed: int = 0, options: ReadOptions | None = None) -> Result:
    """Cluster the rows of a CSV, xlsx or Parquet file by k-means on its standardised columns of numbers."""
    report("reading", 0, 1)
    table = read_table(path, options or ReadOptions())
    numbers = [column for column in table.columns if column.kind == "number"]
    if not numbers:
        raise InputError("There is no column of numbers to cluster on.")
    recipe = fit_recipe(numbers, PrepareOptions(scaling="standard"))
    features = recipe.apply(numbers)
    table.notes.extend(recipe.notes)
    _require_distinct_rows(features.rows, k)

    # Run until no row moves, so that the centres reported, which are means, are those that gave the labels.
    model = KMeans(k, tol=0, random_state=seed).fit(features.rows)

    labels = np.full(len(features.usable), SET_ASIDE)
    labels[features.usable] = _largest_first(model.labels_)
    return Result(path, table, labels, _summarise(table, features, labels, model.inertia_, seed))


def _require_distinct_rows(rows: NDArray[np.float64], k: int) -> None:
    seen = set()
    for row in rows:
        seen.add((row + 0.0).tobytes())  # Adding zero turns -0.0 into 0.0.
        if len(seen) >= k:
            return
    raise InputError(f"Cannot make {k:,} clusters from {counted(len(seen), 'distinct row')}. Give a smaller -k.")


def _largest_first(labels: NDArray[np.integer]) -> NDArray[np.intp]:
    """Renumber by size; of two equal clusters, the one whose first row comes first."""
    _, first_rows, inverse, sizes = np.unique(labels, return_index=True, return_inverse=True, return_counts=True)
    return np.argsort(np.lexsort((first_rows, -sizes)))[inverse]


def _summarise(table: Table, features: Features, labels: NDArray[np.intp], sse: float, seed: int) -> dict[str, Any]:
    members = labels[features.usable]
    sizes = np.bincount(members)
    original = [table.find(name).values[features.usable] for name in features.names]
    original = [np.where(np.isnan(values), np.nanmedian(values), values) for values in original]
    centres = np.transpose([np.bincount(members, weights=column) for column in original]) / sizes[:, None]
    used = set(features.names)
    return {
        "rows": len(labels),
        "set_aside": len(labels) - len(members),
        "k": len(sizes),
        "seed": seed,
        "sse": float(sse),
        "columns": [
            {"name": column.name, "kind": column.kind, "used": column.name in used} for column in table.columns
        ],
        "clusters": [
            {
                "cluster": number,
                "name": f"Cluster {number}",
                "size": size,
                "centre": dict(zip(features.names, centre, strict=True)),
            }
            for number, (size, centre) in enumerate(zip(sizes.tolist(), centres.tolist(), strict=True))
        ],
        "notes": table.notes,
    }
