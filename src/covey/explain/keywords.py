"""The words that mark each cluster's texts."""

import numpy as np

from covey.explain.profiles import Members
from covey.tables.column import Column
from covey.tables.features.step import words_of
from covey.tables.features.text import term_matrix

MOST_KEYWORDS = 10
FEWEST_TEXTS = 2  # in the cluster; the vocabulary asks for more in the table, and for different ones
# What remains of "don't" and "we've", and the words of a request that say nothing of its subject.
FILLERS = """aren couldn didn doesn don hadn hasn haven isn shouldn wasn weren wouldn ll ve did does doing having
    able got just know like make need needs said says tell think tried trying using want way mr mrs ms"""


def find_keywords(column: Column, members: Members) -> list[list[str]]:
    """Words that weigh much in a cluster, and more than elsewhere. The latter drops any language's small words."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    texts = words_of(column).gather(members.rows[members.sample])
    matrix, terms = term_matrix(texts)
    ignored = ENGLISH_STOP_WORDS.union(FILLERS.split())
    telling = np.array([0 if term in ignored else 0.5 if len(term.encode()) < 3 else 1 for term in terms])
    totals, bounds = matrix.sum(axis=0), np.searchsorted(members.sample_labels, np.arange(len(members.sizes) + 1))

    def keywords(start: int, stop: int) -> list[str]:
        own = matrix[start:stop]
        sums, uses = own.sum(axis=0), np.bincount(own.indices, minlength=len(terms))
        inside, outside = sums / (stop - start), (totals - sums) / max(len(texts) - (stop - start), 1)
        scores = (inside - outside) * np.sqrt(inside / (inside + outside + 1e-12)) * telling * (uses >= FEWEST_TEXTS)
        best = np.argsort(-scores, kind="stable")[: 3 * MOST_KEYWORDS]
        return _one_form_each([terms[term] for term in best if scores[term] > 0])[:MOST_KEYWORDS]

    return list(map(keywords, bounds[:-1], bounds[1:], strict=True))


def _one_form_each(words: list[str]) -> list[str]:
    """Of "charge", "charges" and "charged", the first."""
    return [word for place, word in enumerate(words) if not any(_share_stem(word, other) for other in words[:place])]


def _share_stem(one: str, other: str) -> bool:
    shorter, longer = sorted([len(one), len(other)])
    stem = next((place for place in range(shorter) if one[place] != other[place]), shorter)
    return (stem >= 4 and shorter - stem <= 2 and longer - stem <= 4) or (stem == shorter == longer - 1 == 3)
