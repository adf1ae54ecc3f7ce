"""How many of a write's columns have all of their sources known."""

from __future__ import annotations

from typing import NamedTuple

from lineage_emitters.events.told.columns import left_out
from lineage_emitters.graph.model import Schema, Trace, Use


class Tracing(NamedTuple):
    columns: int
    untraced: list[str]


def is_plain_ddl(use: Use) -> bool:
    """It moved no data, so it has no columns to trace."""
    if use.operation in ("DROP", "RENAME") or (use.operation == "ALTER" and use.rows is None):
        return True
    return use.operation is not None and use.rows is None and not (use.trace or use.sources or use.run.gaps)


def tracing(schema: Schema, trace: Trace | None) -> Tracing | None:
    """A struct is one column, which is traced if all of its fields are. None: the columns are not known."""
    names = [name for name, _ in schema]
    known = set(names)
    columns = [name for name in names if "." not in name or name.partition(".")[0] not in known]
    if not columns:
        return None
    if trace is None or trace.is_open:
        return Tracing(len(columns), columns)
    lacking = {
        each.lower() for each in (*trace.untraced, *(left_out(names, trace.listed) if trace.listed else ()))
    }
    lacking |= {each.partition(".")[0] for each in lacking}
    return Tracing(len(columns), [name for name in columns if name.lower() in lacking] if lacking else [])
