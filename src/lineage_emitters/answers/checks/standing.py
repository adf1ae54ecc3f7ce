"""All that is wrong now, for the collector's alerts, metrics and page."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from lineage_emitters.answers.checks.checking import Checking, described
from lineage_emitters.answers.checks.findings import Finding
from lineage_emitters.answers.checks.troubles import about_test, failed_tests
from lineage_emitters.answers.describing import time_text
from lineage_emitters.answers.scene import Scene
from lineage_emitters.config.rules import CHECKS, Rule
from lineage_emitters.events.wire import Json
from lineage_emitters.health.violation_alerts import FAILED_TEST

_NO_RULE = Rule(datasets=())


class Standing(NamedTuple):
    report: Json
    nodes: dict[str, int]  # By address.
    may_hide: Callable[[str, str, str | None], bool]  # As `Checking.may_hide`.


def standing(scene: Scene, now: float) -> Standing:
    """Unlike `check`, it takes a file with no rules, and adds the data tests that fail."""
    checking = Checking(scene, CHECKS, None)
    findings = checking.findings(now) if scene.setting.declarations.rules else []
    tested = scene.records.db.execute("SELECT DISTINCT name FROM d_tests WHERE has_failed")
    tests = [
        Finding(
            FAILED_TEST,
            node,
            _NO_RULE,
            about_test(scene, node, test),
            about=test.test,
            columns=[test.column] if test.column else [],
        )
        for node, test in failed_tests(scene, {scene.nodes.of(name) for (name,) in tested}, now)
        if not test.is_warning
    ]
    report = {
        "time": time_text(now),
        "rules": len(scene.setting.declarations.rules),
        "datasets": len(checking.nodes),
        "violations": described(scene, [each for each in findings if each.is_decided]),
        "undecided": described(scene, [each for each in findings if not each.is_decided]),
        "failed_tests": described(scene, tests),
        "errors": [each["message"] for each in checking.errors],
    }
    nodes = {scene.nodes.entry(each.node).address: each.node for each in (*findings, *tests)}
    return Standing(report, nodes, checking.may_hide)
