"""What one file's events add up to: its runs, datasets and column edges."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

import attrs

from lineage_emitters.comparison.names import Names
from lineage_emitters.events.parsing import count_of, text_of
from lineage_emitters.events.reading import ENDS, RunFacts, run_facts
from lineage_emitters.events.wire import Json, at, parent_facet
from lineage_emitters.model import DatasetId

# They pick rows. The official Spark listener lists them under every column, unless it is told otherwise.
_KEYS = ("JOIN", "FILTER", "GROUP_BY", "SORT")
_STATEMENTS = ("QUERY", "SQL")  # The job types that the Airflow provider and dbt-ol give them.


class Flow(NamedTuple):
    source: DatasetId
    source_column: str
    target: DatasetId
    column: str | None  # None: it picks the target's rows.


@attrs.define(eq=False, kw_only=True)
class SeenRun:
    id: str
    namespace: str
    job: str
    time: datetime  # Of its first event.
    parent: str | None = None
    host_key: str | None = None  # The host's own id for the outermost run.
    attempt: tuple[int, int] | None = None  # An Airflow task's map index and try.
    is_statement: bool = False  # One statement of its parent's.
    end: tuple[bool, datetime, str] | None = None  # Whether it is the run's own, its time, and its state.
    reads: set[DatasetId] = attrs.field(factory=set)
    writes: set[DatasetId] = attrs.field(factory=set)

    @property
    def state(self) -> str | None:
        return self.end[2] if self.end else None


class Side:
    """The order of events, and their repeats, make no difference."""

    def __init__(self, events: Iterable[Json], names: Names) -> None:
        self._names = names
        self.events = self.folded = 0
        self.runs: dict[str, SeenRun] = {}
        self.datasets: set[DatasetId] = set()
        self.flows: set[Flow] = set()
        for event in events:
            self._add(event)

    def fold_statements(self, matched: Collection[SeenRun]) -> None:
        """A statement's run that has no partner counts as a part of its parent, if that has one."""
        for run in list(self.runs.values()):
            parent = self.runs.get(run.parent or "")
            if run.is_statement and run not in matched and parent and parent in matched:
                parent.reads |= run.reads
                parent.writes |= run.writes
                del self.runs[run.id]
                self.folded += 1

    def _add(self, event: Json) -> None:
        self.events += 1
        self._datasets([event.get("dataset")])
        reads, writes = self._datasets(event.get("inputs")), self._datasets(event.get("outputs"))
        if facts := run_facts(event):
            run = self._run(event, facts)
            run.reads |= reads
            run.writes |= writes

    def _run(self, event: Json, facts: RunFacts) -> SeenRun:
        if (run := self.runs.get(facts.run)) is None:
            run = self.runs[facts.run] = SeenRun(id=facts.run, namespace="", job="", time=facts.time)
        if not run.job or (facts.time, facts.job) < (run.time, run.job):
            run.time, run.job, run.namespace = facts.time, facts.job, facts.scope.namespace or ""
        parent = text_of(at(parent_facet(event), "run", "runId"))
        run.parent = run.parent or (parent and parent.lower())
        run.host_key = run.host_key or facts.key
        run.attempt = run.attempt or _attempt(event["run"].get("facets"))
        run.is_statement |= at(event, "job", "facets", "jobType", "jobType") in _STATEMENTS
        if facts.state and facts.state in ENDS:
            end = (not facts.is_reconciled, facts.time, facts.state)
            run.end = max(run.end or end, end)
        return run

    def _datasets(self, listed: Any) -> set[DatasetId]:
        found = set()
        for each in _items(listed):
            if dataset := self._names.read(each):
                found.add(dataset)
                for link in map(self._names.read, _items(at(each, "facets", "symlinks", "identifiers"))):
                    self._names.join(dataset, link or dataset)
                self.flows.update(self._flows(dataset, at(each, "facets", "columnLineage")))
        self.datasets |= found
        return found

    def _flows(self, target: DatasetId, facet: Any) -> Iterator[Flow]:
        fields = at(facet, "fields")
        columns = fields.items() if isinstance(fields, dict) else ()
        listed = [(text_of(name), at(each, "inputFields")) for name, each in columns]
        for column, sources in [*listed, (None, at(facet, "dataset"))]:
            for each in _items(sources):
                source, field = self._names.read(each), text_of(at(each, "field"))
                if source and field:
                    ways = _items(at(each, "transformations")) or [None]
                    for picks_rows in {at(way, "subtype") in _KEYS for way in ways}:
                        yield Flow(source, field, target, None if picks_rows else column)


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _attempt(facets: Any) -> tuple[int, int] | None:
    ours, theirs = at(facets, "lineageEmitters_host", "details"), at(facets, "airflow", "taskInstance")
    number = count_of(at(ours, "tryNumber") or at(theirs, "try_number"))
    return (count_of(at(ours, "mapIndex") or at(theirs, "map_index")), number) if number else None
