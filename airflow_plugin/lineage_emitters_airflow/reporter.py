"""Turns Airflow's listener hooks into runs."""

from __future__ import annotations

import atexit
import os
from contextlib import suppress
from functools import cache
from typing import Any

import attrs

from lineage_emitters import config, redaction
from lineage_emitters.capture import drivers
from lineage_emitters.emitter import Emitter, Heir, failure_from
from lineage_emitters.guard import log, shielded, warn
from lineage_emitters.model import Failure, Lineage, Run, State
from lineage_emitters.reconciler import Verdict
from lineage_emitters.transport.delivery import TASK_FLUSH_TIMEOUT
from lineage_emitters_airflow import compat, runs, section, source, verdicts
from lineage_emitters_airflow.dag_runs import DagRuns
from lineage_emitters_airflow.doorbell import doorbell
from lineage_emitters_airflow.policy import Controls, Policy
from lineage_emitters_airflow.tries import Try, watch_drivers


def reporting_settings() -> config.Settings | None:
    """None where we are not the ones to report runs."""
    settings = section.load_settings()
    if settings.disabled:
        return None
    if not compat.IS_SUPPORTED:
        warn("host", f"Airflow {compat.VERSION} is not supported, so no lineage is sent. Install 2.11 or 3.")
        return None
    if section.is_left_to_the_provider(settings):
        log.info("The OpenLineage provider is active. [openlineage] disabled = true hands over to us.")
        return None
    return settings


@cache
def active_reporter() -> Reporter | None:
    return Reporter(settings) if (settings := reporting_settings()) else None


class Reporter:
    def __init__(self, settings: config.Settings) -> None:
        self._emitter, self._policy = Emitter(settings, courier=doorbell.ring), Policy()
        self._namespace = section.namespace_of(settings)
        self._dag_runs = DagRuns(self._emitter, self._policy)
        self._started_in: int | None = None  # `dags test` and the API server announce no start.
        self._try: Try | None = None
        if mask := compat.secrets_masker():
            redaction.add_masker(mask)

    @property
    def _has_started(self) -> bool:
        return self._started_in == os.getpid()

    def process_started(self, component: Any) -> None:
        """A task's process calls this before it imports the DAG file."""
        self._started_in = os.getpid()
        if self._emitter.settings.capture and not compat.is_a_job(component):
            watch_drivers()

    def prepare_forks(self) -> None:
        """In a worker of LocalExecutor, which runs no SQL itself, so that each task need not."""
        if self._emitter.settings.capture:
            drivers.watch()

    def process_stopping(self) -> None:
        """A task's process ends with `os._exit` right after this, which would cut the sender off."""
        self._settle()
        if compat.IS_2:  # Its supervisors stop here too, perhaps after a task that was killed.
            self._emitter.sweep()
        if doorbell.is_ours:
            doorbell.close()
            self._emitter.adopt()
        self._emitter.close(TASK_FLUSH_TIMEOUT)

    def _test_stopping(self) -> None:
        """A test run can stop short, and a test of one task has no DAG run whose end would flush."""
        with shielded("end a test run"):
            self._settle()
            self._dag_runs.abort_test()
            self._emitter.close()

    def dag_started(self, dag_run: Any) -> None:
        self._dag_runs.start(dag_run, getattr(dag_run, "dag", None))

    def dag_ended(self, dag_run: Any, *, error: str | None) -> None:
        from lineage_emitters_airflow import endings

        if compat.text(dag_run.state) not in ("success", "failed"):  # Marked by hand, but teardowns go on.
            return
        self._settle()
        dag, tasks = getattr(dag_run, "dag", None), dict[str, str]()
        is_test = not self._has_started and (compat.IS_2 or compat.is_test_run(dag_run))
        if is_test:
            self._dag_runs.start_test(dag_run, dag, is_here=True)
        with shielded("read the states of a DAG run's tasks"):
            tasks = endings.final_states(dag_run)
        self._dag_runs.end(dag_run, dag, error, tasks, by_hand=not self._has_started)
        if is_test:  # The process is about to end. The scheduler's loop, by contrast, must never wait.
            atexit.unregister(self._test_stopping)
            self._emitter.close()

    def task_started(self, task_instance: Any) -> None:
        self._settle()
        controls = self._controls(task_instance)
        if controls.emit:
            self._try = Try(task_instance, self._take_up(task_instance, controls), controls, self._emitter)
            self._try.watch()

    def task_ended(self, task_instance: Any, state: str, error: BaseException | str | None = None) -> None:
        if self._try and self._try.run.id == runs.task_ref(task_instance, self._namespace).id:
            attempt, self._try = self._try, None
            run, lineage = attempt.run, attempt.stop(state)
        elif not (controls := self._controls(task_instance)).emit:
            return
        elif compat.in_own_process(task_instance):  # No start hook fires before a template error.
            self._settle()
            run, lineage = self._take_up(task_instance, controls), Lineage()
        else:
            self._ended_outside(task_instance, state, error)
            return
        failure = Failure(message=error) if isinstance(error, str) else error and failure_from(error)
        self._emitter.finish(run, State.FAIL if failure else State.COMPLETE, lineage, failure=failure or None)

    def _controls(self, task_instance: Any) -> Controls:
        return self._policy.of_task(
            task_instance.dag_id, task_instance.task_id, getattr(task_instance, "task", None)
        )

    def _take_up(self, task_instance: Any, controls: Controls) -> Run:
        """Start the try that runs in this process, or resume it."""
        task, dag_run, settings = task_instance.task, compat.dag_run_of(task_instance), self._emitter.settings
        home = settings.home if self._has_started else None
        run = runs.of_task(task_instance, task, self._namespace, own=True, home=home)
        if controls.include_source_code and settings.sql_text == "full":
            run = attrs.evolve(run, job=attrs.evolve(run.job, text=source.code_of(task)))
        if not doorbell.is_inherited:  # Else the scheduler does.
            self._emitter.sweep()
        if not self._has_started:
            atexit.unregister(self._test_stopping)
            atexit.register(self._test_stopping)
        if not self._has_started or compat.is_test_run(dag_run):
            if not compat.is_lone_task_test():
                self._dag_runs.start_test(dag_run, task.dag, is_here=not self._has_started)
        elif dag_run.clear_number and not compat.IS_2:
            self._dag_runs.follow_clears(dag_run, task.dag)
        heir = Heir.HOST if self._has_started else Heir.NEXT_PROCESS
        is_resumed = compat.is_resumed(task_instance, paused_here=self._emitter.is_left(run.id))
        since = compat.running_since(task_instance) if self._has_started else None
        self._emitter.take_up(run, heir, is_resumed=is_resumed, since=since)
        return run

    def _settle(self) -> None:
        """For a try that got no end hook: it has paused or, on Airflow 2, was skipped or stopped."""
        attempt, self._try = self._try, None
        if attempt is None:
            return
        state = compat.text(compat.field(attempt.task_instance, "state"))
        by_itself = not compat.IS_2 or compat.field(attempt.task_instance, "end_date") is not None
        if state and (verdict := verdicts.of_state(state, by_itself=by_itself)):
            outcome = "failed" if state != "skipped" or not by_itself else state
            self._emitter.finish(attempt.run, verdict.state, attempt.stop(outcome), failure=verdict.failure)
        else:
            self._emitter.suspend(attempt.run, attempt.stop(None))

    def _has_unheard_process(self, task_instance: Any, run: Run) -> bool:
        """Airflow has a try as running well before its process reaches our hook."""
        with suppress(OSError):
            if recorded := self._emitter.reconciler.details(run.id):
                return bool(task_instance.pid != recorded.get("pid"))
        return compat.runs_tasks_here(getattr(task_instance, "task", None))

    def _ended_outside(self, task_instance: Any, state: str, error: BaseException | str | None) -> None:
        task = getattr(task_instance, "task", None)
        run = runs.of_task(task_instance, task, self._namespace, own=False)
        is_unheard = self._has_unheard_process(task_instance, run)
        if not compat.IS_2 and not self._has_started:
            # Marked by hand. The API server cannot tell whether the try had started, or had ended long ago.
            ended = {"success": State.COMPLETE, "failed": State.FAIL}.get(state, State.ABORT)
            verdict = Verdict(ended, f"it was marked {state} by hand", has_unheard_process=is_unheard)
            self._emitter.end_from_outside(run, verdict, is_open=False)
            return
        # Airflow 2 gives no reason for a zombie, only its ids.
        reason = "Airflow found its process dead" if str(error)[:1] == "{" else str(error)
        verdict = Verdict(State.FAIL, reason, has_unheard_process=is_unheard)
        # A try that is failed in the queue may yet run. One that ran here and left no record died early.
        is_open, has_started = compat.had_a_process(task_instance), not compat.runs_tasks_here(task)
        self._emitter.end_from_outside(run, verdict, is_open=is_open, has_started=has_started)
        if not self._has_started:  # Airflow 2 does this in a short-lived child of its DAG processor.
            self._emitter.close(TASK_FLUSH_TIMEOUT)
