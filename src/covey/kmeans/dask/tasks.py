"""One question put to every part of the data, with the answers combined on their way back."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from itertools import chain, zip_longest
from typing import Any
from uuid import uuid4

import dask
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef

from covey.compute.threads import using_threads

_FAN_IN = 32  # answers that one process holds at a time, however many parts there are


def each(function: Callable[..., Any], *arguments: Sequence[Any]) -> list[Delayed]:
    """As `map`, lazily. Arguments that are `Delayed` or `held` are computed first, and others pass as they are."""
    name, call = f"covey-{uuid4().hex}", partial(on_one_thread, function)
    rows = enumerate(zip(*arguments, strict=True))
    tasks: dict[Any, Task] = {(name, number): Task((name, number), call, *map(_reference, row)) for number, row in rows}
    graph = HighLevelGraph.from_collections(name, tasks, _one_for_each_graph(chain(*arguments)))
    return [Delayed(key, graph, layer=name) for key in tasks]


def held(answers: Sequence[Delayed]) -> list[Any]:
    """Futures, which keep the answers on the workers; or without a cluster, the answers themselves."""
    return _get(answers, sync=False)


def gathered(answers: Sequence[Delayed]) -> list[Any]:
    return _get(answers, sync=True)


def combined(combine: Callable[[Any, Any], Any], answers: Sequence[Delayed]) -> Any:
    """As `reduce`. The order is fixed, so the result does not depend on which worker has what."""
    while len(answers) > _FAN_IN:
        groups = [answers[start : start + _FAN_IN] for start in range(0, len(answers), _FAN_IN)]
        answers = each(partial(_reduce, combine), *zip_longest(*groups))
    return reduce(combine, gathered(answers))


def _reduce(combine: Callable[[Any, Any], Any], *answers: Any) -> Any:
    return reduce(combine, (answer for answer in answers if answer is not None))  # The last group may be short.


def _get(answers: Sequence[Delayed], sync: bool) -> list[Any]:
    """`dask.compute` and `dask.persist` would hash and send the whole graph once for each answer."""
    graph = HighLevelGraph.merge(*(answer.dask for answer in _one_for_each_graph(answers)))
    get = dask.base.get_scheduler(cls=Delayed)
    return list(get(graph, [answer.key for answer in answers], sync=sync)) if answers else []


def _reference(item: Any) -> TaskRef | DataNode:
    return TaskRef(item.key) if isinstance(item, Delayed | TaskRef) else DataNode(None, item)


def _one_for_each_graph(items: Iterable[Any]) -> list[Delayed]:
    return list({id(item.dask): item for item in items if isinstance(item, Delayed)}.values())


def on_one_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    """Dask already runs a task on each core."""
    with using_threads(1):
        return function(*arguments)


def check_versions() -> None:
    """Refuse a cluster on which any process has another covey than this one, or none."""
    client: Any = getattr(dask.base.get_scheduler(), "__self__", None)
    if not hasattr(client, "run_on_scheduler"):
        return

    def installed() -> str:  # A local function is sent whole, so it runs where covey is absent.
        try:
            return f"covey {__import__('covey').__version__}"
        except ImportError:
            return "no covey"

    # A worker that is dying does not answer, and needs no check.
    found = {f"worker at {address}": text for address, text in client.run(installed, on_error="ignore").items()}
    for process, version in (found | {"scheduler": client.run_on_scheduler(installed)}).items():
        if version != installed():
            raise ValueError(f"The Dask {process} has {version}. Install {installed()} there, as here.")
