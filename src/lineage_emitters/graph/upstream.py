"""Whose fault it is: what has gone wrong upstream of each of many datasets, in one pass."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

MAX_CAUSES = 4  # For one dataset.


class Cause(NamedTuple):
    kind: str
    subject: str  # The job, the test or the source.
    message: str
    node: int
    run: str | None = None

    @property
    def identity(self) -> tuple[str, str, str | None]:
        """One silent source or failed run bears on many datasets, and is still one cause."""
        return self.kind, self.subject, self.run


def inherited(
    sources: Mapping[int, Collection[int]], causes: Mapping[int, Sequence[Cause]]
) -> dict[int, list[Cause]]:
    """For each node that has any, its own causes and those upstream of it, the nearest first."""
    targets: dict[int, list[int]] = {}
    for node, listed in sources.items():
        for source in listed:
            targets.setdefault(source, []).append(node)
    found: dict[int, dict[object, Cause]] = {}
    ranked = sorted((cause, node) for node, own in causes.items() for cause in own)
    identities, arriving = [cause.identity for cause, _ in ranked], dict[int, list[int]]()
    for rank, (_, node) in enumerate(ranked):
        arriving.setdefault(node, []).append(rank)
    while arriving:
        onward: dict[int, list[int]] = {}
        for node, ranks in arriving.items():
            known, taken = found.setdefault(node, {}), []
            for rank in sorted(ranks) if len(known) < MAX_CAUSES else ():
                if len(known) < MAX_CAUSES and identities[rank] not in known:
                    known[identities[rank]] = ranked[rank][0]
                    taken.append(rank)
            for target in targets.get(node, ()) if taken else ():
                onward.setdefault(target, []).extend(taken)
        arriving = onward
    return {node: list(known.values()) for node, known in found.items()}


def is_awaited(source: Sequence[float], target: Sequence[float]) -> bool:
    """By the times of their last writes, in order: whether the target has stopped because the source has.

    A source that was not written in the target's last round, such as a lookup table, holds nothing up.
    """
    if not (source and target):
        return not source and not target
    return source[-1] <= target[-1] and (len(target) < 2 or source[-1] > target[-2])
