"""Where questions are put."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

from lineage_emitters.answers import browsing, checks, reports, snapshot
from lineage_emitters.answers.arrivals import arrived
from lineage_emitters.answers.history import history
from lineage_emitters.answers.impact import impact
from lineage_emitters.answers.query import Query
from lineage_emitters.answers.scene import Scene, Setting
from lineage_emitters.answers.surroundings import graph
from lineage_emitters.answers.why import why
from lineage_emitters.config.declarations import Declarations
from lineage_emitters.events.wire import Json
from lineage_emitters.store.database import Connection
from lineage_emitters.store.index.declared import Declared
from lineage_emitters.store.index.directory import Directory
from lineage_emitters.store.index.nodes import Nodes
from lineage_emitters.store.index.records import Records

# Each with its parameters.
QUESTIONS: dict[str, tuple[Callable[[Scene, Query], Json], tuple[str, ...]]] = {
    "why": (why, ("dataset", "column", "at")),
    "impact": (impact, ("dataset", "column", "at", "since")),
    "history": (history, ("dataset", "partition", "at", "limit")),
    "check": (checks.check, checks.PARAMETERS),
    "snapshot": (snapshot.snapshot, snapshot.PARAMETERS),
    "report": (reports.report, reports.PARAMETERS),
    "graph": (graph, ("dataset", "column", "at", "up", "down", "expand")),
    "search": (browsing.search, ("q", "at", "limit")),
    "arrived": (arrived, ("run",)),
    "runs": (browsing.runs, ("source", "at", "limit")),
    "run": (browsing.run, ("id",)),
    "revision": (browsing.revision, ()),
}


class Desk:
    """For one store, and one question at a time. It remembers only the names."""

    def __init__(self) -> None:
        self._directory = Directory()
        self._declared = lru_cache(maxsize=4)(self._look_up)

    def answer(self, name: str, query: Query, db: Connection, setting: Setting) -> Json:
        question, parameters = QUESTIONS[name]
        query.allow(parameters)
        return question(self.scene(db, setting, query.time("at")), query)

    def scene(self, db: Connection, setting: Setting, at: float | None = None) -> Scene:
        self._directory.follow(db, setting.aliases)
        records, declared = Records(db, at), self._declared(setting.declarations, self._directory.version)
        return Scene(Nodes(self._directory, declared, records), records, setting)

    def _look_up(self, declarations: Declarations, _version: object) -> Declared:
        return Declared(declarations, self._directory)
