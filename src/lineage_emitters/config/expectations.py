"""The children that a task is declared to have: a kind such as `dbt`, or a source such as `dbt/shop`."""

from __future__ import annotations

import re
from collections.abc import Iterator

MAX_CHILDREN = 10
MAX_NAME = 200
MAX_DEPTH = 16

_NAME = re.compile(r"[a-z][a-z0-9_-]*(/\S(.*\S)?)?")


def parse_children(value: object) -> tuple[str, ...]:
    names = [value] if isinstance(value, str) else value
    if not (
        isinstance(names, list | tuple)
        and len(names) <= MAX_CHILDREN
        and all(isinstance(name, str) and len(name) <= MAX_NAME and _NAME.fullmatch(name) for name in names)
    ):
        raise ValueError(
            f'must be a kind such as "dbt", a source such as "dbt/shop", or a list of at most {MAX_CHILDREN}'
        )
    return tuple(dict.fromkeys(names))


def parse_expects(value: object) -> dict[str, tuple[str, ...]]:
    if not isinstance(value, dict):
        raise ValueError('must be a table of "<dag id>.<task id>" = "dbt/shop"')
    return dict(_entries(value, ()))


def _entries(table: dict[str, object], path: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """TOML makes tables of a name that has dots and no quotes."""
    for key, value in table.items():
        task = ".".join((*path, key))
        if isinstance(value, dict) and len(path) < MAX_DEPTH:
            yield from _entries(value, (*path, key))
            continue
        if "." not in task:
            raise ValueError(f'has {task[:MAX_NAME]!r}, which is not a "<dag id>.<task id>"')
        try:
            yield task, parse_children(value)
        except ValueError as error:
            raise ValueError(f"of {task[:MAX_NAME]} {error}") from None
