"""A child run for each node, hook and operation of a command, as dbt's own events tell of it."""

from __future__ import annotations

import threading
from typing import Any

import attrs

from dbt_lineage_emitters import compat, runs
from dbt_lineage_emitters.batches import Batches
from dbt_lineage_emitters.executions import Execution
from dbt_lineage_emitters.manifest import Node
from dbt_lineage_emitters.nodes import Nodes
from dbt_lineage_emitters.results import FAILED, NOT_RUN, Result
from lineage_emitters.capture.profiling.profiler import Profiler, with_profiles
from lineage_emitters.context.runs import new_run_id
from lineage_emitters.emitter import Emitter, Heir
from lineage_emitters.guard import shielded
from lineage_emitters.model import Failure, Gap, GapKind, Lineage, Run, State

_NO_RUN = ("exposure", "saved_query")  # dbt passes over these. Exposures are reported at the end.
_ERRORS = ("GenericExceptionOnRun", "RunningOperationCaughtError", "RunningOperationUncaughtError")
_CUT_SHORT = Gap(GapKind.UNKNOWN_OUTCOME, "dbt was stopped while the node ran, so it may have written more")


@attrs.define
class _Child:
    run: Run
    execution: Execution
    batches: Batches
    batch_error: str | None = None
    done: Lineage | None = None  # Set while only its profiles are outstanding.


class _Thread(threading.local):
    def __init__(self) -> None:
        self.executions: list[Execution] = []  # A batch may run inside its model's own execution.
        self.is_ours = False  # The adapter tells of our own queries too.


class Children:
    EVENTS = frozenset(
        {
            "NodeStart",
            "NodeCompiling",
            "NodeExecuting",
            "NodeFinished",
            "SQLQuery",
            "SQLQueryStatus",
            "LogHookStartLine",
            "LogHookEndLine",
            "DatabaseErrorRunningHook",
            *_ERRORS,
        }
    )

    def __init__(
        self, emitter: Emitter, command: runs.Command, parent: Run, nodes: Nodes, main: threading.Thread
    ) -> None:
        self.adapter = nodes.tables.target.adapter
        self.failed: list[str] = []
        self._emitter, self._command, self._parent, self._nodes = emitter, command, parent, nodes
        self._main = main
        self._open: dict[str, _Child] = {}
        self._touched: set[str] = set()
        self._thread = _Thread()
        self._lock = threading.Lock()
        self._is_abandoned = False
        self._profiler = Profiler(emitter.settings) if emitter.settings.column_profiles else None
        if compat.flag("which") == "run-operation":
            self._begin_operation()

    def on_event(self, name: str, data: Any) -> None:
        if self._thread.is_ours:
            return
        executions = self._thread.executions
        if name == "NodeStart":
            self._node_started(data.node_info.unique_id)
        elif not executions and name in ("SQLQuery", "LogHookStartLine"):
            self._hook_started(data.node_info.unique_id, sends_sql=name == "SQLQuery")
        if executions:
            self._follow(executions[-1], name, data)

    def conclude(self, state: State, error: str | None) -> None:
        """On the main thread. No event ends an operation, or a hook whose Jinja fails."""
        while self._thread.executions:
            execution = self._thread.executions.pop()
            result = execution.result("success" if state is State.COMPLETE else "error", error)
            self._ended(execution, result, is_cancelled=state is State.ABORT)
        for node in runs.exposures(self._nodes.manifest, self._touched):
            run = self._run_of(node)
            self._emitter.start(run)
            self._emitter.finish(run, State.COMPLETE, self._lineage(node, Result(status="success")))

    def abandon(self) -> None:
        """End the runs that dbt has left open."""
        with self._lock:
            self._is_abandoned = True
            for child in self._open.values():
                if child.done:
                    self._emitter.finish(child.run, State.COMPLETE, child.done)
                elif self._emitter.is_open(child.run):
                    error = child.execution.error
                    lineage = child.batches.lineage() if child.batches else Lineage()
                    failure = Failure(message=error) if error else None
                    state = State.FAIL if failure else State.ABORT
                    self._emitter.finish(child.run, state, lineage.with_gaps(_CUT_SHORT), failure=failure)
            self._open.clear()

    def close(self) -> None:
        self._nodes.tables.close()

    def _follow(self, execution: Execution, name: str, data: Any) -> None:
        if name == "SQLQuery":
            execution.sending(data.sql)
        elif name == "SQLQueryStatus":
            execution.answered(data.status, getattr(data, "query_id", None))
        elif name in _ERRORS:
            execution.error = data.exc.removeprefix("Exception on worker thread. ")
        elif name == "DatabaseErrorRunningHook":  # dbt 1.8 has no LogHookEndLine for one that fails.
            self._ended(self._thread.executions.pop(), execution.result("error", compat.hook_message()))
        elif data.node_info.unique_id != execution.node.id:
            return
        elif name == "NodeCompiling":  # dbt says NodeStart of skipped nodes too.
            self._start(execution.node)
        elif name == "NodeExecuting":
            child = self._open.get(execution.node.id)
            execution.executing(compat.adapter(), may_rebuild=not (child and child.batches))
        elif name == "NodeFinished":
            self._thread.executions.pop()
            given = data.run_result
            response = dict(given.adapter_response)
            self._ended(
                execution, execution.result(given.status, given.message, response, given.num_failures)
            )
        elif name == "LogHookEndLine":
            self._thread.executions.pop()
            status = data.status if data.status in (*FAILED, *NOT_RUN) else "success"
            self._ended(execution, execution.result(status, compat.hook_message()))

    def _node_started(self, unique_id: str) -> None:
        node = compat.running_node() or self._nodes.manifest.node(unique_id)
        if node and node.kind in _NO_RUN:
            self._touched.add(unique_id)
        elif node:
            self._begin(node)

    def _hook_started(self, unique_id: str, *, sends_sql: bool) -> None:
        """A hook's Jinja can send SQL before dbt says that it starts. One that does nothing has no run."""
        node = self._nodes.manifest.node(unique_id) if unique_id.startswith("operation.") else None
        if node and (sends_sql or (node.text("compiled_code") or "").strip()):
            self._begin(node)
            self._start(node)

    def _begin_operation(self) -> None:
        package, _, name = (compat.flag("macro") or "").rpartition(".")
        project = self._command.project
        macros = [each for each in self._nodes.manifest.all_of("macros") if name and each.name == name]
        macros.sort(key=lambda each: each.text("package_name") != (package or project))
        unique_id = f"macro.{package or project}.{name}" if name else f"sql_operation.{project}.inline_query"
        node = macros[0] if macros else Node({"unique_id": unique_id})
        self._begin(node)
        self._start(node)

    def _begin(self, node: Node) -> None:
        execution = Execution(node, self._nodes.tables.target)
        self._thread.executions.append(execution)
        if node.id not in self._open:  # Else it is a batch.
            child = _Child(self._run_of(node), execution, Batches(node.setting("event_time")))
            with self._lock:
                self._open[node.id] = child

    def _run_of(self, node: Node) -> Run:
        return self._command.child(self._parent, new_run_id(), node, self._nodes.manifest)

    def _start(self, node: Node) -> None:
        with self._lock:
            if (child := self._open.get(node.id)) and not (node.is_ephemeral or self._is_abandoned):
                self._emitter.start(child.run, heir=Heir.NEXT_PROCESS)

    def _ended(self, execution: Execution, result: Result, *, is_cancelled: bool = False) -> None:
        node = execution.node
        if (child := self._open.get(node.id)) is None:
            return
        if execution is not child.execution:
            self._batch_ended(child, node, result)
            return
        is_cancelled |= result.status in ("error", "partial success") and compat.is_cancelling(self._main)
        if result.status in FAILED and not is_cancelled:
            self.failed.append(node.id)
        if node.is_ephemeral or (result.status in NOT_RUN and not self._emitter.is_open(child.run)):
            with self._lock:
                self._open.pop(node.id, None)
            return
        self._start(node)
        if child.batch_error:
            result = attrs.evolve(result, message=f"{result.message}: {child.batch_error}")
        if child.batches and result.sent:  # Such as the view that points at a model's latest version.
            child.batches.include(self._lineage(node, attrs.evolve(result, wrote=False)))
        lineage = child.batches.lineage() if child.batches else self._lineage(node, _unbatched(node, result))
        failure = None if is_cancelled else runs.failure_of(node, result)
        if result.wrote or (node.kind == "source" and not is_cancelled):
            self._touched.add(node.id)
        if self._profiler and not (failure or is_cancelled) and self._emitter.reports(child.run):
            lineage = self._profiled(self._profiler, child, lineage)
        with self._lock:
            if self._open.pop(node.id, None):
                state = State.ABORT if is_cancelled else State.FAIL if failure else State.COMPLETE
                self._emitter.finish(child.run, state, lineage, failure=failure)

    def _profiled(self, profiler: Profiler, child: _Child, lineage: Lineage) -> Lineage:
        """dbt starts the node's children only after this returns."""
        with shielded("take a column profile"):
            if wanted := profiler.wanted(lineage, self._nodes.tables.scanner):
                with self._lock:
                    child.done = lineage
                    self._emitter.checkpoint(child.run, lineage)
                return with_profiles(lineage, profiler.take(wanted))
        return lineage

    def _batch_ended(self, child: _Child, node: Node, result: Result) -> None:
        if result.window is None:
            return
        lineage = Lineage() if result.status in NOT_RUN else self._lineage(node, result)
        own = self._nodes.own_write(node, lineage) if result.wrote else None
        with self._lock:
            if result.status in FAILED:
                child.batch_error = child.batch_error or result.message
            child.batches.add(result.window, lineage, own, written=result.wrote)
            self._emitter.checkpoint(child.run, child.batches.lineage())

    def _lineage(self, node: Node, result: Result) -> Lineage:
        gaps: list[Gap] = []
        self._thread.is_ours = True
        try:
            with shielded("work out a dbt node's lineage", gaps):
                return self._nodes.lineage(node, result)
            return Lineage(gaps=tuple(gaps))
        finally:
            self._thread.is_ours = False


def _unbatched(node: Node, result: Result) -> Result:
    """A microbatch model that had no batch to run succeeds, and writes nothing."""
    is_idle = node.setting("incremental_strategy") == "microbatch" and result.code is None
    return (
        attrs.evolve(result, wrote=False) if is_idle and not (result.is_clone or result.message) else result
    )
