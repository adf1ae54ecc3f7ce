"""The parts of answers, for a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from lineage_emitters.cli.output import printable, styled

MAX_COLUMN_WIDTH = 60  # A longer cell pushes the rest of its own row aside.
MAX_DIFF_LINES = 20
MAX_COLUMNS = 8

Json = dict[str, Any]


class Names:
    """A dataset's name, with its namespace only where the name alone would not do."""

    def __init__(self, nodes: Iterable[Json]) -> None:
        self._nodes = {each["address"]: each for each in nodes}
        self._counts = Counter(each["name"] for each in self._nodes.values())

    def __call__(self, ref: Json) -> str:
        name = ref["address"] if self._counts[ref["name"]] > 1 else ref["name"]
        label = self._nodes.get(ref["address"], {}).get("label", name)
        return str(name if name.rstrip("/").endswith(label) else f"{name} ({label})")


def heading(text: str) -> str:
    return styled(printable(text), "bold")


def when(time: str | None) -> str:
    return f"{time[:10]} {time[11:19]}" if time else "-"


def subject(answer: Json, names: Names) -> str:
    column, at = answer.get("column"), answer["at"]
    return (
        names(answer["dataset"]) + f", column {column}" * bool(column) + f", as of {when(at)} UTC" * bool(at)
    )


def columns(node: Json) -> str:
    listed = node["columns"] or []
    return ", ".join(listed[:MAX_COLUMNS]) + f" and {len(listed) - MAX_COLUMNS} more" * (
        len(listed) > MAX_COLUMNS
    )


def commit(holder: Json) -> str:
    if not holder["commit"]:
        return ""
    said = f"commit {holder['commit'][:12]}" + f" by {holder['author']}" * bool(holder["author"])
    return said + " (plus uncommitted changes)" * bool(holder.get("modified"))


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The first row is the head. A column with nothing in it is left out."""
    kept = [at for at in range(len(rows[0])) if any(row[at] for row in rows[1:])]
    cells = [[printable(row[at]) or "-" for at in kept] for row in rows]
    widths = [min(max(map(len, column)), MAX_COLUMN_WIDTH) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        yield styled(line, None if number else "bold")


def diff(lines: Sequence[str] | None, indent: str) -> Iterator[str]:
    shown = [line for number, line in enumerate(lines or ()) if number or not line.startswith("@")]
    for line in shown[:MAX_DIFF_LINES]:
        text = "..." if line.startswith("@") else f"{line[:1]} {printable(line[1:].expandtabs(4))}".rstrip()
        yield indent + styled(text, {"+": "green", "-": "red"}.get(line[:1], "dim"))
    if len(shown) > MAX_DIFF_LINES:
        yield indent + styled(f"... {len(shown) - MAX_DIFF_LINES} more lines, in --json", "dim")


def gaps(answer: Json) -> Iterator[str]:
    yield ""
    if not answer["gaps"]:
        yield "No gaps are known."
        return
    yield heading("Gaps")
    for kind, message in dict.fromkeys((gap["kind"], gap["message"]) for gap in answer["gaps"]):
        yield f"  {styled(printable(kind) + ':', 'yellow')} {printable(' '.join(message.split()))}"
