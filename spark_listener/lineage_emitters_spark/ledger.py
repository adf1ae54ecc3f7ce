"""All that a run has read and written so far."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeVar

import attrs

from lineage_emitters.events import remarks
from lineage_emitters.model import Change, DatasetId, Gap, GapKind, Lineage, Read, Write

MAX_DATASETS = 10_000  # Read, and as many written.
MAX_GAPS = 1_000
MAX_SLICES = 1_000

Counts = tuple[int | None, int | None, int | None]
_Item = TypeVar("_Item")


class Ledger:
    def __init__(self, limit: int = MAX_DATASETS) -> None:
        self.reads: dict[DatasetId, Read] = {}
        self.writes: dict[DatasetId, Write] = {}
        self.gaps: list[Gap] = []
        self._limit = limit
        self._scanned: dict[DatasetId, Counts] = {}
        self._offsets: dict[DatasetId, tuple[Any, Any]] = {}

    def gap(self, kind: GapKind, message: str, dataset: DatasetId | None = None) -> None:
        self.add_gaps([Gap(kind, message, dataset)])

    def add_gaps(self, gaps: Iterable[Gap]) -> None:
        self.gaps += [gap for gap in gaps if len(self.gaps) < MAX_GAPS and gap not in self.gaps]

    def read(self, read: Read) -> None:
        if before := self.reads.get(read.dataset):
            # Two reads of one file may each name only some of its columns.
            fields = {field.name: field for field in (*(read.schema or ()), *(before.schema or ()))}
            schema = None if read.schema is before.schema is None else tuple(fields.values())
            read = attrs.evolve(before, schema=schema, table=read.table or before.table)
        if before or self._has_room(self.reads, "read"):
            self.reads[read.dataset] = read

    def scanned(self, dataset: DatasetId, counts: Counts, version: str | None = None) -> None:
        """Add one scan of a dataset that is read. A count that is once unknown stays so."""
        if read := self.reads.get(dataset):
            rows, size, files = map(_sum, counts, self._scanned.get(dataset, (0, 0, 0)))
            self._scanned[dataset] = rows, size, files
            self.reads[dataset] = attrs.evolve(read, version=version or read.version)

    def advanced(self, dataset: DatasetId, start: object, end: object) -> None:
        """Keeps the first start and the last end."""
        if dataset in self.reads and (start is not None or end is not None):
            self._offsets[dataset] = self._offsets.get(dataset, (start, end))[0], end

    def write(self, write: Write) -> None:
        if before := self.writes.get(write.dataset):
            self.writes[write.dataset] = _both(before, write)
        elif self._has_room(self.writes, "written"):
            self.writes[write.dataset] = write

    def lineage(self) -> Lineage:
        reads = tuple(map(self._counted, self.reads.values()))
        return Lineage(reads=reads, writes=tuple(self.writes.values()), gaps=tuple(self.gaps))

    def _counted(self, read: Read) -> Read:
        rows, size, files = self._scanned.get(read.dataset, (None, None, None))
        offsets = remarks.offsets(*self._offsets[read.dataset]) if read.dataset in self._offsets else {}
        return attrs.evolve(read, rows=rows, size=size, files=files, input_facets=offsets)

    def _has_room(self, datasets: dict[DatasetId, Any], how: str) -> bool:
        if len(datasets) >= self._limit:
            self.gap(GapKind.LIMIT, f"only the first {self._limit:,} datasets that are {how} are listed")
        return len(datasets) < self._limit


def _both(first: Write, then: Write) -> Write:
    """Two writes to one dataset as one, as a stream's batches are."""
    if then.change in (Change.OVERWRITE, Change.DROP, Change.TRUNCATE):
        return then
    schema = then.schema or first.schema
    columns = {None, *(field.name for field in schema or ())}
    edges = tuple(edge for edge in _united(first.edges, then.edges) if edge.column in columns)
    fed = {edge.column for edge in edges}
    slices = _united(first.slices, then.slices)
    # A write that added no rows has no partitions to name.
    is_sliced = all(each.slices or each.rows == 0 for each in (first, then)) and len(slices) <= MAX_SLICES
    return attrs.evolve(
        then,
        schema=schema,
        table=then.table or first.table,
        change=then.change or first.change,
        rows=_sum(first.rows, then.rows),
        size=_sum(first.size, then.size),
        files=_sum(first.files, then.files),
        edges=edges,
        sourceless=tuple(
            name for name in _united(first.sourceless, then.sourceless) if name in columns - fed
        ),
        gaps=_united(first.gaps, then.gaps)[:MAX_GAPS],
        slices=slices if is_sliced else (),
        output_facets=remarks.both_writes(first.output_facets, then.output_facets),
    )


def _united(first: tuple[_Item, ...], then: tuple[_Item, ...]) -> tuple[_Item, ...]:
    return first if first == then else tuple(dict.fromkeys((*first, *then)))


def _sum(one: int | None, other: int | None) -> int | None:
    return None if one is None or other is None else one + other
