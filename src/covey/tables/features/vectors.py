"""Ready-made vectors, such as embeddings, whose columns already share one scale. Z-scores would amplify their noise."""

import re
from collections import defaultdict

import numpy as np

from covey.tables.column import Column
from covey.tables.features.numbers import NumberStep

FEWEST_AT_LENGTH_ONE, FEWEST = 8, 32
EVEN_SPREADS, WIDEST_SPREAD = 3, 20
SAMPLE = 2_000


def fit_vectors(columns: list[Column]) -> dict[str, tuple[NumberStep, str]]:
    """Steps, by name, for the columns of numbers that are parts of vectors."""
    series = defaultdict(list)  # such as dim_0, dim_1 and so on
    for column in columns:
        series[re.sub(r"\d+", "", column.name)].append(column)
    steps = {}
    for parts in series.values():
        if len(parts) < FEWEST_AT_LENGTH_ONE:
            continue
        rows = np.column_stack([part.values[:: len(part.values) // SAMPLE + 1] for part in parts])
        rows = rows[np.isfinite(rows).all(axis=1)]
        if len(rows) < 2 or not 1e-100 < np.abs(rows).max() < 1e100 or not _are_vectors(rows):
            continue
        spread = float(np.sqrt(rows.var(axis=0).mean()))
        said = f"one of {len(parts):,} parts of a vector, which keep their common scale"
        for part, mean in zip(parts, rows.mean(axis=0).tolist(), strict=True):
            steps[part.name] = NumberStep(part.name, 1.0, fill=mean, spread=spread), said
    return steps


def _are_vectors(rows: np.ndarray) -> bool:
    spreads, lengths = rows.std(axis=0), np.linalg.norm(rows, axis=1)
    if not spreads.any():
        return False
    if np.mean(np.abs(lengths - 1) < 0.01) > 0.9:
        return True
    low, middle, high = np.quantile(spreads, [0.05, 0.5, 0.95])
    even = high < EVEN_SPREADS * low and spreads.max() < WIDEST_SPREAD * middle
    falling = (spreads[2:] < 1.1 * spreads[1:-1]).all()  # as from PCA or SVD, whose first part may be a constant
    signed = np.mean((rows.min(axis=0) < 0) & (rows.max(axis=0) > 0)) > 0.75
    return bool(rows.shape[1] >= FEWEST and signed and (even or falling))
