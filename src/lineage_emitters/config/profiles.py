"""Which form of event an HTTP backend gets."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from lineage_emitters.config.values import parse_names, parse_switch

AUTO, PLAIN, DATAHUB = "auto", "plain", "datahub"
TABLES = "tables"  # In `lowercase`: those of every platform, but no path.

_DATAHUB_PATH = "/openapi/openlineage"


def parse_profile(value: object) -> str:
    if (word := str(value).strip().lower()) not in (AUTO, PLAIN, DATAHUB):
        raise ValueError(f'must be "{AUTO}", "{PLAIN}" or "{DATAHUB}"')
    return word


def parse_lowercase(value: object) -> tuple[str, ...]:
    """A switch, or the platforms as their namespaces begin."""
    with suppress(ValueError):
        return (TABLES,) * parse_switch(value)
    with suppress(ValueError):
        platforms = tuple(each.lower() for each in parse_names(value))
        if all(re.fullmatch(r"[a-z][a-z0-9-]*", each) for each in platforms):
            return platforms
    raise ValueError('must be true, false or a list of at most 200 platforms, such as ["snowflake"]')


_KEYS: dict[str, Callable[[object], Any]] = {"profile": parse_profile, "lowercase": parse_lowercase}


class Profile(NamedTuple):
    name: str = AUTO
    lowercase: tuple[str, ...] = ()

    def for_transport(self, transport: Mapping[str, Any], url: str) -> Profile:
        """The transport's own keys beat these, and its URL settles `auto`."""
        values: dict[str, Any] = dict(zip(_KEYS, self, strict=True))
        for key in _KEYS.keys() & transport.keys():
            with suppress(ValueError):  # `mistakes_in` names it.
                values[key] = _KEYS[key](transport[key])
        name = values["profile"]
        if name == DATAHUB or (name == AUTO and _DATAHUB_PATH in url):
            return Profile(DATAHUB, values["lowercase"])
        return Profile(PLAIN)


def mistakes_in(transport: Mapping[str, Any]) -> Iterator[str]:
    """Only an HTTP transport has these keys. Another kind may have a `profile` of its own."""
    for key, parse in _KEYS.items():
        try:
            if key in transport and transport["type"] == "http":
                parse(transport[key])
        except ValueError as error:
            yield f"{key} {error}"
