"""Our own connection to a database. It never waits long, and gives way to the user's connections."""

from __future__ import annotations

import json
import os
import select
import socket
import threading
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import closing, suppress
from typing import Any, Protocol, TypeVar

MAX_WAIT_SECONDS = 2.0  # For one answer, connecting included.
MAX_TOTAL_SECONDS = 30.0  # For all the answers from one database in one run.
MAX_GOODBYE_SECONDS = 0.1

# Local, since a pooler may hand the server's session to somebody else next.
_PREAMBLE = "SET LOCAL lock_timeout = 20; SET LOCAL statement_timeout = 2000;"
_OWN_OPTIONS = {"application_name": "lineage-emitters", "client_encoding": "UTF8"}

Result = TypeVar("Result")
Waits = Generator[int, None, Result]  # Yields POLLIN or POLLOUT whenever it needs the socket.


class Refused(Exception):
    """The server answered with an error. The argument is its SQLSTATE."""


class Unreachable(Exception):
    """The reason holds nothing that the driver said, since that can quote the connection's settings."""


class Wire(Protocol):
    """A driver's non-blocking connection. It raises `Refused` or `ConnectionError`."""

    def connect(self, options: Mapping[str, str]) -> Waits[None]: ...

    def query(self, sql: str) -> Waits[str | bytes | None]:
        """The one value of the last result."""

    def fileno(self) -> int: ...

    def close(self) -> None: ...


_open: set[Side] = set()
os.register_at_fork(after_in_child=_open.clear)


def give_way() -> None:
    """Close all of ours: one may hold the last free slot, or be in a database that is to be dropped."""
    for side in _open.copy():
        if side.gives_way:
            side.close()


def literal(text: str) -> str:
    return "E'" + text.replace("\\", "\\\\").replace("'", "''").replace("\0", "") + "'"


class Side:
    def __init__(
        self, new_wire: Callable[[], Wire], options: Mapping[str, str], *, gives_way: bool = True
    ) -> None:
        self.gives_way = gives_way
        self._new_wire = new_wire
        self._options = {**options, **_OWN_OPTIONS}
        self._options.pop("replication", None)
        self._wire: Wire | None = None
        self._lock = threading.RLock()
        self._is_busy = False
        self._left = MAX_TOTAL_SECONDS
        self._why_not: str | None = None

    def ask(self, sql: str) -> Any:
        """The answer to a query for one JSON value. After one `Unreachable`, it does not try again."""
        with self._lock:
            if self._is_busy:  # A signal handler or a finaliser has broken into our own question.
                with closing(Side(self._new_wire, self._options)) as spare:
                    return spare.ask(sql)
            began = time.monotonic()
            try:
                self._is_busy = True
                if self._why_not is None:
                    return json.loads(self._answer(_PREAMBLE + sql, began + MAX_WAIT_SECONDS) or "null")
            except TimeoutError:
                self._why_not = f"it did not answer within {MAX_WAIT_SECONDS:g} s"
            except ConnectionError:
                self._why_not = "a second connection to it was refused"
            finally:
                self._is_busy = False
                self._left -= time.monotonic() - began
                if self._left < 0:
                    self._why_not = f"its answers have taken more than {MAX_TOTAL_SECONDS:g} s"
            raise Unreachable(self._why_not)

    def ask_at_length(self, sql: str, seconds: float) -> Any:
        """The same with limits of the caller's own, for a side that is not shared."""
        try:
            return json.loads(self._answer(sql, time.monotonic() + seconds) or "null")
        except TimeoutError:
            raise Unreachable("Postgres did not answer in time") from None
        except ConnectionError:
            raise Unreachable("a second connection to Postgres was refused, or lost") from None

    def spare(self) -> Side:
        """Another with the same settings. It does not give way, so close it soon."""
        return Side(self._new_wire, self._options, gives_way=False)

    def close(self, *, wait: bool = True) -> None:
        """The next question opens it again."""
        if self in _open and self._lock.acquire(timeout=MAX_WAIT_SECONDS if wait else 0):
            try:
                if not self._is_busy:
                    self._hang_up(MAX_GOODBYE_SECONDS if wait else 0)
            finally:
                self._lock.release()

    def _answer(self, sql: str, deadline: float) -> str | bytes | None:
        if self._wire:
            with suppress(ConnectionError):  # The server may have ended it while it was idle.
                return self._run(self._wire, self._wire.query(sql), deadline)
        wire = self._wire = self._new_wire()
        _open.add(self)
        self._run(wire, wire.connect(self._options), deadline)
        return self._run(wire, wire.query(sql), deadline)

    def _run(self, wire: Wire, waits: Waits[Result], deadline: float) -> Result:
        try:
            while True:
                event = next(waits)
                if not _is_ready(wire.fileno(), event, deadline - time.monotonic()):
                    raise TimeoutError
        except StopIteration as stop:
            result: Result = stop.value
            return result
        except Refused:
            raise
        except BaseException:
            self._hang_up(0)
            raise

    def _hang_up(self, patience: float) -> None:
        wire, self._wire = self._wire, None
        _open.discard(self)
        if wire is None:
            return
        # The server closes its end last of all, so only then is the slot free.
        with suppress(OSError):
            if patience:
                with socket.socket(fileno=os.dup(wire.fileno())) as kept:
                    wire.close()
                    deadline = time.monotonic() + patience
                    while _is_ready(kept.fileno(), select.POLLIN, deadline - time.monotonic()):
                        if not kept.recv(4096):
                            break
        wire.close()


def _is_ready(descriptor: int, event: int, seconds: float) -> bool:
    poll = select.poll()
    poll.register(descriptor, event)
    return seconds > 0 and bool(poll.poll(seconds * 1000))
