"""What dbt's events leave out, taken from its state while a callback runs. Nothing there is changed.

dbt calls us from the very frames that do the work, so the stack says who sent a statement. Each function
has an answer for a version of dbt in which it finds nothing.
"""

from __future__ import annotations

import gc
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from dbt.adapters.factory import FACTORY
from dbt.flags import get_flags

from dbt_lineage_emitters.manifest import Node, get, text
from dbt_lineage_emitters.transcript import Role

# The adapter's macros that only look at the catalog.
_LOOK_UPS = (
    "check_schema_exists",
    "get_columns_in_query",
    "get_columns_in_relation",
    "list_relations_without_caching",
    "list_schemas",
)
_COUNTED = re.compile(r"(?:INSERT \d+|UPDATE|MERGE|SELECT|COPY|OK) (\d+)")

_collector_lock = threading.Lock()


def flag(name: str) -> Any:
    """Under `dbt retry`, that of the command which is retried."""
    return getattr(get_flags(), name.upper(), None)


def adapter() -> Any:
    """That of the profile. One that builds on another adapter loads it, but makes no instance of it."""
    return next(iter(FACTORY.adapters.values()), None)


def _frames(frame: FrameType | None = None) -> Iterator[FrameType]:
    frame = frame or sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def _local(function: str, name: str) -> Any:
    return next((each.f_locals.get(name) for each in _frames() if each.f_code.co_name == function), None)


def running_node() -> Node | None:
    """A microbatch model's batch runs on a copy of the node, which the manifest does not have."""
    raw = get(_local("call_runner", "runner"), "node")
    return None if raw is None else Node(raw)


def manifest() -> Any:
    """Under `dbt retry --no-write-json`, nothing else leads to it."""
    return get(_local("call_runner", "self"), "manifest")


def result() -> Any:
    """At NodeFinished. The event lacks a source's age and a batch's window."""
    return _local("call_runner", "result")


def role_of_statement(*, in_materialization: bool) -> Role:
    """Outside a materialization, only the project's own Jinja sends SQL."""
    role, is_innermost = Role.PLUMBING if in_materialization else Role.USER, True
    for frame in _frames():
        if (function := frame.f_code.co_name) == "call_macro":
            names = frame.f_locals
            macro = text(names.get("self"), "macro", "name") or ""
            if macro == "run_hooks":
                return Role.USER
            if macro in _LOOK_UPS:
                return Role.PLUMBING
            # The body of `statement('main')` may run queries of its own while it is rendered.
            is_main = macro == "statement" and "main" in (*names["args"][:1], names["kwargs"].get("name"))
            if in_materialization and is_innermost and (is_main or macro.endswith("load_csv_rows")):
                role = Role.MAIN
            is_innermost = False
        elif function in ("add_begin_query", "add_commit_query"):
            return Role.PLUMBING
        elif function == "_materialize_latest_version_pointer":  # A view beside the model, since 1.12.
            return Role.USER
        elif function == "call_runner":
            break
    return role


def is_in_post_hook() -> bool:
    calls = (each.f_locals for each in _frames() if each.f_code.co_name == "call_macro")
    return any(
        given is names["self"].context.get("post_hooks")
        for names in calls
        for given in names["args"][:1]
        if given
    )


def rows_of_statement(adapter_type: str, status: str) -> int | None:
    """At SQLQueryStatus."""
    if adapter_type in ("postgres", "duckdb") and (counted := _COUNTED.fullmatch(status)):
        return int(counted[1])
    # DuckDB 1 gives the figure only as a result, which we may take if dbt is not going to fetch it.
    if adapter_type == "duckdb" and _local("execute", "fetch") is False:
        cursor = _local("add_query", "cursor")
        if [column[0] for column in get(cursor, "description") or ()] == ["Count"]:
            return next((int(row[0]) for row in cursor.fetchall()), None)
    return None


def is_in_transaction(adapter_type: str) -> bool | None:
    """psycopg2 begins transactions by itself, unless dbt has sent COMMIT behind its back."""
    if adapter_type != "postgres":
        return None
    status = get(_local("add_query", "cursor"), "connection", "info", "transaction_status")
    return None if status is None else status != 0


def existing_relation(dbt_adapter: Any, node: Node) -> tuple[bool | None, bool]:
    """Whether the node's relation exists, and is a view, in the cache by which dbt itself decides."""
    database, schema, name = (
        (node.text(key) or "").lower() or None for key in ("database", "schema", "alias")
    )
    cache = dbt_adapter.cache
    if found := cache.relations.get((database, schema, name)):
        return True, bool(found.inner.is_view)
    # Adapters that have no databases differ in what they file a relation under.
    is_listed = (database, schema) in cache.schemas and dbt_adapter.config.credentials.database
    return False if is_listed and (None, schema, name) not in cache.relations else None, False


def is_cancelling(main: threading.Thread) -> bool:
    """After --fail-fast or Ctrl-C. The nodes that dbt stops then report a database error."""
    with _no_garbage_collection():
        frame = sys._current_frames().get(main.ident or 0)
        frames = _frames(frame) if frame else ()
        return any(each.f_code.co_name == "_cancel_connections" for each in frames)


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Python 3.11 can collect garbage while it has its list of threads locked, and then hangs for good.

    https://github.com/python/cpython/issues/106883
    """
    with _collector_lock:
        pauses = sys.version_info[:2] == (3, 11) and gc.isenabled()
        try:
            if pauses:
                gc.disable()
            yield
        finally:
            if pauses:
                gc.enable()


def hook_message() -> str | None:
    """The events do not say why an on-run hook failed. dbt 1.8 is handling the error as it tells of it."""
    message = _local("safe_run_hooks", "message") or get(sys.exc_info()[1], "msg")
    return message if isinstance(message, str) else None
