"""The question `check`: which datasets the rules are about, and what they find."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from lineage_emitters.answers.checks import drifting
from lineage_emitters.answers.checks.downstream import affected_by
from lineage_emitters.answers.checks.findings import Finding, Targets
from lineage_emitters.answers.checks.receiving import never_receives
from lineage_emitters.answers.checks.timeliness import timeliness
from lineage_emitters.answers.checks.troubles import Troubles, upstream_healthy
from lineage_emitters.answers.describing import nodes_of, time_text
from lineage_emitters.answers.query import Query, Unanswerable
from lineage_emitters.answers.scene import Scene
from lineage_emitters.answers.selecting import Tags, asked_pattern, nearest, selected
from lineage_emitters.config.patterns import Pattern
from lineage_emitters.config.rules import CHECKS, Rule
from lineage_emitters.config.values import did_you_mean
from lineage_emitters.events.wire import Json
from lineage_emitters.store.index import measures

PARAMETERS = ("dataset", "rule", "at", "affected")
MAX_AFFECTED = 100  # Violations that get a walk downstream each.
MAX_HINTS = 10  # A search for the nearest name reads them all.
MAX_PAIRS = 1_000_000  # Of a rule and a dataset.

_DRIFTS = {
    "rows": drifting.rows,
    "nulls": drifting.nulls,
    "duration": drifting.duration,
    "schema": drifting.schema,
}


class Asked(NamedTuple):
    """One name or pattern of a question."""

    text: str
    nodes: set[int]
    is_wild: bool


def check(scene: Scene, query: Query) -> Json:
    if not scene.setting.declarations.rules:
        raise Unanswerable("there is nothing to check: lineage.toml has no [[rules]]")
    keys = ",".join(query.all("rule")).lower().replace(",", " ").split() or CHECKS
    for key in set(keys) - set(CHECKS):
        raise Unanswerable(f"there is no rule {key[:100]!r}{did_you_mean(key, CHECKS)}", CHECKS)
    asked, texts = list[Asked](), query.all("dataset")
    unknown = list[Json]()
    for text in texts:
        try:
            asked.append(_meant(scene, text))
        except Unanswerable as error:  # One wrong name must not hide what the others violate.
            if len(texts) == 1:
                raise
            near = ", ".join(error.candidates[:3])
            unknown.append({"message": f"{error}" + f". Did you mean: {near}" * bool(near), "bears": True})
    checking = Checking(scene, keys, asked if texts else None)
    findings = checking.findings(scene.records.at if scene.records.is_past else query.now.timestamp())
    violations, undecided = ([it for it in findings if it.is_decided is each] for each in (True, False))
    listed = described(scene, violations)
    for finding, shown in zip(
        violations[: query.count("affected", 0, MAX_AFFECTED, 0)], listed, strict=False
    ):
        shown["affected"] = affected_by(scene, [finding.node], finding.columns)
    return {
        "at": time_text(scene.records.at) if scene.records.is_past else None,
        "rules": checking.rule_count,
        "datasets": len(checking.nodes),
        "violations": listed,
        "undecided": described(scene, undecided),
        "errors": unknown + checking.errors,
    }


class Checking:
    """`asked` says which nodes to check. None: all."""

    def __init__(self, scene: Scene, keys: Collection[str], asked: Sequence[Asked] | None) -> None:
        self.errors: list[Json] = []
        self._scene, self._is_cut = scene, False
        self._unmatched, self._unsure_tags = list[tuple[Rule, Pattern]](), set[str]()
        self._asked = None if asked is None else {node for each in asked for node in each.nodes}
        self._targets: dict[str, dict[int, list[Rule]]] = {key: {} for key in CHECKS}
        rules = scene.setting.declarations.rules
        pairs, left = list[tuple[Rule, set[int]]](), MAX_PAIRS
        for number, rule in enumerate(rules, 1):
            if (left := left - len(nodes := self._nodes_of(number, rule))) < 0:
                said = f"the rules match over {MAX_PAIRS:,} datasets, added up"
                self._error(f"{said}, so none from [[rules]] {number} on is checked", bears=True)
                self._is_cut = True
                break
            pairs.append((rule, nodes))
        matched = scene.names({node for _, nodes in pairs for node in nodes})
        dropped = {scene.nodes.of(name) for name in measures.dropped(scene.records, matched)}
        dropped = {node for node, uses in scene.recent(dropped, 1).items() if uses[0].operation == "DROP"}
        named = {node for each in asked or () if not each.is_wild for node in each.nodes}
        self.rule_count = 0
        for rule, nodes in pairs:
            # A pattern also matches the scratch tables of past runs. A table that is named is expected.
            if gone := (nodes & dropped) - named:
                gone = gone.difference(*(selected(scene, each) for each in rule.datasets if not each.is_wild))
            wanted = [key for key in keys if getattr(rule, key)]
            self.rule_count += bool(wanted and nodes)
            for key in wanted:
                for node in nodes - (dropped if key == "never_receives" else gone):
                    self._targets[key].setdefault(node, []).append(rule)
        self.nodes = {node for targets in self._targets.values() for node in targets}
        self._name_the_unchecked(keys, asked, dropped)

    def findings(self, now: float) -> list[Finding]:
        """By dataset, and then by kind of rule. Two rules that find the same give one."""
        scene, targets, troubles = self._scene, self._targets, Troubles(self._scene, now)
        found = [
            *never_receives(scene, targets["never_receives"], self._tags()),
            *timeliness(troubles, targets["fresh_within"], targets["ready_by"]),
            *upstream_healthy(troubles, targets["upstream_healthy"]),
            *(each for key, judge in _DRIFTS.items() for each in judge(scene, targets[key])),
        ]
        ordered = {
            (scene.nodes.entry(it.node).address, CHECKS.index(it.key), it.message): it for it in found[::-1]
        }
        return [ordered[key] for key in sorted(ordered)]

    def may_hide(self, key: str, dataset: str, about: str | None) -> bool:
        """After `findings`: whether one of the errors may be why it lacks such a violation."""
        return (
            (self._is_cut and key in CHECKS)
            or (key == "never_receives" and about in self._unsure_tags)
            or any(getattr(rule, key, None) and it.resembles(dataset) for rule, it in self._unmatched)
        )

    def _name_the_unchecked(
        self, keys: Collection[str], asked: Sequence[Asked] | None, dropped: set[int]
    ) -> None:
        """To have checked nothing is not to have found nothing."""
        rule = "rule" if set(keys) == set(CHECKS) else f"rule with {' or '.join(keys)}"
        for each in (each for each in asked or () if self.nodes.isdisjoint(each.nodes)):
            name = each.text if each.is_wild else self._scene.nodes.entry(min(each.nodes)).dataset.name
            is_gone = each.nodes <= dropped
            self._error(f"{name} has been dropped" if is_gone else f"no {rule} is about {name}", bears=True)
        if asked is None and self._scene.setting.declarations.rules and not (self.nodes or self.errors):
            self._error(f"no {rule} is about a dataset that exists", bears=True)

    def _nodes_of(self, number: int, rule: Rule) -> set[int]:
        found = set[int]()
        for pattern in rule.datasets:
            found |= (nodes := selected(self._scene, pattern))
            if not nodes:
                self._unmatched.append((rule, pattern))
                names = (self._scene.nodes.entry(node).dataset.name for node in self._asked or ())
                near = any(map(pattern.resembles, names))
                said = f"[[rules]] {number} has the dataset {pattern.text!r}, which matches nothing"
                self._error(said + nearest(self._scene, pattern.text) * (len(self.errors) < MAX_HINTS), near)
        return found if self._asked is None else found.intersection(self._asked)

    def _tags(self) -> Tags:
        tags, rules = Tags(self._scene), self._scene.setting.declarations.rules
        needed = _tags_in(self._targets["never_receives"])
        for tagged in tags.unmatched:
            self._error(tags.why_unmatched(tagged, hints=len(self.errors) < MAX_HINTS), tagged.tag in needed)
        named = {tag for rule in rules for tag in rule.never_receives} - {it.tag for it in tags.unmatched}
        for tag in sorted(each for each in named if not tags.places(each)):
            self._error(f"never_receives: {tags.why_unknown(tag)}", tag in needed)
            self._unsure_tags.add(tag)
        self._unsure_tags.update(each.tag for each in tags.unmatched)
        return tags

    def _error(self, message: str, bears: bool) -> None:
        self.errors.append({"message": message, "bears": bears or self._asked is None})


def described(scene: Scene, findings: Sequence[Finding]) -> list[Json]:
    nodes = nodes_of(scene, {each.node for each in findings})

    def address(node: int) -> str:
        return scene.nodes.entry(node).address

    return [
        {
            "rule": each.key,
            "dataset": nodes[each.node]["name"],
            "message": each.message,
            **{key: nodes[each.node][key] for key in ("namespace", "address", "label")},
            "owners": [each.rule.owner] if each.rule.owner else nodes[each.node]["owners"],
            "about": each.about,
            "columns": each.columns,
            "path": [{"address": address(node), "column": column} for node, column in each.path],
            "causes": [
                {"kind": it.kind, "name": it.subject, "address": address(it.node), "run": it.run}
                for it in each.causes
            ],
            "over": each.is_over,
        }
        for each in findings
    ]


def _meant(scene: Scene, text: str) -> Asked:
    pattern = asked_pattern(text)
    if pattern.is_wild and (nodes := selected(scene, pattern)):
        return Asked(pattern.text, nodes, is_wild=True)
    return Asked(pattern.text, {scene.dataset(text)}, is_wild=False)


def _tags_in(targets: Targets) -> set[str]:
    return {tag for rules in targets.values() for rule in rules for tag in rule.never_receives}
