"""Stores each event for every destination and for the journal, and sees them off when the process ends."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Any

from lineage_emitters import redaction
from lineage_emitters.config import Settings
from lineage_emitters.config.settings import DEFAULT_PATIENCE
from lineage_emitters.events.facets import is_shadow
from lineage_emitters.events.shedding import shed
from lineage_emitters.events.wire import Json, to_bytes
from lineage_emitters.guard import shielded, warn
from lineage_emitters.transport import pods
from lineage_emitters.transport.backlog import Backlog, warn_of_disk
from lineage_emitters.transport.destinations.base import Destination
from lineage_emitters.transport.destinations.choice import destinations_of
from lineage_emitters.transport.entries import label_of
from lineage_emitters.transport.farewell import see_off
from lineage_emitters.transport.journal import Journal
from lineage_emitters.transport.outbox import UNADDRESSED, Outbox
from lineage_emitters.transport.retry import REST_SECONDS
from lineage_emitters.transport.sender import Sender

FLUSH_TIMEOUT = timedelta(seconds=30)
TASK_FLUSH_TIMEOUT = timedelta(seconds=10)  # Airflow kills a task that goes on for 20 s after its success.
MAX_WATCHED = 10_000  # Events leave nearly in order, so the last ones stand for all.
MAX_ADOPTED = 1_000  # By a job. `flush` takes over any number.


class _Process:
    """One sender for each outbox: a `lockf` lease does not keep the threads of a process apart."""

    def __init__(self, inherited: _Process | None = None) -> None:
        self.lock = threading.RLock()
        self.senders: dict[Path, Sender] = {}
        # On a disk that vanishes: when it last waited in vain, and the waits that it has put off since.
        self.waited_out: dict[frozenset[Sender], float] = {}
        self.put_off: dict[frozenset[Sender], Callable[[], bool]] = {}
        # Never freed: closing its connections would wait for threads that are gone.
        self._inherited = inherited


_process = _Process()


def _after_fork() -> None:
    global _process
    _process = _Process(_process)


os.register_at_fork(after_in_child=_after_fork)


@atexit.register
def _make_up_for_short_waits() -> None:
    """It runs after the exit hooks of the modules that import this one."""
    for wait in list(_process.put_off.values()):
        with shielded("wait for events to leave"):
            wait()


class Delivery:
    def __init__(self, settings: Settings, courier: Callable[[], bool] | None = None) -> None:
        self._settings, self._courier = settings, courier
        self._journal = Journal(settings.home) if settings.journal else None
        self._unaddressed = Outbox(settings, UNADDRESSED)
        self._to_console = any(transport["type"] == "console" for transport in settings.transports)
        self._process: _Process | None = None
        self._own: dict[Sender, deque[str]] = {}  # The last events that this process stored.
        self._has_news = False  # Whether it has stored any since a wait that was to be the last.
        redaction.use_patterns(settings.redact)
        if settings.errors and not settings.disabled:
            effect = "Events wait in the outbox." if settings.unaddressed else "The job goes on without it."
            warn("settings", f"{'; '.join(settings.errors).rstrip('.')}. {effect}")

    def senders(self, adopt: int | None = MAX_ADOPTED) -> list[Sender]:
        if self._process is not _process:
            with _process.lock:
                if self._process is not _process:
                    self._start(adopt)
        return list(self._own)

    def submit(self, event: Json) -> None:
        """Return once the event is on disk."""
        label, body = label_of(event), to_bytes(event)
        if len(body) > self._settings.event_max_size:
            body = shed(event, self._settings.event_max_size) or body
        for_all, self._has_news = not is_shadow(event), True
        senders = [each for each in self.senders() if for_all or each.destination.takes_shadows]
        for sender in senders:
            name = sender.backlog.append(label, body)
            with _process.lock:
                self._own[sender].append(name)
        try:
            if for_all and self._settings.unaddressed:
                self._unaddressed.append(label, body)
            if self._journal:
                self._journal.append(body)
        except OSError as error:
            warn_of_disk(self._settings.home, error)
        if for_all and self._to_console:
            sys.stderr.write(body.decode() + "\n")
        for sender in () if self._is_left_to_courier() else senders:
            sender.wake()

    def adopt(self) -> None:
        """Take the newest events that wait for this process's own."""
        for sender in self.senders():
            with suppress(OSError), _process.lock:
                newest = list(islice(sender.backlog.outbox.pending.names(newest_first=True), MAX_ADOPTED))
                self._own[sender].extend(reversed(newest))

    def flush(self, timeout: timedelta, *, is_mid_run: bool = False) -> bool:
        """Wait for this process's events while there is progress, and say whether all have left."""
        if self._process is not _process or self._is_left_to_courier():
            return True
        if not self._settings.disk_vanishes:
            return self._see_off(self._settings.flush_patience, timeout)
        # A process may end many runs. An outage costs it one long wait, and one more at its exit.
        key = frozenset(self._own)
        if not is_mid_run and time.monotonic() > _process.waited_out.get(key, -REST_SECONDS) + REST_SECONDS:
            return self._see_off_for_good(timeout)
        if have_left := self._see_off(min(self._settings.flush_patience, DEFAULT_PATIENCE), timeout):
            _process.waited_out.pop(key, None)
        elif self._has_news:
            _process.put_off[key] = lambda: self._see_off_for_good(timeout)
        return have_left

    def _see_off_for_good(self, timeout: timedelta) -> bool:
        """Also what other processes have left, since none may come after this one."""
        key, self._has_news = frozenset(self._own), False
        _process.put_off.pop(key, None)
        self.adopt()
        if self._settings.unaddressed:
            pods.warn_of_loss(self._unaddressed, "the setting that names their backend is unusable")
        if not (have_left := self._see_off(self._settings.flush_patience, timeout, is_last=True)):
            _process.waited_out[key] = time.monotonic()
        return have_left

    def _see_off(self, patience: timedelta, timeout: timedelta, *, is_last: bool = False) -> bool:
        with _process.lock:
            own = {sender: list(names) for sender, names in self._own.items()}
        return (
            see_off(own, patience=patience.total_seconds(), timeout=timeout.total_seconds(), is_last=is_last)
            and not self._settings.unaddressed
        )

    def _is_left_to_courier(self) -> bool:
        """Never what the disk has refused, which only this process can send or count as lost."""
        is_on_disk = not any(each.backlog.has_memory() or each.backlog.lost for each in self._own)
        return bool(self._courier and is_on_disk and self._courier())

    def _start(self, adopt: int | None) -> None:
        """Once in each process: a forked child has none of its parent's threads or events."""
        backends, collector = destinations_of(self._settings)
        senders = [self._sender(destination) for destination in [*backends, *collector]]
        self._own = {sender: deque(maxlen=MAX_WATCHED) for sender in senders}
        self._process = _process
        if backends:
            with suppress(OSError):
                self._unaddressed.hand_over([each.backlog.outbox for each in senders[: len(backends)]], adopt)

    def _sender(self, destination: Destination[Any]) -> Sender:
        outbox = Outbox(self._settings, destination.name)
        fresh = Sender(Backlog(outbox, self._settings.home), destination, self._settings.lanes)
        sender = _process.senders.setdefault(outbox.folder, fresh)
        if (sender.destination.config, sender.destination.profile) != (
            destination.config,
            destination.profile,
        ):
            sender.destination = destination  # Such as with a newer key.
        return sender
