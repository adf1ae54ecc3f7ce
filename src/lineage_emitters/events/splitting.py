"""Cuts a stream of JSON into the texts of its events, and finds the next one after any that is broken."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from lineage_emitters.events.parsing import MAX_NESTING, Invalid

MAX_EVENT_BYTES = 16 * 2**20  # As the collector's limit.
LOOKAHEAD = 2**12

_SCALAR = r'(?:"[^"\\\n]*"|-?\d[\d.eE+-]*|true|false|null)'
# Files that were joined keep their byte order marks.
_BETWEEN = re.compile(r"[ \t\r\n,]*(?:\xef\xbb\xbf)?")
# Marquez lists events, and OpenMetadata takes them, under `events`.
_WRAPPER = re.compile(rf'\{{\s*(?:"(?!eventTime")\w+"\s*:\s*{_SCALAR}\s*,\s*)*"events"\s*:\s*\[', re.ASCII)
_STRAY_ITEM = re.compile(rf"{_SCALAR}(?=\s*[,\]])", re.ASCII)
_MARK = re.compile(r'\\[^\n]|["{}\[\]\n]')
_GOES_ON = re.compile(r"[ \t]*[,\]{]")
_INDENT = re.compile(r"[ \t\r\n]*")
_HALF_A_TOKEN = re.compile(r"(?:\\|u[0-9a-fA-F]{0,4}|t|tru?|fa?|fals?|n|nul?|[.eE+-]{0,2})(?:[\r\n]|\Z)")
_TOO_DEEP = "a value is too long or nested too deeply"
_decode = json.JSONDecoder(object_pairs_hook=lambda _: None).raw_decode  # Only its end is wanted.


class Place(NamedTuple):
    line: int
    item: int | None = None  # Its number in an array, which may be all on one line.

    def __str__(self) -> str:
        return f"line {self.line}" + (f", item {self.item}" if self.item else "")


class _Array:
    def __init__(self, line: int, *, is_wrapped: bool) -> None:
        self.line, self.is_wrapped, self.items = line, is_wrapped, 0


class _Text:
    """A window on the stream. It is read as Latin-1, so that a character is a byte, and none is lost."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self.text, self.at, self.line, self.column = "", 0, 1, 0
        self.has_ended = False
        self.fault: Invalid | None = None  # Why it ended early.
        self._pieces = pieces

    def fill(self, size: int = LOOKAHEAD) -> int:
        """Hold so many bytes from here on, if there are. Return how many it holds."""
        held = len(self.text) - self.at
        if held < size and not self.has_ended:
            parts = [self.text[self.at :]]
            try:
                while held < size:
                    parts.append(next(self._pieces).decode("latin-1"))
                    held += len(parts[-1])
            except StopIteration:
                self.has_ended = True
            except Invalid as fault:
                self.has_ended, self.fault = True, fault
            self.text, self.at = "".join(parts), 0
        elif self.at > 2**18:  # Each error of the decoder costs as much as the text before it.
            self.text, self.at = self.text[self.at :], 0
        return held

    def move(self, to: int) -> None:
        if breaks := self.text.count("\n", self.at, to):
            self.line, self.column = self.line + breaks, to - self.text.rindex("\n", self.at, to) - 1
        else:
            self.column += to - self.at
        self.at = to

    def take(self, pattern: re.Pattern[str]) -> bool:
        self.fill()
        if found := pattern.match(self.text, self.at):
            self.move(found.end())
        return bool(found and found.group())

    def skip(self, pattern: re.Pattern[str]) -> str:
        """Return the character that follows."""
        while self.take(pattern):
            pass
        return self.text[self.at : self.at + 1]

    def skip_line(self) -> None:
        while self.fill():
            end = self.text.find("\n", self.at) + 1
            self.move(end or len(self.text))
            if end:
                return


def split(pieces: Iterator[bytes]) -> Iterator[tuple[Place, bytes | Invalid]]:
    """Each object, alone or in an array, with the place where it begins, or what is wrong there."""
    source, arrays = _Text(pieces), list[_Array]()
    while mark := source.skip(_BETWEEN):
        line = source.line
        if not arrays and source.take(_WRAPPER):
            arrays.append(_Array(line, is_wrapped=True))
        elif mark == "[" and len(arrays) < MAX_NESTING:
            source.move(source.at + 1)
            arrays.append(_Array(line, is_wrapped=False))
        elif mark == "]" and arrays:
            source.move(source.at + 1)
            if arrays.pop().is_wrapped and isinstance(rest := _rest_of_wrapper(source), Invalid):
                yield Place(line), rest
        else:
            if arrays:
                arrays[-1].items += 1
            yield Place(line, arrays[-1].items if arrays else None), _next_value(source, mark, arrays)
    if source.fault:
        yield Place(source.line), source.fault
    elif arrays:
        yield Place(arrays[-1].line), Invalid("it is not valid JSON: Expecting ',' or ']' at the file's end")


def _next_value(source: _Text, mark: str, arrays: list[_Array]) -> bytes | Invalid:
    line, indent = source.line, source.column
    if mark == "{":
        found = _object(source)
        if isinstance(found, bytes) or _skip_broken(source, indent):
            return found
    else:
        found = Invalid(_TOO_DEEP if mark == "[" else "an event must be a JSON object")
        if arrays and source.take(_STRAY_ITEM):
            return found
        source.skip_line()
    # The line that opened an array has probably closed it too, and a file's end is reported once.
    while arrays and (arrays[-1].line == line or not source.fill()):
        arrays.pop()
    if source.fault and not source.fill():
        found, source.fault = source.fault, None
    return found


def _object(source: _Text) -> bytes | Invalid:
    """Only one that is whole is passed over."""
    too_large = Invalid(f"it is larger than {MAX_EVENT_BYTES // 2**20} MiB")
    while True:
        text, start = source.text, source.at
        try:
            _, end = _decode(text, start)
        except json.JSONDecodeError as error:
            # No token holds a line break, so more text cannot mend what is wrong before one.
            if source.has_ended or text.find("\n", error.pos) >= 0:
                return too_large if error.pos - start > MAX_EVENT_BYTES else _explained(error, source)
            if len(text) - start > MAX_EVENT_BYTES:
                is_early = error.pos - start < MAX_EVENT_BYTES - LOOKAHEAD and "Unterminated" not in error.msg
                return _explained(error, source) if is_early else too_large
            source.fill(min(2 * (len(text) - start), MAX_EVENT_BYTES + 1))
        except (ValueError, RecursionError):
            return Invalid(_TOO_DEEP)
        else:
            if end - start > MAX_EVENT_BYTES:
                return too_large
            source.move(end)
            return text[start:end].encode("latin-1")


def _explained(error: json.JSONDecodeError, source: _Text) -> Invalid:
    text, start, at = source.text, source.at, error.pos
    line_start = text.rfind("\n", start, at) + 1
    meets_next = line_start and text[at : at + 1] == "{" and not text[line_start:at].strip()
    if meets_next or "Unterminated" in error.msg or _HALF_A_TOKEN.match(text, at):
        return Invalid("it is not valid JSON: it is cut short, or has a line break inside a text")
    line = source.line + text.count("\n", start, at)
    where = (
        f"line {line}, column {at - line_start + 1}"
        if line_start
        else f"column {source.column + at - start + 1}"
    )
    return Invalid(f"it is not valid JSON: {error.msg.removesuffix(' at')} ({where})")


def _skip_broken(source: _Text, indent: int) -> bool:
    """Pass over an object that is not valid. Return whether its line goes on with others."""
    if _skip_brackets(source) and _GOES_ON.match(source.text, source.at):
        return True
    source.skip_line()
    if source.skip(_INDENT) == '"':  # It was pretty-printed, and ends where its indentation does.
        while (mark := source.skip(_INDENT)) and (mark not in "{[]" or source.column > indent):
            if mark == "}" and source.column <= indent:
                source.move(source.at + 1)
                break
            source.skip_line()
    return False


def _skip_brackets(source: _Text) -> bool:
    """To the bracket that closes this one, or else to the line's end. Return whether it was closed."""
    depth, in_text = 0, False
    while source.fill():
        end = source.at
        for found in _MARK.finditer(source.text, source.at):
            mark, end = found.group(), found.end()
            if mark == "\n":
                source.move(found.start())
                return False
            if mark == '"':
                in_text = not in_text
            elif len(mark) == 1 and not in_text and not (depth := depth + (1 if mark in "{[" else -1)):
                source.move(end)
                source.fill()
                return True
        source.move(max(end, len(source.text) - (not source.has_ended)))  # The last may be half an escape.
    return False


def _rest_of_wrapper(source: _Text) -> bytes | Invalid:
    """What follows its events, such as `, "totalCount": 2}`, is read as the rest of an object."""
    opening = '{"":0'
    source.text, source.at = opening + source.text[source.at :], 0
    source.column -= len(opening)
    if isinstance(found := _object(source), Invalid):
        source.skip_line()
    return found
