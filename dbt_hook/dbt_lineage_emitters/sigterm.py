"""Ends the open runs when SIGTERM comes, and then lets the signal do what it would have done."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable
from types import FrameType

MAX_SECONDS = 5.0
MAX_POD_SECONDS = 20.0  # By default, Kubernetes kills a pod 30 s after its SIGTERM.


class Sigterm:
    def __init__(self, before_death: Callable[[], None], *, disk_vanishes: bool = False) -> None:
        self._before_death = before_death
        self.seconds = MAX_POD_SECONDS if disk_vanishes else MAX_SECONDS
        self._pid = os.getpid()
        self._is_armed = False

    def arm(self) -> None:
        """A host's own handler is left alone: if it raises, dbt unwinds and its runs end as after Ctrl-C.

        Only the main thread can have handlers, and process 1 ignores a SIGTERM for which it has none.
        """
        is_possible = threading.current_thread() is threading.main_thread() and self._pid != 1
        if is_possible and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, self._handle)
            self._is_armed = True

    def disarm(self) -> None:
        if self._is_armed and threading.current_thread() is threading.main_thread():
            self._is_armed = False
            if signal.getsignal(signal.SIGTERM) == self._handle:
                signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def _handle(self, number: int, _frame: FrameType | None) -> None:
        signal.signal(number, signal.SIG_DFL)  # A second one kills at once.
        try:
            if os.getpid() == self._pid:  # And not a child that a Python model has forked.
                # On a thread, since the interrupted code may hold a lock that ending the runs needs.
                ending = threading.Thread(target=self._before_death, daemon=True)
                ending.start()
                ending.join(self.seconds)
        finally:
            os.kill(os.getpid(), number)
