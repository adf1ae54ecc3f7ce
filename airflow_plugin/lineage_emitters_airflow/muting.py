"""Keeps the lineage methods that we call from sending events of their own.

Those of SQL operators on Snowflake and Databricks send a pair for each query through the official provider,
whether that is disabled or has already sent them.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from lineage_emitters.capture.imports import when_imported

_is_muted = ContextVar("lineage_emitters_muted", default=False)


@contextmanager
def muted() -> Iterator[None]:
    """Only in this thread: what the provider sends for itself still leaves."""
    _watch()
    token = _is_muted.set(True)
    try:
        yield
    finally:
        _is_muted.reset(token)


@functools.cache
def _watch() -> None:
    when_imported("airflow.providers.openlineage.plugins.adapter", _wrap)


def _wrap(module: ModuleType) -> None:
    original = module.OpenLineageAdapter.emit

    @functools.wraps(original)
    def emit(adapter: Any, event: Any, *arguments: Any, **keywords: Any) -> Any:
        return event if _is_muted.get() else original(adapter, event, *arguments, **keywords)

    module.OpenLineageAdapter.emit = emit
