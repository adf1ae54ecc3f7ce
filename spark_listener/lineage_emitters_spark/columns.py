"""Column lineage from an analyzed plan, node by node from the leaves up.

Ids are looked up per node, not in one table for the plan: a union gives its first child's ids to values
that come from all of its children.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from lineage_emitters import flow
from lineage_emitters.flow import NOTHING, Flow
from lineage_emitters.model import Transformation as Kind
from lineage_emitters_spark.expressions import Columns, Tracer
from lineage_emitters_spark.plans import TOO_LARGE, Link, Node, Plan, Result

# Nodes that pass their children's columns on, define new ones only with aliases, and have these keys.
_KEYS: dict[str, dict[str, Kind]] = {
    "Filter": {"condition": Kind.FILTER},
    "Join": {"condition": Kind.JOIN},
    "AsOfJoin": {"condition": Kind.JOIN, "asOfCondition": Kind.JOIN},
    "Aggregate": {"groupingExpressions": Kind.GROUP_BY},
    "Deduplicate": {"keys": Kind.GROUP_BY},
    "DeduplicateWithinWatermark": {"keys": Kind.GROUP_BY},
    "Distinct": {"output": Kind.GROUP_BY},
    "Sort": {"order": Kind.SORT},
    "TypedFilter": {},
}
_WITHOUT_KEYS = re.compile(
    "Project|Window|SubqueryAlias|View|GlobalLimit|LocalLimit|LimitAll|Offset|Tail|Sample|ResolvedHint"
    "|CollectMetrics|Repartition|RepartitionByExpression|RebalancePartitions|CTERelationDef|EventTimeWatermark"
    "|UpdateEventTimeWatermarkColumn|PipeOperator|SQLTableFunction|NoStatsUnaryNode"
)
_LISTS = ("projectList", "aggregateExpressions", "windowExpressions")
_INSTRUCTIONS = ("matchedInstructions", "notMatchedInstructions", "notMatchedBySourceInstructions")
_TYPED_FILTER = flow.unknown("a function of the program filters the rows, and what it looks at is not known")


class Resolver:
    def __init__(self, plan: Plan, read: Callable[[Node], Result]) -> None:
        self.plan = plan
        self._read = read
        self._ctes = {
            node["id"]: {"node": index}
            for index, node in enumerate(plan.nodes)
            if node["class"] == "CTERelationDef"
        }
        self._loops: dict[int, Result] = {}
        self._known: dict[int, Result] = {}

    def result(self, top: Link, outer: Columns | None = None) -> Result:
        for link in self.plan.bottom_up(top, self._known):
            node = self.plan.node(link)
            # What a node finds if it comes upon itself while it is being resolved.
            self._known[link["node"]] = _untraced(node, "a recursive query is not traced")
            self._known[link["node"]] = self._resolve(node, outer or {})
        return self._known[top["node"]]

    def tracer(self, inputs: Iterable[Result], outer: Columns | None = None) -> Tracer:
        """For expressions over the columns of these."""
        tracer = Tracer(self.plan, columns := dict(outer or {}), self.result)
        for each in inputs:
            columns.update(zip(each.ids, each.flows, strict=True))
            tracer.keys |= each.keys
        return tracer

    def _resolve(self, node: Node, outer: Columns) -> Result:
        kind = node["class"]
        if kind == "TooLarge":
            return Result([], [], flow.unknown(TOO_LARGE))
        if kind == "WithCTE":
            return self.result(node["plan"], outer)
        if kind == "CTERelationRef" and node["cteId"] in self._ctes:
            return _by_position(node, [self.result(self._ctes[node["cteId"]], outer)])
        if kind == "UnionLoop":
            return self._loop(node, outer)
        if kind == "UnionLoopRef" and node["loopId"] in self._loops:
            return _by_position(node, [self._loops[node["loopId"]]])
        if not node["children"]:
            return self._read(node)
        children = [self.result(child, outer) for child in node["children"]]
        if kind in ("Union", "Intersect", "Except"):
            return _set_operation(node, children)
        return self._over(node, children, self.tracer(children, outer))

    def _over(self, node: Node, children: list[Result], tracer: Tracer) -> Result:
        if (defined := self._define(node, tracer)) is None:
            return _untraced(
                node, f"what {node['class']} does to columns is not traced", frozenset(tracer.keys)
            )
        ids = node.get("output", children[0].ids)
        if "projectList" in node:
            ids = [
                each if isinstance(each, int) else self.plan.node(each).get("id", -1)
                for each in node["projectList"]
            ]
        return Result(
            ids,
            [defined[key] if key in defined else tracer.trace(key) for key in ids],
            frozenset(tracer.keys),
        )

    def _define(self, node: Node, tracer: Tracer) -> Columns | None:
        """The columns that a node makes. None for a node that we do not know."""
        kind = node["class"]
        if kind == "Generate":
            return self._generated(node, tracer)
        if kind == "Expand":
            return _from_rows(node, node["projections"], tracer)
        if kind == "MergeRows":
            instructions = [self.plan.node(each) for field in _INSTRUCTIONS for each in node[field]]
            tracer.select_by((each.get("condition") for each in instructions), Kind.FILTER)
            return _from_rows(node, [row for each in instructions for row in each["outputs"]], tracer)
        if kind == "LateralJoin":
            right = tracer.subquery(self.plan.node(node["right"]))
            made = dict(zip(right.ids, right.flows, strict=True))
            tracer.columns = {**tracer.columns, **made}
            tracer.select_by([node.get("condition")], Kind.JOIN)
            return made
        if kind not in _KEYS and not _WITHOUT_KEYS.fullmatch(kind):
            return None
        for field, use in _KEYS.get(kind, {}).items():
            keys = node.get(field)
            tracer.select_by(keys if isinstance(keys, list) else [keys], use)
        tracer.keys |= _TYPED_FILTER if kind == "TypedFilter" else NOTHING
        aliases = [each for field in _LISTS for each in node.get(field, ()) if isinstance(each, dict)]
        return {self.plan.node(each).get("id", -1): tracer.trace(each) for each in aliases}

    def _generated(self, node: Node, tracer: Tracer) -> Columns:
        generator, outputs = self.plan.node(node["generator"]), node["generatorOutput"]
        values, kind = tracer.trace(node["generator"]), generator["class"]
        tracer.keys |= flow.through(values, Kind.JOIN)  # Its length decides the rows.
        if kind == "Stack":  # After the number of rows come their cells, row by row.
            cells = [
                flow.through(tracer.trace(each), Kind.TRANSFORMATION) for each in generator["children"][1:]
            ]
            return {key: flow.merge(cells[at :: len(outputs)]) for at, key in enumerate(outputs)}
        if kind not in ("Explode", "PosExplode", "Inline"):
            return dict.fromkeys(outputs, flow.member(values) if len(outputs) > 1 else values)
        position = [flow.through(values, Kind.TRANSFORMATION, blurs=True)] * (kind == "PosExplode")
        count = len(outputs) - len(position)
        parts = flow.spread(values, count) if count > 1 or kind == "Inline" else [values]
        return dict(zip(outputs, position + parts, strict=True))

    def _loop(self, node: Node, outer: Columns) -> Result:
        """Go round until another round brings no new source."""
        anchor, recursion = node["children"]
        found = _by_position(node, [self.result(anchor, outer)])
        while True:
            self._loops[node["id"]], settled = found, dict(self._known)
            wider = _by_position(node, [found, self.result(recursion, outer)])
            if wider == found:
                return found
            found = wider
            self._known.clear()
            self._known.update(settled)


def _from_rows(node: Node, rows: list[list[Link]], tracer: Tracer) -> Columns:
    """Each row of the result is made by one of these lists of expressions."""
    cells = zip(*rows, strict=True)
    return {
        key: flow.merge(map(tracer.trace, each)) for key, each in zip(node["output"], cells, strict=False)
    }


def _untraced(node: Node, reason: str, keys: Flow = NOTHING) -> Result:
    ids = node.get("output", [])
    return Result(ids, [flow.unknown(reason)] * len(ids), keys)


def _by_position(node: Node, inputs: list[Result]) -> Result:
    if any(len(each.flows) != len(node["output"]) for each in inputs):
        return _untraced(node, f"the inputs of {node['class']} are not traced")
    flows = [flow.merge(column) for column in zip(*(each.flows for each in inputs), strict=True)]
    return Result(node["output"], flows, flow.merge(each.keys for each in inputs))


def _set_operation(node: Node, children: list[Result]) -> Result:
    result = _by_position(node, children[:1] if node["class"] == "Except" else children)
    if node["class"] == "Union":
        return result
    compared = flow.merge(each for child in children for each in child.flows)
    return result._replace(
        keys=flow.merge(child.keys for child in children) | flow.through(compared, Kind.FILTER)
    )
