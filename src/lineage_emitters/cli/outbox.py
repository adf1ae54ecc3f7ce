"""Show what waits in the outbox and what it has lost; list, show, retry and drop dead letters."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterable
from typing import Any

import attrs

from lineage_emitters.cli.errors import CommandError, checked_settings
from lineage_emitters.cli.output import printable
from lineage_emitters.config import Settings

_ACTIONS = {
    "list": "list the dead letters",
    "show": "print one dead letter's event",
    "retry": "put dead letters back in the outbox",
    "drop": "delete dead letters",
    "redirect": "move the events that wait for another destination to the one that is set now",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    actions = parser.add_subparsers(title="actions", dest="action", metavar="ACTION")
    for name, description in _ACTIONS.items():
        action = actions.add_parser(name, help=description, description=description)
        action.add_argument(
            "--json", action="store_true", default=argparse.SUPPRESS, help="print the result as JSON"
        )
        if name == "show":
            action.add_argument("ids", nargs=1, metavar="ID")
        elif name == "redirect":
            action.add_argument("destination", help="as `lineage-emitters outbox` prints it")
        elif name != "list":
            action.add_argument("ids", nargs="*", metavar="ID")
            action.add_argument("--all", action="store_true", help="every dead letter")


def run(options: argparse.Namespace) -> int:
    from lineage_emitters.transport import upkeep  # Late, since it is slow to load.

    settings = checked_settings()
    try:
        if options.action is None:
            return _status(settings, options)
        if options.action == "list":
            letters = [upkeep.summary_of(outbox, letter) for outbox, letter in upkeep.dead_letters(settings)]
            lines = [f"{each['id']}  {each['time']}  {each['event']}  {each['reason']}" for each in letters]
            _print(options, {"dead_letters": letters}, lines or ["There are no dead letters."])
        elif options.action == "redirect":
            moved = upkeep.redirect(settings, options.destination)
            _print(options, {"moved": moved}, [f"{moved} moved. `lineage-emitters flush` sends them."])
        else:
            _on_dead_letters(settings, options)
    except upkeep.NotFound as error:
        raise CommandError(str(error)) from None
    return 0


def _on_dead_letters(settings: Settings, options: argparse.Namespace) -> None:
    from lineage_emitters.transport import upkeep

    if bool(options.ids) == getattr(options, "all", False):
        raise CommandError("give the ids that `lineage-emitters outbox list` prints, or else --all")
    chosen = upkeep.dead_letters(settings, options.ids or None)
    if options.action == "show":
        outbox, letter = next(iter(chosen))
        event, text = upkeep.event_of(letter), letter.body.decode(errors="replace")
        shown = json.dumps(event, indent=2).splitlines() if event else [text]
        _print(options, {**upkeep.summary_of(outbox, letter), "body": event or text}, shown)
    elif options.action == "retry":
        count = upkeep.retry(chosen)
        _print(options, {"retried": count}, [f"{count} put back. `lineage-emitters flush` sends them."])
    else:
        count = upkeep.drop(chosen)
        _print(options, {"dropped": count}, [f"{count} dropped."])


def _status(settings: Settings, options: argparse.Namespace) -> int:
    from lineage_emitters.transport import upkeep

    statuses, lines = upkeep.statuses(settings), []
    for each in statuses:
        lines += [
            each.destination,
            f"  waiting       {each.waiting}" + (f", the oldest since {each.oldest}" if each.oldest else ""),
        ]
        lines += [f"  last error    {each.last_error}"] * bool(each.last_error)
        lines += [f"  dead letters  {each.dead_letters}; see `lineage-emitters outbox list`"] * bool(
            each.dead_letters
        )
        lines += [f"  lost          {count} ({reason})" for reason, count in sorted(each.losses.items())]
    _print(
        options,
        {"destinations": [attrs.asdict(each) for each in statuses]},
        lines or [f"{settings.home} holds no outbox."],
    )
    return int(any(each.dead_letters or each.last_error for each in statuses))


def _print(options: argparse.Namespace, as_json: dict[str, Any], lines: Iterable[str]) -> None:
    for line in [json.dumps(as_json)] if options.json else lines:
        print(printable(line))
