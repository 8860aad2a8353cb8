"""A column of text as a row of length 1: TF-IDF, reduced to its main directions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from covey.compute.progress import report
from covey.tables.column import Column
from covey.tables.features.step import Encoded, Step, fewest_rows, rounded, words_of
from covey.tables.source import InputError

DIRECTIONS = 50
SHORT = 30  # terms in a text. Short texts share few, and need twice the directions.
TEXTS_PER_DIRECTION = 5  # With as many directions as texts, a model would hold the texts themselves.
MOST_TERMS, MOST_TEXTS, BATCH = 30_000, 30_000, 10_000
# A character of a script without spaces, or a word. Digits never count, since they make up account numbers.
TERM = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}]]{2,}"


@dataclass(frozen=True)
class TextStep(Step):
    terms: list[str]
    directions: np.ndarray  # [term, feature], times the term's inverse document frequency

    kind = "text"

    @property
    def width(self) -> int:
        return self.directions.shape[1]

    def is_sound(self) -> bool:
        terms = len(self.terms)
        return self.directions.ndim == 2 and len(self.directions) == len(set(self.terms)) == terms and self.width > 0

    def encode(self, column: Column) -> Encoded:
        values = _frequencies(words_of(column), self.terms) @ self.directions.astype(np.float64)
        present = values.any(axis=1)
        return Encoded(rounded(unit_length(values)), present, present)


def fit_text(column: Column, seed: int) -> tuple[TextStep, str]:
    from sklearn.utils.extmath import randomized_svd

    texts = _distinct_sample(words_of(column), seed)
    terms, rarity = _vocabulary(texts)
    if len(terms) < 2:
        raise InputError(f"The texts of {column.name!r} share too few words to be compared. Try --embeddings.")
    matrix = _weighted(texts, terms, rarity)
    wanted = DIRECTIONS * (2 if matrix.nnz < SHORT * len(texts) else 1)
    count = min(wanted, max(2, len(texts) // TEXTS_PER_DIRECTION), len(terms))
    with threadpool_limits(1):  # BLAS rounds differently at each thread count.
        directions = randomized_svd(matrix, count, random_state=seed)[2]
    step = TextStep(column.name, 1.0, terms, (directions * rarity).T.astype(np.float32, order="C"))
    return step, f"TF-IDF of {len(terms):,} words, reduced to {count} directions, at length 1"


def term_matrix(texts: pl.Series) -> tuple[Any, list[str]]:
    """Sparse TF-IDF rows of length 1 (zero for an empty text), and their terms, none of which is rare."""
    terms, rarity = _vocabulary(_distinct_sample(texts, seed=0))
    return _weighted(texts, terms, rarity), terms


def unit_length(rows: np.ndarray) -> np.ndarray:
    """Rows at length 1, but for rows of zeros, which stay so."""
    rows = np.ldexp(rows, -np.frexp(np.abs(rows).max(axis=1, keepdims=True))[1])
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)


def _distinct_sample(texts: pl.Series, seed: int) -> pl.Series:
    """Copies of one text must not make its words common."""
    distinct = texts.drop_nulls().unique().sort()
    return distinct[np.random.default_rng(seed).permutation(len(distinct))[:MOST_TEXTS]]


def _split(texts: pl.Series) -> pl.DataFrame:
    """Each text's number beside each of its terms."""
    terms = texts.rename("term").str.to_lowercase().str.extract_all(TERM)
    return terms.to_frame().with_row_index("row").explode("term").drop_nulls()


def _vocabulary(texts: pl.Series) -> tuple[list[str], np.ndarray]:
    """Terms, and their inverse document frequencies. A rare word could name a person, so none is kept."""
    counts = _split(texts).unique().group_by("term").len()
    fewest = fewest_rows(len(texts))
    counts = counts.filter(pl.col("len").is_between(fewest, max(len(texts) / 2, 2 * fewest)))
    counts = counts.sort("len", "term", descending=[True, False]).head(MOST_TERMS)
    return counts["term"].to_list(), 1 + np.log((1 + len(texts)) / (1 + counts["len"].to_numpy()))


def _frequencies(texts: pl.Series, terms: list[str]) -> Any:
    """A sparse [text, term] matrix of 1 + log(count)."""
    from scipy import sparse

    places = pl.DataFrame({"term": terms}, schema={"term": pl.String}).with_row_index("place")
    batches = []
    for start in range(0, len(texts) or 1, BATCH):
        report("counting words", start, len(texts))
        batch = texts.slice(start, BATCH)
        found = _split(batch).join(places, on="term")
        cells = found["row"].to_numpy(), found["place"].to_numpy()
        batches.append(sparse.csr_array((np.ones(len(found)), cells), shape=(len(batch), len(terms))))
    counts = sparse.vstack(batches, format="csr")
    counts.data = 1 + np.log(counts.data)
    return counts


def _weighted(texts: pl.Series, terms: list[str], rarity: np.ndarray) -> Any:
    matrix = _frequencies(texts, terms)
    matrix.data *= rarity[matrix.indices]
    matrix.data /= np.sqrt(matrix.power(2).sum(axis=1)).repeat(np.diff(matrix.indptr))
    return matrix
