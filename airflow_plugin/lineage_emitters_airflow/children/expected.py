"""The children that a task is declared to have, in its `params` or in lineage.toml."""

from __future__ import annotations

import copy
from typing import Any

import attrs

from lineage_emitters import config
from lineage_emitters.config.expectations import parse_children
from lineage_emitters.guard import warn
from lineage_emitters.model import Gap, GapKind, Lineage, Run
from lineage_emitters_airflow import compat, runs
from lineage_emitters_airflow.children import table

PARAM = "lineage_expects"
MAX_EARLIER_TRIES = 10


def declared(task: Any, run: Run, settings: config.Settings, gaps: list[Gap]) -> tuple[str, ...]:
    """The task's own word beats the file's. Call it before the task runs."""
    given = compat.params_of(task).get(PARAM)
    if given is None:
        return settings.expects.get(run.job.name, ())
    if (row := table.row_of(task)) and row[1].forwards_params:  # The job would take it for an argument.
        task.params = copy.deepcopy(task.params)
        del task.params[PARAM]
    try:
        return parse_children(given)
    except ValueError as error:
        warn(PARAM, message := f"the param {PARAM} of {run.job.name} {error}, so no child is expected")
        gaps.append(Gap(GapKind.UNSUPPORTED, message))
        return ()


def expecting(lineage: Lineage, children: tuple[str, ...], task_instance: Any, run: Run) -> Lineage:
    """For a try that has succeeded. A retry may have attached to the pod or the job of an earlier one."""
    if not children:
        return lineage
    row, number = table.row_of(task_instance.task), task_instance.try_number
    earlier = range(max(number - MAX_EARLIER_TRIES, 1), number) if row and row[1].is_remote else ()
    return attrs.evolve(
        lineage,
        launched=tuple(sorted({*lineage.launched, *children})),
        earlier_tries=tuple(runs.task_ref(task_instance, run.job.namespace, each).id for each in earlier),
    )
