"""Puts our watchers on psycopg 3, at the generators that its synchronous and asynchronous classes share."""

from __future__ import annotations

import functools
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from types import ModuleType
from typing import Any

from lineage_emitters.capture.postgres import registry, side, values
from lineage_emitters.capture.postgres.connection import STEP, Failure
from lineage_emitters.capture.postgres.loops import Loop
from lineage_emitters.capture.postgres.psycopg_connection import Flights, Steps
from lineage_emitters.guard import shielded

Function = Callable[..., Any]


def install(module: ModuleType) -> None:
    """Raises AttributeError, and changes nothing, if this version lacks a method that we need."""
    connection, cursor = module.Connection.__mro__[1], module.Cursor.__mro__[1]
    pipeline = module.Pipeline.__mro__[1]
    server = next(each for each in module.ServerCursor.__mro__ if "_declare_gen" in vars(each))
    make = functools.partial(Flights.of, module)

    def follow(native: Any) -> Flights | None:
        return None if native._closed else registry.follow(native, make)

    hooks: list[tuple[type, str, Callable[[Function], Function]]] = [
        (cursor, "_execute_gen", functools.partial(_executing, follow)),
        (cursor, "_executemany_gen_pipeline", functools.partial(_batching, follow)),
        (cursor, "_executemany_gen_no_pipeline", functools.partial(_batching, follow)),
        (cursor, "_maybe_prepare_gen", _sending),
        (cursor, "_check_results", _checking),
        (cursor, "_start_copy_gen", functools.partial(_starting, follow, is_whole=False)),
        (cursor, "_stream_send_gen", functools.partial(_starting, follow, is_whole=False)),
        (cursor, "_stream_fetchone_gen", _streaming),
        (server, "_declare_gen", functools.partial(_starting, follow, is_whole=True)),
        (module.Cursor, "copy", _copying),
        (module.AsyncCursor, "copy", _copying_async),
        (module.ClientCursor.__mro__[1], "mogrify", _mogrify),
        (module.sql.Literal, "as_bytes", values.noticing),
        (connection, "__init__", _opening),
        (connection, "_exec_command", functools.partial(_commanding, follow)),
        (module.Connection, "close", _closing),
        (module.AsyncConnection, "close", _closing_async),
        (pipeline, "_enter_gen", functools.partial(_entering, follow)),
        (pipeline, "_process_results", _processing),
    ]
    wrappers = [
        functools.wraps(original := getattr(owner, name))(wrap(original)) for owner, name, wrap in hooks
    ]
    openers = [
        (each, each._get_connection_params.__func__) for each in (module.Connection, module.AsyncConnection)
    ]
    for (owner, name, _), wrapper in zip(hooks, wrappers, strict=True):
        setattr(owner, name, wrapper)
    for opener, function in openers:
        opener._get_connection_params = classmethod(_connecting(function))


Follow = Callable[[Any], Flights | None]


def _watched(flights: Flights, steps: Steps, *, is_whole: bool = False) -> Steps:
    try:
        result = yield from steps
    except GeneratorExit:  # This comes whenever it is collected. The next statement finds it unanswered.
        raise
    except BaseException as error:
        flights.raised(error)
        raise
    if is_whole:
        flights.landed(None)
    return result


def _executing(follow: Follow, original: Function) -> Function:
    entries = registry.entries

    def wrapper(cursor: Any, query: Any, parameters: Any = None, **keywords: Any) -> Any:
        native, steps = cursor._conn, original(cursor, query, parameters, **keywords)
        flights = (entry := entries.get(id(native))) and entry.connection
        if flights and not (native._pipeline or flights.looping):
            for loop in flights.loops:
                if loop.takes(query):
                    flights.looping = loop.plans
                    return _round(flights, loop, cursor, steps)
        if flights := follow(native):
            flights.announce(cursor, query, parameters)
        return steps

    return wrapper


def _round(flights: Flights, loop: Loop, cursor: Any, steps: Steps) -> Steps:
    try:
        yield from steps
    except GeneratorExit:
        raise
    except BaseException as error:
        flights.leave_loop()
        flights.raised(error)
        raise
    flights.looping = None
    rows, status = cursor._rowcount, cursor._pgconn.transaction_status
    if not flights.loops or not loop.counted(rows, status):
        flights.ran(loop.plans, rows if rows >= 0 else None, status)


def _batching(follow: Follow, original: Function) -> Function:
    def wrapper(cursor: Any, query: Any, parameters: Any = None, *arguments: Any, **keywords: Any) -> Any:
        if flights := follow(cursor._conn):
            flights.announce(cursor, query, True)
        return original(cursor, query, parameters, *arguments, **keywords)

    return wrapper


def _sending(original: Function) -> Function:
    """Once for each set of parameters. In a pipeline it only queues the statement."""

    entries = registry.entries

    def wrapper(cursor: Any, query: Any, **keywords: Any) -> Any:
        steps = original(cursor, query, **keywords)
        flights = (entry := entries.get(id(cursor._conn))) and entry.connection
        if not flights or flights.looping:
            return steps
        flights.send(cursor._conn)
        return _queued(flights, cursor._conn, steps) if cursor._conn._pipeline else _watched(flights, steps)

    return wrapper


def _queued(flights: Flights, native: Any, steps: Steps) -> Steps:
    result = yield from steps
    flights.queued(native._pipeline)
    return result


def _checking(original: Function) -> Function:
    entries = registry.entries

    def wrapper(cursor: Any, results: Any) -> Any:
        flights = (entry := entries.get(id(cursor._conn))) and entry.connection
        if flights and not flights.looping and not cursor._conn._pipeline:
            flights.answered(results, cursor._pgconn.transaction_status)
        return original(cursor, results)

    return wrapper


def _starting(follow: Follow, original: Function, *, is_whole: bool) -> Function:
    def wrapper(cursor: Any, query: Any, parameters: Any = None, *arguments: Any, **keywords: Any) -> Steps:
        native = cursor._conn
        steps = original(cursor, query, parameters, *arguments, **keywords)
        if native._pipeline or cursor.closed or (flights := follow(native)) is None:
            return (yield from steps)
        flights.announce(cursor, query, parameters)
        flights.send(native)
        return (yield from _watched(flights, flights.while_running(steps), is_whole=is_whole))

    return wrapper


def _streaming(original: Function) -> Function:
    def wrapper(cursor: Any, first: bool) -> Steps:
        try:
            result = yield from original(cursor, first)
        except Exception as error:
            if flights := registry.known(cursor._conn):
                flights.stream_raised(error, first)
            raise
        if result is None and (flights := registry.known(cursor._conn)):
            flights.landed(None)
        return result

    return wrapper


@contextmanager
def _copied(cursor: Any) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if flights := registry.known(cursor._conn):
            # An error in the block makes the driver cancel the COPY.
            is_lost = cursor._conn.closed or not isinstance(error, Exception)
            flights.crashed(Failure.UNKNOWN if is_lost else Failure.REFUSED)
        raise
    if flights := registry.known(cursor._conn):
        flights.landed(cursor.rowcount if cursor.rowcount >= 0 else None)


def _copying(original: Function) -> Function:
    @contextmanager
    def wrapper(cursor: Any, *arguments: Any, **keywords: Any) -> Iterator[Any]:
        with _copied(cursor), original(cursor, *arguments, **keywords) as copy:
            yield copy

    return wrapper


def _copying_async(original: Function) -> Function:
    @asynccontextmanager
    async def wrapper(cursor: Any, *arguments: Any, **keywords: Any) -> AsyncIterator[Any]:
        with _copied(cursor):
            async with original(cursor, *arguments, **keywords) as copy:
                yield copy

    return wrapper


def _commanding(follow: Follow, original: Function) -> Function:
    """The driver's own commands: BEGIN, COMMIT, savepoints, FETCH."""

    def wrapper(native: Any, command: Any, *arguments: Any, **keywords: Any) -> Any:
        steps = original(native, command, *arguments, **keywords)
        if (flights := follow(native)) is None or not flights.send_command(native, command):
            return steps
        return (
            _queued(flights, native, steps) if native._pipeline else _watched(flights, steps, is_whole=True)
        )

    return wrapper


def _entering(follow: Follow, original: Function) -> Function:
    def wrapper(pipeline: Any) -> Any:
        if not pipeline.level and (flights := follow(pipeline._conn)):
            flights.get_ready()
        return original(pipeline)

    return wrapper


def _processing(original: Function) -> Function:
    def wrapper(pipeline: Any, queued: Any, results: Any) -> Any:
        if flights := registry.known(pipeline._conn):
            flights.arrived(results)
        return original(pipeline, queued, results)

    return wrapper


def _mogrify(original: Function) -> Function:
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        values.mogrified()
        return original(*arguments, **keywords)

    return wrapper


def _connecting(original: Function) -> Function:
    @functools.wraps(original)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        with shielded(STEP):
            side.give_way()
        return original(*arguments, **keywords)

    return wrapper


def _opening(original: Function) -> Function:
    def wrapper(native: Any, *arguments: Any, **keywords: Any) -> None:
        original(native, *arguments, **keywords)
        registry.opened(native)

    return wrapper


def _closing(original: Function) -> Function:
    def wrapper(native: Any) -> None:
        original(native)
        if native.closed:  # A pool may have taken it back instead.
            registry.closed(native)

    return wrapper


def _closing_async(original: Function) -> Function:
    async def wrapper(native: Any) -> None:
        await original(native)
        if native.closed:
            registry.closed(native)

    return wrapper
