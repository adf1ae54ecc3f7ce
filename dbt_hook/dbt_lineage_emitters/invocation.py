"""One dbt command: its own run, from the loading of the plugin until click closes its context."""

from __future__ import annotations

import os
import sys
import threading
import time
from contextlib import ExitStack
from datetime import datetime, timedelta, timezone
from functools import cached_property
from pathlib import Path
from typing import Any

from dbt.version import __version__ as dbt_version
from dbt_common.events.event_manager_client import get_event_manager
from dbt_common.invocation import get_invocation_id

from dbt_lineage_emitters import compat, plugin, sigterm
from dbt_lineage_emitters.children import Children
from dbt_lineage_emitters.manifest import Manifest, get, mapping, text
from dbt_lineage_emitters.nodes import Nodes
from dbt_lineage_emitters.options import Options
from dbt_lineage_emitters.runs import Command, failure_of_command
from dbt_lineage_emitters.warehouse import tables_of
from lineage_emitters import config
from lineage_emitters.capture import recording
from lineage_emitters.context.code import find_checkout
from lineage_emitters.context.principal import find_principal
from lineage_emitters.context.runs import new_run_id
from lineage_emitters.emitter import Emitter, Heir
from lineage_emitters.guard import shielded
from lineage_emitters.model import Failure, Gap, Lineage, Run, State

GATHER_SECONDS = 0.3

_FLUSH_WHEN_TERMINATED = timedelta(seconds=sigterm.MAX_SECONDS - 2)


def attach(context: Any, options: Options) -> Invocation | None:
    """Start to report on the command of this click context."""
    if (settings := config.load()).disabled:
        return None
    invocation = Invocation(Emitter(settings), context.obj, options)
    context.call_on_close(invocation.close)
    invocation.open()
    return invocation


class Invocation:
    def __init__(self, emitter: Emitter, objects: dict[str, Any], options: Options) -> None:
        self.parsed: Any = None  # The manifest, where click's context lacks it.
        self._emitter = emitter
        self._objects = objects
        self._options = options
        self._began = datetime.now(timezone.utc)
        self._main = threading.current_thread()
        self._pid = os.getpid()
        self._children: Children | None = None
        self._error: str | None = None
        self._succeeded: bool | None = None
        self._interrupted = self._closed = self._dying = False
        self._gaps: list[Gap] = []
        self._lock = threading.Lock()
        self._exits = ExitStack()
        self._sigterm = sigterm.Sigterm(self._terminated, disk_vanishes=self._emitter.settings.disk_vanishes)
        self._handlers = {
            "MainEncounteredError": self._command_failed,
            "MainKeyboardInterrupt": self._command_interrupted,
            "EndOfRunSummary": self._summarised,
            "CommandCompleted": self._command_completed,
        }

    def open(self) -> None:
        self._exits.enter_context(recording.into(None))  # Run inside an Airflow task, dbt owns its writes.
        self._exits.callback(self._sigterm.disarm)
        self._emitter.gather(GATHER_SECONDS)
        self._emitter.sweep()
        if self._objects["flags"].WHICH != "retry":  # That has yet to read which target and nodes it is for.
            self._start()
        self._arm()
        get_event_manager().add_callback(self._on_event)

    def close(self) -> None:
        with self._exits, shielded("finish the dbt run"):
            if self._children:
                with shielded("follow dbt's events", self._gaps):
                    self._children.conclude(self._outcome()[0], self._error)
            self._finish(*self._outcome())
            self._sigterm.disarm()
            if self._children:
                self._children.close()
            self._emitter.close()

    def _terminated(self) -> None:
        self._dying = True
        with shielded("finish the dbt run"):
            self._finish(State.ABORT, None)
            self._emitter.close(_FLUSH_WHEN_TERMINATED)

    def _finish(self, state: State, failure: Failure | None) -> None:
        with self._lock:
            if self._closed:
                return
            self._closed = True
            self._start()
            if self._children:
                self._children.abandon()
            self._emitter.finish(self._run, state, Lineage(gaps=tuple(self._gaps)), failure=failure)

    def _outcome(self) -> tuple[State, Failure | None]:
        if self._interrupted or self._succeeded is None:
            return State.ABORT, None
        if self._succeeded:
            return State.COMPLETE, None
        return State.FAIL, failure_of_command(self._error, self._children.failed if self._children else [])

    def _start(self) -> None:
        if not self._emitter.is_open(self._run):
            self._emitter.start(self._run, at=self._began, heir=Heir.NEXT_PROCESS)
            self._emitter.beat_for(self._run, at_once=False)

    def _arm(self) -> None:
        if self._options.sigterm:
            self._sigterm.arm()

    @cached_property
    def _run(self) -> Run:
        return self._command.run(new_run_id(self._began), self._emitter.settings)

    @cached_property
    def _command(self) -> Command:
        project, name = self._objects["project"], self._objects["flags"].WHICH
        profile = (name == "retry" and get(compat.adapter(), "config")) or self._objects["profile"]
        scopes = [*plugin.scopes(self._objects), mapping(compat.flag("vars"))]
        return Command(
            project=project.project_name,
            root=Path(project.project_root),
            name=name,
            version=dbt_version,
            invocation_id=get_invocation_id(),
            target=profile.target_name,
            flag=compat.flag,
            variables={key: value for each in scopes for key, value in each.items() if key != plugin.KEY},
            principal=find_principal(),
            warehouse_user=text(profile.credentials, "user") or text(profile.credentials, "UID"),
            checkout=find_checkout(Path(project.project_root)),
            has_official_names=self._emitter.settings.job_names == "official",
        )

    def _on_event(self, message: Any) -> None:
        """Called on dbt's worker threads for every event. An exception here would fail the user's node."""
        if self._dying:  # Without us it would be dead already, so it must not go on to commit anything.
            time.sleep(self._sigterm.seconds)
        name = message.info.name
        if (
            self._closed
            or not (name in Children.EVENTS or name in self._handlers)
            or os.getpid() != self._pid
        ):
            return
        with shielded("follow dbt's events", self._gaps):
            if handler := self._handlers.get(name):
                handler(message.data)
            elif children := self._children or self._make_children():
                self._mind_sigterm(name, children)
                children.on_event(name, message.data)

    def _mind_sigterm(self, event: str, children: Children) -> None:
        """Python runs no handler while the main thread waits in a driver, which would put off dbt's death."""
        if threading.current_thread() is self._main and children.adapter != "duckdb":
            if event == "SQLQuery":
                self._sigterm.disarm()
            else:
                self._arm()

    def _make_children(self) -> Children | None:
        """Once dbt has parsed the project."""
        with self._lock:
            raw, adapter = self._objects.get("manifest") or self.parsed or compat.manifest(), compat.adapter()
            if self._children is None and raw is not None and adapter is not None:
                self._start()
                manifest = Manifest(raw)
                tables = tables_of(adapter, manifest, count_rows=self._options.count_rows, main=self._main)
                nodes = Nodes(manifest, tables, self._command.root)
                self._children = Children(self._emitter, self._command, self._run, nodes, self._main)
            return self._children

    def _command_failed(self, data: Any) -> None:
        self._error = data.exc
        self._interrupted |= not isinstance(sys.exc_info()[1], Exception | None)

    def _command_interrupted(self, _data: Any) -> None:
        self._interrupted = True

    def _summarised(self, data: Any) -> None:
        self._interrupted |= data.keyboard_interrupt and not isinstance(sys.exc_info()[1], Exception)

    def _command_completed(self, data: Any) -> None:
        self._succeeded = data.success
        if compat.flag("which") == "run-operation":  # Its macro may have sent no SQL.
            self._make_children()
