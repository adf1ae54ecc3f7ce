"""Starts and ends DAG runs. Which process hears of each step differs by version, and none hears of all."""

from __future__ import annotations

from datetime import datetime, timedelta, timezone
from typing import Any

from lineage_emitters.emitter import Emitter, Heir
from lineage_emitters.guard import shielded
from lineage_emitters.model import Failure, Lineage, Run, State
from lineage_emitters_airflow import compat, facets, runs, verdicts
from lineage_emitters_airflow.policy import Policy
from lineage_emitters_airflow.section import namespace_of

MAX_CLEARS = 20  # Between two looks at a run.
FRESH = timedelta(seconds=5)


class DagRuns:
    def __init__(self, emitter: Emitter, policy: Policy) -> None:
        self._emitter, self._policy = emitter, policy
        self._namespace = namespace_of(emitter.settings)
        self._test: Run | None = None

    def start(self, dag_run: Any, dag: Any) -> None:
        run_id = runs.dag_run_id(dag_run, self._namespace)
        # One that has ended keeps its id if a person queues it again without a clear.
        if dag_run.last_scheduling_decision and self._emitter.has_ended(run_id):
            return
        if self._is_reported(dag_run, dag) and not self._emitter.is_left(run_id):
            run = runs.of_dag(dag_run, dag, self._namespace)
            self._emitter.start(run, _layout(dag), remember=False, heir=Heir.HOST)

    def start_test(self, dag_run: Any, dag: Any, *, is_here: bool) -> None:
        """`dags test` fires no start hook. Unless it `is_here`, each task's process makes this event."""
        if self._is_reported(dag_run, dag):
            run, heir = runs.of_dag(dag_run, dag, self._namespace), Heir.NEXT_PROCESS if is_here else None
            self._emitter.start(run, _layout(dag), at=compat.made_at(dag_run), remember=is_here, heir=heir)
            self._test = run

    def abort_test(self) -> None:
        if self._test and self._emitter.is_open(self._test):
            self._emitter.finish(self._test, State.ABORT)

    def follow_clears(self, dag_run: Any, dag: Any) -> None:
        """Clearing a task of a DAG run that is under way changes the run's id on Airflow 3, with no hook."""
        number = dag_run.clear_number or 0
        earlier = [
            runs.dag_run_id(dag_run, self._namespace, each)
            for each in range(max(number - MAX_CLEARS, 0), number)
        ]
        left = filter(self._emitter.is_left, earlier)
        if [each for each in left if self._emitter.reconciler.end(each, verdicts.CLEARED)]:
            self.start(dag_run, dag)

    def end(self, dag_run: Any, dag: Any, error: str | None, tasks: dict[str, str], *, by_hand: bool) -> None:
        if not self._is_reported(dag_run, dag):
            return
        run = runs.of_dag(dag_run, dag, self._namespace)
        if not self._emitter.is_open(run):
            self.follow_clears(dag_run, dag)
            # A run that had ended keeps its end date when a person marks it.
            is_open = (
                not by_hand or not dag_run.end_date or datetime.now(timezone.utc) - dag_run.end_date < FRESH
            )
            never_started = dag_run.start_date is None and not self._emitter.is_left(run.id)
            if not self._emitter.takes_end(run, is_open=is_open):
                return
            if never_started:
                self._emitter.start(run)
        lineage = Lineage(run_facets=facets.of_states(dag_run, tasks))
        failure = Failure(message=f"the DAG run failed: {error}") if error else None
        self._emitter.finish(run, State.FAIL if error else State.COMPLETE, lineage, failure=failure)

    def _is_reported(self, dag_run: Any, dag: Any) -> bool:
        return not compat.is_stand_in(dag_run) and self._policy.of_dag(dag_run.dag_id, dag).emit


def _layout(dag: Any) -> Lineage:
    with shielded("describe a DAG's tasks"):
        return Lineage(job_facets=facets.of_layout(dag))
    return Lineage()
