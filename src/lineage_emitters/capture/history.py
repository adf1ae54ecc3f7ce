"""Statements in order. A loop costs two entries a statement, however often it goes round."""

from __future__ import annotations

from collections.abc import Iterator
from operator import attrgetter

from lineage_emitters.sql.ledger import Executed
from lineage_emitters.sql.statements import Statement


class Entry:
    __slots__ = ("rows", "statement", "time")

    def __init__(self, statement: Statement, rows: int | None, time: int) -> None:
        self.statement, self.rows = statement, rows
        self.time = time  # When it last ran, by its history's clock.


class History:
    """A statement's first time stays, for what came after it; its last, for what came before it."""

    __slots__ = ("_entries", "_seen", "clock", "repeating")

    def __init__(self) -> None:
        self._entries: list[Entry] = []
        self.clock = 0
        # Both are made anew by a statement after which the others may mean something else.
        self._seen: set[Statement] = set()
        self.repeating: dict[Statement, Entry] = {}

    def __iter__(self) -> Iterator[Executed]:
        ordered = sorted(self._entries, key=attrgetter("time")) if self.repeating else self._entries
        return iter([Executed(each.statement, each.rows) for each in ordered])

    def only(self) -> Entry | None:
        return self._entries[0] if len(self._entries) == 1 else None

    def repeat(self, statement: Statement, rows: int | None) -> bool:
        """Add it only if it is going round a loop. This is all that most statements cost."""
        if (last := self.repeating.get(statement)) is None:
            return False
        last.rows = None if rows is None or last.rows is None else last.rows + rows
        last.time = self.clock = self.clock + 1
        return True

    def add(self, statement: Statement, rows: int | None) -> None:
        if self.repeat(statement, rows):
            return
        if not statement.is_repeatable:
            if self.repeating:
                self._entries = sorted(self._entries, key=attrgetter("time"))
            self._seen, self.repeating = set(), {}
        self.clock += 1
        self._entries.append(entry := Entry(statement, rows, self.clock))
        if statement in self._seen:
            self.repeating[statement] = entry
        self._seen.add(statement)
