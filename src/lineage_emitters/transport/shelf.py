"""Files in the order in which they were stored, shared by any number of processes without a lock.

They lie in numbered folders of a few MiB each, so that no listing grows with the backlog. A writer takes
its place by appending to the newest folder's `tickets` file, one byte for each 4 KiB that it will write.
The kernel orders those appends, so neither a clock nor a frozen writer can disturb the order, and the
length of `tickets` tells a folder's size.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from lineage_emitters.transport import disk

BLOCK = 4096
MAX_FOLDER_BLOCKS = 1024
MIN_FOLDERS = 16  # A whole folder is dropped at a time, so one must be a small part of the cap.
MAX_TRIES = 50

_TICKETS = "tickets"
_SUFFIX = ".json"


class Shelf:
    """A name is `<folder>/<ticket>_<label>.json`, and names sort in the order of storing."""

    def __init__(
        self, root: Path, max_size: int, on_overflow: Callable[[int], None] | None, *, sync: bool = False
    ) -> None:
        """With no `on_overflow` nothing is dropped, and the writer must keep to the size."""
        self.root = root
        self._max_blocks = max_size // BLOCK
        self._folder_blocks = max(1, min(MAX_FOLDER_BLOCKS, self._max_blocks // MIN_FOLDERS))
        self._on_overflow = on_overflow
        self._sync = sync
        self._newest: str | None = None

    def put(self, label: str, data: bytes) -> str:
        blocks = self.room_for(data) // BLOCK
        for _ in range(MAX_TRIES):
            try:
                if folder := self._newest:
                    ticket = self._take_ticket(folder, blocks)
                    if ticket + blocks >= self._folder_blocks:
                        self._newest = None
                    if ticket < self._folder_blocks:
                        name = f"{folder}/{ticket:06d}_{label}{_SUFFIX}"
                        disk.write_whole(f"{self.root}/{name}", data, sync=self._sync)
                        return name
                self._find_newest()
            except FileNotFoundError:  # The folder was emptied and removed, or dropped, under us.
                self._newest = None
        raise OSError(f"{self.root} keeps changing, so nothing can be stored in it")

    @staticmethod
    def room_for(data: bytes) -> int:
        return _rounded(len(data))

    def size(self) -> int:
        """The room that its files take. Those that left a folder in the middle count until all have."""
        folders = self._folders()
        size = sum(map(self._blocks, folders[1:-1])) * BLOCK
        for folder in {*folders[:1], *folders[-1:]}:
            for name in self._files_in(folder):
                with suppress(FileNotFoundError):
                    size += _rounded((self.root / folder / name).stat().st_size)
        return size

    def sync(self, names: Sequence[str]) -> None:
        """Make these survive a power cut, at less cost than one by one. Some may have left already."""
        folders = sorted({name.partition("/")[0] for name in names})
        for name in (*names, *(f"{folder}/{_TICKETS}" for folder in folders), *folders, ".", ".."):
            with suppress(FileNotFoundError):
                disk.sync_folder(self.root / name)  # It does for a file too.

    def names(self, *, newest_first: bool = False) -> Iterator[str]:
        """All that was stored before this call, oldest first, and nothing without what came before it.

        A listing is no snapshot: it could show a file and miss the one that was stored just before. So it
        stops at the tickets that were out when it began, all of whose forerunners were then in place.
        """
        folders = self._folders()
        if not folders:
            return
        horizon = self._blocks(folders[-1])
        for folder in reversed(folders) if newest_first else folders:
            names = self._files_in(folder)
            if folder == folders[-1]:
                out = self._blocks(folder)  # Beyond even this lie only files whose tickets a power cut lost.
                names = [name for name in names if not horizon <= _ticket(name) < out]
            elif not names and disk.names_in(self.root / folder) in ([], [_TICKETS]):
                self._remove_folder(folder)
            yield from (f"{folder}/{name}" for name in (reversed(names) if newest_first else names))

    def path(self, name: str) -> Path:
        return self.root / name

    def read(self, name: str) -> bytes:
        # Here and in `remove`, a Path would cost more than the system call.
        with open(f"{self.root}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
            return file.readall()

    def remove(self, name: str) -> bool:
        try:
            os.unlink(f"{self.root}/{name}")  # noqa: PTH108
        except FileNotFoundError:
            return False
        return True

    def expire(self, stored_before: float) -> int:
        """Remove the oldest files, up to the first that is young enough, and say how many."""
        count = 0
        for name in self.names():
            with suppress(FileNotFoundError):
                if self.path(name).stat().st_mtime >= stored_before:
                    break
                count += self.remove(name)
        return count

    def remove_partials(self, older_than: float) -> None:
        """Only at the two ends. Every folder is the newest at first, and the oldest in the end."""
        folders = self._folders()
        for folder in {*folders[:8], *folders[-2:]}:
            disk.remove_partials(self.root / folder, older_than=older_than)

    def _take_ticket(self, folder: str, blocks: int) -> int:
        descriptor = os.open(f"{self.root}/{folder}/{_TICKETS}", os.O_WRONLY | os.O_APPEND)
        try:
            written = os.write(descriptor, b"." * blocks)
            if self._sync:
                os.fsync(descriptor)
            return os.lseek(descriptor, 0, os.SEEK_CUR) - written
        finally:
            os.close(descriptor)

    def _find_newest(self) -> None:
        """Find the folder to write to. If one has to be made, the next call finds that, or a newer one."""
        folders = self._folders()
        if folders and self._is_open(folders[-1]):
            self._newest = folders[-1]
            return
        self._newest = None
        new = self.root / f"{int(folders[-1]) + 1 if folders else 1:010d}"
        os.close(disk.open_private(new / _TICKETS, os.O_WRONLY))
        if self._sync:
            disk.sync_folder(self.root)
        if self._on_overflow:
            self._drop_overflow(folders, self._on_overflow)

    def _is_open(self, folder: str) -> bool:
        """Whether it has room. After a power cut, `tickets` can be shorter than the files say it must be."""
        names = disk.names_in(self.root / folder)
        highest = max(map(_ticket, names), default=-1)
        return _TICKETS in names and highest < self._blocks(folder) < self._folder_blocks

    def _drop_overflow(self, folders: list[str], on_overflow: Callable[[int], None]) -> None:
        sizes = [self._blocks(folder) for folder in folders]
        excess = sum(sizes) + self._folder_blocks - self._max_blocks
        for folder, size in zip(folders[:-1], sizes, strict=False):
            if excess <= 0:
                break
            names = self._files_in(folder)
            if dropped := sum(self.remove(f"{folder}/{name}") for name in names):
                on_overflow(dropped)
            self._remove_folder(folder)
            excess -= size

    def _remove_folder(self, folder: str) -> None:
        with suppress(OSError):  # A slow writer has just come in. It stays, for the next time.
            (self.root / folder / _TICKETS).unlink(missing_ok=True)
            (self.root / folder).rmdir()

    def _files_in(self, folder: str) -> list[str]:
        try:
            with os.scandir(f"{self.root}/{folder}") as found:
                return sorted(each.name for each in found if each.name.endswith(_SUFFIX) and each.is_file())
        except (FileNotFoundError, NotADirectoryError):
            return []

    def _folders(self) -> list[str]:
        return [name for name in disk.names_in(self.root) if len(name) == 10 and name.isdecimal()]

    def _blocks(self, folder: str) -> int:
        try:
            return (self.root / folder / _TICKETS).stat().st_size
        except (FileNotFoundError, NotADirectoryError):
            return 0


def _rounded(size: int) -> int:
    return (-(-size // BLOCK) or 1) * BLOCK


def _ticket(name: str) -> int:
    return int(name[:6]) if name[:6].isdecimal() else -1
