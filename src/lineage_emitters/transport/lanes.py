"""Threads that each send one event at a time: daemons, so that a hung request holds up no exit."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from lineage_emitters.events.shedding import shed
from lineage_emitters.guard import shielded
from lineage_emitters.transport.backlog import Backlog, Moved
from lineage_emitters.transport.destinations.base import Destination
from lineage_emitters.transport.entries import Entry
from lineage_emitters.transport.retry import Answer, Verdict


class Result(NamedTuple):
    entry: Entry
    sent_at: float  # Monotonic.
    answer: Answer | None  # None: there was nothing to send under that name.
    event: bytes = b""
    moved: bool = False


class Lanes:
    def __init__(self, backlog: Backlog, destination: Callable[[], Destination[Any]]) -> None:
        self._backlog = backlog
        self._destination = destination
        self._work: SimpleQueue[tuple[Entry, bytes | None] | None] = SimpleQueue()
        self._results: SimpleQueue[Result] = SimpleQueue()
        self._threads = 0

    def send(self, entry: Entry, in_flight: int, event: bytes | None = None) -> None:
        """Send the entry's event, or the one that is given."""
        if self._threads < in_flight:
            with suppress(RuntimeError):  # Python 3.12 starts no thread once the interpreter is exiting.
                threading.Thread(target=self._run, name="lineage-emitters-lane", daemon=True).start()
                self._threads += 1
        if self._threads:
            self._work.put((entry, event))
        else:
            self._results.put(self._attempt(entry, event))

    def results(self, timeout: float) -> Iterator[Result]:
        """All that are ready, after waiting for the first."""
        with suppress(Empty):
            yield self._results.get(timeout=timeout)
            while not self._results.empty():
                yield self._results.get()

    def close(self) -> None:
        for _ in range(self._threads):
            self._work.put(None)

    def _run(self) -> None:
        while work := self._work.get():
            self._results.put(self._attempt(*work))

    def _attempt(self, entry: Entry, event: bytes | None) -> Result:
        sent_at = time.monotonic()
        with shielded("send an event"):
            try:
                event = event or self._backlog.read(entry.name)
            except (FileNotFoundError, Moved) as error:
                return Result(entry, sent_at, None, moved=isinstance(error, Moved))
            except OSError as error:  # It stays, since a dead letter would have nothing to hold.
                reason = f"{self._backlog.outbox.pending.path(entry.name)} cannot be read: {error.strerror}"
                return Result(entry, sent_at, Answer(Verdict.RETRY, reason))
            return Result(entry, sent_at, _offer(self._destination(), event), event)
        return Result(entry, sent_at, Answer(Verdict.RETRY, "an error of ours"))


def _offer(destination: Destination[Any], event: bytes) -> Answer:
    """Send an event; and while it is too large, send it with fewer facets."""
    try:
        parsed = json.loads(event)
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        return Answer(Verdict.REJECTED, "its file is damaged")
    sent = event
    while (answer := destination.send(sent, parsed)).verdict is Verdict.TOO_LARGE:
        parsed = json.loads(event)  # From the whole event each time, so that one note names all that is gone.
        smaller = shed(parsed, len(sent) * 3 // 4)
        if smaller is None or len(smaller) >= len(sent):
            return Answer(Verdict.REJECTED, f"{answer.reason}, even without its facets")
        sent = smaller
    return answer
