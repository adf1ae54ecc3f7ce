"""Puts events on the disk. Those that arrive during one commit share the next, and its one sync."""

from __future__ import annotations

import asyncio
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from lineage_emitters.collector.bodies import busy
from lineage_emitters.collector.relay import Full, Relay
from lineage_emitters.store import log
from lineage_emitters.store.database import Database

MAX_BACKLOG_EVENTS = 50_000
MAX_BACKLOG_BYTES = 128 * 2**20
FULL_RETRY_SECONDS = 2  # Short, since a pod has only seconds in which to try again.
# The event loop rests so long for the writer, or each SQL statement would fight it for the interpreter lock.
GIVE_WAY_SECONDS = 0.01


class _Parcel(NamedTuple):
    arrivals: list[log.Arrival]
    size: int
    queued: float
    is_imported: bool
    stored: asyncio.Future[int]


class Intake:
    def __init__(self, database: Database, relay: Relay | None = None) -> None:
        self.stored = 0
        self.duplicates = 0
        self.backlog = 0  # Events that have arrived, and are not yet on the disk nor acknowledged.
        self.error: str | None = None  # Why the last commit failed.
        self._database, self._relay = database, relay
        self._bytes = 0
        self._parcels: list[_Parcel] = []
        self._writer = ThreadPoolExecutor(1, "intake")
        self._task: asyncio.Task[None] | None = None

    def backlog_seconds(self) -> float:
        return max((time.monotonic() - parcel.queued for parcel in self._parcels[:1]), default=0.0)

    async def store(self, arrivals: list[log.Arrival]) -> None:
        """Return once they are on the disk."""
        await self._queue(arrivals, is_imported=False)

    async def store_imported(self, arrivals: list[log.Arrival]) -> int:
        """A relay does not forward these. Return how many were new."""
        return await self._queue(arrivals, is_imported=True)

    async def _queue(self, arrivals: list[log.Arrival], *, is_imported: bool) -> int:
        if self.backlog > MAX_BACKLOG_EVENTS or self._bytes > MAX_BACKLOG_BYTES:
            raise busy("the collector's disk does not keep up")
        size = sum(len(each.body) for each in arrivals)
        stored: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        parcel = _Parcel(arrivals, size, time.monotonic(), is_imported, stored)
        self._parcels.append(parcel)
        self.backlog, self._bytes = self.backlog + len(arrivals), self._bytes + size
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return await asyncio.shield(stored)

    async def _drain(self) -> None:
        while parcels := self._parcels.copy():
            appended = threading.Event()
            commit = asyncio.get_running_loop().run_in_executor(self._writer, self._commit, parcels, appended)
            appended.wait(GIVE_WAY_SECONDS)
            await asyncio.wait([commit])
            del self._parcels[: len(parcels)]
            self.backlog -= sum(len(parcel.arrivals) for parcel in parcels)
            self._bytes -= sum(parcel.size for parcel in parcels)
            error = commit.exception()
            self.error = None
            if isinstance(error, sqlite3.Error):
                self.error = f"the collector cannot write to its store ({error})"
            elif isinstance(error, OSError) and self._relay:
                self.error = f"the relay cannot write to its outbox ({error.strerror or error})"
                error = busy(self.error, FULL_RETRY_SECONDS)
            elif isinstance(error, Full):
                error = busy(str(error), FULL_RETRY_SECONDS)
            for index, parcel in enumerate(parcels):
                if error:
                    parcel.stored.set_exception(error)
                else:
                    parcel.stored.set_result(commit.result().get(index, 0))

    def _commit(self, parcels: list[_Parcel], appended: threading.Event) -> dict[int, int]:
        """Return how many were new in each imported parcel, by its index."""
        live = [arrival for parcel in parcels if not parcel.is_imported for arrival in parcel.arrivals]
        relay = self._relay if live else None
        if relay:
            relay.check_room()
        with self._database.writing() as db:
            new = log.append(db, live)
            imported = {at: log.append(db, it.arrivals) for at, it in enumerate(parcels) if it.is_imported}
            appended.set()
        new += sum(imported.values())
        self.stored += new
        self.duplicates += sum(len(parcel.arrivals) for parcel in parcels) - new
        if relay:  # Duplicates too: a crash at this line leaves an event stored, and not yet kept.
            relay.keep(live)
        return imported
