"""A session of our own, for what we ask of the catalog.

On the user's session, any question would change what LAST_QUERY_ID and RESULT_SCAN mean.
"""

from __future__ import annotations

import copy
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from lineage_emitters.capture.quoting import quoted_name
from lineage_emitters.capture.recording import Recording
from lineage_emitters.capture.snowflake.logins import Login
from lineage_emitters.guard import describe
from lineage_emitters.model import GapKind

MAX_WAIT_SECONDS = 5  # For the login, or for one answer.
MAX_TOTAL_SECONDS = 30
MAX_CLOSE_SECONDS = 1
MAX_ROWS = 10_000
MAX_ANSWERS = 10_000
TAG = "lineage-emitters"

_NO_SUCH_OBJECT = (2003, 2043)
# Unless it is 0, a login asks the metadata service of each cloud where it runs, which can take seconds.
_PROBES = "platform_detection_timeout_seconds"

Rows = list[dict[str, Any]]
Result = TypeVar("Result")

inside = threading.local()  # While its `call` is true, the connector's methods only pass through.


class Side:
    """One for each user and role of a run. It runs only DESCRIBE and SHOW, which need no warehouse."""

    def __init__(self, login: Login | None, role: str | None, recording: Recording) -> None:
        self._login, self._role, self._recording = login, role, recording
        self._native: Any = None
        self._answers: dict[str, Rows] = {}
        self._lock = threading.RLock()
        self._refusal: str | None = None
        self.version = recording.version  # Of the recording, when the answers were right.
        if login is None:
            self._refusal = "the connection was opened before we began to watch"
        elif not login.is_repeatable(is_unattended=recording.is_a_task):
            self._refusal = "a second login might need a person"

    @property
    def works(self) -> bool:
        return self._refusal is None

    def ask(self, sql: str) -> Rows | None:
        """No rows if there is no such object, and None if we cannot tell."""
        with self._lock:
            if self.version != self._recording.version:
                self.forget()
            if (rows := self._answers.get(sql)) is None and self.works:
                rows = self._fetch(sql)
                if rows is not None and len(self._answers) < MAX_ANSWERS:
                    self._answers[sql] = rows
            if rows is None and self._refusal:
                message = f"Snowflake's catalog is not read: {self._refusal}"
                self._recording.miss(GapKind.UNKNOWN_SCHEMA, message)
            return rows

    def forget(self, *questions: str) -> None:
        """These answers, or all."""
        with self._lock:
            self._answers = {k: each for k, each in self._answers.items() if questions and k not in questions}
            self.version = self._recording.version

    def close(self) -> None:
        self._refusal = self._refusal or "the run has ended"
        if self._native is not None:
            wait([_started(self._close)], MAX_CLOSE_SECONDS)

    def _close(self) -> None:
        native, self._native = self._native, None
        if native is not None:
            native.close(retry=False)

    def _fetch(self, sql: str) -> Rows | None:
        if self._native is None and (error := self._in_time(self._connect).exception()):
            self._refusal = self._refusal or f"a second login failed: {_described(error)}"
        if not self.works:
            return None
        answer = self._in_time(lambda: self._execute(sql))
        if (error := answer.exception()) is None:
            return answer.result()
        if getattr(error, "errno", None) in _NO_SUCH_OBJECT:
            return []
        if type(error).__name__ != "ProgrammingError":
            self._refusal = self._refusal or _described(error)
        return None

    def _in_time(self, work: Callable[[], Result]) -> Future[Result]:
        """Work that is too slow is left to itself, and nothing more is asked."""
        late: Future[Result] = Future()
        late.set_exception(TimeoutError())
        left = MAX_TOTAL_SECONDS - self._recording.spend("snowflake ms", 0) / 1000
        began = time.monotonic()
        done = wait([_started(work)], min(left, MAX_WAIT_SECONDS)).done if left > 0 else set()
        self._recording.spend("snowflake ms", round((time.monotonic() - began) * 1000))
        if not done:
            self._refusal = (
                f"it took more than {MAX_WAIT_SECONDS} s to answer, or {MAX_TOTAL_SECONDS} s in all"
            )
        return done.pop() if done else late

    def _connect(self) -> None:
        assert self._login is not None
        given = {name: each for name, each in self._login.arguments.items() if "keep_alive" not in name}
        config = copy.copy(given.get("config"))  # Version 5 takes it in place of all other arguments.
        settings = vars(config) if config else given
        parameters = {**(settings.get("session_parameters") or {}), "QUERY_TAG": TAG}
        own = {"session_parameters": parameters, "login_timeout": MAX_WAIT_SECONDS}
        if hasattr(self._login.kind, _PROBES):
            own[_PROBES] = 0.0
        if self._role and self._role != str(settings.get("role")).upper():
            own["role"] = quoted(self._role)
        settings.update(own)
        self._native = self._login.kind(**({**given, "config": config} if config else given))
        if not self.works:  # It came too late.
            self._close()

    def _execute(self, sql: str) -> Rows:
        with self._native.cursor() as cursor:
            cursor.execute(sql, timeout=MAX_WAIT_SECONDS)
            names = [column[0].lower() for column in cursor.description]
            return [dict(zip(names, row, strict=False)) for row in cursor.fetchmany(MAX_ROWS)]


def quoted(*parts: str | None) -> str:
    return ".".join(quoted_name(part or "") for part in parts)


def _described(error: BaseException) -> str:
    return describe(error) if isinstance(error, Exception) else type(error).__name__


def _started(work: Callable[[], Result]) -> Future[Result]:
    """On a thread, since the connector's own timeouts do not bound its retries."""
    future: Future[Result] = Future()

    def run() -> None:
        inside.call = True
        try:
            future.set_result(work())
        except Exception as error:  # noqa: BLE001  It goes to the thread that waits.
            future.set_exception(error)

    threading.Thread(target=run, name="lineage-emitters-snowflake", daemon=True).start()
    return future
