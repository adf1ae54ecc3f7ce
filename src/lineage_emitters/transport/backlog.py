"""All that waits for one destination, as one process sees it: the outbox, then what the disk refused."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from lineage_emitters.guard import warn
from lineage_emitters.transport.entries import Entry, label_in
from lineage_emitters.transport.losses import Loss
from lineage_emitters.transport.outbox import Outbox
from lineage_emitters.transport.retry import Outage

MAX_MEMORY_BYTES = 32 * 2**20

_IN_MEMORY = "memory/"


class Moved(Exception):
    """The event went from memory to the disk, so the listing that named it is out of date."""


def warn_of_disk(home: Path, error: OSError) -> None:
    warn(
        "disk",
        f"cannot write to {home} ({error.strerror or error}). Events are sent from memory, and lost if "
        "the process ends first. Free some space, or set LINEAGE_EMITTERS_HOME to another folder.",
    )


class Backlog:
    def __init__(self, outbox: Outbox, home: Path) -> None:
        self.outbox = outbox
        self.lost = 0  # To a disk that failed.
        self.is_being_sent = False  # Then an event in memory may be in flight, and `append` must not move it.
        self._home = home
        self._lock = threading.RLock()
        self._memory: dict[str, bytes] = {}
        self._memory_bytes = 0
        self._stored = 0
        self._last_moved: str | None = None  # On disk. It stands for all that have left memory.
        self._written_off: set[str] = set()
        self._uncounted = 0  # Losses that the disk has yet to record.
        self._outage: Outage | None = None  # For when the disk does not take it.

    def append(self, label: str, event: bytes) -> str:
        with self._lock:
            if self._memory and not self.is_being_sent:
                self.save()
            if not self._memory:  # Else it would overtake those.
                try:
                    return self.outbox.append(label, event)
                except OSError as error:
                    warn_of_disk(self._home, error)
            self._stored += 1
            name = f"{_IN_MEMORY}{self._stored:012d}_{label}.json"
            self._memory[name] = event
            self._memory_bytes += len(event)
            while self._memory_bytes > MAX_MEMORY_BYTES and len(self._memory) > 1:
                self._forget(next(iter(self._memory)))
                self._lose(1)
            return name

    def save(self) -> int:
        """Move what is in memory to the disk, if that works again. Return how many events are left."""
        with self._lock, suppress(OSError):
            for name in list(self._memory):
                self._last_moved = self.outbox.append(label_in(name), self._memory[name])
                self._forget(name)
        self._lose(0)  # Record those that it could not before.
        return len(self._memory)

    def write_off(self) -> int:
        """The process may end now. Count what is only in memory as lost, and return all its losses.

        If the process lives on to send or to store those events, they are taken off the count again.
        """
        with self._lock:
            self.save()
            doomed = self._memory.keys() - self._written_off
            self._written_off |= doomed
            self._lose(len(doomed))
            return self.lost

    def newest_first(self) -> Iterator[Entry]:
        with self._lock:
            in_memory = list(self._memory)
        return map(Entry.from_name, chain(reversed(in_memory), self.outbox.pending.names(newest_first=True)))

    def entries(self, *, on_disk: bool = True) -> Iterator[Entry]:
        with self._lock:  # First: whatever these follow is then sure to be in the listing.
            in_memory = list(self._memory)
        if on_disk:
            yield from map(Entry.from_name, self.outbox.pending.names())
        yield from map(Entry.from_name, in_memory)

    def count(self, limit: int | None = None) -> int:
        with suppress(OSError):
            return self.outbox.count(limit) + len(self._memory)
        return len(self._memory)

    def has_memory(self) -> bool:
        return bool(self._memory)

    def holds(self, name: str) -> bool:
        if name.startswith(_IN_MEMORY):
            return name in self._memory or (self._last_moved is not None and self.holds(self._last_moved))
        with suppress(OSError):
            return self.outbox.pending.path(name).exists()
        return False

    def read(self, name: str) -> bytes:
        if not name.startswith(_IN_MEMORY):
            return self.outbox.pending.read(name)
        if (event := self._memory.get(name)) is None:
            raise Moved
        return event

    def remove(self, name: str) -> None:
        if name.startswith(_IN_MEMORY):
            with self._lock:
                self._forget(name)
        else:
            self.outbox.pending.remove(name)

    def bury(self, name: str, event: bytes, reason: str) -> None:
        try:
            self.outbox.dead.add(label_in(name), event, reason)
        except OSError:  # Kept, it would hold up its run, and with that the freeing of space.
            self._lose(1)
        self.remove(name)

    def outage(self) -> Outage | None:
        return self._outage or self.outbox.outage()

    def set_outage(self, outage: Outage | None) -> None:
        self._outage = None if self.outbox.set_outage(outage) else outage

    def _forget(self, name: str) -> None:
        self._memory_bytes -= len(self._memory.pop(name, b""))
        if name in self._written_off:
            self._written_off.remove(name)
            self._lose(-1)

    def _lose(self, count: int) -> None:
        with self._lock, suppress(OSError):
            self.lost += count
            self._uncounted += count
            if self._uncounted:
                self.outbox.lose(Loss.DISK_FAILED, self._uncounted)
                self._uncounted = 0
