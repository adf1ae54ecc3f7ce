"""A store that follows this machine's journal, so that questions need no server."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from lineage_emitters.events.parsing import parse_json
from lineage_emitters.store import archive, log, signs
from lineage_emitters.store.database import Connection, opened, recall, remember
from lineage_emitters.transport.beats import Beat
from lineage_emitters.transport.heartbeat import kept_beats
from lineage_emitters.transport.journal import Journal

MAX_BYTES = 256 * 2**20  # Each time the journal has added so much, it forgets what that no longer holds.


def path_of(home: Path) -> Path:
    return home / "store" / "journal.db"


@contextmanager
def following(home: Path, now: datetime) -> Iterator[Connection]:
    """Up to date, and in one transaction."""
    with opened(path_of(home), wait=True) as database, database.writing() as db:
        noted = recall(db, "grown")
        grown = _size(db) if noted is None else min(noted, _size(db))
        is_thinned = grown > MAX_BYTES and _forget_old(db, home, now)
        if is_thinned or not log.is_derived(db):
            log.derive(db)
        before = _size(db)
        take_journal(db, home, now)
        remember(db, "grown", (0 if grown > MAX_BYTES else grown) + max(_size(db) - before, 0))
        take_beats(db, kept_beats(home))
        signs.tidy(db, now)
        yield db


def take_journal(db: Connection, home: Path, now: datetime) -> None:
    """The lines that this store has not read yet."""
    read = json.loads(before := recall(db, "journal") or "{}")
    log.append(db, _arrivals(Journal(home).lines_after(read), now))
    if (after := json.dumps(read)) != before:
        remember(db, "journal", after)


def take_beats(db: Connection, kept: Iterable[tuple[Beat, datetime]]) -> None:
    for beat, made in sorted(kept, key=lambda each: each[1]):
        if not signs.has_heard(db, beat, made):
            signs.hear(db, beat, made)


def _forget_old(db: Connection, home: Path, now: datetime) -> bool:
    """Those events that are neither imported nor still in the journal. Return whether there were any."""
    held = {each.digest for each in _arrivals(Journal(home).lines_after({}), now)}
    rows = db.execute("SELECT digest FROM events WHERE digest NOT IN (SELECT digest FROM imported)")
    old = [row for row in rows if row[0] not in held]
    db.executemany("DELETE FROM events WHERE digest = ?", old)
    return bool(old)


def _arrivals(lines: Iterator[bytes], now: datetime) -> Iterator[log.Arrival]:
    for line in lines:
        with suppress(ValueError):
            yield archive.arrival(parse_json(line), line, now)


def _size(db: Connection) -> int:
    pages, free, size = (
        db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)
