"""Tests and freshness checks, as assertions on the datasets that they test."""

from __future__ import annotations

import re
from collections.abc import Collection

import attrs

from dbt_lineage_emitters.about import MAX_VALUE, Spelling
from dbt_lineage_emitters.adapters import count
from dbt_lineage_emitters.manifest import Manifest, Node, get, text, texts
from dbt_lineage_emitters.results import TESTED, Result
from lineage_emitters.events import quality
from lineage_emitters.events.wire import clipped
from lineage_emitters.model import DatasetId, Lineage, Read

KINDS = ("test", "unit_test", "source")

_SECONDS = {"minute": 60, "hour": 3600, "day": 86_400}
_SOURCE = re.compile(r"""source\(\s*['"](.+?)['"]\s*,\s*['"](.+?)['"]\s*\)""")


def tested(node: Node, manifest: Manifest) -> list[Node]:
    """Not the other side of a `relationships` test. A singular test is about all that it refers to."""
    if node.kind != "test":
        return [node] if node.kind == "source" else []
    attached = node.text("attached_node")
    parents = [attached] if attached else texts(get(node.raw, "depends_on", "nodes"))
    found = [each for each in map(manifest.node, parents) if each and each.relation and not each.is_ephemeral]
    if not attached and (source := _SOURCE.search(node.text("test_metadata", "kwargs", "model") or "")):
        return [each for each in found if (each.text("source_name"), each.name) == source.groups()]
    return found


def asserted(lineage: Lineage, node: Node, result: Result, datasets: Collection[DatasetId]) -> Lineage:
    """A test that could not run has found out nothing, so it makes no assertion."""
    assertion = _of_freshness(node, result) if node.kind == "source" else _of_test(node, result)
    if assertion is None:
        return lineage

    def on(read: Read) -> Read:
        column = assertion.column and Spelling(read.schema).of(assertion.column)
        facets = quality.of_input(attrs.evolve(assertion, column=column), result.loaded_at)
        return attrs.evolve(read, input_facets=facets)

    reads = tuple(on(read) if read.dataset in datasets else read for read in lineage.reads)
    return attrs.evolve(lineage, reads=reads, run_facets={**lineage.run_facets, **quality.of_run(assertion)})


def _of_test(node: Node, result: Result) -> quality.Assertion | None:
    if result.status not in TESTED:
        return None
    limits = {(node.setting(key) or "!=0").replace(" ", "") for key in ("warn_if", "error_if")}
    allows_none = limits <= {"!=0", ">0", "<>0"}
    # dbt says 0 of any test that passes, also of one that passes with failing rows under its threshold.
    is_counted = node.kind == "test" and (result.status != "pass" or allows_none)
    failures = (0 if result.status == "pass" else result.failures) if is_counted else None
    configured = (node.setting("severity") or "error").lower()
    description = node.text("description")
    return quality.Assertion(
        name=node.name,
        kind=node.text("test_metadata", "name") or ("custom_sql" if node.kind == "test" else node.kind),
        success=result.status == "pass",
        severity={"warn": "warn", "fail": "error"}.get(result.status, configured),
        column=node.text("column_name") or node.text("test_metadata", "kwargs", "column_name"),
        description=description and clipped(description, MAX_VALUE),
        expected="0" if is_counted and allows_none else None,
        actual=None if failures is None else str(failures),
    )


def _of_freshness(node: Node, result: Result) -> quality.Assertion | None:
    if result.status not in ("pass", "warn", "error"):
        return None
    limits = {level: _limit(get(node.raw, "freshness", f"{level}_after")) for level in ("warn", "error")}
    severity = result.status if result.status != "pass" else "warn" if limits["error"] is None else "error"
    return quality.Assertion(
        name=f"freshness of {node.text('source_name')}.{node.name}",
        kind="freshness",
        success=result.status == "pass",
        severity=severity,
        column=node.text("loaded_at_field"),
        description="The age of the newest row, in seconds",
        expected=None if limits[severity] is None else str(limits[severity]),
        actual=None if result.age is None else str(round(result.age)),
    )


def _limit(threshold: object) -> int | None:
    amount, unit = count(get(threshold, "count")), _SECONDS.get(text(threshold, "period") or "")
    return None if amount is None or unit is None else amount * unit
