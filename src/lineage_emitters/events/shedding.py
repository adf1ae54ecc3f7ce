"""Makes an event that is too large smaller, by leaving out its largest facets and saying so."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from lineage_emitters.events.amending import add_gap
from lineage_emitters.events.wire import Json, at, to_bytes
from lineage_emitters.model import GapKind

ROOM_FOR_THE_NOTE = 800
MAX_NAMED = 20

# Small, and needed to place a run in the graph and to judge its source.
_KEPT = {
    "parent",
    "processing_engine",
    "jobType",
    "lineageEmitters_source",
    "lineageEmitters_receipt",
    "lineageEmitters_launched",
    "lineageEmitters_reconciled",
    "lineageEmitters_shadow",
}
_NOTE = "the event was too large, so these facets were left out: "


def shed(event: Json, limit: int) -> bytes | None:
    """Change the event to fit `limit` bytes, or come as near as it can. None if it has nothing to shed."""
    excess = len(to_bytes(event)) - limit + ROOM_FOR_THE_NOTE
    candidates = [
        (len(to_bytes(holder[key])), key, holder)
        for holder in _holders(event)
        for key in holder
        if key not in _KEPT
    ]
    dropped: Counter[str] = Counter()
    for size, key, holder in sorted(candidates, key=lambda candidate: -candidate[0]):
        if excess <= 0:
            break
        del holder[key]
        dropped[key] += 1
        excess -= size + len(key)
    if not dropped:
        return None
    named = [
        key[:40] + (f" ({count} times)" if count > 1 else "") for key, count in dropped.most_common(MAX_NAMED)
    ]
    add_gap(event, GapKind.LIMIT, _NOTE + ", ".join(named) + ", and more" * (len(dropped) > MAX_NAMED))
    return to_bytes(event)


def _holders(event: Json) -> Iterator[Json]:
    datasets = [
        each for side in ("inputs", "outputs") if isinstance(event.get(side), list) for each in event[side]
    ]
    for owner in (event.get("run"), event.get("job"), event.get("dataset"), *datasets):
        for slot in ("facets", "inputFacets", "outputFacets"):
            if isinstance(holder := at(owner, slot), dict):
                yield holder
