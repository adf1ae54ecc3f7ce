"""Sums events up by run. Only sums, minima and maxima are kept, so the order of arrival does not matter."""

from __future__ import annotations

import json

import attrs

from lineage_emitters.events.reading import ENDS, RunFacts
from lineage_emitters.store.database import Connection

CLUMP_GAP_SECONDS = 1.0
MAX_CLUMP_SECONDS = 10.0


@attrs.define
class _Run:
    """A row of `d_runs`."""

    events: int = 0
    promised: int = 0  # By its receipts.
    has_start: bool = False
    has_end: bool = False
    is_ours: bool = False

    @property
    def short(self) -> int:
        """Other emitters leave out START for a run that fails early."""
        return max(self.promised - self.events, int(self.is_ours and self.has_end and not self.has_start))

    @property
    def is_unended(self) -> bool:
        return self.has_start and not self.has_end


@attrs.define
class _Outermost:
    """A row of `d_outermost`: a source's outermost run, with the runs inside it."""

    id: str
    stream: int = 0
    named_itself: bool = False  # Its own events say whose it is, and not only its children's.
    source: str = ""
    namespace: str = ""
    target: str | None = None
    selector: str | None = None
    command: str | None = None
    parent: str | None = None
    launcher: str | None = None
    key: str | None = None
    started: float = float("inf")
    last: float = float("-inf")
    received: float = 0.0  # Of its newest event, as is `skew`.
    skew: float = 0.0
    seen: float = float("-inf")  # `last`, but for events from the future, which count from their arrival.
    has_start: bool = False
    state: str | None = None
    has_datasets: bool = False
    events: int = 0
    tasks: int = 0  # Of a DAG run, however often each was tried.
    promised: int = 0  # By a receipt that covers its children too.
    short: int = 0
    unended: int = 0
    missing: int = 0
    ended_itself: bool = False  # Its own word on its state beats that of a process which ended it for it.

    def identify(self, facts: RunFacts) -> None:
        claim = facts.run == self.id, facts.source, facts.scope.namespace or ""
        self.named_itself, self.source, self.namespace = max(
            (self.named_itself, self.source, self.namespace), claim
        )
        self.target = _either(self.target, facts.scope.target)
        self.selector = _either(self.selector, facts.scope.selector)
        self.command = _either(self.command, facts.scope.command)
        self.parent = _either(self.parent, facts.scope.parent)
        self.launcher = _either(self.launcher, facts.launcher)
        self.key = _either(self.key, facts.key)

    def date(self, time: float, received: float, skew: float) -> None:
        self.started, self.seen = min(self.started, time), max(self.seen, min(time, received))
        self.last, self.received, self.skew = max(
            (self.last, self.received, self.skew), (time, received, skew)
        )

    def count(self, facts: RunFacts, run: _Run) -> None:
        is_own, receipt = facts.run == self.id, facts.receipt
        self.short -= run.short
        self.unended -= run.is_unended
        if receipt and is_own and receipt.runs > 1:
            self.promised += receipt.events
        elif receipt:
            run.promised += receipt.events
        run.events += 1
        run.has_start |= facts.state == "START"
        run.has_end |= facts.state in ENDS
        run.is_ours |= facts.is_ours
        self.short += run.short
        self.unended += run.is_unended
        self.events += 1
        self.has_datasets |= facts.has_datasets
        if is_own:
            self.has_start = run.has_start
        if is_own and facts.state in ENDS:
            self.ended_itself, self.state = max(
                (self.ended_itself, self.state or ""), (not facts.is_reconciled, facts.state or "")
            )
        # Other emitters make no end for a task that a failing run has killed.
        unended = self.unended if self.state == "COMPLETE" or (self.state and facts.is_ours) else 0
        self.missing = max(self.promised - self.events, self.short + unended)


_SAVE = f"INSERT OR REPLACE INTO d_outermost VALUES ({', '.join('?' * len(attrs.fields(_Outermost)))})"


def take(db: Connection, facts: RunFacts, received: float, skew: float) -> None:
    """Each event once."""
    time, ids = facts.time.timestamp(), (facts.outermost, facts.run)
    row = db.execute("SELECT * FROM d_runs WHERE outermost = ? AND id = ?", ids).fetchone()
    run = _Run(*row[2:]) if row else _Run()
    row = db.execute("SELECT * FROM d_outermost WHERE id = ?", ids[:1]).fetchone()
    outer = _Outermost(*row) if row else _Outermost(facts.outermost)
    outer.identify(facts)
    outer.date(time, received, skew)
    outer.count(facts, run)
    if facts.task:
        outer.tasks += db.execute(
            "INSERT OR IGNORE INTO d_tasks VALUES (?, ?)", (outer.id, facts.task)
        ).rowcount
    # Children do not know their outermost run's parent, so a clump is of all parents.
    clump = json.dumps([outer.source, outer.namespace, outer.target, outer.selector, outer.command])
    outer.stream = _stream(db, outer, clump)
    db.execute(
        "INSERT OR REPLACE INTO d_runs VALUES (?, ?, ?, ?, ?, ?, ?)",
        (*ids, *attrs.astuple(run, recurse=False)),
    )
    db.execute(_SAVE, attrs.astuple(outer, recurse=False))
    _add_to_clump(db, clump, outer.source, time, received)
    for child in facts.launched:
        for launcher in (facts.run, *facts.earlier_tries):  # An answer to one is an answer to all.
            _launch(db, facts, launcher, child)
    if facts.launcher:
        _answer(db, facts.launcher, facts.source.partition("/")[0])
        _answer(db, facts.launcher, facts.source)


def _either(first: str | None, second: str | None) -> str | None:
    return second if first is None else first if second is None else max(first, second)


def _stream(db: Connection, run: _Outermost, clump: str) -> int:
    label = clump + (run.parent or "")
    if row := db.execute("SELECT id FROM d_streams WHERE label = ?", (label,)).fetchone():
        return int(row[0])
    values = label, clump, run.source, run.namespace, run.target, run.selector, run.command, run.parent
    return db.execute("INSERT INTO d_streams VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", values).lastrowid or 0


def _add_to_clump(db: Connection, label: str, source: str, time: float, received: float) -> None:
    """An imported event counts as having arrived long ago, and is no part of the latest clump."""
    grown = db.execute(
        """UPDATE d_clumps SET events = events + 1, received = max(received, :received),
            earliest = min(earliest, :time), latest = max(latest, :time)
        WHERE label = :label AND :received - received <= :gap
            AND :received - opened BETWEEN -:gap AND :longest""",
        {
            "label": label,
            "time": time,
            "received": received,
            "gap": CLUMP_GAP_SECONDS,
            "longest": MAX_CLUMP_SECONDS,
        },
    )
    if not grown.rowcount:
        db.execute(
            """INSERT OR REPLACE INTO d_clumps SELECT ?1, ?2, 1, ?3, ?3, ?4, ?4
            WHERE NOT EXISTS (SELECT 1 FROM d_clumps WHERE label = ?1 AND opened > ?3)""",
            (label, source, received, time),
        )


def _launch(db: Connection, facts: RunFacts, run: str, integration: str) -> None:
    """`integration` may also be a source's whole name."""
    task = facts.source, facts.scope.namespace, facts.job, integration
    db.execute("INSERT OR IGNORE INTO d_launchers VALUES (NULL, ?, ?, ?, ?, -1e12)", task)
    db.execute(
        """INSERT INTO d_launches SELECT ?, integration, id, ? FROM d_launchers
        WHERE (source, namespace, job, integration) = (?, ?, ?, ?)
        ON CONFLICT (run, integration) DO UPDATE SET time = min(time, excluded.time)""",
        (run, facts.time.timestamp(), *task),
    )
    children = db.execute("SELECT source FROM d_outermost WHERE launcher = ?", (run,)).fetchall()
    if any(integration in (source, source.partition("/")[0]) for (source,) in children):
        _answer(db, run, integration)


def _answer(db: Connection, run: str, integration: str) -> None:
    where = "WHERE run = ? AND integration = ?"
    if row := db.execute(f"SELECT time, launcher FROM d_launches {where}", (run, integration)).fetchone():
        db.execute("UPDATE d_launchers SET answered = max(answered, ?) WHERE id = ?", row)
        db.execute(f"DELETE FROM d_launches {where}", (run, integration))
