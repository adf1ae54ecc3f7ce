"""Walk downstream from a dataset: the tables, dashboards and models that it affects, and their owners."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from lineage_emitters.cli import asking, telling
from lineage_emitters.cli.telling import Json, Names, when

_WHOLE = {"key": "all, by a key", "table": "any (table level)", "value": "all"}


def configure(parser: argparse.ArgumentParser) -> None:
    asking.configure(parser, is_walk=True)
    parser.add_argument("--since", metavar="TIME", help="only what has really read the data since then")


def run(options: argparse.Namespace) -> int:
    return asking.answer("impact", options, _lines)


def _lines(answer: Json) -> Iterator[str]:
    affected = [*answer["datasets"], *answer["consumers"]]
    affected.sort(key=lambda node: (node["deadline"] is None, node["deadline"] or "", node["depth"]))
    names = Names([answer["dataset"], *affected])
    since = f", by what has read it since {when(answer['since'])} UTC" * bool(answer["since"])
    yield telling.heading(f"Impact of {telling.subject(answer, names)}{since}")
    if not affected:
        yield f"Nothing is known to {'have read' if since else 'use'} it."
    else:
        head = ("DUE BY (UTC)", "DEPTH", "KIND", "NAME", "COLUMNS", "READ (UTC)", "OWNERS", "JOB")
        yield from telling.table([head, *(_row(node, names, answer) for node in affected)])
    yield from telling.gaps(answer)


def _row(node: Json, names: Names, answer: Json) -> tuple[str, ...]:
    unsure = "possibly " * (node["via"] == "table")
    columns = unsure + telling.columns(node) if node["columns"] else _WHOLE[node["via"]]
    return (
        when(node["deadline"]) if node["deadline"] else "",
        str(node["depth"]),
        node["kind"] + " (dropped)" * node["dropped"],
        names(node),
        columns if answer["column"] else "",
        when(node["read"]) if node["read"] else "",
        ", ".join(node["owners"]),
        "(declared)" if node["job"] is None else node["job"] * (node["job"] != node["name"]),
    )
