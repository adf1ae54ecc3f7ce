"""Who wrote a commit, and its subject, read from git's object files.

Starting git would cost a task more than all of this, and a worker's image may not have it.
The formats are those of git's gitformat-pack(5).
"""

from __future__ import annotations

import mmap
import os
import re
import struct
import zlib
from bisect import bisect_left
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import attrs

MAX_BYTES = 1 << 20  # Of one commit.
MAX_PACKS = 200  # In one folder of objects.
MAX_ALTERNATES = 5
MAX_DELTAS = 100  # Git makes chains of 50 at most, unless it is told otherwise.

_INDEX_HEAD = b"\xfftOc\0\0\0\2"
_COMMIT, _DELTA_BY_OFFSET, _DELTA_BY_NAME = 1, 6, 7
_DAMAGED = (OSError, ValueError, LookupError, struct.error, zlib.error)
_AUTHOR = re.compile(rb"^author ([^<\n]*)<", re.MULTILINE)
_ENCODING = re.compile(rb"^encoding ([\w-]+)$", re.MULTILINE)


@attrs.frozen
class Authorship:
    author: str | None = None
    subject: str | None = None


def authorship(git_folder: Path, commit: str) -> Authorship:
    """Empty if the commit is not there, is damaged or passes a limit."""
    own = git_folder / "objects"
    raw = _find(own, commit) or next(filter(None, (_find(each, commit) for each in _alternates(own))), b"")
    headers, _, message = raw.partition(b"\n\n")
    author, encoding = _AUTHOR.search(headers), _ENCODING.search(headers)

    def text(given: bytes) -> str:
        with suppress(LookupError, ValueError):
            return given.decode(encoding[1].decode() if encoding else "utf-8").strip()
        return given.decode("utf-8", "replace").strip()

    name = re.sub(r"(?<=\S)@\S+", "", text(author[1])) if author else None  # Some give their address as it.
    return Authorship(name or None, text(message.lstrip().partition(b"\n")[0]) or None)


def _alternates(objects: Path) -> list[Path]:
    with suppress(OSError):
        lines = (objects / "info" / "alternates").read_bytes().splitlines()
        return [objects / os.fsdecode(line) for line in lines[:MAX_ALTERNATES]]
    return []


def _find(objects: Path, commit: str) -> bytes | None:
    with suppress(*_DAMAGED), objects.joinpath(commit[:2], commit[2:]).open("rb") as file:
        header, _, body = _inflate(file).partition(b"\0")
        return body if header.startswith(b"commit ") else None
    indexes = []
    with suppress(OSError):
        indexes = [each for each in (objects / "pack").iterdir() if each.name.endswith(".idx")]
    for index in indexes[:MAX_PACKS]:
        with suppress(*_DAMAGED):
            if found := _from_pack(index, bytes.fromhex(commit)):
                return found
    return None


def _from_pack(index_path: Path, name: bytes) -> bytes | None:
    with index_path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as index:
        if (offset := _offset(index, name)) is None:
            return None
        deltas: list[bytes] = []
        with index_path.with_suffix(".pack").open("rb") as pack:
            while offset is not None and len(deltas) <= MAX_DELTAS:
                pack.seek(offset)
                kind = _number_bytes(pack)[0] >> 4 & 7
                if kind == _COMMIT:
                    body = _inflate(pack)
                    for delta in reversed(deltas):
                        body = _patched(body, delta)
                    return body
                if kind == _DELTA_BY_NAME:
                    offset = _offset(index, pack.read(len(name)))
                elif kind == _DELTA_BY_OFFSET:
                    distance = -1
                    for byte in _number_bytes(pack):
                        distance = (distance + 1) << 7 | byte & 127
                    offset -= distance
                else:
                    break
                deltas.append(_inflate(pack))
    return None


def _offset(index: mmap.mmap, name: bytes) -> int | None:
    """An index holds 256 running counts, and then tables of names, checksums, offsets and large offsets."""
    if index[:8] != _INDEX_HEAD:
        return None
    count, names, size = struct.unpack_from(">I", index, 1028)[0], 1032, len(name)

    def name_at(place: int) -> bytes:
        return index[names + place * size : names + (place + 1) * size]

    place = bisect_left(range(count), name, key=name_at)
    if place == count or name_at(place) != name:
        return None
    offsets = names + count * (size + 4)
    offset: int = struct.unpack_from(">I", index, offsets + 4 * place)[0]
    if offset >> 31:
        offset = struct.unpack_from(">Q", index, offsets + 4 * count + 8 * (offset - (1 << 31)))[0]
    return offset


def _number_bytes(file: BinaryIO) -> bytes:
    """All but the last have their high bit set."""
    found = file.read(1)
    while found[-1] & 128:
        if len(found) > 9 or not (more := file.read(1)):
            raise ValueError("a number does not end")
        found += more
    return found


def _inflate(file: BinaryIO) -> bytes:
    stream, body = zlib.decompressobj(), b""
    while not stream.eof:
        if len(body) > MAX_BYTES or not (chunk := file.read(4096)):
            raise ValueError("an object is too large, or cut short")
        body += stream.decompress(chunk, MAX_BYTES + 1)
    return body


def _patched(base: bytes, delta: bytes) -> bytes:
    at, result = 0, bytearray()
    for _ in ("the base's size", "the result's"):
        while delta[at] & 128:
            at += 1
        at += 1
    while at < len(delta):
        command, at = delta[at], at + 1
        if command & 128:  # A copy. Its other bits say which bytes of an offset and a length follow.
            numbers = 0
            for bit in range(7):
                if command >> bit & 1:
                    numbers, at = numbers | delta[at] << 8 * bit, at + 1
            start = numbers & 0xFFFFFFFF
            result += base[start : start + (numbers >> 32 or 0x10000)]
        else:
            result += delta[at : at + command]
            at += command
        if len(result) > MAX_BYTES:
            raise ValueError("an object is too large")
    return bytes(result)
