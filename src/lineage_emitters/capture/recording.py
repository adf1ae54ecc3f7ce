"""What one run has executed. While it is the only run in its process, that is on all threads."""

from __future__ import annotations

import os
import re
import sys
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Any, Protocol, TypeVar

import attrs

from lineage_emitters import naming
from lineage_emitters.capture.history import History
from lineage_emitters.capture.profiling.scans import Scanner
from lineage_emitters.events.runs import MAX_LISTED
from lineage_emitters.model import DatasetId, Gap, GapKind, Lineage, Query, Read, Run, Schema, Write
from lineage_emitters.sql.ledger import Executed, summarise
from lineage_emitters.sql.limits import MAX_KEPT_TEXT
from lineage_emitters.sql.statements import Statement
from lineage_emitters.sql.text import mask_literals

MAX_STATEMENTS = 5_000  # Different queries, and again different writes. Repeats are free.
MAX_GAPS = 100
MAX_DECLARED = 10_000
MAX_TEXT = 2_000_000  # Characters of SQL that are kept in full: far more than an event carries.
MAX_LATER_TEXT = 100  # Of each statement after that.
MAX_CACHED_TEXT = 20_000  # Characters of a statement whose analysis a driver keeps for the next time.

_DRIVERS = ("duckdb", "psycopg", "psycopg2", "snowflake.connector")
_TARGET = re.compile(
    r'(?is)\b(?:into|update|\Acopy(?!.*\bto\b))\s+(?:only\s+)?(?:[\w"]+\.)*(?:"([^"]+)"|(\w+))'
)


class Transaction(Protocol):
    def abandon(self, recording: Recording, /) -> None:
        """The run has ended before it did."""


class Resource(Protocol):
    def close(self) -> None: ...


Held = TypeVar("Held", bound=Resource)


class Recording:
    def __init__(self, run: Run | None = None, *, is_a_task: bool = False) -> None:
        self.run = run
        self.is_a_task = is_a_task
        self.launched: set[str] = set()
        self.declared: dict[tuple[type, DatasetId], Read | Write] = {}
        self.gaps: list[Gap] = []
        self.schemas: dict[DatasetId, Schema | None] = {}
        # Of written tables. None: it takes no profiles.
        self.scanners: dict[DatasetId, Scanner] | None = None
        self.open_transactions: set[Transaction] = set()
        self.version = 0  # Rises whenever a name may have come to mean something else.
        self.saw_a_driver = False
        self.saw_snowflake = False
        self.queries: deque[Query] = deque(maxlen=MAX_LISTED)
        self.has_forked = False
        self.on_write: Callable[[], None] | None = None  # Called after each write that has taken effect.
        self.may_inline_values = False  # Any literal in its SQL may be a bound value.
        self.spent: dict[str, int] = {}
        self.history = History()
        self._dialects: dict[Statement, str | None] = {}
        self._resources: dict[Hashable, Any] = {}
        self._uncounted: set[DatasetId] = set()
        self._analysed = {True: 0, False: 0}  # By whether they write.
        self._counts_are_short = False
        self._lock = threading.RLock()  # A signal handler can run SQL at any moment.

    def admits(self, *, writes: bool) -> bool:
        """Whether one more statement may be analysed."""
        self._analysed[writes] += 1
        if self._analysed[writes] <= MAX_STATEMENTS:
            return True
        kind = "writes" if writes else "queries"
        self.miss(
            GapKind.LIMIT, f"only the first {MAX_STATEMENTS:,} different {kind} are traced", rows=writes
        )
        return False

    def miss(self, kind: GapKind, message: str, *, rows: bool = False) -> None:
        """Record a gap. If it hides written `rows`, none of the run's row counts can be trusted."""
        self._counts_are_short |= rows
        if (gap := Gap(kind, message)) not in self.gaps and len(self.gaps) < MAX_GAPS:
            self.gaps.append(gap)

    def doubt(self, statement: Statement, reason: str) -> None:
        """It may or may not have taken effect, so the rows written to its tables are not known."""
        if not statement.may_write:
            return
        targets = [
            step.target.dataset for step in statement.steps if not naming.is_scratch(step.target.dataset)
        ]
        self._uncounted.update(targets)
        for name in [dataset.name for dataset in targets] or ["anything"]:
            self.miss(GapKind.UNKNOWN_OUTCOME, f"it is not known whether {name} was written: {reason}")

    def spend(self, what: str, amount: int) -> int:
        """Count something that has a limit, and return the total."""
        total = self.spent[what] = self.spent.get(what, 0) + amount
        return total

    def kept(self, sql: str) -> str:
        """As much of a statement's text as there is room for."""
        sql = sql[:MAX_KEPT_TEXT]
        return sql if self.spend("text", len(sql)) <= MAX_TEXT else sql[:MAX_LATER_TEXT]

    def resource(self, key: Hashable, make: Callable[[], Held]) -> Held:
        """One for each key, which is closed when the run ends."""
        held: Held = self._resources.get(key) or self._resources.setdefault(key, make())
        return held

    def close_resources(self) -> None:
        """Airflow does so before the run's end too, to make room for the scans of column profiles."""
        for resource in self._resources.copy().values():
            resource.close()

    def add(self, statement: Statement, rows: int | None, *, dialect: str) -> None:
        """One that has left no schema to note."""
        self.add_all([Executed(statement, rows)], {}, dialect=dialect)

    def add_all(
        self, executed: Iterable[Executed], schemas: Mapping[DatasetId, Schema | None], *, dialect: str | None
    ) -> None:
        """The statements of one commit, with the schemas that it left."""
        has_written = False
        with self._lock:
            for each in executed:
                self.history.add(each.statement, each.rows)
                self._dialects[each.statement] = dialect
                has_written = has_written or each.statement.may_write
            self.schemas.update(schemas)
        if has_written and (on_write := self.on_write):
            on_write()

    def repeat(self, statement: Statement, rows: int | None) -> bool:
        """The short way to `add` a statement that is going round a loop. False: it is not one."""
        with self._lock:
            is_repeat = self.history.repeat(statement, rows)
        if is_repeat and statement.may_write and (on_write := self.on_write):
            on_write()
        return is_repeat

    def add_undone(self, executed: Iterable[Executed], *, dialect: str | None) -> None:
        """What was read was still read, and files are not transactional; all else is undone."""
        lasting = [each for each in executed if all(step.target.location for step in each.statement.steps)]
        self.add_all(lasting, {}, dialect=dialect)

    def declare(self, use: Read | Write) -> None:
        """Take the user's word for it. Rows add up."""
        key = type(use), use.dataset
        with self._lock:
            if isinstance(before := self.declared.get(key), Write) and isinstance(use, Write):
                use = attrs.evolve(
                    use, rows=None if use.rows is None or before.rows is None else use.rows + before.rows
                )
            if before or len(self.declared) < MAX_DECLARED:
                self.declared[key] = _filled_in(use, before)
            else:
                self.miss(GapKind.LIMIT, f"only the first {MAX_DECLARED:,} declared datasets are listed")
        if isinstance(use, Write) and self.on_write:
            self.on_write()

    def lineage(self, *, has_succeeded: bool = False) -> Lineage:
        """At the run's end. What a run that failed has launched may never have started."""
        for transaction in list(self.open_transactions):
            transaction.abandon(self)
        self.close_resources()
        return attrs.evolve(self.so_far(), launched=tuple(sorted(self.launched)) if has_succeeded else ())

    def so_far(self) -> Lineage:
        """What is committed by now. Any thread may ask: it uses no connection."""
        lineage = self._of_sql()
        uses: list[Read | Write] = [*lineage.reads, *lineage.writes]
        known: dict[tuple[type, DatasetId], Read | Write] = {(type(use), use.dataset): use for use in uses}
        for key, use in self.declared.copy().items():
            known[key] = _filled_in(known[key], use) if key in known else _untraced(use)
        return attrs.evolve(
            lineage,
            reads=tuple(each for each in known.values() if isinstance(each, Read)),
            writes=tuple(each for each in known.values() if isinstance(each, Write)),
        )

    def _of_sql(self) -> Lineage:
        # Airflow loads a driver for itself, and a task that runs no SQL has a gap already.
        has_a_driver = not self.is_a_task and any(name in sys.modules for name in _DRIVERS)
        if self.has_forked and (self.saw_a_driver or has_a_driver):
            self.miss(GapKind.UNOBSERVED, "the run forked, and the SQL of other processes is not seen")
        with self._lock:
            dialects = set(self._dialects.values())
            dialect = next(iter(dialects)) if len(dialects) == 1 else None
            executed = list(self.history)
            lineage = summarise(executed, self.schemas, dialect).with_gaps(*self.gaps)
            if len(dialects) > 1:
                own = {statement.sql: each for statement, each in self._dialects.items()}
                lineage = attrs.evolve(lineage, sql=tuple(_maskable(sql, own[sql]) for sql in lineage.sql))
        are_short = self._counts_are_short or any(gap.kind is GapKind.INTERNAL_ERROR for gap in self.gaps)
        unplaced = tuple(f".{name}" for each in executed for name in _unplaced_targets(each.statement))
        writes = (
            attrs.evolve(each, rows=None, slices=())
            if are_short or each.dataset in self._uncounted or each.dataset.name.lower().endswith(unplaced)
            else each
            for each in lineage.writes
        )
        return attrs.evolve(lineage, writes=tuple(writes), queries=tuple(self.queries.copy()))


def _unplaced_targets(statement: Statement) -> set[str]:
    """The bare names that it writes to, if we could not tell which tables they are."""
    if statement.steps or not (statement.gaps and statement.sql):
        return set()
    return {(quoted or bare).lower() for quoted, bare in _TARGET.findall(statement.sql)}


def _maskable(sql: str, dialect: str | None) -> str:
    """A run of several dialects has none. If its strings cannot be found without it, mask them now."""
    if not any(mark in sql for mark in '\\"#$'):
        return sql
    masked = mask_literals(sql, dialect)
    return sql if masked == mask_literals(sql, None) else masked


def _filled_in(use: Read | Write, other: Read | Write | None) -> Read | Write:
    if other is None:
        return use
    version = other.version if use.version is None else use.version
    return attrs.evolve(use, version=version, schema=use.schema or other.schema)


def _untraced(use: Read | Write) -> Read | Write:
    if isinstance(use, Read):
        return use
    message = f"the write to {use.dataset.name} was declared, so its columns are not traced"
    return attrs.evolve(use, gaps=(Gap(GapKind.UNTRACED_COLUMN, message, use.dataset),))


@attrs.define(eq=False)
class _Turn:
    recording: Recording | None
    outer: _Turn | None


_turns: list[_Turn] = []  # Those that are open, in the order of their start.
# This thread's, or this coroutine's.
_own_turn = ContextVar[_Turn | None]("lineage_emitters_turn", default=None)


def _note_fork() -> None:
    for turn in _turns.copy():
        if turn.recording:
            turn.recording.has_forked = True


# In a child, nobody would read what was recorded.
os.register_at_fork(after_in_parent=_note_fork, after_in_child=_turns.clear)


def of_task() -> Recording | None:
    """Of the Airflow task that runs in this process."""
    return next(
        (turn.recording for turn in _turns.copy() if turn.recording and turn.recording.is_a_task), None
    )


def is_alone() -> bool:
    return len(_turns) == 1


def open_ones() -> list[Recording]:
    return [turn.recording for turn in _turns.copy() if turn.recording]


def enclosing() -> Recording | None:
    """The recording of the run that this very thread or coroutine is inside."""
    turn = _own_turn.get()
    return turn.recording if turn in _turns and turn else None


def current() -> Recording | None:
    """A thread that is inside no run itself works for the innermost, unless runs go on side by side."""
    if not (turns := _turns.copy()):
        return None
    if len(turns) == 1:
        return turns[0].recording
    if (own := _own_turn.get()) in turns and own:
        return own.recording
    if all(inner.outer is outer for outer, inner in pairwise(turns)):
        return turns[-1].recording
    for turn in turns:
        if turn.recording:
            message = "a thread did work while several runs were open, and it is not known for which"
            turn.recording.miss(GapKind.UNOBSERVED, message, rows=True)
    return None


@contextmanager
def into(recording: Recording | None) -> Iterator[None]:
    """Record into this recording, or into none while an inner run reports its own writes."""
    outer = _own_turn.get()
    turn = _Turn(recording, outer if outer in _turns else None)
    _turns.append(turn)
    _unsettle()
    _own_turn.set(turn)
    try:
        yield
    finally:
        _own_turn.set(outer)
        _unsettle()
        if turn in _turns:
            _turns.remove(turn)


def _unsettle() -> None:
    """Another run, or code that we do not watch, may change any table."""
    for each in open_ones():
        each.version += 1
