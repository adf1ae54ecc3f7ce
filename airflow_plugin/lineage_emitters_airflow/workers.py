"""Loaded with Airflow's policies, and so also in workers, which load no plugin. It imports nothing heavy.

A worker outlives its tasks. It can load our code once for all of them, and end the run of one that is killed.
"""

from __future__ import annotations

import functools
import threading
from types import ModuleType
from typing import TYPE_CHECKING, Any

from lineage_emitters.capture.imports import when_imported
from lineage_emitters.guard import shielded

if TYPE_CHECKING:
    from lineage_emitters.reconciler import Verdict

_TERMINATED = "SERVER_TERMINATED"


def _serve_celery(_module: ModuleType) -> None:
    from celery import signals

    signals.worker_init.connect(_before_forking, weak=False)
    signals.worker_ready.connect(_once_ready, weak=False)


def _before_forking(**_: Any) -> None:
    with shielded("load lineage-emitters for a worker's tasks"):
        from lineage_emitters_airflow import reporter, upkeep

        if reporter.reporting_settings():
            upkeep.preload()


def _once_ready(**_: Any) -> None:
    with shielded("look after a worker's outbox"):
        from lineage_emitters.emitter import Emitter
        from lineage_emitters_airflow import reporter, upkeep

        if settings := reporter.reporting_settings():
            arguments = (Emitter(settings),)
            threading.Thread(
                target=upkeep.keep_up, args=arguments, name="lineage-emitters-upkeep", daemon=True
            ).start()


def _watch_supervisor(module: ModuleType) -> None:
    """Airflow 3 fires no hook for a task that is killed with no retry left, or that it stops itself."""
    wait = module.ActivitySubprocess.wait

    @functools.wraps(wait)
    def watched(process: Any, *arguments: Any, **keywords: Any) -> Any:
        try:
            return wait(process, *arguments, **keywords)
        finally:
            with shielded("end the run of a task that died"):
                if process._exit_code or process._terminal_state in (None, _TERMINATED):
                    _after_death(process)
            with shielded("load lineage-emitters for a worker's tasks"):
                _after_task()

    module.ActivitySubprocess.wait = watched


def _after_task() -> None:
    from lineage_emitters_airflow.doorbell import doorbell

    if doorbell.is_inherited:
        from lineage_emitters_airflow.reporter import active_reporter

        if reporter := active_reporter():
            reporter.prepare_forks()


def _after_death(process: Any) -> None:
    from lineage_emitters.emitter import Emitter
    from lineage_emitters.transport.delivery import TASK_FLUSH_TIMEOUT
    from lineage_emitters_airflow import reporter

    if not (getattr(process, "ti", None) and (settings := reporter.reporting_settings())):
        return
    emitter, task = Emitter(settings), process.ti
    own = {"dagId": task.dag_id, "dagRunId": task.run_id, "taskId": task.task_id, "pid": process.pid}
    for run in list(emitter.reconciler.unowned()):
        if own.items() <= emitter.reconciler.details(run).items():
            if verdict := _verdict(process):
                emitter.reconciler.end(run, verdict)
            break
    emitter.sweep()
    emitter.close(TASK_FLUSH_TIMEOUT)  # A pod ends with this process.


def _verdict(process: Any) -> Verdict | None:
    """None if the try has paused, or if the scheduler ends it, as it does when it will be retried."""
    from lineage_emitters.model import State
    from lineage_emitters.reconciler import Verdict
    from lineage_emitters_airflow import compat, verdicts

    told = compat.text(process._terminal_state)
    if told == _TERMINATED:
        state = _state_of(process)
        return None if state == "up_for_retry" else verdicts.of_state(state) or verdicts.CLEARED
    if told and told != "failed":  # It had said how it ended, and then died in a callback.
        return verdicts.of_state(told, by_itself=True)
    if compat.text(process.final_state) != "failed":
        return None
    code = int(process._exit_code)
    return Verdict(
        State.FAIL,
        f"its process was killed by signal {-code}" if code < 0 else f"its process exited with {code}",
    )


def _state_of(process: Any) -> str | None:
    """As Airflow has it. A try that was cleared has lost its id, and with that its right to ask."""
    task = process.ti
    index = -1 if task.map_index is None else task.map_index
    try:
        answer = process.client.task_instances.get_task_states(
            dag_id=task.dag_id, map_index=index, task_ids=[task.task_id], run_ids=[task.run_id]
        )
    except Exception:  # noqa: BLE001  Whatever the cause, the try was stopped.
        return "skipped"
    return next(iter(answer.task_states.get(task.run_id, {}).values()), "removed")


with shielded("prepare a worker"):
    when_imported("airflow.sdk.execution_time.supervisor", _watch_supervisor)
    when_imported("airflow.providers.celery.executors.celery_executor_utils", _serve_celery)
