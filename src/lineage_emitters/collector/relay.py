"""`serve --forward`: what the collector receives goes on, through an outbox for each destination."""

from __future__ import annotations

import json
import socket
import threading
import time
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import islice
from typing import Any

import attrs

from lineage_emitters.collector import loops
from lineage_emitters.collector.onward import CannotForward
from lineage_emitters.collector.watch import now
from lineage_emitters.config import Settings
from lineage_emitters.config.values import format_duration, format_size
from lineage_emitters.events.facets import is_shadow
from lineage_emitters.events.wire import Json
from lineage_emitters.guard import shielded, warn
from lineage_emitters.store import signs
from lineage_emitters.store.database import Database
from lineage_emitters.store.log import Arrival
from lineage_emitters.transport import beats, disk, heartbeat, pods
from lineage_emitters.transport.backlog import Backlog
from lineage_emitters.transport.delivery import FLUSH_TIMEOUT, MAX_WATCHED
from lineage_emitters.transport.destinations.base import Destination
from lineage_emitters.transport.destinations.http import HttpDestination
from lineage_emitters.transport.entries import label_of
from lineage_emitters.transport.farewell import SETTLE_SECONDS, see_off
from lineage_emitters.transport.outbox import Outbox
from lineage_emitters.transport.sender import BURST_SECONDS, Sender

MEASURE_SECONDS = 0.5  # A full outbox is measured no more often.
IDLE_SECONDS = 1.0  # Then it looks for what `outbox retry` has put back.
LOOP_SHOWN_SECONDS = 300.0


class Full(Exception):
    pass


class _Exit:
    """One destination, with its outbox. That drops nothing to make room: all in it was acknowledged."""

    def __init__(self, settings: Settings, destination: Destination[Any]) -> None:
        self.destination = destination
        self.outbox = Outbox(settings, destination.name, drops_oldest=False)
        self.sender = Sender(Backlog(self.outbox, settings.home), destination, settings.lanes)
        self.sender.outlook = "the relay keeps trying"
        self._limit = settings.outbox_max_size
        self._lock = threading.Lock()
        self.outbox.set_up()
        for folder in islice(self.outbox.folder.parents, 3):  # Up to the home.
            disk.sync_folder(folder)
        self._size, self._measured = self.outbox.pending.size(), time.monotonic()  # Never too low.

    def is_full(self) -> bool:
        with self._lock:
            if self._size >= self._limit and time.monotonic() - self._measured > MEASURE_SECONDS:
                self._size, self._measured = self.outbox.pending.size(), time.monotonic()
            return self._size >= self._limit

    def append(self, label: str, event: bytes) -> str:
        with self._lock:
            self._size += self.outbox.pending.room_for(event)
            return self.outbox.append(label, event)

    def sign(self, via: str) -> None:
        if self.destination.config["type"] == "http":
            signed = HttpDestination(loops.with_header(self.destination.config, via))
            signed.name = self.destination.name
            self.sender.destination = signed


class Relay:
    def __init__(self, settings: Settings, destinations: Sequence[Destination[Any]]) -> None:
        # Events are synced together, and not each as it is written.
        self._settings = attrs.evolve(settings, fsync=False)
        self._exits = [_Exit(self._settings, destination) for destination in destinations]
        self._trail, self._via = loops.Trail(), ""
        self._came_back: float | None = None
        self._lock = threading.Lock()
        self._more, self._stopped = threading.Event(), threading.Event()
        self._sign()

    def has_sent(self, via: str) -> bool:
        """Whether a request with this header has come from this relay, by whatever way."""
        if is_own := self._trail.is_in(via):
            self._came_back = time.monotonic()
        return is_own

    def hear(self, via: str) -> None:
        """Before the request's events are kept, so that none leaves without its senders' names."""
        if via:
            self._trail.hear(via, time.monotonic())
            self._sign()

    def check_for_itself(self) -> None:
        """While it serves, and before it sends. It finds itself also behind a proxy or another name."""
        for config, name in ((each.destination.config, each.destination.name) for each in self._exits):
            if config["type"] == "http":
                asking = threading.Thread(target=loops.probe, args=(config, self._trail.name), daemon=True)
                asking.start()
                asking.join(loops.PROBE_SECONDS)
                if self._came_back is not None:
                    raise points_at_itself(name)

    def start(self, database: Database) -> None:
        threading.Thread(target=self._keep_sending, name="forward", daemon=True).start()
        threading.Thread(target=self._keep_beating, args=(database,), name="beat", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        if not self._settings.disk_vanishes:
            for each in self._exits:
                each.sender.rest(SETTLE_SECONDS)
            return
        waiting = {
            each.sender: list(islice(each.outbox.pending.names(newest_first=True), MAX_WATCHED))[::-1]
            for each in self._exits
        }
        patience, timeout = self._settings.flush_patience, pods.time_to_wait(self._settings, FLUSH_TIMEOUT)
        see_off(waiting, patience=patience.total_seconds(), timeout=timeout.total_seconds(), is_last=True)

    def check_room(self) -> None:
        for each in self._exits:
            if each.is_full():
                warn(f"fill {each.destination.name}", self._fullness(each.destination.name))
                raise Full("the relay is full")

    def keep(self, arrivals: Sequence[Arrival]) -> None:
        """Return once they are synced to the disk, for every destination. One thread calls this."""
        stored: list[list[str]] = [[] for _ in self._exits]
        try:
            for arrival in arrivals:
                event = zlib.decompress(arrival.body).removeprefix(BOM_UTF8)
                if is_shadow(parsed := json.loads(event.decode())):
                    continue
                label = label_of(parsed)
                for each, names in zip(self._exits, stored, strict=True):
                    names.append(each.append(label, event))
            for each, names in zip(self._exits, stored, strict=True):
                each.outbox.pending.sync(names)
        finally:
            self._more.set()

    def is_full(self) -> bool:
        with suppress(OSError):
            return any(each.is_full() for each in self._exits)
        return False

    def report(self) -> tuple[list[Json], list[str]]:
        """How each destination fares, and what is wrong."""
        exits = {each.destination.name: each for each in self._exits}
        shown, problems = list[Json](), list[str]()
        for outbox in heartbeat.outboxes_of(self._settings):
            if own := exits.get(outbox.destination):
                shown.append(_shown(outbox, own))
                problems += self._problems(outbox, own)
            elif outbox.events:
                problems.append(
                    f"{outbox.events} events wait for {outbox.destination}, to which the relay does not "
                    "forward. See `lineage-emitters outbox redirect`."
                )
        if self._came_back is not None and time.monotonic() - self._came_back < LOOP_SHOWN_SECONDS:
            problems.append("what the relay forwards comes back to it. See to each relay's --forward.")
        return shown, problems

    def _problems(self, outbox: beats.Waiting, own: _Exit) -> Iterator[str]:
        name = outbox.destination
        if own.is_full():
            yield self._fullness(name)
        if outbox.oldest and outbox.oldest > self._settings.grace:
            why = f" ({outbox.last_error})" if outbox.last_error else ""
            yield f"the relay has held events for {name} for {format_duration(outbox.oldest)}{why}."
        if outbox.dead_letters:
            yield f"{name} has refused {outbox.dead_letters} events. See `lineage-emitters outbox list`."

    def _fullness(self, name: str) -> str:
        size = format_size(self._settings.outbox_max_size)
        return f"the relay is full and refuses events: {size} wait for {name} (outbox_max_size)."

    def _sign(self) -> None:
        with self._lock:
            if (via := self._trail.header(time.monotonic())) != self._via:
                self._via = via
                for each in self._exits:
                    each.sign(via)

    def _keep_sending(self) -> None:
        # With a pause, or the senders would take us for a job in a hurry, and give way.
        while not self._stopped.wait(2 * BURST_SECONDS):
            self._more.clear()
            with shielded("forward events"):
                self._sign()
                for each in self._exits:
                    if each.sender.backlog.count(limit=1):
                        each.sender.wake()
            self._more.wait(IDLE_SECONDS)

    def _keep_beating(self, database: Database) -> None:
        """Into its own store, so that a source whose events wait here is `lagging`."""
        settings, host = self._settings, socket.gethostname()
        while settings.beats and not self._stopped.is_set():
            with shielded("note what waits in the relay"):
                outboxes = tuple(heartbeat.outboxes_of(settings))
                beat = beats.Beat(
                    id="relay",
                    kind="relay",
                    host=host,
                    next_within=2 * settings.beat_every,
                    outboxes=outboxes,
                )
                with database.writing() as db:
                    signs.hear(db, beat, now())
            self._stopped.wait(settings.beat_every.total_seconds())


def points_at_itself(name: str) -> CannotForward:
    return CannotForward(f"{name} is this relay itself. Give --forward the URL of the backend.")


def _shown(outbox: beats.Waiting, own: _Exit) -> Json:
    return {
        "destination": outbox.destination,
        "waiting": outbox.events,
        "waiting_seconds": round((outbox.oldest or timedelta()).total_seconds(), 3),
        "delivered": own.sender.delivered,
        "full": own.is_full(),
        "last_error": outbox.last_error,
        "dead_letters": outbox.dead_letters,
        "losses": dict(outbox.losses),
    }
