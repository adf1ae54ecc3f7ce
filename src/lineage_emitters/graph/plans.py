"""Which inputs of a run feed which outputs, and which of a job's runs make its edges at a given time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from lineage_emitters.graph.model import Attempt, Basis

_NONE, _LOOSE, _ALL = range(3)
_DDL = ("DROP", "ALTER", "RENAME", "TRUNCATE")

Slots = Mapping[str, Any]  # An output's, as `events.told` reads them.


class Fed(NamedTuple):
    """An output."""

    name: int
    trace: int | None
    traced: Sequence[int]  # The sources that its column lineage names.
    stated: Sequence[int]  # Those that the event names for it, with no columns.
    previous: int | None
    rest: int  # Which other inputs feed it,
    basis: int  # and on what grounds.
    is_sure: bool
    is_view: bool
    replaces: bool
    counted: Sequence[int]  # Those of which it takes rows, and no column.


class Plan(NamedTuple):
    """Its size grows with inputs plus outputs, and not with their product."""

    inputs: Sequence[int]
    loose: Sequence[int]  # The inputs that no output names as its source.
    outputs: Sequence[Fed]

    def sources_of(self, output: Fed) -> dict[int, int]:
        """Each with its `Basis`."""
        sources = dict.fromkeys(((), self.loose, self.inputs)[output.rest], output.basis)
        for name in output.counted:
            sources[name] = Basis.ROWS
        for name in output.stated:
            sources[name] = Basis.TABLE
        for name in output.traced:
            sources[name] = Basis.TRACED
        if output.previous:
            sources.setdefault(output.previous, Basis.SAME)
        return sources

    def all_sources(self) -> set[int]:
        named = (name for each in self.outputs for name in (*each.traced, *each.stated, each.previous))
        return {*self.inputs, *filter(None, named)}


def plan_of(
    inputs: Iterable[int], outputs: Mapping[int, Slots], sure: Mapping[int, bool], *, is_ours: bool
) -> Plan:
    """Column lineage says what went where. Only without it is an output taken to come from each input."""
    inputs, filled = (
        sorted(inputs),
        {name: each for name, each in outputs.items() if _is_filled(each, is_ours)},
    )
    named = {name for each in outputs.values() for name in _named(each)}
    loose = [name for name in inputs if name not in named and name not in outputs]
    wanting = [name for name, each in filled.items() if not _is_explained(each)]
    counting = [name for name, each in filled.items() if _may_count(each)]
    takers, basis = wanting or [name for name, each in filled.items() if "sources" not in each], Basis.TABLE
    if counting and not wanting and (is_ours or len(inputs) == 1):
        takers, basis = counting, Basis.ROWS  # As by `count(*)`.

    def fed(name: int, slots: Slots) -> Fed:
        is_blind = name in filled and not slots.keys() & {"columns", "sources"}
        rest = _ALL if is_blind else _LOOSE if name in takers else _NONE
        is_guess = len(filled) > 1 and len(inputs) > 1 if is_blind else len(takers) > 1
        others, is_explained = slots.get("row_sources", ()), _is_explained(slots)
        if rest == _LOOSE and "row_sources" in slots and is_explained:
            is_guess = True  # Its statements did not read them, though the program may have.
        elif rest == _LOOSE and not (is_ours or is_explained) and named.difference(_named(slots)):
            rest, is_guess = _ALL, True  # An untraced column may come from another output's source.
        return Fed(
            name,
            slots["columns"][0] if "columns" in slots else None,
            _traced(slots),
            slots.get("sources", () if is_explained else others),
            slots.get("previous"),
            rest,
            int(Basis.ASSUMED if is_guess and basis is Basis.TABLE else basis),
            sure[name],
            "is_view" in slots,
            slots.get("operation") in ("CREATE", "OVERWRITE", "TRUNCATE") and "slices" not in slots,
            others if is_explained else (),
        )

    return Plan(inputs, loose, [fed(name, outputs[name]) for name in sorted(outputs)])


def is_defining(plan: Plan, outputs: Mapping[int, Slots]) -> bool:
    """Whether a run that succeeded shows what its job does. One that wrote no row, or only DDL, does not.

    Nor does one with no source and an empty output, whatever else it wrote: it has logged that it was idle.
    """
    if not plan.all_sources() and any(each.get("rows") == 0 for each in outputs.values()):
        return False
    for output in plan.outputs:
        slots = outputs[output.name]
        is_ddl = slots.get("operation") in _DDL and not (slots.get("rows") or output.rest == _ALL)
        if output.is_sure and slots.get("rows") != 0 and not (is_ddl and slots["operation"] != "TRUNCATE"):
            has_sources = _named(slots) or ((), plan.loose, plan.inputs)[output.rest]
            needs_none = slots.get("rows") or output.trace or "sources" in slots
            if has_sources or (needs_none and "has_gap" not in slots):
                return True
    return False


def _traced(slots: Slots) -> Sequence[int]:
    traced: Sequence[int] = slots["columns"][1] if "columns" in slots else ()
    return traced


def _named(slots: Slots) -> Sequence[int]:
    return (*_traced(slots), *slots.get("sources", ()), *slots.get("row_sources", ()))


def _may_count(slots: Slots) -> bool:
    return "columns" in slots and slots["columns"][3] and "row_sources" not in slots


def _is_explained(slots: Slots) -> bool:
    return "sources" in slots or ("columns" in slots and slots["columns"][2])


def _is_filled(slots: Slots, is_ours: bool) -> bool:
    """Not by plain DDL. We send column lineage, a count or a gap with every other write."""
    operation = slots.get("operation")
    if operation == "DROP" or (operation == "RENAME" and "columns" not in slots):
        return False
    return not (is_ours and operation) or bool(slots.keys() & {"columns", "rows", "has_gap"})


class Planned(NamedTuple):
    run: Attempt
    plan: Plan
    defines: bool


def only_read(reading: Iterable[Planned], writing: Iterable[Planned], written: float) -> list[Planned]:
    """Of a job that has also written: what it has read since, and not for a write. Its runs may end early."""
    used = {name for each in writing for name in each.plan.all_sources()}
    later = [each for each in reading if each.run.time > written]
    left = ([name for name in each.plan.inputs if name not in used] for each in later)
    return [
        each._replace(plan=each.plan._replace(inputs=inputs, loose=inputs))
        for each, inputs in zip(later, left, strict=True)
        if inputs
    ]


def current(runs: Iterable[Planned]) -> Iterator[Planned]:
    """Of a lane's runs, the newest first, those whose edges stand.

    They are the last one that defines the job, its fellows under the same parent, and all that came later.
    What a run may not have written counts only while no run is known to have written it.
    """
    later, base, replaced = list[Planned](), None, set[int]()
    for each in runs:
        run = each.run
        if base is None:
            base = run if each.defines else None
        elif run.parent is None or run.parent != base.parent or run.attempt != base.attempt:
            break
        outputs = [output for output in each.plan.outputs if output.name not in replaced]
        later.append(each._replace(plan=each.plan._replace(outputs=outputs)))
        if base:
            replaced.update(output.name for output in outputs if output.replaces and output.is_sure)
    known = {output.name for each in later for output in each.plan.outputs if output.is_sure}
    for each in later:
        outputs = [output for output in each.plan.outputs if output.is_sure or output.name not in known]
        known.update(output.name for output in outputs)
        yield each._replace(plan=each.plan._replace(outputs=outputs))
