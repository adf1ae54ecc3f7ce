"""What a change would break, column by column, and how sure that is."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lineage_emitters.graph.snapshots import comparing
from lineage_emitters.graph.snapshots.comparing import REMOVED, RETYPED, Column, Fault, Proposal, Spot
from lineage_emitters.graph.snapshots.model import DECLARED, ROWS, TRACED, Feed, Job, is_job
from lineage_emitters.graph.walks import overlap

BROKEN = "broken"

_STATES = {REMOVED: "is removed", RETYPED: "has another type", BROKEN: "is affected"}
_KEYS = {"join": "joins on", "filter": "filters by", "group_by": "groups by", "sort": "sorts by"}


class _Trouble(NamedTuple):
    spot: Spot
    state: str
    is_certain: bool


def faults(proposal: Proposal, columns: Sequence[Column]) -> list[Fault]:
    """One for each spot. Where several troubles reach it, the surest, and of those the nearest."""
    readers: dict[str, list[tuple[str, Job, Feed]]] = {}
    for address, job, feed in sorted(proposal.new.feeds(), key=lambda each: each[:2]):
        for source in feed.inputs.keys() - {address}:
            readers.setdefault(source, []).append((address, job, feed))
    found: dict[Spot, Fault] = {}
    waiting = deque(_troubles(proposal, columns))

    def take(fault: Fault) -> None:
        if fault.spot not in found or fault.is_certain > found[fault.spot].is_certain:
            found[fault.spot] = fault
            waiting.append(_Trouble(fault.spot, BROKEN, fault.is_certain))

    for fault in proposal.faults:
        if not fault.stops:
            take(fault)
    while waiting:
        trouble = waiting.popleft()
        for address, job, feed in readers.get(trouble.spot.address, ()):
            if not (trouble.state == REMOVED and trouble.spot.column and job in proposal.resolved):
                for fault in _across(trouble, address, job, feed, proposal.words.get(job)):
                    take(fault)
    listed = [
        fault
        for (address, column), fault in found.items()
        if not column or (whole := found.get(Spot(address))) is None or fault.is_certain >= whole.is_certain
    ]
    return sorted([*listed, *(each for each in proposal.faults if each.stops)])


def _troubles(proposal: Proposal, columns: Sequence[Column]) -> Iterator[_Trouble]:
    for address, change in comparing.datasets(proposal.old, proposal.new):
        if change == REMOVED and address not in proposal.supplied:
            yield _Trouble(Spot(address), REMOVED, True)
    for spot, change, _, _ in columns:
        if change == REMOVED:  # To some engines, one that has only changed its case is still there.
            left = map(str.lower, proposal.new.datasets[spot.address].columns)
            yield _Trouble(spot, REMOVED, spot.column.lower() not in left)
        elif change == RETYPED:
            yield _Trouble(spot, RETYPED, False)


def _across(
    trouble: _Trouble, address: str, job: Job, feed: Feed, words: frozenset[str] | None
) -> Iterator[Fault]:
    cause, state, is_certain = trouble
    given, it = feed.inputs[cause.address], f"{{}}, which {_STATES[state]}"

    def fault(column: str, reason: str, *, is_sure: bool) -> Fault:
        return Fault(Spot(address, column), job, is_certain and is_sure, reason, cause)

    if not cause.column:
        it = "{}, which no job makes any more" if state == REMOVED else it
        yield fault("", f"reads {it}", is_sure=given.basis != "assumed")
        return
    is_unread = state == REMOVED and words is not None and cause.column.lower() not in words
    unread = "; its code was not compiled, and may have changed" * is_unread
    for source, target, how in sorted(each for each in given.edges if overlap(each.source, cause.column)):
        is_whole = len(source) >= len(cause.column)  # Else it is a struct, of which one field is meant.
        use = "comes from" if target else _KEYS.get(how, "uses")
        yield fault(target, f"{use} {it}{unread}", is_sure=is_whole and not is_unread)
    if given.basis not in (TRACED, ROWS) or feed.is_open:
        if state == BROKEN and (is_job(address) or job.name == DECLARED):
            yield fault("", f"reads the dataset of {it}", is_sure=True)
        else:
            yield fault("", f"may use {it}: it is not known which columns it reads", is_sure=False)
    elif feed.lacks_keys:
        yield fault("", f"may use {it}: its join and filter keys are not known", is_sure=False)
    for column in sorted(feed.untraced):
        yield fault(column, f"may come from {it}: its sources are not known", is_sure=False)
