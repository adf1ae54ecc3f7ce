"""Functions that do more than compute with their arguments: they write tables, or read them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from sqlglot import exp

from lineage_emitters.model import GapKind
from lineage_emitters.sql import functions
from lineage_emitters.sql.cursor import Cursor
from lineage_emitters.sql.relations import Relations

_FUNCTIONS_MAY_WRITE = ("generic", "mysql", "oracle", "postgres")
_SYSTEM_PACKAGE = re.compile(r"pg_catalog|standard|utl_raw|dbms_(?:output|lock|random|utility|lob|assert)")
_WELL_KNOWN = re.compile(
    r"(?:pg|txid|jsonb?|array|regexp|quote|string|inet|current|to|uuid)_\w+|has_\w+_privilege|(?:next|curr|set|last)val"
    r"|now|version|sleep|set_config|format|age|\w+_timestamp|timeofday|timezone|gen_random_uuid|setseed|cardinality"
    r"|make_(?:date|time\w*|interval)|date_\w+|generate_(?:series|subscripts)|[lrb]?trim|[lr]pad|split_part|strpos|row"
    r"|(?:get|release)_lock|last_insert_id|(?:row_count|found_rows)|database|user|connection_id|cur(?:date|time)|mod"
    r"|sys_(?:context|guid)|userenv|sqlerrm|instr|add_months|months_between|numto\w+|trunc|random|rand|pi|sysdate"
)
_NO_TABLE = ("dual", "unnest", "generate_series", "(")


def note_calls(query: exp.Expr, relations: Relations) -> None:
    """A query with no table, or one whose result is thrown away, is run for what its functions do."""
    if relations.dialect.family not in _FUNCTIONS_MAY_WRITE:
        return
    if not relations.is_discarded and (_has_table(query) or not isinstance(query, exp.Select)):
        return
    for node in query.walk(prune=lambda node: node is not query and _has_table(node)):
        if isinstance(node, exp.Anonymous) and (name := _unknown(node, relations)):
            relations.gap(GapKind.UNOBSERVED, f"what the function {name} does is not known")


def _has_table(node: exp.Expr) -> bool:
    clause = node.args.get("from_") if isinstance(node, exp.Select) else None
    return bool(clause and clause.this.name.lower() != "dual")


def _unknown(call: exp.Anonymous, relations: Relations) -> str | None:
    name, parent = call.name.lower(), call.parent
    owner = parent.this if isinstance(parent, exp.Dot) and parent.expression is call else None
    parts = [each.name.lower() for each in owner.find_all(exp.Identifier, bfs=False)] if owner else []
    if name in relations.tables.followed:
        return None
    if name in relations.tables.functions or [*parts, name][0] in relations.variables.declared:
        return None
    if parts:
        return None if _SYSTEM_PACKAGE.fullmatch(parts[-1]) else ".".join([*parts, name])
    behaviour = functions.behaviour(name)
    is_known = functions.is_aggregate(name) or behaviour.keeps_form or _WELL_KNOWN.fullmatch(name)
    return None if is_known or relations.dialect.is_built_in(name) else name


def reads_tables(body: Cursor, defined: Mapping[str, bool]) -> bool:
    """Whether a function's body has a query on a table, or calls one of the defined functions that has."""
    if any(readers_called(body.over(body.sql), defined)):
        return True
    in_query = [True]  # For each parenthesis; `extract(day FROM d)` is none.
    while body.word:
        before, word = body.previous, body.advance()
        if word == "(":
            in_query.append(body.word in ("select", "with", "from"))
        elif word == ")" and len(in_query) > 1:
            in_query.pop()
        elif (
            word in ("from", "join") and in_query[-1] and before != "distinct" and body.word not in _NO_TABLE
        ):
            return True
    return False


def readers_called(cursor: Cursor, defined: Mapping[str, bool]) -> Iterator[str]:
    while cursor.word:
        name = cursor.advance().strip('"`[]').rpartition(".")[2]
        if cursor.word == "(" and defined.get(name):
            yield name
