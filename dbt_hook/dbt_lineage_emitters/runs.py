"""The runs of one dbt command: their names, their context and how they ended."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from dbt_lineage_emitters.about import about
from dbt_lineage_emitters.manifest import Manifest, Node, get, texts
from dbt_lineage_emitters.results import FAILED, Result
from lineage_emitters import config
from lineage_emitters.config.matching import dbt_selection
from lineage_emitters.context.code import Checkout
from lineage_emitters.context.runs import find_parent
from lineage_emitters.model import CodeVersion, Engine, Failure, Job, Principal, Run
from lineage_emitters.phrases import some_of

MAX_NAMED_FAILURES = 20

# Those that change what is written.
_FLAGS = (
    "full_refresh",
    "defer",
    "favor_state",
    "empty",
    "sample",
    "event_time_start",
    "event_time_end",
    "args",
)
_QUOTED_NAME = re.compile(
    r"(?:(?<=\bnamed )|(?<=\bModel )|(?<=\bthe name ))'([\w.]+)'|'(\w+)'(?= is undefined)"
)


@attrs.frozen(kw_only=True)
class Command:
    project: str
    root: Path
    name: str
    version: str  # dbt's.
    invocation_id: str
    target: str | None
    flag: Callable[[str], Any]  # By its name in lower case.
    knows_selection: bool = True
    variables: Mapping[str, object] = attrs.field(factory=dict)
    principal: Principal | None = None
    warehouse_user: str | None = None
    checkout: Checkout | None = None
    has_official_names: bool = False

    def run(self, run_id: str, settings: config.Settings) -> Run:
        selection = dbt_selection(*(texts(self.flag(key)) for key in ("select", "selector", "exclude")))
        details = {
            "command": self.name,
            "target": self.target,
            "selector": selection if self.knows_selection else None,
            "invocationId": self.invocation_id,
            "warehouseUser": self.warehouse_user,
        }
        flags = {f"--{key.replace('_', '-')}": _plain(value) for key in _FLAGS if (value := self.flag(key))}
        return Run(
            id=run_id,
            job=Job(
                namespace=settings.namespace or config.DEFAULT_NAMESPACE,
                name=f"dbt-run-{self.project}",
                kind="JOB",
                source=f"dbt/{self.project}",
                code=self._code("dbt_project.yml"),
            ),
            engine=Engine("dbt", self.version),
            parent=find_parent(),
            details={key: value for key, value in details.items() if value is not None},
            principal=self.principal,
            parameters={**flags, **self.variables},
        )

    def child(self, parent: Run, run_id: str, node: Node, manifest: Manifest) -> Run:
        """The parameters stay with the command's own run, since vars can be long."""
        path = node.text("original_file_path") if node.text("package_name") == self.project else None
        job = attrs.evolve(
            parent.job,
            name=(self.has_official_names and _name_under_dbt_ol(node, manifest, self.name)) or node.id,
            kind=node.kind.upper(),
            code=self._code(path or "dbt_project.yml"),
            about=about(node, manifest),
        )
        return attrs.evolve(parent, id=run_id, job=job, parent=parent.as_parent(), parameters={})

    def _code(self, path: str) -> CodeVersion | None:
        return self.checkout.version_of(self.root / path) if self.checkout else None


def _name_under_dbt_ol(node: Node, manifest: Manifest, command: str) -> str | None:
    """None for what it gives no job. It has one job for all tests whose last parent is the same."""
    in_build = "build." * (command == "build")
    if node.kind == "test":
        parents = sorted(texts(get(node.raw, "depends_on", "nodes")))
        tested = [each for each in parents if each.startswith(("model.", "source.", "seed."))]
        subject, ending = manifest.node(tested[-1]) if tested else None, in_build + "test"
    elif node.kind == "snapshot":
        subject, ending = node, in_build + "snapshot"
    else:
        subject, ending = node if node.kind == "model" else None, in_build and "build.run"
    if subject is None:
        return None
    name = subject.id.removeprefix("snapshot." if subject.kind == "snapshot" else "model.")
    return ".".join(filter(None, (subject.text("database"), subject.text("schema"), name, ending)))


def _plain(value: Any) -> object:
    if hasattr(value, "start") and hasattr(value, "end"):  # --sample
        return {"start": value.start, "end": value.end}
    return value


def failure_of(node: Node, result: Result) -> Failure | None:
    if result.status not in FAILED:
        return None
    is_stale = node.kind == "source" and result.status == "error"
    message = result.message or ("the source is not fresh enough" if is_stale else result.status)
    if node.kind == "unit_test" and result.status == "fail":  # dbt's message is a table of rows.
        message = "its actual rows differ from those expected"
    return Failure(message=_with_names(message), language="sql" if node.is_sql else "python")


def failure_of_command(error: str | None, failed: Sequence[str]) -> Failure:
    message = error or (f"failed: {some_of(failed, MAX_NAMED_FAILURES)}" if failed else "dbt failed")
    return Failure(message=_with_names(message), language="sql")


def _with_names(message: str) -> str:
    """Redaction takes what is in single quotes for data, and dbt's compiler quotes names so."""
    return _QUOTED_NAME.sub(r"`\1\2`", message) if message.startswith("Compilation Error") else message


def exposures(manifest: Manifest, touched: set[str]) -> Iterator[Node]:
    """Those that were selected, or that stand on something which has just run."""
    for node in manifest.all_of("exposures"):
        if node.id in touched or any(parent.id in touched for parent in manifest.parents(node)):
            yield node
