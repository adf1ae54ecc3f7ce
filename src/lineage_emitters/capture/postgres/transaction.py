"""The statements that wait for a commit, each for the run that executed it."""

from __future__ import annotations

from collections.abc import Iterable

import attrs

from lineage_emitters.capture.history import History
from lineage_emitters.capture.postgres.texts import DIALECT
from lineage_emitters.capture.recording import Recording
from lineage_emitters.sql.statements import Statement

MAX_SAVEPOINTS = 1_000  # Open at once. Older ones are forgotten.


@attrs.define
class Part:
    """What one run did after one savepoint, or after the start."""

    recording: Recording
    savepoint: str | None = None
    history: History = attrs.field(factory=History)


class Transaction:
    def __init__(self) -> None:
        self.parts: list[Part] = []

    def add(self, recording: Recording, statement: Statement, rows: int | None) -> None:
        if not self.parts or self.parts[-1].recording is not recording:
            self._open(Part(recording))
        self.parts[-1].history.add(statement, rows)

    def savepoint(self, recording: Recording, name: str) -> None:
        self._open(Part(recording, name))

    def release(self, name: str) -> None:
        if (position := self._find(name)) is not None:
            released, self.parts[position:] = self.parts[position:], []
            for part in released:
                for executed in part.history:
                    self.add(part.recording, executed.statement, executed.rows)

    def rollback_to(self, recording: Recording, name: str) -> None:
        position = self._find(name)
        undone, self.parts[position:] = self.parts[position:], []
        if position is None and len(undone) >= MAX_SAVEPOINTS:
            doubt(undone, "a transaction went back to a savepoint that was too old to be remembered")
        else:
            roll_back(undone)
        self.savepoint(recording, name)

    def end(self) -> list[Part]:
        parts, self.parts = self.parts, []
        return parts

    def _open(self, part: Part) -> None:
        self.parts.append(part)
        if len(self.parts) > MAX_SAVEPOINTS:
            first, second = self.parts[:2]
            if first.recording is second.recording:
                for executed in second.history:
                    first.history.add(executed.statement, executed.rows)
            else:
                doubt([second], "too many runs took turns in one transaction")
            del self.parts[1]

    def _find(self, name: str) -> int | None:
        return next((at for at in reversed(range(len(self.parts))) if self.parts[at].savepoint == name), None)


def roll_back(parts: Iterable[Part]) -> None:
    for part in parts:
        part.recording.add_undone(part.history, dialect=DIALECT)


def doubt(parts: Iterable[Part], reason: str) -> None:
    """They may or may not be committed."""
    for part in parts:
        part.recording.add_undone(part.history, dialect=DIALECT)
        for executed in part.history:
            part.recording.doubt(executed.statement, reason)
