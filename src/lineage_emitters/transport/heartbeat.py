"""Sends a process's beats from a background thread.

A beat bypasses the outbox and is never sent twice, since a replayed one would fake life. The latest of each
process is also kept in `beats/v1/`, for a `status` with no collector.
"""

from __future__ import annotations

import json
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from itertools import islice
from pathlib import Path

import attrs

from lineage_emitters.config import Settings
from lineage_emitters.config.matching import Scope
from lineage_emitters.events import reading
from lineage_emitters.guard import problems, shielded
from lineage_emitters.model import Run
from lineage_emitters.naming import escape
from lineage_emitters.redaction import redact
from lineage_emitters.transport import beats, disk
from lineage_emitters.transport.beats import Beat, Waiting, Witnessed
from lineage_emitters.transport.collector_client import CollectorClient, CollectorError, NotOurs, collector_of
from lineage_emitters.transport.outbox import Outbox

LEFT_ALONE_SECONDS = 3600  # A backend that is not our collector.
KEPT_SECONDS = 7 * 86_400
MAX_COUNTED = 100_000
MAX_OPENED = 20  # Waiting events, to see whose they are.

Maker = Callable[[bool], Beat]  # It is told whether the collector took the beat before this one.


class Heartbeat:
    def __init__(self, settings: Settings, make: Maker) -> None:
        self._settings = settings
        self._make = make
        self._stopped = threading.Event()
        self._was_taken = False

    def start(self, *, at_once: bool = True) -> None:
        if self._settings.beats:
            threading.Thread(
                target=self._run, args=(at_once,), name="lineage-emitters-beat", daemon=True
            ).start()

    def stop(self) -> None:
        """It waits for nothing."""
        self._stopped.set()

    def _run(self, at_once: bool) -> None:
        seconds = self._settings.beat_every.total_seconds()
        while not self._stopped.wait(0 if at_once else seconds):
            at_once = False
            with shielded("send a beat"):
                self._beat()

    def _beat(self) -> None:
        settings = self._settings
        beat = attrs.evolve(
            self._make(self._was_taken),
            host=socket.gethostname(),
            next_within=2 * settings.beat_every,
            outboxes=tuple(outboxes_of(settings)),
            problems={redact(cause): count for cause, count in problems.copy().items()},
        )
        body, self._was_taken = beats.to_bytes(beat), False
        if settings.journal:
            with suppress(OSError):  # Events warn of the disk.
                _keep(settings.home, beat.id, body)
        if config := collector_of(settings):
            self._send(CollectorClient(config), body)

    def _send(self, collector: CollectorClient, body: bytes) -> None:
        """A failure is not reported here: events warn of the same, and the collector names a lost beat."""
        ours, not_ours = (
            _folder(self._settings.home) / f"{disk.key_of(collector.name)}.{end}"
            for end in ("ours", "not-ours")
        )
        # A proxy may answer for a collector that is away, so one that is named, or was ours once, is tried.
        is_known = bool(self._settings.collector) or _age(ours) < KEPT_SECONDS
        if not is_known and _age(not_ours) < LEFT_ALONE_SECONDS:
            return
        try:
            collector.greet()
            _touch(ours)
            collector.ask("POST", "api/v1/heartbeat", body)
            self._was_taken = True
        except NotOurs:
            if not is_known and not _touch(not_ours):
                self._stopped.wait(LEFT_ALONE_SECONDS)
        except CollectorError:
            pass


def of_run(run: Run, started: datetime) -> Maker:
    """Its beats are also a witness: they show the run even if none of its events arrives."""
    scope = Scope(
        namespace=escape(run.job.namespace),
        **{key: str(run.details[key]) for key in ("target", "selector", "command") if key in run.details},
        parent=run.parent.run.job if run.parent else "",
    )
    source = redact(run.job.source)
    seen = Witnessed(source=source, key=run.id, by="beat", started=started, scope=scope)
    beat = Beat(id=run.id, kind=source.partition("/")[0], run=run.id, witnessed=(seen,))
    return lambda _was_taken: beat


def kept_beats(home: Path) -> Iterator[tuple[Beat, datetime]]:
    """This machine's latest beats, each with its time."""
    for name in disk.names_in(_folder(home), ".json"):
        with suppress(OSError, ValueError, RecursionError), (_folder(home) / name).open("rb") as file:
            made = datetime.fromtimestamp(os.fstat(file.fileno()).st_mtime, timezone.utc)
            yield beats.from_json(json.load(file)), made


def _keep(home: Path, beat_id: str, body: bytes) -> None:
    path = _folder(home) / f"{disk.key_of(beat_id)}.json"
    if not path.exists():
        disk.make_private(path.parent)
        for name in disk.names_in(path.parent):
            with suppress(FileNotFoundError):
                if (path.parent / name).stat().st_mtime < time.time() - KEPT_SECONDS:
                    (path.parent / name).unlink()
    disk.write_whole(path, body)


def outboxes_of(settings: Settings) -> Iterator[Waiting]:
    with suppress(OSError):
        for outbox in islice(Outbox.all_of(settings), beats.MAX_SMALL_LIST):
            oldest, outage = outbox.oldest(), outbox.outage()
            yield Waiting(
                destination=outbox.destination,
                events=outbox.count(MAX_COUNTED),
                oldest=timedelta(seconds=max(time.time() - oldest, 0)) if oldest else None,
                sources=tuple(dict.fromkeys(_sources_in(outbox))),
                last_error=outage.reason if outage and oldest else None,
                dead_letters=sum(1 for _ in islice(outbox.dead.shelf.names(), MAX_COUNTED)),
                losses=outbox.losses(),
            )


def _sources_in(outbox: Outbox) -> Iterator[str]:
    for name in islice(outbox.pending.names(), MAX_OPENED):
        with suppress(OSError, ValueError, RecursionError):
            if facts := reading.run_facts(reading.check(json.loads(outbox.pending.read(name)))):
                yield facts.source


def _age(mark: Path) -> float:
    try:
        return abs(time.time() - mark.stat().st_mtime)
    except OSError:
        return float("inf")


def _touch(mark: Path) -> bool:
    try:
        os.close(disk.open_private(mark, os.O_WRONLY))
        os.utime(mark)
    except OSError:
        return False
    return True


def _folder(home: Path) -> Path:
    return home / "beats" / "v1"
