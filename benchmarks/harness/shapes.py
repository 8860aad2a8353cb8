"""Rows with a known number of groups, and rows with none."""

from collections.abc import Callable

import numpy as np

type Draw = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]


def _correlated(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.standard_normal(shape) + rng.uniform(0.5, 2) * rng.standard_normal((shape[0], 1))


def _clipped(rows: np.ndarray) -> np.ndarray:
    return np.clip((rows - rows.mean(axis=0)) / rows.std(axis=0), -3, 3)


CLOUDS: dict[str, Draw] = {
    "uniform": lambda rng, shape: rng.random(shape) * rng.uniform(1, 4, shape[1]),
    "Gaussian": lambda rng, shape: rng.standard_normal(shape),
    "exponential": lambda rng, shape: rng.exponential(size=shape),
    "log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "correlated": _correlated,
    "heavy-tailed": lambda rng, shape: rng.standard_t(rng.choice([1, 2, 3]), shape),
    "clipped": lambda rng, shape: _clipped(rng.standard_t(2, shape)),
    "counts": lambda rng, shape: rng.poisson(rng.uniform(0.5, 5, shape[1]), shape) * 1.0,
    "ratings": lambda rng, shape: rng.integers(1, 6, shape) * 1.0,
    "flags": lambda rng, shape: (rng.random(shape) < rng.uniform(0.1, 0.9, shape[1])) * 1.0,
}


def cloud(kind: str, seed: int) -> np.ndarray:
    """Structureless rows: 200 to 5,000 of them, in 1 to 60 columns."""
    rng = np.random.default_rng([seed, list(CLOUDS).index(kind)])
    return CLOUDS[kind](rng, (rng.choice([200, 300, 500, 1000, 2000, 5000]), rng.choice([1, 2, 3, 5, 10, 20, 60])))


def mixture(seed: int) -> tuple[np.ndarray, int]:
    """2 to 50 Gaussians in 1 to 60 columns, and their number.

    Sizes differ up to fivefold, and widths by half along each axis. The nearest two means lie 4 to 8 widths apart.
    """
    rng = np.random.default_rng(seed)
    columns = rng.choice([1, 2, 2, 3, 5, 10, 20, 60])
    k = rng.choice([2, 3, 4, 5, 6] if columns == 1 else [2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 50])
    means, gap = np.zeros((1, columns)), rng.uniform(4, 8)
    while len(means) < k:
        step = rng.standard_normal(columns)
        mean = rng.choice(means) + step / np.linalg.norm(step) * gap * rng.uniform(1, 1.6)
        if np.linalg.norm(means - mean, axis=1).min() >= gap:
            means = np.vstack([means, mean])
    sizes = (rng.choice([30, 60, 150]) * 5 ** rng.random(k)).astype(int)
    groups = [
        rng.normal(mean, rng.uniform(0.8, 1.2, columns), (size, columns))
        for mean, size in zip(means, sizes, strict=True)
    ]
    return rng.permutation(np.vstack(groups)), int(k)
