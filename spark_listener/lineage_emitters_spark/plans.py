"""An analyzed plan, as the shim's `PlanWalker` flattens it."""

from __future__ import annotations

from collections.abc import Container, Iterator
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

from lineage_emitters.flow import NOTHING, Flow

Node = dict[str, Any]
Link = dict[str, int]  # To a node.
Reference = int | Link | None  # A column's expression id, a node, or a literal.

TOO_LARGE = "the plan is too large"


class Result(NamedTuple):
    """What a node of a plan gives."""

    ids: list[int]
    flows: list[Flow]
    keys: Flow = NOTHING


class Plan:
    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = nodes
        self.root = nodes[0]
        cuts = (at for at, node in enumerate(nodes) if node["class"] == "TooLarge")
        self._cut = next(cuts, len(nodes))
        self.is_cut = self._cut < len(nodes)
        _refuse_circles(nodes)

    def node(self, link: Link) -> Node:
        return self.nodes[min(link["node"], self._cut)]

    def commands(self) -> list[Node]:
        """The commands at its top: several in a multi-table insert, and in Spark 3.5 one below its CTEs."""
        found, work = [], [self.root]
        while work:
            node = work.pop()
            if node.get("isCommand"):
                found.append(node)
            elif node["class"] in ("Union", "WithCTE"):
                work += map(self.node, reversed(node["children"]))
        return found

    def leaves(self) -> list[Node]:
        return [node for node in self.nodes if "columns" in node and not node.get("isCommand")]

    def bottom_up(self, top: Link, done: Container[int]) -> Iterator[Link]:
        """Children first, and without recursion. The caller adds each to `done`."""
        work = [top]
        while work:
            link = work[-1]
            node = self.node(link)
            # A recursive query's children are worked out again and again, by the query itself.
            children = (
                () if link["node"] in done or node["class"] == "UnionLoop" else node.get("children", ())
            )
            if waiting := [each for each in children if isinstance(each, dict) and each["node"] not in done]:
                work += reversed(waiting)
            elif work.pop()["node"] not in done:
                yield link


def _refuse_circles(nodes: list[Node]) -> None:
    """Only a damaged file has one, and no walk over it would end."""
    children = {
        at: [each["node"] for each in node["children"] if isinstance(each, dict)]
        for at, node in enumerate(nodes)
        if node.get("children")
    }
    back = [child for at, listed in children.items() for child in listed if child <= at]
    if back and min(back) < 0:
        raise ValueError("a plan links to no node")
    if back:
        TopologicalSorter(children).prepare()
