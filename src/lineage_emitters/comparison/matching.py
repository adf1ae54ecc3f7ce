"""Pairs the runs of two sides, whose ids and even job names may differ."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from lineage_emitters.comparison.names import Names
from lineage_emitters.comparison.sides import SeenRun, Side
from lineage_emitters.model import DatasetId

MAX_DEPTH = 32  # Of parents. A deeper run, or one in a cycle, counts as having none.


class _Traits(NamedTuple):
    run: SeenRun
    parent: SeenRun | None  # If the side has it.
    depth: int
    is_parent: bool  # By datasets alone, a parent would look just like its only child.
    name: str
    reads: frozenset[DatasetId]  # These two with those of the runs inside it.
    writes: frozenset[DatasetId]


_Key = Callable[[_Traits], Hashable]  # One that gives None says nothing of that run.

# From the surest to the least sure.
_BY_NAME: tuple[_Key, ...] = (
    lambda it: it.run.host_key and (it.name, it.run.host_key, it.run.attempt),
    lambda it: it.run.attempt and (it.name, it.run.attempt),
    lambda it: None if it.depth == 0 else (it.name, it.reads, it.writes),
    lambda it: (it.run.namespace, it.run.job),
    lambda it: it.name,
)
_BY_DATASETS: tuple[_Key, ...] = (
    lambda it: (it.is_parent, it.reads, it.writes) if it.reads or it.writes else None,
    lambda it: (it.is_parent, it.writes) if it.writes else None,
)


def pairs_of(first: Side, second: Side, names: Names) -> dict[SeenRun, SeenRun]:
    """By id; then parents before children, each among the children of its parent's partner."""
    pairing = _Pairing()
    pairing.pairs.update({run: second.runs[run.id] for run in first.runs.values() if run.id in second.runs})
    pairing.partners.update({other: run for run, other in pairing.pairs.items()})
    one, other = _traits(first, names), _traits(second, names)
    roots = [[each for each in side if not each.parent] for side in (one, other)]
    for keys in (_BY_NAME, _BY_DATASETS):
        pairing.match(roots[0], roots[1], keys)
        pairing.match_children(one, other)
        pairing.match(roots[0], pairing.orphans(other), keys)  # A file may lack a parent that the other has.
        pairing.match(pairing.orphans(one), roots[1], keys)
        pairing.match_children(one, other)
    return pairing.pairs


class _Pairing:
    def __init__(self) -> None:
        self.pairs: dict[SeenRun, SeenRun] = {}  # The first side's run to the second's.
        self.partners: dict[SeenRun, SeenRun] = {}  # And back.

    def orphans(self, side: Iterable[_Traits]) -> list[_Traits]:
        return [each for each in side if each.parent and not self._is_paired(each.parent)]

    def match_children(self, one: Sequence[_Traits], other: Sequence[_Traits]) -> None:
        children: dict[SeenRun | None, list[_Traits]] = defaultdict(list)
        for each in sorted([*one, *other], key=lambda each: each.depth):
            children[each.parent].append(each)
        for parent, own in children.items():
            if parent in self.pairs:
                self.match(own, children.get(self.pairs[parent], []), _BY_NAME + _BY_DATASETS)

    def match(self, one: Sequence[_Traits], other: Sequence[_Traits], keys: Iterable[_Key]) -> None:
        for key in keys:
            left, right = self._groups(one, key), self._groups(other, key)
            for value in left.keys() & right.keys():
                for run, partner in _by_time(left[value], right[value]):
                    self.pairs[run], self.partners[partner] = partner, run

    def _groups(self, runs: Iterable[_Traits], key: _Key) -> dict[Hashable, list[SeenRun]]:
        groups = defaultdict(list)
        for each in runs:
            if not self._is_paired(each.run) and (value := key(each)) is not None:
                groups[value].append(each.run)
        return groups

    def _is_paired(self, run: SeenRun) -> bool:
        return run in self.pairs or run in self.partners


def _by_time(one: list[SeenRun], other: list[SeenRun]) -> Iterator[tuple[SeenRun, SeenRun]]:
    """In order. Where one side has more, those are passed over that are farthest in time from the other's."""
    few, many = sorted((one, other), key=len)
    few, many = (sorted(each, key=lambda run: (run.time, run.id)) for each in (few, many))
    times, start = [run.time for run in many], 0
    for position, run in enumerate(few):
        last = len(many) - (len(few) - position)  # Enough must be left for the rest.
        index = bisect_left(times, run.time, start, last)
        if index > start and run.time - times[index - 1] <= abs(times[index] - run.time):
            index -= 1
        start = index + 1
        yield (run, many[index]) if len(one) <= len(other) else (many[index], run)


def _traits(side: Side, names: Names) -> list[_Traits]:
    lines = {run: _ancestors(run, side) for run in side.runs.values()}
    reads: dict[SeenRun, set[DatasetId]] = defaultdict(set)
    writes: dict[SeenRun, set[DatasetId]] = defaultdict(set)
    parents = {above[0] for above in lines.values() if above}
    for run, ancestors in lines.items():
        for each in (run, *ancestors):
            reads[each].update(map(names.key, run.reads))
            writes[each].update(map(names.key, run.writes))
    return [
        _Traits(
            run,
            next(iter(above), None),
            len(above),
            run in parents,
            _plain(run.job),
            frozenset(reads[run]),
            frozenset(writes[run]),
        )
        for run, above in lines.items()
    ]


def _ancestors(run: SeenRun, side: Side) -> list[SeenRun]:
    found: list[SeenRun] = []
    while (parent := side.runs.get(run.parent or "")) and len(found) <= MAX_DEPTH:
        found.append(run := parent)
    return found if len(found) <= MAX_DEPTH else []


def _plain(job: str) -> str:
    """Older official Spark listeners write the application `CLI test` as `cl_i_test`."""
    return re.sub(r"[^\w.]|_", "", job.lower()) or job
