"""Rows to race on."""

import os
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer

from benchmarks.harness.race import Skipped
from covey.tables.features.embeddings import _load
from covey.tables.source import InputError

_SHARED = Path(os.environ.get("COVEY_DATA") or Path(__file__).resolve().parents[3] / "shared" / "data")


def overlapping(count: int, columns: int, clusters: int, dtype: str = "float64") -> np.ndarray:
    """Unit Gaussians whose means lie a median of 3 from the nearest other, so that they overlap at any width."""
    rng = np.random.default_rng(0)
    means = rng.standard_normal((clusters, columns))
    gaps = [np.partition(np.linalg.norm(means - mean, axis=1), 1)[1] for mean in means]
    rows = rng.standard_normal((count, columns), dtype)
    rows += (means * 3 / np.median(gaps)).astype(dtype)[rng.integers(clusters, size=count)]
    return rows


def documents(count: int, words: int, topics: int = 20, length: int = 40) -> csr_array:
    """TF-IDF of words with Zipf's frequencies. For 30% of its words, a document uses its topic's own ranking."""
    rng = np.random.default_rng(0)
    ranks = (words ** rng.random((count, length))).astype(np.int32) - 1
    shifts = rng.integers(words, size=topics, dtype=np.int32)[rng.integers(topics, size=(count, 1))]
    columns = (ranks + shifts * (rng.random(ranks.shape) < 0.3)).ravel() % words
    counts = csr_array((np.ones(ranks.size), columns, length * np.arange(count + 1, dtype=np.int32)), (count, words))
    counts.sum_duplicates()
    return TfidfTransformer().fit_transform(counts)


def public(name: str, dtype: str = "float64", folder: str = "large") -> np.ndarray:
    with np.load(shared_file(f"{folder}/{name}.npz")) as arrays:
        return np.ascontiguousarray(arrays["X"], dtype)


def labelled_sets() -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows and the authors' labels of every labelled set."""
    names = pl.read_csv(shared_file("labelled/index.csv"))["name"]
    return [(public(name, folder="labelled"), np.load(shared_file(f"labelled/{name}.npz"))["y"]) for name in names]


def news() -> csr_array:
    """TF-IDF of the BBC's articles."""
    return TfidfVectorizer(stop_words="english").fit_transform(pl.read_csv(shared_file("tables/bbc_news.csv"))["Text"])


def sentences() -> np.ndarray:
    """Embeddings of some 12,000 short sentences. They take a minute to make, so they are kept."""
    kept = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "covey-benchmarks" / "sentences.npy"
    if not kept.exists():
        articles = pl.read_csv(shared_file("tables/bbc_news.csv"))["Text"]
        texts = sorted({text for article in articles for text in article.split(". ") if 20 < len(text) < 110})[:9000]
        texts += pl.read_csv(shared_file("tables/banking77_test.csv"))["text"].to_list()
        try:
            vectors = _load("all-MiniLM-L6-v2").embed(texts)
        except InputError as error:
            raise Skipped(str(error)) from None
        kept.parent.mkdir(parents=True, exist_ok=True)
        np.save(kept, vectors.astype(np.float32))
    return np.load(kept)


def compact_sets() -> dict[str, int]:
    """The true k of each labelled set whose groups k-means can find."""
    return dict(pl.read_csv(shared_file("labelled/index.csv")).filter(compact=1).select("name", "k").iter_rows())


def shared_file(name: str) -> Path:
    if not (path := _SHARED / name).exists():
        raise Skipped(f"{path} is absent")
    return path
