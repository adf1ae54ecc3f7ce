"""Statements that change the search path, the role, or which schemas there are."""

from __future__ import annotations

import re

import attrs

from lineage_emitters.capture.postgres import texts
from lineage_emitters.capture.postgres.names import UNSURE, Names
from lineage_emitters.capture.quoting import quoted_name
from lineage_emitters.sql.cursor import Cursor

_SETS_CONFIG = re.compile(r"(?i)\bset_config\s*\(")
_NAMES = {"search_path": "search_path", "schema": "search_path", "role": "role", "authorization": "role"}


def follow(sql: str, names: Names, *, is_certain: bool = True) -> None:
    """Not `is_certain`: it may not run."""
    words = texts.cursor(sql)
    if (is_discard := words.take("discard", "all")) or words.take("reset", "all"):
        for name in UNSURE if is_discard else ["search_path"]:  # RESET ALL leaves the role.
            names.reset(name) if is_certain else names.set(name, None)
    elif words.word in ("set", "reset"):
        _set(words, names, is_certain)
    elif words.word in ("create", "drop", "alter") and words.peek() == "schema":
        _schema(words, names)
    elif words.word not in ("create", "alter", "do") and _SETS_CONFIG.search(sql):
        _set_config(words, names, is_certain and words.word == "select" and not words.has({"from", "where"}))


def _set(words: Cursor, names: Names, is_certain: bool) -> None:
    is_reset = words.advance() == "reset"
    is_local = "local" in words.skip("session", "local")
    if (name := _NAMES.get(words.advance().strip('"'))) is None:
        return
    words.skip("to", "=")
    values = [_value(item) for item in words.items(words.rest())]
    if not is_certain or None in values:
        names.set(name, None, is_local=is_local)
    elif is_reset or re.search(r"(?i)\sdefault\s*\Z", words.sql):
        names.reset(name, is_local=is_local)
    elif name == "role":
        names.set(name, values[0] if values else None, is_local=is_local)
    else:
        path = ", ".join(quoted_name(each or "") for each in values)
        names.set(name, path, is_local=is_local)


def _value(item: Cursor) -> str | None:
    return item.column() if item.kind in ("word", "quoted") and not item.peek() else item.string()


def _set_config(words: Cursor, names: Names, is_certain: bool) -> None:
    while words.word:
        if words.advance() != "set_config" or len(arguments := words.items(words.group())) != 3:
            continue
        name, value = (_whole_string(each) for each in arguments[:2])
        scope = arguments[2].rest().strip().lower()
        is_known = name and is_certain and scope in ("true", "false")
        for each in UNSURE:
            if name is None or name.lower() == each:
                names.set(each, value if is_known else None, is_local=scope == "true")


def _whole_string(item: Cursor) -> str | None:
    value = item.string()
    return None if item.word else value


def _schema(words: Cursor, names: Names) -> None:
    verb, schemas = words.advance(), dict(names.state.schemas)
    words.take("schema")
    may_exist = words.take("if", "not", "exists")
    words.skip("if", "exists", "authorization")
    listed = [item.column() for item in words.items(words.until("rename")) if item.kind in ("word", "quoted")]
    if verb == "alter" and not words.take("rename", "to"):
        return
    for name in listed:
        if not may_exist or not schemas.get(name, name in names.catalog.usable([name], "")):
            schemas[name] = verb == "create"
    if verb == "alter":
        schemas[words.column()] = True
    for relation in names.session.tables.savepoint().values():
        if relation.table and schemas.get(relation.table.schema or "") is False:
            names.session.tables.drop(relation)
    names.become(attrs.evolve(names.state, schemas=schemas, has_defined=True))
