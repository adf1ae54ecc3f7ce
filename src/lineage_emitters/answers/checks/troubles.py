"""What has gone wrong at and above some datasets, and `upstream_healthy`."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from lineage_emitters.answers.accounts import of_later_runs
from lineage_emitters.answers.checks.findings import Finding, Targets, when
from lineage_emitters.answers.describing import label
from lineage_emitters.answers.gaps import Verdicts
from lineage_emitters.answers.scene import Scene
from lineage_emitters.graph.changes import WINDOW
from lineage_emitters.graph.model import FAILED, Attempt, Use
from lineage_emitters.graph.upstream import MAX_CAUSES, Cause, inherited
from lineage_emitters.health.verdicts import Kind, Verdict
from lineage_emitters.store.index.records import Failing

KEY = "upstream_healthy"
WARNING, UNHEARD = "warning", "unheard"
# A test that was deleted never passes again. So a failure lapses when it is this old,
LAPSES_AFTER = 30 * 86_400.0
LAPSES_AFTER_A_WRITE = 2 * 86_400.0  # or this old, and about data that has been written anew.

_HIDING = (Kind.LOSSY, Kind.LAGGING, Kind.STUCK)


class Troubles:
    """It reads each node once, however many checks ask."""

    def __init__(self, scene: Scene, now: float) -> None:
        self.scene, self.now = scene, now
        self.sources: dict[int, set[int]] = {}
        self.writes: dict[int, list[Use]] = {}
        self.causes: dict[int, list[Cause]] = {}

    def look_above(self, nodes: Collection[int]) -> None:
        new, frontier = list[int](), set(nodes) - self.sources.keys()
        while frontier:
            links = self.scene.links.links(frontier, up=True)
            self.sources.update((node, {link.source for link in links[node]} - {node}) for node in frontier)
            new += frontier
            frontier = {source for node in frontier for source in self.sources[node]} - self.sources.keys()
        writes = _last_writes(self.scene, new)
        self.writes |= writes
        for cause in (*self._of_runs(new, writes), *self._of_tests(new, writes), *self._of_sources(new)):
            self.causes.setdefault(cause.node, []).append(cause)

    def of_kinds(self, but: Collection[str]) -> dict[int, list[Cause]]:
        kept = {node: [each for each in own if each.kind not in but] for node, own in self.causes.items()}
        return {node: own for node, own in kept.items() if own}

    def writers(self, node: int) -> list[Attempt]:
        """The run that last wrote it first."""
        links = self.scene.links.links([node], up=True)[node]
        runs = [*(use.run for use in self.writes.get(node, ())), *(link.run for link in links if link.run)]
        return list({run.id: run for run in runs}.values())

    def _of_runs(self, nodes: Collection[int], writes: Mapping[int, Sequence[Use]]) -> Iterator[Cause]:
        for node, (use, *_) in writes.items():
            if use.run.state in FAILED:
                said = (
                    f"{_ended(use.run)}, after a partial write to {label(self.scene, node)}{_error(use.run)}"
                )
                yield Cause("partial_write", use.run.job, said, node, use.run.id)
        for node, change in of_later_runs(self.scene, nodes, writes):
            if change.run and change.kind in ("failed_run", "partial_write"):
                what = "did not write" if change.kind == "failed_run" else "may have left a partial write in"
                said = f"{_ended(change.run)}, and {what} {label(self.scene, node)}{_error(change.run)}"
                yield Cause(change.kind, change.run.job, said, node, change.run.id)

    def _of_tests(self, nodes: Collection[int], writes: Mapping[int, Sequence[Use]]) -> Iterator[Cause]:
        for node, test in failed_tests(self.scene, nodes, self.now, writes):
            kind = WARNING if test.is_warning else "failed_test"
            yield Cause(kind, test.test, about_test(self.scene, node, test), node, test.run)

    def _of_sources(self, nodes: Collection[int]) -> Iterator[Cause]:
        scene = self.scene
        judged = scene.setting.judge(None)
        if not any(self._is_silent(each) or self._hidden(each) for each in judged):
            return
        runs = [(node, run) for node in nodes for run in self.writers(node)]
        verdicts = Verdicts(scene, [run for _, run in runs], judged)
        for node, run in runs:
            for verdict in verdicts.of(run):
                name = verdict.source.name
                if said := self._is_silent(verdict):
                    yield Cause("silent_source", name, said, node)
                elif said := self._hidden(verdict):
                    yield Cause(UNHEARD, name, said, node)

    def _is_silent(self, verdict: Verdict) -> str | None:
        name = verdict.source.name
        if verdict.state.is_failing and (verdict.due is None or verdict.due.timestamp() <= self.now):
            state = verdict.state.value.replace("_", " ")
            return f"the source {name} is {state} ({verdict.summary.rstrip('.')})"
        return self._finding(verdict, (Kind.UNREPORTED_RUNS,), "is silent")

    def _hidden(self, verdict: Verdict) -> str | None:
        return self._finding(verdict, _HIDING, "is not heard in full")

    def _finding(self, verdict: Verdict, kinds: Collection[Kind], how: str) -> str | None:
        found = (
            each for each in verdict.findings if each.kind in kinds and each.since.timestamp() <= self.now
        )
        return next(
            (f"the source {verdict.source.name} {how} ({it.message.rstrip('.')})" for it in found), None
        )


def upstream_healthy(troubles: Troubles, targets: Targets) -> Iterator[Finding]:
    troubles.look_above(targets)
    ignored = {"errors": (WARNING, UNHEARD), "strict": (UNHEARD,)}
    levels = {rule.upstream_healthy or "" for rules in targets.values() for rule in rules}
    wrong = {level: inherited(troubles.sources, troubles.of_kinds(ignored[level])) for level in levels}
    unheard = inherited(troubles.sources, troubles.of_kinds([WARNING]))
    for node, rules in targets.items():
        for rule in rules:
            if causes := wrong[rule.upstream_healthy or ""].get(node):
                yield Finding(KEY, node, rule, listed(causes), causes=causes)
            elif causes := unheard.get(node):
                yield Finding(KEY, node, rule, listed(causes), is_decided=False, causes=causes)


def listed(causes: Sequence[Cause]) -> str:
    return "; ".join(cause.message for cause in causes[: MAX_CAUSES - 1]) + "; and more" * (
        len(causes) >= MAX_CAUSES
    )


def failed_tests(
    scene: Scene, nodes: Collection[int], now: float, writes: Mapping[int, Sequence[Use]] | None = None
) -> Iterator[tuple[int, Failing]]:
    """Those whose last result is a failure that has not lapsed."""
    failing = [(scene.nodes.of(each.name), each) for each in scene.records.failing(scene.names(nodes))]
    writes = _last_writes(scene, {node for node, _ in failing}) if writes is None else writes
    for node, test in sorted(failing, key=lambda each: (each[1].test, each[1].column or "", each[1].run)):
        later = [use for use in writes.get(node, ())[:1] if use.run.time > test.time]
        is_dropped = any(use.operation == "DROP" for use in later)
        if not is_dropped and now - test.time < (LAPSES_AFTER_A_WRITE if later else LAPSES_AFTER):
            yield node, test


def about_test(scene: Scene, node: int, test: Failing) -> str:
    place = ".".join(filter(None, (label(scene, node), test.column)))
    said = f"the test {test.test} {'warned' if test.is_warning else 'failed'} on {place} at {when(test.time)}"
    return said + f" (it found {test.actual})" * bool(test.actual)


def _last_writes(scene: Scene, nodes: Collection[int]) -> dict[int, list[Use]]:
    """Each node's last. A migration is passed over: it mends no rows."""

    def is_migration(use: Use) -> bool:
        return use.operation == "ALTER" and use.rows is None and use.run.state not in FAILED

    writes = scene.recent(nodes, 1)
    altered = [node for node, uses in writes.items() if is_migration(uses[0])]
    for node, uses in scene.recent(altered, WINDOW).items():
        writes[node] = [next((use for use in uses if not is_migration(use)), uses[0])]
    return writes


def _ended(run: Attempt) -> str:
    return f"{run.job} {'failed' if run.state == 'FAIL' else 'was stopped'} at {when(run.time)}"


def _error(run: Attempt) -> str:
    return f" ({run.error.strip().partition(chr(10))[0][:200]})" if run.error else ""
