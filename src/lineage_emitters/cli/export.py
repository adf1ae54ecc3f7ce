"""Write the stored events as JSON lines, from the collector or else this machine's own store."""

from __future__ import annotations

import argparse
import gzip
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime, timezone
from pathlib import Path
from typing import IO

from lineage_emitters.cli.errors import CommandError, checked_settings, stopping_on
from lineage_emitters.cli.output import printable
from lineage_emitters.cli.progress import progress
from lineage_emitters.cli.writing import whole_file


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", nargs="?", default="-", help="in gzip if it ends in .gz (default: stdout)"
    )
    parser.add_argument(
        "--since", metavar="TIME", help="only events made from then on: ISO 8601, a date, or such as '2h ago'"
    )
    parser.add_argument("--until", metavar="TIME", help="only events made before then")
    parser.add_argument("--json", action="store_true", help="print the result as JSON. It needs a FILE")
    parser.add_argument(
        "--journal", action="store_true", help="from this machine's own store, and ask no collector"
    )


def run(options: argparse.Namespace) -> int:
    from lineage_emitters import questions
    from lineage_emitters.questions.archive import pages, store_of

    now, path = datetime.now(timezone.utc), None if options.file == "-" else Path(options.file)
    since, until = _time("--since", options.since, now), _time("--until", options.until, now)
    if since and until and since >= until:
        raise CommandError("--since must be before --until")
    if options.json and path is None:
        raise CommandError("--json needs a FILE, since the events would go to stdout too")
    count = 0
    with stopping_on(*questions.ERRORS):
        store = store_of(checked_settings(), by_journal=options.journal)
        is_free = path is not None or not sys.stdout.isatty()
        with _output(path) as file, progress("Exporting", is_wanted=is_free) as show:
            for page in pages(store, since, until):
                file.write(b"".join(line + b"\n" for line in page.events))
                show(page.next, page.last, count := count + len(page.events))
    if store.note:
        print(printable(f"lineage-emitters: {store.note}"), file=sys.stderr)
    if options.json:
        print(json.dumps({"events": count, "file": str(path), "from": store.origin, "note": store.note}))
    else:
        said = f"Exported {count:,} event{'s' * (count != 1)} from {store.name}" + f" to {path}" * bool(path)
        print(printable(f"{said}."), file=sys.stderr)
    return 0


def _time(option: str, text: str | None, now: datetime) -> datetime | None:
    if text is None:
        return None
    from lineage_emitters.config.times import parse_time

    try:
        return parse_time(text, now)
    except ValueError as error:
        raise CommandError(f"{option}: {error}") from None


@contextmanager
def _output(path: Path | None) -> Iterator[IO[bytes] | gzip.GzipFile]:
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    try:
        with whole_file(path, is_private=True) as file:
            is_packed = path.name.lower().endswith(".gz")
            with gzip.GzipFile("", "wb", 6, file, mtime=0) if is_packed else nullcontext(file) as output:
                yield output
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CommandError(f"cannot export to {path}: {error.strerror or error}") from None
