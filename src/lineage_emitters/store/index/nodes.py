"""Which names are one node at a given time, and what it is called.

Symlinks, spellings and aliases join names for good. A rename joins them from then on, while the old name
stays unused: a table that is made anew under it is another.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from lineage_emitters.events.quick_json import loads
from lineage_emitters.store.index.declared import Declared
from lineage_emitters.store.index.directory import Directory, Entry
from lineage_emitters.store.index.records import Records
from lineage_emitters.store.index.schema import SYMLINK, WRITE

MAX_LATER_WRITES = 4  # Under an old name. One that is no DROP is among the first few.


class ColumnRename(NamedTuple):
    old: str
    new: str
    time: float | None  # None: it is declared.


class Nodes:
    """A node goes by the key of the name that it is shown under."""

    def __init__(self, directory: Directory, declared: Declared, records: Records) -> None:
        self.directory, self.declared, self._records = directory, declared, records
        self._nodes: dict[int, int] = {}
        self._names: dict[int, Sequence[int]] = {}
        self._successors: dict[int, int | None] = {}
        self._column_renames: Mapping[int, list[ColumnRename]] | None = None
        self._joined, self._declared = (
            directory.joined,
            declared.renames.keys() | declared.renamed_from.keys(),
        )

    def of(self, name: int) -> int:
        if name not in self._joined and name not in self._declared:
            return name
        if (node := self._nodes.get(name)) is None:
            way = [self._leader(name)]
            while (later := self._successor(way[-1])) and later not in way:
                way.append(later)
            node = self._nodes[name] = min(way[way.index(later) :]) if later else way[-1]
        return node

    def names(self, node: int) -> Sequence[int]:
        if node not in self._joined and node not in self._declared:
            return (node,)
        if node not in self._names:
            names = list(self.directory.group(node))
            for name in names:  # It grows.
                for old in self._earlier(name):
                    if old not in names and self.of(old) == node:
                        names += self.directory.group(old)
            self._names[node] = names
        return self._names[node]

    def entry(self, name: int) -> Entry:
        return self.directory.entries.get(name) or self.declared.entries[name]

    def column_renames(self, node: int) -> list[ColumnRename]:
        """The oldest first."""
        if self._column_renames is None:
            found = self._column_renames = dict[int, list[ColumnRename]]()
            query = "SELECT name, old, new, time FROM d_column_renames WHERE time <= ? ORDER BY time, run"
            for name, *rename in self._records.db.execute(query, (self._records.at,)):
                found.setdefault(self.of(name), []).append(ColumnRename(*rename))
            for name, old, new in self.declared.column_renames:
                found.setdefault(self.of(name), []).append(ColumnRename(old, new, None))
        return self._column_renames.get(node, [])

    def _earlier(self, name: int) -> Iterator[int]:
        yield from self.directory.renamed_from.get(name, ())
        yield from self.declared.renamed_from.get(name, ())

    def _leader(self, name: int) -> int:
        """An alias beats what it stands for, a location its table, and our spelling several of others'."""
        directory, group = self.directory, self.directory.group(name)
        if len(group) == 1:
            return name
        used = [each for each in group if directory.entries[each].is_used]
        own = [each for each in used if each not in directory.tables] or used
        if aliased := {directory.aliased[each] for each in own if each in directory.aliased}:
            own = list(aliased)
        elif len(own) > 1:
            own = list({directory.respelt.get(each, each) for each in own})
        own.sort(key=lambda each: (directory.entries[each].address, each))
        if len(own) > 1:  # A table that has moved.
            query = f"""SELECT one FROM json_each(:keys) n CROSS JOIN d_pairs ON one = value
                AND kind = {SYMLINK} ORDER BY first <= :at DESC, first DESC, one LIMIT 1"""
            own = [key for (key,) in self._records.rows(query, used)] or own
        return own[0]

    def _successor(self, leader: int) -> int | None:
        if leader not in self._successors:
            group = self.directory.group(leader)
            declared = [self.declared.renames[each] for each in group if each in self.declared.renames]
            later = min(declared) if declared else self._renamed_to(group)
            self._successors[leader] = None if later is None or later in group else self._leader(later)
        return self._successors[leader]

    def _renamed_to(self, group: Sequence[int]) -> int | None:
        query = """SELECT time, new FROM json_each(:keys) CROSS JOIN d_renames ON old = value
            AND time = (SELECT max(time) FROM d_renames WHERE old = value AND time <= :at)"""
        renames = self._records.rows(query, (each for each in group if each in self.directory.renamed))
        if not renames:
            return None
        time, new = max(renames)
        query = f"""SELECT rest FROM json_each(:keys) CROSS JOIN d_uses ON name = value AND side = {WRITE}
            AND time BETWEEN :time AND :at AND written LIMIT {MAX_LATER_WRITES}"""
        operations = (loads(rest)[1:2] for (rest,) in self._records.rows(query, group, time=time))
        return int(new) if all(each == ["DROP"] for each in operations) else None
