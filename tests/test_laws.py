"""The promises that every estimator keeps, and every function of rows. Exactness is tested beside each algorithm."""

import ast
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from processes import in_forked_child
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import has_fit_parameter
from strategies import blobs

import covey

# Each estimator, with rows enough for its threads to share.
SIZES = {
    covey.KMeans: 50_000,
    covey.MiniBatchKMeans: 50_000,
    covey.BisectingKMeans: 150_000,
    covey.KMedoids: 3_000,
    covey.AgglomerativeClustering: 10_000,
    covey.Diana: 2_000,
    covey.SplitMerge: 10_000,
}
WHOLE = np.random.default_rng(0).integers(0, 100, (200, 3))
ROWS, LABELS = WHOLE.astype(float), np.arange(200) % 4


def make(kind, k=4, **options):
    model = kind(k, **options)
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


def bits(model):
    """All that a fit found."""
    found = {name: getattr(value, "linkage", value) for name, value in vars(model).items() if name.endswith("_")}
    return {name: np.asarray(value).tobytes() for name, value in found.items() if np.asarray(value).dtype != object}


def those(kinds):
    return pytest.mark.parametrize("kind", list(kinds), ids=lambda kind: kind.__name__)


CALLS = {kind.__name__: lambda X, kind=kind: bits(make(kind).fit(X)) for kind in SIZES} | {
    "k_means": lambda X: covey.k_means(X, 4, random_state=0)[0].tobytes(),
    "kmeans_plusplus": lambda X: covey.kmeans_plusplus(X, 4, random_state=0)[0].tobytes(),
    "linkage": lambda X: covey.linkage(X, "average").tobytes(),
    "silhouette_score": partial(covey.silhouette_score, labels=LABELS),
    "calinski_harabasz_score": partial(covey.calinski_harabasz_score, labels=LABELS),
    "davies_bouldin_score": partial(covey.davies_bouldin_score, labels=LABELS),
    "connectivity_score": partial(covey.connectivity_score, labels=LABELS),
    "sse": partial(covey.sse, labels=LABELS),
    "choose_k": lambda X: covey.choose_k(X, [2]).to_dict(),
    "stability": lambda X: covey.stability(covey.KMeans(2), X, n_repeats=1, random_state=0).jaccard.tobytes(),
    "dissolve_tiny": lambda X: covey.repair.dissolve_tiny(X, np.minimum(np.arange(200), 3), 2).tobytes(),
    "merge_close": lambda X: covey.repair.merge_close(X, LABELS).tobytes(),
    "split_loose": lambda X: covey.repair.split_loose(X, LABELS, 40, max_clusters=5).tobytes(),
}
every_estimator, every_call = those(SIZES), pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


# Exact


@every_estimator
@pytest.mark.parametrize(("scale", "shift"), [(2.0**-400, 0), (2.0**400, 0), (1, 2.0**40)])
def test_tiny_huge_and_distant_rows_have_the_same_clusters(kind, scale, shift):
    X = ROWS + 1000 * LABELS[:, None] ** 2
    plain, moved = make(kind).fit(X), make(kind).fit(X * scale + shift)
    assert_array_equal(moved.labels_, plain.labels_)
    assert_array_equal(moved.predict(X * scale + shift), plain.predict(X))


@every_estimator
def test_float32_does_not_cancel(kind):
    X = np.float32([[100_000], [100_001], [100_010], [100_011]])
    model = make(kind, 2).fit(X)
    assert covey.sse(X, model.labels_) == 1
    assert_array_equal(model.predict(X.astype(float)), model.labels_)
    assert getattr(model, "cluster_centers_", ROWS).dtype == np.float64


# Repeatable, and a good guest


@every_estimator
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_one_seed_gives_the_same_bits_at_any_thread_count_side_by_side_and_after_a_fork(kind):
    X = blobs(SIZES[kind], 3, 9)

    def fit(n_jobs):
        return bits(make(kind, 9, n_jobs=n_jobs).fit(X))

    expected = fit(1)
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(fit, [2, 8], timeout=60)) == [expected] * 2
    assert in_forked_child(partial(fit, 2)) == expected


@every_call
def test_no_input_and_no_setting_is_changed(call):
    def state():
        return X.tobytes(), X.flags.writeable, np.geterr(), list(warnings.filters), pickle.dumps(np.random.mtrand._rand)

    call(ROWS.copy())  # a first import may add a filter
    X = ROWS.copy()
    before = state()
    call(X)
    assert state() == before


@every_estimator
def test_progress_is_reported_and_ctrl_c_leaves_the_last_fit_whole(kind):
    model, heard = make(kind).fit(ROWS), []
    expected = bits(model)

    def interrupt(step, done, total):
        heard.append(0 <= done <= total)
        raise KeyboardInterrupt

    with covey.on_progress(interrupt), pytest.raises(KeyboardInterrupt):
        model.fit(blobs(500, 2, 4))
    assert heard == [True]
    assert bits(model) == expected == bits(model.fit(ROWS))


# Consistent


@those(kind for kind in SIZES if "max_iter" in kind().get_params())
@pytest.mark.filterwarnings("ignore:Swaps may remain")
@pytest.mark.parametrize("max_iter", [1, 300])
def test_predict_equals_labels_however_the_run_stopped(kind, max_iter):
    X = blobs(1200, 3, 12).round()
    model = make(kind, 12, max_iter=max_iter).fit(X)
    assert_array_equal(model.predict(X), model.labels_)


@every_estimator
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("X", "k"),
    [
        (ROWS[:1], 1),
        (ROWS[:2], 2),
        (ROWS[:, :1], 3),
        (ROWS, 1),
        (ROWS[:40], 40),
        (ROWS * 0, 1),
        (ROWS // 50, 8),
    ],
    ids=["one row", "two rows", "one column", "k=1", "k=n", "equal rows", "k=distinct rows"],
)
def test_k_clusters_are_k_filled_clusters(kind, X, k):
    model = make(kind, k).fit(X)
    assert_array_equal(np.unique(model.labels_), range(k))
    assert set(model.predict(X)) <= set(range(k))


@every_estimator
@pytest.mark.parametrize("values", [[2, 2, 2, 9, 9], [7, 7, 7]])
def test_too_few_distinct_rows_warn_the_caller_and_keep_the_shapes(kind, values):
    X = np.array(values, float)[:, None]
    with pytest.warns(ConvergenceWarning, match=f"only {len(set(values))} distinct rows") as caught:
        model = make(kind, 3).fit(X)
    assert [warning.filename for warning in caught] == [__file__]
    assert covey.sse(X, model.labels_) == getattr(model, "inertia_", 0) == 0
    assert getattr(model, "cluster_centers_", np.empty((3, 1))).shape == (3, 1)


def extremes(X, count, random_state):
    """A start that depends on neither the order nor the copies of the rows."""
    return X[[X[:, 0].argmin(), X[:, 0].argmax()]]


@pytest.mark.parametrize(
    "model",
    [
        covey.KMeans(2, init=extremes, n_init=1, tol=0),
        covey.BisectingKMeans(5, init=extremes, tol=0),
        covey.KMedoids(4, n_init=1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_weights_equal_repeated_rows(model):
    X, weights = blobs(300, 3, 4), np.arange(300) % 3 + 1
    weighted, repeated = clone(model).fit(X, sample_weight=weights), clone(model).fit(X.repeat(weights, axis=0))
    assert_array_equal(weighted.labels_.repeat(weights), repeated.labels_)
    assert getattr(weighted, "inertia_", 0) == pytest.approx(getattr(repeated, "inertia_", 0))
    if hasattr(weighted, "tree_"):
        assert_allclose(weighted.tree_.linkage, repeated.tree_.linkage)


@those(kind for kind in SIZES if has_fit_parameter(kind, "sample_weight"))
def test_a_row_without_weight_takes_no_cluster(kind):
    labels = make(kind, 2).fit([[0], [2], [10], [12], [900]], sample_weight=[1, 3, 1, 1, 0]).labels_
    assert labels[0] == labels[1] != labels[2] == labels[3] == labels[4]


# Takes what people have


@every_call
def test_the_same_values_in_any_form_give_the_same_bits(call, tmp_path):
    np.save(tmp_path / "rows.npy", ROWS)
    forms = [
        *(WHOLE.astype(dtype) for dtype in ["u1", "i8", "f2", "f4", ">f8", "g", "O"]),
        np.asfortranarray(ROWS),
        ROWS.repeat(2, axis=1)[:, ::2],
        np.load(tmp_path / "rows.npy", mmap_mode="r"),
        WHOLE.tolist(),
        pd.DataFrame(WHOLE, columns=list("abc")).astype({"a": "Int64", "b": "float32"}),
        pl.DataFrame(WHOLE),
    ]
    expected = call(ROWS)
    assert [number for number, X in enumerate(forms) if call(X) != expected] == []


@every_estimator
def test_sparse_rows_are_taken_or_refused_by_name(kind):
    X = ROWS + 1000 * np.eye(4)[LABELS, :3]
    if get_tags(kind()).input_tags.sparse:
        model = make(kind).fit(csr_array(X))
        assert_array_equal(model.predict(X), model.labels_)
        assert_array_equal(
            make(kind).fit_predict(pd.DataFrame(X).astype(pd.SparseDtype(float, 0)), None, 1), model.labels_
        )
    else:
        with pytest.raises(TypeError, match="Sparse"):
            make(kind).fit(csr_array(X))


@pytest.mark.parametrize(
    "call",
    [
        lambda D: covey.linkage(squareform(D, checks=False), "average").tobytes(),
        lambda D: bits(covey.AgglomerativeClustering(linkage="average", metric="precomputed").fit(D)),
        lambda D: bits(covey.Diana(metric="precomputed").fit(D)),
        lambda D: bits(make(covey.KMedoids, 2, metric="precomputed").fit(D)),
    ],
    ids=["linkage", "AgglomerativeClustering", "Diana", "KMedoids"],
)
def test_a_distance_is_negative_only_beyond_rounding(call):
    """As in ``1 - cosine_similarity(X)``."""
    distances = squareform(pdist([[0], [0], [1], [3]]))
    assert call(distances - 2e-16 * (distances == 0)) == call(distances)
    with pytest.raises(ValueError, match=r"[Nn]egative.*-1e-12"):
        call(distances - 1e-12 * (distances == 0))


# Refuses clearly


@every_call
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_value_that_is_not_finite_is_refused_by_row_and_column(call, value, name):
    X = ROWS.copy()
    X[177, 2] = value
    with pytest.raises(ValueError, match=f"{name} at row 177, column 2"):
        call(X)


@every_call
def test_what_is_no_table_of_real_numbers_is_refused(call):
    gap = pd.DataFrame(WHOLE).astype("Int64").mask(WHOLE == 5)
    words = pd.DataFrame(WHOLE).astype(str) + " kg"
    for X in ROWS[:0], ROWS[:, :0], ROWS[:, 0], ROWS[:, :, None], ROWS * 1j, np.ma.masked_equal(ROWS, 5), gap, words:
        with pytest.raises(ValueError, match=r"dim|shape|2D|condensed|[Cc]omplex|masked|NaN|string|real numbers"):
            call(X)


@every_estimator
def test_new_rows_are_checked_too(kind):
    model = make(kind).fit(ROWS)
    for method in (getattr(model, name) for name in ("predict", "transform", "score") if hasattr(model, name)):
        with pytest.raises(ValueError, match="NaN at row 1, column 2"):
            method([[0, 0, 0], [0, 0, np.nan]])
        with pytest.raises(ValueError, match="2 features"):
            method(ROWS[:, :2])


@those(kind for kind in SIZES if hasattr(kind, "transform"))
def test_assigned_centres_must_fit_the_rows(kind):
    model = make(kind).fit(ROWS)
    model.cluster_centers_ = model.cluster_centers_[:, :2]
    with pytest.raises(ValueError, match=r"cluster_centers_ has shape \(4, 2\)"):
        model.predict(ROWS)


@every_estimator
def test_a_bad_argument_is_named_and_leaves_no_fit(kind):
    for name, value in [("n_clusters", 0), ("n_clusters", 2.5), ("n_clusters", 201), ("n_jobs", 0)]:
        model = make(kind).set_params(**{name: value})
        with pytest.raises(ValueError, match=f"{name}.*{value}"):
            model.fit(ROWS)
        with pytest.raises(NotFittedError):
            model.set_params(n_jobs=None).predict(ROWS)


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="needs Linux")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(
    "job",
    [
        lambda X: covey.linkage(X, metric="canberra"),
        lambda X: covey.AgglomerativeClustering(linkage="average", metric="canberra").fit(X),
        lambda X: covey.linkage(X, optimal_ordering=True),
        lambda X: covey.linkage(np.tile(X, 500), "ward"),
        lambda X: covey.KMeans(5000, min_size=2).fit(X),
        lambda X: covey.Diana(metric="canberra").fit(X),
        lambda X: covey.KMedoids(metric="canberra").fit(X),
        lambda X: covey.connectivity_score(X, X[:, 0] > 0, n_neighbors=10_000),
        *(
            lambda X, kind=kind: kind(50).fit(csr_array((X[:, 0], (range(len(X)),) * 2), (len(X), 2**24)))
            for kind in (covey.KMeans, covey.MiniBatchKMeans, covey.BisectingKMeans)
        ),
    ],
)
def test_a_job_past_a_memory_cap_is_refused_before_it_allocates(job):
    import resource

    def capped():
        mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**30, resource.getrlimit(resource.RLIMIT_AS)[1]))
        try:
            job(blobs(20_000, 3, 4))
        except (ValueError, MemoryError) as error:
            return str(error)

    assert "GB of memory, and ulimit -v leaves" in in_forked_child(capped)


# Stands in for scikit-learn


@every_estimator
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_estimator_checks(kind):
    """Under random seeding, a weighted row and its copies are drawn differently."""
    results = check_estimator(kind(), on_fail=None, on_skip=None)
    failed = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    assert not {name: error for name, error in failed.items() if "sample_weight_equivalence" not in name}


@those(kind for kind in SIZES if hasattr(sklearn.cluster, kind.__name__))
def test_takes_every_argument_with_the_same_default(kind):
    theirs = getattr(sklearn.cluster, kind.__name__)().get_params()
    theirs |= {"metric": None} if "metric" in theirs else {}
    assert theirs.items() <= kind().get_params().items()


@every_estimator
def test_in_a_pickled_pipeline_of_frames(kind):
    frame = pd.DataFrame(ROWS, columns=["age", "income", "spend"])
    pipeline = make_pipeline(StandardScaler(), make(kind)).set_output(transform="pandas").fit(frame)
    assert_array_equal(pickle.loads(pickle.dumps(pipeline)).predict(frame), pipeline.predict(frame))
    with pytest.raises(ValueError, match="same order"):
        pipeline[-1].predict(frame[["spend", "age", "income"]])
    if hasattr(kind, "transform"):
        assert list(pipeline.transform(frame)) == [f"{kind.__name__.lower()}{number}" for number in range(4)]


def test_type_checkers_see_every_public_name():
    nodes = ast.walk(ast.parse(Path(covey.__file__).read_text("utf-8")))
    assert {node.asname for node in nodes if isinstance(node, ast.alias) and node.asname} == set(covey.__all__)


def test_in_a_grid_search():
    search = GridSearchCV(make(covey.KMeans), {"n_clusters": [1, 2, 6]}, cv=2).fit(blobs(200, 3, 6))
    assert search.best_params_ == {"n_clusters": 6}


@those(kind for kind in SIZES if kind is not covey.KMedoids)
def test_a_pickle_holds_no_row(kind):
    X = blobs(120, 3, 4)
    saved = pickle.dumps(make(kind, 3).fit(X))
    assert not any(row.tobytes() in saved for row in X)
