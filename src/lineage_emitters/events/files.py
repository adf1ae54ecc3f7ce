"""The events in a file, as people save them. It streams, so that memory does not grow with the file."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from lineage_emitters.events.parsing import Invalid, parse_json
from lineage_emitters.events.reading import check
from lineage_emitters.events.splitting import Place, split
from lineage_emitters.events.unpacking import Damaged, pieces_of
from lineage_emitters.events.wire import Json

MAX_BYTES = 512 * 2**20  # Of each file, once unpacked, for a caller that keeps what it reads.
MAX_FILES = 100_000
MAX_BAD_IN_A_ROW = 100_000  # Then it is no file of events.

_ENDINGS = (".json", ".jsonl", ".ndjson")


class Unreadable(Exception):
    """Its text names the file and the line, and quotes none of it."""


class Found(NamedTuple):
    place: Place
    event: Json  # It has passed `check`.
    text: bytes


class Bad(NamedTuple):
    place: Place
    reason: str  # It quotes none of the file.
    is_last: bool = False  # The file is not read past it.


def read(file: io.BufferedIOBase, on_read: Callable[[int], None] = lambda _: None) -> Iterator[Found | Bad]:
    """It goes on after what is bad. `on_read` is told of the bytes that are taken from the file."""
    return _entries(pieces_of(file, on_read))


def events_in(path: Path) -> Iterator[Json]:
    """Of a file or a folder. It stops at the first thing that is no event."""
    for each in files_in(path):
        try:
            with each.open("rb") as file:
                for entry in _entries(_limited(pieces_of(file, lambda _: None), each)):
                    if isinstance(entry, Bad):
                        raise Unreadable(f"{each}, {entry.place}: {entry.reason}")
                    yield entry.event
        except OSError as error:
            raise cannot_read(each, error) from None


def files_in(path: Path) -> list[Path]:
    """The file itself, or the JSON files in a folder, such as the journal's."""
    if not path.is_dir():
        return [path]
    named = (each for each in path.iterdir() if each.name.lower().removesuffix(".gz").endswith(_ENDINGS))
    files = sorted(each for each in named if not each.is_dir())
    if len(files) > MAX_FILES:
        raise Unreadable(f"{path} holds more than {MAX_FILES:,} files")
    return files


def cannot_read(name: object, error: OSError) -> Unreadable:
    return Unreadable(f"cannot read {name}: {error.strerror or error}")


def _limited(pieces: Iterator[bytes], path: Path) -> Iterator[bytes]:
    size = 0
    for piece in pieces:
        if (size := size + len(piece)) > MAX_BYTES:
            raise Unreadable(f"cannot read {path}: it is larger than {MAX_BYTES // 2**20} MiB")
        yield piece


def _entries(pieces: Iterator[bytes]) -> Iterator[Found | Bad]:
    in_a_row = 0
    for place, text in split(pieces):
        for entry in _checked(place, text):
            in_a_row = in_a_row + 1 if isinstance(entry, Bad) else 0
            if in_a_row > MAX_BAD_IN_A_ROW:
                yield Bad(
                    place, f"it follows {MAX_BAD_IN_A_ROW:,} bad lines, so the rest is not read", is_last=True
                )
                return
            yield entry


def _checked(place: Place, text: bytes | Invalid) -> Iterator[Found | Bad]:
    if isinstance(text, Invalid):
        yield Bad(place, str(text), is_last=isinstance(text, Damaged))
        return
    try:
        text.decode()
        value = parse_json(text)
        if "eventTime" in value or not isinstance(listed := value.get("events"), list):
            yield Found(place, check(value), text)
            return
    except UnicodeDecodeError:
        yield Bad(place, "it is not UTF-8 text; save it as UTF-8")
    except Invalid as error:
        yield Bad(place, str(error))
    else:  # `events` came after other objects, so `split` did not know it for a list of them.
        for item, each in enumerate(listed, 1):
            try:
                yield Found(Place(place.line, item), check(each), json.dumps(each).encode())
            except Invalid as error:
                yield Bad(Place(place.line, item), str(error))
