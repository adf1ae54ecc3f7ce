"""The runs of a period, as `graph.work` takes them, and what they leave unsaid."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from functools import cache

from lineage_emitters.answers.reports.scope import Scope
from lineage_emitters.graph.model import FAILED, Attempt, Gap
from lineage_emitters.graph.work import BYTES, BYTES_BILLED, BYTES_READ, ROWS, SLOT_SECONDS, Job, Nodes, Run
from lineage_emitters.phrases import counted
from lineage_emitters.store.index import periods
from lineage_emitters.store.index.schema import WRITE

_BILLED = {"bytesBilled": BYTES_BILLED, "bytesProcessed": BYTES_READ, "slotMs": SLOT_SECONDS}
_UNSAID = {
    "start": ("unknown_time", "run", "no start is known for {}, so that time is not counted"),
    "end": ("unknown_time", "run", "no end is known for {}, so time is counted up to the last event"),
    "own end": ("reconciled", "run", "another process ended {}, so that time may be too long"),
    "rows": ("unknown_count", "write", "no row count is known for {}"),
}


class Usage:
    """Time is counted where it falls. Rows and bytes belong to the period in which their run ended."""

    def __init__(self, scope: Scope) -> None:
        self.runs: dict[str, Run] = {}
        self._scope, self._unsaid = scope, {key: Counter[Job]() for key in _UNSAID}
        self._written: dict[int, Nodes] = {}
        self._one = cache(lambda name: Nodes([scope.scene.nodes.of(name)]))
        self._job, self._later = cache(Job), set[str]()
        db, last = scope.scene.records.db, scope.until
        for attempt, tested in periods.runs(db, scope.since, scope.until):
            self._add_run(attempt, tested)
            last = max(last, attempt.time)
        for use in periods.counted(db, scope.since, last):
            if run := self.runs.get(use.run):
                self._add_use(run, use)
        lanes = {run.lane for run in self.runs.values() if not run.subjects}
        self._standing = scope.scene.links.standing([*lanes, *(-lane for lane in lanes)])
        self.usual = cache(self._usual)

    def gaps(self, jobs: Collection[Job] | None) -> Iterator[Gap]:
        """About these jobs, or all."""
        for key, (kind, noun, said) in _UNSAID.items():
            if counts := Counter(
                {job: n for job, n in self._unsaid[key].items() if jobs is None or job in jobs}
            ):
                job = min(counts, key=lambda each: (-counts[each], each.name))
                yield Gap(kind, f"{said.format(counted(counts.total(), noun))}. {job.name} has the most.")
        sources = None if jobs is None else {job.source for job in jobs if job.source}
        for verdict in self._scope.scene.setting.judge(sources):
            if verdict.state.is_failing:
                name, state = verdict.source.name, verdict.state.value
                yield Gap(
                    state, f"{name} is {state.replace('_', ' ')}, so its runs may be missing", None, name
                )

    def _usual(self, lane: int) -> Nodes:
        """What its job writes. A job that only reads is itself the consumer."""
        for track in (lane, -lane):
            if names := [
                output.name for each in self._standing.get(track, ()) for output in each.plan.outputs
            ]:
                return Nodes(map(self._scope.scene.nodes.of, names))
        return self._written.get(lane, Nodes())

    def _add_run(self, attempt: Attempt, tested: Collection[int]) -> None:
        scope, job = self._scope, self._job(attempt.namespace, attempt.job, attempt.source)
        span = round(max(attempt.started, scope.since) * 1e3), round(min(attempt.time, scope.until) * 1e3)
        is_timed, is_open = attempt.started < attempt.time, attempt.state == "RUNNING"
        run = Run(job, attempt.lane, attempt.parent, span if is_timed else None, attempt.state in FAILED)
        self.runs[attempt.id] = run
        if tested:
            run.subjects = Nodes(map(scope.scene.nodes.of, tested))
        if attempt.time > scope.until:
            self._later.add(attempt.id)
        elif attempt.billed:
            run.counts = tuple((_BILLED[key], None, amount) for key, amount in attempt.billed.items())
        if is_open or not is_timed or attempt.is_reconciled:
            self._unsaid["end" if is_open else "own end" if is_timed else "start"][job] += 1

    def _add_use(self, run: Run, use: periods.Counted) -> None:
        (node,) = nodes = self._one(use.name)
        if use.side == WRITE:
            run.subjects = self._written[run.lane] = run.subjects | nodes if run.subjects else nodes
        if use.run in self._later or (use.side == WRITE and use.written == 0):
            return
        if use.side != WRITE and any(count[:2] == (BYTES_READ, None) for count in run.counts):
            return  # The warehouse's own figure holds it.
        if use.side == WRITE and use.rows is not None:
            run.counts += ((ROWS, node, use.rows),)
        if use.size is not None:
            run.counts += ((BYTES if use.side == WRITE else BYTES_READ, node, use.size),)
        if use.side == WRITE and use.lacks_rows:
            self._unsaid["rows"][run.job] += 1
