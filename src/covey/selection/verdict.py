"""Whether a labelling's clusters are natural groups, a useful cut of one cloud, or arbitrary."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from covey.compute.threads import using_threads
from covey.scores.labelling import encode
from covey.selection.geometry import adopted
from covey.selection.separation import Separation
from covey.selection.study import SAMPLE_SIZE, Study

_USEFUL_GAIN = 0.1
_FEW_ROWS = 30


class Judgement(NamedTuple):
    """What `judge` gives."""

    verdict: str  # "natural", "partly", "cut" or "none"
    reason: str
    separate_groups: int  # that the clusters form, once those that do not stand apart are joined
    gain: float | None  # the share of SSE saved against shuffled columns; None if separate groups settled it
    sampled: bool

    def to_dict(self) -> dict[str, Any]:
        """Plain data, ready for JSON."""
        return self._asdict()


def judge(
    X: Any,
    labels: Any,
    *,
    estimator: Any = None,
    groups: Iterable[Hashable] | None = None,
    categorical: Iterable[Hashable] | None = None,
    by: str | None = None,
    sample_size: int | None = SAMPLE_SIZE,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Judgement:
    """The verdict on clusters that are already made. The other arguments are those of `choose_k`.

    Parameters
    ----------
    labels : array of shape (n_samples,)
        Any values. A row labelled -1 counts with its nearest labelled row, since leaving out the rows that a method
        calls noise would open gaps in any cloud.
    estimator : clusterer with `n_clusters`, optional
        What made the labels. It clusters the shuffled rows, which k-means does otherwise.
    by : "connectivity", optional
        Give it for clusters of any shape, such as DBSCAN's.

    Returns
    -------
    Judgement
        The `verdict`, its `reason`, the number of `separate_groups`, the `gain` over shuffled columns, and whether
        the rows were `sampled`.

    Examples
    --------
    >>> import covey
    >>> X = [[x] for x in [*range(20), *range(100, 120)]]
    >>> covey.judge(X, [0] * 20 + [1] * 20).verdict, covey.judge(X[:20], [0] * 10 + [1] * 10).verdict
    ('natural', 'none')
    """
    with using_threads(n_jobs):
        study = Study(X, estimator, groups, categorical, by, sample_size, random_state)
        names, codes = encode(labels, study.total)
        is_noise, codes = np.array([name == -1 for name in names.tolist()]), codes[study.picks]
        codes = adopted(study.rows, codes, is_noise[codes])
        return judgement(study, codes, study.separation(codes))


def judgement(study: Study, labels: np.ndarray, separation: Separation) -> Judgement:
    k, groups, sampled = int(labels.max()) + 1, separation.groups, len(labels) < study.total
    if k == 1:
        return Judgement("none", "All the rows are in one cluster.", 1, None, sampled)
    if separation.complete:
        strays = f", apart from strays that take {k - groups} more of the {k} clusters" if k > groups else ""
        reason = f"The rows form {groups} natural groups, each separated from the others{strays}."
        return Judgement("natural", reason, groups, None, sampled)
    if groups > 1:
        reason = f"The {k} clusters form {groups} separate groups, inside which they shade into each other."
        return Judgement("partly", reason, groups, None, sampled)
    gain = study.gain(labels)
    if gain >= _USEFUL_GAIN:
        reason = f"The {k} clusters are a useful cut of one cloud, with {gain:.0%} less error than shuffled data gives."
        return Judgement("cut", reason, 1, gain, sampled)
    cause = (
        f"{len(labels)} rows are too few to show groups" if len(labels) < _FEW_ROWS else "This method finds no groups"
    )
    reason = f"{cause}: {k} clusters show no clear gap, and fit shuffled data about as well or better."
    return Judgement("none", reason, 1, gain, sampled)
