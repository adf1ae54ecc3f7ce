"""How one snapshot differs from another. What either does not know is no difference."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import attrs

from lineage_emitters.graph import schemas
from lineage_emitters.graph.snapshots import names, text
from lineage_emitters.graph.snapshots.model import DECLARED, Dataset, Edge, Feed, Input, Job, Scope, Snapshot
from lineage_emitters.graph.snapshots.places import Places

ADDED, REMOVED, RETYPED = "added", "removed", "retyped"


class Spot(NamedTuple):
    address: str
    column: str = ""  # Empty: the whole dataset.


class Fault(NamedTuple):
    """What a job's new code shows will go wrong."""

    spot: Spot
    job: Job
    is_certain: bool
    reason: str  # `{}` stands for the cause.
    cause: Spot  # With no address, a name that no dataset has.
    stops: bool = False  # It is put right in its own job, so nothing downstream is named for it.


class Doubt(NamedTuple):
    """Something that could not be compared."""

    address: str
    reason: str
    is_new: bool  # The snapshot did know it, so the change itself may be the cause.


@attrs.define
class Proposal:
    """The snapshot, and the whole graph as it would be after a change."""

    old: Snapshot
    new: Snapshot
    unseen: set[Job] = attrs.field(factory=set)  # They are taken to be as the snapshot has them.
    # Those whose new SQL was resolved against the new columns, so that `faults` is all that they lack.
    resolved: set[Job] = attrs.field(factory=set)
    # Of unseen jobs, the words of their code, which may have changed.
    words: dict[Job, frozenset[str]] = attrs.field(factory=dict)
    supplied: set[str] = attrs.field(factory=set)  # Datasets that stay, though no job makes them any more.
    faults: list[Fault] = attrs.field(factory=list)
    doubts: list[Doubt] = attrs.field(factory=list)
    is_elsewhere: bool = False  # dbt's tables are those of another target, and have the snapshot's names.

    def narrow(self, scope: Scope) -> None:
        if any(scope):
            before = {address for address, _, _ in self.new.feeds()}
            tests = {it.spot.address: self.new.datasets[it.spot.address] for it in self.faults}
            for each in (self.old, self.new):
                names.narrow(each, scope)
            gone = before - {address for address, _, _ in self.new.feeds()}
            self.new.datasets |= {address: tests[address] for address in tests.keys() - before}
            self.faults = [each for each in self.faults if each.spot.address not in gone]
            self.doubts = [each for each in self.doubts if each.address not in gone]
            self.unseen &= self.old.jobs() | self.new.jobs()


class Column(NamedTuple):
    spot: Spot
    change: str
    before: str | None  # Types.
    after: str | None


class Link(NamedTuple):
    """An edge between columns, or with none, between datasets."""

    target: str
    source: str
    job: Job
    edge: Edge | None
    change: str


class Drift(NamedTuple):
    address: str
    under: tuple[text.Words, ...]
    fact: text.Words
    change: str


def of_runs(old: Snapshot, ran: Snapshot) -> Proposal:
    """A job that has not run may be gone or only not due, so it stays as it was."""
    places = Places(old, ((job, address) for address, job, _ in ran.feeds()))
    for _, job, feed in sorted(ran.feeds(), key=lambda each: each[:2]):
        for address in sorted(feed.inputs):
            places.input(address, job)
    old, new = old.copy(), ran.renamed(places.of)
    proposal = Proposal(old, new, old.jobs() - new.jobs(), is_elsewhere=places.is_elsewhere)
    for address, before in old.datasets.items():
        if kept := {job: feed for job, feed in before.feeds.items() if job in proposal.unseen}:
            after = new.dataset(address)
            if not after.feeds.keys() - {Job(DECLARED)}:  # Only a writer says what it is.
                after.kind, after.label, after.owners = before.kind, before.label, before.owners
                after.columns = before.columns
            after.feeds |= kept
    for source in {
        source for _, job, feed in new.feeds() if job in proposal.unseen for source in feed.inputs
    }:
        new.datasets.setdefault(source, attrs.evolve(old.datasets[source], feeds={}))
    for address, job, feed in new.feeds():
        was = old.datasets.get(address, Dataset()).feeds.get(job)
        if job.is_dbt and was and (address in was.inputs) != (address in feed.inputs):
            _share_keys(address, was, feed)
    proposal.doubts = list(lost(old, new))
    return proposal


def _share_keys(address: str, one: Feed, other: Feed) -> None:
    """An incremental model's first build neither reads its own table nor filters by it."""
    first, later = (other, one) if address in one.inputs else (one, other)
    for source, given in later.inputs.items():
        if source == address:
            first.add(source, given)
        elif source in first.inputs and (keys := {each for each in given.edges if not each.target}):
            first.add(source, Input(edges=keys))


def lost(old: Snapshot, new: Snapshot) -> Iterator[Doubt]:
    for address in sorted(old.datasets.keys() & new.datasets.keys()):
        if old.datasets[address].columns and not new.datasets[address].columns:
            yield Doubt(address, "its columns are no longer known", is_new=True)


def drift(old: Snapshot, new: Snapshot) -> list[Drift]:
    """Each line that only one of them has."""
    found: list[Drift] = []
    for address in sorted(old.datasets.keys() | new.datasets.keys()):
        before, after = old.datasets.get(address), new.datasets.get(address)
        if before is None or after is None:
            found.append(Drift(address, (), ("dataset", address), REMOVED if before else ADDED))
        elif before != after:
            was, now = (dict.fromkeys(text.facts(each)) for each in (before, after))
            found += (Drift(address, *each, REMOVED) for each in was if each not in now)
            found += (Drift(address, *each, ADDED) for each in now if each not in was)
    return found


def datasets(old: Snapshot, new: Snapshot) -> list[tuple[str, str]]:
    """Those that jobs have begun or ceased to make. One that is only no longer read is still there."""
    before, after = ({key for key, it in each.datasets.items() if it.feeds} for each in (old, new))
    return [(each, REMOVED if each in before else ADDED) for each in sorted(before ^ after)]


def columns(old: Snapshot, new: Snapshot) -> list[Column]:
    found: list[Column] = []
    for address in sorted(old.datasets.keys() & new.datasets.keys()):
        before, after = old.datasets[address].columns, new.datasets[address].columns
        if before and after and before != after:
            was, now = ([[name, it[name] or ""] for name in it] for it in (before, after))
            changed = schemas.difference(was, now, {})
            found += (Column(Spot(address, it), REMOVED, before[it], None) for it, _ in changed.removed)
            found += (Column(Spot(address, it), RETYPED, *types) for it, *types in changed.retyped)
            found += (Column(Spot(address, it), ADDED, None, after[it]) for it, _ in changed.added)
    return found


def links(old: Snapshot, new: Snapshot) -> list[Link]:
    found = [*_only_in(old, new, REMOVED), *_only_in(new, old, ADDED)]
    return sorted(found, key=lambda it: (it[:2], (it.edge and it.edge.target) or "", it.edge or (), it.job))


def _only_in(one: Snapshot, other: Snapshot, change: str) -> Iterator[Link]:
    for address, job, feed in one.feeds():
        fellow = other.datasets.get(address, Dataset()).feeds.get(job)
        for source, given in feed.inputs.items() if feed != fellow else ():
            known = fellow.inputs.get(source) if fellow else None
            if known is None:
                yield Link(address, source, job, None, change)
            for edge in given.edges - (known.edges if known else set()) if fellow else ():
                if fellow and fellow.knows(source, edge.target):
                    yield Link(address, source, job, edge, change)
