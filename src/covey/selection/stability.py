"""Whether clusters come back when the fit is disturbed (Hennig's cluster-wise stability)."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array, issparse
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.utils import _safe_indexing, get_tags

from covey.compute.checks import as_rows, check_choice, check_integer, check_number, largest_magnitude
from covey.compute.estimators import as_random
from covey.compute.progress import on_progress, report
from covey.kmeans.totals import cluster_means
from covey.scores.labelling import encode

READINGS = {"highly stable": 0.85, "stable": 0.75, "doubtful": 0.6, "unstable": 0.5, "dissolved": -np.inf}
_RESAMPLED = 1 - 1 / math.e  # the share of distinct rows in a bootstrap sample


class Stability(NamedTuple):
    """What `stability` gives."""

    adjusted_rand: float
    clusters: np.ndarray
    jaccard: np.ndarray
    readings: list[str]
    consistency: np.ndarray
    labels: np.ndarray


def stability(
    estimator: Any,
    X: Any,
    *,
    method: str = "resample",
    n_repeats: int = 20,
    sample_size: int | None = None,
    noise: float = 0.25,
    labels: Any = None,
    random_state: Any = None,
) -> Stability:
    """Refit a clusterer to disturbed rows, and measure how well each cluster comes back.

    Parameters
    ----------
    estimator : any scikit-learn clusterer, or a pipeline that ends in one
        Only copies are fitted, each with a new seed.
    X : whatever the estimator takes
    method : {"resample", "noise", "seeds"}, default="resample"
        Draw 63% of the rows, add Gaussian noise to them, or change only the seed.
    n_repeats : int, default=20
    sample_size : int, optional
        Fit at most this many rows each time, which bounds the cost. Size limits are scaled to match, but not
        thresholds of density such as DBSCAN's.
    noise : float, default=0.25
        The size of the noise, as a share of each column's standard deviation within clusters.
    labels : array of shape (n_samples,), optional
        The clusters to judge. By default they are a fitted estimator's `labels_`, if there is one for each row of
        `X`, and otherwise those of a new fit. -1 marks rows in no cluster.
    random_state : int, RandomState or None, default=None

    Returns
    -------
    Stability
        `adjusted_rand` is the mean agreement of the refits with `labels`. Each of the `clusters` has its mean
        `jaccard` with the most similar cluster of each refit, and the usual word for that in `readings`. A row's
        `consistency` is the share of its refits that put it in that similar cluster. What was never drawn has NaN.

    Examples
    --------
    >>> import covey
    >>> rows = [[start + step / 10] for start in (0, 50) for step in range(20)]
    >>> result = covey.stability(covey.KMeans(2), rows, random_state=0)
    >>> result.adjusted_rand, result.readings
    (1.0, ['highly stable', 'highly stable'])
    """
    repeats, random = check_integer("n_repeats", n_repeats, 1), as_random(random_state)
    X = X.tocsr() if issparse(X) else X
    count = X.shape[0] if hasattr(X, "shape") else len(X)
    size = math.ceil(_RESAMPLED * count) if method == "resample" else count
    size = size if sample_size is None else min(size, check_integer("sample_size", sample_size, 2))
    _check_method(estimator, check_choice("method", method, ["resample", "noise", "seeds"]), X, size < count)
    names, codes = encode(_first_labels(estimator, X, count, random) if labels is None else labels, count)
    disturb = _noise_adder(X, codes, check_number("noise", noise), random) if method == "noise" else lambda rows: rows
    size = max(size, min(len(names), count))
    estimator = _with_scaled_limits(estimator, size, count)

    jaccards, agreements, stays, draws = [], [], np.zeros(count), np.zeros(count)
    for repeat in range(repeats):
        report("stability", repeat, repeats)
        picks = np.sort(random.choice(count, size, replace=False))
        rows = X if size == count else _take(estimator, X, picks)
        with on_progress(None):
            found = np.asarray(_reseeded(estimator, random).fit_predict(disturb(rows)))
        jaccard, stayed = _recovery(codes[picks], names == -1, found)
        jaccards.append(jaccard)
        agreements.append(adjusted_rand_score(codes[picks], found))
        stays[picks] += stayed
        draws[picks] += 1

    with np.errstate(invalid="ignore"):
        means = (np.nansum(jaccards, axis=0) / np.isfinite(jaccards).sum(axis=0))[names != -1]
        readings = [next((word for word, least in READINGS.items() if mean > least), "unknown") for mean in means]
        return Stability(float(np.mean(agreements)), names[names != -1], means, readings, stays / draws, names[codes])


def _check_method(estimator: Any, method: str, X: Any, sampled: bool) -> None:
    if isinstance(estimator, type) or not (hasattr(estimator, "fit_predict") and hasattr(estimator, "get_params")):
        raise ValueError(f"estimator must be a scikit-learn clusterer, such as KMeans(3), not {estimator!r}")
    if method == "seeds" and not _arguments(estimator, "random_state"):
        raise ValueError(f"method='seeds' needs a random_state, which {type(estimator).__name__} does not have")
    if method == "noise" and (issparse(X) or _takes_matrix(estimator)):
        raise ValueError("method='noise' needs dense rows, not sparse ones or a precomputed matrix")
    graphs = _arguments(estimator, "connectivity").values()
    if sampled and any(graph is not None and not callable(graph) for graph in graphs):
        raise ValueError("A connectivity matrix does not fit resampled rows: give a function that makes one")


def _arguments(estimator: Any, name: str) -> dict[str, Any]:
    """The estimator's argument of this name, and those of any estimators inside it."""
    return {key: value for key, value in estimator.get_params().items() if key.rpartition("__")[2] == name}


def _takes_matrix(estimator: Any) -> bool:
    """Not all of scikit-learn's clusterers set the tag."""
    named = (getattr(estimator, name, None) for name in ("metric", "affinity"))
    return any(str(value).startswith("precomputed") for value in named) or get_tags(estimator).input_tags.pairwise


def _reseeded(estimator: Any, random: np.random.RandomState, keep_given: bool = False) -> Any:
    keys = [key for key, seed in _arguments(estimator, "random_state").items() if seed is None or not keep_given]
    return clone(estimator).set_params(**{key: int(random.randint(2**31 - 1)) for key in keys})


def _with_scaled_limits(estimator: Any, size: int, count: int) -> Any:
    """Limits that `count` rows can keep, rounded outwards so that `size` rows can too."""
    least = {key: rows * size // count for key, rows in _arguments(estimator, "min_size").items() if rows}
    most = {key: -(-rows * size // count) for key, rows in _arguments(estimator, "max_size").items() if rows}
    return clone(estimator).set_params(**{key: max(rows, 1) for key, rows in (least | most).items()})


def _first_labels(estimator: Any, X: Any, count: int, random: np.random.RandomState) -> Any:
    fitted = getattr(estimator[-1] if hasattr(estimator, "steps") else estimator, "labels_", ())
    return fitted if np.shape(fitted) == (count,) else _reseeded(estimator, random, keep_given=True).fit_predict(X)


def _take(estimator: Any, X: Any, picks: np.ndarray) -> Any:
    if _takes_matrix(estimator):
        return X[picks][:, picks] if issparse(X) else np.asarray(X)[np.ix_(picks, picks)]
    return _safe_indexing(X, picks)


def _noise_adder(X: Any, codes: np.ndarray, share: float, random: np.random.RandomState) -> Callable[[Any], Any]:
    """Noise follows the spread within clusters, since that of all rows would swamp many small ones."""
    rows = as_rows(X)
    unit = largest_magnitude(rows) or 1.0
    residuals = (rows - cluster_means(rows, np.ones(len(rows)), codes, codes.max() + 1)[codes]) / unit
    spreads = share * unit * residuals.std(axis=0)

    def add(rows: Any) -> Any:
        noise = spreads * random.standard_normal((len(rows), len(spreads)))
        return rows + noise if hasattr(rows, "iloc") else as_rows(rows) + noise  # pipelines may need pandas' names

    return add


def _recovery(codes: np.ndarray, is_noise: np.ndarray, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's Jaccard index with the most similar one found, and whether each row is in that one."""
    names, found = encode(found)
    lost, sizes = names == -1, np.bincount(codes, minlength=len(is_noise))
    table = coo_array((np.ones(len(codes)), (codes, found)), (len(sizes), len(names)))
    table.sum_duplicates()
    table.data *= ~lost[table.col] / (sizes[table.row] + np.bincount(found)[table.col] - table.data)
    similar = table.argmax(axis=1)
    stayed = np.where(is_noise[codes], lost[found], (found == similar[codes]) & ~lost[found])
    return np.where(sizes > 0, table.max(axis=1).toarray(), np.nan), stayed
