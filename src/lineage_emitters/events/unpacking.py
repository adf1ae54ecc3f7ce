"""A file's content as UTF-8, a piece at a time, whether it was saved as that, as UTF-16 or in gzip."""

from __future__ import annotations

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from lineage_emitters.events.parsing import Invalid

PIECE_BYTES = 2**16
MAX_RATIO = 500  # Events shrink up to about 100 times, and a bomb 1,000 times.
FREE_BYTES = 64 * 2**20  # Up to this size, gzip may unpack at any ratio.

_GZIP = b"\x1f\x8b"
_OTHER_ARCHIVES = (b"PK\x03\x04", b"BZh", b"\xfd7zX", b"\x28\xb5\x2f\xfd")  # zip, bzip2, xz and zstd.


class Damaged(Invalid):
    """Nothing after it can be read."""


class _Counted(io.RawIOBase):
    """It can look at its first bytes, even on a pipe that gives them one by one."""

    def __init__(self, file: io.BufferedIOBase, on_read: Callable[[int], None]) -> None:
        self._file, self._on_read = file, on_read
        self.head = file.read(len(_GZIP))
        self.count = 0

    def readinto(self, buffer: Any) -> int:
        data, self.head = self.head[: len(buffer)], self.head[len(buffer) :]
        data = data or self._file.read1(len(buffer))
        buffer[: len(data)] = data
        self.count += len(data)
        self._on_read(len(data))
        return len(data)


def pieces_of(file: io.BufferedIOBase, on_read: Callable[[int], None]) -> Iterator[bytes]:
    """`Damaged` comes after all that could be read. `on_read` is told of the bytes taken from the file."""
    source = _Counted(file, on_read)
    pieces = _unzipped(source) if source.head == _GZIP else iter(lambda: source.read(PIECE_BYTES), b"")
    head = b""
    for piece in pieces:
        if len(head := head + piece) >= 4:
            break
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        decode = codecs.getincrementaldecoder("utf-16")("surrogatepass").decode  # It spoils only its line.
        yield from (decode(piece).encode(errors="surrogatepass") for piece in chain([head], pieces))
    elif 0 < head[:4].count(0) < 4 or head.startswith(_OTHER_ARCHIVES):
        raise Damaged("it is neither UTF-8 text, UTF-16 with its mark, nor gzip")
    else:
        yield from chain([head], pieces)


def _unzipped(source: _Counted) -> Iterator[bytes]:
    size = 0
    try:
        with gzip.GzipFile(fileobj=source, mode="rb") as file:
            while piece := file.read1(PIECE_BYTES):
                if (size := size + len(piece)) > max(FREE_BYTES, MAX_RATIO * source.count):
                    raise Damaged(
                        f"its gzip unpacks to over {MAX_RATIO} times its size, so the rest is not read. "
                        "If you trust it, unpack it first"
                    )
                yield piece
    except EOFError:
        raise Damaged("its gzip is cut short") from None
    except (gzip.BadGzipFile, zlib.error):
        raise Damaged("its gzip is damaged") from None
