"""Which of the drivers' connections we follow. It keeps none of them alive."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from lineage_emitters.capture import recording
from lineage_emitters.capture.postgres.connection import STEP, Connection
from lineage_emitters.capture.recording import Recording
from lineage_emitters.guard import shielded

Kind = TypeVar("Kind", bound=Connection)


class _Entry:
    def __init__(self, native: Any, *, is_new: bool = False) -> None:
        key = id(native)
        self.reference = weakref.ref(native, lambda _, forget=_collected: forget(key))  # type: ignore[misc]
        self.connection: Any = None
        self.is_new = is_new
        self.is_ignored = False
        entries[key] = self


entries: dict[int, _Entry] = {}  # By `id`. What runs for each statement reads it directly, to save a call.
_making = threading.RLock()  # Threads may share a connection.
_dropped: list[Connection] = []  # Collected without being closed, and not yet rolled back.


def opened(native: Any) -> None:
    if id(native) not in entries:
        _Entry(native, is_new=True)


def ignore(native: Any) -> None:
    entry = entries.get(id(native)) or _Entry(native)
    entry.is_ignored, entry.connection = True, None


def known(native: Any) -> Any:
    """Its `Connection`, if it has one."""
    entry = entries.get(id(native))
    return entry and entry.connection


def follow(native: Any, make: Callable[[Any, Recording, bool], Kind | None]) -> Kind | None:
    """For a statement that is about to be sent. None: it is not to be recorded."""
    entry = entries.get(id(native))
    if entry and entry.is_ignored:
        return None
    active = recording.current()
    connection: Kind | None = entry.connection if entry else None
    if connection and connection.recording is active:
        return connection
    if active is None:
        if entry:
            entry.connection, entry.is_new = None, False
        if connection:
            connection.left()
        return None
    with shielded(STEP, active.gaps), _making:
        while _dropped:
            _dropped.pop().closed()
        entry = entries.get(id(native)) or _Entry(native)
        if connection := entry.connection:
            connection.work_for(active)
        else:
            connection = entry.connection = make(native, active, entry.is_new)
        return connection
    return None


def closed(native: Any) -> None:
    if (entry := entries.get(id(native))) and (connection := entry.connection):
        entry.connection = None
        connection.closed()


def _collected(key: int, kept: dict[int, _Entry] = entries, dropped: list[Connection] = _dropped) -> None:
    """This can interrupt any code, our own too, so it waits for no lock. It can also outlive the module."""
    if (entry := kept.pop(key, None)) and (connection := entry.connection):
        connection.is_closed = True
        connection.names.catalog.side.close(wait=False)
        dropped.append(connection)


def _after_fork() -> None:
    global _making
    _making = threading.RLock()
    _dropped.clear()
    for entry in entries.copy().values():
        entry.connection, entry.is_new = None, False


os.register_at_fork(after_in_child=_after_fork)
