"""What the sender needs of a destination."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from typing import Generic, NamedTuple, TypeVar

from lineage_emitters.config.openlineage import Transport
from lineage_emitters.config.profiles import PLAIN, Profile
from lineage_emitters.events.wire import Json
from lineage_emitters.guard import describe
from lineage_emitters.transport.forks import NoFork
from lineage_emitters.transport.retry import Answer, Verdict

Client = TypeVar("Client")

connecting = NoFork()  # Making a client imports modules.


class Check(NamedTuple):
    is_well: bool | None  # None: it cannot be told.
    detail: str


class Destination(ABC, Generic[Client]):
    """Making one costs nothing. Its client is made on the sender's thread, when it is first needed."""

    max_lanes = 64
    profile = Profile(PLAIN)
    takes_shadows = False  # Only our collector does.

    def __init__(self, config: Transport, name: str) -> None:
        self.config = config
        self.name = name  # It names the outbox, so it holds no credential and outlives a change of key.
        self._client: Client | None = None
        self._lock = threading.Lock()

    def send(self, body: bytes, event: Json) -> Answer:
        """`event` is `body`, parsed. Several threads call this at once."""
        with self._lock:
            try:
                if self._client is None:
                    with connecting.held():
                        self._client = self._connect()
            except Exception as error:  # noqa: BLE001  A library, or the user's own class, reads the config.
                return Answer(Verdict.PAUSE, f"it cannot be set up: {describe(error)}")
            client = self._client
        return self._send(client, body, event)

    def check(self) -> Check:
        """Ask whether it would take events, without sending one."""
        try:
            return self._check(self._connect())
        except Exception as error:  # noqa: BLE001  As in `send`.
            return Check(False, describe(error))

    def _check(self, client: Client) -> Check:
        return Check(None, "its client could be made; only an event would show more")

    @abstractmethod
    def _connect(self) -> Client: ...

    @abstractmethod
    def _send(self, client: Client, body: bytes, event: Json) -> Answer: ...
