"""Puts our watchers on the connector's classes. Versions 3 and 4 share their code; 5 is another program."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from lineage_emitters.capture import recording
from lineage_emitters.capture.imports import when_imported
from lineage_emitters.capture.recording import Recording
from lineage_emitters.capture.snowflake import texts
from lineage_emitters.capture.snowflake.calls import Call, waiting
from lineage_emitters.capture.snowflake.connection import Connection
from lineage_emitters.capture.snowflake.logins import Login, login_of
from lineage_emitters.capture.snowflake.side import inside
from lineage_emitters.guard import shielded
from lineage_emitters.model import GapKind

_STEP = "trace a Snowflake statement"
_TEXT = ("command", "operation")
_VALUES = ("params", "parameters")
# Every way to ask after a statement goes through one of these.
_STATUS = ("_get_query_status", "_get_query_status_with_response")

Method = Callable[..., Any]

_logins: WeakKeyDictionary[Any, Login] = WeakKeyDictionary()
_connections: WeakKeyDictionary[Any, Connection] = WeakKeyDictionary()
_followed: WeakSet[Any] = WeakSet()  # The connections of which we have seen every statement.


def install(connector: ModuleType) -> None:
    """Commits, `with`, `execute_string`, `callproc` and `write_pandas` all go through these methods."""
    connection, cursor = connector.SnowflakeConnection, connector.cursor.SnowflakeCursor
    for name in ("execute", "executemany", "execute_async"):
        _wrap(cursor, name, functools.partial(_executing, name))
    _wrap(connection, "__init__", functools.partial(_connecting, connection))
    _wrap(connection, "close", _closing)
    for name in _STATUS:
        if hasattr(connection, name):
            _wrap(connection, name, _asking)
    when_imported(f"{connector.__name__}.aio", _install_unwatched)


def _wrap(kind: type, name: str, around: Method) -> None:
    """In the class that defines it, so that `DictCursor` is watched too."""
    owner = next(each for each in kind.__mro__ if name in vars(each))
    original = vars(owner)[name]

    @functools.wraps(original)
    def wrapper(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return around(original, self, arguments, keywords)

    setattr(owner, name, wrapper)


def _connecting(kind: type, original: Method, native: Any, arguments: Any, keywords: dict[str, Any]) -> None:
    # The connector adds to the `session_parameters` that it is given.
    given = {name: dict(each) if type(each) is dict else each for name, each in keywords.items()}
    began = time.monotonic()
    original(native, *arguments, **keywords)
    if not getattr(inside, "call", False):
        with shielded("note a connection to Snowflake"):
            given.update(zip(("connection_name", "connections_file_path"), arguments, strict=False))
            _logins[native] = login_of(native, kind, given, time.monotonic() - began)
            _followed.add(native)


def _closing(original: Method, native: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
    try:
        return original(native, *arguments, **keywords)
    finally:
        with shielded(_STEP):
            _logins.pop(native, None)
            if connection := _connections.pop(native, None):
                with connection.lock:
                    connection.transaction.close()


def _asking(original: Method, native: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
    answer = original(native, *arguments, **keywords)
    for active in recording.open_ones():
        with shielded(_STEP, active.gaps):
            waiting(active).hear(arguments[0] if arguments else keywords["sf_qid"], answer[0].name)
    return answer


def _executing(method: str, original: Method, cursor: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
    active, call = recording.current(), None
    if getattr(inside, "call", False) or active is None:
        with shielded(_STEP):
            _pass_over(cursor, arguments, is_nested=getattr(inside, "call", False))
        return original(cursor, *arguments, **keywords)
    inside.call = True
    try:
        with shielded(_STEP, active.gaps):
            call = _prepared(active, method, cursor, arguments, keywords)
        try:
            result = original(cursor, *arguments, **keywords)
        except BaseException as error:
            if call:
                with shielded(_STEP, active.gaps), call.connection.lock:
                    call.raised(error)
            raise
        if call:
            with shielded(_STEP, active.gaps), call.connection.lock:
                call.returned()
        return result
    finally:
        inside.call = False


def _pass_over(cursor: Any, arguments: Any, *, is_nested: bool) -> None:
    if (native := cursor.connection) is None:
        return
    if not is_nested:
        _followed.discard(native)
    elif (connection := _connections.get(native)) and arguments and isinstance(arguments[0], str):
        # For many rows, `executemany` makes a stage, and that is DDL.
        makes_stage = "stage" in arguments[0][:100] and texts.kind_of(arguments[0]) is texts.Kind.DDL
        connection.transaction.may_have_ended |= makes_stage and connection.transaction.is_open


def _prepared(
    active: Recording, method: str, cursor: Any, arguments: Any, keywords: dict[str, Any]
) -> Call | None:
    sql, values = (
        arguments[position]
        if position < len(arguments)
        else next(filter(None, map(keywords.get, names)), None)
        for position, names in enumerate((_TEXT, _VALUES))
    )
    if not isinstance(sql, str) or keywords.get("_describe_only") or cursor.is_closed():
        return None
    if (native := cursor.connection).is_closed():
        return None
    connection = _connections.get(native) or _connections.setdefault(
        native, Connection(native, _logins.get(native), active)
    )
    with connection.lock:
        connection.work_for(active, was_unseen=native not in _followed)
        _followed.add(native)
        return Call(connection, cursor, method, sql, values, keywords)


def _install_unwatched(aio: ModuleType) -> None:
    def note(original: Method, native: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
        if active := recording.current():
            active.miss(GapKind.UNOBSERVED, "SQL on Snowflake's asyncio connections is not seen", rows=True)
        return original(native, *arguments, **keywords)

    if kind := getattr(aio, "SnowflakeConnection", None) or getattr(aio, "Connection", None):
        _wrap(kind, "cursor", note)
