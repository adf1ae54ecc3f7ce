"""Gaps for what a write sets off: triggers, rules, cascades, and the tables of one family."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import attrs

from lineage_emitters.capture.postgres import texts
from lineage_emitters.capture.postgres.catalog import Tie
from lineage_emitters.capture.postgres.names import Names
from lineage_emitters.model import Gap, GapKind
from lineage_emitters.sql import declarations
from lineage_emitters.sql.cursor import Cursor
from lineage_emitters.sql.errors import NotUnderstood
from lineage_emitters.sql.statements import Action, Statement, Step
from lineage_emitters.sql.views import Views

_INSERT, _DELETE, _UPDATE, _TRUNCATE, _INSTEAD = 4, 8, 16, 32, 64  # As in `pg_trigger.tgtype`.
_DROP_CASCADE, _TRUNCATE_CASCADE = 128, 256
_EVENTS = {
    "insert": _INSERT,
    "delete": _DELETE,
    "update": _UPDATE,
    "truncate": _TRUNCATE,
    "instead": _INSTEAD,
}
_MESSAGES = {
    "trigger": "what the trigger {name} on {table} writes or changes is not traced",
    "rule": "what the rule {name} on {table} writes is not traced",
    "key": "a change to {table} cascades to {name}, which is not traced",
    "parent": "{table} is a part of {name}, whose rows change with it",
    "child": "a change to {table} also reaches {name}, which inherits from it",
    "view": "the view {name} is dropped with {table}",
}


def followed(statement: Statement, sql: str, names: Names, views: Views) -> Statement:
    """With its writes where they really go, and a gap for each way in which they go further."""
    steps, gaps = [], list[Gap]()
    for step in statement.steps:
        events, table = _events(step, sql), names.table(step.target.table)
        ties = _ties(step, events, names)
        is_view = step.target.made_by or (table and table.kind == "v" and not names.has_changed(step.target))
        if is_view and events & (_INSERT | _UPDATE | _DELETE) and not any(t.events & _INSTEAD for t in ties):
            gaps += _gaps(step, ties)
            if (behind := views.written_through(step)) is None:
                message = f"which table a write to the view {step.target.dataset.name} reaches is not known"
                gaps.append(Gap(GapKind.UNSUPPORTED, message))
            step = behind or step
            ties = _ties(step, events, names) if behind else []
        gaps += _gaps(step, ties)
        if not any(tie.events & _INSTEAD for tie in ties):
            steps.append(attrs.evolve(step, uncounted=True) if "rule" in (tie.kind for tie in ties) else step)
    return attrs.evolve(statement, steps=tuple(steps), gaps=(*statement.gaps, *gaps))


def made(sql: str) -> Iterator[tuple[str, Tie]]:
    """The ties that a CREATE or an ALTER makes, each with the bare name of its table."""
    words = texts.cursor(sql)
    verb, kind = words.word, declarations.head(words).kind
    with suppress(NotUnderstood):
        words.take("if", "not", "exists") or words.take("if", "exists")
        words.take("only")
        name = words.name()[-1]
        if verb == "create" and kind in ("trigger", "rule"):
            head = words.until("on" if kind == "trigger" else "to").lower().split()
            words.advance()
            table = words.name()[-1]
            head += ["instead"] * (kind == "rule" and words.has({"instead"}))
            yield table, Tie(kind, name, sum(bit for word, bit in _EVENTS.items() if word in head))
        elif kind == "table":
            yield from _of_table(words, name)


def _of_table(words: Cursor, name: str) -> Iterator[tuple[str, Tie]]:
    referenced = None
    while words.word:
        if words.take("partition", "of"):
            yield name, Tie("parent", words.name()[-1], _INSERT | _UPDATE | _DELETE | _TRUNCATE)
        elif words.take("references"):
            yield (referenced := words.name()[-1]), Tie("key", name, _TRUNCATE_CASCADE)
        elif words.advance() == "on" and referenced and words.peek() in ("cascade", "set"):
            yield referenced, Tie("key", name, _EVENTS.get(words.word, 0))


def _events(step: Step, sql: str) -> int:
    words = texts.cursor(sql)
    if step.action is Action.DROP:
        return _DROP_CASCADE * words.has({"cascade"})
    if words.word == "truncate":
        return _TRUNCATE | _TRUNCATE_CASCADE * words.has({"cascade"})
    if step.action in (Action.DELETE, Action.TRUNCATE):
        return _DELETE
    if step.action is not Action.ADD:
        return 0
    if step.in_place:
        return _UPDATE
    if words.word == "merge":
        return sum(_EVENTS[word] for word in ("insert", "update", "delete") if words.has({word}))
    return _INSERT | _UPDATE * ("conflict" in sql.lower() and words.has({"update"}))


def _ties(step: Step, events: int, names: Names) -> list[Tie]:
    if not events:
        return []
    table = names.table(step.target.table)
    found = names.catalog.ties(table) if table and (table.has_ties or events & _DROP_CASCADE) else []
    name = step.target.dataset.name.rpartition(".")[2]
    return [
        tie for tie in (*found, *(tie for on, tie in names.state.ties if on == name)) if tie.events & events
    ]


def _gaps(step: Step, ties: list[Tie]) -> list[Gap]:
    table = step.target.dataset.name.partition(".")[2]
    return [Gap(GapKind.UNSUPPORTED, _MESSAGES[tie.kind].format(name=tie.name, table=table)) for tie in ties]
