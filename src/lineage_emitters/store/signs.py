"""The signs of life that are not events: beats, and the collector's own time up."""

from __future__ import annotations

import json
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

import attrs

from lineage_emitters.health.downtime import Downtime
from lineage_emitters.health.witnesses import Testimony
from lineage_emitters.store import registry, witnessed
from lineage_emitters.store.database import Connection, as_time
from lineage_emitters.transport import beats
from lineage_emitters.transport.beats import Beat

PAUSE_SECONDS = 5.0  # A collector that has noted no life of its own for longer was not running.
MAX_BREAKS = 1_000
KEPT_SECONDS = 7 * 86_400


class Heard(NamedTuple):
    beat: Beat
    received: datetime
    stream: int | None  # Of the run that it stands for, if any of that has arrived.
    run_name: str | None  # The host's own id for that run, else the run's, as a `SeenRun` is named.


def hear(db: Connection, beat: Beat, now: datetime) -> None:
    if beat.deployment and beat.dags:  # A folder of DAGs that has gone missing must not empty the list.
        registry.register(db, beat.deployment, beat.namespace or "", beat.dags, now)
    witnessed.testify(db, beat.witnessed)
    body = beats.to_bytes(attrs.evolve(beat, dags=None, witnessed=()))
    values = beat.id, now.timestamp(), beat.run, beat.deployment, body
    db.execute("INSERT OR REPLACE INTO beats VALUES (?, ?, ?, ?, ?)", values)


def has_heard(db: Connection, beat: Beat, time: datetime) -> bool:
    """Whether this beat, or a later one that replaces it, is known."""
    query = "SELECT 1 FROM beats WHERE (id = ? OR deployment = ?) AND received >= ?"
    return bool(db.execute(query, (beat.id, beat.deployment, time.timestamp())).fetchone())


def heard(db: Connection) -> list[Heard]:
    """Each process's last beat, but for those whose run has ended. Oldest first."""
    rows = db.execute(
        """SELECT body, b.received, stream, coalesce(key, run) FROM beats b
        LEFT JOIN d_outermost r ON r.id = run WHERE state IS NULL ORDER BY b.received"""
    )
    return [
        Heard(beats.from_json(json.loads(body)), as_time(received), *run) for body, received, *run in rows
    ]


def come_up(db: Connection, now: datetime) -> None:
    db.execute("INSERT INTO uptime VALUES (?1, ?1)", (now.timestamp(),))


def stay_up(db: Connection, now: datetime) -> None:
    extended = db.execute(
        """UPDATE uptime SET ended = max(ended, ?1)
        WHERE rowid = (SELECT max(rowid) FROM uptime) AND ended > ?1 - ?2""",
        (now.timestamp(), PAUSE_SECONDS),
    )
    if not extended.rowcount:
        come_up(db, now)


def downtime(db: Connection, now: datetime) -> Downtime:
    ups = db.execute("SELECT began, ended FROM uptime ORDER BY began").fetchall()
    if ups and now.timestamp() - ups[-1][1] > PAUSE_SECONDS:  # It has only just woken up.
        ups.append((now.timestamp(), now.timestamp()))
    return Downtime(tuple((as_time(down), as_time(up)) for (_, down), (up, _) in pairwise(ups) if up > down))


def tidy(db: Connection, now: datetime) -> None:
    """Drop what no verdict needs. The last beat of a deployment, or of a source's latest run, stays."""
    old = now.timestamp() - KEPT_SECONDS
    db.execute("DELETE FROM uptime WHERE rowid <= (SELECT max(rowid) FROM uptime) - ?", (MAX_BREAKS,))
    witnessed.tidy(db)
    registry.tidy(db, old)
    db.execute(
        """DELETE FROM beats AS b WHERE (SELECT state FROM d_outermost WHERE id = run) IS NOT NULL
        OR received < ? AND NOT EXISTS (SELECT 1 FROM d_outermost r WHERE id = run
            AND seen = (SELECT max(seen) FROM d_outermost WHERE stream = r.stream))
        AND NOT (received IS (SELECT max(received) FROM beats WHERE deployment = b.deployment)
            AND deployment IN (SELECT deployment FROM dags))""",
        (old,),
    )


def take_testimony(db: Connection, heard: Testimony, now: datetime) -> None:
    witnessed.testify(db, heard.runs)
    if heard.dags is not None:
        registry.register(db, registry.ASKED, "", heard.dags, now)
