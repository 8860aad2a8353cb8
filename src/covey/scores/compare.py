"""How far two labellings of the same rows agree. The scores are scikit-learn's."""

from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics

from covey.scores.labelling import encode

_LARGEST_DENSE_TABLE = 10**7  # cells


class Comparison(NamedTuple):
    """What `compare` gives."""

    rand: float
    adjusted_rand: float
    mutual_info: float
    normalized_mutual_info: float
    adjusted_mutual_info: float
    homogeneity: float
    completeness: float
    v_measure: float
    fowlkes_mallows: float
    contingency: Any  # [class, cluster]
    classes: np.ndarray
    clusters: np.ndarray


def compare(labels: Any, reference: Any) -> Comparison:
    """Every score of a labelling against another, and their contingency table.

    Parameters
    ----------
    labels, reference : arrays of shape (n_samples,)
        Any values. `reference` is taken as the truth, which matters only to homogeneity and completeness.

    Returns
    -------
    Comparison
        `rand`, `adjusted_rand`, `mutual_info` (in nats), `normalized_mutual_info`, `adjusted_mutual_info`,
        `homogeneity`, `completeness`, `v_measure` and `fowlkes_mallows`. `contingency` counts the rows, with a line
        for each of the reference's `classes` and a column for each of the `clusters`. Past ten million cells, it is
        a sparse matrix.

    Examples
    --------
    >>> import covey
    >>> result = covey.compare([1, 1, 0, 2], ["cat", "cat", "dog", "dog"])
    >>> round(result.adjusted_rand, 3), round(result.v_measure, 3), result.contingency.tolist()
    (0.571, 0.8, [[0, 2, 0], [1, 0, 1]])
    """
    clusters, found = encode(labels)
    classes, truth = encode(reference, len(found), "reference")
    table = metrics.cluster.contingency_matrix(truth, found, sparse=True)
    homogeneity, completeness, v_measure = metrics.homogeneity_completeness_v_measure(truth, found)
    return Comparison(
        rand=metrics.rand_score(truth, found),
        adjusted_rand=metrics.adjusted_rand_score(truth, found),
        mutual_info=metrics.mutual_info_score(None, None, contingency=table),
        normalized_mutual_info=metrics.normalized_mutual_info_score(truth, found),
        adjusted_mutual_info=metrics.adjusted_mutual_info_score(truth, found),
        homogeneity=homogeneity,
        completeness=completeness,
        v_measure=v_measure,
        fowlkes_mallows=metrics.fowlkes_mallows_score(truth, found),
        contingency=table.toarray() if len(classes) * len(clusters) <= _LARGEST_DENSE_TABLE else table,
        classes=classes,
        clusters=clusters,
    )
