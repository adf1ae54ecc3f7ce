"""A question's parameters, and the ways in which it can have no answer."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import datetime

from lineage_emitters.config.times import parse_time
from lineage_emitters.config.values import did_you_mean

MAX_LENGTH = 10_000  # Characters in a value.
MAX_VALUES = 500


class Unanswerable(Exception):
    """Its text is written for the user."""

    def __init__(self, text: str, candidates: Sequence[str] = ()) -> None:
        super().__init__(text)
        self.candidates = list(candidates)


class Unknown(Unanswerable):
    pass


class Query:
    """An empty value counts as left out."""

    def __init__(self, pairs: Iterable[tuple[str, str]], now: datetime) -> None:
        self.now = now
        self._values: dict[str, list[str]] = {}
        for count, (name, value) in enumerate(pairs):
            if count == MAX_VALUES or len(value) > MAX_LENGTH:
                raise Unanswerable(f"a question takes {MAX_VALUES} values of {MAX_LENGTH:,} characters")
            if value.strip():
                self._values.setdefault(name, []).append(value.encode(errors="replace").decode())

    def allow(self, names: Sequence[str]) -> None:
        """A misspelt parameter must not pass for the answer to another question."""
        for name in self._values.keys() - set(names):
            raise Unanswerable(f"unknown parameter {name[:100]!r}{did_you_mean(name, names)}")

    def all(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def text(self, name: str) -> str | None:
        return next(reversed(self.all(name)), None)

    def needed(self, name: str) -> str:
        if (text := self.text(name)) is None:
            raise Unanswerable(f"it needs a {name}")
        return text

    def time(self, name: str) -> float | None:
        try:
            return parse_time(text, self.now).timestamp() if (text := self.text(name)) else None
        except ValueError as error:
            raise Unanswerable(f"{name} {error}") from None

    def count(self, name: str, default: int, limit: int, least: int = 1) -> int:
        text = self.text(name) or str(default)
        if not (text.isascii() and text.isdecimal() and len(text) < 10 and least <= int(text) <= limit):
            raise Unanswerable(f"{name} must be a number from {least} to {limit:,}")
        return int(text)
