"""What the questions share: their flags, and the way they ask and print."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timezone
from typing import Any

from lineage_emitters.cli import diagrams
from lineage_emitters.cli.errors import CommandError, checked_settings, stopping_on
from lineage_emitters.cli.output import printable, styled
from lineage_emitters.config.times import parse_time

Json = dict[str, Any]

TIME_HELP = 'ISO, a date or "2h ago"; UTC unless it says otherwise'


def configure(parser: argparse.ArgumentParser, *, is_walk: bool) -> None:
    parser.add_argument("dataset", metavar="DATASET", help="its address, or the last parts of its name")
    if is_walk:
        parser.add_argument("--column", metavar="C", help="follow only this column")
    parser.add_argument("--at", metavar="TIME", help=f"as things stood then: {TIME_HELP}")
    parser.add_argument(
        "--journal", action="store_true", help="use this machine's journal, and ask no collector"
    )
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument(
        "--json", dest="format", action="store_const", const="json", help="print the result as JSON"
    )
    if is_walk:
        formats.add_argument("--format", choices=("text", "json", *diagrams.FORMATS), type=str.lower)


def time_given(flag: str, text: str) -> datetime:
    try:
        return parse_time(text, datetime.now(timezone.utc))
    except ValueError as error:
        raise CommandError(f"{flag} {error}") from None


def asked(name: str, given: Mapping[str, str | None], *, by_journal: bool) -> Json:
    """The answer to one of `answers.QUESTIONS`. A value of None is left out."""
    from lineage_emitters import questions
    from lineage_emitters.answers import Unanswerable
    from lineage_emitters.questions.lineage import question

    values = {key: value for key, value in given.items() if value is not None}
    for key, value in values.items():
        if not value.strip():  # As from a shell variable that is not set.
            raise CommandError(f"{'DATASET' if key == 'dataset' else '--' + key} is empty")
        if key in ("at", "since", "until"):
            values[key] = time_given(f"--{key}", value).isoformat()
    with stopping_on(*questions.ERRORS):
        try:
            return question(checked_settings(), name, values, by_journal=by_journal)
        except Unanswerable as error:
            listed = "".join(f"\n  {printable(each)}" for each in error.candidates)
            raise CommandError(printable(str(error)) + ". Did you mean:" * bool(listed) + listed) from None


def print_note(found: Json, *, is_text: bool) -> None:
    """Who answered, if the collector did not. It stays out of what a program reads."""
    if found["note"] and is_text:
        print(styled(printable(f"Note: {found['note']}."), "dim"))
    elif found["note"]:
        print(f"lineage-emitters: {printable(found['note'])}", file=sys.stderr)


def answer(name: str, options: argparse.Namespace, lines: Callable[[Json], Iterable[str]]) -> int:
    from lineage_emitters.answers import QUESTIONS

    given = {key: getattr(options, key) for key in QUESTIONS[name][1]}
    found, is_text = asked(name, given, by_journal=options.journal), options.format in (None, "text")
    if is_text:
        print("\n".join(lines(found)))
    else:
        print(json.dumps(found) if options.format == "json" else diagrams.FORMATS[options.format](found))
    print_note(found, is_text=is_text)
    return 0
