"""Puts our watchers on DuckDB's connections, relations and module-level functions, once a process."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any

import attrs

from lineage_emitters.capture import recording
from lineage_emitters.capture.duckdb.calls import STEP, Call, Driver
from lineage_emitters.capture.duckdb.connection import is_query
from lineage_emitters.capture.frames import call_from
from lineage_emitters.capture.profiling import duckdb_files
from lineage_emitters.guard import shielded
from lineage_emitters.model import GapKind
from lineage_emitters.sql.text import quoted

_LAZY = ("sql", "query", "from_query")
_WITHOUT_SQL = ("cursor", "duplicate", "register", "unregister")


@attrs.frozen
class Invocation:
    """A call as the user made it."""

    function: Callable[..., Any]
    receiver: tuple[Any, ...]  # `self`, or nothing for a module-level function.
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    frame: FrameType

    def argument(self, position: int, *names: str) -> Any:
        if position < len(self.arguments):
            return self.arguments[position]
        return next((self.keywords[name] for name in names if name in self.keywords), None)

    def run(self) -> Any:
        return call_from(self.frame, self.function, (*self.receiver, *self.arguments), self.keywords)

    def run_with(self, query: Any) -> Any:
        if self.arguments:
            return attrs.evolve(self, arguments=(query, *self.arguments[1:])).run()
        return attrs.evolve(
            self, keywords={**self.keywords, "query": query} if query is not None else self.keywords
        ).run()


Handler = Callable[[Call, Invocation], Any]


def install(duckdb: ModuleType) -> None:
    """While nothing records, calls only pass through."""
    driver = Driver(duckdb)
    default: list[Any] = []  # Held, or DuckDB would hand out a new object, without our state, each time.

    def of_module(invocation: Invocation) -> Any:
        if (given := invocation.keywords.get("connection")) is not None:
            return given
        default[:] = [
            duckdb.default_connection() if callable(duckdb.default_connection) else duckdb.default_connection
        ]
        return default[0]

    for name, handler in _CONNECTION_HANDLERS.items():
        _wrap(driver, duckdb.DuckDBPyConnection, name, handler, lambda invocation: invocation.receiver[0])
        _wrap(driver, duckdb, name, handler, of_module)
    for name, handler in _RELATION_HANDLERS.items():
        _wrap(driver, duckdb.DuckDBPyRelation, name, handler, _connection_of_relation)
    for name in ("insert", "update", "query"):
        _wrap(driver, duckdb.DuckDBPyRelation, name, lambda _, invocation: invocation.run(), lambda _: None)
    vars(duckdb)["connect"] = _connect(driver, duckdb.connect)


def _connect(driver: Driver, original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def connect(*arguments: Any, **keywords: Any) -> Any:
        duckdb_files.give_way()
        native = original(*arguments, **keywords)
        if active := recording.current():
            with shielded(STEP, active.gaps):
                is_default = str(arguments[0] if arguments else keywords.get("database")) == ":default:"
                driver.connection(native, active, is_new=not is_default)
        return native

    connect.__module__, connect.__qualname__ = "duckdb", "connect"
    return connect


def _wrap(
    driver: Driver, owner: Any, name: str, handler: Handler, connection_of: Callable[[Invocation], Any]
) -> None:
    if not hasattr(owner, name):
        return
    function, receivers = getattr(owner, name), 0 if isinstance(owner, ModuleType) else 1

    @functools.wraps(function)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        invocation = Invocation(
            function, arguments[:receivers], arguments[receivers:], keywords, sys._getframe(1)
        )
        active = recording.current()
        if active is None or getattr(driver.inside, "call", False):
            return invocation.run()
        driver.inside.call = True
        try:
            call = None
            with shielded(STEP, active.gaps):
                if (native := connection_of(invocation)) is not None:
                    call = Call(driver, native, active)
                    if call.connection.is_unsure and name not in _WITHOUT_SQL:
                        query = invocation.argument(0, "query") if name in _LAZY else None
                        call.get_ready(is_execute=name.startswith("execute"), query=query)
                elif name != "query" or not is_query(invocation.argument(1, "sql_query")):
                    _unseen(active, f"a relation's {name}()")
            return handler(call, invocation) if call else invocation.run()
        finally:
            driver.inside.call = False

    if isinstance(owner, ModuleType):  # Pickle finds a function again by these, as it did the original.
        wrapper.__module__, wrapper.__qualname__ = owner.__name__, name
    setattr(owner, name, wrapper)


def _connection_of_relation(invocation: Invocation) -> Any:
    return getattr(invocation.receiver[0], "_con", None)  # DuckDB 1 does not tell.


def _unseen(active: recording.Recording, what: str) -> None:
    active.version += 1
    active.miss(GapKind.UNSUPPORTED, f"what is written through DuckDB by {what} is not traced", rows=True)


def _script(count: Callable[[Call, Any], int | None]) -> Handler:
    def handle(call: Call, invocation: Invocation) -> Any:
        return call.script(
            invocation.argument(0, "query"),
            invocation.argument(1, "parameters", "params"),
            invocation.run_with,
            lambda execute, *arguments: call_from(invocation.frame, execute, arguments, {}),
            functools.partial(count, call),
        )

    return handle


def _executemany(call: Call, invocation: Invocation) -> Any:
    return call.batch(invocation.argument(0, "query"), invocation.argument(1, "parameters"), invocation.run)


def _as_sql(write: Callable[[Invocation], str], count: Callable[[Invocation], int] | None = None) -> Handler:
    """For a method that does what some statement would."""

    def handle(call: Call, invocation: Invocation) -> Any:
        sql = ""
        with call.shield():
            sql = write(invocation)
        return call.statement(sql, invocation.run, (lambda _: count(invocation)) if count else None)

    return handle


def _then(note: Callable[[Call, Invocation, Any], None]) -> Handler:
    def handle(call: Call, invocation: Invocation) -> Any:
        result = invocation.run()
        with call.shield():
            note(call, invocation, result)
        return result

    return handle


def _with_query(template: str, *names: str) -> Handler:
    return _as_sql(lambda each: template.format(each.argument(0, *names), each.receiver[0].sql_query()))


def _copy(form: str) -> Handler:
    def write(invocation: Invocation) -> str:
        given = invocation.keywords
        options = [f"FORMAT {form}"]
        options += [
            name
            for name in ("partition_by", "per_thread_output", "file_size_bytes", "append")
            if given.get(name)
        ]
        options += [f"DELIMITER {quoted(given['sep'])}"] if given.get("sep") else []
        options += ["HEADER false"] if given.get("header") is False else []
        file = quoted(os.fsdecode(invocation.argument(0, "file_name")))
        return f"COPY ({invocation.receiver[0].sql_query()}) TO {file} ({', '.join(options)})"

    return _as_sql(write)


def _untraced(what: str) -> Handler:
    return _then(lambda call, _invocation, _result: _unseen(call.connection.recording, what))


def _registering(*, present: bool) -> Handler:
    return _then(lambda call, each, _: call.connection.shadow(each.argument(0, "view_name"), present=present))


_CONNECTION_HANDLERS: dict[str, Handler] = {
    "execute": _script(Call.count_of_execute),
    "executemany": _executemany,
    **dict.fromkeys(_LAZY, _script(Call.count_of_sql)),
    "begin": _as_sql(lambda _: "BEGIN"),
    "commit": _as_sql(lambda _: "COMMIT"),
    "rollback": _as_sql(lambda _: "ROLLBACK"),
    "append": _as_sql(
        lambda each: f"INSERT INTO {each.argument(0, 'table_name')} VALUES (?)",
        lambda each: len(each.argument(1, "df")),
    ),
    **dict.fromkeys(("cursor", "duplicate"), _then(lambda call, _, cursor: call.share_instance(cursor))),
    "register": _registering(present=True),
    "unregister": _registering(present=False),
    **dict.fromkeys(("appender", "query_appender"), _untraced("an appender")),
}
_RELATION_HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("create", "to_table"), _with_query("CREATE TABLE {} AS {}", "table_name")),
    **dict.fromkeys(("create_view", "to_view"), _with_query("CREATE OR REPLACE VIEW {} AS {}", "view_name")),
    "insert_into": _with_query("INSERT INTO {} {}", "table_name"),
    **dict.fromkeys(("to_parquet", "write_parquet"), _copy("parquet")),
    **dict.fromkeys(("to_csv", "write_csv"), _copy("csv")),
}
