"""Which of a snapshot's datasets is meant by a name from another dbt target, or from another machine."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from lineage_emitters.graph.snapshots.model import Job, Snapshot, is_job
from lineage_emitters.graph.snapshots.names import is_path, short, split


class Places:
    """A dbt node's table is the one of that name which the same node wrote, wherever the target puts it.

    It has moved, and is another, if most nodes have stayed or its neighbours have gone elsewhere.
    """

    def __init__(self, old: Snapshot, written: Iterable[tuple[Job, str]]) -> None:
        self._old, self._reads = old, dict[Job, set[str]]()
        outputs: dict[tuple[Job, str], list[str]] = {}
        for address, job, feed in old.feeds():
            self._reads.setdefault(job, set()).update(feed.inputs)
            outputs.setdefault((job, _leaf(address)), []).append(address)
        sizes = Counter(split(each)[0] for listed in outputs.values() for each in listed)
        written = sorted(each for each in written if each[0].is_dbt and not is_job(each[1]))
        pairs = {
            new: max(found, key=lambda each: (each == new, sizes[split(each)[0]], each))
            for job, new in written
            if (found := outputs.get((job, _leaf(new))))
        }
        tables = {new: was for new, was in pairs.items() if not is_path(new)}
        stayed = {was for new, was in pairs.items() if new == was}
        # A dbt snapshot keeps its schema in every target.
        voters = {new for job, new in written if new in tables and not job.name.startswith("snapshot.")}
        voters = {new for new in voters if new in stayed or tables[new] not in stayed}
        self.is_elsewhere = len(voters & stayed) * 2 < len(voters)
        routes = Counter((split(was)[0], split(new)[0]) for new, was in tables.items())
        ranked = sorted(routes, key=lambda each: (routes[each], each[0] == each[1], each))
        went, self._came = dict(ranked), {new: was for was, new in ranked if self.is_elsewhere}
        self._outputs = {
            new: was
            for new, was in pairs.items()
            if new == was or is_path(new) or (self.is_elsewhere and went[split(was)[0]] == split(new)[0])
        }
        self._written = {new for _, new in written}
        self._inputs: dict[str, str] = {}

    def output(self, address: str) -> str:
        """A new one is put where its neighbours are."""
        place, name = split(address)
        return self._outputs.get(address) or self._came.get(place, place) + name

    def input(self, address: str, job: Job) -> str:
        if address in self._written:
            return self.output(address)
        if address in self._old.datasets:
            return address
        if address not in self._inputs and job.is_dbt:
            alike = [each for each in self._reads.get(job, ()) if self._may_be(address, each)]
            if alike:
                self._inputs[address] = max(alike, key=lambda each: (_shared_end(address, each), each))
            elif self.output(address) in self._old.datasets:  # A model that this command did not build.
                self._inputs[address] = self.output(address)
        return self._inputs.get(address, address)

    def of(self, address: str) -> str:
        return self.output(address) if address in self._written else self._inputs.get(address, address)

    def _may_be(self, address: str, known: str) -> bool:
        if is_path(address) or is_path(known):  # The same file, in a checkout that is not known as one.
            inside = [each[1:] for each in (address, known) if each.startswith("./")]
            is_within = len(inside) == 1 and address.endswith(inside[0]) and known.endswith(inside[0])
            return is_within or (self.is_elsewhere and _leaf(address) == _leaf(known))
        return short(address) == short(known) or (self.is_elsewhere and _leaf(address) == _leaf(known))


def _leaf(address: str) -> str:
    return split(address)[1].lower()


def _shared_end(one: str, other: str) -> int:
    pairs = zip(reversed(one), reversed(other), strict=False)
    return next((at for at, (mine, its) in enumerate(pairs) if mine != its), min(len(one), len(other)))
