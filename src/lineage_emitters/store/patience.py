"""A limit on the time for which one question keeps a store's reader from the others."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager

from lineage_emitters.store.database import Connection

STEPS = 100_000  # Of SQLite's, between two looks at the clock.


class OutOfTime(Exception):
    pass


@contextmanager
def at_most(db: Connection, seconds: float) -> Iterator[None]:
    """It stops the first long query that is under way after that time."""
    deadline = time.monotonic() + seconds
    db.set_progress_handler(lambda: time.monotonic() >= deadline, STEPS)
    try:
        yield
    except sqlite3.OperationalError as error:
        if str(error) == "interrupted" and time.monotonic() >= deadline:
            raise OutOfTime from None
        raise
    finally:
        db.set_progress_handler(None, 0)
