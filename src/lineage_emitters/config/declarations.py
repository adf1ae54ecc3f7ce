"""What lineage.toml adds to the graph: `[[edges]]` and `[[renames]]`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import attrs

from lineage_emitters.config import values as read
from lineage_emitters.config.settings import Settings
from lineage_emitters.model import DatasetId

MAX_ENTRIES = 10_000  # Of each kind.
MAX_LISTED = 1_000  # Datasets or columns in one entry.
MAX_NAME = 4_096

Named = str | DatasetId  # Text is an address, or a short name.
_Entry = TypeVar("_Entry")

_OTHER_WORDS = {
    **dict.fromkeys(("source", "upstream", "input", "inputs", "old"), "from"),
    **dict.fromkeys(("target", "downstream", "output", "outputs", "new"), "to"),
    "type": "kind",
    "table": "dataset",
}


class DeclarationError(ValueError):
    """Its text names the entry that is wrong, and the likely fix."""


@attrs.frozen(kw_only=True)
class Edge:
    sources: tuple[Named, ...]
    target: Named
    columns: tuple[tuple[str, str | None], ...] = ()  # From and to. None: it bears on the whole target.
    kind: str | None = None  # These three describe the target.
    owner: str | None = None
    url: str | None = None


@attrs.frozen(kw_only=True)
class Rename:
    old: Named
    new: Named
    dataset: Named | None = None  # If it is given, `old` and `new` are its columns.


@attrs.frozen(cache_hash=True)
class Declarations:
    edges: tuple[Edge, ...] = ()
    renames: tuple[Rename, ...] = ()

    def __or__(self, other: Declarations) -> Declarations:
        if not (other.edges or other.renames):
            return self
        return Declarations(
            tuple(dict.fromkeys(self.edges + other.edges)), tuple(dict.fromkeys(self.renames + other.renames))
        )


def declared(settings: Settings) -> Declarations:
    try:
        return parse(settings.graph_entries)
    except DeclarationError as error:
        raise DeclarationError(f"{settings.file}: {error}") from None


def parse(tables: Mapping[str, object]) -> Declarations:
    return Declarations(entries(tables, "edges", _edge), entries(tables, "renames", _rename))


def entries(
    tables: Mapping[str, object], key: str, parse_entry: Callable[[dict[str, Any]], _Entry]
) -> tuple[_Entry, ...]:
    given = tables.get(key, [])
    if not isinstance(given, list) or not all(isinstance(entry, dict) for entry in given):
        raise DeclarationError(f"each of the {key} must start with [[{key}]], in double brackets")
    if len(given) > MAX_ENTRIES:
        raise DeclarationError(f"there are more than {MAX_ENTRIES:,} [[{key}]]")
    found = []
    for number, entry in enumerate(given, 1):
        try:
            found.append(parse_entry(read.folded_keys(entry)))
        except ValueError as error:
            raise DeclarationError(f"[[{key}]] {number}: {error}") from None
    return tuple(found)


def read_keys(
    entry: Mapping[str, object], parsers: Mapping[str, Callable[[object], Any]], needed: tuple[str, ...]
) -> dict[str, Any]:
    values = {}
    for key, given in entry.items():
        if key not in parsers:
            fix = read.did_you_mean(_OTHER_WORDS.get(key, key), parsers)
            raise ValueError(f"unknown key {key[:100]!r}{fix or '; the keys are ' + ', '.join(parsers)}")
        try:
            values[key] = parsers[key](given)
        except ValueError as error:
            raise ValueError(f"{key} {error}") from None
    if missing := [key for key in needed if key not in values]:
        raise ValueError(f"it needs {' and '.join(missing)}")
    return values


def parse_name(value: object) -> str:
    if len(text := read.parse_text(value)) > MAX_NAME:
        raise ValueError(f"is longer than {MAX_NAME:,} characters")
    return text.encode(errors="replace").decode()


def listed(value: object) -> list[object]:
    """One value stands for a list of it."""
    if not isinstance(value, list):
        return [value]
    if not 0 < len(value) <= MAX_LISTED:
        raise ValueError(f"must list 1 to {MAX_LISTED:,} names")
    return value


def _edge(entry: dict[str, Any]) -> Edge:
    parsers: dict[str, Callable[[object], Any]] = {
        "from": lambda value: tuple(map(_named, listed(value))),
        "to": _named,
        "columns": _columns,
        "kind": lambda value: parse_name(value).lower(),
        "owner": parse_name,
        "url": read.parse_url,
    }
    values = read_keys(entry, parsers, ("from", "to"))
    if "columns" in values and len(values["from"]) > 1:
        raise ValueError("it has columns, so from must be one dataset")
    return Edge(sources=values.pop("from"), target=values.pop("to"), **values)


def _rename(entry: dict[str, Any]) -> Rename:
    part = parse_name if "dataset" in entry else _named
    values = read_keys(entry, {"dataset": _named, "from": part, "to": part}, ("from", "to"))
    if values["from"] == values["to"]:
        raise ValueError("from and to are the same")
    return Rename(old=values["from"], new=values["to"], dataset=values.get("dataset"))


def _named(value: object) -> Named:
    if isinstance(value, dict) and (parts := read.folded_keys(value)).keys() == {"namespace", "name"}:
        return DatasetId(parse_name(parts["namespace"]), parse_name(parts["name"]))
    if not isinstance(value, str):
        raise ValueError('must be a dataset\'s name, or {namespace = "...", name = "..."}')
    return parse_name(value)


def _columns(value: object) -> tuple[tuple[str, str | None], ...]:
    if not isinstance(value, dict):
        return tuple((parse_name(each), None) for each in listed(value))
    return tuple(
        (parse_name(each), parse_name(target))
        for target in map(str, listed(list(value)))
        for each in listed(value[target])
    )
