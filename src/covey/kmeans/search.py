"""The exact search for each row's nearest centre. On a tie, the lowest-numbered centre wins."""

from typing import Any, Protocol

import numpy as np

from covey.compute.checks import largest_magnitude, rescaled, safe_exponent
from covey.compute.progress import report
from covey.kmeans.narrow import NarrowSearch
from covey.kmeans.wide import WideSearch

_WIDE_COLUMNS = 24
_SLAB_BYTES = 2**28  # labelling needs room for one slab, however many rows there are


class Search(Protocol):
    """Follows each row's nearest centre as the centres move."""

    labels: np.ndarray

    def assign(self, centres: np.ndarray) -> bool:
        """Bring `labels` up to date. False if some row has no finite distance to any centre."""

    def relabel(self, rows: np.ndarray, labels: Any) -> None:
        """Overrule the labels of these rows until the next `assign`."""


def search_for(rows: np.ndarray) -> Search:
    """The choice depends on the columns alone, so that fitting and predicting round close calls alike."""
    return WideSearch(rows) if rows.shape[1] >= _WIDE_COLUMNS else NarrowSearch(rows)


def nearest_centres(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Label rows that no one has checked yet: the search itself notices NaN and infinity."""
    exponent = safe_exponent(np.abs(centres).max())
    centres = rescaled(centres, exponent).copy()
    height, labels = max(1, _SLAB_BYTES // rows[0].nbytes), []
    for start in range(0, len(rows), height):
        report("labelling", start, len(rows))
        search = search_for(rescaled(rows[start : start + height], exponent))
        if not search.assign(centres):
            largest = largest_magnitude(rows)
            raise ValueError(f"Overflow: the value {largest:g} in X is too far from every centre to measure")
        labels.append(search.labels)
    return labels[0] if len(labels) == 1 else np.concatenate(labels)
