"""A run's events as one. The result depends neither on their order nor on repeats."""

from __future__ import annotations

from typing import Any

import attrs

from lineage_emitters.events.quick_json import loads
from lineage_emitters.events.reading import ENDS
from lineage_emitters.events.told import RUN, Told
from lineage_emitters.events.told.keys import compact

Groups = dict[str, dict[str, Any]]

_RANKS = {"START": 0, "COMPLETE": 2, "ABORT": 3, "FAIL": 4}
_OPEN, _RECONCILED, _ENDED = range(3)


@attrs.define
class Merged:
    """Each slot has the strongest event's value: the run's own end, another's end, else the latest."""

    layers: list[tuple[list[Any], Groups]] = attrs.field(factory=list)  # The strongest first.
    started: float = float("inf")
    last: float = float("-inf")
    shown: float | None = None
    sure: dict[str, float] = attrs.field(factory=dict)  # When each output was first known to be written.

    @classmethod
    def loaded(cls, text: str) -> Merged:
        return cls(*loads(text))

    def saved(self) -> str:
        return compact([self.layers, self.started, self.last, self.shown, self.sure])

    def add(self, told: Told, digest: bytes) -> None:
        own, time = told.slots[RUN], told.time
        strength = _OPEN if told.state not in ENDS else _RECONCILED if "is_reconciled" in own else _ENDED
        stamp = [strength, time, _RANKS.get(told.state or "", 1), digest[:4].hex(), told.state]
        self._stack(sorted([*self.layers, (stamp, told.slots)], key=lambda layer: layer[0][:4], reverse=True))
        self.started, self.last = min(self.started, time), max(self.last, time)
        for group, slots in told.slots.items():
            if group.startswith("o"):
                self.shown = time if self.shown is None else min(self.shown, time)
                is_vouched = "is_ours" in own or "rows" in slots or "is_streaming" in own
                if told.state == "COMPLETE" or (told.state != "START" and is_vouched):
                    self.sure[group] = min(self.sure.get(group, time), time)

    @property
    def state(self) -> str:
        stamp = self.layers[0][0]
        return "RUNNING" if stamp[0] == _OPEN else str(stamp[4])

    @property
    def time(self) -> float:
        stamp = self.layers[0][0]
        return float(stamp[1]) if stamp[0] == _ENDED else self.last

    def groups(self) -> Groups:
        """Our own last event lists all that the run did. Other emitters spread that over their events."""
        stamp, top = self.layers[0]
        is_whole = stamp[0] == _ENDED and "is_ours" in top[RUN]
        groups = {group: dict(slots) for group, slots in top.items()}
        for _, layer in self.layers[1:]:
            for group, slots in layer.items():
                if group == RUN or not is_whole:
                    groups.setdefault(group, {}).update(slots)
        if stamp[0] == _ENDED:
            groups[RUN].pop("is_reconciled", None)
        if self.state == "COMPLETE" and "error" not in top[RUN]:
            groups[RUN].pop("error", None)
        return groups

    def _stack(self, layers: list[tuple[list[Any], Groups]]) -> None:
        """Without the slots that a stronger layer hides, so that a stream's does not grow."""
        self.layers, seen = [], dict[str, set[str]]()
        for stamp, groups in layers:
            left = {}
            for group, slots in groups.items():
                hidden = seen.setdefault(group, set())
                if (
                    rest := {slot: value for slot, value in slots.items() if slot not in hidden}
                    if hidden
                    else slots
                ):
                    left[group] = rest
                    hidden.update(rest)
            if left:
                self.layers.append((stamp, left))
