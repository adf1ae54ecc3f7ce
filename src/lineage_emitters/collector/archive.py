"""The routes of `import` and `export`."""

from __future__ import annotations

from datetime import datetime

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from lineage_emitters.collector.bodies import Bodies
from lineage_emitters.collector.intake import Intake
from lineage_emitters.collector.replies import json_reply
from lineage_emitters.collector.watch import now
from lineage_emitters.events.parsing import Invalid, TooLarge, parse_json, time_of
from lineage_emitters.events.wire import Json
from lineage_emitters.questions.archive import BATCH_EVENTS, SEPARATOR
from lineage_emitters.store import archive, log
from lineage_emitters.store.database import Database

MAX_DIGITS = 18  # So that SQLite can hold it.


def routes(database: Database, bodies: Bodies, intake: Intake) -> list[Route]:
    async def take(request: Request) -> Response:
        arrivals, failed = await bodies.read(request, _split)
        new = await intake.store_imported(arrivals)
        return json_reply({"new": new, "duplicates": len(arrivals) - new, "failed": failed})

    def give(request: Request) -> Response:
        since, until = _time(request, "since"), _time(request, "until")
        with database.reading() as db:
            found = archive.page(db, _position(request, "after") or 0, _position(request, "last"))
        page = archive.as_lines(found, since, until)
        # As texts, since a client's JSON parser would round their numbers.
        return json_reply({**page._asdict(), "events": [line.decode() for line in page.events]})

    return [Route("/api/v1/import", take, methods=["POST"]), Route("/api/v1/export", give)]


def _split(body: bytes) -> tuple[list[log.Arrival], list[Json]]:
    texts, time = body.removeprefix(SEPARATOR).split(SEPARATOR, BATCH_EVENTS), now()
    if len(texts) > BATCH_EVENTS:
        raise TooLarge(f"a request may hold {BATCH_EVENTS:,} events")
    arrivals, failed = [], list[Json]()
    for index, text in enumerate(texts):
        try:
            arrivals.append(archive.arrival(parse_json(text), text, time))
        except Invalid as error:
            failed.append({"index": index, "reason": str(error)})
    return arrivals, failed


def _position(request: Request, name: str) -> int | None:
    if (given := request.query_params.get(name)) is None:
        return None
    if not (given.isascii() and given.isdecimal() and len(given) <= MAX_DIGITS):
        raise Invalid(f"{name} must be a position that an earlier page gave")
    return int(given)


def _time(request: Request, name: str) -> datetime | None:
    time = time_of(given := request.query_params.get(name))
    if given is not None and time is None:
        raise Invalid(f"{name} must be an ISO 8601 time, such as 2025-03-01T02:00:00Z, from 1900 to 2999")
    return time
