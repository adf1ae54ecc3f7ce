"""Applies an operator's row of the table to one try, and says what it could not reach."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from lineage_emitters import config
from lineage_emitters.context.runs import in_environment
from lineage_emitters.guard import shielded
from lineage_emitters.model import Gap, GapKind, Parent
from lineage_emitters_airflow.children import commands, table
from lineage_emitters_airflow.children.parcel import PROVIDERS_FLAG, Parcel
from lineage_emitters_airflow.children.shapes import Unreachable, unrecognised

MAX_MISSES = 10
STEP = "pass the task's run to its children"

_GLUE_HOOKS = "airflow.providers.amazon.aws.hooks.glue"


@contextmanager
def handing_down(
    parent: Parent,
    task: Any,
    settings: config.Settings,
    gaps: list[Gap],
    *,
    run_conf: Any = None,
    is_resumed: bool = False,
) -> Iterator[None]:
    """`task` is this try's own copy of the operator. `gaps` is complete once the try is over."""
    parcel = Parcel(parent, settings, run_conf, consents=getattr(task, PROVIDERS_FLAG, False) is True)
    with in_environment(parent), ExitStack() as exits:
        if (row := table.row_of(task)) and commands.given_to(task).get(PROVIDERS_FLAG) is not False:
            with shielded(STEP, gaps):
                _Handover(task, parcel, gaps, exits).begin(*row, is_resumed=is_resumed)
        yield
    reasons = list(dict.fromkeys(parcel.misses))
    if (more := len(reasons) - MAX_MISSES) > 0:
        reasons[MAX_MISSES:] = [f"nor to {more} more of its items"]
    gaps += (Gap(GapKind.UNSUPPORTED, f"the parent run was not passed on: {each}") for each in reasons)


def _has_own_code(task: Any, kind: type) -> bool:
    """Of the user's, which runs between our hook and the provider's `execute`."""
    methods = ("execute", "pre_execute")
    is_overridden = any(getattr(type(task), each, None) is not getattr(kind, each, None) for each in methods)
    return is_overridden or bool(getattr(task, "_pre_execute_hook", None))


class _Handover:
    def __init__(self, task: Any, parcel: Parcel, gaps: list[Gap], exits: ExitStack) -> None:
        self._task, self._parcel, self._gaps, self._exits = task, parcel, gaps, exits

    def begin(self, kind: type, way: table.Way, *, is_resumed: bool) -> None:
        if way.built:
            self._change_what_is_built(*way.built)
        if way.arguments:
            if way.goes_last and not is_resumed and _has_own_code(self._task, kind):
                self._parcel.misses.append("the provider's own `execute` was not reached; use a macro")
            else:
                self._change_arguments(way.arguments)
            if way.is_remote:
                self._change_them_again(kind, way.arguments)
        if way.needs_glue_job and (hooks := sys.modules.get(_GLUE_HOOKS)):
            self._wrap(hooks.GlueJobHook, "initialize_job", self._start_glue_job)

    @contextmanager
    def _trying(self) -> Iterator[None]:
        with shielded(STEP, self._gaps):
            try:
                yield
            except Unreachable as error:
                self._parcel.misses.append(str(error))

    def _wrap(self, holder: Any, name: str, around: Callable[..., Any]) -> None:
        """Until the try ends. `around` gets the original, and then its arguments."""
        original = getattr(holder, name)

        @functools.wraps(original)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            return around(original, *arguments, **keywords)

        if name in vars(holder):
            self._exits.callback(setattr, holder, name, vars(holder)[name])
        else:
            self._exits.callback(delattr, holder, name)
        setattr(holder, name, wrapper)

    def _change_arguments(self, change: table.Arguments) -> None:
        self._parcel.misses.clear()
        with self._trying():
            for name, value in change(self._task, self._parcel).items():
                setattr(self._task, name, value)

    def _change_them_again(self, kind: type, change: table.Arguments) -> None:
        """A subclass or `pre_execute` may set them only just before the provider's own `execute`."""

        def execute(original: Callable[..., Any], task: Any, /, *arguments: Any, **keywords: Any) -> Any:
            if task is self._task:
                self._change_arguments(change)
            return original(task, *arguments, **keywords)

        self._wrap(kind, "execute", execute)

    def _change_what_is_built(self, method: str, change: table.Built) -> None:
        def build(original: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
            built = original(*arguments, **keywords)
            with self._trying():
                return change(built, self._task, self._parcel)
            return built

        with self._trying():
            if not callable(getattr(self._task, method, None)):
                raise unrecognised("version of the provider")
            self._wrap(self._task, method, build)

    def _start_glue_job(
        self, original: Callable[..., Any], hook: Any, /, *arguments: Any, **keywords: Any
    ) -> Any:
        """The hook reads or writes the job's definition just before it starts a run. We only listen."""
        jobs: list[Any] = [None]

        def start(params: Any, **_: Any) -> None:
            with self._trying():
                params["Arguments"] = commands.for_glue_job(params.get("Arguments"), jobs[-1], self._parcel)

        handlers: dict[str, Any] = {
            "after-call.glue.GetJob": lambda parsed, **_: jobs.append(parsed.get("Job")),
            "provide-client-params.glue.CreateJob": lambda params, **_: jobs.append(params),
            "provide-client-params.glue.UpdateJob": lambda params, **_: jobs.append(params.get("JobUpdate")),
            "provide-client-params.glue.StartJobRun": start,
        }
        client = hook.conn  # If this raises, so would the hook.
        with ExitStack() as listening:
            with self._trying():
                for event, handler in handlers.items():
                    client.meta.events.register(event, handler)
                    listening.callback(client.meta.events.unregister, event, handler)
            return original(hook, *arguments, **keywords)
