"""The raw events, each once. Every table that is derived from them is written in the same transaction."""

from __future__ import annotations

import hashlib
import json
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lineage_emitters.events import reading
from lineage_emitters.events.quick_json import canonical
from lineage_emitters.events.reading import RunFacts
from lineage_emitters.events.told import Told, told
from lineage_emitters.store import runs, schema
from lineage_emitters.store.database import Connection, recall, remember, run_script
from lineage_emitters.store.index import taking
from lineage_emitters.store.index.schema import TABLES


class Arrival(NamedTuple):
    digest: bytes
    body: bytes
    facts: RunFacts | None
    received: float
    skew: float
    told: Told


def arrival(event: object, text: bytes | None, received: float, skew: float = 0.0) -> Arrival:
    """Check an event and make it ready to store. `text` is what it was parsed from, if it came alone."""
    checked = reading.check(event)
    facts, digest = reading.run_facts(checked), hashlib.sha256(canonical(event)).digest()[:16]
    body = zlib.compress(text or json.dumps(event, separators=(",", ":")).encode(), 1)
    return Arrival(digest, body, facts, received, skew, told(checked, facts, digest))


def append(db: Connection, arrivals: Iterable[Arrival]) -> int:
    """Return how many were new."""
    new = 0
    for digest, body, facts, received, skew, content in arrivals:
        values = digest, received, skew, body
        if db.execute("INSERT OR IGNORE INTO events VALUES (NULL, ?, ?, ?, ?)", values).rowcount:
            new += 1
            if facts:
                runs.take(db, facts, received, skew)
            taking.take(db, content, digest)
    return new


def events(db: Connection) -> Iterator[tuple[bytes, float, float]]:
    """Each with the time when it was received and its skew, in order of arrival."""
    for body, received, skew in db.execute("SELECT body, received, skew FROM events ORDER BY id"):
        yield zlib.decompress(body), received, skew


def is_derived(db: Connection) -> bool:
    return bool(recall(db, "derived") == schema.DERIVED_VERSION)


def derive(db: Connection) -> None:
    """Make the derived tables anew."""
    tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    for (name,) in tables:
        if name.startswith(schema.DERIVED_PREFIX):
            db.execute(f'DROP TABLE "{name}"')
    run_script(db, schema.DERIVED + TABLES)
    for digest, body, received, skew in db.execute(
        "SELECT digest, body, received, skew FROM events ORDER BY id"
    ):
        event = json.loads(zlib.decompress(body))
        if facts := reading.run_facts(event):
            runs.take(db, facts, received, skew)
        taking.take(db, told(event, facts, digest), digest)
    remember(db, "derived", schema.DERIVED_VERSION)
