"""`rows`, `duration`, `nulls` and `schema`: a job's last write, against its earlier ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

from lineage_emitters.answers.accounts import renames_of
from lineage_emitters.answers.checks.findings import UNWRITTEN, Finding, Targets, how_long
from lineage_emitters.answers.scene import Scene
from lineage_emitters.config.patterns import matches_whole
from lineage_emitters.config.rules import Rule
from lineage_emitters.graph import changes, drift, schemas
from lineage_emitters.graph.drift import RECENT, WEEK, WEEKS, Drift, Point, Scale, TooShort
from lineage_emitters.graph.model import Attempt, Use
from lineage_emitters.phrases import some_of
from lineage_emitters.store.index import measures
from lineage_emitters.store.index.measures import Asked, Profiled
from lineage_emitters.store.index.schema import READ

WRITES = 3  # Among the last so many, each job's latest is judged.
MAX_ROUND = 200  # If each of those is another job's, it reads on until one repeats, for at most so many.
HISTORY = 7 * WEEKS + RECENT + 1  # All that a daily job needs. Of a busier one, each week is sampled.
MIN_ROWS, MIN_SECONDS = 5, 10  # A smaller change is none.
NULLS = Scale(least=0.5, floor=0.01, offset=0.01)  # Of the share of rows.

_Timed = TypeVar("_Timed", Point, Profiled)


def rows(scene: Scene, targets: Targets) -> Iterator[Finding]:
    return _figures(scene, "rows", targets)


def duration(scene: Scene, targets: Targets) -> Iterator[Finding]:
    return _figures(scene, "duration", targets)


def nulls(scene: Scene, targets: Targets) -> Iterator[Finding]:
    until, writes = min(scene.records.at, 2.0**33), scene.recent(targets, WRITES)
    asked = {node: [(name, 0, until) for name in scene.nodes.names(node)] for node in targets}
    histories = _histories(list(asked.values()), lambda *given: measures.profiles(scene.records, *given))
    for node, history in zip(asked, histories, strict=True):
        uses = writes.get(node, [])
        last = uses[changes.last_filling(uses)] if uses else None
        for rule in targets[node]:
            if not history:
                said = "no column profile counts its nulls. Name it in the setting column_profiles"
                yield Finding("nulls", node, rule, said, is_decided=False)
            elif last and last.rows != 0 and history[-1].time < last.run.started:
                yield Finding("nulls", node, rule, "its last write has no column profile", is_decided=False)
            else:
                yield from _of_nulls(node, rule, history)


def schema(scene: Scene, targets: Targets) -> Iterator[Finding]:
    uses = scene.recent(targets, 2)
    uses |= scene.recent([node for node, own in uses.items() if len(_comparable(own)) < 2], changes.WINDOW)
    # Nothing reports who writes these, but their readers see them change.
    unwritten = [node for node in targets if not _comparable(uses.get(node, []))]
    uses |= scene.recent(unwritten, changes.WINDOW, READ)
    for node, rules in targets.items():
        pair = _comparable(uses.get(node, []))
        for rule in rules:
            if len(pair) < 2:
                said = "its history is too short: no earlier run has a schema" if pair else "it has no schema"
                yield Finding("schema", node, rule, said, is_decided=False)
            elif pair[0].schema != pair[1].schema:
                yield from _of_schema(scene, node, rule, *pair)


def _figures(scene: Scene, key: str, targets: Targets) -> Iterator[Finding]:
    writes = _last_round(scene, targets)
    judged = [(node, use) for node, uses in writes.items() for use in _latest_by_job(uses)]
    scene.load_lines(use.run for _, use in judged)
    asked = [[(name, use.run.lane, use.run.time) for name in scene.nodes.names(node)] for node, use in judged]
    histories = _histories(
        asked, lambda *given: measures.series(scene.records, *given, of_time=key != "rows")
    )
    for node in targets.keys() - writes.keys():
        for rule in targets[node]:
            yield Finding(key, node, rule, UNWRITTEN, is_decided=False)
    seen = set[int]()
    for (node, use), points in zip(judged, histories, strict=True):
        obstacle = _obstacle(scene, key, use)
        for rule in targets[node]:
            scale = Scale(getattr(rule, key), MIN_ROWS if key == "rows" else MIN_SECONDS, 1)
            found = TooShort(obstacle) if obstacle else drift.judge(points, scale, rule.zone)
            if isinstance(found, Drift):
                yield Finding(key, node, rule, _about(key, use.run, points[-1][1], found), about=use.run.job)
            elif found and node not in seen:
                yield Finding(key, node, rule, f"{use.run.job}: {found.reason}", False, use.run.job)
        seen.add(node)


def _last_round(scene: Scene, targets: Targets) -> dict[int, list[Use]]:
    """Mapped tasks, or a loader for each region, all write one table."""
    writes = scene.recent(targets, WRITES)
    shared = [node for node, uses in writes.items() if len({use.run.lane for use in uses}) == WRITES]
    for node, uses in scene.recent(shared, MAX_ROUND).items():
        found: dict[int, Use] = {}
        for use in uses:
            if found.setdefault(use.run.lane, use) is not use:
                break
        writes[node] = list(found.values())
    return writes


def _latest_by_job(uses: Sequence[Use]) -> list[Use]:
    """As far as their rows may still be there. DDL is passed over."""
    found: dict[int, Use] = {}
    for use in uses[changes.last_filling(uses) :]:
        if use.rows is not None or not found:
            found.setdefault(use.run.lane, use)
        if use.replaces:
            break
    return list(found.values())


def _obstacle(scene: Scene, key: str, use: Use) -> str | None:
    if use.run.state != "COMPLETE":
        return "its run has not ended" if use.run.state == "RUNNING" else "its last run did not complete"
    if backfill := next(filter(None, (run.backfill for run in (use.run, *scene.line(use.run)))), None):
        return f"its last run was {backfill}, which is not like the others"
    if key == "duration" and use.run.started >= use.run.time:
        return "its last run has no start before its end"
    if key == "rows" and use.rows is None:
        return "it is a view, and has no rows of its own" if use.is_view else "its last run gave no row count"
    return None


def _histories(
    asked: Sequence[Sequence[Asked]], read: Callable[[Sequence[Asked], int], list[list[_Timed]]]
) -> list[list[_Timed]]:
    """For each list of names, in order of time."""
    found: list[dict[float, _Timed]] = [{} for _ in asked]

    def add(wanted: Sequence[tuple[int, Asked]], count: int) -> None:
        for (at, _), points in zip(wanted, read([each for _, each in wanted], count), strict=True):
            found[at].update((point[0], point) for point in points)

    add([(at, each) for at, names in enumerate(asked) for each in names], HISTORY)
    samples = []
    for at, points in enumerate(found):
        if len(points) >= HISTORY and (span := (last := max(points)) - min(points)) < WEEKS * WEEK:
            step = max(span / len(points), drift.MIN_SLACK)  # The run that began then has ended by now.
            ends = [last - weeks * WEEK + 2 * step for weeks in range(1, WEEKS + 1)]
            samples += [(at, (name, lane, end)) for name, lane, _ in asked[at] for end in ends]
    add(samples, 2 * RECENT)
    return [[points[time] for time in sorted(points)] for points in found]


def _about(key: str, run: Attempt, figure: float, found: Drift) -> str:
    usually = "usually, at this time of week," if found.is_weekly else "usually"
    if key == "rows":
        return f"{run.job} wrote {figure:,.0f} rows; {usually} {found.usual:,.0f}"
    return f"{run.job} took {how_long(figure)}; {usually} {how_long(found.usual)}"


def _of_nulls(node: int, rule: Rule, history: Sequence[Profiled]) -> Iterator[Finding]:
    counted: Mapping[str, int] = history[-1].nulls
    drifted, reasons = dict[str, str](), dict[str, list[str]]()
    for pattern in rule.nulls:
        if not any(matches_whole(pattern, column) for column in counted):
            reasons.setdefault("its profile has no such column", []).append(pattern)
    for column in (name for name in counted if any(matches_whole(each, name) for each in rule.nulls)):
        points = [(each.time, each.nulls[column] / each.rows) for each in history if column in each.nulls]
        if isinstance(found := drift.judge(points, NULLS, rule.zone), Drift):
            drifted[column] = f"{column} is {points[-1][1]:.1%} null (usually {found.usual:.1%})"
        elif found:
            reasons.setdefault(found.reason, []).append(column)
    if drifted:
        yield Finding("nulls", node, rule, some_of(drifted.values()), columns=list(drifted))
    for reason, columns in reasons.items():
        yield Finding("nulls", node, rule, f"{some_of(columns)}: {reason}", is_decided=False)


def _comparable(uses: Sequence[Use]) -> list[Use]:
    """The last that has a schema, and the one before it that saw the dataset in the same way."""
    shaped = [use for use in uses if use.schema]
    return [use for use in shaped if use.viewpoint == shaped[0].viewpoint][:2]


def _of_schema(scene: Scene, node: int, rule: Rule, last: Use, before: Use) -> Iterator[Finding]:
    found = schemas.difference(scene.value(before.schema), scene.value(last.schema), renames_of(scene, node))
    broken = [str(each[0]) for each in (*found.removed, *found.retyped, *found.renamed)]
    if broken or (found and rule.schema != "breaking"):
        said = f"its schema changed, as {last.run.job} {'wrote' if last.written else 'read'} it: {found}"
        yield Finding("schema", node, rule, said, columns=broken)
