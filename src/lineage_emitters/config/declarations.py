"""What lineage.toml says of the graph: its edges, renames, tags, rules and prices."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import attrs

from lineage_emitters.config import values as read
from lineage_emitters.config.entries import DeclarationError, entries, listed, parse_name, read_keys
from lineage_emitters.config.prices import Prices, parse_prices
from lineage_emitters.config.rules import Rule, Tagged, parse_rule, parse_tags
from lineage_emitters.config.settings import Settings
from lineage_emitters.model import DatasetId

Named = str | DatasetId  # Text is an address, or a short name.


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
    tags: tuple[Tagged, ...] = ()
    rules: tuple[Rule, ...] = ()
    prices: Prices | None = None

    def __or__(self, other: Declarations) -> Declarations:
        """With an asker's own. Its rules take the place of these, so that it can try a change to them."""
        if not (other.edges or other.renames or other.tags or other.rules or other.prices):
            return self
        return Declarations(
            tuple(dict.fromkeys(self.edges + other.edges)),
            tuple(dict.fromkeys(self.renames + other.renames)),
            tuple(dict.fromkeys(self.tags + other.tags)),
            other.rules or self.rules,
            other.prices or self.prices,
        )


def declared(settings: Settings) -> Declarations:
    try:
        return parse(settings.graph_entries)
    except DeclarationError as error:
        raise DeclarationError(f"{settings.file}: {error}") from None


def parse(tables: Mapping[str, object]) -> Declarations:
    return Declarations(
        entries(tables, "edges", _edge),
        entries(tables, "renames", _rename),
        parse_tags(tables.get("tags", {})),
        entries(tables, "rules", parse_rule),
        parse_prices(tables["prices"]) if "prices" in tables else None,
    )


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
