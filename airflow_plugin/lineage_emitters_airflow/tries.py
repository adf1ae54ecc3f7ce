"""Watches one try of a task, in its own process, and sums up what it did."""

from __future__ import annotations

import contextvars
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from typing import Any

import attrs

from lineage_emitters.capture import drivers, launches, recording
from lineage_emitters.capture.checkpoints import checkpointed
from lineage_emitters.emitter import Emitter
from lineage_emitters.guard import shielded, warn
from lineage_emitters.model import Change, Gap, GapKind, Lineage, Run, Write
from lineage_emitters_airflow import assets, compat, hooks, operators, profiling, submissions, sums
from lineage_emitters_airflow.children import expected, handing
from lineage_emitters_airflow.muting import muted
from lineage_emitters_airflow.policy import Controls
from lineage_emitters_airflow.section import option

ASKING_SECONDS = 10  # In all, unless `[openlineage] execution_timeout` says otherwise.

_UNWATCHED_DRIVERS = (
    *("MySQLdb", "pymysql", "mysql.connector", "oracledb", "pyodbc", "pymssql", "trino"),
    *("google.cloud.bigquery", "databricks.sql", "asyncpg", "pg8000", "redshift_connector"),
)


class Try:
    def __init__(self, task_instance: Any, run: Run, controls: Controls, emitter: Emitter) -> None:
        self.task_instance, self.run = task_instance, run
        self._task, self._controls, self._emitter = task_instance.task, controls, emitter
        self._recording = recording.Recording(run, is_a_task=True)
        self._heard = hooks.Heard(self._recording, self._task)
        self._exits = ExitStack()
        self._gaps: list[Gap] = []
        self._context: Any = {}
        self._expected: tuple[str, ...] = ()
        self._profiling: profiling.Profiling | None = None
        self._drivers_before = _unwatched_drivers()

    def watch(self) -> None:
        settings, enter = self._emitter.settings, self._exits.enter_context
        enter(recording.into(self._recording))
        enter(checkpointed(self._recording, self._checkpoint))
        if settings.capture:
            with shielded("watch the database drivers", self._gaps):
                watch_drivers()
            if settings.column_profiles and self._emitter.reports(self.run):
                with shielded(profiling.STEP):
                    self._profiling = profiling.Profiling(settings, self._recording)
                    enter(self._profiling.following(self._task))
            if self._controls.hook_lineage:
                with shielded("listen to hooks", self._gaps):
                    enter(hooks.listening(self._heard))
        with shielded("read which children the task expects", self._gaps):
            self._expected = expected.declared(self._task, self.run, settings, self._gaps)
        if settings.pass_parent:
            with shielded(handing.STEP, self._gaps):
                enter(self._handing_down())
                if settings.capture:
                    launches.watch()
        if self._task.outlets:
            with shielded("follow the task's outlets", self._gaps):
                self._context = compat.template_context(self.task_instance)

    def _handing_down(self) -> AbstractContextManager[None]:
        return handing.handing_down(
            self.run.as_parent(),
            self._task,
            self._emitter.settings,
            self._gaps,
            run_conf=compat.dag_run_of(self.task_instance).conf,
            is_resumed=bool(compat.next_method(self.task_instance)),
        )

    def stop(self, outcome: str | None) -> Lineage:
        """`outcome` is success, failed or skipped; None for a try that pauses."""
        seen, told = Lineage(), list[Lineage]()
        with self._exits, shielded("sum up a task's SQL", self._gaps):
            seen = self._recording.lineage(has_succeeded=outcome == "success")
        if self._profiling and outcome == "success":
            with shielded(profiling.STEP):
                seen = self._profiling.added_to(seen)
        with shielded("ask what a task did", self._gaps):
            told = [sums.in_seen_account(each, seen) for each in self._told(outcome)]
        if blind := self._blindness(told):
            self._gaps.append(Gap(GapKind.UNOBSERVED, blind))
        with shielded("add a task's inlets and outlets", self._gaps):
            told.append(self._declared(outcome))
        with shielded("sum up what a task did", self._gaps):
            watched = self._recording.saw_a_driver
            seen = sums.united(seen, (sums.less_unseen(each, seen) if watched else each for each in told))
        if outcome == "success":
            with shielded("note the children that the task expects", self._gaps):
                seen = expected.expecting(seen, self._expected, self.task_instance, self.run)
        return self._dated(seen).with_gaps(*self._gaps)

    def _checkpoint(self, seen: Lineage) -> None:
        if self._heard.sql:  # Its record can fall behind unnoticed, so it gives no counts.
            heard = (
                attrs.evolve(each, writes=tuple(attrs.evolve(write, rows=None) for write in each.writes))
                for each in self._heard.sql.lineages(asks=False)
            )
            seen = sums.united(seen, heard)
        if self._heard.jobs:
            seen = sums.united(seen, self._heard.jobs.told([], tells_later=False))
        self._emitter.checkpoint(self.run, self._dated(seen))

    def _dated(self, lineage: Lineage) -> Lineage:
        writes = (
            each if each.change is Change.DROP else attrs.evolve(each, nominal=self.run.nominal)
            for each in lineage.writes
        )
        return attrs.evolve(lineage, writes=tuple(writes))

    def _told(self, outcome: str | None) -> list[Lineage]:
        """By hooks and by the operator."""
        task, sql, controls = self._task, self._heard.sql, self._controls
        listens = self._emitter.settings.capture and controls.hook_lineage
        submission = None
        if listens or controls.extract_operator_metadata:
            with shielded("read what a task has submitted", self._gaps):
                submission = submissions.of_task(task)
        may_guess = outcome == "success" and listens and not submission
        if (
            may_guess
            and not (sql or self._heard.jobs or self._recording.saw_a_driver)
            and "SQLExecuteQueryOperator" in compat.class_names(task)
        ):
            # Some hooks, and all older ones, tell the collector nothing.
            for statement in [task.sql] if isinstance(task.sql, str) else task.sql:
                sql.add(task.get_db_hook(), {"sql": statement})
        given = option("execution_timeout")
        seconds = int(given) if given.isdecimal() else ASKING_SECONDS
        deadline, told, said = time.monotonic() + seconds, list[Lineage](), list[Lineage]()
        if sql:
            step = "read the schemas of a hook's tables"
            # No gap if it fails: each table that is left without a schema gets its own.
            asked = _within(seconds / 2, step, lambda: sql.lineages(asks=True), [])
            told += list(sql.lineages(asks=False)) if asked is None else asked
        can_describe = controls.extract_operator_metadata and operators.has_something_to_say(task)
        if outcome in ("success", "failed") and can_describe:
            step = f"get the lineage of {task.operator_name}"
            left = max(deadline - time.monotonic(), 0)
            said = _within(left, step, lambda: self._described(outcome), self._gaps) or []
        said = self._heard.jobs.told(said, tells_later=outcome is None and can_describe)
        if submission:
            is_resumed = bool(compat.next_method(self.task_instance))
            said = submissions.told(submission, outcome, said, is_resumed=is_resumed)
        return told + said

    def _described(self, outcome: str) -> Iterator[Lineage]:
        with muted():
            yield from operators.described(
                self.task_instance,
                self._task,
                has_failed=outcome == "failed",
                source_code=self._controls.include_source_code,
                saw_snowflake=self._recording.saw_snowflake,
            )

    def _declared(self, outcome: str | None) -> Lineage:
        """Airflow too takes outlets for written only once the task has succeeded."""
        if outcome not in ("success", "failed"):
            return Lineage()
        lineage = assets.declared(
            self._task.inlets or (), (outcome == "success" and self._task.outlets) or ()
        )
        aliased = compat.aliased_outlets(self._context) if outcome == "success" else ()
        writes = (Write(dataset=assets.dataset_at(uri)) for uri in aliased)
        return attrs.evolve(lineage, writes=(*lineage.writes, *writes))

    def _blindness(self, told: Iterable[Lineage]) -> str | None:
        if not self._emitter.settings.capture:
            return "capture of SQL is switched off"
        is_told = any(each.reads or each.writes for each in told)
        if (loaded := _unwatched_drivers() - self._drivers_before) and not is_told:
            return f"the task loaded {', '.join(sorted(loaded))}, whose SQL we cannot see"
        if self._recording.saw_a_driver or self._recording.declared or is_told:
            return None
        return f"{self._task.operator_name} ran no SQL that we can see; any data that it touched is not known"


def watch_drivers() -> None:
    """All but Airflow's own connections. Airflow 2 makes its engine anew in each task."""
    drivers.watch()
    for engine in compat.metadata_engines():
        from sqlalchemy import event

        if not event.contains(engine, "connect", _ignore_new):
            event.listen(engine, "connect", _ignore_new, insert=True)
            event.listen(engine, "before_cursor_execute", _ignore_used)


def _ignore_new(_connection: Any, record: Any) -> None:
    with shielded("ignore Airflow's own queries"):
        drivers.ignore_connection(record.driver_connection)


def _ignore_used(connection: Any, *_: Any) -> None:
    with shielded("ignore Airflow's own queries"):
        drivers.ignore_connection(connection.connection.driver_connection)


def _unwatched_drivers() -> set[str]:
    return {name for name in _UNWATCHED_DRIVERS if name in sys.modules}


def _within(
    seconds: float, step: str, work: Callable[[], Iterable[Lineage]], gaps: list[Gap]
) -> list[Lineage] | None:
    """None if it fails or is too slow. It is then left to itself, since a thread cannot be stopped."""
    done: list[list[Lineage]] = []

    def run() -> None:
        with shielded(step, gaps):
            done.append(list(work()))

    thread = threading.Thread(
        target=contextvars.copy_context().run, args=(run,), name="lineage-emitters-asking", daemon=True
    )
    thread.start()
    thread.join(seconds)
    if thread.is_alive():
        warn(step, message := f"could not {step} within {seconds:.0f} s")
        gaps.append(Gap(GapKind.LIMIT, message))
    return done[0] if done else None
