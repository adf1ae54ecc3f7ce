"""Write jobs, schemas and edges to a file for git; check it against what ran, or say what a change breaks."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from lineage_emitters.cli import asking
from lineage_emitters.cli.asking import Json
from lineage_emitters.cli.errors import CommandError, checked_settings, stopping_on
from lineage_emitters.cli.output import printable
from lineage_emitters.phrases import counted, some_of

if TYPE_CHECKING:
    from lineage_emitters.graph.snapshots.comparing import Proposal
    from lineage_emitters.graph.snapshots.model import Dataset, Scope, Snapshot

_EXITS = """\
--check exits 1 on drift, and --diff if something breaks or may break.
Exit 2: it could not tell."""
_OF_RUNS = ("at", "since", "target", "journal", "runs")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXITS
    parser.add_argument(
        "file", metavar="FILE", nargs="?", help="default: lineage.snapshot, beside lineage.toml; - is a pipe"
    )
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--check", action="store_true", help="list each line in which what ran differs")
    modes.add_argument(
        "--diff", action="store_true", help="print the changes and what they break, as Markdown"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument(
        "--partial", action="store_true", help="with --check: jobs that have not run may pass"
    )
    group = parser.add_argument_group("what --diff compares FILE with")
    others = group.add_mutually_exclusive_group()
    others.add_argument(
        "--dbt",
        metavar="TARGET_DIR",
        nargs="?",
        const="",
        help="a compiled project. It is the default where `dbt compile` was the last dbt command",
    )
    others.add_argument("--runs", action="store_true", help="what ran")
    others.add_argument("--to", metavar="NEWER", help="another snapshot")
    group.add_argument("--project-dir", type=Path, help="default: the nearest dbt project")
    group = parser.add_argument_group("what counts")
    for flag, said in (("only", "these datasets and their inputs"), ("exclude", "not these datasets")):
        group.add_argument(f"--{flag}", metavar="PATTERN", action="append", help=f"{said}; FILE keeps it")
    group.add_argument("--target", help="of dbt's runs, only those with this target")
    group.add_argument("--since", metavar="TIME", help=f"only jobs that have run since: {asking.TIME_HELP}")
    group.add_argument("--at", metavar="TIME", help="as things stood then")
    group.add_argument(
        "--root",
        metavar="DIR",
        action="append",
        default=[],
        help="the checkout in which the jobs ran, if not this",
    )
    group.add_argument(
        "--journal", action="store_true", help="use this machine's journal, and ask no collector"
    )


def run(options: argparse.Namespace) -> int:
    from lineage_emitters.cli import snapshot_files as files

    _refuse_misuse(options)
    path = files.path_of(options.file, checked_settings())
    roots = files.roots(path, options.root)
    if not (options.check or options.diff):
        return _write(path, options, roots)
    old = files.read(path)
    return (_check if options.check else _diff)(old, files.shown(path), options, roots)


def _refuse_misuse(options: argparse.Namespace) -> None:
    given = {name for name, value in vars(options).items() if value not in (None, False, [])}
    flags = {name: f"--{name.replace('_', '-')}" for name in given}
    for name in sorted(given & {"dbt", "to", "project_dir"}) if not options.diff else ():
        raise CommandError(f"{flags[name]} goes with --diff")
    if options.partial and not options.check:
        raise CommandError("--partial goes with --check")
    for name in sorted(given.intersection(_OF_RUNS)):
        for other in sorted(given & {"dbt", "to", "project_dir"}):
            raise CommandError(f"{flags[name]} is about what ran, so it does not go with {flags[other]}")
    if not all(each.strip() for each in (*(options.only or ()), *(options.exclude or ()), *options.root)):
        raise CommandError("--only, --exclude and --root must not be empty")
    if options.file == "-" and (options.to == "-" or (options.json and not (options.check or options.diff))):
        raise CommandError("- does not go with " + ("--to -" if options.to else "--json"))


def _write(path: Path | None, options: argparse.Namespace, roots: list[str]) -> int:
    from lineage_emitters.cli import snapshot_files as files
    from lineage_emitters.graph.snapshots import names, text

    before = files.replaceable(path) if path else None
    new, found = _ran(options, roots)
    names.narrow(new, _scope(options, before, new.datasets))
    if not new.jobs():
        raise CommandError("--only and --exclude leave no dataset that a job writes")
    if path is None:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.written(new).encode())
        return 0
    is_changed, jobs = files.write(path, text.written(new)), new.jobs()
    if gone := sorted(job.name for job in before.jobs() - jobs) if before else []:
        _note(f"no longer in it: {some_of(gone)}")
    counts = {"datasets": len(new.datasets), "jobs": len(jobs)}
    if options.json:
        print(json.dumps({"file": str(path), "changed": is_changed, **counts, **found}))
    else:
        held = f"{counted(len(new.datasets), 'dataset')}, {counted(len(jobs), 'job')}"
        print(printable(f"{files.shown(path)} is {'written' if is_changed else 'up to date'}: {held}."))
    return 0


def _check(old: Snapshot, name: str, options: argparse.Namespace, roots: list[str]) -> int:
    from lineage_emitters.cli import snapshot_text
    from lineage_emitters.graph.snapshots import report

    proposal, found = _of_runs(old, options, roots)
    _narrow(proposal, options)
    answer = {"file": name, **report.check(proposal), **found}
    print(json.dumps(answer) if options.json else "\n".join(snapshot_text.drift(answer)))
    if answer["unseen"] and not (answer["drift"] or options.partial):
        raise CommandError(f"cannot tell, since not every job of {name} has run. --partial lets that pass")
    return 1 if answer["drift"] else 0


def _diff(old: Snapshot, name: str, options: argparse.Namespace, roots: list[str]) -> int:
    from lineage_emitters.cli import snapshot_files as files
    from lineage_emitters.cli import snapshot_text
    from lineage_emitters.graph.snapshots import comparing, report

    is_free = all(getattr(options, each) in (None, False) for each in _OF_RUNS)
    if options.to is not None:
        new = files.read(path := files.path_of(options.to, checked_settings()))
        proposal = comparing.Proposal(old, new, doubts=list(comparing.lost(old, new)))
        found = {"with": "snapshot", "from": files.shown(path), "note": None}
    elif is_free and (compiled := files.compiled(options.dbt, options.project_dir)):
        proposal = _of_compiled(old, *compiled, roots)
        found = {"with": "dbt", "from": files.shown(compiled[0]), "note": None}
    else:
        proposal, found = _of_runs(old, options, roots)
    _narrow(proposal, options)
    answer = {"file": name, "with": "runs", **report.diff(proposal), **found}
    print(json.dumps(answer) if options.json else snapshot_text.markdown(answer))
    return 1 if answer["breaks"] else 2 if any(each["new"] for each in answer["gaps"]) else 0


def _of_compiled(old: Snapshot, folder: Path, project: Path, roots: list[str]) -> Proposal:
    from dbt_lineage_emitters.artifacts import Unusable
    from dbt_lineage_emitters.foresight import foreseen
    from lineage_emitters.cli.snapshot_files import roots as roots_of
    from lineage_emitters.events.aliases import aliases_of
    from lineage_emitters.graph.snapshots import names

    here = names.Roots([*roots, *roots_of(project / "dbt_project.yml", [])])
    with stopping_on(Unusable):
        return foreseen(old, folder, project, here, aliases_of(checked_settings()))


def _of_runs(old: Snapshot, options: argparse.Namespace, roots: list[str]) -> tuple[Proposal, Json]:
    from lineage_emitters.graph.snapshots import comparing

    new, found = _ran(options, roots)
    return comparing.of_runs(old, new), found


def _ran(options: argparse.Namespace, roots: list[str]) -> tuple[Snapshot, Json]:
    from lineage_emitters.graph.snapshots import names, text

    given = {key: getattr(options, key) for key in ("at", "since", "target")}
    found = asking.asked("snapshot", given, by_journal=options.journal)
    asking.print_note(found, is_text=False)
    try:
        new = text.read(found["text"]).renamed(names.Roots(roots).portable)
    except text.Unreadable as error:
        raise CommandError(f"the collector's snapshot {error}") from None
    if not new.jobs():
        hint = ". Before anything has run, use `dbt compile` and --dbt" * options.diff
        within = " within --at, --since and --target" * any(given.values())
        raise CommandError(f"no run has read or written a dataset{within}, so there is no lineage{hint}")
    for problem in found["problems"]:
        _note(f"lineage.toml: {problem}")
    if len(found["targets"]) > 1 and not options.target:
        _note(f"dbt has run with several targets ({', '.join(found['targets'])}). --target takes one")
    return new, {"from": found["from"], "note": found["note"]}


def _narrow(proposal: Proposal, options: argparse.Namespace) -> None:
    proposal.narrow(_scope(options, proposal.old, proposal.old.datasets | proposal.new.datasets))
    if not (proposal.old.jobs() | proposal.new.jobs()) - proposal.unseen and not proposal.faults:
        raise CommandError("cannot tell, since none of the jobs that count has run or is compiled")


def _scope(options: argparse.Namespace, kept: Snapshot | None, known: Mapping[str, Dataset]) -> Scope:
    """Either flag replaces all that the file has kept. A typo must not pass for a quiet graph."""
    from lineage_emitters.config.patterns import Pattern
    from lineage_emitters.graph.snapshots import names
    from lineage_emitters.graph.snapshots.model import Scope

    if kept and not (options.only or options.exclude):
        return kept.scope
    try:
        only, exclude = (
            [Pattern(each.strip()) for each in it or ()] for it in (options.only, options.exclude)
        )
    except ValueError as error:
        raise CommandError(f"a pattern {error}") from None
    for pattern in only:
        if not any(names.matches(pattern, *each) for each in known.items()):
            raise CommandError(f"--only {pattern} matches no dataset")
    return Scope(() if Pattern("*") in only else tuple(map(str, only)), tuple(map(str, exclude)))


def _note(said: str) -> None:
    print(f"lineage-emitters: {printable(said)}", file=sys.stderr)
