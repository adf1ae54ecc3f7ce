"""Where a shadow's events go if no `collector` is set: to `url`, but only if that is our collector."""

from __future__ import annotations

from lineage_emitters.config.openlineage import Transport
from lineage_emitters.config.profiles import PLAIN, Profile
from lineage_emitters.events.wire import Json
from lineage_emitters.transport.collector_client import CollectorClient, CollectorError, NotOurs
from lineage_emitters.transport.connection import Connection
from lineage_emitters.transport.destinations.http import HttpDestination
from lineage_emitters.transport.retry import Answer, Verdict


class TrialDestination(HttpDestination):
    takes_shadows = True

    def __init__(self, config: Transport) -> None:
        super().__init__(config)
        self.profile = Profile(PLAIN)
        self.name += "#shadow"  # An outbox of its own, so that the end of the trial lets nothing out.
        self._is_ours: bool | None = None

    def _send(self, client: Connection, body: bytes, event: Json) -> Answer:
        if self._is_ours is None:
            try:
                CollectorClient(self.config).greet()
            except NotOurs:
                self._is_ours = False
            except CollectorError as error:
                return Answer(Verdict.RETRY, str(error))
            else:
                self._is_ours = True
        return super()._send(client, body, event) if self._is_ours else Answer(Verdict.DELIVERED)
