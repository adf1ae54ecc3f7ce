"""Runs `doctor`'s checks and prints them."""

from __future__ import annotations

import argparse
import json

from lineage_emitters import config
from lineage_emitters.cli.output import printable, styled

_STYLES = {"ok": "green", "note": "yellow", "problem": "red", "mistake": "red"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(options: argparse.Namespace) -> int:
    from lineage_emitters.cli.doctor import hosts, machine, names, pod

    settings = config.load()
    shown = machine.shown_settings(settings)
    checks = [
        *machine.of_settings(settings),
        *names.of_names(settings),
        *hosts.of_hosts(in_shadow=settings.shadow),
        *machine.of_backends(settings),
        *machine.of_outbox(settings),
        *pod.of_disk(settings),
    ]
    if options.json:
        print(json.dumps({"settings": shown, "checks": [check._asdict() for check in checks]}))
    else:
        width = min(max(len(each["value"] or "") for each in shown), 40)
        longest = max(len(each["name"] or "") for each in shown)
        for each in shown:
            line = printable(f"{each['name']:<{longest}}  {each['value'] or '-':<{width}}  {each['origin']}")
            print(styled(line, "dim" if each["origin"] == "default" else None))
        print()
        for check in checks:
            print(
                styled(f"{check.result:<9}", _STYLES[check.result])
                + printable(f"{check.subject}: {check.message}")
            )
    results = {check.result for check in checks}
    return 2 if "mistake" in results else int("problem" in results)
