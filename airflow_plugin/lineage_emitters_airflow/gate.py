"""The gate as a task. Place it before the task that reads the data."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from typing import Any

from lineage_emitters.gating import DEFAULT_WAIT, Awaited, Blocked, Gate, GateResult
from lineage_emitters_airflow import compat, runs, section
from lineage_emitters_airflow.policy import Policy

if compat.IS_2:
    from airflow.models.baseoperator import BaseOperator
    from airflow.sensors.base import BaseSensorOperator
else:
    from airflow.sdk import BaseOperator, BaseSensorOperator  # type: ignore[no-redef,unused-ignore]

SENSOR_WAIT = "10s"  # In each poke.
MAX_CLEARS = 100  # A task that last ran so many clears ago is not found.


class LineageGateOperator(BaseOperator):  # type: ignore[misc]
    """Fails if a rule of lineage.toml is violated. The arguments are those of `lineage_emitters.gate`."""

    template_fields = ("datasets",)

    def __init__(
        self,
        *,
        datasets: str | Sequence[str],
        if_unknown: str,
        rules: str | Sequence[str] = (),
        wait: str | timedelta = DEFAULT_WAIT,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        Gate.of("a template, perhaps", if_unknown, rules, wait)  # So that a mistake is an import error.
        self.datasets, self.if_unknown, self.rules, self.wait = datasets, if_unknown, rules, wait

    def execute(self, context: Any) -> None:
        if blocking := _blocking(self, context):
            raise Blocked(blocking)


class LineageGateSensor(BaseSensorOperator):  # type: ignore[misc]
    """Waits until no rule of lineage.toml is violated."""

    template_fields = ("datasets",)

    def __init__(
        self,
        *,
        datasets: str | Sequence[str],
        if_unknown: str,
        rules: str | Sequence[str] = (),
        wait: str | timedelta = SENSOR_WAIT,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        Gate.of("a template, perhaps", if_unknown, rules, wait)
        self.datasets, self.if_unknown, self.rules, self.wait = datasets, if_unknown, rules, wait

    def poke(self, context: Any) -> bool:
        return _blocking(self, context) is None


def _blocking(task: Any, context: Any) -> GateResult | None:
    gate, settings = Gate.of(task.datasets, task.if_unknown, task.rules, task.wait), section.load_settings()
    result = gate.ask(settings, _awaited(task, context["ti"], section.namespace_of(settings)))
    task.log.info("%s", result)
    return result if gate.blocks(result) else None


def _states(task_instance: Any, task_ids: Collection[str]) -> Iterator[tuple[str, str | None]]:
    """Of these tasks in the same DAG run: one for each map index."""
    if compat.IS_2:
        others = task_instance.get_dagrun().get_task_instances()
        yield from ((each.task_id, compat.text(each.state)) for each in others if each.task_id in task_ids)
        return
    run_id, known = task_instance.run_id, task_instance.task.dag.task_dict
    states = task_instance.get_task_states(dag_id=task_instance.dag_id, run_ids=[run_id])
    for key, state in states.get(run_id, {}).items():
        task_id = key if key in known else key.rpartition("_")[0]  # It ends in the map index.
        if task_id in task_ids:
            yield task_id, compat.text(state)


def _awaited(task: Any, task_instance: Any, namespace: str) -> Awaited | None:
    """The tasks upstream that Airflow has run, whichever machines they ran on."""
    if compat.is_lone_task_test():
        return None
    policy, dag_run = Policy(), compat.dag_run_of(task_instance)
    upstream = {
        each.task_id
        for each in task.get_flat_relatives(upstream=True)
        if not each.inherits_from_empty_operator and policy.of_task(task.dag_id, each.task_id, each).emit
    }
    ran = (task_id for task_id, state in _states(task_instance, upstream) if state in ("success", "failed"))
    jobs = Counter(f"{task.dag_id}.{task_id}" for task_id in ran)
    clears = range((dag_run.clear_number or 0) + 1)[-MAX_CLEARS:]
    return Awaited([runs.dag_run_id(dag_run, namespace, number) for number in clears], jobs)
