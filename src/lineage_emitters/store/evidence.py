"""Gathers each source's evidence for the judge. The work grows with the sources, not with their history."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from lineage_emitters.config.matching import Scope
from lineage_emitters.config.sources import Source
from lineage_emitters.health.evidence import Evidence, Launch, Pulse, SeenRun, Unreported
from lineage_emitters.health.findings import LONGEST_QUIET_RUN, horizon
from lineage_emitters.store import signs, streams, witnessed
from lineage_emitters.store.database import Connection, as_time
from lineage_emitters.store.registry import Expected
from lineage_emitters.store.streams import Stream
from lineage_emitters.transport.beats import Waiting

_LAUNCHES = """
    SELECT * FROM (
        SELECT source, namespace, job, integration,
            (SELECT min(time) FROM d_launches WHERE launcher = t.id AND time > answered) AS first,
            (SELECT max(time) FROM d_launches WHERE launcher = t.id)
        FROM d_launchers t
    ) WHERE first IS NOT NULL
"""


class _Launched(NamedTuple):
    source: str
    namespace: str
    task: str
    integration: str
    first: float
    last: float


class Gatherer:
    def __init__(
        self, db: Connection, now: datetime, sources: Sequence[Expected], covered: Collection[str]
    ) -> None:
        """`covered` names the sources whose host's records we can read."""
        self._db, self._covered = db, covered
        self._downtime = signs.downtime(db, now)
        self._doubted = witnessed.doubted_sources(db)
        launches = list(map(_Launched._make, db.execute(_LAUNCHES)))
        names = {*(source.emits_as for source, _ in sources), *(launch.source for launch in launches)}
        self._streams = streams.of_sources(db, names)

        # By the task's source, and by what it launches and its name.
        self._launches = defaultdict[str | tuple[str, str], list[_Launched]](list)
        self._expecting = defaultdict[str, list[_Launched]](list)  # By the kind or source that they name.
        for launch in filter(self._is_current, launches):
            self._launches[launch.source].append(launch)
            self._launches[launch.integration, launch.task].append(launch)
            self._expecting[launch.integration].append(launch)

        # By the stream of the run that they stand for, or by a scheduler's deployment.
        self._pulses = defaultdict[int | str | None, list[Pulse]](list)
        self._beating = defaultdict[int | None, list[str]](list)
        self._waiting = defaultdict[str, list[tuple[Pulse, Waiting]]](list)
        self.heard = signs.heard(db)
        for beat, received, stream, run_name in self.heard:
            pulse = Pulse(
                kind=beat.kind, host=beat.host, received=received, next_within=beat.next_within, run=run_name
            )
            self._pulses[stream if beat.run else beat.deployment].append(pulse)
            self._beating[stream] += [beat.run] if beat.run else []
            for outbox in beat.outboxes:
                for source in outbox.sources:
                    self._waiting[source].append((pulse, outbox))

    def evidence(self, expected: Expected) -> Evidence:
        source, registered = expected
        name, own, others = source.emits_as, list[Stream](), list[Stream]()
        for stream in self._streams.get(name, ()):
            (own if source.match.admits(stream.scope) else others).append(stream)
        newest, other = (max(each, key=lambda stream: stream.seen, default=None) for each in (own, others))
        whole = streams.latest_whole(own)
        keys: list[int | str] = [
            *(stream.id for stream in own),
            *([registered.deployment] if registered else []),
        ]
        return Evidence(
            latest=newest.latest if newest else None,
            whole=whole,
            open=tuple(self._open(source, own, whole)),
            short=tuple(self._short(source, own, whole)),
            clump=newest.clump if newest else None,
            pulses=tuple(pulse for key in keys for pulse in self._pulses.get(key, ())),
            waiting=tuple(self._waiting.get(name, ())),
            dag=registered.dag if registered else None,
            unreported=self._unreported(source, whole) if name in self._doubted else (),
            launches=tuple(self._launched(source, own)) if self._launches else (),
            has_witness=name in self._covered,
            elsewhere=(other.scope, other.latest.last) if other else None,
            downtime=self._downtime,
        )

    def _open(self, source: Source, own: list[Stream], whole: SeenRun | None) -> Iterator[SeenRun]:
        """One that beats matters however old it is."""
        for stream in own:
            if stream.has_open:
                slack = max(source.max_runtime or timedelta(), LONGEST_QUIET_RUN, source.grace)
                beating = (streams.run_by_id(self._db, run) for run in self._beating.get(stream.id, ()))
                yield from streams.runs(self._db, streams.OPEN, stream, _since(whole, slack)).union(beating)

    def _short(self, source: Source, own: list[Stream], whole: SeenRun | None) -> Iterator[SeenRun]:
        for stream in own:
            if stream.has_short:
                yield from streams.runs(self._db, streams.SHORT, stream, _since(whole, source.grace))

    def _unreported(self, source: Source, whole: SeenRun | None) -> tuple[Unreported, ...]:
        runs = witnessed.unreported(self._db, source.emits_as, _since(whole, source.grace))
        return tuple(run for run in runs if source.match.may_admit(run.witnessed.scope))

    def _is_current(self, launch: _Launched) -> bool:
        """Not if its DAG has run since without it."""
        of_dag = self._streams.get(launch.source, ())
        whole = streams.latest_whole(each for each in of_dag if each.scope.namespace == launch.namespace)
        return launch.last >= _since(whole, timedelta())

    def _launched(self, source: Source, own: list[Stream]) -> Iterator[Launch]:
        """Its own tasks' launches, and those of the tasks that are declared or known to launch it."""
        for each in self._launches.get(source.emits_as, ()):
            if source.match.may_admit(Scope(namespace=each.namespace)):
                yield _launch(each, each.first, is_own=True)
        tasks = {*source.match.values("parent"), *(each.scope.parent for each in own if each.scope.parent)}
        seen = max((stream.seen for stream in own), default=float("-inf"))
        kind = source.emits_as.partition("/")[0]
        of_its_kind = (each for task in sorted(tasks) for each in self._launches.get((kind, task), ()))
        by_name = (
            each
            for each in self._expecting.get(source.emits_as, ())
            if each.task in tasks or source.match.admits(Scope(namespace=each.namespace, parent=each.task))
        )
        for each in (*of_its_kind, *by_name):
            if each.last > seen:
                yield _launch(each, each.first if each.first > seen else each.last, is_own=False)


def _launch(row: _Launched, first: float, *, is_own: bool) -> Launch:
    return Launch(
        task=row.task,
        integration=row.integration,
        first=as_time(first),
        last=as_time(row.last),
        is_own=is_own,
    )


def _since(whole: SeenRun | None, slack: timedelta) -> float:
    time = horizon(whole, slack)
    return time.timestamp() if time else float("-inf")
