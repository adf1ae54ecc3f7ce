"""Hold the graph against the [[rules]] of lineage.toml. It exits 1 if one is violated."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Iterator

from lineage_emitters.cli import asking, telling
from lineage_emitters.cli.output import printable, styled
from lineage_emitters.cli.telling import Json, Names
from lineage_emitters.config.rules import CHECKS
from lineage_emitters.phrases import counted
from lineage_emitters.redaction import redact

MAX_AFFECTED = 100
MAX_NAMED = 8


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET", nargs="?", help="only this one, or those of a pattern")
    parser.add_argument("--rule", metavar="KEY", action="append", help=f"only these: {', '.join(CHECKS)}")
    parser.add_argument("--at", metavar="TIME", help=f"as things stood then: {asking.TIME_HELP}")
    parser.add_argument(
        "--affected", action="store_true", help="also name what is downstream, and its owners"
    )
    parser.add_argument("--strict", action="store_true", help="exit 2 if a rule could not tell")
    parser.add_argument(
        "--journal", action="store_true", help="use this machine's journal, and ask no collector"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(options: argparse.Namespace) -> int:
    given = {
        "dataset": options.dataset,
        "rule": options.rule and ",".join(options.rule),
        "at": options.at,
        "affected": str(MAX_AFFECTED) if options.affected else None,
    }
    answer = asking.asked("check", given, by_journal=options.journal)
    print(json.dumps(answer) if options.json else "\n".join(_lines(answer)))
    asking.print_note(answer, is_text=not options.json)
    sys.stdout.flush()
    for error in answer["errors"]:
        print(f"lineage-emitters: {printable(redact(error['message']))}", file=sys.stderr)
    if answer["errors"]:
        return 2
    return 1 if answer["violations"] else 2 * bool(options.strict and answer["undecided"])


def _lines(answer: Json) -> Iterator[str]:
    violations, undecided = answer["violations"], answer["undecided"]
    names = Names({**each, "name": each["dataset"]} for each in (*violations, *undecided))
    for title, colour, findings in (
        ("Violations", "red", violations),
        ("Could not tell", "yellow", undecided),
    ):
        yield from [telling.heading(title)] * bool(findings)
        for each in findings:
            name = names({**each, "name": each["dataset"]})
            owners = f" ({', '.join(each['owners'])})" * bool(each["owners"])
            yield f"  {styled(printable(each['rule']), colour)}  {printable(name + owners)}"
            yield f"      {printable(' '.join(each['message'].split()))}"
            yield from (f"      {printable(line)}" for line in _affected(each.get("affected")))
        yield from [""] * bool(findings)
    found = counted(len(violations), "violation") if violations or answer["errors"] else "No violations"
    said = f"{found}, by {counted(answer['rules'], 'rule')} on {counted(answer['datasets'], 'dataset')}"
    said += f", as of {telling.when(answer['at'])} UTC" * bool(answer["at"])
    yield said + f"; {len(undecided):,} could not tell" * bool(undecided) + "."


def _affected(affected: Json | None) -> Iterator[str]:
    if affected and affected["count"]:
        shown = [each["label"] for each in affected["assets"][:MAX_NAMED]]
        more = f" and {affected['count'] - len(shown):,} more" * (affected["count"] > len(shown))
        owners = f". Their owners: {', '.join(affected['owners'])}" * bool(affected["owners"])
        yield f"Downstream: {', '.join(shown)}{more}{owners}"
