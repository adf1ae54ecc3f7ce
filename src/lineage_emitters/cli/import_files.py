"""`import FILE...`: any emitter's events, into the store that questions are answered from."""

from __future__ import annotations

import argparse
import json
import os
import stat
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, cast

from lineage_emitters.cli.errors import CommandError, stopping_on
from lineage_emitters.cli.output import printable
from lineage_emitters.cli.progress import progress
from lineage_emitters.config import Settings
from lineage_emitters.redaction import redact

if TYPE_CHECKING:
    import io

    from lineage_emitters.questions.importing import Importer

STDIN = "standard input"


def run(options: argparse.Namespace, settings: Settings) -> int:
    from lineage_emitters import questions
    from lineage_emitters.events.files import Unreadable
    from lineage_emitters.questions.archive import store_of
    from lineage_emitters.questions.importing import Importer

    with stopping_on(Unreadable, *questions.ERRORS):
        paths = _paths(options.files)
        importer = Importer(store := store_of(settings, by_journal=options.journal))
    try:
        _import(importer, paths)
    except (Unreadable, *questions.ERRORS) as error:
        _list_bad(importer)
        done = importer.new + importer.duplicates
        advice = f"\n{done:,} events had gone in. To import them again does no harm." * bool(done)
        raise CommandError(f"{error}{advice}") from None
    counts = {"new": importer.new, "duplicates": importer.duplicates, "bad": importer.bad}
    if options.json:
        print(json.dumps({**counts, "bad_lines": importer.listed, "into": store.origin, "note": store.note}))
    else:
        _list_bad(importer)
    if not importer.new + importer.duplicates:
        where = (paths[0] or STDIN) if len(paths) == 1 else "any of the files"
        raise CommandError(f"nothing is imported: there is no valid event in {where}")
    if store.note:
        _say(store.note)
    if not options.json:
        repeats = f"{importer.duplicates:,} duplicate{'s' * (importer.duplicates != 1)}"
        print(
            printable(f"Imported into {store.name}: {importer.new:,} new, {repeats}, {importer.bad:,} bad.")
        )
    return int(importer.bad > 0)


def _paths(names: Sequence[str]) -> list[Path | None]:
    """None is standard input. A mistyped name stops it before anything has gone in."""
    from lineage_emitters.events.files import Unreadable, cannot_read, files_in

    paths: list[Path | None] = []
    for name in names:
        if name == "-":
            if sys.stdin is None:
                raise Unreadable(f"{STDIN} is closed")
            paths.append(None)
            continue
        try:
            os.stat(name)  # noqa: PTH116  To a Path, an empty name is this folder.
            found = files_in(Path(name))
        except OSError as error:
            raise cannot_read(name or "a file with no name", error) from None
        if not found:
            raise Unreadable(f"{name} holds no .json, .jsonl or .ndjson files, with or without .gz")
        if closed := next((each for each in found if not os.access(each, os.R_OK)), None):
            raise Unreadable(
                f"cannot read {closed}: {'Permission denied' if closed.exists() else 'it is gone'}"
            )
        paths += found
    return paths


def _import(importer: Importer, paths: Sequence[Path | None]) -> None:
    from lineage_emitters.events.files import cannot_read

    total, done = _size(paths), 0
    with progress("Importing") as show:

        def advance(size: int) -> None:
            nonlocal done
            show(done := done + size, total, importer.new + importer.duplicates)

        for path in paths:
            try:
                opened = path.open("rb") if path else nullcontext(cast("io.BufferedReader", sys.stdin.buffer))
            except OSError as error:
                raise cannot_read(path, error) from None
            with opened as file:
                importer.read(str(path or STDIN), file, advance)
        importer.flush()


def _size(paths: Sequence[Path | None]) -> int | None:
    """Unknown, if one is a pipe."""
    found = [path.stat() if path else None for path in paths]
    sizes = [each.st_size for each in found if each and stat.S_ISREG(each.st_mode)]
    return sum(sizes) if len(sizes) == len(paths) else None


def _list_bad(importer: Importer) -> None:
    from lineage_emitters.events.splitting import Place

    for each in importer.listed:
        _say(f"{each['file']}, {Place(each['line'], each['item'])}: {each['reason']}")
    if more := importer.bad - len(importer.listed):
        _say(f"and {more:,} more bad line{'s' * (more != 1)}")


def _say(text: str) -> None:
    print(f"lineage-emitters: {printable(redact(text))}", file=sys.stderr)
