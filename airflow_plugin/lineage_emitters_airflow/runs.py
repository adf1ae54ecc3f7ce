"""DAG runs and task tries as runs. Job names and run ids are the official provider's."""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import attrs

from lineage_emitters.context.code import Memo, deployed_checkout, find_checkout
from lineage_emitters.context.principal import find_principal
from lineage_emitters.context.runs import from_keys, repeatable_run_id
from lineage_emitters.events.runs import MAX_LISTED
from lineage_emitters.events.wire import plain_value
from lineage_emitters.guard import shielded
from lineage_emitters.model import About, CodeVersion, Engine, Job, Parent, Run, RunRef, Tag
from lineage_emitters_airflow import compat, facets, policy

PARENT_KEY = "openlineage"  # In a DAG run's conf.
MAX_PARAMETER = 1_000

_DOCS = ("doc", "doc_md", "doc_json", "doc_yaml", "doc_rst", "description")
# A task that is tested alone gets the number of a real try, which may have ended long ago.
_OWN_TEST = (uuid.uuid4(),) if compat.is_lone_task_test() else ()


def dag_run_id(dag_run: Any, namespace: str, clear_number: int | None = None) -> str:
    number = dag_run.clear_number or 0 if clear_number is None else clear_number
    return repeatable_run_id(compat.instant_of(dag_run), namespace, dag_run.dag_id, number)


def parent_of_tasks(dag_run: Any, namespace: str) -> Parent:
    run = RunRef(id=dag_run_id(dag_run, namespace), namespace=namespace, job=dag_run.dag_id)
    launcher = _launcher(dag_run)
    return Parent(run=run, root=launcher.root if launcher else run)


def task_ref(task_instance: Any, namespace: str, attempt: int | None = None) -> RunRef:
    dag_id, task_id = task_instance.dag_id, task_instance.task_id
    instant = compat.instant_of(compat.dag_run_of(task_instance))
    attempt = task_instance.try_number if attempt is None else attempt
    run_id = repeatable_run_id(
        instant, namespace, dag_id, task_id, attempt, _map_index(task_instance), *_OWN_TEST
    )
    return RunRef(id=run_id, namespace=namespace, job=f"{dag_id}.{task_id}")


def of_dag(dag_run: Any, dag: Any, namespace: str) -> Run:
    """`dag` is None where Airflow does not have it at hand."""
    dag_id, start = dag_run.dag_id, dag_run.data_interval_start
    code = _code(dag, compat.bundle_version(dag_run), run_git=False)
    return Run(
        id=dag_run_id(dag_run, namespace),
        job=Job(
            namespace=namespace,
            name=dag_id,
            kind="DAG",
            source=f"airflow/{dag_id}",
            code=code,
            about=_about(dag, dag),
        ),
        engine=Engine("Airflow", compat.VERSION),
        parent=_launcher(dag_run),
        nominal=(start, dag_run.data_interval_end) if start else None,
        details=_details(dag_run),
        parameters=_parameters(dag, dag_run),
        facets=_provider_facets(facets.of_dag_run, dag_run, dag),
    )


def of_task(
    task_instance: Any,
    task: Any,
    namespace: str,
    *,
    own: bool,
    attempt: int | None = None,
    home: Path | None = None,
) -> Run:
    """`own`: this is the task's process. `task` is None where Airflow does not have it at hand.

    With a `home`, the tasks of a DAG run share git's answer there.
    """
    dag_run, dag = compat.dag_run_of(task_instance), getattr(task, "dag", None)
    ref, index, start = (
        task_ref(task_instance, namespace, attempt),
        _map_index(task_instance),
        dag_run.data_interval_start,
    )
    version = compat.bundle_version(task_instance) or compat.bundle_version(dag_run)
    details = {
        "taskId": task_instance.task_id,
        "tryNumber": task_instance.try_number if attempt is None else attempt,
        "mapIndex": index if index >= 0 else None,
        "operator": task.operator_name if task else task_instance.operator,
        "bundleVersion": version,
        "hostname": task_instance.hostname if own else None,
        "pid": os.getpid() if own else None,
    }
    job = Job(namespace=namespace, name=ref.job, kind="TASK", source=f"airflow/{dag_run.dag_id}")
    return Run(
        id=ref.id,
        job=attrs.evolve(
            job,
            code=_code(dag, version, run_git=own, memo=Memo(home, dag_run.run_id) if home else None),
            about=_about(task, dag),
        ),
        engine=Engine("Airflow", compat.VERSION),
        parent=None if _OWN_TEST else parent_of_tasks(dag_run, namespace),
        nominal=(start, dag_run.data_interval_end) if start else None,
        details={**_details(dag_run), **_known(details)},
        principal=find_principal(behind_sudo=False) if own else None,  # `run_as_user` works through sudo.
        parameters=_parameters(task, dag_run),
        facets=_provider_facets(facets.of_task, task_instance, task, ref.id, details["tryNumber"]),
    )


def _provider_facets(make: Callable[..., Mapping[str, Any]], *arguments: Any) -> Mapping[str, Any]:
    """A run is reported also without them."""
    with shielded("make the airflow facets"):
        return make(*arguments)
    return {}


def _map_index(task_instance: Any) -> int:
    return -1 if task_instance.map_index is None else int(task_instance.map_index)


def _conf(dag_run: Any) -> Mapping[str, Any]:
    return dag_run.conf if isinstance(dag_run.conf, Mapping) else {}


def _launcher(dag_run: Any) -> Parent | None:
    """The task, or whatever else, that triggered the run."""
    given = _conf(dag_run).get(PARENT_KEY)
    return from_keys(given) if isinstance(given, Mapping) else None


def _code(
    dag: Any, bundle_version: str | None, *, run_git: bool, memo: Memo | None = None
) -> CodeVersion | None:
    if (file := compat.dag_file(dag)) is None:
        return None
    checkout = None
    if bundle_version:
        root, git_folder = compat.bundle_folders(file, bundle_version)
        checkout = deployed_checkout(root, bundle_version, git_folder)
    checkout = checkout or find_checkout(file, run_git=run_git, memo=memo)
    return checkout.version_of(file) if checkout else None


def _details(dag_run: Any) -> dict[str, str | int]:
    return _known(
        {
            "dagId": dag_run.dag_id,
            "dagRunId": dag_run.run_id,
            "runType": compat.text(dag_run.run_type),
            "logicalDate": dag_run.logical_date and dag_run.logical_date.isoformat(),
            "clearNumber": dag_run.clear_number or 0,
            "backfillId": getattr(dag_run, "backfill_id", None),
            "triggeredBy": compat.text(getattr(dag_run, "triggered_by", None)),
            "triggeringUser": getattr(dag_run, "triggering_user_name", None),
            "bundleVersion": compat.bundle_version(dag_run),
        }
    )


def _known(details: Mapping[str, Any]) -> dict[str, str | int]:
    return {key: value for key, value in details.items() if value not in (None, "")}


def _parameters(holder: Any, dag_run: Any) -> dict[str, object]:
    given = {**compat.params_of(holder), **_conf(dag_run)}
    for key in (PARENT_KEY, policy.SELECTED, policy.OVERRIDES):
        given.pop(key, None)
    if mask := compat.secrets_masker():  # It knows the names that this Airflow holds to be sensitive.
        for key in list(islice(given, MAX_LISTED)):
            given[key] = mask(plain_value(given[key], MAX_PARAMETER), str(key))
    return given


def _about(holder: Any, dag: Any) -> About:
    """A task with no owner of its own has the DAG's."""
    owner = getattr(holder, "owner", None)
    owners = (getattr(dag, "owner", None) if owner in (None, "airflow") else owner) or ""
    docs = (getattr(holder, name, None) for name in _DOCS)
    return About(
        description=next((each for each in docs if each and isinstance(each, str)), None),
        owners=tuple(sorted({name.strip() for name in str(owners).split(",")} - {""})),
        tags=tuple(Tag(tag, tag, "AIRFLOW") for tag in sorted(map(str, getattr(dag, "tags", None) or ()))),
    )
