"""A refit that keeps an earlier model's cluster numbers and names."""

from dataclasses import replace
from typing import Any

import numpy as np

from covey import repair
from covey.explain.names import made_distinct
from covey.tables.features import Features
from covey.tables.source import InputError, ReadOptions
from covey.tables.table import Table
from covey.workflow.model import Model, load
from covey.workflow.partition import Partition
from covey.workflow.placing import nearest_prototypes


def earlier_model(like: Any) -> Model | None:
    return like if like is None or isinstance(like, Model) else load(like)


def read_like(earlier: Model | None, reading: ReadOptions) -> ReadOptions:
    """With the earlier table's kinds, units and missing codes. A column that was constant may have come to vary."""
    if earlier is None:
        return reading
    kinds = {name: kind for name, kind in earlier.settled["kinds"].items() if kind != "constant"}
    return replace(reading, settled=earlier.settled | {"kinds": kinds})


def numbered_like(earlier: Model | None, partition: Partition, table: Table, features: Features) -> Partition:
    """Pair the clusters with the earlier model's, so that as many rows as possible keep their number."""
    if earlier is None:
        return partition
    try:
        seen = earlier.features(table)
    except InputError as error:
        raise InputError(f"--like cannot label these rows. {error}") from None
    before = np.full(table.height, -1)
    before[seen.usable] = earlier.prototypes.clusters[nearest_prototypes(seen, earlier.prototypes)]
    before = before[features.usable]
    labels = repair.match(partition.labels, before)
    # A new cluster must not take the number of an old one that happens to have no rows here.
    labels[labels > before.max()] += max(earlier.names) - before.max()
    kept = np.mean(labels == before)
    note = f"Numbers and names follow the earlier model, which puts {kept:.0%} of these rows in the same cluster."
    return partition.numbered("cluster", labels).noting(note)


def named_like(earlier: Model | None, explanation: dict[str, Any]) -> dict[str, Any]:
    """Earlier clusters have the lowest numbers, so theirs are the names that stay as they were."""
    if earlier is None:
        return explanation
    clusters = explanation["clusters"]
    names = made_distinct([earlier.names.get(cluster["cluster"], cluster["name"]) for cluster in clusters])
    return explanation | {"clusters": [cluster | {"name": name} for cluster, name in zip(clusters, names, strict=True)]}
