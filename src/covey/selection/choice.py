"""`choose_k`: one sweep, every criterion, a recommendation and a verdict."""

from collections.abc import Hashable, Iterable
from copy import deepcopy
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from covey.compute.threads import using_threads
from covey.selection.criteria import gap_statistic, measure
from covey.selection.elbow import elbow
from covey.selection.rule import pick
from covey.selection.search import USUAL, Trials
from covey.selection.study import SAMPLE_SIZE, Study
from covey.selection.verdict import judgement


@dataclass(frozen=True, eq=False)
class Choice:
    """What `choose_k` gives.

    Attributes
    ----------
    k : int
        The recommended number of clusters: `best_k`, or 1 if the verdict is "none".
    verdict : {"natural", "partly", "cut", "none"}
    reason : str
        One sentence.
    best_k : int
        The best cut, however arbitrary. The verdict, `coarser`, `finer` and `labels` are about this one.
    coarser, finer : int or None
        The best-scoring k on each side, if any was tried.
    elbow : int or None
        None if the SSE curve is nearly straight.
    by : str
        The criterion that judged.
    separate_groups, gain, sampled
        As `judge` gives them.
    criteria : dict of lists
        A table with the columns "k", "sse", "silhouette", "calinski_harabasz", "davies_bouldin", "smallest_share"
        and "separate_groups"; and "connectivity", "gap" and "gap_error" if they were measured. None is undefined.
    rows, labels : arrays
        The numbers of the rows that were studied, which are all unless `sampled`, and their clusters.
    """

    k: int
    verdict: str
    reason: str
    best_k: int
    coarser: int | None
    finer: int | None
    elbow: int | None
    by: str
    separate_groups: int
    gain: float | None
    sampled: bool
    criteria: dict[str, list[Any]] = field(repr=False)
    rows: np.ndarray = field(repr=False)
    labels: np.ndarray = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, ready for JSON. The count `rows_studied` takes the place of `rows` and `labels`."""
        names = [entry.name for entry in fields(self) if entry.name not in ("rows", "labels")]
        return {name: deepcopy(getattr(self, name)) for name in names} | {"rows_studied": len(self.rows)}


def choose_k(
    X: Any,
    ks: Iterable[int] | None = None,
    *,
    estimator: Any = None,
    groups: Iterable[Hashable] | None = None,
    categorical: Iterable[Hashable] | None = None,
    by: str | None = None,
    gap: bool = False,
    sample_size: int | None = SAMPLE_SIZE,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Choice:
    """How many clusters the rows have, and whether they are real.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
    ks : iterable of int, optional
        By default 1 to 10, and more where separate groups point further. Any that the rows cannot fill are skipped.
    estimator : clusterer with `n_clusters`, optional
        k-means by default. One that has `tree_` is fitted once and cut.
    groups : sequence of length n_features, optional
        The name of each feature's source column. Features with one name are shuffled together.
    categorical : collection, optional
        The names in `groups` that are categories; without `groups`, the numbers of such features.
    by : {"silhouette", "connectivity", "elbow"}, optional
        The default is "connectivity" for single linkage and `SplitMerge`, and otherwise "silhouette". "elbow" takes
        the elbow whatever else is found, which suits text.
    gap : bool, default=False
        Also measure the gap statistic, at the cost of ten more sweeps. It does not affect the choice.
    sample_size : int or None, default=20000
        Study a random sample of this many rows, if there are more. None studies all, in quadratic time.
    random_state : int, RandomState or None, default=0
    n_jobs : int or None, default=None
        Threads. It never changes the result.

    Returns
    -------
    Choice

    Examples
    --------
    >>> import covey
    >>> from sklearn.datasets import make_blobs
    >>> choice = covey.choose_k(make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)[0])
    >>> choice.k, choice.verdict
    (3, 'natural')
    """
    with using_threads(n_jobs):
        study = Study(X, estimator, groups, categorical, by, sample_size, random_state)
        trials = Trials(study, ks)
        criteria = measure(study, trials.labellings)
        if gap:
            criteria |= gap_statistic(study, criteria["sse"])
        bend = _elbow(trials, criteria["sse"])
        scores = criteria.get("connectivity", criteria["silhouette"])
        best, why = pick(trials, scores, criteria["smallest_share"], bend)
        found = judgement(study, trials.labellings[best], trials.separations[best])
    real = found.verdict != "none"
    return Choice(
        **found._replace(reason=f"{found.reason[:-1]}; k={best} {why}." if real else found.reason)._asdict(),
        k=best if real else 1,
        best_k=best,
        coarser=max((k for k in trials.labellings if k < best), key=lambda k: scores.get(k, -np.inf), default=None),
        finer=max((k for k in scores if k > best), key=scores.__getitem__, default=None),
        elbow=bend,
        by=study.by,
        criteria=_table(trials, criteria),
        rows=study.picks,
        labels=trials.labellings[best],
    )


def _elbow(trials: Trials, errors: dict[int, float]) -> int | None:
    """An elbow drifts with the range of k, so as a floor it is taken from the first ten, starting at 1."""
    errors = {1: trials.study.total_sse} | errors
    ks = sorted({1, *trials.asked})[: None if trials.study.by == "elbow" else USUAL]
    return elbow(ks, [errors[k] for k in ks])


def _table(trials: Trials, criteria: dict[str, dict[int, Any]]) -> dict[str, list[Any]]:
    ks = list(trials.labellings)
    table = {"k": ks} | {name: [values.get(k) for k in ks] for name, values in criteria.items()}
    table["sse"] = trials.study.problem.outward_sse(np.array(table["sse"])).tolist()
    return table | {"separate_groups": [trials.separations[k].groups for k in ks]}
