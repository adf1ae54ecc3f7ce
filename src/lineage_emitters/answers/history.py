"""Every write of a dataset, every attempt that failed, and every change of its schema."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain

from lineage_emitters.answers import gaps
from lineage_emitters.answers.accounts import likeness, renames_of, renamings
from lineage_emitters.answers.describing import change_of, nodes_of, ref, run_of, time_text
from lineage_emitters.answers.query import Query, Unanswerable
from lineage_emitters.answers.scene import Scene
from lineage_emitters.events.wire import Json
from lineage_emitters.graph import changes, partitions
from lineage_emitters.graph.changes import WINDOW, Change
from lineage_emitters.graph.model import Gap, Use
from lineage_emitters.store.index.records import newest_first
from lineage_emitters.store.index.schema import DESCRIBED, READ, WRITE

DEFAULT_LIMIT = 1_000
MAX_LIMIT = 100_000  # Also of the writes that are searched for a partition.
MAX_FORMER_NAMES = 20


def history(scene: Scene, query: Query) -> Json:
    node, limit = scene.dataset(query.needed("dataset")), query.count("limit", DEFAULT_LIMIT, MAX_LIMIT)
    try:
        asked = partitions.parse(text) if (text := query.text("partition")) else None
    except ValueError as error:
        raise Unanswerable(f"partition {error}") from None
    uses = _attempts(scene, node, MAX_LIMIT if asked else limit + WINDOW + 1)
    slices = scene.records.values(use.slices for use in uses)
    covers = [partitions.covers(use, slices.get(use.slices or 0), asked) if asked else "" for use in uses]
    places = _about_partition(uses, covers) if asked else range(len(uses))
    shown = [uses[at] for at in places[:limit]]
    scene.load_lines(use.run for use in shown)
    runs = [(node, use.run) for use in shown if use.written is not False]
    missing = chain(
        gaps.of_sources(scene, runs[:WINDOW], gaps.Verdicts(scene, [run for _, run in runs[:WINDOW]])),
        gaps.of_runs(scene, runs),
        gaps.of_store(scene, node, float("-inf")),
        _of_partition(node, uses, covers) if asked else (),
    )
    writes = [
        {**run_of(scene, uses[at].run, uses[at]), "dataset": ref(scene, uses[at].name), "changes": found}
        | ({"covers": covers[at]} if asked else {})
        for at, found in zip(places, _changes(scene, node, uses, places[:limit]), strict=False)
    ]
    return {
        "dataset": nodes_of(scene, [node])[node],
        "at": time_text(scene.records.at if scene.records.is_past else None),
        "partition": query.text("partition"),
        "schema": [{"name": name, "type": kind} for name, kind in scene.links.schemas([node])[node]],
        "writes": writes,
        "schema_changes": [change_of(scene, node, each) for each in _schema_changes(scene, node)],
        "more": len(places) > limit,
        "gaps": gaps.listed(scene, missing, {}),
    }


def changes_of_write(scene: Scene, node: int, written: Sequence[Use]) -> list[Change]:
    """Of the first, against the rest."""
    found = [*changes.of_write(written, None, renames_of(scene, node), scene), *renamings(scene, written[:1])]
    return sorted(found, key=lambda each: (each.is_faint, changes.KINDS.index(each.kind)))


def _attempts(scene: Scene, node: int, count: int) -> list[Use]:
    """The newest first. A failed run of a job that writes it is an attempt, though it lists no output."""
    records, names = scene.records, scene.nodes.names(node)
    uses = records.uses(names, f"u.side = {WRITE}", count)
    uses += scene.recent([node], 1).get(node, []) if records.is_past else []  # It may be under way.
    uses += _under_former_names(scene, names, uses, count)
    # A rename drops the old name, in the run that writes the new one.
    by_run = {use.run.id: use for use in sorted(uses, key=lambda use: use.operation != "DROP")}
    oldest = min(use.run.time for use in uses) if len(uses) >= count else float("-inf")
    for run in records.failures({use.run.lane for use in uses}, oldest, count):
        by_run.setdefault(run.id, Use(node, run, False))
    return newest_first(by_run.values())[:count]


def _under_former_names(scene: Scene, names: Sequence[int], uses: Sequence[Use], count: int) -> list[Use]:
    """Where the old name is in use again, and so is another node: its writes up to the last rename."""
    found, seen = list[Use](), set(names)
    while len(seen) < len(names) + MAX_FORMER_NAMES:
        renamed = next((use for use in uses if use.previous and use.previous not in seen), None)
        if renamed is None or renamed.previous is None:
            break
        former = scene.nodes.directory.group(renamed.previous)
        seen.update(former)
        uses = scene.records.uses(
            former, f"u.side = {WRITE} AND u.time < :until", count, until=renamed.run.time
        )
        found += uses
    return found


def _about_partition(uses: Sequence[Use], covers: Sequence[str | None]) -> Sequence[int]:
    """With the failed tries of the same task."""
    hits = {at for at, cover in enumerate(covers) if cover not in (None, "no")}
    tasks = {(uses[at].run.lane, uses[at].run.parent) for at in hits if uses[at].run.parent}
    tries = (at for at, use in enumerate(uses) if not use.written and (use.run.lane, use.run.parent) in tasks)
    return sorted({*hits, *(at for at in tries if covers[at] is None)})


def _of_partition(node: int, uses: Sequence[Use], covers: Sequence[str | None]) -> Iterator[Gap]:
    written = [cover for use, cover in zip(uses, covers, strict=True) if use.written]
    later = next((at for at, cover in enumerate(written) if cover not in (None, "no")), len(written))
    if count := written[:later].count(None):
        said = (
            "write does not say which partition it"
            if count == 1
            else "writes do not say which partition they"
        )
        yield Gap("unknown_partition", f"{count:,} {'later ' * (later < len(written))}{said} wrote", node)
    if len(uses) == MAX_LIMIT:
        yield Gap("limit", f"only the last {MAX_LIMIT:,} writes were searched", node)


def _changes(scene: Scene, node: int, uses: Sequence[Use], places: Sequence[int]) -> Iterator[list[Json]]:
    written = [use for use in uses if use.written]
    positions = {use.run.id: at for at, use in enumerate(written)}
    hints = likeness(scene, node)
    for at in places:
        start = positions.get(uses[at].run.id)
        found = [] if start is None else changes_of_write(scene, node, written[start : start + WINDOW + 1])
        found += [hint._replace(runs_ago=0) for hint in hints if hint.run and hint.run.id == uses[at].run.id]
        yield [change_of(scene, node, each) for each in found]


def _schema_changes(scene: Scene, node: int) -> list[Change]:
    """The newest first. Readers find the changes that no writer has reported."""
    found, renames = dict[str, Change](), renames_of(scene, node)
    for side in (WRITE, DESCRIBED, READ):
        uses, known = (
            scene.records.turns(scene.nodes.names(node), side),
            {each.message for each in found.values()},
        )
        for at in reversed(range(len(uses))):
            change = changes.of_schema(uses[at:], renames, scene)
            if change and change.message not in known:
                found[f"{side} {at}"] = change
                known.update([change.message] * (side == READ))
    return sorted(
        found.values(), key=lambda each: (each.run.time, each.run.id) if each.run else (), reverse=True
    )
