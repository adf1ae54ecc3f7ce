"""Where the value of an expression comes from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from lineage_emitters import flow
from lineage_emitters.flow import NOTHING, Flow, Origin
from lineage_emitters.model import Transformation as Kind
from lineage_emitters_spark.plans import TOO_LARGE, Link, Node, Plan, Reference, Result

Columns = Mapping[int, Flow]  # By expression id.


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TRANSPARENT = _names(
    "Alias SortOrder KnownNotNull KnownNullable AssertNotNull PipeExpression CheckOverflowInTableInsert"
    " CheckOverflowInTableWrite DeltaMergeAction SQLScalarFunction"
)
_MASKING = {
    **dict.fromkeys(_names("Count CountIf HyperLogLogPlusPlus"), flow.COUNTED),
    **dict.fromkeys(_names("Md5 Sha1 Sha2 Crc32 Murmur3Hash XxHash64 Mask AesEncrypt"), flow.HASHED),
}
_RANKS = _names("RowNumber Rank DenseRank PercentRank CumeDist NTile WindowSpecDefinition")
# These pass a struct on, alone or in an array, with its fields where they were.
_KEEP_FORM = _names(
    "If CaseWhen Coalesce Nvl First Last AnyValue Max Min MaxBy MinBy CollectList CollectSet PivotFirst"
    " AggregateExpression WindowExpression Lag Lead NthValue CreateArray GetArrayItem SortArray ArraySort"
    " ArrayDistinct ArrayFilter ArrayUnion Concat Slice Flatten Reverse Explode PosExplode Inline MapConcat"
)
_STEERING = {"If": 0, "PivotFirst": 0, "MaxBy": 1, "MinBy": 1, "AggregateExpression": 1, "ArrayFilter": 1}
_UNKNOWN = {"TooLarge": TOO_LARGE, "VariableReference": "it is not known what a variable was set from"}
_LOST = flow.unknown("a column's place in the plan was not found")


class Tracer:
    """Traces the expressions of one node, and gathers what selects its rows in `keys`."""

    def __init__(self, plan: Plan, columns: Columns, subquery: Callable[[Link, Columns], Result]) -> None:
        self.keys: set[Origin] = set()
        self.columns = columns
        self._plan = plan
        self._subquery = subquery
        self._known: dict[int, Flow] = {}

    def trace(self, expression: Reference) -> Flow:
        if expression is None:
            return NOTHING
        if isinstance(expression, int):
            return self.columns.get(expression, _LOST)
        if expression["node"] not in self._known:
            for link in self._plan.bottom_up(expression, self._known):
                self._known[link["node"]] = self._of(self._plan.node(link))
        return self._known[expression["node"]]

    def select_by(self, expressions: Iterable[Reference], use: Kind) -> None:
        for each in expressions:
            traced = flow.through(self.trace(each), use)
            self.keys |= traced

    def subquery(self, node: Node) -> Result:
        result = self._subquery(node["plan"], self.columns)
        self.keys |= result.keys
        return result

    def _of(self, node: Node) -> Flow:
        kind = node["class"]
        if kind in _UNKNOWN:
            return flow.unknown(_UNKNOWN[kind])
        if kind == "OuterReference":
            return self.trace(node["e"])
        if node.get("isSubqueryExpression"):
            result = self.subquery(node)
            return (
                flow.through(result.keys, Kind.CONDITIONAL) if kind == "Exists" else flow.merge(result.flows)
            )
        arguments = [self.trace(each) for each in node["children"]]
        if node.get("carries"):  # The IF with which an UPDATE copies the rows that it does not change.
            self.keys |= flow.through(arguments[0], Kind.FILTER)
            return arguments[1]
        if kind in _TRANSPARENT or node.get("changesType") is False:
            return flow.merge(arguments[:1])
        nested = self._nested(node, arguments)
        return (
            flow.merge(_stepped(node, at, each) for at, each in enumerate(arguments))
            if nested is None
            else nested
        )

    def _nested(self, node: Node, arguments: list[Flow]) -> Flow | None:
        """What builds a struct or a map, or takes one apart."""
        kind, names = node["class"], node.get("names")
        if kind in ("GetStructField", "GetArrayStructFields"):
            name = node.get("extractFieldName")
            return flow.field(arguments[0], name) if name else flow.member(arguments[0])
        if names and kind == "UpdateFields":
            operations = map(self._plan.node, node["fieldOps"])
            given = {each["name"].lower(): each["children"][0] for each in operations if "name" in each}
            return flow.struct(
                (
                    name,
                    self.trace(given[name.lower()])
                    if name.lower() in given
                    else flow.field(arguments[0], name),
                )
                for name in names
            )
        if names:
            return flow.struct(
                zip(names, arguments[1::2] if kind == "CreateNamedStruct" else arguments, strict=False)
            )
        if kind in ("CreateMap", "MapFromArrays"):
            return flow.mapping(flow.merge(arguments[::2]), flow.merge(arguments[1::2]))
        return _from_map(kind, arguments)


def _from_map(kind: str, arguments: list[Flow]) -> Flow | None:
    if kind not in ("GetMapValue", "ElementAt", "MapKeys", "MapValues") or not (
        parts := flow.entries(arguments[0])
    ):
        return None
    keys, values = parts
    if kind in ("MapKeys", "MapValues"):
        return keys if kind == "MapKeys" else values
    return values | flow.through(keys | arguments[1], Kind.CONDITIONAL)


def _stepped(node: Node, position: int, argument: Flow) -> Flow:
    kind = node["class"]
    if kind in _RANKS:
        return flow.through(argument, Kind.WINDOW)
    is_test = kind == "CaseWhen" and position % 2 == 0 and position < len(node["children"]) - 1
    if is_test or _STEERING.get(kind) == position:
        return flow.through(argument, Kind.CONDITIONAL)
    aggregates = (node.get("isAggregateFunction") or kind == "PythonUDAF") and not node.get(
        "isOffsetWindowFunction"
    )
    step = Kind.AGGREGATION if aggregates else Kind.TRANSFORMATION
    return flow.through(argument, step, masking=_MASKING.get(kind, 0), blurs=kind not in _KEEP_FORM)
