"""Puts an event into the graph's tables. A run's rows are made anew from all of its events so far."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from lineage_emitters.events.told import RUN, Told
from lineage_emitters.events.told.event import key_of_test
from lineage_emitters.events.told.keys import JOB_PREFIX, Pool, compact, key_of
from lineage_emitters.graph import plans
from lineage_emitters.graph.model import FAILED, Attempt
from lineage_emitters.store.database import Connection
from lineage_emitters.store.index.merging import Groups, Merged
from lineage_emitters.store.index.schema import DESCRIBED, READ, RENAME, SYMLINK, WRITE

MAX_COMPARED = 100  # A run's inputs, if they are to be held against an earlier run's.

_TOLD_FIELDS = Attempt._fields[Attempt._fields.index("source") :]
_SEEN = """DO UPDATE SET first = min(first, ?4), last = max(last, ?4),
    run = CASE WHEN (?4, ?5) > (last, run) THEN ?5 ELSE run END"""
_PAIR = (
    f"""INSERT INTO d_pairs VALUES (NULL, ?1, ?2, ?3, ?4, ?4, ?5) ON CONFLICT (one, kind, other) {_SEEN}"""
)
_ABOUT = f"""INSERT INTO d_about VALUES (?1, ?2, ?3, ?4, ?4, ?5) ON CONFLICT (name, field, value) {_SEEN}"""
_TEST = """INSERT INTO d_tests VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (name, key) DO UPDATE
    SET has_failed = 1 WHERE ?5 AND NOT has_failed"""

Sides = Mapping[int, Mapping[str, Any]]


class _Run(NamedTuple):
    attempt: Attempt
    merged: Merged
    own: Mapping[str, Any]
    inputs: Sides
    outputs: Sides


def take(db: Connection, told: Told, digest: bytes) -> None:
    """Each event once."""
    row = db.execute("SELECT rowid, layers FROM d_attempts WHERE id = ?", (told.run,)).fetchone()
    merged = Merged.loaded(row[1]) if row else Merged()
    if row:
        forget_rows(db, told.run, merged)
    merged.add(told, digest)
    run = _run(told.run, merged)
    attempt, written = run.attempt, {name: _is_written(run, name) for name in run.outputs}
    track, defines, plan = _planned(run, written, told)
    shown = merged.shown if run.outputs else merged.time
    db.execute(
        "INSERT OR REPLACE INTO d_attempts (rowid, id, lane, time, state, parent, track, shown, defines,"
        " plan, attempt, layers) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            *(row and row[0], attempt.id, attempt.lane, attempt.time, attempt.state, attempt.parent),
            *(track, shown, defines, plan and compact(plan), _trimmed(attempt), merged.saved()),
        ),
    )
    lane = attempt.source or "", attempt.lane, attempt.namespace, attempt.job
    db.execute("INSERT OR IGNORE INTO d_lanes VALUES (?, ?, ?, ?)", lane)
    if plan and track:
        touches = [(name, READ, track) for name in plan.all_sources()]
        touches += [(output.name, WRITE, track) for output in plan.outputs]
        db.executemany("INSERT OR IGNORE INTO d_touches VALUES (?, ?, ?)", touches)
    if run.inputs or run.outputs:
        db.executemany(
            "INSERT INTO d_uses VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", _uses(run, written, plan)
        )
    for name, slots in run.outputs.items():
        if "previous" in slots and written[name] and not attempt.is_static:
            values = slots["previous"], attempt.time, attempt.id, name
            db.execute("INSERT OR IGNORE INTO d_renames VALUES (?, ?, ?, ?)", values)
            db.execute(_PAIR, (RENAME, slots["previous"], name, attempt.time, attempt.id))
    _take_pool(db, told.pool)
    _take_remarks(db, told)


def forget_rows(db: Connection, run: str, merged: Merged) -> None:
    """Those that are keyed by the run's time."""
    groups, time = merged.groups(), merged.time
    side = DESCRIBED if "is_static" in groups[RUN] else WRITE
    for group, slots in groups.items():
        if group != RUN:
            key = int(group[1:]), READ if group[0] == "i" else side, time, run
            db.execute("DELETE FROM d_uses WHERE name = ? AND side = ? AND time = ? AND run = ?", key)
        if "previous" in slots:
            db.execute(
                "DELETE FROM d_renames WHERE old = ? AND time = ? AND run = ?", (slots["previous"], time, run)
            )


def sides(groups: Groups) -> tuple[Sides, Sides]:
    inputs, outputs = (
        {int(group[1:]): slots for group, slots in groups.items() if group[:1] == side} for side in "io"
    )
    return inputs, outputs


def _run(run_id: str, merged: Merged) -> _Run:
    groups = merged.groups()
    own = groups[RUN]
    lane = key_of(compact([own["job"], own.get("target"), own.get("map_index"), own.get("is_static")]))
    namespace, job = own["job"]
    attempt = Attempt(
        run_id, namespace, job, lane, merged.state, merged.started, merged.time, *map(own.get, _TOLD_FIELDS)
    )
    return _Run(attempt, merged, own, *sides(groups))


def _is_written(run: _Run, name: int) -> bool | None:
    """The official integrations list a failed run's outputs, whether or not it wrote them."""
    if run.attempt.state == "COMPLETE" or f"o{name}" in run.merged.sure:
        return True
    return False if run.attempt.state in FAILED and run.outputs[name]["listed"] == "START" else None


def _planned(
    run: _Run, written: Mapping[int, bool | None], told: Told
) -> tuple[int | None, bool, plans.Plan | None]:
    attempt = run.attempt
    has_succeeded = attempt.state == "COMPLETE" or bool(attempt.is_streaming)
    if outputs := {name: slots for name, slots in run.outputs.items() if written[name] is not False}:
        sure = {name: bool(written[name]) for name in outputs}
        plan = plans.plan_of(run.inputs, outputs, sure, is_ours="is_ours" in run.own)
        defines = has_succeeded and plans.is_defining(plan, outputs)
        # One that neither makes nor ends an edge is on no track, where a walk would have to pass over it.
        return attempt.lane if defines or plan.all_sources() else None, defines, plan
    if run.outputs or not (run.inputs and has_succeeded) or "is_test" in run.own or attempt.kind == "TEST":
        return None, False, None
    consumer = told.pool.name({"namespace": JOB_PREFIX + attempt.namespace, "name": attempt.job}) or 0
    exposure = run.own.get("exposure", {})
    about = {"kind": exposure.get("type") or (exposure and "exposure"), "label": exposure.get("name")}
    about |= {"url": exposure.get("url"), "owners": attempt.owners}
    told.about += [(consumer, field, value) for field, value in about.items() if value]
    return -attempt.lane, True, plans.plan_of(run.inputs, {consumer: {}}, {consumer: True}, is_ours=False)


def _uses(
    run: _Run, written: Mapping[int, bool | None], plan: plans.Plan | None
) -> Iterator[tuple[object, ...]]:
    attempt = run.attempt
    for name, slots in run.inputs.items():
        schema, rest = slots.get("schema"), _trimmed([slots.get("size")])
        yield (
            *(name, READ, attempt.time, attempt.id, 0),
            *(slots.get("rows"), schema, attempt.lane, schema, None, rest, None, None),
        )
    is_usual = attempt.state == "COMPLETE" and attempt.backfill is None
    engine = key_of((attempt.source or "").partition("/")[0])
    logic = attempt.sql[1:] if attempt.sql else attempt.commit
    habits = (
        attempt.lane,
        logic,
        attempt.program,
        attempt.routines,
        attempt.state,
        attempt.backfill,
        attempt.replay,
    )
    fed = {each.name: each for each in plan.outputs} if plan and len(plan.inputs) <= MAX_COMPARED else {}
    for name, slots in run.outputs.items():
        sources = sorted(plan.sources_of(fed[name]).keys() - {name}) if plan and name in fed else None
        schema, trace = slots.get("schema"), slots["columns"][0] if "columns" in slots else None
        sure = run.merged.sure.get(f"o{name}", attempt.time)
        more = [slots.get(slot) for slot in ("size", "operation", "previous", "slices", "nominal")]
        yield (
            *(name, DESCRIBED if attempt.is_static else WRITE, attempt.time, attempt.id, written[name]),
            *(slots.get("rows"), schema, engine, key_of(compact([habits, schema, trace, sources]))),
            *(
                sure if sure < attempt.time else None,
                _trimmed([*more, trace, slots.get("is_view"), sources or None]),
            ),
            *((attempt.lane, attempt.started) if is_usual else (None, None)),
        )


def _trimmed(values: Any) -> str:
    """Without the Nones at its end."""
    values = list(values)
    while values and values[-1] is None:
        values.pop()
    return compact(values)


def _take_pool(db: Connection, pool: Pool) -> None:
    if pool.names:
        db.executemany(
            "INSERT OR IGNORE INTO d_names VALUES (NULL, ?, ?, ?, ?, ?)",
            [
                (
                    key,
                    given.namespace,
                    given.name,
                    *((None, None) if ours == given else (ours.namespace, ours.name)),
                )
                for key, given, ours in pool.names.values()
            ],
        )
    if pool.texts:
        db.executemany("INSERT OR IGNORE INTO d_texts VALUES (?, ?)", pool.texts.items())


def _take_remarks(db: Connection, told: Told) -> None:
    time, run = told.time, told.run
    for location, table in told.symlinks:
        db.execute(_PAIR, (SYMLINK, location, table, time, run))
    for name, field, value in told.about:
        db.execute(_ABOUT, (name, field, compact(value), time, run))
    if told.state == "COMPLETE" or "is_ours" in told.slots[RUN]:
        for name, old, new in told.column_renames:
            db.execute(
                "INSERT OR IGNORE INTO d_column_renames VALUES (?, ?, ?, ?, ?)", (name, time, run, old, new)
            )
    for name, (rows, updated, fingerprint, nulls) in told.profiles:
        measured = name, time, run, rows, updated, fingerprint, compact(nulls) if nulls else None
        db.execute("INSERT OR IGNORE INTO d_profiles VALUES (?, ?, ?, ?, ?, ?, ?)", measured)
    for result in told.results:
        test = key_of_test(result)
        db.execute(_TEST, (result.dataset, test, result.name, result.column, not result.success))
        values = test, time, run, result.success, result.severity, result.actual
        db.execute("INSERT OR IGNORE INTO d_results VALUES (?, ?, ?, ?, ?, ?)", values)
