"""Which of one session's statements have been committed, by Snowflake's rules."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lineage_emitters.capture.history import History
from lineage_emitters.capture.recording import Recording
from lineage_emitters.capture.snowflake.texts import DIALECT
from lineage_emitters.model import GapKind
from lineage_emitters.sql.ledger import Executed
from lineage_emitters.sql.statements import Statement


class Transaction:
    def __init__(
        self, recording: Recording, record: Callable[[list[Executed]], None], is_open: Callable[[], bool]
    ) -> None:
        self.recording = recording
        self.autocommit = True
        self.number = 0  # Rises at each end.
        self.is_aborted = False
        self.may_have_ended = False  # By a statement that we did not see, or that failed.
        self._record, self._is_open = record, is_open
        self._pending: History | None = None
        # While one may be open from before the run: the writes that we have taken for committed.
        self._presumed: set[Statement] | None = None

    @property
    def is_open(self) -> bool:
        return self._pending is not None

    @property
    def has_writes(self) -> bool:
        return any(each.statement.may_write for each in self._pending or ())

    def lose_track(self) -> None:
        """The session has run statements that we do not know of."""
        self._presumed = self._presumed or set()

    def begin(self) -> None:
        if self._pending is None:
            self._pending = History()
            self.recording.open_transactions.add(self)

    def add(self, statement: Statement, rows: int | None, *, is_dml: bool) -> None:
        if is_dml and not self.autocommit:
            self.begin()
        if self._pending is not None:
            self._pending.add(statement, rows)
            return
        if self._presumed is not None and is_dml:
            self._presumed.add(statement)
        self._record([Executed(statement, rows)])

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        """For a statement that was started outside any transaction, and has committed by itself."""
        held = self._pending, self.autocommit, self.number, self.is_aborted, self.may_have_ended
        self._pending, self.autocommit, self.is_aborted = None, True, False
        try:
            yield
        finally:
            self._pending, self.autocommit, self.number, self.is_aborted, self.may_have_ended = held
            if self._pending is not None:
                self.recording.open_transactions.add(self)

    def commit(self, *, is_explicit: bool = False) -> None:
        if self.is_aborted:
            self.roll_back()
            return
        if is_explicit and self._presumed is not None:
            self.recording.miss(GapKind.UNOBSERVED, "it may have committed a transaction from before the run")
        if executed := self._end():
            self._record(executed)

    def roll_back(self) -> None:
        for statement in self._presumed or ():
            self.recording.doubt(statement, "a transaction from before the run may have been rolled back")
        if self.may_have_ended:
            self.doubt("a statement may have committed it before the rollback")
        else:
            self.recording.add_undone(self._end(), dialect=DIALECT)

    def close(self) -> None:
        """A session that ends takes its open transaction along."""
        self._presumed = None
        self.roll_back()

    def doubt(self, reason: str) -> None:
        executed = self._end()
        for each in executed:
            self.recording.doubt(each.statement, reason)
        self.recording.add_undone(executed, dialect=DIALECT)

    def abandon(self, recording: Recording, /) -> None:
        if self._is_open():
            self.doubt("a transaction was still open when the run ended")
            self.lose_track()
        else:
            self.close()

    def _end(self) -> list[Executed]:
        pending, self._pending, self._presumed = self._pending, None, None
        self.is_aborted = self.may_have_ended = False
        self.number += 1
        self.recording.open_transactions.discard(self)
        return list(pending or ())
