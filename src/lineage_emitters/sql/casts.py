"""The types that a query states for its columns, before any engine has run it."""

from __future__ import annotations

from sqlglot import exp

from lineage_emitters.sql.dialect import Dialect
from lineage_emitters.sql.errors import NotUnderstood

_Type = exp.DataType.Type
_ONE_NUMBER = ("oracle", "snowflake")  # They store an integer as a decimal.


def stated(query: str, dialect: Dialect) -> dict[str, str]:
    """By name in lower case, where the only expression that is given that name is a cast."""
    try:
        tree = dialect.parse_fully(query)
    except (NotUnderstood, RecursionError):
        return {}
    named: dict[str, list[exp.Expr]] = {}
    for node in tree.walk():
        if isinstance(node, exp.SetOperation):
            return {}
        if isinstance(node, exp.Alias):
            named.setdefault(node.alias.lower(), []).append(node.this.unnest())
    return {
        name: dialect.render(first.to)
        for name, (first, *others) in named.items()
        if isinstance(first, exp.Cast) and not others
    }


def differ(one: str, other: str, dialect: Dialect) -> bool:
    """Whether two types surely are different, however the engine spells them."""
    families = {_family(each, dialect) for each in (one, other)}
    return len(families) == 2 and None not in families


def _family(written: str, dialect: Dialect) -> str | None:
    if (parsed := dialect.parse_type(written)) is None:
        return None
    if parsed.this in exp.DataType.TEXT_TYPES:
        return "text"
    if parsed.this in (_Type.BOOLEAN, _Type.BIT):
        return "integer" if dialect.family == "mysql" else "boolean"
    if parsed.this in exp.DataType.NUMERIC_TYPES:
        is_whole = parsed.this in exp.DataType.INTEGER_TYPES and dialect.family not in _ONE_NUMBER
        return "integer" if is_whole else "number"
    if parsed.this in exp.DataType.TEMPORAL_TYPES:
        return "date" if parsed.this in (_Type.DATE, _Type.DATE32) else "time"
    return None
