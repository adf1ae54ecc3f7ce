"""Lets the tasks that a scheduler has forked leave their sending to it.

A fork pays for each page of code that it touches, so a task's first request costs several times the
scheduler's. The bell is a socket in Linux's abstract namespace, whose name only those forks know.
"""

from __future__ import annotations

import os
import secrets
import socket
import time
from contextlib import suppress


class Doorbell:
    def __init__(self) -> None:
        self._address: str | None = None
        self._owner: int | None = None
        self._socket: socket.socket | None = None
        # A fork closes its copy, or the bell would seem to be heard after its owner's death.
        os.register_at_fork(after_in_child=self.close)

    @property
    def is_ours(self) -> bool:
        return self._owner == os.getpid()

    @property
    def is_inherited(self) -> bool:
        return self._owner is not None and not self.is_ours

    def announce(self) -> None:
        """Before any fork. Nobody hears it until `listen`."""
        self._address, self._owner = f"\0lineage-emitters-{secrets.token_hex(16)}", os.getpid()

    def listen(self) -> None:
        if self._address:
            with suppress(OSError):
                self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
                self._socket.bind(self._address)

    def close(self) -> None:
        if own := self._socket:
            self._socket = None
            own.close()

    def wait(self, seconds: float) -> None:
        """Until it rings, or for so long."""
        if (own := self._socket) is None:
            time.sleep(seconds)
            return
        with suppress(OSError):
            own.settimeout(seconds)
            own.recv(1)

    def ring(self) -> bool:
        """Whether another process has heard it. One that has fallen behind has not."""
        if self._address and self.is_inherited:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                return bool(sender.sendto(b"!", socket.MSG_DONTWAIT, self._address))
        return False


doorbell = Doorbell()
