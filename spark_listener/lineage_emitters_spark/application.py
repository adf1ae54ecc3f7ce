"""One application's facts as runs: its own, and one for each command or stream that changes something."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, timedelta

import attrs

from lineage_emitters.guard import shielded
from lineage_emitters.model import Gap, GapKind, Lineage, Run, State
from lineage_emitters_spark import commands, effects, jobs, official_names, outcomes
from lineage_emitters_spark.conf import progress_every
from lineage_emitters_spark.datasets import Tables
from lineage_emitters_spark.identity import application_run, child_run
from lineage_emitters_spark.inputs import Inputs
from lineage_emitters_spark.ledger import Ledger
from lineage_emitters_spark.outcomes import Outcome
from lineage_emitters_spark.queries import MAX_INNER, Fact, OpenQueries, Query, time_of
from lineage_emitters_spark.reporter import Reporter
from lineage_emitters_spark.seals import Seals
from lineage_emitters_spark.streams import Stream

MAX_READS = 1_000  # Datasets that the application only reads.
LINGER = timedelta(seconds=5)  # After its session has stopped, for a JVM that may be a notebook's.

_SHELLS = ("pyspark-shell", "spark-shell", "sparkr-shell")
_MISSED = "the listener could not record everything"


class Application:
    def __init__(self, reporter: Reporter, *, is_live: bool) -> None:
        self.run: Run | None = None
        self.is_over = False
        self.ledger = Ledger(MAX_READS)
        self._reporter, self._emitter, self._is_live = reporter, reporter.emitter, is_live
        self._inputs = Inputs(self.ledger, Tables(), Seals())
        self._queries = OpenQueries()
        self._streams: dict[str, Stream] = {}
        # These failed while the driver was ending. Only its end shows whether a signal was the cause.
        self._interrupted: list[Query] = []
        self._stream_errors: dict[str, str] = {}
        self._said: dict[str, Fact] = {}  # The facts of which there is one.
        self._last_error: str | None = None
        self._latest: datetime | None = None
        self._handlers: dict[str, Callable[[Fact], object]] = {
            "applicationStart": self._started,
            "queryStart": self._query_started,
            "queryEnd": self._query_ended,
            "catalog": self._queries.note,
            "streamStart": self._stream_started,
            "streamProgress": self._stream_progressed,
            "streamEnd": self._stream_ended,
            "rddRead": lambda fact: self._inputs.read_paths(fact["paths"]),
            "rddWrite": lambda _: self.ledger.gap(
                GapKind.UNOBSERVED, "what it writes through the RDD API is not seen"
            ),
            "missed": lambda _: self.ledger.gap(GapKind.INTERNAL_ERROR, _MISSED),
        }

    def take(self, fact: Fact) -> None:
        kind = fact["fact"]
        if "time" in fact:
            self._latest = max(self._latest or time_of(fact), time_of(fact))
        if kind in ("hello", "applicationStart", "applicationEnd", "ending"):
            self._said[kind] = fact
        elif kind not in self._handlers:
            self.ledger.gap(
                GapKind.UNSUPPORTED, "the listener has recorded facts of a kind that is not known"
            )
        if fact.get("missed"):
            self.ledger.gap(GapKind.INTERNAL_ERROR, _MISSED)
        # The start counts only once, and no other fact counts before it.
        if kind in self._handlers and bool(self.run) != (kind == "applicationStart") and not self.is_over:
            self._handlers[kind](fact)

    def open_facts(self) -> list[Fact]:
        """Those that a process would need, to take over the runs that are open now."""
        said = [self._said[kind] for kind in ("hello", "applicationStart") if kind in self._said]
        starts = [*(each.start for each in self._streams.values()), *(each.start for each in self._queries)]
        return [*said, *starts, {"fact": "missed"}]

    def tick(self, now: datetime) -> None:
        """Nothing has happened for a moment."""
        for stream in self._streams.values():
            stream.report(now)
        # A submitted job may yet fail after it has stopped its session, and its JVM ends with it.
        is_job = self._said.get("hello", {}).get("mainFile", _SHELLS[0]) not in _SHELLS
        if (stopped := self._said.get("applicationEnd")) and not is_job and now - time_of(stopped) > LINGER:
            self._said.setdefault("ending", {"time": stopped["time"], "evidence": {"thread": "none"}})
            self.close()

    def close(self) -> None:
        """The driver is gone. End every run that is still open."""
        if self.run is None or self.is_over:
            return
        self.is_over = True
        at = self._latest if "ending" in self._said or not self._is_live else None
        outcome = Outcome(State.COMPLETE, is_certain=False)
        with shielded("end a Spark application", self.ledger.gaps):
            outcome = self._outcome()
            self._end_children(outcome, at)
        lost = Lineage(gaps=(Gap(GapKind.UNKNOWN_OUTCOME, "its end could not be followed"),))
        for run in [each for each in self._reporter.open.values() if each.id != self.run.id]:
            self._reporter.finish(run, Outcome(State.ABORT), lost, at)
        if not outcome.is_certain:
            self.ledger.gap(
                GapKind.UNKNOWN_OUTCOME, "the job's exit code cannot be seen, so it may have failed"
            )
        self._reporter.finish(self.run, outcome, self.ledger.lineage(), at)

    def _end_children(self, outcome: Outcome, at: datetime | None) -> None:
        cut_short = outcome if outcome.failure else Outcome(State.ABORT)
        is_signalled = outcome.state is State.ABORT
        for query in self._interrupted:
            self._settle(query, cut_short if is_signalled else outcomes.of_query(query.end["error"]), at)
        for query in [*self._queries.unclaimed(), *reversed(list(self._queries))]:
            if query.outer and not query.run:
                query.outer.inner.append(query)
            else:
                self._settle(query, cut_short, at)
        for key, stream in self._streams.items():
            error = None if is_signalled else self._stream_errors.get(key)
            stream.end(outcomes.of_query(error) if error else cut_short, at)

    def _outcome(self) -> Outcome:
        hello = self._said["hello"]
        is_sql = hello.get("mainClass", "").endswith("SparkSQLCLIDriver")
        return outcomes.judge(
            self._said.get("ending", {}).get("evidence"),
            self._last_error,
            sql_exit=self._said.get("applicationEnd", {}).get("code") if is_sql else None,
            is_script=is_sql and hello.get("script", False),
        )

    def _started(self, fact: Fact) -> None:
        self.run = application_run(self._said["hello"], fact, self._emitter.settings, is_live=self._is_live)
        self._reporter.start(self.run, time_of(fact))
        if self._is_live:
            self._emitter.beat_for(self.run, at_once=True)

    def _query_started(self, fact: Fact) -> None:
        query = owner = self._queries.start(fact)
        if lost := self._queries.overdue():
            self._settle(lost, Outcome(State.ABORT), time_of(fact))
        if not query.commands or query.stream in self._streams:
            return
        while owner.outer and owner.outer.commands:
            owner = owner.outer
        # DDL is quick, and only its end shows whether it had anything to do.
        if not owner.run and not commands.is_definition(query.commands[0]) and (name := jobs.job_name(query)):
            self._start(owner, name)

    def _query_ended(self, fact: Fact) -> None:
        if not (query := self._queries.end(fact)):
            return
        if not query.outer and (query.plan or "error" in fact):
            self._last_error = fact.get("error")
        if query.outer and not query.run and len(query.outer.inner) < MAX_INNER:
            query.outer.inner.append(query)
        elif fact.get("stopping"):
            self._interrupted.append(query)
        else:
            self._settle(query, outcomes.of_query(fact.get("error")), time_of(fact))

    def _settle(self, query: Query, outcome: Outcome, at: datetime | None) -> None:
        """Report a query that is over, and those inside it."""
        if stream := self._streams.get(query.stream or ""):
            stream.ran(query)
        elif query.commands or query.run:
            self._settle_command(query, outcome, at)
        elif attempt := query.end.get("attempt"):
            self._reporter.finish(self._start(query, jobs.attempted_name(attempt)), outcome, Lineage(), at)
        else:
            effects.enter_reading(query, self._inputs)
            for each in query.inner:
                if each.end and not each.end.get("stopping"):
                    self._settle(each, outcomes.of_query(each.end.get("error")), time_of(each.end))
                else:
                    self._settle(each, outcome, at)
            if not query.outer:
                self._inputs.count(query.family(writers=False), may_be_lazy=True)

    def _settle_command(self, query: Query, outcome: Outcome, at: datetime | None) -> None:
        inputs = attrs.evolve(self._inputs, ledger=(ledger := Ledger()))
        effects.enter_command(query, inputs)
        if not commands.is_definition(query.commands[0]):
            inputs.count(query.family())
        if not query.end or (query.end.get("stopping") and outcome.state is State.ABORT):
            ledger.gap(
                GapKind.UNKNOWN_OUTCOME, "the driver ended during this write, which may be partly done"
            )
        if query.run or ledger.writes or ledger.gaps or outcome.state is not State.COMPLETE:
            run = query.run or self._start(query, jobs.job_name(query) or "write")
            self._reporter.finish(run, outcome, ledger.lineage(), at)

    def _stream_started(self, fact: Fact) -> None:
        if "run" not in fact:  # Format 1 has nothing else of it.
            self.ledger.gap(GapKind.UNSUPPORTED, "its streaming queries were not recorded")
            return
        assert self.run is not None
        run = child_run(self.run, f"stream.{fact.get('name') or fact['id']}", fact, streams=True)
        inputs = attrs.evolve(self._inputs, ledger=Ledger())
        every = progress_every(self._said["hello"]["conf"])
        self._streams[fact["run"]] = Stream(fact, run, self._reporter, inputs, every)

    def _stream_progressed(self, fact: Fact) -> None:
        if stream := self._streams.get(fact["run"]):
            stream.progressed(fact)

    def _stream_ended(self, fact: Fact) -> None:
        if fact.get("stopping"):
            self._stream_errors[fact["run"]] = fact["error"]
        elif stream := self._streams.pop(fact["run"], None):
            stream.end(outcomes.of_query(fact.get("error")), time_of(fact))

    def _start(self, query: Query, name: str) -> Run:
        assert self.run is not None
        if self._emitter.settings.job_names == "official":
            name = official_names.job_name(query) or name
        query.run = child_run(self.run, name, query.start)
        self._reporter.start(query.run, time_of(query.start))
        return query.run
