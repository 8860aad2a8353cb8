"""k-means against scikit-learn, scikit-learn-intelex and faiss."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import sklearn.cluster
from scipy.sparse import random_array
from sklearn.metrics import pairwise_distances_argmin

import covey
from benchmarks.harness.data import news, overlapping, public, sentences
from benchmarks.harness.race import Contestant, Race, Result, Skipped, compete, require
from covey.compute.checks import as_rows, as_weights, largest_magnitude
from covey.compute.threads import run_blocks, thread_count
from covey.kmeans.seeding import plus_plus

type Rows = Callable[[], np.ndarray]

# Rows, columns, k, type, and the target for Lloyd.
SHAPES = [
    (1_000_000, 3, 16, "float32", 5),
    (200_000, 32, 64, "float32", 5),
    (1_000_000, 2, 256, "float64", 5),
    (500_000, 16, 8, "float64", 5),
    (100_000, 128, 256, "float32", 4),
    (50_000, 768, 512, "float32", 4),
]
PUBLIC = [
    ("photo_china", 64, "float32"),
    ("world_cities", 100, "float64"),
    ("letter", 26, "float32"),
    ("mnist_test", 50, "float32"),
]
FORMS: dict[str, Rows] = {
    "Fortran order": lambda: np.asfortranarray(overlapping(200_000, 24, 12)),
    "int64": lambda: (100 * overlapping(200_000, 24, 12)).astype(np.int64),
    "of 5,000 distinct rows": lambda: np.random.default_rng(0).choice(overlapping(5000, 24, 12), 200_000),
    "uniform": lambda: np.random.default_rng(0).random((200_000, 24)),
}


def races() -> Iterator[Race]:
    for count, columns, k, dtype, target in SHAPES:
        rows, shape = partial(overlapping, count, columns, k, dtype), f"{count:,} x {columns} {dtype}, k={k}"
        yield Race(f"Lloyd, {shape}", target, partial(lloyd, rows, k))
        yield Race(f"Seeding, {shape}", 10, partial(seeding, rows, k))
        yield Race(f"Predict, {shape}", 2 if columns < 128 else None, partial(predict, rows, k, _predicting_peers))
        if columns >= 128:
            yield Race(f"Predict against GEMM, {shape}", 0.8, partial(predict, rows, k, _gemm))
    for name, k, dtype in PUBLIC:
        yield Race(f"Lloyd, {name} {dtype}, k={k}", None, partial(lloyd, partial(public, name, dtype), k))
    few = partial(overlapping, 5000, 128, 16, "float32")
    yield Race("Predict, 5,000 x 128 float32, k=16", 1, partial(predict, few, 16, _predicting_peers))
    for count, columns, k in (50_000, 40, 3), (20_000, 128, 16), (20_000, 384, 20), (10_000, 1536, 4):
        rows, shape = partial(overlapping, count, columns, k, "float32"), f"{count:,} x {columns:,} float32, k={k}"
        yield Race(f"Lloyd, {shape}", 2, partial(lloyd, rows, k))
        yield Race(f"Predict, {shape}", 2, partial(predict, rows, k, _predicting_peers))
    wide = partial(overlapping, 10_000, 1536, 4, "float32")
    yield Race("Predict against one read, 10,000 x 1,536 float32, k=4", 0.7, partial(predict, wide, 4, _one_read))
    for count, columns, k in (10_000_000, 4, 10), (100_000, 32, 4096):
        rows, shape = partial(overlapping, count, columns, k, "float32"), f"{count:,} x {columns} float32, k={k:,}"
        yield Race(f"Lloyd, {shape}", 2, partial(lloyd, rows, k, iterations=10))
        yield Race(f"Predict, {shape}", 2, partial(predict, rows, k, _predicting_peers))
    for form, rows in FORMS.items():
        yield Race(f"Lloyd, 200,000 x 24 {form}, k=12", 2, partial(lloyd, rows, 12))
        yield Race(f"Predict, 200,000 x 24 {form}, k=12", 2, partial(predict, rows, 12, _predicting_peers))
    for count, columns, k in (200_000, 20, 10), (20_000, 384, 50):
        rows, shape = partial(overlapping, count, columns, k), f"{count:,} x {columns} float64, k={k}"
        for method in "transform", "score":
            yield Race(f"{method.title()}, {shape}", 2, partial(measure, rows, k, method))
    scattered = partial(random_array, (100_000, 100), density=0.05, format="csr", rng=0)
    for name, rows in ("bbc_news", news), ("100,000 x 100", scattered):
        for method in "predict", "score":
            yield Race(f"{method.title()}, {name} sparse, k=8", 2, partial(measure, rows, 8, method))
    yield Race("Embeddings, sentences, k=256", 2, partial(embeddings, sentences, 256, seeds=10))
    generated = partial(overlapping, 50_000, 768, 512, "float32")
    yield Race("Embeddings, 50,000 x 768 float32, k=512", 2, partial(embeddings, generated, 512, seeds=1))
    yield Race("Small fit, 1,000 x 4 float64, k=5", 1.5, small_fit)


def lloyd(rows: Rows, k: int, iterations: int = 100) -> Result:
    X = rows()
    start = _distinct_rows(X, k)

    def fit(estimator: Any) -> Any:
        return estimator(k, init=start, n_init=1, max_iter=iterations, tol=0).fit(X)

    estimators = _estimators()
    if len(X) * k * X.itemsize < 1e9:
        estimators["scikit-learn Elkan"] = partial(sklearn.cluster.KMeans, algorithm="elkan")
    peers = {name: lambda peer=peer: fit(peer).cluster_centers_ for name, peer in estimators.items()}
    if find_spec("faiss"):
        peers["faiss"] = _faiss_lloyd(X, start, fit(covey.KMeans).n_iter_)
    # On whole numbers many rows tie at the start, and a peer that breaks ties by rounding goes its own way.
    return compete(partial(fit, covey.KMeans), peers, partial(_check_fit, X, 0.01, closest=True))


def seeding(rows: Rows, k: int) -> Result:
    X = rows()

    def seed() -> np.ndarray:
        """With the input checks, since the peer's time includes its own."""
        checked = as_rows(X)
        largest_magnitude(checked)
        return X[plus_plus(checked, as_weights(None, len(X)), k, np.random.RandomState(0))]

    return compete(
        seed,
        {"scikit-learn": lambda: sklearn.cluster.kmeans_plusplus(X, k, random_state=0)[0]},
        lambda ours, peers: _compare_sse(_sse(X, ours), [_sse(X, centres) for centres in peers.values()], 0.25),
    )


def predict(rows: Rows, k: int, peers: Callable[[np.ndarray, np.ndarray], dict[str, Contestant]]) -> Result:
    X = rows()
    model = covey.KMeans(k, init=_distinct_rows(X, k), max_iter=5).fit(X)
    centres = model.cluster_centers_
    return compete(
        lambda: model.predict(X),
        peers(X, centres.astype(np.result_type(X, np.float32))),
        lambda ours, _: _check_labels(X, centres, ours),
    )


def measure(rows: Callable[[], Any], k: int, method: str) -> Result:
    X = rows()
    start = covey.KMeans(k, relocate=0, max_iter=5, random_state=0).fit(X).cluster_centers_
    ours, peer = (kind(k, init=start, n_init=1).fit(start) for kind in (covey.KMeans, sklearn.cluster.KMeans))

    def check(answer: Any, peers: dict[str, Any]) -> str:
        require(np.allclose(answer, peers["scikit-learn"], 1e-9, 1e-5), "the values differ from scikit-learn's")
        return "values equal"

    return compete(partial(getattr(ours, method), X), {"scikit-learn": partial(getattr(peer, method), X)}, check)


def embeddings(rows: Rows, k: int, seeds: int) -> Result:
    X = rows()
    if not (peers := _pruning_peers(X, k, seeds)):
        raise Skipped("neither superkmeans nor faiss is installed")

    def fits(iterations: int) -> list[Any]:
        model = partial(covey.KMeans, k, relocate=0, max_iter=iterations)
        return [model(random_state=seed).fit(X) for seed in range(seeds)]

    def mean_sse(runs: list[np.ndarray]) -> float:
        return np.mean([_sse(X, centres) for centres in runs])

    def check(models: list[Any], theirs: dict[str, list[np.ndarray]]) -> str:
        ours = np.mean([_checked_sse(X, model) for model in models])
        quality = _compare_sse(ours, list(map(mean_sse, theirs.values())), 0)
        return f"labels exact, mean {quality}, {needed} iterations"

    goal = min(mean_sse(peer()) for peer in peers.values())
    needed = next((count for count in range(1, 50) if np.mean([fit.inertia_ for fit in fits(count)]) <= goal), 50)
    return compete(partial(fits, needed), peers, check)


def small_fit() -> Result:
    X = overlapping(1000, 4, 5)
    peers = {"scikit-learn": lambda: sklearn.cluster.KMeans(5, n_init=1, random_state=0).fit(X).cluster_centers_}
    return compete(lambda: covey.KMeans(5, relocate=0, random_state=0).fit(X), peers, partial(_check_fit, X, 0.1))


# The peers


def _estimators() -> dict[str, Any]:
    estimators = {"scikit-learn": sklearn.cluster.KMeans}
    if find_spec("sklearnex"):
        from sklearnex.cluster import KMeans

        estimators["intelex"] = partial(KMeans, n_jobs=thread_count())
    return estimators


def _faiss_lloyd(X: np.ndarray, start: np.ndarray, iterations: int) -> Contestant:
    import faiss

    X, start = np.ascontiguousarray(X, np.float32), start.astype(np.float32)

    def fit() -> np.ndarray:
        everything = {"min_points_per_centroid": 1, "max_points_per_centroid": len(X)}
        model = faiss.Kmeans(X.shape[1], len(start), niter=iterations, **everything)
        model.train(X, init_centroids=start)
        return model.centroids

    return fit


def _pruning_peers(X: np.ndarray, k: int, seeds: int) -> dict[str, Contestant]:
    def with_superkmeans(seed: int) -> np.ndarray:
        from superkmeans import SuperKMeans

        everything = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X)}
        model = SuperKMeans(k, X.shape[1], hierarchical=False, n_threads=thread_count(), seed=seed, **everything)
        return model.train(X)

    def with_faiss(seed: int) -> np.ndarray:
        import faiss

        model = faiss.SuperKmeans(X.shape[1], k, niter=10, seed=seed, max_points_per_centroid=len(X))
        model.train(X)
        return model.centroids

    peers = {"superkmeans": with_superkmeans, "faiss": with_faiss}
    return {name: lambda peer=peer: list(map(peer, range(seeds))) for name, peer in peers.items() if find_spec(name)}


def _predicting_peers(X: np.ndarray, centres: np.ndarray) -> dict[str, Contestant]:
    # Fitted on copies of the centres, a model keeps them. intelex needs more rows than clusters.
    copies = centres.repeat(2, axis=0)
    models = {name: peer(len(centres), init=centres, n_init=1).fit(copies) for name, peer in _estimators().items()}
    peers = {name: partial(model.predict, X) for name, model in models.items()}
    if find_spec("faiss"):
        import faiss

        index = faiss.IndexFlatL2(X.shape[1])
        index.add(centres.astype(np.float32))
        peers["faiss"] = partial(index.search, np.ascontiguousarray(X, np.float32), 1)
    return peers


def _gemm(X: np.ndarray, centres: np.ndarray) -> dict[str, Contestant]:
    return {"GEMM": partial(np.matmul, X, centres.T, out=np.empty((len(X), len(centres)), X.dtype))}


def _one_read(X: np.ndarray, _: np.ndarray) -> dict[str, Contestant]:
    return {"one read": partial(run_blocks, lambda start, stop: X[start:stop].max(), len(X), X[0].nbytes / 20)}


# The answers


def _distinct_rows(X: np.ndarray, k: int) -> np.ndarray:
    """Equal starts would empty a cluster, which each library refills in its own way."""
    rng = np.random.default_rng(0)
    return rng.permutation(np.unique(rng.choice(X, 2 * k, replace=False), axis=0))[:k]


def _errors(X: np.ndarray, centres: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray:
    """In float64, to the centres that `labels` names, or else to the nearest."""
    X, centres = X.astype(np.float64), centres.astype(np.float64)
    X -= centres[pairwise_distances_argmin(X, centres) if labels is None else labels]
    return np.einsum("ij,ij->i", X, X)


def _sse(X: np.ndarray, centres: np.ndarray) -> float:
    return _errors(X, centres).sum()


def _check_labels(X: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> str:
    wrong = np.count_nonzero(_errors(X, centres, labels) > _errors(X, centres) * (1 + 1e-13))
    require(wrong == 0, f"{wrong} rows are not labelled with their nearest centre")
    return "labels exact"


def _compare_sse(ours: float, peers: list[float], allowed: float) -> str:
    excess = ours / min(peers) - 1
    require(excess <= allowed, f"SSE is {excess:.2%} above the peer's")
    return f"SSE {excess:+z.3%}"


def _checked_sse(X: np.ndarray, model: Any) -> float:
    """Requires exact labels, and that the model reports this SSE."""
    _check_labels(X, model.cluster_centers_, model.labels_)
    sse = _errors(X, model.cluster_centers_, model.labels_).sum()
    require(np.isclose(model.inertia_, sse, 1e-9, 0), f"SSE is {sse}, but is reported as {model.inertia_}")
    return sse


def _check_fit(X: np.ndarray, allowed: float, model: Any, peers: dict[str, np.ndarray], closest: bool = False) -> str:
    sse, theirs = _checked_sse(X, model), [_sse(X, centres) for centres in peers.values()]
    quality = _compare_sse(sse, [min(theirs, key=lambda each: abs(each - sse))] if closest else theirs, allowed)
    return f"labels exact, {quality}, {model.n_iter_} iterations"
