"""Remove old events from the store, but for those that the present graph rests on."""

from __future__ import annotations

import argparse
import json
from datetime import datetime, timezone

from lineage_emitters.cli.asking import TIME_HELP, time_given
from lineage_emitters.cli.errors import CommandError, checked_settings, stopping_on
from lineage_emitters.cli.output import printable
from lineage_emitters.config import parse_duration


def configure(parser: argparse.ArgumentParser) -> None:
    age = parser.add_mutually_exclusive_group(required=True)
    age.add_argument("--older-than", metavar="AGE", help="by event time, such as 90d")
    age.add_argument("--before", metavar="TIME", help=TIME_HELP)
    parser.add_argument("--dry-run", action="store_true", help="only count what would go")
    parser.add_argument(
        "--journal", action="store_true", help="this machine's store, and not the collector's"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(options: argparse.Namespace) -> int:
    from lineage_emitters import questions
    from lineage_emitters.questions.lineage import prune

    with stopping_on(*questions.ERRORS):
        done = prune(
            checked_settings(), _before(options), is_trial=options.dry_run, by_journal=options.journal
        )
    if options.json:
        print(json.dumps(done))
        return 0
    where = "this machine's store" if done["from"] == "journal" else done["from"]
    verb, time = "Would remove" if options.dry_run else "Removed", done["before"][:19].replace("T", " ")
    print(printable(f"{verb} {done['removed']:,} events from before {time} UTC in {where}."))
    if done["kept"]:
        print(f"{done['kept']:,} as old stay: the present graph or a source's state rests on them.")
    return 0


def _before(options: argparse.Namespace) -> datetime:
    if options.before is None:
        try:
            return datetime.now(timezone.utc) - parse_duration(options.older_than)
        except ValueError as error:
            raise CommandError(f"--older-than {error}") from None
    if (before := time_given("--before", options.before)) > datetime.now(timezone.utc):
        raise CommandError("--before is in the future")
    return before
