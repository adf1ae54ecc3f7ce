"""Takes a try's column profiles before Airflow hears that it has succeeded.

Airflow 3 calls the end hook only afterwards. By then the next task may be changing the table, or failing
to open the DuckDB file that we would hold.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any

from lineage_emitters.capture.profiling.profiler import Profiler, missed, with_profiles
from lineage_emitters.capture.recording import Recording
from lineage_emitters.config import Settings
from lineage_emitters.guard import shielded
from lineage_emitters.model import DatasetId, Lineage, Profile, Write

STEP = "take a column profile"

_METHOD = "post_execute"  # Outside `execution_timeout`, so a scan cannot time the task out.


class Profiling:
    def __init__(self, settings: Settings, recording: Recording) -> None:
        self._profiler, self._recording = Profiler(settings), recording
        self._scanners = recording.scanners = {}
        self._profiles: dict[DatasetId, Profile] = {}
        self._as_of: dict[DatasetId, Write] = {}  # What had been written when they were taken.

    @contextmanager
    def following(self, task: Any) -> Iterator[None]:
        """On the class, since some operators pickle the task."""
        kind = type(task)
        own = vars(kind).get(_METHOD)
        setattr(kind, _METHOD, _followed(getattr(kind, _METHOD), task.task_id, self._take))
        try:
            yield
        finally:
            if own is None:
                delattr(kind, _METHOD)
            else:
                setattr(kind, _METHOD, own)

    def added_to(self, seen: Lineage) -> Lineage:
        late = {each.dataset for each in seen.writes if self._as_of.get(each.dataset) != each}
        wanted = self._profiler.wanted(seen, self._scanners.get)
        missed(late & wanted.keys(), f"the task did not reach `{_METHOD}`, or wrote to it afterwards")
        return with_profiles(seen, {name: each for name, each in self._profiles.items() if name not in late})

    def _take(self) -> None:
        with shielded(STEP):
            seen = self._recording.so_far()
            self._recording.close_resources()
            self._as_of = {each.dataset: each for each in seen.writes}
            self._profiles = self._profiler.take(self._profiler.wanted(seen, self._scanners.get))


def _followed(original: Callable[..., Any], task_id: str, then: Callable[[], None]) -> Callable[..., Any]:
    def plain(task: Any, /, *arguments: Any, **keywords: Any) -> Any:
        result = original(task, *arguments, **keywords)
        if task.task_id == task_id:
            then()
        return result

    def yielding(task: Any, /, *arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        result = yield from original(task, *arguments, **keywords)
        if task.task_id == task_id:
            then()
        return result

    return functools.wraps(original)(yielding if inspect.isgeneratorfunction(original) else plain)
