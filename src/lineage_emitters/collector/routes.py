"""The collector's HTTP interface."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import timedelta
from itertools import repeat
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from lineage_emitters import __version__
from lineage_emitters.collector import archive, metrics, page
from lineage_emitters.collector.access import Access
from lineage_emitters.collector.bodies import Bodies
from lineage_emitters.collector.inquiries import Inquiries
from lineage_emitters.collector.intake import Intake
from lineage_emitters.collector.loops import VIA_HEADER
from lineage_emitters.collector.relay import Relay
from lineage_emitters.collector.replies import REFUSED, json_reply, refusal
from lineage_emitters.collector.watch import Watch, now
from lineage_emitters.config import Settings, sources
from lineage_emitters.events.parsing import Invalid, TooLarge, members_of, parse_json, text_of
from lineage_emitters.events.wire import Json, at
from lineage_emitters.health.report import report
from lineage_emitters.store import log, registry, signs
from lineage_emitters.store.database import Database
from lineage_emitters.transport import beats
from lineage_emitters.transport.collector_client import MARK_HEADER
from lineage_emitters.transport.connection import CLOCK_HEADER

MAX_BATCH = 10_000
MAX_SKEW_SECONDS = 100 * 365 * 86_400
SLOW_DISK_SECONDS = 5.0

_OWN_HEADERS = [
    (MARK_HEADER.lower().encode(), __version__.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


class Collector:
    """An ASGI application."""

    def __init__(
        self,
        settings: Settings,
        database: Database,
        watch: Watch,
        hosts: Collection[str] | None,
        relay: Relay | None = None,
    ) -> None:
        self._settings, self._database, self._watch = settings, database, watch
        self._bodies, self._intake = Bodies(), Intake(database, relay)
        self._relay = relay
        self._responses: Counter[int] = Counter()
        inquiries = Inquiries(database, watch, self._bodies)
        routes = [
            Route("/api/v1/lineage", self._event, methods=["POST"]),
            Route("/api/v1/lineage/batch", self._batch, methods=["POST"]),
            Route("/api/v1/heartbeat", self._beat, methods=["POST"]),
            Route("/api/v1/sources", self._push, methods=["PUT"]),
            Route("/api/v1/sources/forget", self._forget, methods=["POST"]),
            Route("/api/v1/status", lambda _: json_reply(self._report())),
            Route("/metrics", self._metrics),
            Route("/health", self._health),
            *archive.routes(database, self._bodies, self._intake),
            *inquiries.routes(),
            *page.routes(settings, inquiries.ask, inquiries.violations),
        ]
        refused = dict.fromkeys(REFUSED, refusal)
        self._app = Access(Starlette(routes=routes, exception_handlers=refused), settings.token, hosts)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def marking(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_OWN_HEADERS]
                self._responses[message["status"]] += 1
            await send(message)

        if self._relay and self._relay.has_sent(Headers(scope=scope).get(VIA_HEADER, "")):
            await json_reply({"error": "it has come back to a relay that sent it"}, 508)(
                scope, receive, marking
            )
        else:
            await self._app(scope, receive, marking)

    async def _store(self, request: Request, arrivals: list[log.Arrival]) -> None:
        if self._relay:
            self._relay.hear(request.headers.get(VIA_HEADER, ""))
        await self._intake.store(arrivals)

    async def _event(self, request: Request) -> Response:
        clocks = _clocks(request)
        arrival = await self._bodies.read(request, lambda text: log.arrival(parse_json(text), text, *clocks))
        await self._store(request, [arrival])
        return json_reply({"status": "success"})

    async def _batch(self, request: Request) -> Response:
        clocks = _clocks(request)
        arrivals, failed = await self._bodies.read(
            request,
            lambda text: _split_batch(
                parse_json(text), members_of(text) if self._relay else repeat(None), *clocks
            ),
        )
        await self._store(request, arrivals)
        good, bad = len(arrivals), len(failed)
        summary = {
            "received": good + bad,
            "successful": good,
            "failed": bad,
            "retriable": 0,
            "non_retriable": bad,
        }
        return json_reply(
            {
                "status": "partial_success" if failed else "success",
                "summary": summary,
                "failed_events": failed,
            }
        )

    async def _beat(self, request: Request) -> Response:
        beat = await self._bodies.read(request, lambda text: beats.from_json(parse_json(text)))

        def hear() -> None:
            with self._database.writing() as db:
                signs.hear(db, beat, now())

        await run_in_threadpool(hear)
        return json_reply({"status": "success"})

    async def _push(self, request: Request) -> Response:
        group, declared = await self._bodies.read(
            request, lambda text: _pushed(parse_json(text), self._settings.grace)
        )

        def declare() -> list[str]:
            with self._database.writing() as db:
                return registry.declare(db, group, declared, now())

        return json_reply(
            {"group": group, "declared": len(declared), "removed": await run_in_threadpool(declare)}
        )

    async def _forget(self, request: Request) -> Response:
        given = at(await self._bodies.read(request, parse_json), "names")
        if not isinstance(given, list) or len(given) > sources.MAX_SOURCES or not all(map(text_of, given)):
            raise Invalid('it must be {"names": [...]}')

        def forget() -> list[str]:
            with self._database.writing() as db:
                return [name for name in filter(None, map(text_of, given)) if registry.forget(db, name)]

        return json_reply({"forgotten": await run_in_threadpool(forget)})

    def _metrics(self, _request: Request) -> Response:
        body = metrics.exposition(self._report(), self._watch.warden.report(now()), self._responses.copy())
        return Response(body, headers={"Content-Type": metrics.CONTENT_TYPE})

    async def _health(self, _request: Request) -> Response:
        error = self._intake.error
        answer: Json = {
            "status": "failing" if error else "ok",
            "version": __version__,
            "backlog": self._intake.backlog,
        }
        if self._relay:  # Full is no failure: a restart would not help, and beats must still come in.
            answer["relay"] = {"full": await run_in_threadpool(self._relay.is_full)}
        return json_reply({**answer, "error": error}, 503) if error else json_reply(answer)

    def _report(self) -> Json:
        time, intake = now(), self._intake
        judged, waited = self._watch.judge(time), intake.backlog_seconds()
        problems = self._watch.problems() + ([intake.error] if intake.error else [])
        if waited > SLOW_DISK_SECONDS:
            problems.append(
                f"the collector is {intake.backlog} events and {waited:.0f} s behind. See to its disk."
            )
        own: Json = {
            "version": __version__,
            "backlog": intake.backlog,
            "backlog_seconds": round(waited, 3),
            "stored": intake.stored,
            "duplicates": intake.duplicates,
            "alerts_dropped": self._watch.alerts_dropped,
        }
        if self._relay:
            own["forwarding"], more = self._relay.report()
            problems += more
        return {**report(judged, problems, time), "collector": own}


def _clocks(request: Request) -> tuple[float, float]:
    """The time of arrival, and how far behind ours the sender's clock is, if it says."""
    received = time.time()
    with suppress(ValueError):
        skew = received - float(request.headers.get(CLOCK_HEADER, ""))
        if math.isfinite(skew) and abs(skew) < MAX_SKEW_SECONDS:
            return received, skew
    return received, 0.0


def _split_batch(
    events: Any, texts: Iterable[bytes | None], received: float, skew: float
) -> tuple[list[log.Arrival], list[Json]]:
    if not isinstance(events, list):
        raise Invalid("a batch must be a JSON array of events")
    if len(events) > MAX_BATCH:
        raise TooLarge(f"a batch may hold {MAX_BATCH:,} events")
    arrivals, failed = [], list[Json]()
    for index, (event, text) in enumerate(zip(events, texts, strict=False)):
        try:
            arrivals.append(log.arrival(event, text, received, skew))
        except Invalid as error:
            failed.append({"index": index, "reason": str(error), "retriable": False})
    if failed and not arrivals:
        raise Invalid(f"none of its events is valid. In the first, {failed[0]['reason']}")
    return arrivals, failed


def _pushed(given: Any, grace: timedelta) -> tuple[str, list[tuple[sources.Source, sources.Entry]]]:
    if not (group := text_of(at(given, "group"))) or not isinstance(entries := at(given, "sources"), list):
        raise Invalid('it must be {"group": "...", "sources": [...]}')
    return group, sources.parse_entries(entries, grace)
