"""What a rule has to say of one dataset."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from lineage_emitters.config.rules import Rule
from lineage_emitters.config.values import format_duration
from lineage_emitters.graph.upstream import Cause
from lineage_emitters.health.verdicts import shown
from lineage_emitters.store.database import as_time

Targets = Mapping[int, Sequence[Rule]]  # The rules that ask for one kind of check, by node.


UNWRITTEN = "no run has reported writing it"


class Finding(NamedTuple):
    key: str
    node: int
    rule: Rule
    message: str
    is_decided: bool = True  # False: it could not tell.
    about: str | None = None  # What parts it from the same key's others on this dataset: a tag or a job.
    columns: Sequence[str] = ()
    causes: Sequence[Cause] = ()
    path: Sequence[tuple[int, str | None]] = ()
    is_over: bool = False  # The data came late, and is there now.


def when(seconds: float) -> str:
    return shown(as_time(seconds))


def how_long(seconds: float) -> str:
    return format_duration(timedelta(seconds=seconds - seconds % 60 if seconds > 3600 else seconds))
