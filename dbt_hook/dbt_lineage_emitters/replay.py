"""The events of a dbt command that nobody watched, rebuilt from its artifacts."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import attrs

from dbt_lineage_emitters import runs
from dbt_lineage_emitters.adapters import count
from dbt_lineage_emitters.artifacts import Artifact
from dbt_lineage_emitters.batches import Batches
from dbt_lineage_emitters.manifest import BUILT, OPERATIONS, Node, get, mapping, text
from dbt_lineage_emitters.nodes import Nodes
from dbt_lineage_emitters.results import FAILED, NOT_RUN, TESTED, Result, Window
from dbt_lineage_emitters.transcript import Sent
from lineage_emitters.context.runs import repeatable_run_id
from lineage_emitters.emitter import Emitter
from lineage_emitters.events import remarks
from lineage_emitters.events.parsing import time_of
from lineage_emitters.guard import shielded
from lineage_emitters.model import Gap, GapKind, Lineage, Run, State
from lineage_emitters.sql.limits import MAX_STATEMENT

_BATCH_NAMES = {"year": "%Y", "month": "%Y-%m", "day": "%Y-%m-%d", "hour": "%Y-%m-%dT%H"}


@attrs.frozen(kw_only=True)
class Replay:
    emitter: Emitter
    command: runs.Command
    nodes: Nodes
    results: Artifact  # run_results.json or sources.json.
    files: tuple[str, ...]  # All that were used.
    manifest_is_own: bool  # Else a later command wrote it, and its compiled SQL is not what ran.
    gaps: tuple[Gap, ...] = ()

    def send(self, on_progress: Callable[[], None]) -> int:
        """Returns the number of runs. Their ids and times come from the files, so a repeat is the same."""
        listed = self.results.content["results"]
        began = min([self.results.began, *(self._times(each)[0] for each in listed)])
        parent = self.command.run(repeatable_run_id(began, self.command.invocation_id), self.emitter.settings)
        self.emitter.start(parent, self._marked(Lineage()), at=began)
        made, touched = 1, set()
        for entry in sorted(listed, key=lambda each: self._times(each)[1]):  # Parents before children.
            node = self._node(entry)
            if node.kind == "exposure":
                touched.add(node.id)
            elif entry["status"] not in NOT_RUN and not node.is_ephemeral:
                result = self._result(node, entry)
                self._child(parent, node, result, entry)
                made += 1
                touched |= {node.id} if result.wrote or node.kind == "source" else set()
            on_progress()
        for node in runs.exposures(self.nodes.manifest, touched):
            self._child(parent, node, Result(status="success"), {})
            made += 1
        failed = [each["unique_id"] for each in listed if each["status"] in FAILED]
        self.emitter.finish(
            parent,
            State.FAIL if failed else State.COMPLETE,
            self._marked(Lineage(gaps=self.gaps)),
            failure=runs.failure_of_command(None, failed) if failed else None,
            at=self.results.ended,
        )
        return made

    def _child(self, parent: Run, node: Node, result: Result, entry: Mapping[str, Any]) -> None:
        began, ended = self._times(entry)
        run_id = repeatable_run_id(began, self.command.invocation_id, node.id)
        run = self.command.child(parent, run_id, node, self.nodes.manifest)
        self.emitter.start(run, self._marked(Lineage()), at=began)
        lineage, gaps = Lineage(), list[Gap]()
        with shielded("work out a dbt node's lineage", gaps):
            has_batches = any(mapping(entry.get("batch_results")).values())
            lineage = self._batched(node, result, entry) if has_batches else self.nodes.lineage(node, result)
        failure = runs.failure_of(node, result)
        state = State.FAIL if failure else State.COMPLETE
        self.emitter.finish(run, state, self._marked(lineage.with_gaps(*gaps)), failure=failure, at=ended)

    def _marked(self, lineage: Lineage) -> Lineage:
        return attrs.evolve(lineage, run_facets={**lineage.run_facets, **remarks.rebuilt(self.files)})

    def _times(self, entry: Mapping[str, Any]) -> tuple[datetime, datetime]:
        timing = entry.get("timing")
        steps = timing if isinstance(timing, list) else []
        found = [time_of(get(step, key)) for step in steps for key in ("started_at", "completed_at")]
        times = [min(each, self.results.ended) for each in found if each and each.year >= 1970]
        return min(times, default=self.results.ended), max(times, default=self.results.ended)

    def _node(self, entry: Mapping[str, Any]) -> Node:
        """The result's own name for the relation holds, should the manifest be that of another target."""
        found = self.nodes.manifest.node(entry["unique_id"])
        raw = {**mapping(found.raw if found else {}), "unique_id": entry["unique_id"]}
        return Node(raw | ({"relation_name": name} if (name := text(entry, "relation_name")) else {}))

    def _result(self, node: Node, entry: Mapping[str, Any]) -> Result:
        status, message = entry["status"], text(entry, "message")
        code = text(entry, "compiled_code") or (node.text("compiled_code") if self.manifest_is_own else None)
        response = dict(mapping(entry.get("adapter_response")))
        # dbt v2 says 0 where it does not know.
        if not self.results.dbt_version.startswith(("0.", "1.")) and response.get("rows_affected") == 0:
            del response["rows_affected"]
        is_clone = self.command.name == "clone" and node.kind not in OPERATIONS
        age, loaded_at = entry.get("max_loaded_at_time_ago_in_s"), time_of(entry.get("max_loaded_at"))
        if node.kind == "test":
            wrote = status in TESTED and node.is_on("store_failures", self.command.flag)
        else:
            wrote = status == "success" and node.kind in BUILT and message != "No-op"
        is_idle = node.setting("incremental_strategy") == "microbatch" and not (message or code)
        return Result(
            status=status,
            message=message,
            code=code,
            wrote=wrote and not is_idle,
            is_clone=is_clone,
            rebuilds=node.materialized == "incremental" and node.is_on("full_refresh", self.command.flag),
            response=response,
            failures=count(entry.get("failures")),
            sent=(Sent(code),) if node.kind == "operation" and code and status == "success" else (),
            loaded_at=loaded_at,
            age=age if isinstance(age, int | float) and abs(age) < 1e12 else None,
            gaps=tuple(self._unseen(node, status)),
        )

    def _unseen(self, node: Node, status: str) -> Iterator[Gap]:
        if node.kind in OPERATIONS and (node.kind != "operation" or "{" in (node.text("raw_code") or "")):
            yield Gap(GapKind.UNOBSERVED, "dbt's artifacts do not hold the SQL that a macro sends by itself")
        elif node.kind not in OPERATIONS and self.nodes.manifest.node(node.id) is None:
            yield Gap(GapKind.UNKNOWN_DATASET, "manifest.json does not have the node")
        if node.has_hooks:
            yield Gap(GapKind.UNOBSERVED, "dbt's artifacts do not hold the SQL of pre-hooks and post-hooks")
            if status in FAILED:
                yield Gap(
                    GapKind.UNKNOWN_OUTCOME, "if it was a post-hook that failed, the node may have written"
                )

    def _batched(self, node: Node, result: Result, entry: Mapping[str, Any]) -> Lineage:
        """dbt records neither the batches' rows nor their SQL, but leaves the SQL in files."""
        batches = Batches(node.setting("event_time"))
        for outcome in ("successful", "failed"):
            for window in _windows(get(entry, "batch_results", outcome)):
                wrote = outcome == "successful"
                batch = attrs.evolve(
                    result,
                    code=self._code_of_batch(node, window[0]),
                    wrote=wrote,
                    rebuilds=result.rebuilds and not batches,
                    response={},
                )
                lineage = self.nodes.lineage(node, batch)
                batches.add(window, lineage, self.nodes.own_write(node, lineage), written=wrote)
        return batches.lineage()

    def _code_of_batch(self, node: Node, start: datetime) -> str | None:
        source = Path(node.text("original_file_path") or node.name)
        suffix = start.strftime(_BATCH_NAMES.get(node.setting("batch_size") or "", ""))
        folder = self.results.path.parent / "compiled" / (node.text("package_name") or "") / source.parent
        path = folder / source.stem / f"{source.stem}_{suffix}.sql"
        if not path.is_file() or path.stat().st_size > 4 * MAX_STATEMENT:
            return None
        return path.read_text("utf-8", errors="replace")


def _windows(given: Any) -> Iterator[Window]:
    for pair in given if isinstance(given, list) else ():
        times = list(map(time_of, pair)) if isinstance(pair, list) else []
        if len(times) == 2 and times[0] and times[1]:
            yield times[0], times[1]
