"""JSON that we made ourselves, by orjson where the `server` extra has brought it.

The two libraries spell some values differently, so only `canonical` is fit to be hashed for the store.
"""

from __future__ import annotations

import json
import re
from typing import Any

try:
    import orjson
except ImportError:
    orjson = None  # type: ignore[assignment]

_sorted = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode
_EXPONENT = re.compile(rb"e[-+]?\d+[,\]}]")


def loads(text: str) -> Any:
    try:
        return orjson.loads(text) if orjson else json.loads(text)
    except ValueError:  # orjson refuses half of a surrogate pair.
        return json.loads(text)


def dumps(value: object) -> bytes:
    try:
        if orjson:
            return orjson.dumps(value)
    except TypeError:  # As above, and also named tuples and integers past 64 bits.
        pass
    return json.dumps(value, separators=(",", ":"), check_circular=False).encode()


def canonical(value: object) -> bytes:
    """With sorted keys, and always as the standard library spells it."""
    try:
        text = orjson.dumps(value, option=orjson.OPT_SORT_KEYS) if orjson else b""
    except TypeError:
        text = b""
    # They differ in what is not printable ASCII, in very large and small numbers, and in NaN, a null here.
    is_alike = text.isascii() and not any(each in text for each in (b"\x7f", b"0.0000", b"null"))
    return text if text and is_alike and not _EXPONENT.search(text) else _sorted(value).encode()
