"""A difference as the JSON that `snapshot --diff` and `--check` print."""

from __future__ import annotations

from collections.abc import Iterable

from lineage_emitters.events.wire import Json
from lineage_emitters.graph.snapshots import breakage, comparing, text
from lineage_emitters.graph.snapshots.comparing import REMOVED, Fault, Proposal, Spot
from lineage_emitters.graph.snapshots.model import Dataset, Job, is_job
from lineage_emitters.graph.snapshots.names import short

_DATASET_KINDS = (None, "table", "view", "file", "topic")


def check(proposal: Proposal) -> Json:
    return {
        "drift": [
            {
                "dataset": each.address,
                "change": each.change,
                "under": list(map(text.line_of, each.under)),
                "line": text.line_of(each.fact),
            }
            for each in comparing.drift(proposal.old, proposal.new)
        ],
        "unseen": _jobs(proposal.unseen),
        "other_target": proposal.is_elsewhere,
    }


def diff(proposal: Proposal) -> Json:
    old, new = proposal.old, proposal.new
    columns, names = comparing.columns(old, new), _Names(proposal)
    removed = {each.spot for each in columns if each.change == REMOVED}
    return {
        "breaks": [names.fault(each) for each in breakage.faults(proposal, columns)],
        "datasets": [
            {"dataset": names.of(address), "change": change}
            for address, change in comparing.datasets(old, new)
        ],
        "columns": [
            {
                **names.spot(spot),
                "change": change,
                "before": before,
                "after": after,
                "with": next((names.spot(it) for it in _origins(proposal, spot) if it in removed), None)
                if change == REMOVED
                else None,
            }
            for spot, change, before, after in columns
        ],
        "edges": [
            {
                "from": names.spot(Spot(source, edge.source if edge else "")),
                "to": names.spot(Spot(target, edge.target if edge else "")),
                "how": edge and edge.how,
                "job": job.name,
                "change": change,
            }
            for target, source, job, edge, change in comparing.links(old, new)
        ],
        "gaps": [
            {"dataset": names.of(address), "message": reason, "new": is_new}
            for address, reason, is_new in sorted(set(proposal.doubts))
        ],
        "unseen": _jobs(proposal.unseen),
        "other_target": proposal.is_elsewhere,
    }


def _origins(proposal: Proposal, spot: Spot) -> list[Spot]:
    return sorted(
        Spot(address, edge.source)
        for feed in proposal.old.datasets[spot.address].feeds.values()
        for address, given in feed.inputs.items()
        for edge in given.edges
        if edge.target == spot.column and address != spot.address
    )


def _jobs(jobs: Iterable[Job]) -> list[Json]:
    return [{"name": job.name, "source": job.source or None} for job in sorted(jobs)]


class _Names:
    def __init__(self, proposal: Proposal) -> None:
        self._datasets = proposal.old.datasets | proposal.new.datasets

    def of(self, address: str) -> Json:
        dataset = self._datasets.get(address, Dataset())
        return {
            "address": address,
            "name": short(address) if is_job(address) else dataset.label or short(address),
            "label": dataset.label,
            "kind": dataset.kind or ("job" if is_job(address) else "table"),
            "consumer": is_job(address) or (dataset.kind not in _DATASET_KINDS and not dataset.columns),
            "owners": sorted(dataset.owners),
        }

    def spot(self, spot: Spot) -> Json:
        return {"dataset": self.of(spot.address) if spot.address else None, "column": spot.column or None}

    def fault(self, fault: Fault) -> Json:
        address, column = fault.spot
        return {
            **self.spot(fault.spot),
            "columns": [column] if column else [] if fault.stops else list(self._datasets[address].columns),
            "certain": fault.is_certain,
            "job": fault.job.name,
            "source": fault.job.source or None,
            "reason": fault.reason,
            "cause": self.spot(fault.cause),
        }
