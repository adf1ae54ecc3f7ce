"""The ways into a request that holds Spark's properties as a map."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from lineage_emitters_airflow.children.commands import in_parameters
from lineage_emitters_airflow.children.parcel import PROVIDERS_FLAG, Parcel
from lineage_emitters_airflow.children.shapes import (
    Unreachable,
    argument,
    as_mapping,
    changed,
    each_changed,
    field,
    parsed,
    unrecognised,
)

_DATAPROC_JOBS = ("spark_job", "pyspark_job", "spark_sql_job", "spark_r_job")
_WITHOUT_SPARK = ("dbt_task", "pipeline_task", "sql_task", "run_job_task")
_NAMED_BY_DATABRICKS = ("tasks", "new_cluster", "existing_cluster_id", "spark_submit_task", *_WITHOUT_SPARK)


def _added(holder: Any, path: tuple[str, ...], parcel: Parcel, *beside: Any) -> Any:
    def change(given: Any) -> Any:
        theirs = as_mapping(given, path[-1])
        ours = parcel.properties(theirs, *beside)
        return {**ours, **theirs} if ours else given

    return changed(holder, path, change)


def of_spark_submit(task: Any, parcel: Parcel) -> dict[str, Any]:
    """A driver in cluster mode inherits no environment."""
    return dict(_added({"conf": argument(task, "conf")}, ("conf",), parcel, getattr(task, "env_vars", None)))


def in_spark_application(body: Any, _task: Any, parcel: Parcel) -> Any:
    application = field(body, "spark")
    if field(application, "kind") != "SparkApplication" or not field(application, "spec"):
        raise Unreachable(
            "it makes no plain SparkApplication, and later runs of a scheduled one are not its own"
        )
    return _added(body, ("spark", "spec", "sparkConf"), parcel, body)


def of_dataproc_job(task: Any, parcel: Parcel) -> dict[str, Any]:
    return {"job": _in_dataproc_job(argument(task, "job"), parcel)}


def of_dataproc_template(task: Any, parcel: Parcel) -> dict[str, Any]:
    def change(jobs: Any) -> Any:
        return each_changed(jobs, "jobs", lambda job: _in_dataproc_job(job, parcel), parcel.misses)

    return {"template": changed(argument(task, "template"), ("jobs",), change)}


def _in_dataproc_job(job: Any, parcel: Parcel) -> Any:
    if not (kind := next((each for each in _DATAPROC_JOBS if field(job, each)), None)):
        raise Unreachable("it is no Spark job; if it reports lineage, pass the parent with a macro")
    return _added(job, (kind, "properties"), parcel)


def of_dataproc_batch(task: Any, parcel: Parcel) -> dict[str, Any]:
    if not (batch := argument(task, "batch")):
        raise unrecognised("`batch`")
    return {"batch": _added(batch, ("runtime_config", "properties"), parcel)}


def of_databricks_run(task: Any, parcel: Parcel) -> dict[str, Any]:
    """Older providers merge the named arguments into `json` at once, and newer ones when they run."""
    json = as_mapping(parsed(argument(task, "json"), "json", may_be_json=True) or None, "json")
    return _of_databricks(task, "json", json, parcel)


def of_databricks_task(task: Any, parcel: Parcel) -> dict[str, Any]:
    if getattr(task, "_databricks_workflow_task_group", None):  # It only watches what its group launched.
        return {}
    config = as_mapping(getattr(task, "task_config", None), "task_config")
    return _of_databricks(task, "task_config", config, parcel)


def _of_databricks(task: Any, name: str, base: Mapping[str, Any], parcel: Parcel) -> dict[str, Any]:
    named = {key: value for key in _NAMED_BY_DATABRICKS if (value := getattr(task, key, None))}
    old = {**base, **named}
    if old.get("tasks"):
        new = changed(old, ("tasks",), lambda tasks: _in_databricks_tasks(tasks, parcel))
    else:
        new = _in_databricks_task(old, parcel)
    changes = {key: value for key, value in new.items() if value is not old.get(key)}
    in_base = {key: changes.pop(key) for key in changes.keys() - named.keys()}
    return {**changes, name: {**base, **in_base}} if in_base else changes


def _in_databricks_tasks(tasks: Any, parcel: Parcel) -> Any:
    def change(task: Any) -> Any:
        path = ("for_each_task", "task") if field(task, "for_each_task") else ()
        return changed(task, path, lambda each: _in_databricks_task(each, parcel))

    return each_changed(tasks, "tasks", change, parcel.misses)


def _in_databricks_task(task: Any, parcel: Parcel) -> Any:
    cluster = field(task, "new_cluster")
    if not cluster or any(field(task, kind) for kind in _WITHOUT_SPARK):
        raise Unreachable(
            "only Spark on a `new_cluster` takes a run's properties; use one, or pass the parent with a macro"
        )
    if field(task, "spark_submit_task"):  # Its cluster takes no `spark_conf`.
        return changed(task, ("spark_submit_task", "parameters"), lambda given: in_parameters(given, parcel))
    added = _added(task, ("new_cluster", "spark_conf"), parcel, field(cluster, "spark_env_vars"))
    if added is not task and field(cluster, "policy_id") and not parcel.consents:
        raise Unreachable(
            f"its cluster's policy may forbid our properties; if it does not, set {PROVIDERS_FLAG}=True"
        )
    return added
