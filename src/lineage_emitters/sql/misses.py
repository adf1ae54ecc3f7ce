"""Names that are in none of a query's tables, for who must know whether it would run.

A gap tells only of those that reach an output, and the engine refuses the others too.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from lineage_emitters import flow

_noted: ContextVar[dict[str, str] | None] = ContextVar("misses", default=None)


@contextmanager
def noting() -> Iterator[dict[str, str]]:
    """Each name, by the reason that its flow gives."""
    token = _noted.set(noted := dict[str, str]())
    try:
        yield noted
    finally:
        _noted.reset(token)


def missed(name: str, described: str) -> flow.Flow:
    reason = f"{described} is in none of the tables that were read"
    if (noted := _noted.get()) is not None:
        noted[reason] = name
    return flow.unknown(reason)
