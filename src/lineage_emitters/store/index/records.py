"""Runs, writes, tests and texts as they stood at a time. Each read takes many keys, and is one query."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from lineage_emitters.events.quick_json import loads
from lineage_emitters.graph.model import FAILED, Attempt, Use
from lineage_emitters.graph.plans import Fed, Plan
from lineage_emitters.store.database import Connection
from lineage_emitters.store.index.schema import DESCRIBED, READ, WRITE

MAX_ANCESTORS = 16
MAX_TURNS = 2_000  # Of a schema.

_USE = "u.name, u.run, a.attempt, u.written, u.rows, u.schema, u.viewpoint, u.rest"
_WINDOW = f"""FROM d_uses WHERE name = n.value AND side = :side AND time <= :at
    AND (written OR side != {WRITE}) ORDER BY time DESC, run DESC LIMIT :count"""
_RECENT = f"""SELECT {_USE.replace("a.attempt", "NULL")} FROM json_each(:keys) n
    CROSS JOIN d_uses u ON u.name = n.value AND u.side = :side AND u.time <= :at
        AND (u.written OR u.side != {WRITE})
        AND u.time >= coalesce((SELECT time {_WINDOW.replace(":count", "1 OFFSET :count - 1")}), -1e18)"""
_UNDER_WAY = f"""SELECT {_USE} FROM json_each(:keys) n
    CROSS JOIN d_uses u INDEXED BY d_uses_early ON u.name = n.value AND u.time > :at AND u.early <= :at
    CROSS JOIN d_attempts a ON a.id = u.run"""
_HABITS = f"""SELECT n.value, (
    SELECT (min(likeness) IS max(likeness)) || coalesce(',' || group_concat(rows), '')
    FROM (SELECT likeness, rows {_WINDOW})
) FROM json_each(:keys) n"""
_FAILING = """SELECT t.name, t.test, t.of_column, r.time, r.run, r.severity, r.actual FROM json_each(:keys) n
    CROSS JOIN d_tests t ON t.name = n.value AND t.has_failed
    CROSS JOIN d_results r ON r.test = t.key AND NOT r.success
        AND r.time = (SELECT max(time) FROM d_results WHERE test = t.key AND time <= :at)"""
_LATEST = """SELECT a.id, a.attempt FROM json_each(:keys) n CROSS JOIN d_attempts a ON a.rowid IN (
    SELECT rowid FROM d_attempts WHERE lane = n.value AND time <= :at ORDER BY time DESC, id DESC LIMIT :count
)"""


class Habit(NamedTuple):
    """Of a name's last uses."""

    is_steady: bool  # They differ only in time, rows and dates.
    counts: list[int]  # The newest first: SQLite keeps the order of a subquery that has a limit.


class Failing(NamedTuple):
    """A test whose last result is a failure."""

    name: int
    test: str
    column: str | None
    time: float
    run: str
    severity: str | None
    actual: str | None

    @property
    def is_warning(self) -> bool:
        return (self.severity or "").lower() in ("warn", "warning")


@lru_cache(maxsize=256)
def plan_in(text: str) -> Plan:
    inputs, loose, outputs = loads(text)
    return Plan(inputs, loose, list(map(Fed._make, outputs)))


def newest_first(uses: Iterable[Use]) -> list[Use]:
    return sorted(uses, key=lambda use: (use.run.time, use.run.id), reverse=True)


class Records:
    def __init__(self, db: Connection, at: float | None) -> None:
        self.db, self.at, self.is_past = db, float("inf") if at is None else at, at is not None
        self._attempts: dict[str, Attempt] = {}
        self._absent: set[str] = set()
        self._values: dict[int, Any] = {}
        self._recent: dict[tuple[int, int], dict[int, list[Use]]] = {}

    def rows(self, query: str, keys: Iterable[object], **more: object) -> list[Any]:
        listed = list(keys)
        if not listed:
            return []
        return self.db.execute(query, {"keys": json.dumps(listed), "at": self.at, **more}).fetchall()

    def attempt(self, run_id: str, text: str) -> Attempt:
        if (found := self._attempts.get(run_id)) is None:
            found = Attempt(*loads(text))
            if found.time > self.at:
                found = found._replace(state="RUNNING", time=self.at, error=None, is_reconciled=None)
            self._attempts[run_id] = found
        return found

    def attempts(self, ids: Collection[str]) -> Mapping[str, Attempt]:
        """It may hold others too."""
        missing = {each for each in ids if each not in self._attempts} - self._absent
        query = "SELECT value, attempt FROM json_each(:keys) CROSS JOIN d_attempts a ON a.id = value"
        for row in self.rows(query, sorted(missing)):
            self.attempt(*row)
        for each in (it for it in missing if "\0" in it):  # SQLite's JSON ends a text there.
            for row in self.db.execute("SELECT id, attempt FROM d_attempts WHERE id = ?", (each,)):
                self.attempt(*row)
        self._absent |= {each for each in missing if each not in self._attempts}
        return self._attempts

    def ancestors(self, runs: Iterable[Attempt]) -> dict[str | None, list[Attempt]]:
        """By the id of each run's parent: that one first, and the root last."""
        wanted = parents = {run.parent for run in runs if run.parent}
        for _ in range(MAX_ANCESTORS):
            if not wanted:
                break
            known = self.attempts(wanted)
            wanted = {parent for each in wanted if each in known and (parent := known[each].parent)}
        lines: dict[str | None, list[Attempt]] = {None: []}
        for parent in parents:
            line, run = lines.setdefault(parent, []), self._attempts.get(parent)
            while run and run not in line and len(line) < MAX_ANCESTORS:
                line.append(run)
                run = self._attempts.get(run.parent or "")
        return lines

    def children(self, ids: Iterable[str]) -> list[Attempt]:
        query = "SELECT a.id, attempt FROM json_each(:keys) CROSS JOIN d_attempts a ON a.parent = value"
        return [self.attempt(*row) for row in self.rows(query, ids)]

    def texts(self, keys: Iterable[int | None]) -> dict[int, str]:
        query = "SELECT value, body FROM json_each(:keys) CROSS JOIN d_texts ON d_texts.key = value"
        return dict(self.rows(query, set(filter(None, keys))))

    def values(self, keys: Iterable[int | None]) -> Mapping[int, Any]:
        """Texts that are JSON. It may hold others too."""
        for key, text in self.texts(each for each in keys if each not in self._values).items():
            self._values[key] = loads(text)
        return self._values

    def value(self, key: int | None) -> Any:
        return self.values([key]).get(key or 0)

    def use(self, row: Sequence[Any]) -> Use:
        name, run, text, written, rows, schema, viewpoint, rest = row
        rest = loads(rest) or [None]
        is_written = None if written is None else bool(written)
        return Use(name, self.attempt(run, text), is_written, rows, rest[0], schema, viewpoint, *rest[1:])

    def recent(self, names: Collection[int], count: int, side: int = WRITE) -> dict[int, list[Use]]:
        """Each name's last uses, the newest first. Of writes, only those that are known to have happened."""
        known = self._recent.setdefault((count, side), {})
        new: dict[int, list[Use]] = {name: [] for name in names if name not in known}
        rows = self.rows(_RECENT, new, side=side, count=count)
        self.attempts([row[1] for row in rows])  # A walk has read most of them.
        for row in reversed(rows):
            new[row[0]].append(self.use(row))
        for row in self.rows(_UNDER_WAY, new) if self.is_past and side == WRITE else ():
            new[row[0]].insert(0, self.use(row)._replace(rows=None, size=None))
        known |= new
        return {name: known[name].copy() for name in names if known[name]}

    def uses(self, names: Collection[int], where: str, count: int, **more: object) -> list[Use]:
        """`where` is a condition on `u`. The newest first."""
        query = f"""SELECT {_USE} FROM d_uses u CROSS JOIN d_attempts a ON a.id = u.run
            WHERE u.name = :name AND u.time <= :at AND {where}
            ORDER BY u.time DESC, u.run DESC LIMIT :count"""
        rows = (
            self.db.execute(query, {"name": name, "at": self.at, "count": count, **more}) for name in names
        )
        return newest_first(self.use(row) for each in rows for row in each)[:count]

    def habits(self, names: Collection[int], count: int, side: int = WRITE) -> dict[int, Habit]:
        return {
            name: Habit(text[0] == "1", loads(f"[{text[2:]}]"))
            for name, text in self.rows(_HABITS, names, side=side, count=count)
        }

    def schema_keys(self, names: Collection[int]) -> dict[int, tuple[bool, float, int]]:
        """Each name's last schema, after whether a writer gave it and its time."""
        query = f"""SELECT n.value, u.side != {READ}, time, schema FROM json_each(:keys) n
            CROSS JOIN d_shaped s ON s.name = n.value AND s.side = :side
            CROSS JOIN d_uses u ON (u.name, u.side, u.time, u.run) = (
                SELECT name, side, time, run FROM d_uses WHERE name = n.value AND side = :side AND time <= :at
                AND schema IS NOT NULL AND (written OR side != {WRITE})
                ORDER BY time DESC, run DESC LIMIT 1)"""
        found: dict[int, tuple[bool, float, int]] = {}
        for side in (WRITE, DESCRIBED, READ):
            for name, *rest in self.rows(query, (each for each in names if each not in found), side=side):
                found[name] = bool(rest[0]), rest[1], rest[2]
        return found

    def about(self, names: Collection[int]) -> dict[int, dict[str, Any]]:
        query = """SELECT name, field, d.value FROM json_each(:keys) n CROSS JOIN d_about d
            ON name = n.value AND first <= :at ORDER BY min(last, :at), first, d.value"""
        found: dict[int, dict[str, Any]] = {}
        for name, field, value in self.rows(query, names):
            found.setdefault(name, {})[field] = loads(value)
        return found

    def failing(self, names: Collection[int]) -> list[Failing]:
        return list(map(Failing._make, self.rows(_FAILING, names)))

    def latest(self, lanes: Collection[int], count: int) -> list[Attempt]:
        """The last runs of each lane."""
        return [self.attempt(*row) for row in self.rows(_LATEST, lanes, count=count)]

    def last_failed(self, lanes: Collection[int]) -> dict[int, Attempt]:
        """The lanes whose last run that has ended failed."""
        query = f"""SELECT id, attempt FROM d_attempts WHERE state IN {FAILED} AND rowid IN (
            SELECT (SELECT rowid FROM d_attempts WHERE lane = value AND time <= :at AND state != 'RUNNING'
                ORDER BY time DESC, id DESC LIMIT 1) FROM json_each(:keys)
            WHERE EXISTS (SELECT 1 FROM d_attempts WHERE lane = value AND state IN {FAILED}))"""
        return {(run := self.attempt(*row)).lane: run for row in self.rows(query, lanes)}

    def first_seen(self, names: Collection[int]) -> float | None:
        query = """SELECT min((SELECT min(time) FROM d_uses WHERE name = n.value AND side = s.value))
            FROM json_each(:keys) n, json_each('[0, 1, 2]') s"""
        return next((time for (time,) in self.rows(query, names)), None)

    def last_listed(self, names: Collection[int]) -> list[Use]:
        """Each name's last listing as an output, whether or not it was written."""
        query = f"""SELECT {_USE} FROM json_each(:keys) n CROSS JOIN d_uses u ON u.name = n.value
            AND u.side = {WRITE} AND u.time = (
                SELECT max(time) FROM d_uses WHERE name = n.value AND side = {WRITE} AND time <= :at)
            CROSS JOIN d_attempts a ON a.id = u.run"""
        return list(map(self.use, self.rows(query, names)))

    def fed_beside(self, sources: Collection[int], time: float) -> set[int]:
        """What the readers of these wrote in their last runs before a time."""
        query = f"""SELECT (SELECT plan FROM d_attempts WHERE track = t.track AND time < :time
                ORDER BY time DESC, id DESC LIMIT 1)
            FROM json_each(:keys) CROSS JOIN d_touches t ON name = value AND side = {READ} AND track > 0"""
        plans = (plan_in(plan) for (plan,) in self.rows(query, sources, time=time) if plan)
        return {output.name for plan in plans for output in plan.outputs}

    def failures(self, lanes: Collection[int], since: float, count: int) -> list[Attempt]:
        query = f"""SELECT a.id, attempt FROM json_each(:keys) CROSS JOIN d_attempts a ON lane = value
            AND time BETWEEN :since AND :at AND state IN {FAILED}
            ORDER BY time DESC, a.id DESC LIMIT :count"""
        return [self.attempt(*row) for row in self.rows(query, lanes, since=since, count=count)]

    def turns(self, names: Collection[int], side: int) -> list[Use]:
        """The uses whose schema is new to their viewpoint, the newest first."""
        query = f"""SELECT {_USE} FROM (
                SELECT d.*, lag(schema) OVER (PARTITION BY viewpoint ORDER BY time, run) AS before
                FROM json_each(:keys) CROSS JOIN d_uses d ON name = value AND side = :side AND time <= :at
                WHERE schema IS NOT NULL AND (written OR side != {WRITE})
            ) u CROSS JOIN d_attempts a ON a.id = u.run WHERE before IS NOT u.schema
            ORDER BY u.time DESC, u.run DESC LIMIT {MAX_TURNS}"""
        return list(map(self.use, self.rows(query, names, side=side)))
