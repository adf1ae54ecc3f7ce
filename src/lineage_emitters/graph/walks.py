"""Upstream and downstream, by table or by column. Each mark can only improve, so cycles end."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import attrs

from lineage_emitters.events.told.columns import left_out
from lineage_emitters.events.told.edge_text import is_searchable, search, unpacked
from lineage_emitters.graph.model import Basis, Link, Schema, Trace

MAX_NODES = 25_000

# How a node is reached, the surest first: a value flows, a key picks rows, or only tables are known.
VIAS = ("value", "key", "table")
VALUE, KEY, TABLE = range(3)

Mark = tuple[float, int]  # From when on, and how.
Marks = dict[str | None, Mark]  # By column. None: the whole dataset.
Pair = tuple[str, str | None, str]  # The source's column, the target's, and how it is used.


class Graph(Protocol):
    def links(self, nodes: Collection[int], *, up: bool) -> Mapping[int, Sequence[Link]]:
        """Those that end in each node, or begin there."""

    def traces(self, keys: Collection[int]) -> Mapping[int, Trace]: ...

    def schemas(self, nodes: Collection[int]) -> Mapping[int, Schema]: ...

    def former_names(self, node: int) -> Mapping[str, Collection[str]]:
        """For each name of a renamed column, all of them."""

    def tells_apart(self, node: int, one: str, other: str) -> bool:
        """Whether it has both of two columns that differ only in case."""


class Fallback(NamedTuple):
    link: Link
    columns: Sequence[str]  # The target's that lack lineage. Empty: any may.


@attrs.define
class Walk:
    start: int
    depths: dict[int, int] = attrs.field(factory=dict)
    marks: dict[int, Marks] = attrs.field(factory=dict)
    followed: dict[tuple[int, int], list[Link]] = attrs.field(factory=dict)  # By source and target.
    pairs: dict[tuple[int, int], set[Pair]] = attrs.field(factory=dict)
    fallbacks: list[Fallback] = attrs.field(factory=list)
    keyless: list[Link] = attrs.field(factory=list)  # Their emitter leaves out join and filter keys.
    untimed: list[Link] = attrs.field(factory=list)  # Not followed, as no run shows when they read.
    is_cut: bool = False

    def columns(self, node: int) -> list[str] | None:
        marks = self.marks[node]
        return None if None in marks else sorted(filter(None, marks))

    def via(self, node: int) -> str:
        marks = self.marks[node]
        return VIAS[marks[None][1] if None in marks else min(how for _, how in marks.values())]


def walk(graph: Graph, start: int, column: str | None, *, up: bool, since: float | None = None) -> Walk:
    """With `since`, a link is followed only by a run that ended after its source was reached.

    Events do not say when in a run it read or wrote, so it may have passed the data on from its start.
    """
    return walk_from(graph, {start: [column]}, up=up, since=since)


def walk_from(
    graph: Graph, starts: Mapping[int, Collection[str | None]], *, up: bool, since: float | None = None
) -> Walk:
    """From several columns of several nodes at once."""
    frontier: dict[int, Marks] = {
        node: {column: (since or 0.0, VALUE if column else TABLE) for column in columns}
        for node, columns in starts.items()
    }
    marks = {node: dict(own) for node, own in frontier.items()}
    walker = _Walker(
        graph, Walk(next(iter(starts), 0), dict.fromkeys(starts, 0), marks), up, since is not None
    )
    depth = 0
    while frontier:
        depth += 1
        frontier = walker.step(frontier, depth)
    return walker.walk


@attrs.define
class _Walker:
    graph: Graph
    walk: Walk
    up: bool
    is_timed: bool

    def step(self, frontier: Mapping[int, Marks], depth: int) -> dict[int, Marks]:
        links, fresh = self.graph.links(frontier, up=self.up), dict[int, Marks]()
        by_column = {node for node, marks in frontier.items() if len(marks) > (None in marks)}
        traces = self.graph.traces({each.trace for node in by_column for each in links[node] if each.trace})
        if not self.up:  # In one query.
            traced = (each for node in by_column for each in links[node] if each.trace)
            self.graph.schemas({each.target for each in traced if traces[each.trace or 0].listed})
        for node, marks in frontier.items():
            wanted = self._with_former_names(node, marks) if node in by_column else None
            for link in links[node]:
                found: list[tuple[str | None, Mark]] = [(None, marks[None])] if None in marks else []
                if wanted:
                    found += self._across(link, node, wanted, traces.get(link.trace or 0))
                if found and self.is_timed:
                    found = self._read_later(link, found)
                if found:
                    self._arrive(link, found, fresh, depth)
        return fresh

    def _arrive(
        self, link: Link, found: Sequence[tuple[str | None, Mark]], fresh: dict[int, Marks], depth: int
    ) -> None:
        walk, node = self.walk, link.source if self.up else link.target
        if (known := walk.marks.get(node)) is None:
            if len(walk.marks) > MAX_NODES:
                walk.is_cut = True
                return
            known, walk.depths[node] = walk.marks.setdefault(node, {}), depth
        if link not in (followed := walk.followed.setdefault((link.source, link.target), [])):
            followed.append(link)
        for column, mark in found:
            if column not in known or mark < known[column]:
                known[column] = fresh.setdefault(node, {})[column] = mark

    def _read_later(self, link: Link, found: list[tuple[str | None, Mark]]) -> list[tuple[str | None, Mark]]:
        if link.is_view:
            return found
        if not (link.times and link.run):
            self.walk.untimed.append(link)
            return []
        return [
            (column, (max(time, min(link.starts[bisect_left(link.times, time) :])), how))
            for column, (time, how) in found
            if time <= link.times[-1]
        ]

    def _with_former_names(self, node: int, marks: Marks) -> dict[str, Mark]:
        former = self.graph.former_names(node)
        return {
            name: mark for column, mark in marks.items() if column for name in former.get(column, (column,))
        }

    def _across(
        self, link: Link, node: int, wanted: Mapping[str, Mark], trace: Trace | None
    ) -> Iterator[tuple[str | None, Mark]]:
        time, how = min(wanted.values())
        is_whole = None in self.walk.marks[node]  # Then nothing more can be missing.
        if link.basis == Basis.SAME:
            yield from wanted.items()
        elif link.basis == Basis.ROWS:
            yield from [(None, (time, max(how, KEY)))] * self.up
        elif link.basis == Basis.TRACED and trace:
            yield from self._along(link, node, wanted, trace)
            lacking = self._lacking(link, wanted, trace) if trace.untraced or trace.listed else ()
            if (lacking or trace.is_open) and not is_whole:
                self.walk.fallbacks.append(Fallback(link, () if trace.is_open else lacking))
                columns: Sequence[str | None] = [None] if trace.is_open or self.up else lacking
                yield from ((column, (time, TABLE)) for column in columns)
            if trace.lacks_keys and not is_whole:
                self.walk.keyless.append(link)
        elif not is_whole:
            self.walk.fallbacks.append(Fallback(link, ()))
            yield None, (time, TABLE)

    def _lacking(self, link: Link, wanted: Mapping[str, Mark], trace: Trace) -> Sequence[str]:
        """The target's columns that matter here, and whose sources are not all known."""
        lacking, node = trace.untraced, link.target
        if self.up:
            lacking = [lacking[at] for at, _ in self._matches(node, wanted, lacking)]
        if not trace.listed:
            return lacking
        known = list(wanted) if self.up else [name for name, _ in self.graph.schemas([node])[node]]
        former, listed = self.graph.former_names(node), set(trace.listed)
        return [
            *lacking,
            *(each for each in left_out(known, listed) if listed.isdisjoint(former.get(each, ()))),
        ]

    def _along(
        self, link: Link, node: int, wanted: Mapping[str, Mark], trace: Trace
    ) -> list[tuple[str | None, Mark]]:
        text, up = trace.edges[str(link.name)], self.up
        if is_searchable(text, wanted):
            hits = [
                (edge, mark) for name, mark in wanted.items() for edge in search(text, name, is_target=up)
            ]
        else:
            edges = unpacked(text)
            hits = [
                (edges[at], mark)
                for at, mark in self._matches(node, wanted, [each[1] if up else each[0] for each in edges])
            ]
        if up and (keys := search(text, "", is_target=True)):
            best = min(wanted.values())
            hits += [(edge, best) for edge in keys]
        if not hits:
            time, how = min(wanted.values())
            return [(None, (time, max(how, KEY)))] * (up and self._counts_rows(node, wanted, trace))
        pairs, found = self.walk.pairs.setdefault((link.source, link.target), set()), []
        for (source, target, way, _), mark in hits:
            pairs.add((source, target or None, way))
            found.append((source if up else target or None, mark if target else (mark[0], max(mark[1], KEY))))
        return found

    def _counts_rows(self, node: int, wanted: Mapping[str, Mark], trace: Trace) -> bool:
        """Beside aggregates, a column with no source is most likely `count(*)`."""
        if not any("AGGREGATION" in text for text in trace.edges.values()):
            return False
        targets = [edge[1] for text in trace.edges.values() for edge in unpacked(text)]
        return not self._matches(node, wanted, targets)

    def _matches(
        self, node: int, wanted: Mapping[str, Mark], listed: Sequence[str]
    ) -> list[tuple[int, Mark]]:
        """Emitters differ in case, and in whether they name a struct or its fields."""
        roots: dict[str, list[str]] = {}
        for name in wanted:
            roots.setdefault(name.lower().partition(".")[0], []).append(name)
        return [
            (at, wanted[asked])
            for at, name in enumerate(listed)
            for asked in roots.get(name.lower().partition(".")[0], ())
            if asked == name or (overlap(asked, name) and not self.graph.tells_apart(node, asked, name))
        ]


def overlap(one: str, other: str) -> bool:
    """Whether two names are one column, or one is a field of the other, whatever their case."""
    one, other = f"{one.lower()}.", f"{other.lower()}."
    return one.startswith(other) or other.startswith(one)
