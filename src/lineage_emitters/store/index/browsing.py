"""Lists of runs, and all that one run did."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

from lineage_emitters.events.told.event import Result, key_of_test
from lineage_emitters.graph.model import Attempt, Use
from lineage_emitters.graph.plans import Planned
from lineage_emitters.store.database import Connection
from lineage_emitters.store.index.merging import Merged
from lineage_emitters.store.index.records import Records, plan_in
from lineage_emitters.store.index.schema import DESCRIBED, READ, WRITE
from lineage_emitters.store.index.taking import sides

MAX_LISTED = 1_000  # Of a run's children, inputs and outputs.


class Deeds(NamedTuple):
    inputs: list[Use]
    outputs: list[Use]
    results: list[Result]
    is_cut: bool


def span(db: Connection) -> tuple[float | None, float | None, int]:
    """The first and the last time that is known, and the position of the newest event."""
    first, last, position = db.execute(
        """SELECT (SELECT min(time) FROM d_attempts), (SELECT max(time) FROM d_attempts),
        (SELECT max(id) FROM events)"""
    ).fetchone()
    return first, last, position or 0


def latest_runs(records: Records, source: str | None, count: int) -> list[Attempt]:
    if source is None:
        query = "SELECT id, attempt FROM d_attempts WHERE time <= ? ORDER BY time DESC LIMIT ?"
        runs = [records.attempt(*row) for row in records.db.execute(query, (records.at, count))]
    else:
        query = """SELECT lane FROM d_lanes l WHERE source = ?1
            ORDER BY (SELECT max(time) FROM d_attempts WHERE lane = l.lane AND time <= ?2) DESC LIMIT ?3"""
        lanes = [lane for (lane,) in records.db.execute(query, (source, records.at, count))]
        runs = [run for run in records.latest(lanes, count) if run.source == source]
    return sorted(runs, key=lambda run: (run.time, run.id), reverse=True)[:count]


def latest_written(records: Records, count: int) -> list[int]:
    """Names, with repeats."""
    query = """SELECT plan FROM d_attempts WHERE time <= ? AND plan IS NOT NULL AND coalesce(track, 0) >= 0
        ORDER BY time DESC LIMIT ?"""
    plans = (plan_in(plan) for (plan,) in records.db.execute(query, (records.at, count)))
    return [output.name for plan in plans for output in plan.outputs[:count]]


def tracks(records: Records) -> list[int]:
    """All that have ever read or written a name."""
    return [track for (track,) in records.db.execute("SELECT DISTINCT track FROM d_touches")]


def loaders(records: Records) -> list[Planned]:
    """Each lane's last run that wrote from no known source and gave no count, and so is on no track."""
    query = """SELECT id, attempt, plan, max(time) FROM d_attempts
        WHERE track IS NULL AND plan IS NOT NULL AND state = 'COMPLETE' AND time <= ? GROUP BY lane"""
    rows = records.db.execute(query, (records.at,))
    return [Planned(records.attempt(run, text), plan_in(plan), False) for run, text, plan, _ in rows]


def children(records: Records, run: Attempt) -> list[Attempt]:
    query = f"SELECT id, attempt FROM d_attempts WHERE parent = ? LIMIT {MAX_LISTED}"
    found = [records.attempt(*row) for row in records.db.execute(query, (run.id,))]
    return sorted(found, key=lambda each: (each.started, each.id))


def deeds(records: Records, run: Attempt) -> Deeds:
    (layers,) = records.db.execute("SELECT layers FROM d_attempts WHERE id = ?", (run.id,)).fetchone()
    inputs, outputs = (sorted(side) for side in sides(Merged.loaded(layers).groups()))

    def uses(names: Collection[int], side: int) -> list[Use]:
        where = f"u.side = {side} AND u.time = :time AND u.run = :run"
        return records.uses(names, where, MAX_LISTED, time=run.time, run=run.id)

    return Deeds(
        uses(inputs[:MAX_LISTED], READ),
        uses(outputs[:MAX_LISTED], DESCRIBED if run.is_static else WRITE),
        _results(records, run, [*inputs[:MAX_LISTED], *outputs[:MAX_LISTED]]),
        max(len(inputs), len(outputs)) > MAX_LISTED,
    )


def _results(records: Records, run: Attempt, names: Collection[int]) -> list[Result]:
    query = """SELECT name, t.test, of_column, success, severity, actual FROM json_each(:keys)
        CROSS JOIN d_tests t ON name = value
        CROSS JOIN d_results r ON r.test = t.key AND time BETWEEN :started AND :time AND run = :run
        ORDER BY time"""
    rows: list[Any] = records.rows(query, set(names), started=run.started, time=run.time, run=run.id)
    return list({key_of_test(each): each for each in map(Result._make, rows)}.values())
