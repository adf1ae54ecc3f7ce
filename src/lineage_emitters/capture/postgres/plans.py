"""What one statement would do, with all that the database does on its behalf."""

from __future__ import annotations

import attrs

from lineage_emitters.capture.postgres.texts import Control
from lineage_emitters.sql.statements import Statement

NOTHING = Statement()


@attrs.frozen
class Plan:
    statement: Statement = NOTHING
    verb: str = ""
    control: Control | None = None
    body: tuple[Plan, ...] = ()  # What the routines that it calls do first, at any depth.
    is_counted: bool = False  # The server's count for it is of the rows that it writes.
    rows: int | None = None  # What that count must be, where its text shows it.
    is_reusable: bool = True  # It holds for the next time that this text is sent.
    is_particular: bool = False  # It does not hold for the same text with other literals.

    @property
    def has_slices(self) -> bool:
        return any(step.slices for step in self.statement.steps)

    def without_slices(self) -> Plan:
        steps = tuple(attrs.evolve(step, slices=()) if step.slices else step for step in self.statement.steps)
        body = tuple(map(Plan.without_slices, self.body)) if self.verb == "do" else self.body
        return attrs.evolve(self, statement=attrs.evolve(self.statement, steps=steps), body=body)


Plans = tuple[Plan, ...]
