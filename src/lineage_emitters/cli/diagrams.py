"""A walk as the text of a diagram. Nodes get ids of our own, and names are only ever escaped labels."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from lineage_emitters.cli import telling
from lineage_emitters.cli.output import printable

MAX_LABEL = 300  # Characters in a line of one.

Json = dict[str, Any]


class _Box(NamedTuple):
    id: str
    lines: list[str]
    is_asked: bool
    has_gap: bool


class _Arrow(NamedTuple):
    source: str
    target: str
    label: str
    is_dashed: bool


def mermaid(answer: Json) -> str:
    def quoted(*lines: str) -> str:
        """Mermaid reads markup, Markdown and its own syntax inside quotes too, but not in its entities."""
        escaped = (
            re.sub(r"[^-A-Za-z0-9 .,/\x80-\U0010ffff]", lambda it: f"#{ord(it[0])};", each) for each in lines
        )
        return (
            '"'
            + "<br>".join(re.sub(r"(?<=[A-Za-z0-9])#95;(?=[A-Za-z0-9])", "_", each) for each in escaped)
            + '"'
        )

    boxes, arrows = _parts(answer)
    lines = ["flowchart LR", *(f"  {box.id}[{quoted(*box.lines)}]" for box in boxes)]
    for source, target, label, is_dashed in arrows:
        arrow = ("-.->" if is_dashed else "-->") + f"|{quoted(label)}|" * bool(label)
        lines.append(f"  {source} {arrow} {target}")
    lines += [f"  style {box.id} stroke-width:3px" for box in boxes if box.is_asked]
    lines += [f"  style {box.id} stroke-dasharray:5 3" for box in boxes if box.has_gap]
    return "\n".join(lines)


def dot(answer: Json) -> str:
    def quoted(*lines: str) -> str:
        """Graphviz reads HTML's entities in a plain label too."""
        escaped = (each.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for each in lines)
        return '"' + "\\n".join(escaped) + '"'

    boxes, arrows = _parts(answer)
    lines = ["digraph lineage {", "  rankdir=LR;", "  node [shape=box];"]
    for box in boxes:
        looks = ", penwidth=3" * box.is_asked + ", style=dashed" * box.has_gap
        lines.append(f"  {box.id} [label={quoted(*box.lines)}{looks}];")
    for source, target, label, is_dashed in arrows:
        lines.append(f"  {source} -> {target} [label={quoted(label)}{', style=dashed' * is_dashed}];")
    return "\n".join([*lines, "}"])


def _parts(answer: Json) -> tuple[list[_Box], list[_Arrow]]:
    nodes = [answer["dataset"], *answer["datasets"], *answer.get("consumers", ())]
    names, ids = telling.Names(nodes), {node["address"]: f"n{number}" for number, node in enumerate(nodes)}
    gaps: dict[str | None, dict[str, None]] = {}
    for gap in answer["gaps"]:
        address = gap["dataset"] and gap["dataset"]["address"]
        gaps.setdefault(address if address in ids else nodes[0]["address"], {})[gap["kind"]] = None

    def said(node: Json) -> Iterator[str]:
        yield names(node)
        yield (answer["column"] or "") if node is nodes[0] else telling.columns(node)
        yield f"gap: {', '.join(gaps[node['address']])}" if node["address"] in gaps else ""

    boxes = [
        _Box(
            ids[node["address"]],
            [printable(each[:MAX_LABEL]) for each in said(node) if each],
            node is nodes[0],
            node["address"] in gaps,
        )
        for node in nodes
    ]
    arrows = [
        _Arrow(
            ids[edge["from"]],
            ids[edge["to"]],
            "declared" if edge["declared"] else "assumed" if edge["assumed"] else "",
            edge["declared"] or edge["assumed"],
        )
        for edge in answer["edges"]
    ]
    return boxes, arrows


FORMATS: dict[str, Callable[[Json], str]] = {"mermaid": mermaid, "dot": dot}
