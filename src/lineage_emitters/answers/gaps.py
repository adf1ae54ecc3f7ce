"""What an answer may lack, and why."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from lineage_emitters.answers.describing import label, ref, strongest, time_text
from lineage_emitters.answers.scene import Scene
from lineage_emitters.config.matching import Scope
from lineage_emitters.events.wire import Json
from lineage_emitters.graph.model import Attempt, Basis, Gap, Link, Use
from lineage_emitters.graph.walks import MAX_NODES, Walk, overlap
from lineage_emitters.health.verdicts import Kind, State, Verdict
from lineage_emitters.phrases import some_of
from lineage_emitters.store.database import recall
from lineage_emitters.store.index.links import MAX_LINKS
from lineage_emitters.store.pruning import PRUNED

MAX_GAPS = 500

_TROUBLED = (State.SILENT, State.NEVER_SEEN, State.LATE)
_HIDING = (Kind.UNREPORTED_RUNS, Kind.LOSSY, Kind.STUCK, Kind.LAGGING)

Runs = Sequence[tuple[int, Attempt]]  # Each with the node that it wrote.


class Verdicts:
    """Those of the sources that some runs, and their ancestors, belong to."""

    def __init__(
        self, scene: Scene, runs: Collection[Attempt], judged: Sequence[Verdict] | None = None
    ) -> None:
        scene.load_lines(runs)
        lines = {run.parent: scene.line(run) for run in runs}
        names = {run.source for line in (runs, *lines.values()) for run in line}
        self._scene, self._by_name = scene, dict[str | None, list[Verdict]]()
        self._found: dict[tuple[str | None, ...], list[Verdict]] = {}
        for verdict in scene.setting.judge(set(filter(None, names))) if judged is None else judged:
            self._by_name.setdefault(verdict.source.emits_as, []).append(verdict)

    def of(self, run: Attempt) -> list[Verdict]:
        """Its own source's first."""
        key = run.source, run.namespace, run.target, run.parent
        if self._by_name and key not in self._found:
            found = {
                verdict.source.name: verdict
                for each in (run, *self._scene.line(run))
                for verdict in self._by_name.get(each.source, ())
                if verdict.source.match.may_admit(Scope(namespace=each.namespace, target=each.target))
            }
            self._found[key] = list(found.values())
        return self._found.get(key, [])


def runs_on(walk: Walk) -> list[tuple[int, Attempt]]:
    runs = {
        (link.target, link.run.id): link.run for links in walk.followed.values() for link in links if link.run
    }
    return [(node, run) for (node, _), run in runs.items()]


def of_sources(scene: Scene, runs: Runs, verdicts: Verdicts) -> Iterator[Gap]:
    """As they are judged now. What went wrong after the time that is asked about does not count."""
    at, troubled = scene.records.at, dict[str, tuple[Verdict, list[int]]]()
    for node, run in runs:
        for verdict in verdicts.of(run):
            if verdict.state in _TROUBLED or verdict.findings:
                troubled.setdefault(verdict.source.name, (verdict, []))[1].append(node)
    for name, (verdict, nodes) in troubled.items():
        node = min(nodes, key=lambda each: scene.nodes.entry(each).address)
        if verdict.state in _TROUBLED and (verdict.due is None or verdict.due.timestamp() <= at):
            state = verdict.state.value
            yield Gap(state, f"{name} is {state.replace('_', ' ')}. {verdict.summary}", node, name)
        for finding in verdict.findings:
            if finding.kind in _HIDING and finding.since.timestamp() <= at:
                yield Gap(finding.kind.value, f"{name}: {finding.message}", node, name)


def of_runs(scene: Scene, runs: Runs, walk: Walk | None = None, among: Collection[int] = ()) -> Iterator[Gap]:
    """What their own events admit, about `among` or the datasets of a walk, or about no dataset."""
    told, marks = scene.records.values(run.gaps for _, run in runs), walk.marks if walk else {}
    for node, run in runs:
        for kind, message, name, columns in told[run.gaps] if run.gaps else ():
            about = node if name is None else scene.nodes.of(name)
            if about == node or about in marks or about in among:
                wanted = marks.get(about, (None,))
                if (
                    not columns
                    or None in wanted
                    or any(overlap(each or "", one) for each in wanted for one in columns)
                ):
                    listed = f" ({some_of(columns)})" * bool(columns)
                    yield Gap(kind, f"{run.job}: {message}{listed}", about, run.source)
        if run.is_rebuilt:
            said = "its lineage was rebuilt afterwards from files, and was not seen as it ran"
            yield Gap("rebuilt", f"{run.job}: {said}", node, run.source)
        if run.is_reconciled:
            said = "the run could not report its own end, so it may have done more than is known"
            yield Gap("reconciled", f"{run.job}: {said}", node, run.source)
        if run.is_static:
            yield Gap(
                "static", f"{run.job}: its lineage was described or scanned, and no run reported it", node
            )


def of_walk(scene: Scene, walk: Walk, *, is_cut: bool) -> Iterator[Gap]:
    for link, columns in walk.fallbacks:
        source, target = label(scene, link.source), label(scene, link.target)
        lacking = f"{some_of(columns)} of {target}" if columns else target
        said = f"column lineage from {source} to {lacking} is missing, so this falls back to table level"
        yield _of_link("no_column_lineage", said, link)
    for link in walk.keyless:
        said = f"its emitter leaves out join and filter keys, so more may bear on {label(scene, link.target)}"
        yield _of_link("no_keys", said, link)
    for link in walk.untimed:
        if (link.source, link.target) not in walk.followed:
            said = (
                f"no run shows whether {label(scene, link.target)} has read {label(scene, link.source)} since"
            )
            yield _of_link("unknown_read", said, link)
    yield from of_links(scene, walk.followed.values())
    if walk.is_cut or is_cut:
        yield Gap("limit", f"the walk stopped at {MAX_NODES:,} datasets or {MAX_LINKS:,} edges")


def of_links(scene: Scene, between: Iterable[Sequence[Link]]) -> Iterator[Gap]:
    for link in map(strongest, between):
        if not link.is_sure:
            how = "is still running" if link.run and link.run.state == "RUNNING" else "failed"
            said = f"the run {how}, and has not said that it wrote {label(scene, link.target)}"
            yield _of_link("unknown_outcome", said, link)
        elif link.basis == Basis.ASSUMED:
            source, target = label(scene, link.source), label(scene, link.target)
            said = f"it read {source} and wrote {target}, and does not say that the one fed the other"
            yield _of_link("assumed", said, link)


def of_replaced(scene: Scene, walk: Walk, last: Mapping[int, Sequence[Use]]) -> Iterator[Gap]:
    """Edges that the present data did not come by. They stand, as nothing says that they will not recur."""
    telling = {node: use for node, (use, *_) in last.items() if use.previous or (use.rows and use.replaces)}
    for (source, target), links in walk.followed.items() if telling else ():
        if (use := telling.get(target)) is None or source == target:
            continue
        if use.previous and scene.nodes.of(use.previous) == source:
            said = f"{label(scene, target)} was renamed from {label(scene, source)}, now another table's name"
            yield _of_link("replaced", said, strongest(links))
        elif use.replaces and all(_is_before(link.run, use.run) for link in links):
            said = f"{use.run.job} has since replaced {label(scene, target)}, not from {label(scene, source)}"
            yield _of_link("replaced", said, strongest(links))


def _is_before(run: Attempt | None, later: Attempt) -> bool:
    return run is not None and run.job != later.job and run.time < later.started


def of_store(scene: Scene, node: int, earliest: float | None) -> Iterator[Gap]:
    """`earliest` is how far back the question reaches."""
    records = scene.records
    if earliest is not None and earliest < (pruned := recall(records.db, PRUNED) or float("-inf")):
        yield Gap("pruned", f"events from before {time_text(pruned)} were pruned, but for those still needed")
    if records.is_past and (first := records.first_seen(scene.nodes.names(node))) and first > records.at:
        yield Gap(
            "not_yet_seen", f"no run had ended with {label(scene, node)} before {time_text(first)}", node
        )
    yield from (Gap("declaration", f"lineage.toml: {each}") for each in scene.nodes.declared.problems)


def listed(scene: Scene, gaps: Iterable[Gap], depths: Mapping[int, int]) -> list[Json]:
    """Those about no dataset, then sources that are not heard, then the nearest."""
    unheard = {each.value for each in (*_TROUBLED, *_HIDING)}
    ordered = sorted(
        set(gaps),
        key=lambda gap: (
            (gap.node is not None, gap.kind not in unheard, abs(depths.get(gap.node or 0, 0))),
            (gap.message, gap.kind, gap.node or 0, gap.source or ""),
        ),
    )
    if len(ordered) > MAX_GAPS:
        ordered[MAX_GAPS:] = [Gap("limit", f"{len(ordered) - MAX_GAPS:,} more gaps are not listed")]
    return [
        {"kind": kind, "message": message, "dataset": node and ref(scene, node), "source": source}
        for kind, message, node, source in ordered
    ]


def _of_link(kind: str, said: str, link: Link) -> Gap:
    return Gap(
        kind,
        f"{link.run.job if link.run else 'lineage.toml'}: {said}",
        link.target,
        link.run and link.run.source,
    )
