"""List a dataset's writes, the attempts that failed, and the changes of its schema."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from lineage_emitters.cli import asking, telling
from lineage_emitters.cli.output import printable, styled
from lineage_emitters.cli.telling import Json, Names, when

_WROTE = {True: "", False: "nothing", None: "unknown"}


def configure(parser: argparse.ArgumentParser) -> None:
    asking.configure(parser, is_walk=False)
    parser.add_argument(
        "--partition", metavar="P", help="only the writes of this one, such as day=2025-03-01"
    )
    parser.add_argument(
        "--limit", metavar="N", help="how many writes to list, the newest first (default: 1000)"
    )


def run(options: argparse.Namespace) -> int:
    return asking.answer("history", options, _lines)


def _lines(answer: Json) -> Iterator[str]:
    writes, partition = answer["writes"], answer["partition"]
    names = Names([answer["dataset"]])
    yield telling.heading(
        f"History of {telling.subject(answer, names)}" + f", partition {partition}" * bool(partition)
    )
    if not writes:
        yield f"No run is known to have written {'that partition' if partition else 'it'}."
    else:
        head = ("TIME (UTC)", "STATE", "JOB", "TRY", "ROWS", "WROTE", "COMMIT", "RUN")
        lines = telling.table([head, *map(_row, writes)])
        yield next(lines)
        for write, line in zip(writes, lines, strict=True):
            yield line
            yield from (styled(printable(f"    {remark}"), "yellow") for remark in _remarks(write, answer))
    if answer["more"]:
        yield "There are older ones. Raise --limit, or go back with --at."
    if answer["schema_changes"]:
        yield ""
        yield telling.heading("Schema changes")
    for change in answer["schema_changes"]:
        said = change["message"].removeprefix("schema changed: ")
        yield printable(f"  {when(change['time'])}  {said}  ({change['job']})")
    yield from telling.gaps(answer)


def _row(write: Json) -> tuple[str, ...]:
    is_whole = write.get("covers") == "whole"
    wrote = [(write["operation"] or "").lower(), "all partitions" if is_whole else write["partition"]]
    return (
        when(write["time"]),
        write["state"],
        write["job"]["name"],
        str(write["attempt"] or ""),
        "" if write["rows"] is None else f"{write['rows']:,}",
        _WROTE[write["written"]] or " ".join(filter(None, wrote)),
        (write["commit"] or "")[:12],
        write["id"],
    )


def _remarks(write: Json, answer: Json) -> Iterator[str]:
    if write["dataset"]["address"] != answer["dataset"]["address"]:
        yield f"under the name {write['dataset']['name']}"
    if write["error"]:
        yield write["error"].strip().partition("\n")[0]
    yield from (each["message"] for each in write["changes"] if not each["minor"])
