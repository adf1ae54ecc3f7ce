"""What a snapshot holds: names and edges, with no time, run or count."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import attrs

from lineage_emitters.events.told.keys import JOB_PREFIX

DECLARED = "lineage.toml"  # The job of a declared edge.
TRACED, ROWS, TABLE = "traced", "rows", "table"
BASES = (TRACED, ROWS, "same", TABLE, "assumed")  # `graph.model.Basis`, the most telling first.
IDENTITY = "identity"


class Job(NamedTuple):
    name: str
    source: str = ""

    @property
    def is_dbt(self) -> bool:
        return self.source.startswith("dbt/")


class Edge(NamedTuple):
    source: str
    target: str  # Empty for a key, which bears on every row.
    how: str


@attrs.define
class Input:
    basis: str = TRACED
    edges: set[Edge] = attrs.field(factory=set)


@attrs.define
class Feed:
    """What one job puts into one dataset."""

    inputs: dict[str, Input] = attrs.field(factory=dict)  # By address.
    untraced: set[str] = attrs.field(factory=set)
    is_open: bool = False  # Any column's sources may be incomplete.
    lacks_keys: bool = False

    def add(self, address: str, given: Input) -> None:
        known = self.inputs.setdefault(address, Input(given.basis))
        known.edges |= given.edges
        bases = {known.basis, given.basis}
        self.is_open |= bool(known.edges) and not bases <= {TRACED, ROWS}
        known.basis = TRACED if known.edges else max(bases, key=BASES.index)

    def merge(self, other: Feed, renamed: Callable[[str], str] = str) -> None:
        for address, given in other.inputs.items():
            self.add(renamed(address), given)
        self.untraced |= other.untraced
        self.is_open |= other.is_open
        self.lacks_keys |= other.lacks_keys

    def copy(self) -> Feed:
        made = Feed()
        made.merge(self)
        return made

    def knows(self, address: str, target: str) -> bool:
        """Whether an edge that it lacks, from this dataset to this column, is known not to be there."""
        given = self.inputs.get(address)
        if self.is_open or (given and given.basis not in (TRACED, ROWS)):
            return False
        return target not in self.untraced if target else not self.lacks_keys


@attrs.define
class Dataset:
    """Or a consumer, which only reads."""

    kind: str | None = None
    label: str | None = None
    owners: set[str] = attrs.field(factory=set)
    columns: dict[str, str | None] = attrs.field(factory=dict)  # With their types. Empty: not known.
    feeds: dict[Job, Feed] = attrs.field(factory=dict)

    def merge(self, other: Dataset, renamed: Callable[[str], str] = str) -> None:
        self.kind, self.label = self.kind or other.kind, self.label or other.label
        self.owners |= other.owners
        self.columns = self.columns or dict(other.columns)
        for job, feed in other.feeds.items():
            self.feeds.setdefault(job, Feed()).merge(feed, renamed)


class Scope(NamedTuple):
    """What the file was asked to hold, so that a check asks for the same."""

    only: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


@attrs.define
class Snapshot:
    datasets: dict[str, Dataset] = attrs.field(factory=dict)  # By address.
    scope: Scope = attrs.field(factory=Scope)

    def dataset(self, address: str) -> Dataset:
        return self.datasets.get(address) or self.datasets.setdefault(address, Dataset())

    def feeds(self) -> Iterator[tuple[str, Job, Feed]]:
        for address, dataset in self.datasets.items():
            for job, feed in dataset.feeds.items():
                yield address, job, feed

    def jobs(self) -> set[Job]:
        return {job for _, job, _ in self.feeds() if job.name != DECLARED}

    def renamed(self, name_of: Callable[[str], str]) -> Snapshot:
        """A copy. Datasets that get one name become one."""
        made = Snapshot(scope=self.scope)
        for address in sorted(self.datasets):
            made.dataset(name_of(address)).merge(self.datasets[address], name_of)
        return made

    def copy(self) -> Snapshot:
        return self.renamed(str)

    def drop_unused(self) -> None:
        """Those that no job reads or writes."""
        read = {address for _, _, feed in self.feeds() for address in feed.inputs}
        self.datasets = {key: each for key, each in self.datasets.items() if each.feeds or key in read}


def is_job(address: str) -> bool:
    return address.startswith(JOB_PREFIX)
