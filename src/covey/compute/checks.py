"""Input checks. Estimators run them once, so that kernels need none."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from covey.compute.memory import tightest_limit
from covey.compute.threads import run_blocks

_ORDINARY_EXPONENTS = range(-200, 200)  # squares of such values, and of their differences, fit in float64
_TRIFLE = 2**24  # bytes, not worth asking the system about


def is_dask(X: Any) -> bool:
    return type(X).__module__.startswith("dask.")


def refuse_dask(X: Any) -> None:
    """NumPy would quietly gather all its rows into this process."""
    if is_dask(X):
        raise ValueError("Only KMeans's fit, predict and score take Dask rows. If they fit in memory, pass X.compute()")


def as_rows(X: Any) -> np.ndarray:
    """`X` as a read-only, C-ordered matrix of float32 or float64, copied only when it must be."""
    refuse_dask(X)
    if np.ma.is_masked(X):
        raise ValueError("X has masked values; fill or drop them first")
    X = np.asarray(X)
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"X must be a 2D array with at least one row and one column, but has shape {X.shape}")
    if X.dtype.kind not in "biufO":
        raise ValueError(f"X must hold real numbers, not {X.dtype}")
    return read_only(X if is_ready(X) else _converted(X))


def is_ready(X: np.ndarray) -> bool:
    """Whether kernels can take this array as it is."""
    return X.dtype in (np.float32, np.float64) and X.flags.c_contiguous and X.flags.aligned


def _converted(X: np.ndarray) -> np.ndarray:
    dtype = np.dtype(np.float32 if np.can_cast(X.dtype, np.float32) else np.float64)
    require_memory(X.size * dtype.itemsize, f"A {dtype} copy of X")
    rows = np.empty(X.shape, dtype)

    def copy(start: int, stop: int) -> None:
        rows[start:stop] = X[start:stop]

    try:
        run_blocks(copy, len(X), X.shape[1] * (X.dtype.kind != "O"))
    except TypeError, ValueError:  # a frame's gap or word
        row, column = next(at for at, cell in np.ndenumerate(X) if not isinstance(cell, Real))
        raise ValueError(f"X must hold real numbers, not {X[row, column]!r} at row {row}, column {column}") from None
    return rows


def read_only(array: np.ndarray) -> np.ndarray:
    """Numba compiles a kernel again for a writable array, and cannot write to this one."""
    view = array.view()
    view.flags.writeable = False
    return view


def magnitude(values: np.ndarray) -> float:
    """The largest absolute value, or NaN."""
    return max(float(values.max()), -float(values.min()))


def largest_magnitude(rows: Any, name: str = "X", first_row: int = 0) -> float:
    """The largest absolute value of dense or CSR rows. Refuses NaN and infinity, naming the first."""
    dense = isinstance(rows, np.ndarray)
    values = rows if dense else rows.data[:, None]
    if values.size == 0:
        return 0.0
    height = max(1, 2**16 // values.shape[1])  # the second look at each piece finds it in the cache

    def scan(start: int, stop: int) -> float:
        pieces = (values[first : min(first + height, stop)] for first in range(start, stop, height))
        return np.max([magnitude(piece) for piece in pieces])

    largest = float(np.max(run_blocks(scan, len(values), values[0].nbytes / 20)))
    if not np.isfinite(largest):
        at = int(np.isfinite(values).argmin())
        row, column = (
            divmod(at, rows.shape[1]) if dense else (rows.indptr.searchsorted(at, "right") - 1, rows.indices[at])
        )
        found = "NaN" if np.isnan(values.flat[at]) else "infinity"
        raise ValueError(f"{name} contains {found} at row {first_row + row}, column {column}")
    return largest


def safe_exponent(magnitude: float) -> int:
    """The power of two to divide by so that squares neither overflow nor vanish: 0 for all ordinary data."""
    exponent = int(np.frexp(magnitude)[1])
    return 0 if exponent in _ORDINARY_EXPONENTS else exponent


def rescaled(values: Any, exponent: int) -> Any:
    """Dense or sparse `values` divided by ``2**exponent``, which loses nothing."""
    if not exponent:
        return values
    if not isinstance(values, np.ndarray):
        return type(values)((rescaled(values.data, exponent), values.indices, values.indptr), values.shape)
    with np.errstate(over="ignore"):
        return read_only(np.ldexp(values, -exponent, dtype=np.float64))


def refuse_overflow(values: Any, what: str) -> None:
    if not np.isfinite(values).all():
        raise ValueError(f"Overflow: {what} is too large for floating point. Scale the data down.")


def as_weights(sample_weight: Any, count: int, name: str = "sample_weight") -> np.ndarray:
    if sample_weight is None:
        return read_only(np.ones(count))
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in ((), (count,)):
        raise ValueError(f"{name} has shape {weights.shape}, but there are {count} rows")
    weights = np.ascontiguousarray(np.broadcast_to(weights, count))
    valid = np.isfinite(weights) & (weights >= 0)
    if not valid.all():
        row = valid.argmin()
        raise ValueError(f"{name} must be finite and not negative, but is {weights[row]} at row {row}")
    if not weights.any():
        raise ValueError(f"{name} is zero for every row; at least one weight must be non-zero")
    return read_only(weights)


def check_integer(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}")
    return int(value)


def check_number(name: str, value: Any, least: float = 0) -> float:
    if not isinstance(value, Real) or not least <= float(value) < np.inf:
        raise ValueError(f"{name} must be a finite number of at least {least}, not {value!r}")
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def require_memory(size: int, what: str) -> None:
    """Refuse, before it is allocated, what this process has no room for."""
    if size > _TRIFLE and size > (limit := tightest_limit()).free:
        raise ValueError(
            f"{what} needs {size / 1e9:,.2f} GB of memory, and {limit.source} leaves {limit.free / 1e9:,.2f} GB"
        )
