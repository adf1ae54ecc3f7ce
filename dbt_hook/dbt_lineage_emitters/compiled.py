"""A project that is compiled and has not run, and its tables as a snapshot has them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from dbt_lineage_emitters import artifacts
from dbt_lineage_emitters.adapters import target_of
from dbt_lineage_emitters.artifacts import Unusable
from dbt_lineage_emitters.catalog import Tables
from dbt_lineage_emitters.manifest import BUILT, Manifest, Node, get, text, texts
from lineage_emitters import naming
from lineage_emitters.config.values import read_text
from lineage_emitters.events.addresses import address_of
from lineage_emitters.events.aliases import Aliases
from lineage_emitters.graph.snapshots import names
from lineage_emitters.graph.snapshots.model import Job, Snapshot, is_job
from lineage_emitters.graph.snapshots.places import Places
from lineage_emitters.model import DatasetId, Field, Schema
from lineage_emitters.sql.catalog import Place, TableName

_TABLES = "tables://"  # The start of a namespace that is the snapshot's own text.


def is_from_compile(folder: Path) -> bool:
    with suppress(Unusable):
        return text(artifacts.read(folder / "run_results.json").content, "args", "which") == "compile"
    return False


class Compiled:
    def __init__(self, folder: Path, root: Path) -> None:
        if not (folder / "manifest.json").exists():
            raise Unusable(f"{folder / 'manifest.json'} is missing. `dbt compile` writes it.")
        found = artifacts.read(folder / "manifest.json")
        self.project, self.adapter = artifacts.project_and_adapter(found)
        self.root, self.manifest = root, Manifest(found.content)
        nodes = {node.id: node for node in self.manifest.all_of("nodes") if node.kind in BUILT}
        parents = {key: texts(get(node.raw, "depends_on", "nodes")) for key, node in sorted(nodes.items())}
        try:
            ordered = [nodes[key] for key in TopologicalSorter(parents).static_order() if key in nodes]
        except CycleError as error:
            raise Unusable(f"{found.path} has a cycle: {', '.join(error.args[1][:10])}") from None
        self.nodes = [node for node in ordered if node.relation and not node.is_ephemeral]  # Parents first.
        models = [node for node in ordered if node.kind != "seed"]
        if models and not any(node.text("compiled_code") for node in models):
            raise Unusable(f"{found.path} holds no compiled SQL, as after `dbt parse`. Run `dbt compile`.")
        for node in models if found.dbt_version.startswith("1.") else ():
            if self._is_edited(node):
                path = node.text("original_file_path")
                raise Unusable(f"{path} has changed since {found.path} was written. Run `dbt compile` again.")

    def _is_edited(self, node: Node) -> bool:
        if node.kind == "model" and node.text("package_name") == self.project:
            with suppress(OSError, ValueError):
                saved = read_text(self.root / (node.text("original_file_path") or ""))
                return saved.split() != (node.text("raw_code") or "").lstrip("\ufeff").split()
        return False


class SnapshotTables(Tables):
    """It follows `snapshot` as that is changed, and needs neither a profile nor a warehouse."""

    external_root = "."

    def __init__(
        self, snapshot: Snapshot, project: Compiled, roots: names.Roots, aliases: Aliases | None
    ) -> None:
        source = f"dbt/{project.project}"
        own = [address for address, job, _ in snapshot.feeds() if job.source == source]
        usual = Counter(each.rpartition("/")[0] for each in own if not (names.is_path(each) or is_job(each)))
        namespace = max(sorted(usual), key=usual.__getitem__, default=project.adapter)
        super().__init__(target_of(project.adapter, {}, namespace))
        self.job, self.places = Job(""), Places(snapshot, ())  # The job is the one that is being read.
        self.in_memory: dict[DatasetId, Schema | None] = {}
        self.written: dict[str, Job] = {}
        self._snapshot, self._roots, self._aliases = snapshot, roots, aliases
        databases = Counter(node.text("database") for node in project.nodes)
        self._database = max(databases, key=databases.__getitem__, default=None)
        self._files = {
            names.short(each).partition(".")[0]: each.rpartition("/")[0]
            for each in sorted(snapshot.datasets, key=lambda it: (it.startswith(f"{namespace}/"), it))
            if each.startswith("duckdb://") and project.adapter == "duckdb"
        }

    def search_path(self) -> Sequence[Place]:
        return [(self._database, "main" if self.target.adapter == "duckdb" else None)]

    def name(self, table: TableName) -> DatasetId | None:
        if self.target.adapter == "duckdb" and table.database == "memory":
            return naming.scratch(".".join(filter(None, table)))
        dataset = self.target.dataset(table)
        namespace = self._files.get(table.database or "", self.target.namespace)
        return dataset and DatasetId(_TABLES + namespace, dataset.name)

    def columns(self, table: TableName) -> Schema | None:
        dataset = self.dataset(table)
        return self._schema(dataset) if dataset else None

    def file_columns(self, locations: Sequence[str], reader: str) -> Schema | None:
        return self._schema(naming.file(locations[0])) if locations else None

    def given(self, dataset: DatasetId) -> str:
        """Its address as this compilation has it."""
        if dataset.namespace.startswith(_TABLES):
            return f"{dataset.namespace.removeprefix(_TABLES)}/{dataset.name}"
        return self._roots.portable(address_of(self._aliases.of(dataset) if self._aliases else dataset))

    def address(self, dataset: DatasetId) -> str:
        """As the snapshot has it."""
        given = self.given(dataset)
        return self.places.input(names.lasting(given, self.written.get(given)), self.job)

    def _schema(self, dataset: DatasetId) -> Schema | None:
        if naming.is_scratch(dataset):
            return self.in_memory.get(dataset)
        known = self._snapshot.datasets.get(self.address(dataset))
        return tuple(Field(*each) for each in known.columns.items()) if known and known.columns else None
