"""What sets a write apart from those before it."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Mapping, Sequence
from itertools import dropwhile, islice
from typing import Any, NamedTuple, Protocol

from lineage_emitters.events.told.edge_text import unpacked
from lineage_emitters.events.told.runs import undated
from lineage_emitters.graph import partitions, schemas
from lineage_emitters.graph.model import FAILED, Attempt, Trace, Use
from lineage_emitters.phrases import some_of

WINDOW = 20  # Writes that are looked back over.
MIN_FACTOR = 1.5  # A jump in rows is at least this, up or down,
MIN_ROWS = 5  # and at least this many,
MIN_DEVIATIONS = 5  # and this many median deviations.
MAX_DIFF_LINES = 200
MAX_DIFFED_LINES = 3_000
MAX_LINE = 500

# The likeliest causes first. Rows and tests come later, as they are more often effects.
KINDS = (
    "sql",
    "routine",
    "script",
    "dropped",
    "job",
    "partial_write",
    "lineage",
    "schema",
    "code",
    "backfill",
    "replay",
    "rows",
    "failed_test",
    "failed_run",
    "renamed",
    "not_written",
    "possible_rename",
)
_OF_CODE = ("sql", "routine", "lineage", "code")
_HABITUAL = ("lineage", "job")  # If the latest is minor, the earlier ones were the start of a habit.


class Change(NamedTuple):
    kind: str
    message: str
    run: Attempt | None
    runs_ago: int = 0
    diff: Sequence[str] | None = None
    is_faint: bool = False  # Such as a new commit that left the job's SQL as it was.
    columns: Sequence[str] | None = None  # Those that it is about, if it is not about all.


class Texts(Protocol):
    def text(self, key: int) -> str: ...

    def value(self, key: int | None) -> Any: ...

    def name(self, key: int) -> tuple[str, str]:
        """The address and the label of the dataset that has this name."""

    def line(self, run: Attempt) -> Sequence[Attempt]:
        """Its ancestors, the nearest first."""


def recent(
    uses: Sequence[Use], counts: Sequence[int] | None, renames: Mapping[str, str], texts: Texts
) -> list[Change]:
    """Of a dataset's last writes, the newest first: the latest change of each kind that may still bear on it.

    `counts` stands in for the rows of writes that are left out, where those differ in nothing else.
    """
    found, lead, is_replaced = dict[str, Change](), last_filling(uses), False
    for at in range(len(uses) if counts is None else 1):
        for change in of_write(uses[at:], counts if at <= lead else (), renames, texts):
            is_lasting = change.kind in _OF_CODE and uses[at].run.lane == uses[lead].run.lane
            is_spent = change.is_faint or (is_replaced and not is_lasting and change.kind != "schema")
            is_spent |= change.kind == "job" and any(each.run.lane == uses[at].run.lane for each in uses[:at])
            known = found.get(change.kind)
            is_stronger = known and known.is_faint and not change.is_faint and change.kind not in _HABITUAL
            if (at <= lead or not is_spent) and (not known or is_stronger):
                found[change.kind] = change._replace(runs_ago=max(at - lead, 0))
        is_replaced |= at >= lead and uses[at].replaces
    return list(found.values())


def last_filling(uses: Sequence[Use]) -> int:
    """The place of the write that the rows are from: DDL that came after it is passed over."""
    for at, use in enumerate(uses):
        is_bare = use.rows is None and use.trace is None
        # The official Spark listener ends a CREATE TABLE AS just after the INSERT inside it.
        is_wrapper = is_bare and any(use.run.started <= each.run.started for each in uses[at + 1 : at + 2])
        is_ddl = use.operation in ("DROP", "ALTER", "RENAME") and use.rows is None
        if not (is_ddl or (use.operation == "CREATE" and is_wrapper)):
            return at
    return 0


def of_write(
    uses: Sequence[Use], counts: Sequence[int] | None, renames: Mapping[str, str], texts: Texts
) -> Iterator[Change]:
    """Of the first of `uses`. Code and rows are held against the same job's writes."""
    use, run = uses[0], uses[0].run
    earlier = [each for each in uses[1 : WINDOW + 1] if each.run.lane == run.lane]
    if earlier:
        yield from _of_code(use, earlier, texts)
    elif len(uses) > 1:
        yield from _of_new_job(use, uses[1 : WINDOW + 1], texts)
    if use.schema and (change := of_schema(uses, renames, texts)):
        yield change
    if use.rows is not None and run.state == "COMPLETE":
        whole = (each.rows for each in earlier if each.rows is not None and each.run.state == "COMPLETE")
        if said := jump(use.rows, list(whole) if counts is None else counts):
            yield Change("rows", said, run)
    yield from _of_circumstances(use, earlier, texts)


def of_schema(uses: Sequence[Use], renames: Mapping[str, str], texts: Texts) -> Change | None:
    use = uses[0]
    before = next((each for each in uses[1:] if each.schema and each.viewpoint == use.viewpoint), use)
    if before.schema == use.schema or not use.schema:
        return None
    found = schemas.difference(texts.value(before.schema), texts.value(use.schema), renames)
    return Change("schema", f"schema changed: {found}", use.run) if found else None


def jump(rows: int, earlier: Sequence[int]) -> str | None:
    """`earlier` is the newest first. Not if it has been so twice before this spell, as on a weekend."""
    if not earlier:
        return None
    usual = _median(earlier)
    if usual / MIN_FACTOR < rows < usual * MIN_FACTOR or rows == usual:
        return None
    spread = _median([abs(each - usual) for each in earlier])
    is_small = abs(rows - usual) < max(MIN_DEVIATIONS * spread, MIN_ROWS if rows else 0)
    if is_small or sum(dropwhile(bool, (abs(each - rows) <= rows / 5 for each in earlier))) >= 2:
        return None
    way, basis = "jumped" if rows > usual else "fell", "usually" if len(earlier) > 1 else "before,"
    return f"rows {way} to {rows:,}; {basis} {usual:,.0f}"


def _median(counts: Sequence[float]) -> float:
    ordered = sorted(counts)
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


def _of_code(use: Use, earlier: Sequence[Use], texts: Texts) -> Iterator[Change]:
    run, old = use.run, earlier[0].run
    is_deployed = bool(run.commit and old.commit and run.commit != old.commit)
    is_reworded = bool(run.sql and old.sql and run.sql[0] != old.sql[0])
    compared = slice(1, None if is_deployed else 2)  # Without a new commit, a far date is a backfill's.
    has_new_sql = bool(is_reworded and run.sql and old.sql and run.sql[compared] != old.sql[compared])
    if run.sql and old.sql and has_new_sql:
        # A job may take turns between statements, such as a full and an incremental load.
        is_known = any(
            each.run.sql and each.run.sql[compared] == run.sql[compared] and each.run.commit == run.commit
            for each in earlier
        )
        said = "SQL changed" + ", back to that of an earlier run" * is_known
        yield Change("sql", said, run, diff=_diff(old.sql[0], run.sql[0], texts), is_faint=is_known)
    if run.program and old.program and run.program != old.program:
        yield Change("code", "its code changed", run, diff=_diff(old.program, run.program, texts))
    elif is_deployed and not has_new_sql:
        is_faint = bool(run.sql and old.sql)
        said = f"new commit, after {str(old.commit)[:10]}" + "; its SQL is the same" * is_faint
        said += " but for dates or comments" * is_reworded
        yield Change("code", said, run, is_faint=is_faint)
    elif run.modified and old.modified is False:
        yield Change("code", "it ran with changes that were not committed", run)
    before = old.routines or {}
    if names := [name for name, digest in (run.routines or {}).items() if before.get(name, digest) != digest]:
        yield Change("routine", f"the definition changed: {some_of(names)}", run)
    if use.sources != earlier[0].sources and not has_new_sql:
        yield from _of_sources(use, earlier, texts)
    if use.trace and earlier[0].trace and use.trace != earlier[0].trace and not has_new_sql:
        yield from _of_lineage(run, Trace(*texts.value(earlier[0].trace)), Trace(*texts.value(use.trace)))


def _of_sources(use: Use, earlier: Sequence[Use], texts: Texts) -> Iterator[Change]:
    """It is minor if the job has read the same ones before, or reads others each time."""

    def labels_of(write: Use) -> dict[str, str]:
        return {undated(address): label for address, label in map(texts.name, write.sources or ())}

    new, old = labels_of(use), labels_of(earlier[0])
    if new and old and new.keys() != old.keys():
        parts = {"now reads": new.keys() - old.keys(), "no longer reads": old.keys() - new.keys()}
        labels = old | new
        is_clear = len(set(labels.values())) == len(labels)
        said = " and ".join(
            f"{verb} {some_of(sorted(labels[each] if is_clear else each for each in names))}"
            for verb, names in parts.items()
            if names
        )
        kinds = [frozenset(labels_of(each)) for each in earlier]
        is_usual = new.keys() in kinds or 1 < len(kinds) == len(set(kinds))
        yield Change("lineage", f"its job {said}", use.run, is_faint=is_usual)


def _of_new_job(use: Use, others: Sequence[Use], texts: Texts) -> Iterator[Change]:
    """Not one that shares a name or an ancestor with the last writer, nor where each run has a new name."""
    run, before = use.run, others[last_filling(others)]
    lines = [{each.id for each in texts.line(it)} | {it.parent or it.id, it.id} for it in (run, before.run)]
    if last_filling([use, *others]) or undated(run.job) == undated(before.run.job) or lines[0] & lines[1]:
        return
    if not (run.is_by_hand or before.run.is_by_hand):
        is_usual = 1 < len(others) == len({each.run.lane for each in others})
        yield Change("job", f"written by another job than before, {before.run.job}", run, is_faint=is_usual)
    if use.replaces and use.rows is not None and before.rows and (said := jump(use.rows, [before.rows])):
        yield Change("rows", said, run)


def _of_lineage(run: Attempt, before: Trace, after: Trace) -> Iterator[Change]:
    """Columns are compared by name alone, since a source may have the day in its own."""
    old, new = (
        {edge[:3] for text in each.edges.values() for edge in unpacked(text)} for each in (before, after)
    )
    kept = {target for _, target, _ in old} & {target for _, target, _ in new} | {""}
    if changed := sorted({target for _, target, _ in old ^ new} & kept):
        named = some_of([each or "its rows" for each in changed])
        yield Change(
            "lineage", f"the sources of {named} changed", run, columns=None if "" in changed else changed
        )


def _of_circumstances(use: Use, earlier: Sequence[Use], texts: Texts) -> Iterator[Change]:
    run = use.run
    if run.state in FAILED:
        how = "failed" if run.state == "FAIL" else "was stopped"
        rows = f" {use.rows:,} rows" if use.rows is not None else ""
        yield Change("partial_write", f"partial write: the run {how} after it had written{rows}", run)
    if run.is_by_hand:
        yield Change(
            "script",
            "written by a script that was run by hand" + f", by {run.principal}" * bool(run.principal),
            run,
        )
    backfill, replay = run.backfill, run.replay
    for each in texts.line(run):
        backfill, replay = backfill or each.backfill, replay or each.replay
    period, last = use.nominal or run.nominal, earlier and (earlier[0].nominal or earlier[0].run.nominal)
    if period and last and period[0] < last[0]:
        backfill = backfill or f"a run for {partitions.shown_period(period)}, after one for a later time"
    elif (
        period
        and last
        and period[0] == last[0]
        and not use.replaces
        and earlier[0].run.parent != (run.parent or "")
    ):
        replay = replay or f"{partitions.shown_period(period)} was written before"
    if backfill:
        yield Change("backfill", f"backfill: written by {backfill}", run)
    if replay:
        yield Change("replay", f"replay: {replay}", run)


def _diff(old: int, new: int, texts: Texts) -> list[str]:
    before, after = (texts.text(each).splitlines()[:MAX_DIFFED_LINES] for each in (old, new))
    lines = islice(difflib.unified_diff(before, after, n=1, lineterm=""), 2, MAX_DIFF_LINES + 2)
    return [line if len(line) <= MAX_LINE else f"{line[:MAX_LINE]} [cut]" for line in lines]
