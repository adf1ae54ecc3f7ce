"""Reads the DAGs and their runs from Airflow's own database. It never writes, and holds no lock."""

from __future__ import annotations

import hashlib
import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from airflow import settings
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.serialized_dag import SerializedDagModel
from airflow.models.taskinstance import TaskInstance
from sqlalchemy import func, or_, select, tuple_

from lineage_emitters.config.matching import Scope
from lineage_emitters.transport.beats import MAX_LISTED, Dag, Witnessed
from lineage_emitters_airflow import compat
from lineage_emitters_airflow.policy import Policy

MAX_RUNS = 5_000  # At one reading. The rest follow at the next.
CHUNK = 200
POLICY_SECONDS = 600  # For how long we trust what a DAG has said of being left out.

_dags, _runs, _tasks = DagModel.__table__.c, DagRun.__table__.c, TaskInstance.__table__.c
_UNFINISHED = ("queued", "running")
_IS_PRESENT = _dags.is_active if compat.IS_2 else ~_dags.is_stale
_SCHEDULE = _dags.schedule_interval.label("timetable_summary") if compat.IS_2 else _dags.timetable_summary
_DUE = _runs.data_interval_end.label("run_after") if compat.IS_2 else _runs.run_after
# Airflow 2 tells us of a task only after its `pre_execute`, in which it can skip itself.
_COUNTED = ("success", "failed") if compat.IS_2 else ("success", "failed", "skipped")
_DAGS = (
    select(
        _dags.dag_id,
        _dags.is_paused,
        _SCHEDULE,
        _dags.next_dagrun_create_after,
        _dags.owners,
        _dags.has_import_errors,
    )
    .where(or_(_IS_PRESENT, _dags.has_import_errors))  # A DAG whose file broke is still expected.
    .order_by(_dags.dag_id)
    .limit(MAX_LISTED)
)


def deployment(namespace: str) -> str:
    """The same for all schedulers on one database. Two databases can have one address, as under Compose."""
    url = settings.engine.url
    return hashlib.sha256(f"{url.host}:{url.port}/{url.database} {namespace}".encode()).hexdigest()[:16]


class Census:
    def __init__(
        self,
        namespace: str,
        since: datetime,
        is_reported: Callable[[str], bool],
        policy: Policy | None,
        *,
        counts_tasks: bool,
    ) -> None:
        """Runs that started before `since` are not ours to vouch for. `is_reported` takes a job's name.

        With a `policy`, each DAG is loaded to see whether it or its tasks are left out.
        """
        self._scope, self._since = Scope(namespace=namespace), since
        self._passes_filters, self._policy, self._counts_tasks = is_reported, policy, counts_tasks
        self._left_out: dict[str, set[str | None]] = {}  # A DAG's tasks, and None for the DAG itself.
        self._left_out_since = time.monotonic()
        self._last_id: int | None = None
        self._unfinished: list[int] = []

    def take(self) -> tuple[list[Dag], list[Witnessed]]:
        """All DAGs, and the runs that are new or were unfinished the last time."""
        if time.monotonic() - self._left_out_since > POLICY_SECONDS:
            self._left_out, self._left_out_since = {}, time.monotonic()
        with settings.engine.connect() as connection:
            dags, runs = connection.execute(_DAGS).all(), self._changed_runs(connection)
            started = [
                run
                for run in runs
                if run.start_date
                and run.start_date >= self._since
                and run.state != "queued"
                and not compat.is_stand_in(run)
            ]
            ended = [(run.dag_id, run.run_id) for run in started if run.state not in _UNFINISHED]
            tasks = Counter(self._tasks_run(connection, ended) if self._counts_tasks else ())
        self._last_id = max([self._last_id or 0, *(run.id for run in runs)])
        self._unfinished = [run.id for run in runs if run.state in _UNFINISHED][:MAX_RUNS]
        queued = {run.dag_id: run.run_after for run in reversed(runs) if run.state == "queued"}
        return (
            [_dag(row, queued.get(row.dag_id)) for row in dags if self._is_reported(row.dag_id)],
            [
                self._witnessed(run, tasks[run.dag_id, run.run_id])
                for run in started
                if self._is_reported(run.dag_id)
            ],
        )

    def _is_reported(self, dag_id: str, task_id: str | None = None) -> bool:
        if self._policy and dag_id not in self._left_out:
            dag = SerializedDagModel.get_dag(dag_id)
            tasks = dag.task_dict.items() if dag else ()
            left_out: set[str | None] = {
                name for name, task in tasks if not self._policy.of_task(dag_id, name, task).emit
            }
            self._left_out[dag_id] = left_out if self._policy.of_dag(dag_id, dag).emit else {None, *left_out}
        job = f"{dag_id}.{task_id}" if task_id else dag_id
        return task_id not in self._left_out.get(dag_id, ()) and self._passes_filters(job)

    def _changed_runs(self, connection: Any) -> list[Any]:
        """By indexes alone, since the table may hold millions."""
        columns = (
            _runs.id,
            _runs.dag_id,
            _runs.run_id,
            _runs.state,
            _runs.start_date,
            _runs.end_date,
            _DUE,
        )
        if self._last_id is None:
            self._last_id = max((connection.scalar(select(func.max(_runs.id))) or 0) - CHUNK, 0)
        query = select(*columns).order_by(_runs.id).limit(MAX_RUNS)
        found = {run.id: run for run in connection.execute(query.where(_runs.id > self._last_id))}
        newest = max(found, default=self._last_id)
        for state in _UNFINISHED:
            found |= {
                run.id: run
                for run in connection.execute(query.where(_runs.state == state, _runs.id <= newest))
            }
        for ids in chunks([each for each in self._unfinished if each not in found]):
            found |= {run.id: run for run in connection.execute(query.where(_runs.id.in_(ids)))}
        return sorted(found.values(), key=lambda run: run.id)

    def _tasks_run(self, connection: Any, runs: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
        """A run once for each task that a worker ran. One that the scheduler ends by itself has no pid."""
        for chunk in chunks(runs):
            query = select(_tasks.dag_id, _tasks.run_id, _tasks.task_id).where(
                tuple_(_tasks.dag_id, _tasks.run_id).in_(chunk),
                _tasks.state.in_(_COUNTED),
                _tasks.pid.is_not(None),
            )
            for dag_id, run_id, task_id in connection.execute(query):
                if self._is_reported(dag_id, task_id):
                    yield dag_id, run_id

    def _witnessed(self, run: Any, tasks: int) -> Witnessed:
        return Witnessed(
            source=f"airflow/{run.dag_id}",
            key=run.run_id,
            by="scheduler",
            started=run.start_date,
            ended=None if run.state in _UNFINISHED else run.end_date,
            tasks=tasks,
            scope=self._scope,
        )


def described_dags() -> Iterator[dict[str, Any]]:
    """For `sources discover`, with the keys of Airflow's REST API."""
    with settings.engine.connect() as connection:
        rows = connection.execute(_DAGS).all()
    for row in rows:
        stored = SerializedDagModel.get(row.dag_id)
        dag = stored.data["dag"] if stored else {}
        zone = (dag.get("timetable", {}).get("__var") or {}).get("timezone") or dag.get("timezone")
        yield {**row._asdict(), "timetable_summary": _schedule(row), "owners": _owners(row), "timezone": zone}


def _dag(row: Any, queued_for: datetime | None) -> Dag:
    """Airflow moves its next time on when it queues a run, but that run is still due until it starts."""
    return Dag(
        source=f"airflow/{row.dag_id}",
        paused=bool(row.is_paused),
        schedule=_schedule(row),
        broken=bool(row.has_import_errors),
        next_due=min(filter(None, (row.next_dagrun_create_after, queued_for)), default=None),
        owner=", ".join(name for name in _owners(row) if name != "airflow") or None,
    )


def _schedule(row: Any) -> str | None:
    """Airflow 2 keeps a cron expression, a name or a duration."""
    return None if row.timetable_summary in (None, "None") else str(row.timetable_summary)


def _owners(row: Any) -> list[str]:
    return sorted(filter(None, map(str.strip, (row.owners or "").split(","))))


def chunks(items: list[Any]) -> Iterator[list[Any]]:
    return (items[start : start + CHUNK] for start in range(0, len(items), CHUNK))
