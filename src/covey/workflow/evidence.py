"""How many clusters there are, and how far to believe them. Each figure says how many rows it stands on."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from covey.compute.metrics import prepare
from covey.compute.progress import on_progress, report
from covey.scores.centres import calinski_harabasz_score, davies_bouldin_score, sse
from covey.scores.connectivity import connectivity_score
from covey.scores.silhouette import Silhouette, silhouette
from covey.selection.choice import Choice, choose_k
from covey.selection.search import USUAL
from covey.selection.stability import stability
from covey.selection.verdict import judge
from covey.tables.features import Features
from covey.workflow.methods import METHODS
from covey.workflow.options import Options
from covey.workflow.partition import estimator_for

# Rows behind each figure. The sweep of any method but k-means costs more than in proportion to its rows.
# The cross-check's are few enough for linkage's matrix, which spares a first run the compiling of its searches.
_SWEEP, _SLOW_SWEEP, _SCORES, _REFIT, _CROSS_CHECK = 20_000, 4_000, 20_000, 2_500, 1_400
_OF_CLUSTER = 5  # rows that a sample takes from each cluster in any case
_REFITS = 10


class Evidence(NamedTuple):
    choice: Choice
    verdict: dict[str, Any]
    scores: dict[str, Any]
    silhouettes: Silhouette | None
    stability: dict[str, Any] | None
    cross_check: dict[str, Any] | None


def study_k(fitted: Features, allowed: range, options: Options) -> Choice:
    """The criteria at every k that the size limits allow, and the k that they favour."""
    report("choosing k", 0, 1)
    ks = allowed[:USUAL] if options.has_limits and allowed[0] <= USUAL else None
    return choose_k(fitted.rows, ks, **_study(fitted, options))


def gather(features: Features, fitted: Features, labels: np.ndarray, choice: Choice, options: Options) -> Evidence:
    """`labels` are those of the `features`' rows."""
    own = labels[fitted.usable[features.usable]]
    return Evidence(
        choice,
        _verdict(fitted, own, choice, options),
        *_scores(features, labels, options),
        _stability(fitted, own, options),
        _cross_check(fitted, own, options),
    )


def _verdict(fitted: Features, labels: np.ndarray, choice: Choice, options: Options) -> dict[str, Any]:
    is_plain = options.chosen_method.is_ours and not (options.has_limits or options.has_repairs)
    is_judged = is_plain and choice.best_k == len(np.unique(labels))  # The sweep favoured these very clusters.
    found = choice if is_judged else judge(fitted.rows, labels, **_study(fitted, options))
    if found.verdict in ("natural", "partly") and fitted.observed is not None:
        # Drawn cells repeat their donors', and so deepen any chance dip. Where whole rows are enough, they decide.
        whole = fitted.observed.all(axis=1)
        if (3 * np.bincount(labels + 1, whole) >= np.bincount(labels + 1)).all():
            found = judge(fitted.rows[whole], labels[whole], **_study(fitted, options))
    if found.verdict == "none" and fitted.before_pca:
        # Components are uncorrelated, so to shuffle them loses little. The table's own columns are the fair test.
        found = judge(fitted.before_pca.rows, labels, **_study(fitted.before_pca, options))
    return {"verdict": found.verdict, "reason": found.reason}


def _scores(features: Features, labels: np.ndarray, options: Options) -> tuple[dict[str, Any], Silhouette | None]:
    """Scores in the space that was clustered, and the silhouettes by table row."""
    report("scoring", 0, 1)
    metric, any_shape = options.chosen_metric, options.chosen_method.any_shape
    picks, members = _sample(labels, _SCORES, options.seed), slice(None) if labels.min() >= 0 else labels >= 0
    rows, own = prepare(features.rows[members], metric), labels[members]
    found = dict.fromkeys(["silhouette", "connectivity", "calinski_harabasz", "davies_bouldin"])
    found |= {"judged_by": "connectivity" if any_shape else "silhouette", "scored_rows": len(picks)}
    found["sse"] = sse(rows, own)
    if not 1 < len(np.unique(labels[picks])) < len(picks):
        return found, None
    silhouettes = silhouette(features.rows[picks], labels[picks], metric=metric)
    found["silhouette"] = silhouettes.score
    found["calinski_harabasz"] = calinski_harabasz_score(rows, own)
    found["davies_bouldin"] = davies_bouldin_score(rows, own)
    if any_shape:
        found["connectivity"] = connectivity_score(features.rows[picks], labels[picks], metric=metric)
    return found, silhouettes._replace(rows=np.flatnonzero(features.usable)[picks[silhouettes.rows]])


def _stability(fitted: Features, labels: np.ndarray, options: Options) -> dict[str, Any] | None:
    """How well the clusters come back in resampled rows. A refit would have to repeat any repairs."""
    k, method = len(np.unique(labels[labels >= 0])), options.chosen_method
    size = max(_REFIT, 20 * k)
    if len(labels) <= 2 * size or not method.is_ours:  # A threshold of density would not suit a thin sample.
        size = len(labels)
    if not 1 < k <= size // 3 or size > (_SWEEP if method.is_ours else 2 * _REFIT) or options.has_repairs:
        return None
    estimator = estimator_for(options, k if method.is_ours else options.k)
    with _few_distinct_rows_allowed():
        found = stability(
            estimator, fitted.rows, n_repeats=_REFITS, sample_size=size, labels=labels, random_state=options.seed
        )
    entries = zip(found.clusters, found.jaccard, found.readings, strict=True)
    clusters = [{"cluster": number, "jaccard": jaccard, "reading": word} for number, jaccard, word in entries]
    return {"adjusted_rand": found.adjusted_rand, "refits": _REFITS, "rows": size, "clusters": clusters}


def _cross_check(fitted: Features, labels: np.ndarray, options: Options) -> dict[str, Any] | None:
    """How far a second method, of another family but with the same idea of a cluster, finds the same ones."""
    picks, method = _sample(labels, _CROSS_CHECK, options.seed), options.chosen_method
    k = len(np.unique(labels[picks]))
    if not 1 < k <= len(picks) // 3:
        return None
    report("cross-checking", 0, 1)
    if method.any_shape:
        second = METHODS["single" if method.name == "split-merge" else "split-merge"]
    else:
        second = METHODS["ward" if method.centres else "kmeans"]
    rows = prepare(fitted.rows[picks], options.chosen_metric)
    with on_progress(None), _few_distinct_rows_allowed():
        found = second.build(k, "euclidean", options.seed).fit_predict(rows)
    return {"method": second.name, "adjusted_rand": adjusted_rand_score(labels[picks], found), "rows": len(picks)}


def _study(fitted: Features, options: Options) -> dict[str, Any]:
    """The arguments that `choose_k` and `judge` share. k-means stands in for a clusterer of the user's own."""
    method = options.chosen_method
    is_plain = not method.is_ours or (method.name in ("kmeans", "minibatch") and options.chosen_metric == "euclidean")
    return {
        "estimator": None if is_plain else method.build(None, options.chosen_metric, options.seed),
        # A category's features are shuffled together. So would a text's be, and a lone text would stay as it was.
        "groups": np.where(fitted.categorical[fitted.groups], fitted.groups, ~np.arange(len(fitted.groups))).tolist(),
        "categorical": np.flatnonzero(fitted.categorical).tolist(),
        "by": "connectivity" if method.any_shape else "elbow" if fitted.is_text else None,
        "sample_size": _SWEEP if is_plain else _SLOW_SWEEP,
        "random_state": options.seed,
    }


def _sample(labels: np.ndarray, size: int, seed: int) -> np.ndarray:
    """The numbers of about `size` rows that have a cluster, with a few from each."""
    members = np.flatnonzero(labels >= 0)
    chances = np.maximum(size / len(members), _OF_CLUSTER / np.bincount(labels[members]).clip(1))[labels[members]]
    count = round(chances.clip(max=1).sum())
    draws = np.random.default_rng(seed).random(len(members)) / chances
    return members[np.sort(np.argpartition(draws, count - 1)[:count])]


@contextmanager
def _few_distinct_rows_allowed() -> Iterator[None]:
    """A sample may hold fewer distinct rows than there are clusters, which is no fault of the table."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield
