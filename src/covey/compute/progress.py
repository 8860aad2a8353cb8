"""The one hook through which long work reports how far it has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

type Listener = Callable[[str, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("covey_progress", default=None)


@contextmanager
def on_progress(listener: Listener | None) -> Iterator[None]:
    """Call ``listener(step, done, total)`` while covey works inside this block, in this thread.

    Parameters
    ----------
    listener : callable or None
        Takes the step's name and two counts. A step may finish before `done` reaches `total`.
        An exception that it raises stops the work. None silences an outer listener.

    Examples
    --------
    >>> import covey
    >>> steps = set()
    >>> with covey.on_progress(lambda step, done, total: steps.add(step)):
    ...     model = covey.KMeans(2).fit([[0], [1], [10], [11]])
    >>> "k-means" in steps
    True
    """
    with _listener.set(listener):
        yield


def report(step: str, done: int, total: int) -> None:
    if listener := _listener.get():
        listener(step, done, total)
