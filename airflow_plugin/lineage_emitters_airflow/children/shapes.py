"""Reads and changes operators' arguments. Tasks share them, so a change is always made to a copy."""

from __future__ import annotations

import ast
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

MAX_TEXT = 1_000_000  # Characters of an argument that is given as text.


class Unreachable(Exception):
    """There is no safe way in. The message says why, and what to do."""


def unrecognised(what: str) -> Unreachable:
    return Unreachable(f"we do not recognise its {what}; pass the parent with a macro")


def argument(task: Any, name: str) -> Any:
    if not hasattr(task, name):
        raise unrecognised(f"arguments, which lack `{name}`")
    return getattr(task, name)


def as_mapping(value: Any, name: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping | None):
        raise unrecognised(f"`{name}`")
    return value or {}


def as_list(value: Any, name: str) -> list[Any]:
    if isinstance(value, str | bytes) or not isinstance(value, Sequence | None):
        raise unrecognised(f"`{name}`")
    return list(value or ())


def as_text(value: Any, name: str) -> str:
    if not isinstance(value, str | None):
        raise unrecognised(f"`{name}`")
    return value or ""


def parsed(value: Any, name: str, *, may_be_json: bool = False) -> Any:
    """A template gives text, which the operator would read in the same way."""
    if not (isinstance(value, str) and value):
        return value
    readers: list[Callable[[str], Any]] = [json.loads] if may_be_json else []
    for read in (*readers, ast.literal_eval) if len(value) <= MAX_TEXT else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return read(value)
    raise unrecognised(f"`{name}`")


def _is_message(holder: Any) -> bool:
    """Google's clients take these and dicts, in any mix."""
    return any(kind.__module__ == "proto.message" for kind in type(holder).__mro__)


def field(holder: Any, key: str) -> Any:
    """None where it is not set."""
    if _is_message(holder):
        return getattr(holder, key) if hasattr(holder, key) and key in holder else None
    if not isinstance(holder, Mapping | None):
        raise unrecognised(f"{type(holder).__name__}, where we look for `{key}`")
    return (holder or {}).get(key)


def changed(holder: Any, path: Sequence[str], change: Callable[[Any], Any]) -> Any:
    """With `change` applied at the end of `path`. The very same object, if that changes nothing."""
    if not path:
        return change(holder)
    old = field(holder, path[0])
    if (new := changed(old, path[1:], change)) is old:
        return holder
    if not _is_message(holder):
        return {**(holder or {}), path[0]: new}
    copy = type(holder)(holder)
    setattr(copy, path[0], new)
    return copy


def each_changed(listed: Any, name: str, change: Callable[[Any], Any], misses: list[str]) -> Any:
    """An item that cannot be reached is left as it is, and does not hold the others back."""
    old = as_list(listed, name)
    new = list(old)
    for at, item in enumerate(old):
        try:
            new[at] = change(item)
        except Unreachable as error:
            misses.append(f"item {at + 1} of `{name}`: {error}")
    return listed if all(one is other for one, other in zip(old, new, strict=True)) else new
