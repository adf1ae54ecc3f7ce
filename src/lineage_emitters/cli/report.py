"""Report on a period: objectives, costs, coverage, or who touched a dataset or a tag."""

from __future__ import annotations

import argparse
import json
import sys

from lineage_emitters.cli import asking, report_csv, report_tables
from lineage_emitters.cli.errors import CommandError
from lineage_emitters.cli.output import printable

TABLE_LIMIT = 200

_KINDS = {
    "slo": "Attainment and error budget of each dataset's fresh_within and ready_by.",
    "cost": "Run time, rows and bytes, by the consumers and owners that they serve.",
    "coverage": "The sources that emit, the columns that are traced, and gaps by reason.",
    "audit": "The runs and principals that read or wrote a dataset or a tag, and where a tag has reached.",
}


def configure(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(title="reports", metavar="REPORT", dest="kind", required=True)
    for kind, said in _KINDS.items():
        _configure(kinds.add_parser(kind, help=said, description=said), kind)
    parser.set_defaults(tag=None, column=None, sql=False, check=False, part=None)


def _configure(parser: argparse.ArgumentParser, kind: str) -> None:
    add, start = parser.add_argument, "the log's start" if kind == "audit" else "30 days before --until"
    add("dataset", metavar="DATASET", nargs="?", help="only this one, or those of a pattern such as 'ml.*'")
    if kind == "audit":
        add("--tag", help="the datasets that have this tag, and all that it has reached")
        add("--column", metavar="C", help="follow this column of DATASET as if it were tagged; '*' for all")
        add("--sql", action="store_true", help="show all of each run's SQL in the table")
    if kind == "slo":
        add("--check", action="store_true", help="exit 1 if an objective is missed, else 2 if one is unknown")
    else:
        add("--part", choices=tuple(report_csv.PARTS[kind]), type=str.lower, help="print only this list")
    add("--since", metavar="TIME", help=f"{asking.TIME_HELP} (default: {start})")
    add("--until", metavar="TIME", help="the end of the period (default: now)")
    add("--limit", metavar="N", help=f"rows in each list (default: {TABLE_LIMIT} in a table, else 25000)")
    add("--journal", action="store_true", help="use this machine's journal, and ask no collector")
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--format", choices=("table", "csv", "json"), type=str.lower)
    for name in ("csv", "json"):
        said = f"print the result as {name.upper()}"
        formats.add_argument(f"--{name}", dest="format", action="store_const", const=name, help=said)


def run(options: argparse.Namespace) -> int:
    is_table = options.format in (None, "table")
    if options.kind == "audit" and options.dataset is None and options.tag is None:
        raise CommandError("an audit needs a DATASET or --tag")
    if options.part == "reached" and options.tag is None and options.column is None:
        raise CommandError("--part reached needs --tag or --column")
    given = {key: getattr(options, key) for key in ("kind", "dataset", "tag", "column", "since", "until")}
    given["limit"] = str(TABLE_LIMIT) if is_table and options.limit is None else options.limit
    answer = asking.asked("report", given, by_journal=options.journal)
    if is_table:
        print("\n".join(report_tables.lines(answer, options.part, with_sql=options.sql)))
    elif options.format == "json":
        print(json.dumps(answer))
    else:
        report_csv.write(sys.stdout, answer, options.part)
        for gap in answer["gaps"]:
            print(printable(f"lineage-emitters: {gap['kind']}: {gap['message']}"), file=sys.stderr)
    asking.print_note(answer, is_text=is_table)
    if options.check:
        counts = answer["summary"]
        return 1 if counts["missed"] else 2 if counts["unknown"] or not counts["met"] else 0
    return 0
