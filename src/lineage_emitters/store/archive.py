"""Events that go into a store long after they were made, and the pages in which all come out again."""

from __future__ import annotations

import json
import zlib
from codecs import BOM_UTF8
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from lineage_emitters.events.parsing import time_of
from lineage_emitters.events.wire import at
from lineage_emitters.store import log
from lineage_emitters.store.database import Connection

PAGE_EVENTS = 1_000
PAGE_BYTES = 2 * 2**20  # It ends with the event that passes this.


class Page(NamedTuple):
    events: list[bytes]  # In order of arrival.
    next: int  # The position of the last event that was looked at.
    last: int  # That of the store's newest.


def arrival(event: object, text: bytes, now: datetime) -> log.Arrival:
    """Nothing says how long it took to come, so it counts as having come at once."""
    return log.arrival(event, text, min(time_of(at(event, "eventTime")) or now, now).timestamp())


def keep(db: Connection, arrivals: Sequence[log.Arrival]) -> int:
    """Add them to the local store, marked as imported. Return how many were new."""
    new = log.append(db, arrivals)
    db.executemany("INSERT OR IGNORE INTO imported (digest) VALUES (?)", ((it.digest,) for it in arrivals))
    return new


def imported(db: Connection, after: int) -> Page:
    """Of the events that `keep` has marked."""
    query = """SELECT i.id, body FROM imported i JOIN events e ON e.digest = i.digest
        WHERE i.id > ? AND i.id <= ? ORDER BY i.id LIMIT ?"""
    return _page(db, query, after, db.execute("SELECT max(id) FROM imported").fetchone()[0] or 0)


def page(db: Connection, after: int, last: int | None = None) -> Page:
    """`last` is that of the first page, so that a reader ends however fast events arrive."""
    if last is None:
        last = db.execute("SELECT max(id) FROM events").fetchone()[0] or 0
    return _page(db, "SELECT id, body FROM events WHERE id > ? AND id <= ? ORDER BY id LIMIT ?", after, last)


def as_lines(found: Page, since: datetime | None, until: datetime | None) -> Page:
    """Those made from `since` on and before `until`, each on one line."""

    def is_wanted(text: bytes) -> bool:
        time = time_of(json.loads(text)["eventTime"])
        return time is not None and (since is None or time >= since) and (until is None or time < until)

    wanted = filter(is_wanted, found.events) if since or until else found.events
    # JSON has line breaks only between its tokens, so no value changes.
    lines = [b"".join(map(bytes.strip, text.removeprefix(BOM_UTF8).splitlines())) for text in wanted]
    return found._replace(events=lines)


def _page(db: Connection, query: str, after: int, last: int) -> Page:
    events, size, rows = list[bytes](), 0, db.execute(query, (after, last, PAGE_EVENTS))
    for position, body in rows:
        events.append(zlib.decompress(body))
        if (size := size + len(events[-1])) >= PAGE_BYTES or len(events) == PAGE_EVENTS:
            rows.close()
            return Page(events, position, last)
    return Page(events, last, last)
