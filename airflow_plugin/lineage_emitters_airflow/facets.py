"""The official provider's `airflow`, `airflowDagRun` and `airflowState` facets, which some backends read.

They have its keys and its types, but only fields that hold no data: no conf, parameters or executor settings.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import Any

from lineage_emitters.events.facets import PRODUCER, SPEC
from lineage_emitters.events.wire import Json
from lineage_emitters_airflow import compat

MAX_TASKS = 5_000  # Of a DAG whose layout is sent.
MAX_NEIGHBOURS = 1_000
MAX_TEXT = 1_000

_DAG = ("dag_id", "description", "fileloc", "owner", "start_date", "timetable_summary")
_DAG_RUN = (
    *("dag_id", "run_id", "run_type", "clear_number", "logical_date", "run_after", "start_date"),
    *("data_interval_start", "data_interval_end", "triggered_by", "triggering_user_name", "partition_key"),
)
_TASK_INSTANCE = ("try_number", "pool", "queued_dttm", "rendered_map_index")
_TASK = (
    *("task_id", "owner", "queue", "retries", "trigger_rule", "priority_weight", "depends_on_past"),
    *("deferrable", "run_as_user"),
    # With these, backends draw the edges between DAGs.
    *("trigger_dag_id", "trigger_run_id", "external_dag_id", "external_task_id", "external_task_group_id"),
)


def of_dag_run(dag_run: Any, dag: Any) -> dict[str, Json]:
    return {"airflowDagRun": _facet("Run", dag=_dag(dag, dag_run), dagRun=_dag_run(dag_run))}


def of_task(task_instance: Any, task: Any, run_id: str, attempt: int) -> dict[str, Json]:
    """`task` is None where Airflow does not have it at hand."""
    dag_run, index = compat.dag_run_of(task_instance), task_instance.map_index
    instance = {
        **_fields(task_instance, _TASK_INSTANCE),
        "try_number": attempt,
        "map_index": index if index is not None and index >= 0 else None,
        "log_url": compat.log_url(task_instance) if attempt == task_instance.try_number else None,
    }
    return {
        "airflow": _facet(
            "Run",
            dag=_dag(getattr(task, "dag", None), dag_run),
            dagRun=_dag_run(dag_run),
            taskInstance=instance,
            task=_task(task) if task else {"task_id": task_instance.task_id},
            taskUuid=run_id,
        )
    }


def of_states(dag_run: Any, tasks: Mapping[str, str]) -> dict[str, Json]:
    return {"airflowState": _facet("Run", dagRunState=compat.text(dag_run.state), tasksState=tasks)}


def of_layout(dag: Any) -> dict[str, Json]:
    """A job facet. A part of a graph would mislead, so a DAG past the limit has none."""
    tasks = getattr(dag, "task_dict", None)
    if not tasks or len(tasks) > MAX_TASKS:
        return {}
    listed = {
        name: {
            "operator": compat.operator_class(task),
            "task_group": _group_id(getattr(task, "task_group", None)),
            "ui_label": name.rpartition(".")[2],
            "is_setup": bool(task.is_setup),
            "is_teardown": bool(task.is_teardown),
            "downstream_task_ids": sorted(task.downstream_task_ids),
        }
        for name, task in tasks.items()
    }
    groups = {
        name: {"parent_group": _group_id(group.parent_group), "ui_label": name.rpartition(".")[2]}
        for name, group in dag.task_group.get_task_group_dict().items()
        if name
    }
    return {"airflow": _facet("Job", taskTree={}, taskGroups=groups, tasks=listed)}


def _facet(kind: str, **fields: object) -> Json:
    return {"_producer": PRODUCER, "_schemaURL": f"{SPEC}/{kind}Facet", **fields}


def _dag(dag: Any, dag_run: Any) -> Json:
    tags = _listed(getattr(dag, "tags", None) or ())
    return {**_fields(dag, _DAG), "dag_id": dag_run.dag_id, "tags": tags if dag else None}


def _dag_run(dag_run: Any) -> Json:
    return {**_fields(dag_run, _DAG_RUN), "dag_bundle_version": compat.bundle_version(dag_run)}


def _task(task: Any) -> Json:
    group = _group_id(getattr(task, "task_group", None))
    awaited = getattr(task, "external_task_ids", None)
    return {
        **_fields(task, _TASK),
        "operator_class": task.task_type,
        "operator_class_path": compat.operator_class(task),
        "upstream_task_ids": _listed(task.upstream_task_ids),
        "downstream_task_ids": _listed(task.downstream_task_ids),
        "external_task_ids": _listed(awaited) if isinstance(awaited, list | tuple | set) else None,
        "task_group": {"group_id": group} if group else None,
    }


def _group_id(group: Any) -> str | None:
    with suppress(ReferenceError):  # Airflow holds groups weakly.
        return getattr(group, "group_id", None)
    return None


def _listed(names: Iterable[object]) -> str:
    """As the provider writes a list. DataHub casts `tags` to a string, and answers 500 to a list."""
    return str(list(islice(sorted(map(str, names)), MAX_NEIGHBOURS)))


def _fields(thing: Any, names: Iterable[str]) -> Json:
    found = ((name, _simple(getattr(thing, name, None))) for name in names)
    return {name: value for name, value in found if value is not None}


def _simple(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    value = getattr(value, "value", value)  # Of an enum.
    if isinstance(value, str):
        return value[:MAX_TEXT]
    return value if isinstance(value, bool | int) else None
