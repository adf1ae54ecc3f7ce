"""Finds in Airflow's database the ends for which no hook fires, and ends those runs.

A try that has a process is ended where that runs. One that is paused has none, so a scheduler does it.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple

import attrs
from airflow import settings
from airflow.jobs.job import Job
from airflow.models.dagrun import DagRun
from airflow.models.serialized_dag import SerializedDagModel
from airflow.models.taskinstance import TaskInstance
from airflow.models.taskinstancehistory import TaskInstanceHistory
from sqlalchemy import select, tuple_
from sqlalchemy.orm import Session, object_session

from lineage_emitters.emitter import Emitter
from lineage_emitters.reconciler import Verdict
from lineage_emitters_airflow import compat, runs, verdicts
from lineage_emitters_airflow.census import chunks
from lineage_emitters_airflow.dag_runs import DagRuns
from lineage_emitters_airflow.policy import Policy
from lineage_emitters_airflow.section import namespace_of

MAX_FOLLOWED = 50_000  # Paused tries.
MAX_STATES = 5_000  # Tasks of one DAG run.

_jobs, _runs, _tasks = Job.__table__.c, DagRun.__table__.c, TaskInstance.__table__.c
_history = TaskInstanceHistory.__table__.c
_KEY = ("dag_id", "run_id", "task_id", "map_index", "try_number")
_OVER = ("success", "failed", "skipped", "upstream_failed", "removed")


class _Try(NamedTuple):
    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    number: int


_Process = tuple[str | None, int | None]  # The machine and the process that had a try last.
_never_resumed: deque[tuple[_Try, _Process]] = deque(maxlen=MAX_FOLLOWED)  # From the scheduler's own thread.


def _columns(table: Any) -> list[Any]:
    return [
        table[name] for name in (*_KEY, "hostname", "pid", "state", "next_method", "end_date", "max_tries")
    ]


def _try_of(row: Any) -> _Try:
    return _Try(*row[: len(_KEY)])


def _process_of(row: Any) -> _Process:
    return row.hostname or None, row.pid


def final_states(dag_run: Any) -> dict[str, str]:
    """In the hook, on the session that holds them. Of a mapped task's states, a failure stands for all."""
    query = select(*_columns(_tasks)).where(_tasks.dag_id == dag_run.dag_id, _tasks.run_id == dag_run.run_id)
    states: dict[str, str] = {}
    with Session(settings.engine) as own:  # It connects only if it is used, as under `dags test`.
        rows = (object_session(dag_run) or own).execute(query).all()
    for row in rows:
        if row.next_method:  # It may have paused and ended between two of our looks.
            _never_resumed.append((_try_of(row), _process_of(row)))
        if row.state and states.get(row.task_id) != "failed" and len(states) < MAX_STATES:
            states[row.task_id] = str(compat.text(row.state))
    return states


class Endings:
    def __init__(self, emitter: Emitter, scheduler: Any) -> None:
        self._emitter, self._scheduler, self._policy = emitter, scheduler, Policy()
        self._namespace = namespace_of(emitter.settings)
        self._recorded: dict[str, Mapping[str, Any]] = {}  # The details of this machine's runs, by id.
        self._paused: dict[_Try, _Process] = {}

    def look(self) -> None:
        """It only reads, by indexes."""
        reconciler = self._emitter.reconciler
        self._recorded = {
            run: self._recorded.get(run) or reconciler.details(run) for run in reconciler.unowned()
        }
        with Session(settings.engine, autoflush=False) as session:
            schedulers = self._living_schedulers(session)
            own = compat.field(self._scheduler, "id")
            self._end_dag_runs(session, is_alone=schedulers in ([], [own]))
            self._end_tries(session, leads=schedulers[:1] in ([], [own]))

    def _living_schedulers(self, session: Any) -> list[int]:
        """The oldest ends the paused tries of all, so that each is ended once."""
        patience = timedelta(seconds=compat.conf().getint("scheduler", "scheduler_health_check_threshold"))
        query = select(_jobs.id).where(
            _jobs.job_type == "SchedulerJob",
            _jobs.latest_heartbeat > datetime.now(timezone.utc) - patience,
            _jobs.state == "running",
        )
        return sorted(session.scalars(query))

    def _end_dag_runs(self, session: Any, *, is_alone: bool) -> None:
        recorded = [(run, each) for run, each in self._recorded.items() if each and "taskId" not in each]
        for chunk in chunks(recorded):
            keys = [(each["dagId"], each["dagRunId"]) for _, each in chunk]
            columns = _runs.dag_id, _runs.run_id, _runs.id, _runs.state, _runs.clear_number
            query = select(*columns, _runs.queued_at, _runs.start_date).where(tuple_(*columns[:2]).in_(keys))
            rows = {(row.dag_id, row.run_id): row for row in session.execute(query)}
            for key, (run, details) in zip(keys, chunk, strict=True):
                self._end_dag_run(session, run, details["clearNumber"], rows.get(key), is_alone=is_alone)

    def _end_dag_run(self, session: Any, run: str, clear_number: int, row: Any, *, is_alone: bool) -> None:
        reconciler = self._emitter.reconciler
        if row is None:
            reconciler.end(run, verdicts.DELETED)
            return
        state, is_cleared = compat.text(row.state), row.clear_number > clear_number
        if is_cleared and state == "running" and row.queued_at and row.queued_at > row.start_date:
            dag_run = session.get(DagRun, row.id)
            DagRuns(self._emitter, self._policy).follow_clears(dag_run, _dag(session, row.dag_id))
        elif is_cleared or (state in _OVER and row.clear_number == clear_number):
            # Airflow 2 has no hook for a run that is marked by hand. Otherwise another process has had one.
            verdict = verdicts.CLEARED if is_cleared else verdicts.of_state(state)
            if compat.IS_2 and is_alone and verdict:
                reconciler.end(run, verdict)
            else:
                reconciler.forget(run)

    def _end_tries(self, session: Any, *, leads: bool) -> None:
        query = select(*_columns(_tasks)).where(_tasks.state.in_(compat.PAUSED)).limit(MAX_FOLLOWED)
        paused = {_try_of(row): _process_of(row) for row in session.execute(query)}
        before = dict(self._paused)
        while _never_resumed:
            before.update([_never_resumed.popleft()])
        recorded = {
            _Try(
                each["dagId"], each["dagRunId"], each["taskId"], each.get("mapIndex", -1), each["tryNumber"]
            ): run
            for run, each in self._recorded.items()
            if "taskId" in each
        }
        for key, run in recorded.items():
            before.setdefault(key, (self._recorded[run].get("hostname"), self._recorded[run].get("pid")))
        doubtful = [key for key in before if key not in paused]
        for key, row, verdict in _outcomes(session, doubtful):
            if verdict is None:
                if key in self._paused and _process_of(row) == before[key]:  # It is on its way to a worker.
                    paused[key] = before[key]
            elif leads and (row is None or _process_of(row) == before[key]):
                self._end_try(
                    session, key, verdict, recorded.get(key), has_started=before[key][1] is not None
                )
            elif key in recorded and self._was_not_taken_up(recorded[key], row):
                self._emitter.reconciler.end(recorded[key], attrs.evolve(verdict, has_unheard_process=True))
            elif key in recorded:  # It was resumed, and so ended, on another machine.
                self._emitter.reconciler.forget(recorded[key])
        self._paused = paused

    def _was_not_taken_up(self, run: str, row: Any) -> bool:
        """Whether Airflow resumed a try on this machine, in a process that has not reached our hook."""
        details = self._recorded[run]
        is_new_here = row and row.hostname == details.get("hostname") and row.pid != details.get("pid")
        return bool(is_new_here) and not self._emitter.has_ended(run)

    def _end_try(
        self, session: Any, key: _Try, verdict: Verdict, run_id: str | None, *, has_started: bool
    ) -> None:
        if run_id:
            self._emitter.reconciler.end(run_id, verdict)
            return
        query = select(TaskInstance).where(
            *(_tasks[name] == value for name, value in zip(_KEY[:-1], key, strict=False))
        )
        if (task_instance := session.scalars(query).first()) is None:
            return
        dag = _dag(session, key.dag_id)
        task = dag and dag.task_dict.get(key.task_id)
        if self._policy.of_task(key.dag_id, key.task_id, task).emit:
            run = runs.of_task(task_instance, task, self._namespace, own=False, attempt=key.number)
            self._emitter.end_from_outside(run, verdict, is_open=True, has_started=has_started)


def _dag(session: Any, dag_id: str) -> Any:
    return SerializedDagModel.get_dag(dag_id, session=session)


def _outcomes(session: Any, tries: list[_Try]) -> Iterator[tuple[_Try, Any, Verdict | None]]:
    """Each try's row, which moves to the history once there is a later try, and its verdict if it is over."""

    def rows(table: Any, keys: list[Any]) -> dict[Any, Any]:
        named = tuple_(*(table[name] for name in _KEY[: len(keys[0])]))
        found = session.execute(select(*_columns(table)).where(named.in_(keys)))
        return {tuple(row[: len(keys[0])]): row for row in found}

    for chunk in chunks(tries):
        present, past = rows(_tasks, [key[:-1] for key in chunk]), rows(_history, chunk)
        for key in chunk:
            latest = present.get(key[:-1])
            row = past.get(key) or (latest if latest and latest.try_number == key.number else None)
            yield key, row, _verdict(row, latest)


def _verdict(row: Any, latest: Any) -> Verdict | None:
    if row is None or latest is None:
        return verdicts.DELETED
    state = compat.text(row.state)
    # The history has a try that was cleared as failed. Only a clear grants more tries.
    if state == "failed" and (latest.state == "restarting" or latest.max_tries != row.max_tries):
        return verdicts.CLEARED
    # A trigger that skips its task gives it an end date. A timeout does not.
    return verdicts.of_state(state, by_itself=bool(row.next_method and row.end_date))
