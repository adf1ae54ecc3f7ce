"""Notices when bound values have been written into a text before the driver is given it."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import attrs

from lineage_emitters.capture import recording
from lineage_emitters.capture.recording import Recording


@attrs.frozen(eq=False)
class Sent:
    """How a text was given to the driver. There is one of each, in `SENT`."""

    has_placeholders: bool
    has_values: bool  # Bound values have been written into it.


# By whether it has placeholders, and then by whether it has values.
SENT = ((Sent(False, False), Sent(False, True)), (Sent(True, False), Sent(True, True)))

_COMPOSERS = ("psycopg.sql", "psycopg2.sql")
_outside_a_run: list[None] = []


def mogrified() -> None:
    """The result may end up in any text, on any connection."""
    if not (runs := recording.open_ones()):
        _outside_a_run[:] = [None]
    for each in runs:
        each.may_inline_values = True


def noticing(render: Callable[..., Any]) -> Callable[..., Any]:
    """For the method that writes out a `sql.Literal`. Called by the user, it is as good as `mogrify`."""

    @functools.wraps(render)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        frame = sys._getframe(1)
        while (module := str(frame.f_globals.get("__name__"))) in _COMPOSERS and frame.f_back:
            frame = frame.f_back
        if module.partition(".")[0] not in ("psycopg", "psycopg2", "lineage_emitters"):
            mogrified()
        return render(*arguments, **keywords)

    return wrapper


def carry_into(active: Recording) -> None:
    """What was put together between runs counts for the next one that uses a connection."""
    if _outside_a_run:
        _outside_a_run.clear()
        active.may_inline_values = True


def has_literal(query: Any) -> bool:
    """Whether one of the drivers' `sql.Composable` objects holds a `Literal`."""
    kinds = {kind.__name__ for kind in type(query).__mro__}
    if "Composed" in kinds:
        return any(map(has_literal, query))
    return not kinds & {"SQL", "Identifier", "Placeholder"}
