"""How one schema differs from another."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from lineage_emitters.graph.model import Schema
from lineage_emitters.phrases import MAX_NAMED, some_of


class Difference(NamedTuple):
    added: list[tuple[str, str | None]]
    removed: list[tuple[str, str | None]]
    retyped: list[tuple[str, str, str]]  # A column, and its type before and after.
    renamed: list[tuple[str, str]]  # As executed or declared.
    alike: list[tuple[str, str]]  # Of those removed and added: a rename, perhaps.

    def __bool__(self) -> bool:
        return any(self)

    def __str__(self) -> str:
        typed = [[f"{name} ({kind})" if kind else name for name, kind in each] for each in self[:2]]
        parts = {
            "added": typed[0],
            "removed": typed[1],
            "retyped": [f"{name} from {old} to {new}" for name, old, new in self.retyped],
            "renamed": [f"{old} to {new}" for old, new in self.renamed],
        }
        hints = "".join(f"; {new} is possibly {old}, renamed" for old, new in self.alike[:MAX_NAMED])
        return "; ".join(f"{verb} {some_of(names)}" for verb, names in parts.items() if names) + hints


def difference(before: Schema, after: Schema, renames: Mapping[str, str]) -> Difference:
    """`renames` are from old to new. The order of columns and an unknown type make no difference."""
    old: dict[str, str | None] = {each[0]: each[1] for each in before}
    new: dict[str, str | None] = {each[0]: each[1] for each in after}
    removed, added = [name for name in old if name not in new], [name for name in new if name not in old]
    renamed = [(name, renames[name]) for name in removed if renames.get(name) in added]
    kept = [(name, name) for name in new if name in old] + renamed
    removed = [name for name in removed if name not in dict(renamed)]
    added = [name for name in added if name not in dict(renamed).values()]
    places, gone = {name: at for at, name in enumerate(new)}, set(removed)
    in_place = {at: name for at, name in enumerate(old) if name in gone}
    alike = [(in_place[places[name]], name) for name in added if places[name] in in_place]
    if len(added) == len(removed) == 1:
        alike = [(removed[0], added[0])]
    return Difference(
        added=[(name, new[name]) for name in added],
        removed=[(name, old[name]) for name in removed],
        retyped=[
            (name, was, now)
            for former, name in kept
            if (was := old[former]) and (now := new[name]) and was.lower() != now.lower()
        ],
        renamed=renamed,
        alike=[(one, other) for one, other in alike if old[one] == new[other]],
    )
