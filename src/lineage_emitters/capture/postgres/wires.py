"""Our own non-blocking connection, through whichever driver the user's is on."""

from __future__ import annotations

import select
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import ModuleType
from typing import Any

from lineage_emitters.capture.postgres.side import Refused, Waits


def psycopg2_options(native: Any) -> dict[str, str]:
    """libpq's, for another connection to the same server."""
    info = native.info
    options = {**info.dsn_parameters, "host": info.host, "port": str(info.port), "dbname": info.dbname}
    options |= {"password": info.password} if info.password else {}
    return _for_one_host(options)


def psycopg_options(pgconn: Any) -> dict[str, str]:
    """The same for psycopg 3."""
    options = {each.keyword.decode(): each.val.decode() for each in pgconn.info if each.val}
    for name, value in (("host", pgconn.host), ("port", pgconn.port), ("dbname", pgconn.db)):
        options[name] = value.decode()
    return _for_one_host(options)


def _for_one_host(options: dict[str, str]) -> dict[str, str]:
    """`host` is now the one that answered, and libpq refuses a list of addresses beside it."""
    if "," in options.get("hostaddr", ""):
        del options["hostaddr"]
    return options


class Psycopg2Wire:
    def __init__(self, module: ModuleType, execute: Callable[..., Any], close: Callable[..., Any]) -> None:
        """`execute` and `close` are the driver's own, which we do not watch."""
        self._module, self._execute, self._close = module, execute, close
        self._native: Any = None

    def connect(self, options: Mapping[str, str]) -> Waits[None]:
        extensions = self._module.extensions
        try:
            self._native = extensions.connection(extensions.make_dsn(**options), async_=True)
            yield from self._wait()
        except self._module.Error:
            raise ConnectionError from None

    def query(self, sql: str) -> Waits[str | bytes | None]:
        extensions = self._module.extensions
        try:
            cursor = extensions.cursor(self._native)
            extensions.register_type(extensions.UNICODE, cursor)
            self._execute(cursor, sql)
            yield from self._wait()
        except self._module.Error as error:
            is_refusal = error.pgcode and not self._native.closed
            raise (Refused(error.pgcode) if is_refusal else ConnectionError()) from None
        row = cursor.fetchone()
        return row[0] if row else None

    def fileno(self) -> int:
        return -1 if self._native is None or self._native.closed else int(self._native.fileno())

    def close(self) -> None:
        if self._native is not None:
            self._close(self._native)

    def _wait(self) -> Waits[None]:
        extensions = self._module.extensions
        while (state := self._native.poll()) != extensions.POLL_OK:
            yield select.POLLIN if state == extensions.POLL_READ else select.POLLOUT


class PsycopgWire:
    def __init__(self, module: ModuleType) -> None:
        self._module = module
        self._pgconn: Any = None

    def connect(self, options: Mapping[str, str]) -> Waits[None]:
        pq = self._module.pq
        try:
            self._pgconn = pq.PGconn.connect_start(self._module.conninfo.make_conninfo(**options).encode())
            state = pq.PollingStatus.WRITING
            while state != pq.PollingStatus.OK:
                if state == pq.PollingStatus.FAILED or self._pgconn.status == pq.ConnStatus.BAD:
                    raise ConnectionError
                yield select.POLLIN if state == pq.PollingStatus.READING else select.POLLOUT
                state = self._pgconn.connect_poll()
            self._pgconn.nonblocking = 1
        except self._module.Error:
            raise ConnectionError from None

    def query(self, sql: str) -> Waits[str | bytes | None]:
        pgconn, last = self._pgconn, None
        try:
            pgconn.send_query(sql.encode(errors="replace"))
            while pgconn.flush():
                yield select.POLLOUT
            while True:
                while pgconn.is_busy():
                    yield select.POLLIN
                    pgconn.consume_input()
                if (result := pgconn.get_result()) is None:
                    break
                last = result
        except self._module.Error:
            raise ConnectionError from None
        if last is None or pgconn.status == self._module.pq.ConnStatus.BAD:
            raise ConnectionError
        if last.status != self._module.pq.ExecStatus.TUPLES_OK:
            raise Refused((last.error_field(self._module.pq.DiagnosticField.SQLSTATE) or b"").decode())
        return last.get_value(0, 0) if last.ntuples else None

    def fileno(self) -> int:
        with suppress(self._module.Error):
            return int(self._pgconn.socket)
        return -1

    def close(self) -> None:
        if self._pgconn is not None:
            self._pgconn.finish()
