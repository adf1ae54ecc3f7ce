"""An OpenLineage HTTP endpoint, with the keys of openlineage-python's `http` transport."""

from __future__ import annotations

import json
import re
import time
from email.utils import parsedate_to_datetime

from lineage_emitters.config.openlineage import Transport
from lineage_emitters.config.profiles import DATAHUB, Profile
from lineage_emitters.events import datahub
from lineage_emitters.events.wire import Json, to_bytes
from lineage_emitters.redaction import public_url
from lineage_emitters.transport.connection import Connection, NoAnswer, NoToken, Reply, full_url
from lineage_emitters.transport.destinations.base import Check, Destination
from lineage_emitters.transport.retry import Answer, Verdict, judge

DEFAULT_ENDPOINT = "api/v1/lineage"
CHECK_SECONDS = 5.0

_HINTS = {401: "check the API key", 403: "check the API key", 404: "check the URL's path"}


class HttpDestination(Destination[Connection]):
    def __init__(self, config: Transport, profile: Profile | None = None) -> None:
        """`profile` is what the settings ask of every backend."""
        self._url = full_url(config["url"], str(config.get("endpoint") or DEFAULT_ENDPOINT))
        super().__init__(config, public_url(self._url))
        self.profile = (profile or Profile()).for_transport(config, self.name)

    def _connect(self) -> Connection:
        return Connection(self.config, self._url, width=self.max_lanes)

    def _send(self, client: Connection, body: bytes, event: Json) -> Answer:
        if self.profile.name == DATAHUB:  # Only now, so that a profile also cures what already waits.
            datahub.adapt(adapted := json.loads(body), self.profile.lowercase)
            body = to_bytes(adapted)
        try:
            return answer_of(client.request("POST", body))
        except NoAnswer as error:
            return Answer(Verdict.PAUSE if isinstance(error, NoToken) else Verdict.RETRY, str(error))

    def _check(self, client: Connection) -> Check:
        """No backend takes an event by GET, but how it declines tells much."""
        try:
            reply = client.request("GET", seconds=CHECK_SECONDS)
        except NoAnswer as error:
            return Check(False, str(error))
        if reply.status == 404:
            return Check(None, "it answers, but with HTTP 404 to a GET. If events wait, check the URL's path")
        if 200 <= reply.status < 300 or reply.status in (400, 405, 422, 501):
            return Check(
                True, "it answers" + ", and has the datahub profile" * (self.profile.name == DATAHUB)
            )
        return Check(False, answer_of(reply).reason)


def answer_of(reply: Reply) -> Answer:
    status, verdict = reply.status, judge(reply.status)
    if verdict is Verdict.DELIVERED:
        return Answer(verdict)
    detail = "a redirect, which is not followed" if 300 <= status < 400 else _HINTS.get(status, "")
    if verdict in (Verdict.REJECTED, Verdict.SUSPECT):
        detail = reply.quoted()
    reason = f"HTTP {status}" + (f": {detail}" if detail else "")
    return Answer(verdict, reason, _retry_after(reply.headers.get("Retry-After", "")))


def _retry_after(header: str) -> float:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header.strip()):
        return float(header)
    try:
        return max(parsedate_to_datetime(header).timestamp() - time.time(), 0.0)
    except (ValueError, OverflowError):
        return 0.0
