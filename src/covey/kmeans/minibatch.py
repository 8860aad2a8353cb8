"""`MiniBatchKMeans`, the scikit-learn class: it checks input and feeds batches to a `Stream`."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from covey.compute.checks import as_rows, as_weights, check_integer, check_number, largest_magnitude, magnitude
from covey.compute.distances import squared_errors
from covey.compute.estimators import (
    all_or_nothing,
    as_random,
    check_cluster_count,
    check_room_for_centres,
    rows_to_fit,
    rows_to_predict,
    warn_if_unfilled,
)
from covey.compute.progress import report
from covey.compute.rows import is_sparse
from covey.compute.threads import using_threads
from covey.kmeans.base import CentreModel
from covey.kmeans.pieces import MASS
from covey.kmeans.problem import Problem, pose
from covey.kmeans.search import nearest_centres
from covey.kmeans.slabs import Slabs
from covey.kmeans.starts import count_runs, starting_centres
from covey.kmeans.stream import Stream
from covey.kmeans.sums import SparseSums, suits_sums

# A new low in the smoothed SSE must beat the last by a share: `_MARGIN` times one batch's part in it, at most this.
_MARGIN, _WIDEST_MARGIN = 0.1, 0.005


class MiniBatchKMeans(CentreModel):
    """Approximate k-means from small batches of rows, with scikit-learn's arguments, methods and attributes.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means++", "random"}, array, callable or clusterer, default="k-means++"
        As for `KMeans`, on a sample of `init_size` rows.
    max_iter : int, default=100
        `fit` draws at most this many times as many rows as there are.
    batch_size : int, default=1024
        Rows in each of `fit`'s batches.
    verbose : int, default=0
        Print a line after each of `fit`'s batches.
    compute_labels : bool, default=True
        Label all the rows given once the centres are found.
    random_state : int, RandomState or None, default=None
    tol : float, default=0.0
        `fit` stops once the centres' squared moves in one batch add up to at most `tol` times the columns'
        mean variance. 0 switches this rule off.
    max_no_improvement : int or None, default=10
        `fit` stops after this many batches in a row without a clear new low in the smoothed SSE.
    init_size : int or None, default=None
        Rows sampled for the start: by default 3 * batch_size, or 3 * n_clusters if that is below n_clusters.
    n_init : int or "auto", default="auto"
        Starts to try, of which the best on a sample is run. "auto" is 3 for "random" or a callable, otherwise 1.
    reassignment_ratio : float, default=0.01
        Above 0, a centre is reassigned whenever that lowers the SSE of the rows so far. At 0 none is.
        In `fit` on wide sparse rows, a centre is reassigned when it is lighter than this share of the heaviest.
    n_jobs : int or None, default=None
        Threads. By default every core that CPU affinity and OMP_NUM_THREADS allow. It never changes the result.

    Attributes
    ----------
    cluster_centers_ : float64 array of shape (n_clusters, n_features)
    labels_ : int32 array of shape (n_samples,)
        The nearest centre of each row in the last call; on a tie, the lowest-numbered. Needs `compute_labels`.
    inertia_ : float
        Those rows' weighted SSE. Without `compute_labels`, `fit` estimates it from its batches.
    n_steps_ : int
        Batches so far.
    n_iter_ : int
        Rows that `fit` drew, as a multiple of the rows given, rounded up.

    Examples
    --------
    >>> import covey
    >>> model = covey.MiniBatchKMeans(2, random_state=0)
    >>> for batch in [[0], [2]], [[100], [102]]:
    ...     model = model.partial_fit(batch)
    >>> sorted(model.cluster_centers_.tolist())
    [[1.0], [101.0]]
    """

    _stream: Stream

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Start afresh, and learn from batches drawn by weight. An array or memory map is never copied whole."""
        with using_threads(self.n_jobs), np.errstate(over="ignore"):
            slabs = Slabs(rows_to_fit(self, X, convert=False), sample_weight)
            stream = self._start(slabs)
            if suits_sums(slabs, stream.centres, stream.random):
                sums = SparseSums(stream.centres, self.reassignment_ratio, stream.random)
                steps, sse = self._descend(sums, sums.learn, slabs)
                stream.adopt(sums.centres, sums.masses, sums.sse)
            else:
                steps, sse = self._descend(stream, lambda it: stream.learn(it, self.reassignment_ratio > 0)[0], slabs)
            stream.reweigh(slabs.mass, slabs.units.weight_exponent)
            self.__dict__.pop("labels_", None)
            if self.compute_labels:
                centres = stream.centres.copy()
                self.labels_, sse, filled = slabs.label_filled(centres)
                stream.place(centres)
                warn_if_unfilled(filled, len(centres))
        self.inertia_ = float(slabs.units.outward_sse(sse))
        self._stream, self.cluster_centers_ = stream, slabs.units.outward(stream.centres.copy())
        self.n_steps_, self.n_iter_ = steps, -(-steps * min(self.batch_size, slabs.count) // slabs.count)
        return self

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch, in whatever order the rows come. The first needs at least `n_clusters` rows."""
        first = not hasattr(self, "_stream")
        with using_threads(self.n_jobs), np.errstate(over="ignore"):
            if first:
                rows = rows_to_fit(self, X)
                batch = pose(rows, sample_weight)
                self._stream, self.n_steps_ = self._start(Slabs(rows, sample_weight)), 0
            else:
                batch = self._next_batch(X, sample_weight)
            stream = self._stream
            _, search = stream.learn(batch, self.reassignment_ratio > 0)
            self.cluster_centers_ = batch.outward(stream.centres.copy())
            self.n_steps_ += 1
            if self.compute_labels:
                search.assign(stream.centres)
                errors = squared_errors(batch.rows, stream.centres, search.labels)
                self.labels_, self.inertia_ = search.labels, float(batch.outward_sse((errors * batch.weights).sum()))
        if first and self.reassignment_ratio > 0:
            filled = stream.centres[stream.clusters.books[:, MASS] > 0] + 0.0  # which makes -0 into 0
            warn_if_unfilled(len({centre.tobytes() for centre in filled}), self.n_clusters)
        return self

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted SSE at the nearest centres. An array or memory map is never copied whole."""
        with using_threads(self.n_jobs):
            slabs = Slabs(rows_to_predict(self, X, convert=False), sample_weight, self._centres())
            return -float(slabs.units.outward_sse(slabs.label(slabs.units.inward(self._centres()))[1]))

    def _next_batch(self, X: Any, sample_weight: Any) -> Problem:
        self._follow(centres := self._centres())
        rows = self._rows(X)
        ordinary = sample_weight is None and not (is_sparse(rows) or self._stream.exponent)
        if ordinary and 1e-50 < magnitude(rows) < 1e50:  # the full checks would take as long as learning does
            return Problem(rows, as_weights(None, len(rows)), 0, 0)
        return pose(rows, sample_weight, centres)

    def _follow(self, centres: np.ndarray) -> None:
        """Carry on from `cluster_centers_`, which the user may have changed."""
        stream = self._stream
        if centres.shape != stream.centres.shape:
            raise ValueError(f"cluster_centers_ has shape {centres.shape}, but was fitted as {stream.centres.shape}")
        centres = np.ldexp(centres, -stream.exponent) if stream.exponent else centres
        if (centres != stream.centres).any():
            largest_magnitude(as_rows(centres), "cluster_centers_")
            stream.place(centres)

    def _start(self, slabs: Slabs) -> Stream:
        """Check the arguments, and choose the best of `n_init` starts."""
        count, random = check_cluster_count(self.n_clusters, slabs.count), as_random(self.random_state)
        self._check_arguments()
        check_room_for_centres(count, self.n_features_in_)
        size = self.init_size or 3 * min(self.batch_size, slabs.count)
        if size < count:
            if self.init_size:
                message = f"init_size={size} should be larger than n_clusters={count}, and is taken as {3 * count}"
                warnings.warn(message, RuntimeWarning, stacklevel=4)
            size = 3 * count
        runs = range(count_runs(self.init, self.n_init, auto=3))
        starts = [starting_centres(self.init, slabs.sample(size, random), count, random) for _ in runs]
        if len(starts) > 1:
            trial = slabs.sample(size, random)
            starts.sort(
                key=lambda start: (
                    squared_errors(trial.rows, start, nearest_centres(trial.rows, start)) * trial.weights
                ).sum()
            )
        return Stream(starts[0], slabs.units.exponent, random)

    def _check_arguments(self) -> None:
        check_integer("max_iter", self.max_iter, 1)
        check_integer("batch_size", self.batch_size, 1)
        check_number("tol", self.tol)
        check_number("reassignment_ratio", self.reassignment_ratio)
        if self.max_no_improvement is not None:
            check_integer("max_no_improvement", self.max_no_improvement, 0)
        if self.init_size is not None:
            check_integer("init_size", self.init_size, 1)
        if not isinstance(self.compute_labels, bool | np.bool_):
            raise ValueError(f"compute_labels must be True or False, not {self.compute_labels!r}")

    def _descend(
        self, stream: Stream | SparseSums, learn: Callable[[Problem], float], slabs: Slabs
    ) -> tuple[int, float]:
        """Learn from random batches until a rule says stop. Gives their count, and an estimate of the SSE."""
        size = min(self.batch_size, slabs.count)
        steps, smoothing = self.max_iter * slabs.count // size, min(1, 2 * size / (slabs.count + 1))
        small_move = self.tol * slabs.variance() if self.tol else 0
        smoothed, lowest, stale, margin = 0.0, np.inf, 0, min(smoothing * _MARGIN, _WIDEST_MARGIN)
        for step in range(1, steps + 1):
            report("mini-batches", step - 1, steps)
            before = stream.centres.copy() if self.tol else None
            # Later batches weigh more, so that the centres shed rows that they took while still badly placed.
            error = learn(slabs.draw(size, stream.random, weight=step)) / (size * step)
            smoothed = error if step <= 2 else smoothed + (error - smoothed) * smoothing
            if self.verbose:
                print(f"Batch {step} of {steps}: smoothed SSE {slabs.units.outward_sse(smoothed * slabs.mass):g}")
            if step == 1:  # its error is only that of the start
                continue
            lowest, stale = (smoothed, 0) if smoothed < lowest * (1 - margin) else (lowest, stale + 1)
            if self.max_no_improvement is not None and stale >= self.max_no_improvement:
                break
            if before is not None and np.square(stream.centres - before).sum() <= small_move:
                break
        return step, smoothed * slabs.mass
