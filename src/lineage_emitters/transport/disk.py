"""Private folders, files that are never seen half-written, and locks."""

from __future__ import annotations

import errno
import fcntl
import hashlib
import os
import secrets
from contextlib import suppress
from pathlib import Path

PARTIAL_SUFFIX = ".partial"


def key_of(name: str) -> str:
    """A file's name for any text. Stored folders are found by it, so it never changes."""
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:16]


def make_private(folder: Path) -> None:
    """Like `mkdir -p`, but every folder that it makes is closed to other users."""
    if not folder.is_dir():
        make_private(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def open_private(path: Path, flags: int) -> int:
    """Open or create a file, and its folder if that is missing, as it is after a clean-up."""
    try:
        return os.open(path, flags | os.O_CREAT, 0o600)
    except FileNotFoundError:
        make_private(path.parent)
        return os.open(path, flags | os.O_CREAT, 0o600)


def write_whole(path: str | Path, data: bytes, *, sync: bool = False) -> None:
    """The folder must exist."""
    partial = f"{path}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}"
    descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        try:
            left = memoryview(data)
            while left:
                left = left[os.write(descriptor, left) :]
            if sync:
                os.fsync(descriptor)
        finally:
            os.close(descriptor)
        os.replace(partial, path)  # noqa: PTH105  On every event's way, where a Path costs more than the call.
    except BaseException:
        Path(partial).unlink(missing_ok=True)
        raise
    if sync:
        sync_folder(Path(path).parent)


def try_lock(descriptor: int, kind: int = fcntl.LOCK_EX, byte: int | None = None) -> bool:
    """Lock one byte, or else the whole file. False if another process holds it."""
    try:
        fcntl.lockf(descriptor, kind | fcntl.LOCK_NB, 0 if byte is None else 1, byte or 0)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EAGAIN):
            raise
        return False
    return True


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove_partials(folder: Path, *, older_than: float) -> None:
    """Remove what writers that were killed left behind, if it was last written before this time."""
    for name in names_in(folder, PARTIAL_SUFFIX):
        with suppress(FileNotFoundError):
            if (folder / name).stat().st_mtime < older_than:
                (folder / name).unlink()


def names_in(folder: Path, suffix: str = "") -> list[str]:
    """Sorted. A folder that does not exist is empty."""
    try:
        return sorted(name for name in os.listdir(folder) if name.endswith(suffix))  # noqa: PTH208  Faster.
    except (FileNotFoundError, NotADirectoryError):
        return []
