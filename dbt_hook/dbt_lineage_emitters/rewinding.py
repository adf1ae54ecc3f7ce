"""What tables were like before a hook or a macro renamed them, or their columns."""

from __future__ import annotations

import re
from collections.abc import Sequence

from dbt_lineage_emitters.catalog import Tables, unsure
from lineage_emitters.model import DatasetId, Field, Schema
from lineage_emitters.sql import script
from lineage_emitters.sql.catalog import Relation
from lineage_emitters.sql.session import Session
from lineage_emitters.sql.statements import Action, Step

_RENAME = re.compile(
    r"alter\s+(?:table|(?:materialized\s+)?view)\s+(?P<if>if\s+exists\b)?"
    r".{1,1000}?\s(?:rename|set\s+schema|swap\s+with)\s|rename\s+table\s",
    re.IGNORECASE | re.DOTALL,
)


def may_have_renamed(piece: str) -> bool:
    """With IF EXISTS, it succeeds also when an earlier run has done the work."""
    return bool((match := _rename_in(piece)) and match["if"])


def rewind(pieces: Sequence[str], session: Session, tables: Tables) -> None:
    """Tell the session of the tables that these statements found, which the catalog no longer shows."""
    pieces = [each for each in pieces if not may_have_renamed(each)]
    if not any(map(_rename_in, pieces)):
        return
    trial = Session(session.dialect, unsure(tables))
    trial.tables.path = session.tables.path
    steps = [step for each in script.follow(trial, ";\n".join(pieces)) for step in each.steps]
    for relation, schema in _undone(steps, tables):
        if relation.table and session.tables.as_changed(relation.dataset) is None:
            session.tables.define(relation, schema)


def _rename_in(piece: str) -> re.Match[str] | None:
    """Not of dbt's working tables, which fold away."""
    return None if "__dbt_" in piece.lower() else _RENAME.match(piece)


def _undone(steps: Sequence[Step], tables: Tables) -> list[tuple[Relation, Schema | None]]:
    """From the last step to the first."""
    found: dict[DatasetId, tuple[Relation, Schema | None]] = {}

    def take(relation: Relation) -> Schema | None:
        if relation.dataset in found:
            return found.pop(relation.dataset)[1]
        return tables.refresh(relation.table) if relation.table else None

    for step in reversed(steps):
        if step.previous:
            found[step.previous.dataset] = step.previous, take(step.target)
            if step.previous.table:
                tables.remember(step.previous.table, None)
        elif step.action.replaces or step.action is Action.DROP:
            found.pop(step.target.dataset, None)
        elif renamed := [(old, new) for old, new in step.renamed if new]:
            schema = take(step.target)
            for old, new in reversed(renamed):
                schema = schema and tuple(
                    Field(old, each.type) if each.name.lower() == new.lower() else each for each in schema
                )
            found[step.target.dataset] = step.target, schema
    return list(found.values())
