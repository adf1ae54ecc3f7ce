"""Scans a Postgres table on a connection of our own, which sees only what is committed."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

from lineage_emitters.capture.postgres.side import Refused, Side, Unreachable, literal
from lineage_emitters.capture.profiling.scans import GONE, LATE, MAX_COUNTED, NoScan, Scan
from lineage_emitters.capture.quoting import identifier
from lineage_emitters.sql.catalog import TableName

MAX_LOCK_MILLISECONDS = 500
MAX_MILLISECONDS = 2**31 - 1  # The most that `statement_timeout` takes.
GRACE_SECONDS = 1.0  # For the server to say that it has stopped.

# Local, since a pooler may hand the session on. With these, equal values are spelt alike under any
# defaults of the role's, and a policy that would hide rows is an error.
_SETTINGS = {
    "transaction_read_only": "on",
    "lock_timeout": str(MAX_LOCK_MILLISECONDS),
    "search_path": "pg_catalog, pg_temp",
    "row_security": "off",
    "jit": "off",  # Compiling some hundreds of aggregates takes seconds, and cannot be cancelled.
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "lc_monetary": "C",
}
# For each column, whether it is a built-in number, time or boolean. Many other types have no equality.
_TABLE = """
SELECT json_build_array(relkind IN ('r', 'p', 'm'),
  (SELECT json_agg(json_build_array(attname, t.oid < 16384 AND typcategory IN ('N', 'D', 'T', 'B'))
     ORDER BY attnum)
   FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
   WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped))::text
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relname = {name} AND nspname = {schema}"""
_REASONS = {
    "42501": "the role may not read all of it",
    "42P01": GONE,
    "55P03": "a transaction has it locked",
    "57014": LATE,
}


def scan(new_side: Callable[[], Side], role: str | None, table: TableName, deadline: float) -> Scan | None:
    """`role` is the one that wrote it, if that is not the login's own."""
    settings = "".join(
        f"SET LOCAL {name} = {value if ',' in value else literal(value)};"
        for name, value in _SETTINGS.items()
    )
    if role and role != "none":
        settings += f"SET LOCAL ROLE {identifier(role)};"
    with closing(new_side()) as side:
        asked = _TABLE.format(name=literal(table.name), schema=literal(table.schema or ""))
        if (found := _ask(side, settings + asked, deadline)) is None:
            raise NoScan(GONE)
        is_table, columns = found[0], found[1] or []
        if not is_table:
            return None
        figures = _ask(side, settings + _query(identifier(table.schema, table.name), columns), deadline)
    return Scan.of([name for name, _ in columns], figures)


def _query(table: str, columns: list[tuple[str, bool]]) -> str:
    row_hash = "('x' || left(md5(ROW(t.*)::text), 16))::bit(64)::int8"
    figures = ["count(*)", f"coalesce(sum({row_hash}), 0)"]
    for name, has_equality in columns[:MAX_COUNTED]:
        column = f"t.{identifier(name)}"
        compared = column if has_equality else f'{column}::text COLLATE "C"'
        figures += [f"count({column})", f"count(DISTINCT {compared})"]
    return f"SELECT to_json(ARRAY[{', '.join(figures)}])::text FROM {table} t"


def _ask(side: Side, sql: str, deadline: float) -> Any:
    if (left := deadline - time.monotonic()) <= 0:
        raise NoScan(LATE)
    limit = min(int(left * 1000) + 1, MAX_MILLISECONDS - int(GRACE_SECONDS * 1000))
    try:
        return side.ask_at_length(
            f"SET LOCAL statement_timeout = {limit};{sql}", limit / 1000 + GRACE_SECONDS
        )
    except Refused as error:
        state = error.args[0]
        raise NoScan(_REASONS.get(state, f"Postgres refused the query with SQLSTATE {state}")) from None
    except Unreachable as error:
        raise NoScan(str(error)) from None
