"""Take in files of OpenLineage events, or rebuild a run that nobody watched from what its host left."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from lineage_emitters.cli import import_files
from lineage_emitters.cli.errors import CommandError, checked_settings, stopping_on
from lineage_emitters.cli.output import printable
from lineage_emitters.config import Settings
from lineage_emitters.redaction import redact

if TYPE_CHECKING:
    from dbt_lineage_emitters.replay import Replay

_HOSTS = ("dbt", "spark")
_USAGE = """%(prog)s [--json] [--journal] FILE...
       %(prog)s dbt TARGET_DIR [options]
       %(prog)s spark DIR [options]"""
_FORMS = """\
FILE... stores any emitter's events in the collector, or else in this machine's
own store. A FILE holds JSON lines, an array or pretty-printed events, with or
without gzip. It can be a folder of such files, or - for stdin. A bad line is
reported, and the rest go in. Write ./dbt or ./spark for a file of that name.

dbt rebuilds a run's events from its artifacts, and spark from the facts that
the listener kept. Both send them as an emitter would, and have their own --help."""
_SAID = {
    "imported": "{runs} runs imported",
    "imported_before": "imported before, so nothing is sent",
    "reported_live": "the hook reported it as it ran, so nothing is sent",
    "running": "its application is still running, so nothing is sent",
    "unreadable": "{reason}",
}


def configure(parser: argparse.ArgumentParser) -> None:
    """argparse cannot take either a subcommand or a file, so `run` parses from the first word on."""
    parser.usage, parser.epilog = _USAGE, _FORMS
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    _add_file_options(parser)
    parser.add_argument(
        "words", metavar="FILE", nargs=argparse.PARSER, help="a file, a folder, -, dbt or spark"
    )
    parser.set_defaults(prog=parser.prog)


def _add_file_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument(
        "--journal", action="store_true", help="into this machine's own store, and ask no collector"
    )


def _parsed(first: argparse.Namespace) -> argparse.Namespace:
    if first.words[0] in _HOSTS:
        early = [f"--{name}" for name in ("json", "journal") if getattr(first, name)]
        return _hosts_parser(first.prog).parse_args([first.words[0], *early, *first.words[1:]])
    parser = argparse.ArgumentParser(
        first.prog, _USAGE, __doc__, _FORMS, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    _add_file_options(parser)
    parser.add_argument("files", metavar="FILE", nargs="+", help="a file, a folder or -")
    parser.set_defaults(take=import_files.run)
    parse = parser.parse_args if "--" in first.words else parser.parse_intermixed_args
    return parse(first.words, first)


def _hosts_parser(prog: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog)
    hosts = parser.add_subparsers(title="hosts", metavar="HOST", required=True)
    text = "From manifest.json, run_results.json, sources.json and catalog.json: for dbt v2 and dbt Cloud."
    dbt = hosts.add_parser("dbt", help=text, description=text)
    dbt.add_argument("folder", metavar="TARGET_DIR", type=Path, help="the folder that holds the artifacts")
    dbt.add_argument("--project-dir", type=Path, help="default: the nearest dbt project above TARGET_DIR")
    dbt.add_argument(
        "--profiles-dir", type=Path, help="the folder of profiles.yml, which names the warehouse"
    )
    dbt.add_argument("--target", help="the run's target, if the artifacts do not name it")
    dbt.add_argument(
        "--namespace", help="the warehouse, such as snowflake://org-account, in place of a profile"
    )
    dbt.add_argument("--again", action="store_true", help="also send a run that this machine has sent before")
    dbt.add_argument("--json", action="store_true", help="print the result as JSON")
    dbt.set_defaults(take=_dbt)
    text = "From the facts that the listener kept, on a driver that had no Python to send them."
    spark = hosts.add_parser("spark", help=text, description=text)
    spark.add_argument(
        "folder", metavar="DIR", type=Path, help="an application's facts, or a folder of several"
    )
    spark.add_argument("--again", action="store_true", help="also send what this machine has sent before")
    spark.add_argument("--json", action="store_true", help="print the result as JSON")
    spark.set_defaults(take=_spark)
    return parser


def run(options: argparse.Namespace) -> int:
    options, settings = _parsed(options), checked_settings()
    if settings.disabled:
        raise CommandError(
            f"nothing is imported, since {settings.origins['disabled']} switches everything off"
        )
    # This process's environment is not that of the run.
    return int(options.take(options, attrs.evolve(settings, variables=())))


def _dbt(options: argparse.Namespace, settings: Settings) -> int:
    from dbt_lineage_emitters.artifacts import Unusable
    from dbt_lineage_emitters.importing import Request, replays
    from lineage_emitters.emitter import Emitter
    from lineage_emitters.health.dbt_files import nearest_project

    folder = options.folder.absolute()
    project = (options.project_dir or nearest_project(folder) or Path()).absolute()
    if not project.is_dir():
        raise CommandError(f"--project-dir: {project} is not a folder")
    request = Request(
        folder=folder,
        project=project,
        profiles=options.profiles_dir and options.profiles_dir.absolute(),
        target=options.target,
        namespace=options.namespace,
    )
    emitter, notes = Emitter(settings), list[str]()
    with stopping_on(Unusable), replays(request, emitter, notes) as found:
        outcomes = [_replayed(each, settings, again=options.again) for each in found]
    emitter.close()
    if options.json:
        print(json.dumps({"commands": outcomes, "notes": list(map(redact, notes))}))
        return 0
    for note in notes:
        print(f"lineage-emitters: {printable(redact(note))}", file=sys.stderr)
    for each in outcomes:
        said = _SAID[each["outcome"]].format(**each)
        print(printable(f"{each['source']}: dbt {each['command']} {each['invocation_id']}: {said}"))
    return 0


def _spark(options: argparse.Namespace, settings: Settings) -> int:
    from lineage_emitters.emitter import Emitter
    from lineage_emitters_spark.importing import send, spools_in

    if not options.folder.exists():
        raise CommandError(f"{options.folder} does not exist")
    emitter = Emitter(settings)
    outcomes = [
        send(each, emitter, again=options.again)._asdict() for each in spools_in(options.folder.absolute())
    ]
    emitter.close()
    if not outcomes:
        raise CommandError(
            f"{options.folder} holds no facts of the Spark listener. Its warning names their folder"
        )
    if options.json:
        print(json.dumps({"applications": outcomes}))
    for each in () if options.json else outcomes:
        said = _SAID[each["outcome"]].format(**each)
        if each["outcome"] == "unreadable":
            print(printable(f"lineage-emitters: {said}"), file=sys.stderr)
        else:
            print(printable(f"{each['source'] or each['path']}: {said}"))
    return 2 if any(each["outcome"] == "unreadable" for each in outcomes) else 0


def _replayed(replay: Replay, settings: Settings, *, again: bool) -> dict[str, Any]:
    from rich.console import Console
    from rich.progress import Progress

    from lineage_emitters import guard
    from lineage_emitters.transport.imported import Imported

    command, record, runs = replay.command, Imported(settings), 0
    if not again and record.has(command.invocation_id):
        outcome = "imported_before"
    elif not again and record.was_watched(command.invocation_id):
        outcome = "reported_live"
    else:
        with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
            task = bar.add_task("Importing", total=len(replay.results.content["results"]))
            outcome, runs = "imported", replay.send(lambda: bar.advance(task))
        if not guard.problems["disk"]:  # Else events may be lost, and a second try must send them.
            record.add(command.invocation_id)
    return {
        "source": f"dbt/{command.project}",
        "command": command.name,
        "invocation_id": command.invocation_id,
        "outcome": outcome,
        "runs": runs,
    }
