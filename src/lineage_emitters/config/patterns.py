"""A dataset's name with `*` and `?` in it."""

from __future__ import annotations

import difflib
import fnmatch
import re
from functools import lru_cache

import attrs

MAX_WILDCARDS = 20

_ALIKE = 0.85


@attrs.frozen
class Pattern:
    """It matches the last parts of a name, whatever their case: `ml.*` matches `shop.ml.features`.

    Only one with a slash is held against the whole address, or `ml.*` would match a host called `ml.corp`.
    """

    text: str = attrs.field()

    @text.validator
    def _check(self, _field: object, text: str) -> None:
        if text.count("*") > MAX_WILDCARDS:
            raise ValueError(f"has more than {MAX_WILDCARDS} wildcards")

    @property
    def is_wild(self) -> bool:
        return "*" in self.text or "?" in self.text

    @property
    def literal(self) -> str:
        """What the address of every match holds, in lower case."""
        return max(re.split(r"[*?]", self.text.lower().strip("/")), key=len)

    def matches(self, name: str, address: str) -> bool:
        text = address if "/" in self.text else name
        return _compiled(self.text).match(f"/{text.lower().rstrip('/')}") is not None

    def resembles(self, name: str) -> bool:
        """Whether it may be a misspelling of a pattern that matches."""
        parts = re.split(r"[./]", self.text.lower()[-200:])
        tail = re.split(r"[./]", name.lower()[-200:])[-len(parts) :]
        meant = (given if "*" in given else own for given, own in zip(parts, tail, strict=False))
        return difflib.SequenceMatcher(None, ".".join(parts), ".".join(meant)).ratio() >= _ALIKE

    def __str__(self) -> str:
        return self.text


def matches_whole(pattern: str, text: str) -> bool:
    """For a column's name."""
    return fnmatch.fnmatchcase(text.lower(), _plain(pattern))


@lru_cache(maxsize=2**14)
def _compiled(text: str) -> re.Pattern[str]:
    start = "/" if text.startswith("/") else "*[./:]"
    return re.compile(fnmatch.translate(start + _plain(text.rstrip("/"))))


def _plain(text: str) -> str:
    return text.lower().replace("[", "[[]")
