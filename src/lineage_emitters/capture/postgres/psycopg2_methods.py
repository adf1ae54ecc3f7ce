"""What each method of psycopg2's cursors and connections sends, as SQL."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from lineage_emitters.capture.postgres.texts import COMMIT, Control, Verb
from lineage_emitters.capture.quoting import quoted_name

Text = Callable[..., tuple[Any, Any]]  # From a method's arguments to its query and its parameters.

PREPARED = 5  # A connection's `status` after `tpc_prepare`.
_ROLL_BACK = ("rollback", "reset", "set_isolation_level", "set_client_encoding")


def _quoted(name: object) -> str:
    return quoted_name(str(name))


def _callproc(procname: object, vars: Any = None, /) -> tuple[str, Any]:
    if isinstance(vars, Mapping):
        listed, vars = [f"{_quoted(name)} := %s" for name in vars], list(vars.values())
    else:
        listed = ["%s"] * (0 if vars is None else len(vars))
    return f"SELECT * FROM {procname}({', '.join(listed)})", vars


def _copy(table: object, columns: Any, direction: str) -> tuple[str, None]:
    if columns is not None and not hasattr(columns, "__len__"):  # Reading an iterator would use it up.
        return f"COPY {_quoted(table)} (%s) {direction}", None
    listed = f" ({', '.join(map(_quoted, columns))})" if columns is not None and len(columns) else ""
    return f"COPY {_quoted(table)}{listed} {direction}", None


def _two_phase(verb: Verb) -> Callable[..., Control]:
    def control(native: Any, xid: object = None, *_: object) -> Control:
        if xid is None and native.status != PREPARED:
            return Control(verb)
        return Control(Verb[f"{verb.name}_PREPARED"], "its own" if xid is None else str(xid))

    return control


def query(query: Any, vars: Any = None) -> tuple[Any, Any]:
    return query, vars


def _copy_expert(sql: Any, file: Any, size: Any = None) -> tuple[Any, None]:
    return sql, None


def _copy_from(
    file: Any, table: Any, sep: Any = None, null: Any = None, size: Any = None, columns: Any = None
) -> tuple[str, None]:
    return _copy(table, columns, "FROM STDIN")


def _copy_to(
    file: Any, table: Any, sep: Any = None, null: Any = None, columns: Any = None
) -> tuple[str, None]:
    return _copy(table, columns, "TO STDOUT")


TEXTS: dict[str, Text] = {
    "executemany": lambda query, vars_list: (query, True),
    "callproc": _callproc,
    "copy_expert": _copy_expert,
    "copy_from": _copy_from,
    "copy_to": _copy_to,
}
_ROLLBACK = Control(Verb.ROLLBACK)
ENDINGS: dict[str, Callable[..., Control]] = {
    "commit": lambda *_: COMMIT,
    **dict.fromkeys(_ROLL_BACK, lambda *_: _ROLLBACK),
    "tpc_prepare": lambda *_: Control(Verb.PREPARE, "its own"),
    "tpc_commit": _two_phase(Verb.COMMIT),
    "tpc_rollback": _two_phase(Verb.ROLLBACK),
}
