"""Puts events into the store that questions are answered from, and takes them out."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from datetime import datetime, timezone
from typing import Any, NamedTuple
from urllib.parse import urlencode

from lineage_emitters.config import Settings
from lineage_emitters.events.files import Found
from lineage_emitters.events.wire import Json
from lineage_emitters.questions.asking import ask
from lineage_emitters.store import archive, local
from lineage_emitters.store.archive import Page
from lineage_emitters.transport.collector_client import CollectorClient, CollectorError, NotOurs, Refused

BATCH_EVENTS = 1_000
BATCH_BYTES = 2**20  # Unless it is one event. Small, since live events wait while it is stored.
SEPARATOR = b"\x1e"  # As in RFC 7464. No JSON text holds it, so events go as they are.
PATIENCE_SECONDS = 120.0  # For one request, with a collector that is busy or has gone away.
REQUEST_SECONDS = 60.0
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.25, 5.0


class Stored(NamedTuple):
    new: int
    refused: dict[int, str]  # The reasons, by index.


class Remote:
    note = None

    def __init__(self, collector: CollectorClient) -> None:
        self._collector = collector
        self.name = self.origin = collector.name

    def put(self, batch: Sequence[Found]) -> Stored:
        answer = self._ask("POST", "api/v1/import", SEPARATOR.join(each.text for each in batch))
        return Stored(answer["new"], {each["index"]: each["reason"] for each in answer["failed"]})

    def page(self, after: int, last: int | None, since: datetime | None, until: datetime | None) -> Page:
        times = {name: each.isoformat() for name, each in (("since", since), ("until", until)) if each}
        query = urlencode({"after": after, **({} if last is None else {"last": last}), **times})
        answer = self._ask("GET", f"api/v1/export?{query}")
        return Page([line.encode() for line in answer["events"]], answer["next"], answer["last"])

    def _ask(self, method: str, route: str, body: bytes | None = None) -> Any:
        """To repeat a request does no harm: the store keeps each event once."""
        deadline, pause = time.monotonic() + PATIENCE_SECONDS, FIRST_PAUSE_SECONDS
        while True:
            try:
                return self._collector.ask(method, route, body, seconds=REQUEST_SECONDS)
            except CollectorError as error:
                if isinstance(error, Refused) and error.status == 404:
                    raise CollectorError(f"{self.name} is too old for this. Upgrade it.") from None
                is_final = isinstance(error, NotOurs) or (
                    isinstance(error, Refused) and error.status not in (408, 503)
                )
                if is_final or time.monotonic() + pause > deadline:
                    raise
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)


class Local:
    """It holds the store for one batch or page at a time, so that a slow pipe keeps no question waiting."""

    origin = "journal"

    def __init__(self, settings: Settings, reason: str) -> None:
        self._home = settings.home
        self.name = str(local.path_of(settings.home))
        self.note = f"{reason}, so this machine's own store is used"

    def put(self, batch: Sequence[Found]) -> Stored:
        now = datetime.now(timezone.utc)
        arrivals = [archive.arrival(each.event, each.text, now) for each in batch]
        with local.following(self._home, now) as db:
            return Stored(archive.keep(db, arrivals), {})

    def page(self, after: int, last: int | None, since: datetime | None, until: datetime | None) -> Page:
        with local.following(self._home, datetime.now(timezone.utc)) as db:
            found = archive.page(db, after, last)
        return archive.as_lines(found, since, until)


Store = Remote | Local


def store_of(settings: Settings, *, by_journal: bool = False) -> Store:
    """The one that a question would go to."""

    def greeted(collector: CollectorClient) -> Json:
        try:
            collector.greet()
        except Refused as error:  # It is ours, and says it is failing until a write succeeds.
            if error.status != 503:
                raise
        return {"store": Remote(collector)}

    answer = ask(settings, greeted, lambda _: {}, by_journal=by_journal)
    return answer.get("store") or Local(settings, answer["note"].rpartition(", so ")[0])


def pages(store: Store, since: datetime | None, until: datetime | None) -> Iterator[Page]:
    """Of all that it held when the first was asked for."""
    yield (page := store.page(0, None, since, until))
    while page.next < page.last:
        yield (page := store.page(page.next, page.last, since, until))
