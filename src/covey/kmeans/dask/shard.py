"""The driver's side: a shard that puts each question to the parts on the workers, and adds up their answers."""

from collections.abc import Callable
from functools import partial
from operator import add, attrgetter
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from covey.compute.checks import as_weights, safe_exponent
from covey.compute.distances import squared_errors
from covey.compute.progress import report
from covey.compute.rows import take_rows
from covey.kmeans.dask.blocks import Blocks
from covey.kmeans.dask.part import Part, State
from covey.kmeans.dask.tasks import combined, each, gathered, held
from covey.kmeans.problem import Problem
from covey.kmeans.shard import AnyShard, Claim, Shard, WorstRow
from covey.kmeans.totals import Sums


class DaskShard(AnyShard):
    """`problem` has the units of the rows, but none of them. The workers let go of the parts when this is dropped."""

    totals: Sums

    def __init__(self, blocks: Blocks) -> None:
        report("loading", 0, 1)
        self.blocks, self.spherical, self.columns = blocks, blocks.spherical, blocks.rows.shape[1]
        parts = held(blocks.each(Part))
        counts = gathered(each(lambda part: part and part.census(), parts))
        self.parts = [part for part, census in zip(parts, counts, strict=True) if census]
        if not self.parts:
            raise ValueError("X has no rows")
        heights, with_weight, magnitudes, heaviest = zip(*filter(None, counts), strict=True)
        as_weights(max(heaviest), 1)  # refuses weights that are all zero
        self.height, self.with_weight = sum(heights), sum(with_weight)
        self.first_rows = np.cumsum([0, *heights[:-1]]).tolist()
        exponents = safe_exponent(max(magnitudes)), safe_exponent(max(heaviest))
        self.problem = Problem(np.empty((0, self.columns)), np.empty(0), *exponents)
        self.state = State(uuid4().hex, exponents)

    @property
    def labels(self) -> Any:
        return self.blocks.labels(self.problem.outward(self.state.centres))  # type: ignore[arg-type]

    def ask(self, question: Callable[[Shard, int], Any], combine: Callable[[Any, Any], Any], **changes: Any) -> Any:
        """Combine each part's ``question(shard, number of its first row)``, which makes these changes to the state."""
        after = self.state._replace(name=uuid4().hex, **changes) if changes else self.state
        answer = combined(combine, each(partial(_answer, question, self.state, after), self.parts, self.first_rows))
        self.state = after
        return answer

    def start(self, centres: np.ndarray) -> float:
        self.state = State(uuid4().hex, self.state.exponents)
        return self._move("start", centres.copy(), centres=centres.copy())

    def assign(self, centres: np.ndarray) -> float:
        return self._move("assign", centres.copy(), centres=centres.copy(), hand_overs=())

    def hand_over(self, claim: Claim, cluster: int) -> None:
        self._move("hand_over", claim, cluster, hand_overs=(*self.state.hand_overs, (claim, cluster)))

    def sse(self, centres: np.ndarray) -> float:
        return self.ask(partial(_call, "sse", (centres,)), add)

    def scatter(self, point: np.ndarray) -> float:
        return self.ask(partial(_call, "scatter", (point,)), add)

    def count(self, claim: Claim) -> int:
        return self.ask(partial(_call, "count", (claim,)), add)

    def worst_row(self, centres: np.ndarray, among: np.ndarray) -> WorstRow:
        return self.ask(partial(_call, "worst_row", (centres, among)), partial(max, key=attrgetter("error")))

    def survey(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.ask(partial(_survey, centres), _Survey.plus)[:2]

    def _move(self, method: str, *arguments: Any, **changes: Any) -> float:
        moved, self.totals = self.ask(partial(_move, method, arguments), _add_moves, **changes)
        return moved


class _Survey(NamedTuple):
    sse: np.ndarray
    central_rows: np.ndarray
    least_errors: np.ndarray

    def plus(self, later: _Survey) -> _Survey:
        rows = np.where(later.least_errors < self.least_errors, later.central_rows, self.central_rows)
        return _Survey(self.sse + later.sse, rows, np.minimum(self.least_errors, later.least_errors))


def _answer(question: Callable[[Shard, int], Any], before: State, after: State, part: Part, first_row: int) -> Any:
    return part.answer(lambda shard: question(shard, first_row), before, after)


def _call(method: str, arguments: tuple[Any, ...], shard: Shard, first_row: int) -> Any:
    # Arrays may arrive read-only, and Numba would compile every kernel again for those.
    return getattr(shard, method)(*(item.copy() if isinstance(item, np.ndarray) else item for item in arguments))


def _move(method: str, arguments: tuple[Any, ...], shard: Shard, first_row: int) -> tuple[float, Sums]:
    return _call(method, arguments, shard, first_row) or 0.0, shard.totals.sums()


def _add_moves(one: tuple[float, Sums], other: tuple[float, Sums]) -> tuple[float, Sums]:
    return one[0] + other[0], one[1].plus(other[1])


def _survey(centres: np.ndarray, shard: Shard, first_row: int) -> _Survey:
    sse, rows = _call("survey", (centres,), shard, first_row)
    errors = squared_errors(take_rows(shard.rows, rows), centres.copy(), np.arange(len(rows), dtype=np.int32))
    return _Survey(sse, np.where(rows < 0, -1, first_row + rows), np.where(rows < 0, np.inf, errors))
