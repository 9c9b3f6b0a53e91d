"""Showing how far a long run has come."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from capgate.text import printable


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each of `total` steps. It draws only on a terminal, and leaves nothing behind."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    # Imported here, so that a piped command does not pay for it.
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    count = [] if total is None else [MofNCompleteColumn()]
    columns = [TextColumn("{task.description}", markup=False), BarColumn(), *count, TimeElapsedColumn()]
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        task = display.add_task(printable(description), total=total)
        yield lambda: display.advance(task)
