"""What each channel has been told, and the alerts that wait for it. Its URL, a secret, is not stored."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import datetime

from lineage_emitters.store.database import Connection

MAX_WAITING = 100_000
MAX_AGE_SECONDS = 86_400


def alerted(db: Connection, channel: str) -> dict[str, str]:
    return dict(db.execute("SELECT source, state FROM alerted WHERE channel = ?", (channel,)))


def remember(db: Connection, channel: str, states: Mapping[str, str | None]) -> None:
    """In the transaction that enqueues their alerts, so that a restart neither repeats one nor skips one."""
    db.executemany(
        "DELETE FROM alerted WHERE channel = ? AND source = ?", ((channel, name) for name in states)
    )
    standing = ((channel, name, state) for name, state in states.items() if state)
    db.executemany("INSERT INTO alerted VALUES (?, ?, ?)", standing)


def enqueue(db: Connection, channel: str, bodies: Iterable[bytes], now: datetime) -> None:
    db.executemany(
        "INSERT INTO alerts VALUES (NULL, ?, ?, ?)", ((channel, now.timestamp(), body) for body in bodies)
    )


def first(db: Connection, channel: str) -> tuple[int, bytes] | None:
    row: tuple[int, bytes] | None = db.execute(
        "SELECT id, body FROM alerts WHERE channel = ? ORDER BY id LIMIT 1", (channel,)
    ).fetchone()
    return row


def remove(db: Connection, number: int) -> None:
    db.execute("DELETE FROM alerts WHERE id = ?", (number,))


def expire(db: Connection, now: datetime) -> int:
    return db.execute(
        "DELETE FROM alerts WHERE made < ? OR id <= (SELECT max(id) FROM alerts) - ?",
        (now.timestamp() - MAX_AGE_SECONDS, MAX_WAITING),
    ).rowcount
