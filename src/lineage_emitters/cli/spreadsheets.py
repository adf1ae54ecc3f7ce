"""CSV whose cells stay text, in a spreadsheet and on a terminal."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

from lineage_emitters.cli.output import printable

# Some spreadsheets skip leading space, and some take the full-width signs for the plain ones.
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
_KEPT = re.compile(r"([\t\n])")


def write(file: TextIO, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([cell(row.get(column)) for column in columns] for row in rows)


def cell(value: object) -> str:
    """What is not known is empty."""
    if value is None or isinstance(value, bool):
        return {None: "", True: "true", False: "false"}[value]
    if isinstance(value, float):
        return f"{value:.6f}".rstrip("0").removesuffix(".")
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    mark = "'" * bool(_FORMULA.match(text))
    if text.isprintable():
        return mark + text
    parts = _KEPT.split(text.replace("\r\n", "\n"))
    return mark + "".join(part if at % 2 else printable(part) for at, part in enumerate(parts))
