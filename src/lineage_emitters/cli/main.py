"""Exit 0: fine. 1: it found something wrong. 2: it could not tell, or was called wrongly."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence

from lineage_emitters import __version__
from lineage_emitters.cli import (
    check,
    compare,
    doctor,
    export,
    flush,
    history,
    impact,
    import_,
    outbox,
    prune,
    report,
    serve,
    snapshot,
    sources,
    spark_args,
    sql,
    status,
    why,
)
from lineage_emitters.cli.errors import CommandError
from lineage_emitters.cli.output import printable
from lineage_emitters.redaction import redact

_COMMANDS = (
    *(why, impact, history, check, snapshot, report, status, sources, serve),
    *(doctor, flush, outbox, spark_args, import_, export, prune, compare, sql),
)


def new_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lineage-emitters", description="OpenLineage events from Airflow, Spark and dbt."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMANDS:
        name = module.__name__.rpartition(".")[2].rstrip("_").replace("_", "-")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.configure(command)
        command.set_defaults(run=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = new_parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Names hold letters that the locale may lack.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(options.run(options))
    except BrokenPipeError:  # As after `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 2
    except (CommandError, OSError) as error:
        for line in redact(str(error)).split("\n"):
            print(f"lineage-emitters: {printable(line)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
