"""The store as it stood at one time, for one question; and the dataset and column that are asked about."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

from lineage_emitters.answers.query import Unanswerable, Unknown
from lineage_emitters.config.declarations import Declarations
from lineage_emitters.events.aliases import Aliases
from lineage_emitters.events.told.edge_text import unpacked
from lineage_emitters.graph.model import Attempt, Use
from lineage_emitters.health.verdicts import Verdict
from lineage_emitters.store.index.links import Links
from lineage_emitters.store.index.nodes import Nodes
from lineage_emitters.store.index.records import Records, newest_first
from lineage_emitters.store.index.schema import DESCRIBED, READ, WRITE

MAX_NEAREST = 5
MAX_CANDIDATES = 20
USES_SEARCHED = 50  # For a column that the present schema lacks.


class Setting(NamedTuple):
    """What an answer needs beside the store."""

    aliases: Aliases | None
    declarations: Declarations
    # The expected sources that emit under these names. None: all of them.
    judge: Callable[[Collection[str] | None], list[Verdict]]


class Scene:
    """Also a `graph.changes.Texts`."""

    def __init__(self, nodes: Nodes, records: Records, setting: Setting) -> None:
        self.nodes, self.records, self.setting = nodes, records, setting
        self.links = Links(nodes, records)
        self._lines: dict[str | None, list[Attempt]] = {}

    def text(self, key: int) -> str:
        return self.records.texts([key])[key]

    def value(self, key: int | None) -> Any:
        return self.records.value(key)

    def name(self, key: int) -> tuple[str, str]:
        entry = self.nodes.entry(self.nodes.of(key))
        return entry.address, entry.dataset.name

    def line(self, run: Attempt) -> Sequence[Attempt]:
        if run.parent not in self._lines:
            self.load_lines([run])
        return self._lines[run.parent]

    def load_lines(self, runs: Iterable[Attempt]) -> None:
        self._lines |= self.records.ancestors(run for run in runs if run.parent not in self._lines)

    def names(self, nodes: Iterable[int]) -> list[int]:
        return [name for node in nodes for name in self.nodes.names(node)]

    def recent(self, nodes: Collection[int], count: int, side: int = WRITE) -> dict[int, list[Use]]:
        """Each node's last uses under any of its names, the newest first."""
        found: dict[int, list[Use]] = {}
        for name, uses in self.records.recent(self.names(nodes), count, side).items():
            node = self.nodes.of(name)
            if node in found or len(uses) > count:
                # A rename drops the old name, in the run that writes the new one.
                uses = newest_first(
                    sorted([*found.get(node, ()), *uses], key=lambda each: each.operation == "DROP")
                )
                uses = list({each.run.id: each for each in reversed(uses)}.values())[::-1]
            found[node] = uses[:count]
        return found

    def dataset(self, text: str) -> int:
        text, nodes = text.strip(), self.nodes
        found = {nodes.of(key) for key in nodes.directory.meant_by(text) or nodes.declared.meant_by(text)}
        if len(found) == 1:
            return found.pop()
        if found:
            addresses = sorted(nodes.entry(node).address for node in found)
            raise Unanswerable(f"{text[:200]} could mean {len(found):,} datasets", addresses[:MAX_CANDIDATES])
        if not (nodes.directory.entries or nodes.declared.entries):
            raise Unknown(f"no dataset is called {text[:200]}: no event names any dataset yet")
        table, _, column = text.rpartition(".")
        if table and len(meant := {nodes.of(key) for key in nodes.directory.meant_by(table)}) == 1:
            hint = f". If {column[:100]} is a column, give it apart, as with --column"
            raise Unknown(f"no dataset is called {text[:200]}{hint}", [nodes.entry(meant.pop()).address])
        nearest = (nodes.entry(nodes.of(key)).address for key in nodes.directory.nearest(text, MAX_NEAREST))
        raise Unknown(f"no dataset is called {text[:200]}", list(dict.fromkeys(nearest))[:MAX_NEAREST])

    def column(self, node: int, text: str | None) -> str | None:
        """As the dataset spells it. Any will do where no event names a column of it."""
        if text is None:
            return None
        known = [name for name, _ in self.links.schemas([node])[node]]
        if text in known:
            return text
        known = list(dict.fromkeys([*known, *self.other_columns(node)]))
        text = text if text in known else text.strip()
        alike = [name for name in known if name.lower() == text.lower()]
        if text in known or not known or len(alike) == 1:
            return text if text in known or not known else alike[0]
        folded = {name.lower(): name for name in known}
        nearest = difflib.get_close_matches(text.lower()[:200], folded, MAX_NEAREST, cutoff=0.5)
        raise Unknown(
            f"{self.nodes.entry(node).dataset.name} has no column {text[:200]}",
            alike or [folded[name] for name in nearest] or known[:MAX_CANDIDATES],
        )

    def other_columns(self, node: int) -> list[str]:
        """Those that it had, that it has got since, or that only lineage names."""
        names, ever = self.nodes.names(node), Records(self.records.db, None)
        keys = {
            use.schema: None
            for records in ([self.records, ever] if self.records.is_past else [ever])
            for side in (WRITE, DESCRIBED, READ)
            for uses in records.recent(names, USES_SEARCHED, side).values()
            for use in uses
        }
        schemas = ever.values(keys)
        found = [name for key in keys if key for name, _ in schemas[key]]
        found += [
            name for rename in self.nodes.column_renames(node) for name in rename[:2] if isinstance(name, str)
        ]
        for up in (False, True):
            links = [link for link in self.links.links([node], up=up)[node] if link.trace]
            traces = self.links.traces([link.trace or 0 for link in links])
            for link in links:
                found += (
                    edge[1] if up else edge[0]
                    for edge in unpacked(traces[link.trace or 0].edges.get(str(link.name), ""))
                )
        return list(filter(None, found))
