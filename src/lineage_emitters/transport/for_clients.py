"""`lineage_emitters.OutboxTransport`: our delivery for anything that uses openlineage-python."""

from __future__ import annotations

import atexit
import os
import sys
import time
from datetime import timedelta
from typing import Any

import attrs
from openlineage.client.transport import Config, Transport

from lineage_emitters import config
from lineage_emitters.config import fallbacks, openlineage, parse_switch
from lineage_emitters.events.reading import ENDS
from lineage_emitters.events.wire import to_plain
from lineage_emitters.guard import shielded
from lineage_emitters.transport.delivery import FLUSH_TIMEOUT, TASK_FLUSH_TIMEOUT, Delivery

# The provider builds its client inside the child that it forks for an event, so no pid gives that away.
_AIRFLOW_PROVIDER = "airflow.providers.openlineage.plugins.adapter"
# It kills that child after 10 s, and a pod must have said by then what it loses.
_PROVIDER_POD_TIMEOUT = timedelta(seconds=8)

_unclosed: dict[int, OutboxTransport] = {}  # Held, so that one which is dropped still sees its events off.
MAX_UNCLOSED = 100


@attrs.define
class OutboxConfig(Config):
    """The `http` transport's keys, and `wait_in_emit`."""

    keys: dict[str, Any] = attrs.field(factory=dict, repr=False)

    @classmethod
    def from_dict(cls, params: dict[str, Any]) -> OutboxConfig:
        return cls(dict(params))


class OutboxTransport(Transport):
    """Stores each event on disk and sends it in the background. No method raises."""

    kind = "lineage_emitters"
    config_class = OutboxConfig

    def __init__(self, config: OutboxConfig) -> None:
        self._built_in = os.getpid()
        self._waits = False
        self._delivery: Delivery | None = None
        self.timeout = FLUSH_TIMEOUT
        with shielded("set up OutboxTransport"):
            settings = _settings(config.keys)
            if _AIRFLOW_PROVIDER in sys.modules:
                self._waits = True
                self.timeout = _PROVIDER_POD_TIMEOUT if settings.disk_vanishes else TASK_FLUSH_TIMEOUT
            self.timeout = settings.flush_timeout or self.timeout
            self._delivery = None if settings.disabled else Delivery(settings)
        with shielded("read wait_in_emit"):
            self._waits |= parse_switch(config.keys.get("wait_in_emit", False))

    def emit(self, event: Any) -> None:
        """It waits only where no `close` may follow: in a fork, under the provider, with `wait_in_emit`."""
        if self._delivery:
            is_mid_run = False
            with shielded("emit an event"):
                self._delivery.submit(plain := to_plain(event))
                is_mid_run = "run" in plain and plain.get("eventType") not in ENDS
            if self._waits or os.getpid() != self._built_in:
                self._wait(self.timeout, is_mid_run=is_mid_run)
            elif id(self) not in _unclosed:
                _unclosed[id(self)] = self
                if len(_unclosed) > MAX_UNCLOSED:
                    _unclosed.pop(next(iter(_unclosed)), None)

    def close(self, timeout: float = -1) -> bool:
        """Whether this process's events have all left. It gives up early when they make no progress."""
        return self._wait(self.timeout if timeout < 0 else timedelta(seconds=min(timeout, 1e9)))

    def _wait(self, timeout: timedelta, *, is_mid_run: bool = False) -> bool:
        _unclosed.pop(id(self), None)
        if self._delivery is None:
            return True
        with shielded("wait for events to leave"):
            return self._delivery.flush(timeout, is_mid_run=is_mid_run)
        return False


@atexit.register
def _close_all() -> None:
    """The limit on waiting is for the process, however many transports it has."""
    began = time.monotonic()
    for transport in list(_unclosed.values()):
        transport.close(max(transport.timeout.total_seconds() - (time.monotonic() - began), 0))


def _settings(keys: dict[str, Any]) -> config.Settings:
    """Our settings, with the transport's own keys as the destination. Without a `url`, ours is used."""
    # The client has read its own configuration, and applies the filters and tags in it.
    environ = fallbacks.without(os.environ) if keys.get("url") else os.environ
    settings = config.load(environ, with_openlineage_config=False)
    if settings.shadow:  # The collector and the journal have our own account of these runs.
        settings = attrs.evolve(settings, shadow=False, collector=None, journal=False)
    if not keys.get("url") and settings.url:
        return attrs.evolve(
            settings, transports=({**settings.transports[0], **keys, "type": "http", "url": settings.url},)
        )
    problems: list[str] = []
    transports = tuple(openlineage.flattened({**keys, "type": "http"}, os.environ, problems))
    errors = (
        *settings.errors,
        *(f"OutboxTransport's {each.removeprefix('transport ')}" for each in problems),
    )
    return attrs.evolve(settings, transports=transports, errors=errors, unaddressed=not transports)
