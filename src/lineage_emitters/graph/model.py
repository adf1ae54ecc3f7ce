"""What walks work on. They are tuples, since one answer may build tens of thousands.

A name, a node, a schema and a long text each go by an integer key. Times are seconds since the epoch.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

Schema = Sequence[Sequence[str]]  # Each column's name and type. The type may be None.
Slices = Sequence[Sequence[Sequence[str]]]  # Alternatives, each of bounds: a column, an operator, a value.

FAILED = ("FAIL", "ABORT")
REPLACING = ("CREATE", "OVERWRITE", "TRUNCATE", "DROP")


class Attempt(NamedTuple):
    """A run, as all of its events have told it."""

    id: str
    namespace: str
    job: str
    lane: int  # The runs that take each other's place: one job, with one dbt target and one map index.
    state: str
    started: float
    time: float  # Of its end, or of its latest event.
    source: str | None = None
    kind: str | None = None
    parent: str | None = None
    attempt: int | None = None
    map_index: int | None = None
    target: str | None = None
    commit: str | None = None
    author: str | None = None
    subject: str | None = None
    modified: bool | None = None
    path: str | None = None
    principal: str | None = None
    sql: Sequence[int] | None = None  # Its text, its shape, and its dates that are not the run's own.
    program: int | None = None
    routines: Mapping[str, str] | None = None
    backfill: str | None = None  # What makes it one.
    replay: str | None = None
    nominal: Sequence[float] | None = None
    error: str | None = None
    gaps: int | None = None
    details: int | None = None
    owners: Sequence[str] | None = None
    is_rebuilt: bool | None = None
    is_reconciled: bool | None = None
    is_static: bool | None = None  # No run, but a job or dataset event.
    is_streaming: bool | None = None
    billed: Mapping[str, int] | None = None  # What a warehouse says that it used, by the facet's names.

    @property
    def is_by_hand(self) -> bool:
        return self.parent is None and (self.kind == "SCRIPT" or (self.source or "").startswith("script/"))


class Use(NamedTuple):
    """What one run did with one dataset."""

    name: int
    run: Attempt
    written: bool | None  # None: its emitter does not say.
    rows: int | None = None
    size: int | None = None
    schema: int | None = None
    viewpoint: int | None = None  # Only the schemas of one viewpoint can be compared.
    operation: str | None = None
    previous: int | None = None  # Its name before a rename.
    slices: int | None = None
    nominal: Sequence[float] | None = None
    trace: int | None = None
    is_view: bool | None = None
    sources: Sequence[int] | None = None  # None if it has none, or very many.

    @property
    def replaces(self) -> bool:
        """Whether nothing that was written before is left."""
        return bool(self.written) and self.operation in REPLACING and not self.slices


class Basis(IntEnum):
    """What a link rests on."""

    TRACED = 1  # Column lineage.
    TABLE = 2  # The run read the one and wrote the other.
    ASSUMED = 3  # The same, but it read and wrote several, and does not say what went where.
    ROWS = 4  # Its rows count, and none of its columns.
    SAME = 5  # A rename.


class Link(NamedTuple):
    source: int  # Nodes.
    target: int
    name: int  # The source's name in `trace`.
    basis: int
    trace: int | None
    run: Attempt | None  # None: it is declared.
    is_sure: bool = True  # That the run did write.
    is_view: bool = False
    # Only in a walk through time: when the runs that made it ended, in order, and when each began.
    times: Sequence[float] = ()
    starts: Sequence[float] = ()


class Trace(NamedTuple):
    """An output's column lineage."""

    edges: Mapping[str, str]  # By the source's key as text, in the form of `events.told.edge_text`.
    untraced: Sequence[str]
    is_open: bool  # Any column's sources may be incomplete.
    lacks_keys: bool
    listed: Sequence[str] | None = None  # The columns that it speaks of, where no schema came with it.


class Gap(NamedTuple):
    kind: str
    message: str
    node: int | None = None
    source: str | None = None
