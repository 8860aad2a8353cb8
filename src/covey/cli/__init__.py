"""The `covey` command: arguments, progress bars and messages."""

from covey.cli.commands import main

__all__ = ["main"]
