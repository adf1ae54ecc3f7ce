"""Column lineage of MERGE, UPDATE and DELETE: what they assign, and not what they copy unchanged."""

from __future__ import annotations

from lineage_emitters import flow
from lineage_emitters.flow import NOTHING, Flow
from lineage_emitters.model import DatasetId
from lineage_emitters.model import Transformation as Kind
from lineage_emitters_spark.columns import Resolver
from lineage_emitters_spark.plans import Node, Plan

Assigned = tuple[dict[str, Flow], Flow]  # By column, and the keys.

_CLAUSES = ("matchedClauses", "notMatchedClauses", "notMatchedBySourceClauses")
_OF_CLASS = {"MergeIntoCommand": "merge", "InsertOnlyMerge": "merge", "UpdateCommand": "update"}


def operation(command: Node) -> str | None:
    """`merge`, `update` or `delete`; None for any other command."""
    if command["class"] in ("DeleteCommand", "DeleteFromTable"):
        return "delete"
    return _OF_CLASS.get(command["class"]) or command.get("operation", "").lower() or None


def assigned(command: Node, resolver: Resolver, dataset: DatasetId) -> Assigned:
    columns, keys = _rewritten(command, resolver) if "query" in command else _stated(command, resolver)
    if operation(command) == "delete":
        return {}, keys
    changed = {}
    for name, sources in columns.items():
        copied = {each for each in sources if each[:3] == (dataset, name, Kind.IDENTITY)}
        if sources - copied or not copied:
            changed[name] = sources - copied
    return changed, keys


def _rewritten(command: Node, resolver: Resolver) -> Assigned:
    """Spark has turned the statement into a query for the table's new rows."""
    if command["class"] == "ReplaceData" and operation(command) == "update":
        _mark_copying(resolver.plan, resolver.plan.node(command["query"]))
    result = resolver.result(command["query"])
    return {
        name: each for (name, _), each in zip(command["columns"], result.flows, strict=False)
    }, result.keys


def _mark_copying(plan: Plan, node: Node) -> None:
    """Each column of the top projections is `IF(condition, new value, old value)`."""
    while node["class"] == "Project":
        for alias in (plan.node(each) for each in node["projectList"] if isinstance(each, dict)):
            child = alias.get("children", [None])[0]
            if isinstance(child, dict) and plan.node(child)["class"] == "If":
                plan.node(child)["carries"] = True
        node = plan.node(node["children"][0])


def _stated(command: Node, resolver: Resolver) -> Assigned:
    """Delta keeps the statement's own clauses."""
    plan = resolver.plan
    tracer = resolver.tracer(resolver.result(command[key]) for key in ("source", "changes") if key in command)
    tracer.select_by([command.get("condition")], Kind.JOIN if "source" in command else Kind.FILTER)
    columns: dict[str, Flow] = {}
    if "updateExpressions" in command:
        names = [name for name, _ in table_columns(command, plan) or ()]
        columns = dict(zip(names, map(tracer.trace, command["updateExpressions"]), strict=False))
    for clause in (plan.node(each) for field in _CLAUSES for each in command.get(field, ())):
        tracer.select_by([clause.get("condition")], Kind.FILTER)
        for link in clause.get("actions", ()):
            name = plan.node(link).get("targetColNameParts", [""])[0]
            columns[name] = flow.merge([columns.get(name, NOTHING), tracer.trace(link)])
    return columns, frozenset(tracer.keys)


def table_columns(command: Node, plan: Plan) -> list[list[str]] | None:
    """Those of the table that is changed in place."""
    node = plan.node(command["changes"]) if "changes" in command else {}
    while node.get("children"):
        node = plan.node(node["children"][0])
    return node.get("columns")
