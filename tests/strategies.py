"""Test data: Hypothesis strategies that favour ties, and plain overlapping clusters."""

import numpy as np
from hypothesis import strategies as st

dtypes = st.sampled_from([np.float32, np.float64])


@st.composite
def matrices(draw, columns, max_rows=70, dtype=np.float64, whole=None):
    """Reals, or small whole numbers (exact arithmetic, full of ties), perhaps with repeated rows."""
    shape = draw(st.integers(1, max_rows)), columns
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    whole = draw(st.booleans()) if whole is None else whole
    rows = rng.integers(-2, 3, shape) if whole else rng.normal(size=shape)
    if draw(st.booleans()):
        rows = rows[rng.integers(len(rows) // 2 + 1, size=len(rows))]
    return rows.astype(dtype)


@st.composite
def rows_and_targets(draw, whole=None, dtypes=dtypes):
    """Of sizes on both sides of a vector's lanes and a tile's rows."""
    columns = draw(st.integers(1, 40))
    return draw(matrices(columns, 70, draw(dtypes), whole)), draw(matrices(columns, 20, whole=whole))


def blobs(count, columns, clusters, dtype=np.float64, seed=0):
    """Clusters that overlap at any width, so that rows keep moving for many iterations."""
    rng = np.random.default_rng(seed)
    means = rng.normal(size=(clusters, columns)) * 4 / np.sqrt(columns)
    return (means[rng.integers(clusters, size=count)] + rng.normal(size=(count, columns))).astype(dtype)
