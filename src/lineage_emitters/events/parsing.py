"""JSON from outside, within limits."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from datetime import datetime, timezone
from itertools import accumulate
from typing import Any

MAX_NESTING = 100
MAX_VALUES = 2_000_000  # A value takes far more memory than the two or three bytes that spell it.
MAX_TEXT = 4_096  # Of a name or an id.

_CHUNK = 2**16
_ALL_BUT_MARKS = bytes(set(range(256)) - set(b'"[]{},'))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # As signed bytes: one deeper, one less deep.
_BETWEEN_MEMBERS = re.compile(r"[ \t\r\n,]*")
_TIME = re.compile(
    r"(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d(?::\d\d)?)(?:[.,](\d+))?\s?(?:[Zz]|([+-]\d\d):?(\d\d)?)?"
)


class Invalid(ValueError):
    """Its text says what is wrong, and quotes none of the input."""


class TooLarge(Invalid):
    pass


def parse_json(data: bytes) -> Any:
    _check_size(data)
    try:
        return json.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise Invalid(f"it is not UTF-8 text, at byte {error.start}") from None
    except json.JSONDecodeError as error:
        raise Invalid(
            f"it is not valid JSON: {error.msg} (line {error.lineno}, column {error.colno})"
        ) from None
    except ValueError:
        raise Invalid("it holds a number with too many digits") from None


def members_of(array: bytes) -> Iterator[bytes]:
    """The text of each member of an array that `parse_json` has passed. Parsing rounds numbers."""
    text, decode = array.decode("utf-8-sig"), json.JSONDecoder().raw_decode
    end = text.index("[") + 1
    while (gap := _BETWEEN_MEMBERS.match(text, end)) and text[gap.end()] != "]":
        _, end = decode(text, gap.end())
        yield text[gap.end() : end].encode()


def _check_size(data: bytes) -> None:
    """On the text's structure alone, before anything is built from it."""
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in data else data
    marks = unescaped.translate(None, _ALL_BUT_MARKS).replace(b'""', b"")
    values = depth = in_string = 0
    for start in range(0, len(marks), _CHUNK):
        pieces = marks[start : start + _CHUNK].split(b'"')
        outside = b"".join(pieces[in_string::2])
        depths = list(accumulate(memoryview(outside.translate(_STEPS, b",")).cast("b"), initial=depth))
        values, depth, in_string = values + len(outside), depths[-1], (in_string + len(pieces) - 1) % 2
        if max(depths) > MAX_NESTING:
            raise Invalid(f"it is nested more than {MAX_NESTING} levels deep")
        if values > MAX_VALUES:
            raise TooLarge(f"it holds more than {MAX_VALUES:,} commas and brackets")


def text_of(value: object) -> str | None:
    """Text that a database and a terminal can take; None for anything else."""
    if not isinstance(value, str):
        return None
    text = value[:MAX_TEXT]
    return text if text.isascii() else text.encode(errors="replace").decode()


def count_of(value: object) -> int:
    return value if type(value) is int and 0 <= value < 2**40 else 0


def time_of(value: object) -> datetime | None:
    """An ISO 8601 time of the years 1900 to 2999. One with no zone is taken as UTC."""
    if not isinstance(value, str) or not (match := _TIME.fullmatch(value[:100].strip())):
        return None
    day, clock, fraction, hours, minutes = match.groups()
    seconds = f"{clock}:00"[:8] + "." + f"{fraction or ''}000000"[:6]
    try:
        time = datetime.fromisoformat(f"{day}T{seconds}{hours or '+00'}:{minutes or '00'}")
    except ValueError:
        return None
    return time.astimezone(timezone.utc) if 1900 <= time.year < 3000 else None
