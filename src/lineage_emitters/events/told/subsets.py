"""The part of a dataset that was written, as alternatives, each of bounds that all hold."""

from __future__ import annotations

import re
from urllib.parse import unquote

from lineage_emitters.events.parsing import text_of
from lineage_emitters.events.told.keys import mapping, mappings

MAX_SLICES = 10_000

Slices = list[list[list[str]]]  # A bound is a column, an operator and a value.

_OPERATORS = {
    "EQUAL": "=",
    "LESS_THAN": "<",
    "LESS_EQUAL_THAN": "<=",
    "GREATER_THAN": ">",
    "GREATER_EQUAL_THAN": ">=",
}
_MIRRORED = str.maketrans("<>", "><")
_FOLDER = re.compile(r"(?:^|/)([^/=]+)=([^/]*)")


def slices_of(condition: object) -> Slices:
    """Empty if it is not understood."""
    given = mapping(condition)
    kind = given.get("type")
    if kind == "binary":
        return _joined(slices_of(given.get("left")), slices_of(given.get("right")), given.get("operator"))
    if kind == "compare":
        return _compared(mapping(given.get("left")), mapping(given.get("right")), given.get("comparison"))
    found = []
    if kind == "partition":
        found = [
            [[_text(key), "=", _text(value)] for key, value in mapping(each.get("dimensions")).items()]
            for each in mappings(given.get("partitions"))
        ]
    elif kind == "location" and type(locations := given.get("locations")) is list:
        found = [bounds_in_path(_text(each)) for each in locations]
    return found if all(found) and len(found) <= MAX_SLICES else []


def bounds_in_path(path: str) -> list[list[str]]:
    return [[column, "=", unquote(value)] for column, value in _FOLDER.findall(path)]


def _joined(left: Slices, right: Slices, operator: object) -> Slices:
    if str(operator).upper() == "OR":
        return left + right if left and right and len(left) + len(right) <= MAX_SLICES else []
    if str(operator).upper() != "AND":
        return []
    size = len(left) * sum(map(len, right)) + len(right) * sum(map(len, left))
    if not (left and right) or size > 10 * MAX_SLICES:
        return left or right  # It takes in more than was written, and so misses nothing.
    return [one + other for one in left for other in right]


def _compared(left: dict[str, object], right: dict[str, object], comparison: object) -> Slices:
    operator = _OPERATORS.get(str(comparison).upper())
    if operator and "field" in left and "value" in right:
        return [[[_text(left["field"]), operator, _text(right["value"])]]]
    if operator and "field" in right and "value" in left:
        return [[[_text(right["field"]), operator.translate(_MIRRORED), _text(left["value"])]]]
    return []


def _text(value: object) -> str:
    return text_of(str(value)) or ""
