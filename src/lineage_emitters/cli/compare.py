"""List the runs, datasets and edges that either of two files of OpenLineage events lacks."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lineage_emitters import config, redaction
from lineage_emitters.cli.errors import CommandError, stopping_on
from lineage_emitters.cli.output import printable, styled
from lineage_emitters.phrases import counted

MAX_LISTED = 100  # Under each heading. `--json` has all.

_Json = dict[str, Any]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "a", metavar="A", type=Path, help="JSON lines, a JSON array, or a folder of such files"
    )
    parser.add_argument("b", metavar="B", type=Path, help="the events to compare them with")
    parser.add_argument("--json", action="store_true", help="print the result as JSON, with every difference")


def run(options: argparse.Namespace) -> int:
    from lineage_emitters.comparison.differences import compare
    from lineage_emitters.events.aliases import aliases_of
    from lineage_emitters.events.files import Unreadable

    settings = config.load(with_openlineage_config=False)
    if settings.errors:
        raise CommandError("; ".join(settings.errors))
    redaction.use_patterns(settings.redact)
    with stopping_on(Unreadable):
        result = compare(options.a, options.b, aliases_of(settings))
    print(json.dumps(result) if options.json else "\n".join(_lines(result)))
    return int(not result["same"])


def _lines(result: _Json) -> Iterator[str]:
    for side in "ab":
        totals = result[side]
        counts = ", ".join(counted(totals[f"{noun}s"], noun) for noun in ("event", "run", "dataset"))
        if folded := totals["folded_runs"]:
            counts += f"; {counted(folded, 'run')} of single statements counted with their parents"
        yield printable(f"{side.upper()}: {totals['path']}: {counts}")
    for side in "ab":
        for kind, show in (("runs", _run), ("datasets", _dataset), ("edges", _edge)):
            lines = list(map(show, result[f"only_in_{side}"][kind]))
            yield from _section(f"{kind.capitalize()} only in {side.upper()}", lines)
    outcomes = [f"{_run(each['a'])} in A, {_state(each['b'])} in B" for each in result["outcomes"]]
    yield from _section("Runs that ended differently", outcomes)
    verdict = "Both have the same runs, datasets and edges." if result["same"] else "They differ."
    yield f"\n{counted(result['matched_runs'], 'run')} matched. {verdict}"


def _section(heading: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield "\n" + styled(f"{heading} ({len(lines):,})", "bold")
    yield from (f"  {printable(line)}" for line in lines[:MAX_LISTED])
    if len(lines) > MAX_LISTED:
        yield f"  and {len(lines) - MAX_LISTED:,} more, which --json lists"


def _run(run: _Json) -> str:
    return f"{run['job']}  {run['time'][:19]}Z  {run['id']}  {_state(run)}"


def _state(run: _Json) -> str:
    return str(run["state"] or "not ended")


def _dataset(dataset: _Json) -> str:
    return f"{dataset['namespace']} {dataset['name']}"


def _edge(edge: _Json) -> str:
    if edge["kind"] != "column":
        return f"{edge['job']} {edge['kind']}s {_dataset(edge['dataset'])}"
    source, target = edge["from"], edge["to"]
    return f"{_dataset(source)} [{source['field']}] -> {_dataset(target)} " + (
        f"[{target['field']}]" if target["field"] else "(picks its rows)"
    )
