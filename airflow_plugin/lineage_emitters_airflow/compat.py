"""What we take from Airflow's objects, which differ by version and by the process that a hook fires in.

On Airflow 3 a task's own process has a `RuntimeTaskInstance`. All other processes, and all of Airflow 2's,
have ORM objects.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timezone
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import airflow

VERSION: str = airflow.__version__
IS_2 = VERSION.startswith("2.")
IS_SUPPORTED = not IS_2 or VERSION.startswith("2.11.")

MACROS = "airflow.macros" if IS_2 else "airflow.sdk.execution_time.macros"
HOOK_LINEAGE = ("airflow.lineage.hook", "airflow.sdk.lineage")  # The first until 3.2.
CONNECTION_SECONDS = 10
PAUSED = ("deferred", "up_for_reschedule", "awaiting_input")

_forked_at: datetime | None = None


def _note_fork() -> None:
    global _forked_at
    _forked_at = datetime.now(timezone.utc)


os.register_at_fork(after_in_child=_note_fork)


def conf() -> Any:
    return importlib.import_module("airflow.configuration").conf


def text(value: Any) -> str | None:
    """A state or a kind, which is an enum in one place and a string in another."""
    return None if value is None else str(getattr(value, "value", value))


def _server_context(task_instance: Any) -> Any:
    return getattr(task_instance, "_ti_context_from_server", None)


def in_own_process(task_instance: Any) -> bool:
    if not IS_2:
        return _server_context(task_instance) is not None
    from airflow.utils.net import get_hostname

    return bool(task_instance.pid == os.getpid() and task_instance.hostname == get_hostname())


def dag_run_of(task_instance: Any) -> Any:
    return (_server_context(task_instance) or task_instance).dag_run


def instant_of(dag_run: Any) -> datetime:
    """The time in a run's ids. Runs that an asset or a person triggers may have no logical date."""
    instant: datetime = dag_run.logical_date or dag_run.run_after
    return instant


def made_at(dag_run: Any) -> datetime | None:
    """Of a run that `dags test` made. The same in every process."""
    made: datetime | None = dag_run.queued_at if IS_2 else dag_run.run_after
    return made


def next_method(task_instance: Any) -> str | None:
    """Where a try that was deferred goes on."""
    return text((_server_context(task_instance) or task_instance).next_method)


def is_resumed(task_instance: Any, *, paused_here: bool) -> bool:
    """Whether a process has run this try before: it was deferred, or is a sensor that was rescheduled."""
    task, context = task_instance.task, _server_context(task_instance)
    if method := next_method(task_instance):
        first = getattr(task, "start_from_trigger", False) and task.start_trigger_args.next_method == method
        return paused_here or not first
    reschedules = paused_here or bool(getattr(task, "reschedule", False))
    if context:  # Airflow also reschedules a task whose DAG the worker does not have yet.
        return reschedules and bool(context.task_reschedule_count)
    return paused_here or (reschedules and _was_rescheduled(task_instance))


def _was_rescheduled(task_instance: Any) -> bool:
    from airflow import settings
    from airflow.models.taskreschedule import TaskReschedule

    with settings.engine.connect() as connection:
        return (
            connection.execute(TaskReschedule.stmt_for_task_instance(task_instance).limit(1)).first()
            is not None
        )


def running_since(task_instance: Any) -> datetime | None:
    """In a try's own process: a time by which Airflow had not yet set it running there.

    Airflow 3 takes the start date only afterwards, but forks the process before.
    """
    return min(filter(None, (task_instance.start_date, _forked_at)), default=None)


def had_a_process(task_instance: Any) -> bool:
    """As far as Airflow's database tells. Its row keeps the times of the try before until a worker starts."""
    times = [task_instance.start_date, getattr(task_instance, "last_heartbeat_at", None)]
    latest = max(filter(None, times), default=None)
    if latest is None or task_instance.pid is None:
        return False
    return bool(task_instance.try_number <= 1 or latest >= (task_instance.queued_dttm or latest))


def runs_tasks_here(task: Any) -> bool:
    """Whether the scheduler's own machine and user run the task, so that they share a home."""
    is_other_user = getattr(task, "run_as_user", None) or conf().get(
        "core", "default_impersonation", fallback=""
    )
    return not is_other_user and conf().get("core", "executor") in ("LocalExecutor", "SequentialExecutor")


def is_test_run(dag_run: Any) -> bool:
    """Whether `airflow dags test` made the run. Tasks cannot tell before Airflow 3.1."""
    trigger = text(getattr(dag_run, "triggered_by", None))
    return trigger == "test" or getattr(dag_run, "triggering_user_name", None) == "dag_test"


def is_lone_task_test() -> bool:
    """`airflow tasks test` runs a task, and no DAG."""
    return sys.argv[1:3] == ["tasks", "test"]


def is_stand_in(dag_run: Any) -> bool:
    """The DAG run that `airflow tasks test` makes for its task, and which a scheduler may pick up and end."""
    return str(dag_run.run_id).startswith("__airflow_temporary_run_")


def dag_file(dag: Any) -> Path | None:
    return Path(location) if (location := getattr(dag, "fileloc", None)) else None


def bundle_version(holder: Any) -> str | None:
    """The commit of a git bundle, whose checkout has no `.git`."""
    version = getattr(getattr(holder, "bundle_instance", None), "version", None)
    version = version or getattr(holder, "bundle_version", None)
    return version if isinstance(version, str) else None


def bundle_folders(file: Path, version: str) -> tuple[Path, Path | None]:
    """The top of the git bundle's checkout that holds the file, and the bare repository that it came from."""
    for folder in file.parents:
        if folder.name == "tracking_repo":
            return folder, folder.parent / "bare"
        if folder.name == version:
            return folder, folder.parent.parent / "bare"
    return file.parent, None


def operator_class(task: Any) -> str:
    """With its module, also for a mapped or a serialised operator."""
    given = getattr(task, "operator_class", None)
    kind = given if isinstance(given, type) else type(task)
    if kind.__name__ != task.task_type and (module := getattr(task, "_task_module", None)):
        return f"{module}.{task.task_type}"
    return f"{kind.__module__}.{kind.__name__}"


def class_names(thing: Any) -> set[str]:
    return {kind.__name__ for kind in type(thing).__mro__}


def params_of(holder: Any) -> dict[str, Any]:
    """Without the validation that reading them would set off."""
    params = getattr(holder, "params", None) or {}
    return {key: getattr(value, "value", value) for key, value in params.items()}


def template_context(task_instance: Any) -> Any:
    """From inside the start hook. Before Airflow 3.1 only the function that fires it has it."""
    if not VERSION.startswith(("2.", "3.0.")):
        return task_instance.get_template_context()
    frames = (frame for frame, _ in traceback.walk_stack(None))
    return next(
        (
            each.f_locals["context"]
            for each in frames
            if each.f_code.co_name in ("_execute_task_with_callbacks", "_prepare")
        ),
        {},
    )


def aliased_outlets(context: Any) -> Iterator[str]:
    """The URIs of the assets that a task has attached to its aliases."""
    for accessor in getattr(context.get("outlet_events"), "_dict", {}).values():
        for event in getattr(accessor, "dataset_alias_events", ()):
            yield event["dest_dataset_uri"]
        for event in getattr(accessor, "asset_alias_events", ()):
            yield event.dest_asset_key.uri


def existing_collector(module: ModuleType) -> Any:
    """Making one is not cheap, so we never do."""
    getter = vars(module).get("get_hook_lineage_collector")
    if hasattr(getter, "cache_info"):
        return getter() if getter and getter.cache_info().currsize else None
    return vars(module).get("_hook_lineage_collector")


def metadata_engines() -> list[Any]:
    """Those through which Airflow reaches its own database."""
    settings = vars(sys.modules["airflow.settings"])
    engines = settings.get("engine"), getattr(settings.get("async_engine"), "sync_engine", None)
    return [engine for engine in engines if engine is not None]


def get_connection(conn_id: str) -> Any:
    """A hook finds one in Airflow 3's database only inside a task, or once the scheduler's loop has begun."""
    if hasattr(sys.modules.get("airflow.sdk.execution_time.task_runner"), "SUPERVISOR_COMMS"):
        return importlib.import_module("airflow.sdk").Connection.get(conn_id)
    from concurrent.futures import ThreadPoolExecutor

    from airflow.models.connection import Connection

    # Airflow would commit and close the session of the thread that asks.
    thread = ThreadPoolExecutor(1, "lineage-emitters-connection")
    try:
        return thread.submit(Connection.get_connection_from_secrets, conn_id).result(CONNECTION_SECONDS)
    finally:
        thread.shutdown(wait=False)


def is_a_job(component: Any) -> bool:
    """Whether the process is one of Airflow's services, or on Airflow 2 a task's supervisor."""
    return hasattr(type(component), "job_type")


def field(thing: Any, name: str) -> Any:
    """Past the ORM, which might ask the database on a session that belongs to another thread."""
    return vars(thing).get(name)


def log_url(task_instance: Any) -> str | None:
    """Airflow 3 makes it from `[api] base_url`, and its first releases have none in a task."""
    url = getattr(task_instance, "log_url", None)
    return url if isinstance(url, str) else None


@cache
def official_provider_is_active() -> bool:
    if importlib.util.find_spec("airflow.providers") and importlib.util.find_spec(
        "airflow.providers.openlineage"
    ):
        return not importlib.import_module("airflow.providers.openlineage.conf").is_disabled()
    return False


@cache
def secrets_masker() -> Callable[..., Any] | None:
    """Airflow's own masking, which knows the passwords of the connections that a task has used."""
    later = ("airflow.sdk._shared.secrets_masker", "airflow.sdk.execution_time.secrets_masker")
    for name in ("airflow.utils.log.secrets_masker",) if IS_2 else later:
        with suppress(ImportError):
            redact: Callable[..., Any] = importlib.import_module(name).redact
            return redact
    return None
