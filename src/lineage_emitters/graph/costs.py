"""Shares out what jobs have used among the consumers that it served. All sums are of whole numbers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple, TypeVar

from lineage_emitters.graph.shares import apportion, members
from lineage_emitters.graph.work import MEASURES, PER_UNIT, SECONDS, Job, Nodes, Used

FIGURES = (*MEASURES, "cost", "share")
COST, SHARE = len(MEASURES), len(MEASURES) + 1
WHOLE = 10_000  # A share is in hundredths of a percent.
PER_FIGURE = (*PER_UNIT, 100, WHOLE)
NOBODY = -1  # In the place of a consumer's position.
MAX_PAIRS = 20_000_000  # Of a consumer and a set of consumers that some dataset serves.

_FINE = 2**48  # Parts of a unit, so that what is lost in dividing never reaches a figure.

_Key = TypeVar("_Key")
Figures = dict[int, int]  # By position in `FIGURES`. What no run has reported is left out.


class TooEntangled(Exception):
    pass


class Focus(NamedTuple):
    """What is asked about: all work on these nodes, and these consumers' part of the rest."""

    nodes: Collection[int]
    consumers: int  # A mask.


class Bill(NamedTuple):
    total: Figures
    consumers: dict[int, Figures]  # By position.
    jobs: dict[tuple[Job, bool], Figures]  # By job, and whether that part of its work served anybody.


def bill(
    used: Used,
    masks: Mapping[int, int],
    rates: Callable[[str | None], Mapping[str, float]],
    focus: Focus | None,
) -> Bill:
    """Work is split evenly among its datasets, and each dataset's among all consumers that it leads to."""
    by_nodes, by_job = dict[Nodes, Figures](), dict[Nodes, dict[Job, Figures]]()
    for (job, nodes, measure), amount in used.items():
        figures = {} if measure is None else _priced(measure, amount, rates(job.source))
        add(by_nodes.setdefault(nodes, {}), figures)
        add(by_job.setdefault(nodes, {}).setdefault(job, {}), figures)
    by_mask, jobs = dict[int, Figures](), dict[tuple[Job, bool], Figures]()
    for nodes, figures in by_nodes.items():
        parts = _parts(nodes, masks, focus)
        for mask, part in parts.items():
            add(by_mask.setdefault(mask, {}), _scaled(figures, part))
        for serves in {bool(mask) for mask in parts}:
            part = sum(each for mask, each in parts.items() if bool(mask) == serves)
            for job, own in by_job[nodes].items():
                add(jobs.setdefault((job, serves), {}), _scaled(own, part))
    total = {at: (each + _FINE // 2) // _FINE for at, each in summed(by_mask.values()).items()}
    return Bill(
        *_rounded(total, _by_consumer(by_mask)), _rounded(total, dict(sorted(jobs.items(), key=str)))[1]
    )


def among(lines: Mapping[int, Figures], holders: Callable[[int], Sequence[_Key]]) -> dict[_Key, Figures]:
    """Each line is split evenly among its holders."""
    found: dict[_Key, Figures] = {}
    for line, figures in lines.items():
        listed = holders(line)
        found.update((holder, {}) for holder in listed if holder not in found)
        for at, amount in figures.items():
            for holder, part in zip(listed, apportion(amount, [1] * len(listed)), strict=True):
                add(found[holder], {at: part})
    return found


def add(to: Figures, figures: Figures) -> None:
    for at, amount in figures.items():
        to[at] = to.get(at, 0) + amount


def summed(lines: Collection[Figures]) -> Figures:
    found = Figures()
    for figures in lines:
        add(found, figures)
    return found


def _priced(measure: int, amount: int, rates: Mapping[str, float]) -> Figures:
    figures = {measure: amount * _FINE}
    if (rate := rates.get(MEASURES[measure])) is not None:
        figures[COST] = round(amount * rate / PER_UNIT[measure] * PER_FIGURE[COST] * _FINE)
    return figures


def _parts(nodes: Nodes, masks: Mapping[int, int], focus: Focus | None) -> dict[int, int]:
    """How much of the work on these nodes each set of consumers bears, in `_FINE` squared."""
    if not nodes:
        return {} if focus else {0: _FINE**2}
    found: dict[int, int] = {}
    for node in nodes:
        mask, part = masks.get(node, 0), _FINE**2 // len(nodes)
        if focus and node not in focus.nodes:
            if not (kept := mask & focus.consumers):
                continue
            mask, part = kept, part * kept.bit_count() // mask.bit_count()
        found[mask] = found.get(mask, 0) + part
    return found


def _scaled(figures: Figures, part: int) -> Figures:
    return {at: amount * part // _FINE**2 for at, amount in figures.items()}


def _by_consumer(by_mask: Mapping[int, Figures]) -> dict[int, Figures]:
    if sum(mask.bit_count() for mask in by_mask) > MAX_PAIRS:
        raise TooEntangled
    columns, lines = dict[int, dict[int, int]](), set[int]()
    for mask, figures in by_mask.items():
        bearers = list(members(mask)) or [NOBODY]
        lines.update(bearers)
        for at, amount in figures.items():
            column, part = columns.setdefault(at, {}), amount // len(bearers)
            for each in bearers:
                column[each] = column.get(each, 0) + part
    return {
        each: {at: column[each] for at, column in columns.items() if each in column} for each in sorted(lines)
    }


def _rounded(total: Figures, lines: Mapping[_Key, Figures]) -> tuple[Figures, dict[_Key, Figures]]:
    """Each figure adds up to the total's. A share is of the cost, and with none of the run time."""
    found, basis = {key: Figures() for key in lines}, COST if COST in total else SECONDS
    if any(figures.get(basis) for figures in lines.values()):
        total = {**total, SHARE: WHOLE}
    for at, amount in total.items():
        of = basis if at == SHARE else at
        weights = {key: figures[of] for key, figures in lines.items() if of in figures}
        for key, part in zip(weights, apportion(amount, list(weights.values())), strict=True):
            found[key][at] = part
    return total, found
