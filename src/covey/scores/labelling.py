"""Rows, labels and weights, checked once and brought into the form that scores take."""

from typing import Any, NamedTuple

import numpy as np

from covey.compute.checks import as_weights, read_only, rescaled, safe_exponent


class Labelling(NamedTuple):
    """Clusters are numbered in the order of their labels. One whose rows all weigh 0 counts as absent."""

    names: np.ndarray  # each cluster's label
    codes: np.ndarray  # each row's cluster
    weights: np.ndarray  # each row's, in a range where sums are safe
    sizes: np.ndarray  # each cluster's weight
    unit: float  # the weight of one copy of a row

    @classmethod
    def of(cls, labels: Any, count: int, sample_weight: Any = None) -> Labelling:
        names, codes = encode(labels, count)
        weights = as_weights(sample_weight, count)
        exponent = max(safe_exponent(weights.max()), -1000)
        weights = rescaled(weights, exponent)
        return cls(names, codes, weights, np.bincount(codes, weights), 2.0**-exponent)

    def take(self, picks: np.ndarray) -> Labelling:
        codes, weights = self.codes[picks], read_only(self.weights[picks])
        return self._replace(codes=codes, weights=weights, sizes=np.bincount(codes, weights, len(self.names)))

    def copies(self) -> float:
        """The number of rows that the weights stand for, and at least those that have any."""
        return max(float(self.sizes.sum()) / self.unit, float(np.count_nonzero(self.weights)))

    def scorable(self) -> Labelling:
        """Refuse one cluster, and a cluster for each row, in scikit-learn's words."""
        if not 1 < (clusters := np.count_nonzero(self.sizes)) < self.copies():
            raise ValueError(f"Number of labels is {clusters}. Valid values are 2 to n_samples - 1 (inclusive)")
        return self


def encode(labels: Any, count: int | None = None, name: str = "labels") -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels in order, and each row's place among them."""
    labels = _as_labels(labels, count, name)
    if labels.dtype.kind == "i" and -1 <= (lowest := int(labels.min())) <= labels.max() <= len(labels):
        shifted = labels.astype(np.intp) - lowest  # counting is several times as fast as sorting
        present = np.bincount(shifted) > 0
        return (np.flatnonzero(present) + lowest).astype(labels.dtype), (present.cumsum() - 1)[shifted]
    try:
        names, codes = np.unique(labels, return_inverse=True)
        missing = np.array([label is None for label in names] if labels.dtype == object else False) | (names != names)
    except TypeError as error:
        raise ValueError(f"{name} must be values of one kind, with none missing: {error}") from None
    if missing.any():
        raise ValueError(f"{name} has a missing value at row {missing[codes].argmax()}")
    if names.dtype.kind == "f" and np.isinf(names).any():
        raise ValueError(f"{name} contains infinity at row {np.isinf(labels).argmax()}")
    return names, codes


def _as_labels(labels: Any, count: int | None, name: str) -> np.ndarray:
    if np.ma.is_masked(labels):
        raise ValueError(f"{name} has masked values; fill or drop them first")
    labels = np.asarray(labels)
    if not labels.size or labels.shape not in ((labels.size,), (labels.size, 1)):
        raise ValueError(f"{name} must hold one value a row, but has shape {labels.shape}")
    if count not in (None, labels.size):
        raise ValueError(f"{name} has {labels.size} values, but there are {count} rows")
    return labels.ravel()
