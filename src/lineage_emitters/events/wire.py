"""Any OpenLineage event, ours or another integration's, as JSON that is valid and holds no secret.

Every event passes here before it reaches the disk.
"""

from __future__ import annotations

import json
import math
import numbers
from collections.abc import Mapping
from datetime import date, datetime, time, timezone
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from itertools import islice
from pathlib import PurePath
from typing import Any
from uuid import UUID

import attrs

from lineage_emitters.redaction import MASK, Redactor, is_secret_key, redact, redact_error

Json = dict[str, Any]

MAX_DEPTH = 64

_VERBATIM = {
    "_producer",
    "_schemaURL",
    "schemaURL",
    "producer",
    "runId",
    "eventTime",
    "eventType",
}
_NAMES = {
    "type",
    "subtype",
    "namespace",
    "name",
    "field",
    "columns",
    "version",
    "path",
    "branch",
    "integration",
    "jobType",
    "kind",
}
_KEYS = {*_VERBATIM, *_NAMES, "run", "job", "root", "facets", "inputs", "outputs", "fields", "key", "value"}
_CONTAINERS = (list, tuple, set, frozenset, Mapping)
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode
_is_secret_key = lru_cache(maxsize=4096)(is_secret_key)


@attrs.frozen
class Ready:
    """JSON without any None, whose only strings from outside are `names`. Only those need a look."""

    value: Any
    names: set[str]


def to_plain(event: object) -> Json:
    """As OpenLineage's own serialiser, it leaves out every None."""
    plain = _Cleaner().value(event, "")
    if not isinstance(plain, dict):
        raise TypeError(f"a {type(event).__name__} is no OpenLineage event")
    error = at(plain, "run", "facets", "errorMessage")
    for key in ("message", "stackTrace"):
        if isinstance(text := at(error, key), str):
            error[key] = redact_error(text)
    return plain


def plain_value(value: object, room: int) -> Any:
    """A user's value of any size, without its secrets. About `room` parts and characters are kept."""
    left = [room]

    def cut(part: object, depth: int) -> object:
        left[0] -= 1
        if isinstance(part, str):
            text = clipped(part, max(left[0], 1))
            left[0] -= len(text)
            return text
        if not isinstance(part, Mapping | list | tuple | set | frozenset):
            return part if not attrs.has(type(part)) else f"<{type(part).__qualname__}>"
        if depth > MAX_DEPTH // 2:
            return "[cut]"
        kept = (each for each in islice(part, room) if left[0] > 0)
        if isinstance(part, Mapping):
            return {str(key): cut(part[key], depth + 1) for key in kept}
        return [cut(each, depth + 1) for each in kept]

    return _Cleaner().value(cut(value, 0), "")


def clipped(text: str, limit: int) -> str:
    """Redact more than is kept, so that the cut cannot leave half of a secret behind."""
    seen = max(2 * limit, 2_000)
    scrubbed = redact(text[:seen])
    return scrubbed[:limit] + (" [cut]" if len(scrubbed) > limit or len(text) > seen else "")


def time_text(moment: datetime) -> str:
    return moment.astimezone(timezone.utc).isoformat(timespec="microseconds")


def to_bytes(event: Json) -> bytes:
    """One line of ASCII."""
    return _encode(event).encode()


def at(value: Any, *keys: str) -> Any:
    """What stands at a path; None if nothing does."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def parent_facet(event: Json) -> Any:
    return at(event, "run", "facets", "parent") or at(event, "run", "facets", "parentRun")


@lru_cache(maxsize=1024)
def _field_names(cls: type) -> tuple[str, ...] | None:
    return tuple(field.name for field in attrs.fields(cls)) if attrs.has(cls) else None


def _is_structure(value: object) -> bool:
    """Whether it is a facet, or a column's lineage or metrics, whatever the name that it stands under."""
    marks = ("_producer", "inputFields", "nullCount", "distinctCount", "count")
    return isinstance(value, dict) and any(mark in value for mark in marks)


class _Cleaner:
    """It runs inside `emit`, on some hundreds of values, so the common cases come first and call least."""

    def __init__(self) -> None:
        self._redactor = Redactor()
        self._open: set[int] = set()  # The dicts and lists that we are inside.
        self._names: dict[str, str] = {}  # An event says each of its names many times.

    def value(self, value: Any, key: str, depth: int = 0) -> Any:
        kind: type = type(value)
        if kind is str:
            return self._string(value, key)
        if value is None or kind is bool or kind is int:
            return value
        if kind is Ready:
            is_clean = all(
                (self._names.get(each) or self._string(each, "name")) == each for each in value.names
            )
            return value.value if is_clean else self.value(value.value, key, depth)
        if depth >= MAX_DEPTH or id(value) in self._open:
            return "<nested too deeply>"
        if kind is not list and kind is not dict and (names := _field_names(kind)) is not None:
            return self._object([(name, getattr(value, name)) for name in names], depth + 1)
        if kind is not list and kind is not dict and not isinstance(value, _CONTAINERS):
            return self._scalar(value, key)
        self._open.add(id(value))
        plain: Any
        if kind is list or not (kind is dict or isinstance(value, Mapping)):
            plain = [
                item
                for each in value
                if (item := self.value(each, key, depth + 1)) is not None and item != {}
            ]
        else:
            plain = self._object(
                [
                    (name if name in _KEYS else self._string(str(name), "name"), each)
                    for name, each in value.items()
                ],
                depth + 1,
            )
        self._open.remove(id(value))
        return plain

    def _object(self, pairs: list[tuple[str, Any]], depth: int) -> Json:
        plain: Json = {}
        for key, value in pairs:
            if type(value) is str:
                plain[key] = (key in _NAMES and self._names.get(value)) or self._string(value, key)
            elif value is not None and (item := self.value(value, key, depth)) is not None:
                is_secret = type(item) is not bool and _is_secret_key(key) and not _is_structure(item)
                plain[key] = MASK if is_secret else item
        if "value" in plain and _is_secret_key(str(plain.get("name") or plain.get("key"))):
            plain["value"] = MASK  # An environment variable, or a tag.
        return plain

    def _string(self, given: str, key: str) -> str:
        text = given
        # Postgres, behind most backends, refuses NUL and lone surrogates.
        if not text.isascii() or "\0" in text:
            text = text.replace("\0", "\ufffd").encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if key in _VERBATIM:
            return text
        if key in _NAMES:
            return self._names.get(given) or self._names.setdefault(given, self._redactor.name(text))
        return MASK if text and _is_secret_key(key) else self._redactor.text(text)

    def _scalar(self, value: Any, key: str) -> Any:
        if isinstance(value, Enum):
            return self.value(value.value, key)
        if isinstance(value, date | time):
            return value.isoformat()
        if isinstance(value, str | UUID | PurePath):
            return self._string(str(value), key)
        if isinstance(value, numbers.Integral):
            return int(value)
        if isinstance(value, Decimal):
            whole = value.is_finite() and value.adjusted() < 100 and value == value.to_integral_value()
            return int(value) if whole else None if value.is_nan() else self._scalar(float(value), key)
        if isinstance(value, numbers.Real):
            return float(value) if math.isfinite(value) else None
        return f"<{type(value).__qualname__}>"  # Its own text could hold anything.
