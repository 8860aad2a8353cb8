"""The worker's side: a block of rows, with the labels and bounds that it keeps between iterations."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from covey.compute.checks import as_rows, largest_magnitude, read_only, rescaled
from covey.kmeans.search import search_for
from covey.kmeans.shard import Claim, Shard


class State(NamedTuple):
    """All that decides the rows' labels."""

    name: str
    exponents: tuple[int, int]  # a `Problem`'s, for rows and for weights
    centres: np.ndarray | None = None  # of the last assignment
    hand_overs: tuple[tuple[Claim, int], ...] = ()  # since then


class Census(NamedTuple):
    height: int
    with_weight: int  # rows
    magnitude: float
    heaviest: float


class Part:
    """Dask holds it, and may spill, copy or remake it at any time.

    Its shard is therefore only a cache. Every question comes with a `State`, from which a missing or outdated
    shard is built again, so an answer never depends on what became of the part.
    """

    def __init__(self, rows: np.ndarray, weights: np.ndarray | None, magnitude: float | None = None) -> None:
        self.rows = as_rows(rows)
        self.magnitude = largest_magnitude(self.rows) if magnitude is None else magnitude
        self.weights = None if weights is None else read_only(np.require(weights, np.float64, ["C", "A"]))
        self._shards: dict[str, Shard] = {}  # at most one, by the name of its state

    def __reduce__(self) -> Any:
        return Part, (self.rows, self.weights, self.magnitude)

    def __sizeof__(self) -> int:
        """For Dask's decisions to spill: with room for an int16 copy, weights, labels and bounds."""
        return self.rows.nbytes + 2 * self.rows.size + 32 * len(self.rows)

    def census(self) -> Census:
        weights = self._weights()
        return Census(len(self.rows), int(np.count_nonzero(weights)), self.magnitude, weights.max())

    def answer(self, question: Callable[[Shard], Any], before: State, after: State) -> Any:
        """The question may take the shard from one state to another. Should it fail, no shard is kept."""
        shard = self._shards.pop(before.name, None) or self._build(before, after)
        answer = question(shard)
        self._shards = {after.name: shard}
        return answer

    def _build(self, state: State, coming: State) -> Shard:
        rows, weights = map(rescaled, (self.rows, self._weights()), state.exponents, strict=True)
        shard = Shard(rows, weights, search_for(rows, 1 if coming.centres is None else len(coming.centres)))
        if state.centres is not None:
            shard.start(state.centres.copy())
        for claim, cluster in state.hand_overs:
            shard.hand_over(claim, cluster)
        return shard

    def _weights(self) -> np.ndarray:
        return read_only(np.ones(len(self.rows))) if self.weights is None else self.weights
