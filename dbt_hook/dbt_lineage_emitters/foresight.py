"""`lineage-emitters snapshot --diff`: the graph as it would be once a compiled project has run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from dbt_lineage_emitters import materializations
from dbt_lineage_emitters.about import about
from dbt_lineage_emitters.artifacts import Unusable
from dbt_lineage_emitters.compiled import Compiled, SnapshotTables
from dbt_lineage_emitters.forecasts import Forecast, Forecaster
from dbt_lineage_emitters.manifest import HOOKS, Node
from dbt_lineage_emitters.outlooks import Outlook
from dbt_lineage_emitters.unseen import unseen, words_in
from lineage_emitters.events.aliases import Aliases
from lineage_emitters.events.told.keys import JOB_PREFIX
from lineage_emitters.graph.snapshots import names
from lineage_emitters.graph.snapshots.comparing import Doubt, Fault, Proposal, Spot
from lineage_emitters.graph.snapshots.model import TABLE, Dataset, Feed, Input, Job, Snapshot
from lineage_emitters.graph.snapshots.places import Places
from lineage_emitters.model import Write

_OFFICIAL_ENDING = re.compile(r"(?:\.build)?\.(?:run|snapshot)$")
_NODES = ("model.", "seed.", "snapshot.", "exposure.", "test.")


def foreseen(
    old: Snapshot, folder: Path, root: Path, roots: names.Roots, aliases: Aliases | None
) -> Proposal:
    project = Compiled(folder, root)
    if not any(job.source == f"dbt/{project.project}" for job in old.jobs()):
        raise Unusable(f"the snapshot has no job of dbt/{project.project}. Write it after a `dbt build`.")
    proposal, before = Proposal(old.copy(), old.copy()), Path.cwd()
    os.chdir(root)  # Paths in dbt-duckdb's SQL are relative to it.
    try:
        _Foresight(proposal, project, SnapshotTables(proposal.new, project, roots, aliases)).look()
    finally:
        os.chdir(before)
    return proposal


class _Foresight:
    def __init__(self, proposal: Proposal, project: Compiled, tables: SnapshotTables) -> None:
        self._proposal, self._project, self._tables = proposal, project, tables
        self._forecaster, self._source = Forecaster(project, tables), f"dbt/{project.project}"
        self._outputs: dict[Job, list[str]] = {}
        for address, job, _ in proposal.old.feeds():
            if job.source == self._source:
                self._outputs.setdefault(job, []).append(address)
        self._official = {
            ".".join(_OFFICIAL_ENDING.sub("", job.name).split(".")[2:]): job
            for job in sorted(self._outputs)
            if not job.name.startswith(_NODES)
        }

    def look(self) -> None:
        tables, proposal = self._tables, self._proposal
        for node in self._project.nodes:
            for dataset in self._forecaster.outputs(node):
                tables.written[tables.given(dataset)] = self._job(node)
        written = ((job, names.lasting(address, job)) for address, job in tables.written.items())
        tables.places = Places(proposal.old, written)
        proposal.is_elsewhere = tables.places.is_elsewhere
        for node in self._project.nodes:
            tables.job = self._job(node)
            self._node(node, tables.job)
        for node in self._project.manifest.all_of("exposures"):
            tables.job = self._job(node)
            self._exposure(node, tables.job)
        self._drop_removed()
        proposal.faults += self._failing_tests()

    def _job(self, node: Node) -> Job:
        own = Job(node.id, self._source)
        return (
            own
            if own in self._outputs
            else self._official.get(node.id.removeprefix("model.").removeprefix("snapshot."), own)
        )

    def _node(self, node: Node, job: Job) -> None:
        proposal, tables = self._proposal, self._tables
        outputs = list(map(tables.address, self._forecaster.outputs(node)))
        forecast = self._forecaster.forecast(node)
        for write in forecast.writes if forecast else ():
            if forecast and (address := tables.address(write.dataset)) in outputs:
                self._take(node, job, address, write, forecast)
        for address in outputs if not (forecast and forecast.writes) else ():
            self._keep(node, job, address)
        for address in outputs:
            dataset = proposal.new.dataset(address)
            dataset.owners = set(about(node, self._project.manifest).owners) or dataset.owners
        if not any(job in proposal.old.datasets.get(each, Dataset()).feeds for each in outputs):
            for address in _own_tables(node, self._outputs.get(job, [])):
                proposal.new.datasets[address].feeds.pop(job, None)

    def _take(self, node: Node, job: Job, address: str, write: Write, forecast: Forecast) -> None:
        proposal = self._proposal
        outlook = Outlook(
            proposal, node, job, write, forecast, unseen(node, self._project.manifest), self._tables
        )
        if materializations.is_custom(node) and not outlook.is_like_a_table():
            proposal.doubts.append(Doubt(address, "what its materialization does is not known", False))
            proposal.words[job] = words_in(node.text("compiled_code") or "")
        else:
            outlook.apply()

    def _keep(self, node: Node, job: Job, address: str) -> None:
        """As it last ran, since its code is not compiled or cannot be followed."""
        proposal, code = self._proposal, node.text("compiled_code")
        feeds = proposal.new.dataset(address).feeds
        feed = feeds.setdefault(job, Feed(is_open=True))
        was_traced = not feed.is_open and any(given.edges for given in feed.inputs.values())
        for source in self._parents(node):
            feed.inputs.setdefault(source, Input(TABLE))
            proposal.new.dataset(source)
        if node.is_sql:
            proposal.words[job] = words_in(code or node.text("raw_code") or "")
        if node.kind == "seed":
            proposal.doubts.append(Doubt(address, "its CSV file is not at hand", False))
        elif not code:
            proposal.unseen.add(job)
        else:
            reason = "its SQL is not understood" if node.is_sql else "a Python model's columns are not known"
            proposal.doubts.append(Doubt(address, reason, was_traced))

    def _parents(self, node: Node) -> list[str]:
        return list(map(self._tables.address, self._forecaster.parents(node)))

    def _exposure(self, node: Node, job: Job) -> None:
        label, owners = node.text("label") or node.name, about(node, self._project.manifest).owners
        feed = Feed({source: Input(TABLE) for source in self._parents(node)})
        for source in feed.inputs:
            self._proposal.new.dataset(source)
        self._proposal.new.datasets[names.lasting(JOB_PREFIX + node.id, job)] = Dataset(
            node.text("type") or "exposure", label, set(owners), feeds={job: feed} if feed.inputs else {}
        )

    def _drop_removed(self) -> None:
        """A table that has become a source is still there."""
        manifest, new = self._project.manifest, self._proposal.new
        others = (
            *manifest.all_of("exposures"),
            *(it for it in manifest.all_of("nodes") if it.kind == "test"),
        )
        left = {self._job(node) for node in (*self._project.nodes, *others)}
        for job in self._outputs.keys() - left:
            if job.name.startswith(_NODES):
                for address in self._outputs[job]:
                    del new.datasets[address].feeds[job]
        self._tables.job = Job("")
        for node in manifest.all_of("sources"):
            self._proposal.supplied.update(map(self._tables.address, self._forecaster.read_by(node.relation)))

    def _failing_tests(self) -> Iterator[Fault]:
        old, new = self._proposal.old.datasets, self._proposal.new.datasets
        for node in self._project.manifest.all_of("nodes"):
            if node.kind != "test" or not node.text("compiled_code"):
                continue
            job = self._tables.job = self._job(node)
            gone = {
                name.lower(): Spot(address, name)
                for address in self._parents(node)
                if address in old and address in new
                for name in old[address].columns.keys() - new[address].columns.keys()
            }
            self._proposal.resolved.add(job)
            missed = self._forecaster.misses(node) if gone else []
            for cause in [gone[name.lower()] for name in missed if name.lower() in gone][:1]:
                new[address := f"{JOB_PREFIX}{node.name}"] = Dataset("test")
                yield Fault(Spot(address), job, True, "tests {}, which is removed", cause)


def _own_tables(node: Node, written: list[str]) -> list[str]:
    """Of all that a node wrote before its table got another name, those that were not its hooks'."""
    hooks = words_in(str([node.config(key) or [] for key in HOOKS]))
    return [each for each in written if names.split(each)[1].lower() not in hooks]
