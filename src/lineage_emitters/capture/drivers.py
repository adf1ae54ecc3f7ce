"""The one door to the drivers that we watch. It never imports one."""

from __future__ import annotations

import importlib
from types import ModuleType

from lineage_emitters.capture import recording
from lineage_emitters.capture.imports import when_imported
from lineage_emitters.capture.postgres import registry
from lineage_emitters.guard import shielded
from lineage_emitters.sql import text
from lineage_emitters.sql.script import trace

_POSTGRES = ("psycopg", "psycopg2")
_WATCHERS = {
    "duckdb": f"{__package__}.duckdb.driver",
    **{name: f"{registry.__package__}.{name}_driver" for name in _POSTGRES},
    "snowflake.connector": f"{__package__}.snowflake.driver",
}
_SAMPLE = "INSERT INTO t (a) VALUES (1); CREATE TABLE u AS SELECT sum(a) FROM t; UPDATE t SET a = 1"
_watched: set[ModuleType] = set()


def watch() -> None:
    """Watch DuckDB, psycopg2, psycopg 3 and Snowflake's connector from now, or from their import."""
    for name in _WATCHERS:
        when_imported(name, _install)


def warm_up() -> None:
    """Load the parser and the watchers of DuckDB and Postgres, so that this process's forks need not."""
    with shielded("load the SQL parser"):
        for name in ("duckdb", *_POSTGRES):
            importlib.import_module(_WATCHERS[name])
        for dialect in ("duckdb", "postgres"):
            trace(_SAMPLE, dialect)
            text.without_rows(_SAMPLE, dialect)


def ignore_connection(dbapi_connection: object) -> None:
    """Never record this connection's SQL. One of a driver that we do not watch is left alone."""
    with shielded("ignore a connection"):
        # SQLAlchemy wraps an asynchronous connection.
        native = getattr(dbapi_connection, "driver_connection", dbapi_connection)
        if any(kind.__module__.partition(".")[0] in _POSTGRES for kind in type(native).__mro__):
            registry.ignore(native)


def _install(module: ModuleType) -> None:
    """If it fails, each run that calls `watch` tries again, and has a gap."""
    active = recording.current()
    with shielded(f"watch {module.__name__}", active.gaps if active else None):
        if module not in _watched:
            importlib.import_module(_WATCHERS[module.__name__]).install(module)
            _watched.add(module)
