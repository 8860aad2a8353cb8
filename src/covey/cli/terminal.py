"""Progress, errors and text. Users' text goes through `plain`, so it is never markup or a control code."""

import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.text import Text

from covey.compute.progress import on_progress


def plain(text: str, style: str = "") -> Text:
    printable = "".join(character if character.isprintable() else " " for character in text)
    encoding = sys.stdout.encoding or "utf-8"
    return Text(printable.encode(encoding, "replace").decode(encoding), style)


def show_error(message: str) -> None:
    Console(stderr=True).print(plain(f"covey: {message}"), soft_wrap=True)


def show_json(summary: dict[str, Any]) -> None:
    print(json.dumps(summary, indent=2, allow_nan=False))


@contextmanager
def show_progress() -> Iterator[None]:
    """A bar while the block runs, if there is a terminal to draw it on; then each warning as a plain line."""
    with warnings.catch_warnings(record=True) as caught:
        if sys.stderr.isatty():
            with _bar():
                yield
        else:
            yield
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        show_error(f"warning: {message}")


@contextmanager
def _bar() -> Iterator[None]:
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TimeElapsedColumn(), BarColumn(20), TextColumn("{task.description}")
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting")

        def advance(step: str, done: int, total: int) -> None:
            bar.update(task, description=step, completed=100 * done / (total + 1))  # A full bar would stop the clock.

        with on_progress(advance):
            yield
