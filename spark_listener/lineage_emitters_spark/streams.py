"""One run of a streaming query: START, RUNNING now and then with its totals so far, and one end."""

from __future__ import annotations

import json
from contextlib import suppress
from datetime import datetime, timedelta

import attrs

from lineage_emitters import naming
from lineage_emitters.events import remarks
from lineage_emitters.guard import shielded
from lineage_emitters.model import Gap, GapKind, Lineage, Run
from lineage_emitters_spark import commands, effects
from lineage_emitters_spark.inputs import Inputs
from lineage_emitters_spark.outcomes import Outcome
from lineage_emitters_spark.queries import Fact, Query, time_of
from lineage_emitters_spark.reporter import Reporter

_FOREACH = "the rows are given to a function of the program, and what that does with them is not known"


class Stream:
    def __init__(self, start: Fact, run: Run, reporter: Reporter, inputs: Inputs, every: timedelta) -> None:
        self.start, self.run = start, run
        self._reporter, self._inputs, self._every = reporter, inputs, every
        self._waiting: Query | None = None  # A batch whose progress, which names its sources, is yet to come.
        self._batches, self._replayed = 0, list[int]()
        self._first: int | None = None
        self._last: int | None = None
        self._told: datetime | None = None
        self._has_news = self._calls_function = False
        reporter.start(run, time_of(start))

    def ran(self, query: Query) -> None:
        """A query of its thread has ended."""
        if query.batch:
            self._enter()
            self._waiting = query
        elif query.commands:
            effects.enter_command(query, self._inputs)

    def progressed(self, fact: Fact) -> None:
        sources, ledger = fact["sources"], self._inputs.ledger
        watched = {each["path"]: each for each in sources if "path" in each}
        self._inputs = attrs.evolve(self._inputs, streamed=list(watched))
        self._enter()
        if self._first is None and any(each.get("start") != each.get("end") for each in sources):
            ledger.gap(GapKind.UNSUPPORTED, "it runs without micro-batches, whose plans are all that we see")
        for path, source in watched.items():
            ledger.advanced(naming.file(path), _parsed(source.get("start")), _parsed(source.get("end")))
        self.report(time_of(fact))

    def report(self, now: datetime) -> None:
        """The first batch is told at once."""
        if self._has_news and (self._told is None or now - self._told >= self._every):
            self._told, self._has_news = now, False
            self._reporter.update(self.run, self._lineage(), now)

    def end(self, outcome: Outcome, at: datetime | None) -> None:
        self._enter()
        self._reporter.finish(self.run, outcome, self._lineage(), at)

    def _lineage(self) -> Lineage:
        facets = remarks.stream(self._batches, self._first, self._last, replayed=self._replayed)
        lineage = attrs.evolve(self._inputs.ledger.lineage(), run_facets=facets)
        is_unseen = self._calls_function and not lineage.writes
        return lineage.with_gaps(Gap(GapKind.UNOBSERVED, _FOREACH)) if is_unseen else lineage

    def _enter(self) -> None:
        query, self._waiting = self._waiting, None
        if query is None or query.batch is None:
            return
        number = query.batch["number"]
        # Spark logs a batch before it runs it. One that is older than this run was begun by an earlier one.
        if self._first is None and 0 < query.batch.get("planned", 0) < self.start["time"]:
            self._replayed.append(number)
        self._first = number if self._first is None else self._first
        if query.has_succeeded:
            self._batches, self._last = self._batches + 1, number
        self._has_news = True
        self._calls_function = bool(query.plan and query.plan.root.get("sink", "").startswith("Foreach"))
        with shielded("work out a micro-batch's lineage", self._inputs.ledger.gaps):
            _enter_batch(query, self._inputs)


def _enter_batch(query: Query, inputs: Inputs) -> None:
    if query.plan is None:
        return
    sink = query.plan.root
    if sink.get("sink") == "ForeachBatchSink":
        inputs.seals.add(seal := inputs.seal(query.plan, sink["query"]["node"]))
        for each in query.inner:
            _enter_inner(each, inputs)
        inputs.count(query.family())
        inputs.seals.remove(seal)
        return
    if commands.writes_nowhere(sink) or sink.get("sink") == "ForeachWriterTable":
        inputs.resolver(query.plan)
    else:
        effects.enter_command(query, inputs)
    inputs.count(query.family())


def _enter_inner(query: Query, inputs: Inputs) -> None:
    if query.commands:
        effects.enter_command(query, inputs)
        return
    effects.enter_reading(query, inputs)
    for each in query.inner:
        _enter_inner(each, inputs)


def _parsed(offset: str | None) -> object:
    with suppress(ValueError):
        return json.loads(offset or "null")
    return offset
