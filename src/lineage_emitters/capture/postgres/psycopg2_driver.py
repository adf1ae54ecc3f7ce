"""Puts our watchers on psycopg2's own classes, so that every connection, cursor and subclass has them."""

from __future__ import annotations

import ctypes
import functools
import gc
import sys
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

from lineage_emitters.capture import recording
from lineage_emitters.capture.imports import when_imported
from lineage_emitters.capture.postgres import psycopg2_methods, registry, side, values
from lineage_emitters.capture.postgres.connection import (
    IDLE,
    IN_TRANSACTION,
    LOST,
    STEP,
    Address,
    Connection,
    Failure,
)
from lineage_emitters.capture.postgres.plans import Plans
from lineage_emitters.capture.postgres.texts import Control
from lineage_emitters.capture.postgres.wires import Psycopg2Wire, psycopg2_options
from lineage_emitters.capture.recording import Recording
from lineage_emitters.guard import shielded
from lineage_emitters.model import GapKind

Function = Callable[..., Any]


_note_change = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyType_Modified", ctypes.pythonapi))
_batching: set[int] = set()  # The cursors for which `execute_values` or `execute_batch` is making a text.


class _Driver:
    def __init__(self, module: ModuleType) -> None:
        self.module = module
        self.extensions = module.extensions
        self.execute = self.extensions.cursor.execute
        self.close = self.extensions.connection.close
        self._of_client = (module.ProgrammingError, module.InterfaceError, module.DataError)

    def connection(self, native: Any, active: Recording, is_new: bool) -> Connection:
        info, options = native.info, psycopg2_options(native)
        address = Address(
            info.backend_pid, lambda: Psycopg2Wire(self.module, self.execute, self.close), lambda: options
        )
        return Connection(address, active, _status(native), is_new=is_new)

    def follow(self, native: Any) -> Connection | None:
        if native is None or native.closed:
            return None
        connection = registry.follow(native, self.connection)
        if connection and native.async_:
            message = "SQL on an asynchronous connection of psycopg2 is not traced"
            connection.recording.miss(GapKind.UNOBSERVED, message, rows=True)
            return None
        return connection

    def statement(
        self, original: Function, text: psycopg2_methods.Text, *, is_batch: bool = False
    ) -> Function:
        def wrapper(cursor: Any, /, *arguments: Any, **keywords: Any) -> Any:
            native, is_batched = cursor.connection, id(cursor) in _batching
            _batching.discard(id(cursor))
            if (connection := self.follow(native)) is None:
                return original(cursor, *arguments, **keywords)
            with connection.lock:
                try:
                    query, parameters = text(*arguments, **keywords)
                except TypeError:  # The driver has its own words for a wrong call.
                    return original(cursor, *arguments, **keywords)
                if connection.names.is_unsure and not cursor.closed:
                    self._ask_settings(native, connection)
                plans, sent = self._plans(connection, cursor, query, parameters, is_batched)
                try:
                    result = original(cursor, *arguments, **keywords)
                except BaseException as error:
                    self._failed(connection, native, plans, error, is_batch=is_batch)
                    raise
                rows = cursor.rowcount if cursor.rowcount >= 0 else None
                if is_batch:
                    connection.succeeded(plans, [*[None] * (len(plans) - 1), rows], _status(native))
                else:
                    connection.ran(
                        plans, rows, _status(native), (query, sent) if type(query) is str else None
                    )
                return result

        return wrapper

    def execute_in_loops(self, original: Function) -> Function:
        """`statement`, with the shortest way for a loop."""
        in_full, entries = self.statement(original, psycopg2_methods.query), registry.entries

        def wrapper(cursor: Any, /, *arguments: Any, **keywords: Any) -> Any:
            native = cursor.connection
            connection: Any = (entry := entries.get(id(native))) and entry.connection
            loops = connection.loops if connection and arguments else ()
            for loop in loops:
                if loop.takes(arguments[0]):
                    break
            else:
                return in_full(cursor, *arguments, **keywords)
            with connection.lock:
                try:
                    result = original(cursor, *arguments, **keywords)
                except BaseException as error:
                    self._failed(connection, native, loop.plans, error)
                    raise
                rows, status = cursor.rowcount, native.get_transaction_status()
                if connection.loops is not loops or not loop.counted(rows, status):
                    connection.ran(loop.plans, rows if rows >= 0 else None, status)
                return result

        return wrapper

    def ending(self, original: Function, control: Callable[..., Control]) -> Function:
        def wrapper(native: Any, /, *arguments: Any, **keywords: Any) -> Any:
            if (connection := self.follow(native)) is None:
                return original(native, *arguments, **keywords)
            with connection.lock:
                wanted, before = control(native, *arguments, *keywords.values()), _status(native)
                try:
                    result = original(native, *arguments, **keywords)
                except BaseException as error:
                    if _status(native) != before or before == IDLE:
                        self._failed(connection, native, connection.plan_control(wanted, before) or (), error)
                    raise
                # After a BEGIN of the user's own under autocommit, these methods do nothing.
                if (status := _status(native)) == IDLE and (before != IDLE or wanted.name):
                    connection.succeeded(connection.plan_control(wanted, before) or (), (), status)
                if original.__name__ == "reset":
                    connection.plan("DISCARD ALL", values.SENT[False][False], None, status)
                    connection.succeeded((), (), status)
                return result

        return wrapper

    def _plans(
        self, connection: Connection, cursor: Any, query: Any, parameters: Any, inlined: bool
    ) -> tuple[Plans, values.Sent]:
        inlined = inlined or connection.recording.may_inline_values
        if type(query) is not str:
            given, query = query, None
            with shielded(STEP, connection.recording.gaps):
                inlined = inlined or (hasattr(given, "as_string") and values.has_literal(given))
                query = self._decoded(given, cursor)
            if query is None:
                return (), values.SENT[False][False]
        sent = values.SENT[parameters is not None][inlined]
        return connection.plan(query, sent, parameters, _status(cursor.connection)), sent

    def _decoded(self, query: Any, cursor: Any) -> str | None:
        if isinstance(query, bytes):
            return query.decode(self.extensions.encodings.get(cursor.connection.encoding, "utf-8"), "replace")
        if hasattr(query, "as_string"):
            with suppress(self.module.Error, TypeError, ValueError):  # The driver will raise it again.
                return str(query.as_string(cursor))
        return str.__str__(query) if isinstance(query, str) else None

    def _failed(
        self,
        connection: Connection,
        native: Any,
        plans: Plans,
        error: BaseException,
        *,
        is_batch: bool = False,
    ) -> None:
        failure, status = Failure.of(error, getattr(error, "pgcode", None), self._of_client), _status(native)
        connection.in_block = connection.in_block or not native.autocommit  # It sent BEGIN itself.
        if is_batch and status in (IDLE, IN_TRANSACTION):
            failure = Failure.PARTIAL
        connection.failed(plans, failure, status)

    def _ask_settings(self, native: Any, connection: Connection) -> None:
        """SHOW takes no lock and no snapshot. If it fails, so would the user's statement."""
        status = _status(native)
        if (
            status not in (IDLE, IN_TRANSACTION)
            or native.status == psycopg2_methods.PREPARED
            or not connection.wants_settings()
        ):
            return
        cursor, found = self.extensions.cursor(native), {}
        self.extensions.register_type(self.extensions.UNICODE, cursor)
        for name in ("search_path", "role"):
            self.execute(cursor, f"SHOW {name}")
            found[name] = cursor.fetchone()[0]
        connection.names.learn(found, is_idle=status == IDLE)


def install(module: ModuleType) -> None:
    driver = _Driver(module)
    cursor, connection = driver.extensions.cursor, driver.extensions.connection
    _replace(cursor, "execute", driver.execute_in_loops)
    for name, text in psycopg2_methods.TEXTS.items():
        _replace(cursor, name, functools.partial(driver.statement, text=text, is_batch=name == "executemany"))
    for name, control in psycopg2_methods.ENDINGS.items():
        _replace(connection, name, functools.partial(driver.ending, control=control))
    _replace(cursor, "mogrify", _mogrify)
    _replace(connection, "close", _close)
    _replace(connection, "lobject", _lobject)
    vars(module)["_connect"] = _connect(module._connect)
    when_imported("psycopg2.sql", _watch_literals)


def _watch_literals(sql: ModuleType) -> None:
    sql.Literal.as_string = values.noticing(sql.Literal.as_string)


def _replace(owner: type, name: str, wrap: Callable[[Function], Function]) -> None:
    """The classes are written in C and refuse `setattr`. Subclasses would miss connections that exist."""
    original = getattr(owner, name)
    (attributes,) = gc.get_referents(vars(owner))
    attributes[name] = functools.wraps(original)(wrap(original))
    _note_change(owner)


def _status(native: Any) -> int:
    return LOST if native.closed else int(native.get_transaction_status())


def _connect(original: Function) -> Function:
    @functools.wraps(original)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        with shielded(STEP):
            side.give_way()
        native = original(*arguments, **keywords)
        # A factory may have run SQL already, or return an object of its own.
        with suppress(TypeError):
            registry.opened(native)
        return native

    return wrapper


def _close(original: Function) -> Function:
    def wrapper(native: Any, /, *arguments: Any, **keywords: Any) -> Any:
        result = original(native, *arguments, **keywords)
        registry.closed(native)
        return result

    return wrapper


def _lobject(original: Function) -> Function:
    def wrapper(native: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if active := recording.current():
            active.miss(GapKind.UNSUPPORTED, "large objects are not traced")
        return original(native, *arguments, **keywords)

    return wrapper


def _mogrify(original: Function) -> Function:
    def wrapper(cursor: Any, /, *arguments: Any, **keywords: Any) -> Any:
        caller = sys._getframe(1)
        if caller.f_globals.get("__name__") == "psycopg2.extras":
            _batching.add(id(cursor))
        else:
            values.mogrified()
        return original(cursor, *arguments, **keywords)

    return wrapper
