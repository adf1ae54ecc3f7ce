"""`track`: lineage for a script that is run by hand."""

from __future__ import annotations

import atexit
import functools
import inspect
import os
import platform
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import Any, TypeVar, cast

from lineage_emitters import config
from lineage_emitters.capture import drivers, launches, recording
from lineage_emitters.capture.checkpoints import checkpointed
from lineage_emitters.capture.profiling.profiler import Profiler
from lineage_emitters.capture.recording import Recording
from lineage_emitters.context.code import find_checkout
from lineage_emitters.context.principal import find_principal
from lineage_emitters.context.runs import find_parent, in_environment, new_run_id
from lineage_emitters.emitter import Emitter, Heir, failure_from
from lineage_emitters.events.foreign import dataset_named
from lineage_emitters.guard import shielded, warn
from lineage_emitters.model import (
    DatasetId,
    Engine,
    Field,
    GapKind,
    Job,
    Lineage,
    Read,
    Run,
    Schema,
    State,
    Write,
)

Function = TypeVar("Function", bound=Callable[..., Any])
Location = str | os.PathLike[str]
Columns = Iterable[str] | Mapping[str, object]

# As the process was launched. Later, the environment can name a run of ours that goes on beside this one.
_INHERITED = {name: value for name, value in os.environ.items() if name.endswith(("_CONTEXT", "_PARENT_ID"))}
_unclosed: list[Emitter] = []  # Events leave nearly in order, so the last stands for all.


@atexit.register
def _close() -> None:
    for emitter in _unclosed:
        emitter.close()


class TrackedRun:
    """What `with track(...)` gives. No method raises: a mistake is one warning, and a gap."""

    def __init__(self, into: Recording) -> None:
        self._recording = into
        self.id = into.run.id if into.run else None  # None: lineage is switched off.

    def reads(
        self,
        dataset: Location,
        *,
        namespace: str | None = None,
        version: object = None,
        columns: Columns | None = None,
    ) -> None:
        """Say that the run read a file, a folder or a URI; or, with a `namespace`, any named dataset."""
        with shielded("note what a script reads", self._recording.gaps):
            self._recording.declare(
                Read(dataset=_dataset(dataset, namespace), version=_text(version), schema=_schema(columns))
            )

    def writes(
        self,
        dataset: Location,
        *,
        namespace: str | None = None,
        version: object = None,
        columns: Columns | None = None,
        rows: int | None = None,
    ) -> None:
        """Say that the run wrote it. Call this once it has: a run that fails later keeps its writes."""
        with shielded("note what a script writes", self._recording.gaps):
            if rows is not None and int(rows) < 0:
                raise ValueError("rows cannot be negative")
            named, count = _dataset(dataset, namespace), None if rows is None else int(rows)
            self._recording.declare(
                Write(dataset=named, version=_text(version), schema=_schema(columns), rows=count)
            )


class track:
    """Report a block of code, or each call of a function, as a run of the source `script/<name>`.

    It reports who ran it, where and at which commit, with the SQL that it executed. In an Airflow task it
    makes no run, and adds to the task's lineage instead. It never changes what the code returns or raises.
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str) or not name.strip():
            raise TypeError('track takes a name, as in @track("hotfix")')
        self._name = name.strip()
        self._file: str | None = None  # A decorated function's, or empty if it has none.
        self._entered: list[_Tracking] = []

    def __enter__(self) -> TrackedRun:
        self._entered.append(tracking := _Tracking())
        with shielded("start to track a script"):
            file = sys._getframe(1).f_code.co_filename if self._file is None else self._file
            tracking.start(self._name, Path(file))
        return TrackedRun(tracking.recording)

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        with shielded("finish a script's run"):
            self._entered.pop().finish(error)

    def __call__(self, function: Function) -> Function:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            warn(
                "generator", f"{self._name} is a generator, and is not tracked. Track the loop that uses it."
            )
            return function

        def anew() -> track:
            each = track(self._name)
            each._file = getattr(getattr(inspect.unwrap(function), "__code__", None), "co_filename", "")
            return each

        def called(*arguments: Any, **keywords: Any) -> Any:
            with anew():
                return function(*arguments, **keywords)

        async def awaited(*arguments: Any, **keywords: Any) -> Any:
            with anew():
                return await function(*arguments, **keywords)

        wrapper = awaited if inspect.iscoroutinefunction(function) else called
        return cast("Function", functools.wraps(function)(wrapper))


class _Tracking:
    def __init__(self) -> None:
        self.recording = Recording()
        self._exits = ExitStack()
        self._process = os.getpid()
        self._open: tuple[Emitter, Run] | None = None

    def start(self, name: str, file: Path) -> None:
        if task := recording.of_task():
            self.recording = task
            return
        if (settings := config.load()).disabled:
            return
        file = file if file.is_file() else Path()  # A notebook or a prompt has no file.
        checkout = find_checkout(file)
        job = Job(
            namespace=settings.namespace or config.DEFAULT_NAMESPACE,
            name=name,
            kind="SCRIPT",
            source=f"script/{name}",
            code=checkout.version_of(file) if checkout else None,
        )
        outer = recording.enclosing()
        run = Run(
            id=new_run_id(),
            job=job,
            engine=Engine("python", platform.python_version()),
            parent=outer.run.as_parent() if outer and outer.run else find_parent(_INHERITED),
            principal=find_principal(),
        )
        emitter = Emitter(settings)
        self.recording.run, self._open = run, (emitter, run)
        if settings.column_profiles and emitter.reports(run):
            self.recording.scanners = {}
        emitter.sweep()
        emitter.start(run, heir=Heir.NEXT_PROCESS)
        self._exits.enter_context(checkpointed(self.recording, functools.partial(emitter.checkpoint, run)))
        self._watch(settings, run)

    def _watch(self, settings: config.Settings, run: Run) -> None:
        self._exits.enter_context(recording.into(self.recording))
        if settings.capture:
            drivers.watch()
        else:
            self.recording.miss(GapKind.UNOBSERVED, "capture of SQL is switched off")
        # The environment is shared, so threads and coroutines must not name their runs in it.
        is_alone = threading.current_thread() is threading.main_thread() and not _is_in_a_coroutine()
        if settings.pass_parent and is_alone:
            self._exits.enter_context(in_environment(run.as_parent()))
            if settings.capture:
                launches.watch()

    def finish(self, error: BaseException | None) -> None:
        if self._open is None or self._process != os.getpid():  # A forked child leaves the block too.
            return
        (emitter, run), lineage, gaps = self._open, Lineage(), self.recording.gaps
        has_succeeded = (
            error is None
            or isinstance(error, GeneratorExit)
            or (isinstance(error, SystemExit) and not error.code)
        )
        with self._exits, shielded("sum up a script's SQL", gaps):
            lineage = self.recording.lineage(has_succeeded=has_succeeded)
        if has_succeeded or error is None:
            try:
                if scanners := self.recording.scanners:
                    lineage = Profiler(emitter.settings).profiled(lineage, scanners.get)
            finally:  # Ctrl-C during a scan costs only the profiles.
                emitter.finish(run, State.COMPLETE, lineage.with_gaps(*gaps))
        elif isinstance(error, Exception | SystemExit):
            emitter.finish(run, State.FAIL, lineage.with_gaps(*gaps), failure=failure_from(error))
        else:  # Ctrl-C, or a task that was cancelled.
            emitter.finish(run, State.ABORT, lineage.with_gaps(*gaps))
        if _is_in_a_coroutine():  # Waiting here would hold up every other.
            _unclosed[:] = [emitter]
        else:
            emitter.close()


def _is_in_a_coroutine() -> bool:
    asyncio = sys.modules.get("asyncio")
    return asyncio is not None and asyncio._get_running_loop() is not None


def _dataset(location: Location, namespace: str | None) -> DatasetId:
    if not (name := os.fsdecode(location)).strip():
        raise ValueError("a dataset needs a name")
    return dataset_named("file" if namespace is None else namespace, name)


def _text(version: object) -> str | None:
    return None if version is None else str(version)


def _schema(columns: Columns | None) -> Schema | None:
    if isinstance(columns, str):
        raise TypeError("columns must be a list of names, or a mapping of names to types")
    if isinstance(columns, Mapping):
        return tuple(Field(str(name), _text(kind)) for name, kind in columns.items())
    return None if columns is None else tuple(Field(str(name)) for name in columns)
