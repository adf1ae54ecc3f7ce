"""The batches of a microbatch model, summed up as one run."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

import attrs

from dbt_lineage_emitters.results import Window
from lineage_emitters.events import remarks
from lineage_emitters.model import Bound, Change, DatasetId, Lineage, Slice, Write
from lineage_emitters.sql.limits import MAX_SLICES

_T = TypeVar("_T")


class Batches:
    def __init__(self, event_time: str | None) -> None:
        self._event_time = event_time
        self._batches: list[remarks.Batch] = []
        self._sum = Lineage()
        self._own: DatasetId | None = None

    def __bool__(self) -> bool:
        return bool(self._batches)

    def add(self, window: Window, lineage: Lineage, own: Write | None, *, written: bool) -> None:
        """`own` is the batch's write to the model's relation. The others are those of its hooks."""
        self._batches.append(remarks.Batch(*window, written, own.rows if own else None))
        self._own = own.dataset if own else self._own
        self.include(lineage)

    def include(self, lineage: Lineage) -> None:
        self._sum = _together(self._sum, lineage)

    def lineage(self) -> Lineage:
        windows = sorted((each.start, each.end) for each in self._batches if each.written)
        writes = tuple(
            attrs.evolve(each, slices=self._slices(windows), nominal=(windows[0][0], windows[-1][1]))
            if each.dataset == self._own and windows
            else each
            for each in self._sum.writes
        )
        facets = {**self._sum.run_facets, **remarks.batches(self._batches)}
        return attrs.evolve(self._sum, writes=writes, run_facets=facets)

    def _slices(self, windows: list[Window]) -> tuple[Slice, ...]:
        if len(windows) > MAX_SLICES:
            windows = _joined(windows)
        if not (column := self._event_time) or len(windows) > MAX_SLICES:
            return ()
        return tuple(
            (Bound(column, ">=", start.isoformat()), Bound(column, "<", end.isoformat()))
            for start, end in windows
        )


def _joined(windows: list[Window]) -> list[Window]:
    joined: list[Window] = []
    for start, end in windows:
        joined.append((joined.pop()[0] if joined and joined[-1][1] == start else start, end))
    return joined


def _together(before: Lineage, more: Lineage) -> Lineage:
    """The SQL is that of the last batch: the others differ only in their dates."""
    writes = {each.dataset: each for each in before.writes}
    for write in more.writes:
        writes[write.dataset] = _both(writes[write.dataset], write) if write.dataset in writes else write
    return attrs.evolve(
        more,
        reads=tuple({each.dataset: each for each in (*before.reads, *more.reads)}.values()),
        writes=tuple(writes.values()),
        gaps=_unique(before.gaps, more.gaps),
        sql=more.sql or before.sql,
        queries=(*before.queries, *more.queries),
        run_facets=_summed(before, more),
    )


def _both(first: Write, then: Write) -> Write:
    edges = _unique(first.edges, then.edges)
    fed, known = {edge.column for edge in edges}, (first.row_sources, then.row_sources)
    return attrs.evolve(
        then,
        change=first.change if first.change in (Change.CREATE, Change.OVERWRITE) else then.change,
        rows=None if first.rows is None or then.rows is None else first.rows + then.rows,
        edges=edges,
        row_sources=None if None in known else _unique(*filter(None, known)),
        sourceless=tuple(name for name in _unique(first.sourceless, then.sourceless) if name not in fed),
        gaps=_unique(first.gaps, then.gaps),
    )


def _summed(before: Lineage, more: Lineage) -> dict[str, object]:
    """A batch's only facet is its cost, whose figures add up."""
    facets = {**before.run_facets, **more.run_facets}
    for key in before.run_facets.keys() & more.run_facets.keys():
        earlier = before.run_facets[key]
        facets[key] = {
            name: value + (earlier[name] or 0) if isinstance(value, int) else earlier[name]
            for name, value in facets[key].items()
        }
    return facets


def _unique(*lists: Iterable[_T]) -> tuple[_T, ...]:
    return tuple(dict.fromkeys(each for listed in lists for each in listed))
