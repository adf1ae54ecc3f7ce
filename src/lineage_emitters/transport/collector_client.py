"""Requests to our collector that are not events: beats, questions and declarations."""

from __future__ import annotations

import json
from typing import Any
from urllib.parse import urlsplit

from lineage_emitters.config import Settings, openlineage
from lineage_emitters.config.openlineage import Transport
from lineage_emitters.redaction import public_url
from lineage_emitters.transport.connection import NoAnswer, full_url, request_once
from lineage_emitters.transport.destinations.http import DEFAULT_ENDPOINT, HttpDestination

MARK_HEADER = "Lineage-Emitters-Collector"  # On each of its answers, with its version.
SECONDS = 15.0
MAX_ANSWER_BYTES = 256 * 2**20


class CollectorError(Exception):
    """It could not be reached, or it refused."""


class Refused(CollectorError):
    def __init__(self, name: str, status: int, answer: dict[str, Any]) -> None:
        super().__init__(f"{name} refused (HTTP {status}): {answer.get('error')}")
        self.status, self.answer = status, answer


class NotOurs(CollectorError):
    def __init__(self, name: str, status: int) -> None:
        super().__init__(f"{name} is not a lineage-emitters collector (HTTP {status})")
        self.may_be_a_gate = 300 <= status < 400 or status in (401, 403, 407)  # With a collector behind it.


class CollectorClient:
    def __init__(self, config: Transport) -> None:
        events = urlsplit(full_url(config["url"], str(config.get("endpoint") or DEFAULT_ENDPOINT)))
        prefix = events.path.rstrip("/").removesuffix(f"/{DEFAULT_ENDPOINT}")
        self._config = {**config, "compression": "gzip"}
        self._base = events._replace(path=prefix).geturl()
        self.name = public_url(self._base)

    def greet(self) -> None:
        """Make sure that it is ours before anything is sent: another backend might take that for an event."""
        self.ask("GET", "health")

    def ask(self, method: str, route: str, body: bytes | None = None, *, seconds: float = SECONDS) -> Any:
        """`route` may end in a query."""
        parts, (path, _, query) = urlsplit(self._base), route.partition("?")
        query = "&".join(filter(None, (parts.query, query)))
        url = parts._replace(path=f"{parts.path}/{path}", query=query).geturl()
        try:
            reply = request_once(self._config, url, method, body, seconds=seconds, limit=MAX_ANSWER_BYTES)
        except NoAnswer as error:
            raise CollectorError(f"cannot reach {self.name} ({error})") from None
        if MARK_HEADER not in reply.headers:
            # A proxy may say these for a collector that is away.
            if reply.status in (408, 429) or (reply.status >= 500 and reply.status != 501):
                raise CollectorError(f"cannot reach {self.name} (HTTP {reply.status})")
            raise NotOurs(self.name, reply.status)
        try:
            answer = json.loads(reply.body)
        except ValueError:
            raise CollectorError(f"the answer of {self.name} was cut short") from None
        if reply.status != 200:
            raise Refused(self.name, reply.status, answer)
        return answer


def collector_of(settings: Settings) -> Transport | None:
    """Where beats and questions go: the collector if one is set, else the first URL, which may be ours.

    A backend's key is for that backend alone, and so is the collector's token.
    """
    found = [each for each in settings.transports if each["type"] == "http"]
    if settings.collector:
        named = openlineage.http(settings.collector)
        found = [each for each in found if HttpDestination(each).name == HttpDestination(named).name] or [
            named
        ]
    elif settings.shadow and not settings.has_own_url:
        return None
    if not found:
        return None
    return {**openlineage.http(found[0]["url"], api_key=settings.token), **found[0]}
