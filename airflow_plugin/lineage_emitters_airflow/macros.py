"""The official provider's Jinja macros, for handing a task's run to whatever we do not reach ourselves."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lineage_emitters.model import RunRef


@cache
def _namespace() -> str:
    from lineage_emitters_airflow import section

    return section.namespace_of(section.load_settings())


def _task(task_instance: Any) -> RunRef:
    from lineage_emitters_airflow import runs

    return runs.task_ref(task_instance, _namespace())


def _root(task_instance: Any) -> RunRef:
    from lineage_emitters_airflow import compat, runs

    return runs.parent_of_tasks(compat.dag_run_of(task_instance), _namespace()).root


def lineage_job_namespace() -> str:
    return _namespace()


def lineage_job_name(task_instance: Any) -> str:
    return _task(task_instance).job


def lineage_run_id(task_instance: Any) -> str:
    return _task(task_instance).id


def lineage_parent_id(task_instance: Any) -> str:
    run = _task(task_instance)
    return f"{run.namespace}/{run.job}/{run.id}"


def lineage_root_job_namespace(task_instance: Any) -> str:
    return _root(task_instance).namespace


def lineage_root_job_name(task_instance: Any) -> str:
    return _root(task_instance).job


def lineage_root_run_id(task_instance: Any) -> str:
    return _root(task_instance).id


def lineage_root_parent_id(task_instance: Any) -> str:
    run = _root(task_instance)
    return f"{run.namespace}/{run.job}/{run.id}"


def lineage_context(task_instance: Any) -> str:
    """The value for a child's `OPENLINEAGE_CONTEXT`."""
    from lineage_emitters.context.runs import CONTEXT_VARIABLE, to_environment
    from lineage_emitters.model import Parent

    return to_environment(Parent(run=_task(task_instance), root=_root(task_instance)))[CONTEXT_VARIABLE]


ALL = [each for name, each in list(globals().items()) if name.startswith("lineage_")]
