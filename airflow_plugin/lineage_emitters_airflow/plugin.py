"""What Airflow loads, in every one of its processes. The real work is imported when a hook first fires.

No hook may raise: an exception in one listener stops the listeners after it.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin

from lineage_emitters.guard import shielded
from lineage_emitters_airflow import compat, macros

if TYPE_CHECKING:
    from lineage_emitters_airflow.reporter import Reporter


def _report(call: Callable[[Reporter], None]) -> None:
    with shielded("follow an Airflow run"):
        from lineage_emitters_airflow.reporter import active_reporter

        if reporter := active_reporter():
            call(reporter)


class Listener:
    _is_a_task = False  # On Airflow 2, the supervisor of a task announces itself, and then a job.

    @hookimpl
    def on_starting(self, component: Any) -> None:
        _report(lambda reporter: reporter.process_started(component))
        # Also while the official provider reports the runs.
        with shielded("start the scheduler's threads"):
            if not compat.is_a_job(component):
                self._is_a_task = True
            elif not self._is_a_task:
                from lineage_emitters_airflow.scheduler import serve_if_scheduler

                serve_if_scheduler(component)

    @hookimpl
    def before_stopping(self, component: Any) -> None:
        _report(lambda reporter: reporter.process_stopping())

    @hookimpl
    def on_dag_run_running(self, dag_run: Any, msg: str) -> None:
        _report(lambda reporter: reporter.dag_started(dag_run))

    @hookimpl
    def on_dag_run_success(self, dag_run: Any, msg: str) -> None:
        _report(lambda reporter: reporter.dag_ended(dag_run, error=None))

    @hookimpl
    def on_dag_run_failed(self, dag_run: Any, msg: str) -> None:
        _report(lambda reporter: reporter.dag_ended(dag_run, error=msg or "failed"))

    @hookimpl
    def on_task_instance_running(self, previous_state: Any, task_instance: Any) -> None:
        _report(lambda reporter: reporter.task_started(task_instance))

    @hookimpl
    def on_task_instance_success(self, previous_state: Any, task_instance: Any) -> None:
        _report(lambda reporter: reporter.task_ended(task_instance, "success"))

    @hookimpl(optionalhook=True)  # Only Airflow 3.2 and later have it.
    def on_task_instance_skipped(self, previous_state: Any, task_instance: Any) -> None:
        _report(lambda reporter: reporter.task_ended(task_instance, "skipped"))

    @hookimpl
    def on_task_instance_failed(self, previous_state: Any, task_instance: Any, error: Any) -> None:
        _report(lambda reporter: reporter.task_ended(task_instance, "failed", error or "failed"))


class LineageEmittersPlugin(AirflowPlugin):  # type: ignore[misc]
    name = "lineage_emitters"
    listeners = [Listener()]  # noqa: RUF012  Airflow's interface.
    macros = macros.ALL


def _stand_in_for_the_providers_macros() -> None:
    """A disabled provider offers none, so DAGs that use them would fail. An active one replaces these."""
    home, name = importlib.import_module(compat.MACROS), "OpenLineageProviderPlugin"
    if not hasattr(home, name):
        setattr(home, name, macros)


def _let_triggers_end_tasks() -> None:
    """While `has_listeners`, Airflow refuses to load a DAG file with `end_from_trigger=True`, as a listener
    would miss that task's end. It asks nowhere else. We would rather miss an end than break a DAG."""
    from airflow.listeners.listener import ListenerManager

    ListenerManager.has_listeners = property(
        lambda manager: any(not isinstance(each, Listener) for each in manager.pm.get_plugins())
    )


with shielded("offer the provider's macros"):
    _stand_in_for_the_providers_macros()
with shielded("let triggers end tasks"):
    _let_triggers_end_tasks()
