"""What an operator's own lineage methods, or a custom extractor, say of a task."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from lineage_emitters.events.foreign import facets_in, lineage_of
from lineage_emitters.guard import describe, shielded, warn
from lineage_emitters.model import Gap, GapKind, Lineage
from lineage_emitters_airflow import compat
from lineage_emitters_airflow.section import option
from lineage_emitters_airflow.submissions import unconfirmed

_METHOD = "get_openlineage_facets_on_"
_PARSES_ITS_SQL = "airflow.providers.common.sql."
# It names each file, and the table as it was typed. The driver has seen the same load.
_LOADS_SNOWFLAKE = "airflow.providers.snowflake.transfers.copy_into_snowflake"


def has_something_to_say(task: Any) -> bool:
    listed = option("custom_run_facets") or _extractors()
    return bool(
        listed
        or _methods(task, None, (_PARSES_ITS_SQL,), has_failed=False)
        or getattr(task, "check_results", None)
    )


def described(
    task_instance: Any, task: Any, *, has_failed: bool, source_code: bool, saw_snowflake: bool
) -> Iterator[Lineage]:
    """The most telling first. These are other people's code, and may be slow."""
    redundant = (_PARSES_ITS_SQL, _LOADS_SNOWFLAKE) if saw_snowflake else (_PARSES_ITS_SQL,)
    gaps: list[Gap] = []
    calls: list[tuple[Callable[[], Any], bool]] = []
    with shielded("load a custom extractor", gaps):
        calls = _extractor_calls(task_instance, task, has_failed=has_failed, source_code=source_code)
    for call, knows_of_failure in calls or _methods(task, task_instance, redundant, has_failed=has_failed):
        try:
            lineage = lineage_of(said) if (said := call()) is not None else Lineage()
        except Exception as error:  # noqa: BLE001  The fault is not ours, so it is no internal error.
            message = f"{task.operator_name} could not describe its lineage: {describe(error)}"
            warn("operator's lineage", message)
            gaps.append(Gap(GapKind.UNOBSERVED, message))
        else:
            yield unconfirmed(lineage, "the task failed") if has_failed and not knows_of_failure else lineage
    with shielded("read the results of a task's checks", gaps):
        yield _checks(task_instance, task)
    with shielded("make the custom run facets", gaps):
        yield Lineage(run_facets=_custom_facets(task_instance, has_failed=has_failed))
    yield Lineage(gaps=tuple(gaps))


def _extractors() -> list[str]:
    return _paths(option("extractors") or os.environ.get("OPENLINEAGE_EXTRACTORS", ""))


def _paths(listed: str) -> list[str]:
    return [path.strip() for path in listed.split(";") if path.strip()]


def _load(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name)


def _extractor_calls(
    task_instance: Any, task: Any, *, has_failed: bool, source_code: bool
) -> list[tuple[Callable[[], Any], bool]]:
    kinds = [kind for kind in map(_load, _extractors()) if task.task_type in kind.get_operator_classnames()]
    if not kinds:
        return []
    extractor = kinds[-1](task)
    extractor.source_code_enabled = source_code
    own = {
        name for kind in type(extractor).__mro__ if kind.__name__ != "BaseExtractor" for name in vars(kind)
    }
    ends = [name for name in ("extract_on_failure" * has_failed, "extract_on_complete") if name in own]
    at_end = [
        (partial(getattr(extractor, name), task_instance), name.endswith("failure")) for name in ends[:1]
    ]
    return [*at_end, (extractor.extract, False)]


def _methods(
    task: Any, task_instance: Any, redundant: tuple[str, ...], *, has_failed: bool
) -> list[tuple[Callable[[], Any], bool]]:
    """Each with whether it knows that the task failed. Those that only parse the task's SQL are left out:
    they cannot tell what was committed, and the SQL is seen as it runs.

    Snowflake's SQL API has no driver to ask, so its operator's first method is called for the schemas.
    """

    def method(moment: str) -> Any:
        found = getattr(task, _METHOD + moment, None)
        if moment == "start" and "SnowflakeSqlApiOperator" in compat.class_names(task):
            return found
        return found if callable(found) and not found.__module__.startswith(redundant) else None

    failure, start = method("failure") if has_failed else None, method("start")
    end = failure or method("complete")
    return [
        *([(partial(end, task_instance), bool(failure))] if end else ()),
        *([(start, False)] if start else ()),
    ]


def _checks(task_instance: Any, task: Any) -> Lineage:
    """A SQL check operator tells of its results only together with the tables that it finds in its SQL."""
    method = getattr(task, _METHOD + "complete", None)
    if not (method and getattr(task, "check_results", None) and (said := method(task_instance))):
        return Lineage()
    lineage = lineage_of(said)
    checked = tuple(
        read for read in lineage.reads if "dataQualityAssertions" in {*read.facets, *read.input_facets}
    )
    return Lineage(
        reads=checked, run_facets={key: each for key, each in lineage.run_facets.items() if key == "test"}
    )


def _custom_facets(task_instance: Any, *, has_failed: bool) -> dict[str, Any]:
    facets: dict[str, Any] = {}
    for path in _paths(option("custom_run_facets")):
        from airflow.utils.state import TaskInstanceState

        state = TaskInstanceState.FAILED if has_failed else TaskInstanceState.SUCCESS
        facets |= facets_in(_load(path)(task_instance, state))
    return facets
