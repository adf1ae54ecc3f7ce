"""Reads requests' bodies, in bounded time and memory."""

from __future__ import annotations

import asyncio
import sys
import zlib
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from lineage_emitters.events.parsing import Invalid, TooLarge

MAX_BODY_BYTES = 16 * 2**20  # As sent, and again once unpacked.
MAX_HELD_BYTES = 128 * 2**20  # Of all requests together.
MAX_SECONDS = 60.0
INLINE_BYTES = 128 * 2**10  # A larger body is parsed off the event loop, one at a time.

_GZIP = 16 + zlib.MAX_WBITS

Result = TypeVar("Result")


def busy(reason: str, seconds: int = 1) -> HTTPException:
    return HTTPException(503, f"{reason}; send it again", {"Retry-After": str(seconds)})


class Bodies:
    def __init__(self) -> None:
        self._held = 0
        self._parser = ThreadPoolExecutor(1, "parser")

    async def read(self, request: Request, parse: Callable[[bytes], Result]) -> Result:
        encoding = request.headers.get("content-encoding", "").strip().lower()
        if encoding not in ("", "identity", "gzip", "x-gzip"):
            raise HTTPException(415, "Content-Encoding must be gzip, or left out")
        if int(request.headers.get("content-length") or 0) > MAX_BODY_BYTES:
            raise _too_large()
        body = bytearray()
        try:
            await _in_time(self._fill(body, request, is_packed=encoding.endswith("gzip")))
            if len(body) <= INLINE_BYTES:
                return parse(bytes(body))
            return await asyncio.get_running_loop().run_in_executor(self._parser, lambda: parse(bytes(body)))
        except (asyncio.TimeoutError, ClientDisconnect):
            raise HTTPException(408, f"the body did not arrive within {MAX_SECONDS:.0f} s") from None
        except zlib.error:
            raise Invalid("it is not valid gzip") from None
        finally:
            self._held -= len(body)

    async def _fill(self, body: bytearray, request: Request, *, is_packed: bool) -> None:
        unpacker, sent = zlib.decompressobj(_GZIP), 0
        async for chunk in request.stream():
            if (sent := sent + len(chunk)) > MAX_BODY_BYTES:
                raise _too_large()
            while chunk and is_packed:
                if unpacker.eof:  # A gzip file can have several members.
                    unpacker = zlib.decompressobj(_GZIP)
                self._add(body, unpacker.decompress(chunk, 2**20))
                chunk = unpacker.unused_data if unpacker.eof else unpacker.unconsumed_tail
            self._add(body, chunk)
        if is_packed:
            self._add(body, unpacker.flush())
            if not unpacker.eof:
                raise Invalid("its gzip is cut short")

    def _add(self, body: bytearray, more: bytes) -> None:
        if len(body) + len(more) > MAX_BODY_BYTES:
            raise _too_large()
        if self._held + len(more) > MAX_HELD_BYTES:
            raise busy("too many large requests are arriving at once")
        body += more
        self._held += len(more)


async def _in_time(work: Awaitable[None]) -> None:
    if sys.version_info >= (3, 11):
        async with asyncio.timeout(MAX_SECONDS):  # It needs no task of its own.
            await work
    else:
        await asyncio.wait_for(work, MAX_SECONDS)


def _too_large() -> TooLarge:
    return TooLarge(f"it is larger than {MAX_BODY_BYTES // 2**20} MiB")
