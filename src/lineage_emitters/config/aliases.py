"""Readers of the tables of prefix and pattern aliases. A mistake names its entry."""

from __future__ import annotations

import re
from collections.abc import Callable

from lineage_emitters.config.values import parse_text

MAX_ENTRIES = 1_000  # In each table.
MAX_LENGTH = 1_000  # Characters on each side of an entry.

_ADDRESS = re.compile(r"/|[A-Za-z][A-Za-z0-9+.-]*:/|arn:aws:glue:|[\w.-]+(?:/|$)")
_CREDENTIAL = re.compile(r"://[^/@:(\[]*:[^/@]*@|(?<![/)\]*+])\?\w+=")  # Not a pattern's `/?env=`.
_EXAMPLE = "such as s3://lake/raw, /data or postgres://db:5432/shop.public"


def parse_prefixes(value: object) -> dict[str, str]:
    return _table(value, "prefix", _check_prefix)


def parse_patterns(value: object) -> dict[str, str]:
    return _table(value, "pattern", _check_pattern)


def entry_name(number: int, key: str) -> str:
    return f"entry {number}" if _CREDENTIAL.search(key) else f"entry {number} ('{key[:100]}')"


def _table(value: object, kind: str, check: Callable[[str, str], None]) -> dict[str, str]:
    if not isinstance(value, dict):
        raise ValueError(f"must be a table of '{kind}' = 'what to use instead'")
    if len(value) > MAX_ENTRIES:
        raise ValueError(f"has more than {MAX_ENTRIES:,} entries")
    table = {}
    for number, (key, given) in enumerate(value.items(), 1):
        try:
            if isinstance(given, dict):  # TOML reads a bare key with a dot in it as a table.
                raise ValueError("must have its key in quotes, and text as its value")
            source, target = parse_text(key), parse_text(given)
            if max(len(source), len(target)) > MAX_LENGTH:
                raise ValueError(f"is longer than {MAX_LENGTH:,} characters")
            if _CREDENTIAL.search(source) or _CREDENTIAL.search(target):
                raise ValueError("holds a password or a query, which no dataset's name has")
            check(source, target)
        except ValueError as error:
            raise ValueError(f"{entry_name(number, key)} {error}") from None
        table[source] = target
    return table


def _check_prefix(prefix: str, target: str) -> None:
    if "*" in prefix + target:
        raise ValueError("has a *. A prefix needs none; for more, use pattern_aliases")
    if not (_ADDRESS.match(prefix) and _ADDRESS.match(target)):
        raise ValueError(f"needs the start of a dataset's address on both sides, {_EXAMPLE}")


def _check_pattern(pattern: str, target: str) -> None:
    try:
        compiled = re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    try:
        compiled.sub(target, "")  # This reads the replacement, even with nothing to replace.
    except (re.error, IndexError) as error:
        raise ValueError(f"has a replacement that cannot be used: {error}") from None
    if compiled.groups and re.search(r"\$\{?\d", target):
        raise ValueError(r"has $ before a number. A group is written \1")
    if not (target.startswith("\\") or _ADDRESS.match(target.partition("\\")[0])):
        raise ValueError(f"must give a dataset's address, {_EXAMPLE}")
