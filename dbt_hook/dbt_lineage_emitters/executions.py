"""One pass of dbt over a node, a batch, a hook or a macro, as its events tell of it."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from dbt_lineage_emitters import compat, materializations
from dbt_lineage_emitters.adapters import Target
from dbt_lineage_emitters.manifest import BUILT, OPERATIONS, Node, get
from dbt_lineage_emitters.results import TESTED, Result, Window
from dbt_lineage_emitters.transcript import Role, Transcript
from lineage_emitters.model import Gap, GapKind


class Execution:
    """Only the thread that does the work calls it."""

    def __init__(self, node: Node, target: Target) -> None:
        self.node = node
        self.error: str | None = None
        self._adapter = target.adapter
        self._is_clone = compat.flag("which") == "clone" and node.kind not in OPERATIONS
        is_custom = materializations.is_custom(node) and not self._is_clone
        self._transcript = Transcript(target.dialect, keeps_plumbing=is_custom)
        self._is_compiled = self._rebuilds = False
        self._existed: bool | None = None

    def executing(self, adapter: Any, *, may_rebuild: bool) -> None:
        self._is_compiled = True
        if self.node.relation and self.node.kind != "source":
            self._existed, is_view = compat.existing_relation(adapter, self.node)
        if self.node.materialized == "incremental" and may_rebuild:
            self._rebuilds = is_view or self.node.is_on("full_refresh", compat.flag)

    def sending(self, sql: str) -> None:
        if not self.node.is_sql and compat.is_in_post_hook():
            self._transcript.pass_main()
        self._transcript.send(sql, compat.role_of_statement(in_materialization=self._is_compiled))

    def answered(self, status: str, query_id: str | None) -> None:
        if (role := self._transcript.running) is not None:
            rows = None if role is Role.PLUMBING else compat.rows_of_statement(self._adapter, status)
            self._transcript.succeed(rows, query_id, compat.is_in_transaction(self._adapter))

    def result(
        self,
        status: str,
        message: str | None = None,
        response: Mapping[str, Any] | None = None,
        failures: int | None = None,
    ) -> Result:
        node, transcript, whole = self.node, self._transcript, compat.result()
        transcript.end(connection_lives=node.kind == "operation")
        main = next((each for each in reversed(transcript.committed) if each.role is Role.MAIN), None)
        response = dict(response or {})
        if main and main.rows is not None and node.kind != "seed":
            response.setdefault("rows_affected", main.rows)
        wrote, doubt = self._wrote(status, message, main_is_committed=main is not None)
        loaded_at = get(whole, "max_loaded_at")
        return Result(
            status=status,
            message=self.error if self.error and message in (None, "", "ERROR") else message,
            code=node.text("compiled_code") if self._is_compiled else None,
            wrote=wrote,
            is_clone=self._is_clone,
            existed=self._existed,
            rebuilds=self._rebuilds,
            response=response,
            failures=failures,
            sent=tuple(transcript.committed),
            query_ids=tuple(transcript.query_ids),
            window=_window(whole),
            loaded_at=loaded_at if isinstance(loaded_at, datetime) and loaded_at.year > 1 else None,
            age=get(whole, "age"),
            gaps=(*self._gaps(), *doubt),
        )

    def _wrote(self, status: str, message: str | None, *, main_is_committed: bool) -> tuple[bool, list[Gap]]:
        node, transcript = self.node, self._transcript
        if node.kind == "test":
            # The node's own `should_store_failures` lets the flag beat `store_failures: false`.
            return status in TESTED and node.is_on("store_failures", compat.flag), []
        if node.kind not in BUILT or not self._is_compiled:
            return False, []
        if status == "success":
            return not (self._is_clone and message == "No-op"), []
        if main_is_committed and transcript.reached_post_hooks:
            return True, []
        is_blind = not (transcript.is_heard and node.is_sql) and bool(node.config("post_hook"))
        doubt = Gap(GapKind.UNKNOWN_OUTCOME, "it may have failed only after its relation was written")
        return False, [doubt] * (main_is_committed or is_blind)

    def _gaps(self) -> list[Gap]:
        if self._transcript.is_heard or self._adapter in ("postgres", "duckdb"):
            return self._transcript.gaps
        runs_sql = self.node.has_hooks or self.node.kind in OPERATIONS
        gap = Gap(GapKind.UNOBSERVED, "the adapter told of no statement, so hooks and macros are not traced")
        return [gap] * runs_sql


def _window(result: Any) -> Window | None:
    batches = [
        *(get(result, "batch_results", "successful") or ()),
        *(get(result, "batch_results", "failed") or ()),
    ]
    return (batches[0][0], batches[0][1]) if len(batches) == 1 else None
