"""Every criterion at every k."""

from typing import Any

import numpy as np

from covey.scores.centres import Scatter, sse
from covey.scores.connectivity import connectivity, neighbour_rows
from covey.scores.silhouette import silhouettes
from covey.selection.study import Study

_GAP_DRAWS = 10


def measure(study: Study, labellings: dict[int, np.ndarray]) -> dict[str, dict[int, Any]]:
    """Each criterion by k. One that needs two clusters has no entry where there is only one."""
    scatters = {k: Scatter.of(study.rows, labels) for k, labels in labellings.items()}
    split = {k: labels for k, labels in labellings.items() if labels.any()}
    widths = silhouettes(study.rows, split.values(), metric=study.metric)
    criteria = {
        "sse": {k: scatter.sse() for k, scatter in scatters.items()},
        "silhouette": {k: width.score for k, width in zip(split, widths, strict=True)},
        "calinski_harabasz": {k: scatters[k].calinski_harabasz() for k in split},
        "davies_bouldin": {k: scatters[k].davies_bouldin() for k in split},
        "smallest_share": {k: float(np.bincount(labels).min() / len(labels)) for k, labels in labellings.items()},
    }
    if study.by == "connectivity" and split:
        neighbours = neighbour_rows(study.rows, metric=study.metric)
        criteria["connectivity"] = {k: connectivity(neighbours, labels) for k, labels in split.items()}
    return criteria


def gap_statistic(study: Study, errors: dict[int, float]) -> dict[str, dict[int, Any]]:
    """Tibshirani, Walther and Hastie's gap, against uniform rows in a box along the principal axes."""
    ks, random = [k for k in errors if errors[k]], study.random()
    left, lengths, _ = np.linalg.svd(study.rows - study.rows.mean(axis=0), full_matrices=False)
    logs = []
    for _ in range(_GAP_DRAWS):
        rows = random.random(left.shape) * np.ptp(left, axis=0) * lengths
        logs.append([np.log(sse(rows, labels)) for labels in study.sweep(rows).labellings(ks).values()])
    gaps = np.mean(logs, axis=0) - np.log([errors[k] for k in ks])
    spreads = np.std(logs, axis=0) * np.sqrt(1 + 1 / _GAP_DRAWS)
    return {"gap": dict(zip(ks, gaps.tolist(), strict=True)), "gap_error": dict(zip(ks, spreads.tolist(), strict=True))}
