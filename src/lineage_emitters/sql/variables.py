"""The variables of a script or a routine. Each is kept as a scratch table, so lineage runs through it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count

import attrs

from lineage_emitters import flow
from lineage_emitters.sql.shapes import FROM_PROGRAM, Column, Rest, Shape
from lineage_emitters.sql.statements import Action, Step
from lineage_emitters.sql.tables import Tables

WHOLE = ""  # The column that holds a variable's value. Any others are the fields of a record.

_numbers = count()


@attrs.frozen(eq=False)
class Variables:
    """Names are in lower case, without any `@`, `:` or `$`."""

    declared: set[str] = attrs.field(factory=set)  # Those that SQL may name as if they were columns.
    parameters: set[str] = attrs.field(factory=set)
    rows: set[str] = attrs.field(factory=set)  # Tables that the engine fills for a trigger.
    _number: int = attrs.field(factory=lambda: next(_numbers), init=False)

    def key(self, name: str) -> str:
        return f"{self._number}.variable {name}"

    def assignments(
        self, names: Sequence[str], value: Shape, tables: Tables, *, possible: bool
    ) -> list[Step]:
        """The steps that give the columns of a query to these variables, or to fields of them."""
        values = [value]
        if len(names) > 1:
            values = [Shape([column], keys=value.keys) for column in value.renamed(names).columns]
        return [
            self._assignment(name, each, tables, possible) for name, each in zip(names, values, strict=False)
        ]

    def _assignment(self, target: str, value: Shape, tables: Tables, possible: bool) -> Step:
        name, _, member = target.partition(".")
        holder = tables.scratch(self.key(name))
        is_single = len(value.columns) == 1 and not value.rest
        whole = value.columns[0].flow if is_single else value.as_struct()
        if member:
            columns = [Column(member, whole), Column(WHOLE, flow.placed(whole, (member,)))]
        else:
            columns = [*(column for column in value.columns if column.name), Column(WHOLE, whole)]
        if holder.exists and member:
            return Step(Action.ADD, holder, Shape(columns, keys=value.keys))
        if possible and not holder.exists and name in self.parameters:  # It may keep what it was given.
            columns[-1] = Column(WHOLE, whole | flow.unknown(FROM_PROGRAM))
        rest = value.rest or [Rest(FROM_PROGRAM, value=None if member else whole)]
        return Step(Action.BUILD, holder, Shape(columns, rest, value.keys))
