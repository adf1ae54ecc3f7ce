"""Which partitions a write has put rows in.

Spark counts them and does not list them. Their values come from the command, from the catalog's events, or
from the folders on this machine's disk; a list is used only if it is as long as Spark's count.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from urllib.parse import unquote

from lineage_emitters import naming
from lineage_emitters.model import Bound, Slice
from lineage_emitters_spark.ledger import MAX_SLICES
from lineage_emitters_spark.plans import Node
from lineage_emitters_spark.queries import Query
from lineage_emitters_spark.steps import Step

MAX_ENTRIES = 20_000  # Folders and files that are looked at for one write.

_NULL = "__HIVE_DEFAULT_PARTITION__"
_TICK = 0.01  # Seconds by which the clock of a file system can be behind.

Partition = Mapping[str, str]


def written(step: Step, columns: Sequence[str], count: int | None) -> tuple[Slice, ...]:
    """Empty if they are not known."""
    fixed = {**step.command.get("constantPartition", {}), **step.command.get("staticPartition", {})}
    is_open = not {name.lower() for name in columns} <= {name.lower() for name in fixed}
    found = _listed(step, columns, count) if is_open and (count or 0) <= MAX_SLICES else []
    folder = _in_location(step.target.get("location", "")) if not step.is_whole else {}
    slices = [as_slice({**folder, **each}) for each in found or [fixed]]
    return tuple(sorted(slices, key=lambda bounds: [each.value for each in bounds])) if all(slices) else ()


def _listed(step: Step, columns: Sequence[str], count: int | None) -> list[Partition]:
    events = [each for each in step.outermost.catalog if _is_about(each, step.target)]
    found = [partition for event in events for partition in event.get("partitions", ())]
    # Delta has no count, but it leaves each file where it wrote it.
    if len(found) != count and (count or step.target.get("provider") == "delta"):
        found = _on_disk(step.target.get("location"), columns, step.outermost)
    return found if count in (None, len(found)) and len(found) <= MAX_SLICES else []


def as_slice(partition: Partition) -> Slice:
    return tuple(Bound(column, "=", value) for column, value in partition.items() if value != _NULL)


def _in_location(location: str) -> dict[str, str]:
    """The partition folders at the end of a path that the job has put together itself."""
    found: list[tuple[str, str]] = []
    for part in reversed(location.rstrip("/").split("/")):
        column, equals, value = part.partition("=")
        if not (column and equals):
            break
        found.insert(0, (unquote(column), unquote(value)))
    return dict(found)


def _is_about(event: Node, target: Node) -> bool:
    return all(event.get(key, "").lower() == (target.get(key) or "").lower() for key in ("database", "table"))


class _TooMany(Exception):
    pass


def _on_disk(location: str | None, columns: Sequence[str], query: Query) -> list[Partition]:
    root = naming.local_path(location) if location and location.startswith("file:") else None
    began, ended = query.start["time"] / 1000 - _TICK, query.end["time"] / 1000 + 0.001
    budget = iter(range(MAX_ENTRIES))

    def entries(folder: str) -> Iterator[os.DirEntry[str]]:
        with os.scandir(folder) as listing:
            for entry in listing:
                if next(budget, None) is None:
                    raise _TooMany
                yield entry

    def below(folder: str, partition: Partition) -> Iterator[Partition]:
        if len(partition) < len(columns):
            for entry in list(entries(folder)):
                column, equals, value = map(unquote, entry.name.partition("="))
                is_next = equals and column.lower() == columns[len(partition)].lower()
                is_last = len(partition) + 1 == len(columns)
                if is_next and entry.is_dir() and not (is_last and entry.stat().st_mtime < began):
                    yield from below(entry.path, {**partition, column: value})
        elif any(began <= entry.stat().st_mtime <= ended for entry in entries(folder)):
            yield partition

    with suppress(OSError, _TooMany):
        return list(below(root, {})) if root else []
    return []
