"""The shortest way, for the few statements that a connection runs again and again with nothing in between.

Each statement comes after a wait for the server, so every function that it passes through starts cold.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from lineage_emitters.capture.history import History
from lineage_emitters.capture.postgres.plans import Plans
from lineage_emitters.capture.recording import Recording

MIN_ROUNDS = 200  # Before a loop is worth setting up.
MAX_LOOPS = 8  # Statements that take turns.

_LITERAL = r"(?:'[^'\\]*'|(?<![\w.])[\d.]+)"


class Loop:
    __slots__ = (
        "_history",
        "_last",
        "_matches",
        "_recording",
        "_repeating",
        "_sql",
        "_status",
        "_tells",
        "_version",
        "plans",
    )

    def __init__(
        self,
        plans: Plans,
        text: str | Sequence[str | None],
        status: int,
        recording: Recording,
        pending: History | None,
    ) -> None:
        """`text` is the statement's, or its parts with None for each literal."""
        self.plans = plans
        self._sql = text
        self._matches: Callable[[str], object] = text.__eq__
        if not isinstance(text, str):
            self._matches = re.compile(
                "".join(_LITERAL if each is None else re.escape(each) for each in text)
            ).fullmatch
        self._status = status
        self._recording, self._version = recording, recording.version
        self._history = recording.history if pending is None else pending
        self._repeating = self._history.repeating
        self._last = self._repeating[plans[0].statement]
        self._tells = pending is None and plans[0].statement.may_write

    def takes(self, query: object) -> bool:
        return self._version == self._recording.version and (
            query is self._sql or (type(query) is str and bool(self._matches(query)))
        )

    def counted(self, rows: int, status: int) -> bool:
        """False: something has changed, and this round is not recorded."""
        history, last = self._history, self._last
        if status != self._status or history.repeating is not self._repeating or rows < 0:
            return False
        # `History.repeat`, without a call: so no other thread is let in.
        if last.rows is not None:
            last.rows += rows
        last.time = history.clock = history.clock + 1
        if self._tells and (on_write := self._recording.on_write):
            on_write()
        return True
