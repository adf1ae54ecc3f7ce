"""Files that no reader sees half of."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def whole_file(path: Path, *, is_private: bool) -> Iterator[IO[bytes]]:
    """It takes the place of the file, or of a link's target, only once it is complete.

    A private one is closed to other users. Any other keeps the permissions of the file that it replaces.
    """
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        with path.open("wb") as file:
            yield file
        return
    real = Path(os.path.realpath(path))
    partial = real.with_name(f".{real.name[:50]}.{secrets.token_hex(4)}.partial")
    descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if is_private else 0o666)
    try:
        with os.fdopen(descriptor, "wb") as file:
            if not is_private and real.exists():
                shutil.copymode(real, partial)
            yield file
            file.flush()
            os.fsync(descriptor)
        partial.replace(real)
    finally:
        partial.unlink(missing_ok=True)
