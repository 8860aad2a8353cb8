"""The `covey` command: arguments, progress bars and messages."""

from covey.cli.commands import main, run

__all__ = ["main", "run"]
