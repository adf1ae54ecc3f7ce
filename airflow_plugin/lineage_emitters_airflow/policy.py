"""The official provider's settings for leaving out operators, DAGs and source code, with its precedence."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from lineage_emitters.guard import warn
from lineage_emitters_airflow import compat
from lineage_emitters_airflow.section import option

SELECTED = "_selective_enable_ol"  # The params in which its functions mark a DAG or a task.
OVERRIDES = "_openlineage_emission_policy"

_SCOPES = ((), ("operator",), ("dag_id",), ("dag_id", "task_id"))  # From the weakest.


@attrs.frozen
class Controls:
    emit: bool = True
    extract_operator_metadata: bool = True
    include_source_code: bool = True
    hook_lineage: bool = True


@attrs.frozen
class _Rule:
    scope: Mapping[str, re.Pattern[str]]
    controls: Mapping[str, bool]
    locked: bool = False  # A DAG's author cannot override it.

    def covers(self, subject: Mapping[str, str]) -> bool:
        return all(key in subject and each.fullmatch(subject[key]) for key, each in self.scope.items())


class Policy:
    def __init__(self) -> None:
        self._is_selective = _is_on(option("selective_enable"))
        disabled = filter(None, map(str.strip, option("disabled_for_operators").split(";")))
        self._older = [_rule({"operator": name}, {"emit": False}) for name in disabled]
        if _is_on(option("disable_source_code")) or _is_on(
            os.getenv("OPENLINEAGE_AIRFLOW_DISABLE_SOURCE_CODE")
        ):
            self._older.append(_rule({}, {"include_source_code": False}))
        if self._is_selective:
            self._older.append(_rule({}, {"emit": False}))
        self._rules = list(_rules(option("emission_policy")))

    @property
    def leaves_runs_out(self) -> bool:
        return any(key.startswith("emit") for rule in (*self._older, *self._rules) for key in rule.controls)

    def of_task(self, dag_id: str, task_id: str, task: Any) -> Controls:
        """`task` is None where Airflow does not have it at hand."""
        subject, params = {"dag_id": dag_id, "task_id": task_id}, compat.params_of(task)
        selected = subject if self._is_selective and params.get(SELECTED) is True else None
        operator = {"operator": compat.operator_class(task)} if task else {}
        return self._decide({**subject, **operator}, "emit_task_events", selected, params)

    def of_dag(self, dag_id: str, dag: Any) -> Controls:
        holders = (dag, *dag.tasks) if dag and self._is_selective else ()
        is_selected = any(compat.params_of(each).get(SELECTED) is True for each in holders)
        subject = {"dag_id": dag_id}
        return self._decide(
            subject, "emit_dag_events", subject if is_selected else None, compat.params_of(dag)
        )

    def _decide(
        self,
        subject: Mapping[str, str],
        emit: str,
        selected: Mapping[str, str] | None,
        params: Mapping[str, Any],
    ) -> Controls:
        def said(controls: Mapping[str, Any]) -> dict[str, bool]:
            given = {**controls, **({"emit": controls[emit]} if emit in controls else {})}
            return {name: bool(given[name]) for name in attrs.fields_dict(Controls) if name in given}

        rules = [*self._older, *([_rule(selected, {"emit": True})] if selected else ()), *self._rules]
        decided: dict[str, bool] = {}
        locked: set[str] = set()
        for rule in sorted(rules, key=lambda each: _SCOPES.index(tuple(sorted(each.scope)))):
            if rule.covers(subject):
                decided |= said(rule.controls)
                locked.update(said(rule.controls) if rule.locked else ())
        authored = params.get(OVERRIDES)
        overrides = said(authored) if isinstance(authored, Mapping) else {}
        return Controls(**decided | {name: value for name, value in overrides.items() if name not in locked})


def _is_on(value: str | None) -> bool:
    return (value or "").strip().lower() in ("true", "t", "1")


def _rule(
    scope: Mapping[str, str], controls: Mapping[str, bool], *, regex: bool = False, locked: bool = False
) -> _Rule:
    if tuple(sorted(scope)) not in _SCOPES or not all(isinstance(each, bool) for each in controls.values()):
        raise ValueError("its scope or its controls are not valid")
    patterns = {key: re.compile(each if regex else re.escape(each)) for key, each in scope.items()}
    return _Rule(patterns, controls, locked)


def _rules(given: str) -> Iterator[_Rule]:
    try:
        listed: Sequence[Any] = list(json.loads(given or "[]"))
    except (ValueError, TypeError):
        warn("emission policy", "[openlineage] emission_policy is not a JSON list, so it is ignored.")
        return
    for number, each in enumerate(listed, 1):
        try:
            regex = each.get("match_mode") == "regex"
            yield _rule(each["scope"], each["controls"], regex=regex, locked=each.get("locked") is True)
        except (ValueError, LookupError, TypeError, AttributeError, re.error):
            warn(
                "emission policy",
                f"rule {number} of [openlineage] emission_policy is not valid, so it is ignored.",
            )
