"""One question put to every part of the data, with the answers combined on their way back."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any
from uuid import uuid4

import dask
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef

from covey.compute.threads import using_threads

_FAN_IN = 32  # answers that one process holds at a time, however many parts there are


def each(function: Callable[..., Any], *arguments: Sequence[Any]) -> list[Delayed]:
    """As `map`, lazily. Arguments that are `Delayed` are computed first, and others are passed as they are."""
    name = f"covey-{uuid4().hex}"
    tasks: dict[Any, Task] = {}
    for number, row in enumerate(zip(*arguments, strict=True)):
        references = (TaskRef(item.key) if isinstance(item, Delayed) else DataNode(None, item) for item in row)
        tasks[name, number] = Task((name, number), partial(on_one_thread, function), *references)
    needed = {id(item.dask): item for column in arguments for item in column if isinstance(item, Delayed)}
    graph = HighLevelGraph.from_collections(name, tasks, list(needed.values()))
    return [Delayed(key, graph, layer=name) for key in tasks]


def gathered(answers: Sequence[Delayed]) -> list[Any]:
    return list(dask.compute(*answers, optimize_graph=False))


def combined(combine: Callable[[Any, Any], Any], answers: Sequence[Delayed]) -> Any:
    """As `reduce`. The order is fixed, so the result does not depend on which worker has what."""
    while len(answers) > _FAN_IN:
        groups = (answers[start : start + _FAN_IN] for start in range(0, len(answers), _FAN_IN))
        answers = [dask.delayed(partial(reduce, combine))(group) for group in groups]
    return reduce(combine, gathered(answers))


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
