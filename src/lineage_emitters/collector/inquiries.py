"""The routes of the questions, and of `prune`."""

from __future__ import annotations

import threading
from collections.abc import Collection, Mapping

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from lineage_emitters.answers import QUESTIONS, Query
from lineage_emitters.collector.bodies import Bodies
from lineage_emitters.collector.replies import json_reply
from lineage_emitters.collector.watch import Watch, now
from lineage_emitters.config import declarations
from lineage_emitters.config.declarations import Declarations
from lineage_emitters.config.settings import GRAPH_KEYS
from lineage_emitters.events.parsing import Invalid, parse_json, time_of
from lineage_emitters.events.wire import Json, at
from lineage_emitters.store import pruning
from lineage_emitters.store.database import Database

_NONE = Declarations()


class Inquiries:
    def __init__(self, database: Database, watch: Watch, bodies: Bodies) -> None:
        self._database, self._watch, self._bodies = database, watch, bodies
        self._pruning = threading.Lock()

    def routes(self) -> list[Route]:
        return [
            *(Route(f"/api/v1/{name}", self._question, methods=["GET", "POST"]) for name in QUESTIONS),
            Route("/api/v1/violations", self._violations),
            Route("/api/v1/prune", self._prune, methods=["POST"]),
        ]

    def ask(self, name: str, request: Request, more: Declarations = _NONE) -> Json:
        query = Query(request.query_params.multi_items(), now())
        with self._watch.answering(query.now) as (db, setting):
            return self._watch.desk.answer(
                name, query, db, setting._replace(declarations=setting.declarations | more)
            )

    async def _question(self, request: Request) -> Response:
        """A POST brings what the asker's own lineage.toml says of the graph, for this question alone."""
        more = await self._bodies.read(request, _declarations) if request.method == "POST" else _NONE
        name = request.url.path.rpartition("/")[2]
        return await run_in_threadpool(lambda: json_reply(self.ask(name, request, more)))

    def violations(self, addresses: Collection[str]) -> Json:
        """Of these datasets, or of all."""
        report = self._watch.warden.report(now())
        kept = {
            key: [each for each in report[key] if each["address"] in addresses]
            for key in ("violations", "undecided", "failed_tests")
            if addresses
        }
        return report | kept

    def _violations(self, request: Request) -> Response:
        query = Query(request.query_params.multi_items(), now())
        query.allow(["address"])
        return json_reply(self.violations(set(query.all("address"))))

    async def _prune(self, request: Request) -> Response:
        given = await self._bodies.read(request, parse_json)
        before, is_trial = time_of(at(given, "before")), at(given, "dry_run") or False
        if (
            before is None
            or not isinstance(is_trial, bool)
            or given.keys() - {"before", "dry_run", *GRAPH_KEYS}
        ):
            raise Invalid('it must be {"before": "<ISO 8601 time>", "dry_run": true or false}')
        time, database = min(before, now()).timestamp(), self._database
        more = declarations.parse(given)

        def prune() -> Json:
            if not self._pruning.acquire(blocking=False):
                raise HTTPException(409, "it is being pruned already")
            try:
                with self._watch.answering(now()) as (_, setting):
                    declared = setting.declarations | more
                return pruning.prune(
                    database.reading, database.writing, time, declared, setting.aliases, is_trial=is_trial
                )._asdict()
            finally:
                self._pruning.release()

        return json_reply(await run_in_threadpool(prune))


def _declarations(body: bytes) -> Declarations:
    if not isinstance(given := parse_json(body), Mapping):
        raise Invalid("it must be an object with any of " + ", ".join(GRAPH_KEYS))
    return declarations.parse(given)
