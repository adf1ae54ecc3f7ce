"""The statements of hooks and macros. They are analysed after they have run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import attrs

from dbt_lineage_emitters import rewinding
from dbt_lineage_emitters.catalog import Tables, unsure
from dbt_lineage_emitters.transcript import Sent
from lineage_emitters import naming
from lineage_emitters.model import DatasetId, Gap, GapKind
from lineage_emitters.sql import script, text
from lineage_emitters.sql.ledger import Executed
from lineage_emitters.sql.session import Session
from lineage_emitters.sql.statements import Action, Statement

# dbt's working tables, which it drops in case an earlier run has left them.
_WORKING = re.compile(r"__dbt_(?:tmp|backup|int)\w*$", re.IGNORECASE)
_DROP = re.compile(r"drop\s+(?:table|(?:materialized\s+)?view)\s+(?P<if>if\s+exists\b)?", re.IGNORECASE)
_IF_MISSING = re.compile(r"\A(create\s+table\s+)if\s+not\s+exists\s+([^(]{1,500}?\sas\b)", re.IGNORECASE)
_MAY_WRITE = (GapKind.DYNAMIC_SQL, GapKind.UNOBSERVED)
_UNSEEN = (*_MAY_WRITE, GapKind.UNPARSED_SQL, GapKind.LIMIT)


def traced(sent: Iterable[Sent], session: Session, tables: Tables, *, with_reads: bool) -> list[Executed]:
    """Without `with_reads`, a query that writes nothing is left out."""
    executed = []
    texts = [(each, text.split(each.sql, session.dialect.name)) for each in sent]
    rewinding.rewind([piece for _, pieces in texts for piece in pieces], session, tables)
    for each, pieces in texts:
        statements = _analysed(pieces, each.rows, session, tables)
        for position, statement in enumerate(statements, 1):
            if statement.steps or statement.result is None:
                executed.append(Executed(statement, each.rows if position == len(statements) else None))
                continue
            reads = tuple(read for read in statement.reads if with_reads and read.schema)
            gaps = tuple(gap for gap in statement.gaps if gap.kind in _MAY_WRITE)
            if reads or gaps:
                executed.append(Executed(Statement(sql=statement.sql, reads=reads, gaps=gaps), None))
    if any(gap.kind in _UNSEEN for each in executed for gap in each.statement.gaps):
        tables.forget()
    return executed


def count_new_tables(executed: Sequence[Executed], tables: Tables, but: DatasetId | None) -> None:
    """A table that was made from a query, and has not been touched since, has the rows that were written."""
    later: set[DatasetId | None] = {but}
    for each in reversed(executed):
        if any(gap.kind in _UNSEEN for gap in each.statement.gaps):
            return
        steps = each.statement.steps
        for step in steps:
            is_untouched = step.target.dataset not in later and not naming.is_scratch(step.target.dataset)
            if each.rows is None and len(steps) == 1 and step.action is Action.BUILD and is_untouched:
                each.rows = tables.count(step.target) if step.target.table else None
            later |= {step.target.dataset, step.previous.dataset if step.previous else None}


def _analysed(pieces: list[str], rows: int | None, session: Session, tables: Tables) -> list[Statement]:
    """The catalog shows the tables as the statements left them, and not as they found them."""
    if not pieces:
        return []
    if any(each.lower().startswith(("attach", "detach")) for each in pieces):
        tables.forget()
    if rows:  # It wrote rows, so the table was missing.
        pieces[-1] = _IF_MISSING.sub(r"\1\2", pieces[-1])
    drops = [match for each in pieces if (match := _DROP.match(each)) and "__dbt_" not in each.lower()]
    if any(not match["if"] for match in drops):  # It succeeded, so the table was there.
        session.tables.catalog = unsure(tables)
    try:
        statements = script.follow(session, ";\n".join(pieces))
    finally:
        session.tables.catalog = tables
    actions = [step.action for each in statements for step in each.steps]
    doubts = {
        "a DROP ... IF EXISTS found its table": actions.count(Action.DROP) < len(drops),
        "a CREATE TABLE IF NOT EXISTS ... AS made its table": any(map(_IF_MISSING.match, pieces))
        and Action.BUILD not in actions,
        "an ALTER ... IF EXISTS renamed its table": any(map(rewinding.may_have_renamed, pieces))
        and not {Action.RENAME, Action.ALTER} & set(actions),
    }
    gaps = tuple(
        Gap(GapKind.UNKNOWN_OUTCOME, f"it is not known whether {what}")
        for what, holds in doubts.items()
        if holds
    )
    return [Statement(gaps=gaps), *map(_without_sweeping, statements)]


def _without_sweeping(statement: Statement) -> Statement:
    """Leave out the DROP of a working table that was not seen to be made."""
    steps = tuple(
        step
        for step in statement.steps
        if step.action is not Action.DROP
        or step.target.exists
        or not _WORKING.search(step.target.dataset.name)
    )
    return attrs.evolve(statement, steps=steps)
