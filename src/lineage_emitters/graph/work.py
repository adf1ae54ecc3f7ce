"""What each run used itself, apart from the runs inside it, and which datasets that was for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import attrs

MEASURES = ("seconds", "rows", "bytes", "bytes_read", "bytes_billed", "slot_seconds")
SECONDS, ROWS, BYTES, BYTES_READ, BYTES_BILLED, SLOT_SECONDS = range(len(MEASURES))
PER_UNIT = (1_000, 1, 1, 1, 1, 1_000)  # Times are counted in milliseconds.

Nodes = frozenset[int]
Span = tuple[int, int]
Count = tuple[int, int | None, int]  # A measure, the dataset that it is of or None, and the amount.

_NONE = Nodes()


class Job(NamedTuple):
    namespace: str
    name: str
    source: str | None


@attrs.define(eq=False)
class Run:
    job: Job
    lane: int
    parent: str | None
    span: Span | None  # Its part of the period, in milliseconds. None: its start is not known.
    has_failed: bool
    subjects: Nodes = _NONE  # What it wrote, meant to write or tested.
    counts: tuple[Count, ...] = ()


Used = dict[tuple[Job, Nodes, int | None], int]  # By job, what it was for, and measure. None: none is known.


class _Inside(NamedTuple):
    """Of a run with all that ran inside it."""

    spans: Sequence[Span]
    subjects: Nodes
    counts: Iterable[Count]


def used(runs: Mapping[str, Run], usual: Callable[[int], Nodes]) -> Used:
    """A run with no datasets works for those of its children, else its lane's `usual`, else its parent's."""
    found, subjects = Used(), dict[Run, Nodes]()
    for family in _families(runs):
        within, own = dict[Run, list[_Inside]](), dict[Run, list[Count]]()
        for run, parent in reversed(family):
            inside = within.pop(run, [])
            theirs = _NONE.union(*(each.subjects for each in inside)) if inside else _NONE
            subjects[run] = run.subjects or theirs or usual(run.lane)
            own[run], spans, counts = _apart(run, inside)
            if parent:
                everything = subjects[run] | theirs if theirs else subjects[run]
                within.setdefault(parent, []).append(_Inside(spans, everything, counts))
        for run, parent in family:
            if parent and not subjects[run]:
                subjects[run] = subjects[parent]
            if not own[run]:
                found[run.job, subjects[run], None] = 0
            for measure, node, amount in own[run]:
                is_of_node = node is not None and measure != BYTES_READ
                key = run.job, Nodes([node or 0]) if is_of_node else subjects[run], measure
                found[key] = found.get(key, 0) + amount
        subjects.clear()
    return found


def _apart(run: Run, inside: Sequence[_Inside]) -> tuple[list[Count], Sequence[Span], Iterable[Count]]:
    """What it used beyond the runs inside it; then the time and the counts of all of them."""
    spans, own = [run.span] if run.span else [], list(run.counts)
    covered, counts = 0, run.counts
    if inside:
        theirs = _merged(span for each in inside for span in each.spans)
        covered, spans = _length(theirs), _merged([*theirs, *spans])
        sums = Counter[tuple[int, int | None]]()
        for measure, node, amount in (count for each in inside for count in each.counts):
            if node is not None:
                sums[measure, node] += amount
        # Other emitters list a write on the parent too.
        own = [(measure, node, max(amount - sums[measure, node], 0)) for measure, node, amount in own]
        counts = (*own, *((measure, node, amount) for (measure, node), amount in sums.items()))
    if run.span:
        own.append((SECONDS, None, _length(spans) - covered))
    return own, spans, counts


def _families(runs: Mapping[str, Run]) -> Iterator[list[tuple[Run, Run | None]]]:
    """Each root with its descendants, parents first. A circle of parents is cut."""
    children: dict[str | None, list[str]] = {}
    for name, run in runs.items():
        children.setdefault(run.parent if run.parent in runs else None, []).append(name)
    seen = set[str]()
    for root in (*children.get(None, ()), *runs):
        if root not in seen:
            family: list[tuple[str, Run | None]] = [(root, None)]
            for name, _ in family:  # It grows.
                seen.add(name)
                if name in children:
                    family += ((each, runs[name]) for each in children[name] if each not in seen)
            yield [(runs[name], parent) for name, parent in family]


def _merged(spans: Iterable[Span]) -> list[Span]:
    found: list[Span] = []
    for start, end in sorted(spans):
        if found and start <= found[-1][1]:
            found[-1] = found[-1][0], max(found[-1][1], end)
        else:
            found.append((start, end))
    return found


def _length(spans: Iterable[Span]) -> int:
    return sum(end - start for start, end in spans)
