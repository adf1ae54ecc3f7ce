"""Who has read or written a dataset or a tag, and every place that a tagged column has reached."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cache

from lineage_emitters.answers import gaps
from lineage_emitters.answers.describing import MAX_SQL_SHOWN, nodes_of, ref, run_of, time_text
from lineage_emitters.answers.query import Query, Unanswerable, Unknown
from lineage_emitters.answers.reports.scope import EVER, Scope
from lineage_emitters.answers.scene import Scene
from lineage_emitters.answers.selecting import Places, Tags
from lineage_emitters.events.wire import Json
from lineage_emitters.graph import tags
from lineage_emitters.graph.model import Attempt, Gap, Use
from lineage_emitters.phrases import counted, some_of
from lineage_emitters.store.index import accesses
from lineage_emitters.store.index.accesses import ATTEMPT, Access, Names
from lineage_emitters.store.index.links import MAX_LINKS, LinksSince
from lineage_emitters.store.index.schema import READ, WRITE

_SIDES = {READ: "read", WRITE: "write", ATTEMPT: "attempt"}
_OF_CODE = ("commit", "author", "subject", "modified")


def audit(scene: Scene, query: Query) -> Json:
    scope, tag, column = Scope(scene, query, None), query.text("tag"), query.text("column")
    start = _start(scene, scope, tag, column)
    reach = _reach(scene, scope, start) if start else {}
    if tag and scope.nodes is not None:
        reach = {node: steps for node, steps in reach.items() if node in scope.nodes}
    nodes: Collection[int] = reach if start else scope.nodes or ()
    names = accesses.names_of(scene.nodes, scene.records, nodes)
    found, cut_at = accesses.between(scene.records, names, scope.since, scope.until)
    if cut_at is not None:
        said = f"only the last {accesses.MAX_SEARCHED:,} reads and writes were searched"
        scope.gaps.append(Gap("limit", f"{said}, back to {time_text(cut_at)}"))
    found = _once_each(found, names)
    shown = [(each, accesses.use_of(scene.records, each)) for each in scope.listed(found, "reads and writes")]
    runs = {(names[each.name][0], each.run): use.run for each, use in shown}
    links = (step.link for steps in reach.values() for step in steps.values() if step.link)
    runs.update(((link.target, link.run.id), link.run) for link in links if link.run)
    missing = _missing(scene, [(node, run) for (node, _), run in runs.items()], nodes)
    parts = {
        "tag": tag,
        "column": column,
        "principals": scope.listed(_principals(scene, found, names), "principals"),
        "accesses": _accesses(scene, scope, shown, names),
        "reached": _places(scene, scope, reach) if start else None,
    }
    return scope.answer(parts, missing, reaches_back_to=EVER if start else None)


def _start(scene: Scene, scope: Scope, tag: str | None, column: str | None) -> Places | None:
    """The columns to follow."""
    if tag is None and scope.nodes is None:
        raise Unanswerable("an audit needs a dataset or a tag")
    if column is not None:
        if tag is not None or scope.nodes is None or len(scope.nodes) > 1:
            raise Unanswerable("a column goes with one dataset, and with no tag")
        return {node: {None if column.strip() == "*" else scene.column(node, column)} for node in scope.nodes}
    if tag is None:
        return None
    known = Tags(scene)
    for tagged in known.unmatched:
        if tagged.tag == tag.strip().lower():
            raise Unknown(known.why_unmatched(tagged))
    if not known.places(tag):
        raise Unknown(known.why_unknown(tag))
    return known.places(tag)


def _reach(scene: Scene, scope: Scope, start: Places) -> tags.Reach:
    """By every edge that any run has ever made: a copy outlasts the job that made it."""
    links = LinksSince(scene.nodes, scene.records, EVER)
    reach = tags.spread(links, start, through_hashes=True)
    if links.is_cut:
        scope.gaps.append(Gap("limit", f"only {MAX_LINKS:,} edges were followed"))
    return reach


def _places(scene: Scene, scope: Scope, reach: tags.Reach) -> list[Json]:
    """The tagged ones first, and then the surest."""
    addresses = {node: scene.nodes.entry(node).address for node in reach}
    ranked = sorted(
        (step.link is not None, not step.is_proven, step.is_hashed, addresses[node], column or "", node)
        for node, steps in reach.items()
        for column, step in steps.items()
    )
    places = [(node, column or None) for *_, column, node in scope.listed(ranked, "places")]
    described, found = nodes_of(scene, {node for node, _ in places}), []
    for node, column in places:
        step = reach[node][column]
        run = step.link and step.link.run
        found.append(
            {
                "dataset": {**ref(scene, node), "label": described[node]["label"]},
                "column": column,
                "how": "tagged" if step.link is None else "proven" if step.is_proven else "not_proven",
                "hashed": step.is_hashed,
                **{key: described[node][key] for key in ("kind", "owners", "dropped")},
                "from": step.link and ref(scene, step.link.source),
                "from_column": step.column,
                "job": run and run.job,
                "run": run and run.id,
                "time": time_text(run and run.time),
            }
        )
    return found


def _once_each(found: Sequence[Access], names: Names) -> list[Access]:
    """A failed run is an attempt once for a dataset, and only if it lists it under none of its names."""
    failed = {each.run for each in found if each.side == ATTEMPT}
    told, kept = set[tuple[str, int]](), []
    for each in found:  # A run's writes come before its attempts.
        if each.run in failed and each.side != READ:
            if (key := (each.run, names[each.name][0])) in told and each.side == ATTEMPT:
                continue
            told.add(key)
        kept.append(each)
    return kept


def _accesses(scene: Scene, scope: Scope, shown: Sequence[tuple[Access, Use]], names: Names) -> list[Json]:
    scene.load_lines(use.run for _, use in shown)
    scene.records.values(use.slices for _, use in shown)
    texts, left, rows = dict[int, str](), MAX_SQL_SHOWN, []
    for access, use in shown:
        sql = None
        if key := use.run.sql and use.run.sql[0]:
            if key not in texts and left >= 0:
                texts[key] = scene.text(key)
            left -= len(texts.get(key, ""))
            sql = texts[key] if left >= 0 else "[cut]"
        rows.append(
            {
                "access": _SIDES[access.side],
                "dataset": ref(scene, names[access.name][0]),
                "as": scene.nodes.entry(access.name).address,
                **run_of(scene, use.run, use, sql),
                **_inherited(scene, use.run),
                **({"written": None, "partition": None} if access.side == READ else {}),
            }
        )
    if left < 0:
        said = f"the SQL of older runs is cut, past {MAX_SQL_SHOWN:,} characters. Ask about a shorter period."
        scope.gaps.append(Gap("limit", said))
    return rows


def _inherited(scene: Scene, run: Attempt) -> Json:
    """What a process says once, on its outermost run."""
    line = [run, *(each for each in scene.line(run) if each.source == run.source)]
    coded = next((each for each in line if each.commit), run)
    principal = next((each.principal for each in (run, *scene.line(run)) if each.principal), None)
    return {"principal": principal, **{key: getattr(coded, key) for key in _OF_CODE}}


def _principals(scene: Scene, found: Sequence[Access], names: Names) -> list[Json]:
    parents = {each.parent for each in found if each.parent and not each.principal}
    known = scene.records.attempts(parents)
    scene.load_lines([known[each] for each in parents if each in known])

    @cache
    def of_parent(parent: str | None) -> str | None:
        return _inherited(scene, known[parent])["principal"] if parent and parent in known else None

    groups: dict[str | None, list[Access]] = {}
    for each in found:
        groups.setdefault(each.principal or of_parent(each.parent), []).append(each)
    rows = []
    for principal, own in groups.items():
        sides = Counter(each.side for each in own)
        rows.append(
            {
                "principal": principal,
                "runs": len({each.run for each in own}),
                **{f"{word}s": sides[side] for side, word in _SIDES.items()},
                "datasets": len({names[each.name][0] for each in own}),
                "first": time_text(own[-1].time),
                "last": time_text(own[0].time),
            }
        )
    return sorted(rows, key=lambda row: (-row["runs"], row["principal"] or ""))


def _missing(scene: Scene, runs: gaps.Runs, nodes: Collection[int]) -> Iterator[Gap]:
    yield from gaps.of_sources(scene, runs, gaps.Verdicts(scene, [run for _, run in runs]))
    yield from gaps.of_runs(scene, runs, among=nodes)
    # A source that has never reported is on no path, and may have read anything.
    if names := sorted(each.source.name for each in scene.setting.judge(None) if each.state.is_failing):
        said = f"what {counted(len(names), 'source')} read or wrote may be missing, for lack of events"
        yield Gap("unheard", f"{said}: {some_of(names)}")
