"""Whether the rows thin out between two clusters, once they are laid on a line."""

import numpy as np
from scipy.special import bdtr

_CHANCE = 1e-3  # of so few rows in a slice, were it as dense as a core
# Fitting a border to the rows clears a strip along it, whose width and depth go as sqrt(axes / rows).
_NOTCH_WIDTH, _NOTCH_DEPTH = 4, 1.25
_STEPS = np.linspace(0, 1, 13)
_FIRST, _LAST = np.triu_indices(len(_STEPS), 1)


def valley_depth(places: np.ndarray, low: np.ndarray, high: np.ndarray, freedom: float, narrowest: float = 0) -> float:
    """The least density of a slice between the clusters' cores, over that of the thinner core. 1 is no valley.

    The masks `low` and `high` pick the two clusters from `places`, which may hold other rows too. A slice counts if
    it is too empty for chance, and at least `narrowest` times as wide as the narrower core. `freedom` is the
    number of axes, for each row, in which the line was fitted.
    """
    cores = np.array([_core(places[low]), _core(places[high])])
    start, end = cores[0, 1], cores[1, 0]
    if start >= end:
        return 1.0
    places, edges = np.sort(places), np.interp(_STEPS, [0, 1], [start, end])
    counts = np.maximum(places.searchsorted(edges)[_LAST] - places.searchsorted(edges, "right")[_FIRST], 0)
    widths = (end - start) * (_STEPS[_LAST] - _STEPS[_FIRST])
    core_counts = places.searchsorted(cores[:, 1:], "right") - places.searchsorted(cores[:, :1]) - 1
    core_widths = np.diff(cores)
    chances = bdtr(counts, counts + core_counts, widths / (widths + core_widths)).max(axis=0)
    depths = (counts / widths * core_widths / core_counts).max(axis=0)
    wide = widths >= max(narrowest, _NOTCH_WIDTH * freedom**0.5) * core_widths.min()
    return float((depths[wide & (chances < _CHANCE)] + _NOTCH_DEPTH * freedom**0.5).min(initial=1))


def _core(places: np.ndarray) -> np.ndarray:
    """The ends of a cluster's middle half. A small cluster cannot spare as many rows."""
    trimmed = max(0, len(places) // 4 - 2)
    return np.sort(places)[[trimmed, -1 - trimmed]]
