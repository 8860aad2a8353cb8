"""The user's say in which columns form the clusters, and how they are scaled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real

from covey.tables.source import InputError

SCALINGS = ("default", "standard", "minmax", "robust", "unit", "none")
HEAVIEST = 1e6


@dataclass(frozen=True)
class PrepareOptions:
    use: Sequence[str] = ()  # Only these form the clusters.
    ignore: Sequence[str] = ()
    describe: Sequence[str] = ()
    weights: Mapping[str, float] = field(default_factory=dict)  # Each multiplies a column after scaling.
    scaling: str = "default"
    pca: int | float | None = None  # a number of components, or a share of the variance
    embeddings: str | None = None  # a sentence model's hub name or folder
    fill_gaps: bool = False  # however many there are, for a metric that cannot leave them out
    seed: int = 0

    def __post_init__(self) -> None:
        if self.scaling not in SCALINGS:
            raise InputError(f"The scaling must be one of {', '.join(SCALINGS)}, not {self.scaling!r}.")
        for name, weight in self.weights.items():
            if not isinstance(weight, Real) or not (weight == 0 or 1 / HEAVIEST <= float(weight) <= HEAVIEST):
                raise InputError(f"The weight of {name!r} must be 0, or from 0.000001 to 1,000,000, not {weight!r}.")
        pca = self.pca
        if pca is not None and not (isinstance(pca, Real) and pca > 0 and (pca < 1 or _is_whole(pca))):
            raise InputError(f"--pca takes a number of components, or a share of the variance below 1, not {pca!r}.")


def _is_whole(number: Real) -> bool:
    return not isinstance(number, bool) and (isinstance(number, Integral) or float(number).is_integer())
