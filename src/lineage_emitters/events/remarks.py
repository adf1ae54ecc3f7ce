"""Facets of our own that a host may add to its lineage. Each function gives one, under its key."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from lineage_emitters.events.facets import own
from lineage_emitters.events.wire import time_text
from lineage_emitters.model import Facets

MAX_BATCHES = 1_000


class Batch(NamedTuple):
    start: datetime
    end: datetime
    written: bool
    rows: int | None = None


def batches(all_of_them: Sequence[Batch]) -> Facets:
    listed = [
        {"start": time_text(start), "end": time_text(end), "written": written, "rows": rows}
        for start, end, written, rows in sorted(all_of_them, key=lambda each: each.start)[:MAX_BATCHES]
    ]
    return {"lineageEmitters_batches": own("BatchesRunFacet", count=len(all_of_them), batches=listed)}


def cost(*, billed: int | None, processed: int | None, slot_ms: int | None) -> Facets:
    """Nothing, if the engine said nothing."""
    if (billed, processed, slot_ms) == (None, None, None):
        return {}
    return {
        "lineageEmitters_cost": own(
            "CostRunFacet", bytesBilled=billed, bytesProcessed=processed, slotMs=slot_ms
        )
    }


def exposure(*, name: str, kind: str | None, url: str | None, maturity: str | None) -> Facets:
    facet = own("ExposureJobFacet", name=name, type=kind, url=url, maturity=maturity)
    return {"lineageEmitters_exposure": facet}


def write(
    mode: str,
    *,
    partition_columns: Sequence[str] = (),
    partitions: int | None = None,
    rows: Mapping[str, int] | None = None,
    counts_copies: bool = False,
) -> Facets:
    facet = own(
        "WriteOutputDatasetFacet",
        mode=mode,
        partitionColumns=list(partition_columns) or None,
        partitionCount=partitions,
        rows=dict(rows) if rows else None,
        countsCopies=counts_copies or None,
    )
    return {"lineageEmitters_write": facet}


def both_writes(first: Facets, then: Facets) -> Facets:
    """What `write` gives for two writes to one dataset, as one. Their partitions may overlap."""
    before, facet = first.get("lineageEmitters_write"), then.get("lineageEmitters_write")
    if not (before and facet):
        return then or first
    counts = before["rows"] and facet["rows"]
    rows = counts and {how: count + before["rows"].get(how, 0) for how, count in counts.items()}
    copies = bool(before["countsCopies"] or facet["countsCopies"])
    return write(
        facet["mode"], partition_columns=facet["partitionColumns"] or (), rows=rows, counts_copies=copies
    )


def offsets(start: object, end: object) -> Facets:
    return {"lineageEmitters_offsets": own("OffsetsInputDatasetFacet", start=start, end=end)}


def stream(batches: int, first: int | None, last: int | None, *, replayed: Sequence[int]) -> Facets:
    facet = own("StreamRunFacet", batches=batches, firstBatch=first, lastBatch=last, replayed=list(replayed))
    return {"lineageEmitters_stream": facet}


def rebuilt(files: Sequence[str]) -> Facets:
    return {"lineageEmitters_rebuilt": own("RebuiltRunFacet", files=list(files))}
