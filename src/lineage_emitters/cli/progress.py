"""A bar on a terminal's stderr, for commands that move many events."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Show = Callable[[int, int | None, int], None]  # How much is done, of how much if known, and how many events.


@contextmanager
def progress(title: str, *, is_wanted: bool = True) -> Iterator[Show]:
    if not (is_wanted and sys.stderr.isatty()):
        yield lambda _done, _total, _events: None
        return
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    columns = [*Progress.get_default_columns(), TextColumn("{task.fields[events]:,} events")]
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None, events=0)
        yield lambda done, total, events: bar.update(task, completed=done, total=total, events=events)
