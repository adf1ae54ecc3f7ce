"""What lineage.toml declares, with its names looked up."""

from __future__ import annotations

from typing import Any

from lineage_emitters.config.declarations import Declarations, Edge, Named
from lineage_emitters.events.addresses import address_of, dataset_at
from lineage_emitters.events.told.columns import DECLARED
from lineage_emitters.events.told.edge_text import packed
from lineage_emitters.events.told.keys import key_of, key_of_dataset
from lineage_emitters.graph.model import Trace
from lineage_emitters.model import DatasetId
from lineage_emitters.store.index.directory import Directory, Entry

NAMESPACE = "declared"  # Of what has no address, and no event names.


class Declared:
    def __init__(self, declarations: Declarations, directory: Directory) -> None:
        self.entries: dict[int, Entry] = {}  # Those that no event names.
        self.about: dict[int, dict[str, Any]] = {}
        self.by_source: dict[int, list[tuple[int, int, int | None]]] = {}  # A source, a target and a trace.
        self.by_target: dict[int, list[tuple[int, int, int | None]]] = {}
        self.traces: dict[int, Trace] = {}
        self.renames: dict[int, int] = {}
        self.renamed_from: dict[int, list[int]] = {}
        self.column_renames: list[tuple[int, str, str]] = []
        self.problems: dict[str, None] = {}
        self._directory = directory
        self._described = {edge.target for edge in declarations.edges if edge.kind}
        for edge in declarations.edges:
            self._add(edge)
        for rename in declarations.renames:
            if rename.dataset is not None:
                if dataset := self._key(rename.dataset, "renames"):
                    self.column_renames.append((dataset, str(rename.old), str(rename.new)))
            elif (old := self._key(rename.old, "renames")) and (new := self._key(rename.new, "renames")):
                self.renames[old] = new
                self.renamed_from.setdefault(new, []).append(old)

    def meant_by(self, text: str) -> list[int]:
        """Among those that no event names."""
        wanted = text.lower()
        return [
            key
            for key, entry in self.entries.items()
            if f"/{entry.address.lower()}".endswith((f"/{wanted}", f".{wanted}"))
        ]

    def _add(self, edge: Edge) -> None:
        sources, target = [self._key(each, "edges") for each in edge.sources], self._key(edge.target, "edges")
        if target is None:
            return
        about = {"kind": edge.kind, "owners": edge.owner and [edge.owner], "url": edge.url}
        self.about.setdefault(target, {}).update({field: value for field, value in about.items() if value})
        for source in filter(None, sources):
            trace = key_of(f"{source} {edge.columns}") if edge.columns else None
            if trace:
                text = packed([(old, new or "", DECLARED, False) for old, new in edge.columns])
                self.traces[trace] = Trace({str(source): text}, (), False, False)
            self.by_source.setdefault(source, []).append((source, target, trace))
            self.by_target.setdefault(target, []).append((source, target, trace))

    def _key(self, named: Named, table: str) -> int | None:
        """None if it could mean several."""
        directory = self._directory
        found = directory.meant_by(named) if isinstance(named, str) else [directory.exactly(named) or 0]
        if len(groups := {min(directory.group(key)) for key in found if key}) > 1:
            listed = ", ".join(sorted(directory.entries[key].address for key in groups)[:3])
            self.problems[
                f"[[{table}]] has {named}, which could mean several, so it is left out: {listed}"
            ] = None
            return None
        if groups:
            return min(groups)
        dataset = named if isinstance(named, DatasetId) else DatasetId(NAMESPACE, named)
        if isinstance(named, str) and (":/" in named or named.startswith("/")):
            dataset = addressed if (addressed := dataset_at(named)).name else dataset
        elif isinstance(named, str) and named not in self._described:
            cure = " If it is meant to be new, give its address, or a `kind`." * (table == "edges")
            self.problems[f"[[{table}]] has {named}, which no event names.{cure}"] = None
        self.entries[key := key_of_dataset(dataset)] = Entry(dataset, address_of(dataset), False)
        return key
