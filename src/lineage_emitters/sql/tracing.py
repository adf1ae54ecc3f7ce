"""What the modules that trace expressions share: the path to a node, and what a tracer offers them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple, Protocol

from sqlglot import exp

from lineage_emitters import flow
from lineage_emitters.flow import Flow
from lineage_emitters.model import Transformation as Kind
from lineage_emitters.sql.dialect import Dialect
from lineage_emitters.sql.relations import Relations
from lineage_emitters.sql.scopes import Scope


class Path(NamedTuple):
    """What lies between a node and the result of the whole expression."""

    kind: Kind = Kind.IDENTITY
    masking: int = 0
    blurs: bool = False


START = Path()
Outcome = Flow | Iterable[tuple["exp.Expr", Path]]  # A node's whole flow, or the nodes that make it up.


@cache
def then(path: Path, kind: Kind, masking: int = 0, blurs: bool = False) -> Path:
    return Path(flow.compose(kind, path.kind), path.masking | masking, path.blurs or blurs)


class Tracing(Protocol):
    scope: Scope
    relations: Relations
    dialect: Dialect
    hidden: str | None  # Why the expression may have a source that no column shows.

    def trace(self, expression: exp.Expr, kind: Kind = Kind.IDENTITY) -> Flow:
        """The flow of a whole value. If it names no column but may have a hidden source, that is unknown."""

    def walk(self, expression: exp.Expr, start: Path = START) -> Flow:
        """The flow of a part of a value."""

    def name(self, parts: Sequence[str]) -> Flow: ...

    def with_bound(self, names: Mapping[str, Flow], body: exp.Expr) -> Flow:
        """The flow of the body of a lambda or a comprehension."""


def dotted(node: exp.Expr, dialect: Dialect) -> list[str] | None:
    """The parts of `a.b.c`, if it is no more than that."""
    parts: list[exp.Expr] = []
    while isinstance(node, exp.Dot):
        parts.append(node.expression)
        node = node.this
    parts += reversed(node.parts) if isinstance(node, exp.Column) else [node]
    is_plain = all(isinstance(part, exp.Identifier) for part in parts)
    return [dialect.column(part) for part in reversed(parts)] if is_plain else None
