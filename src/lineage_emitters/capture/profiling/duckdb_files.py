"""Finds a way into a DuckDB file at the end of a run, when the connection that wrote it may be closed."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lineage_emitters.capture.profiling.duckdb_scan import Scanning
from lineage_emitters.capture.profiling.scans import GONE, NoScan, Scan
from lineage_emitters.sql.catalog import TableName

if TYPE_CHECKING:
    from lineage_emitters.capture.duckdb.calls import Driver

MAX_THREADS = 4  # Where we open the file ourselves, and so the user's own limits do not hold.
MAX_MEMORY = "1GiB"

# The agent sets it apart from any instance of the user's, so that our limits cannot become theirs.
_OWN_CONFIG = {"autoinstall_known_extensions": False, "custom_user_agent": "lineage-emitters"}
_DATABASES = "SELECT database_name, path FROM duckdb_databases() WHERE type = 'duckdb' AND path IS NOT NULL"

_holding: set[Scanning] = set()  # Those that have opened a file themselves.
os.register_at_fork(after_in_child=_holding.clear)


def give_way() -> None:
    """Before the user connects: DuckDB would refuse a file that we hold in another mode."""
    for scanning in _holding.copy():
        scanning.stop("another thread has opened a DuckDB database")


def scan(driver: Driver, file: str, table: TableName, deadline: float) -> Scan | None:
    @contextmanager
    def opener() -> Iterator[tuple[Any, TableName]]:
        driver.inside.call = True  # Nothing that this thread runs is the user's.
        with ExitStack() as exits:
            found = _beside_the_user(driver, file, exits)
            if found is None:
                _holding.add(scanning)
                exits.callback(_holding.discard, scanning)
                own = exits.enter_context(closing(_connect(driver, file)))
                found = own, _name_of(own, file)
            yield found[0], table._replace(database=found[1])

    scanning = Scanning(driver.module, opener)
    return scanning.result(deadline)


def _beside_the_user(driver: Driver, file: str, exits: ExitStack) -> tuple[Any, str | None] | None:
    """A new cursor of a connection that has the file open, and the file's name there."""
    for native in driver.natives():
        with ExitStack() as attempt:
            try:
                cursor = attempt.enter_context(closing(native.cursor()))
                name = _name_of(cursor, file)
            except driver.error:  # It is closed.
                continue
            if name:
                exits.push(attempt.pop_all())
                return cursor, name
    return None


def _connect(driver: Driver, file: str) -> Any:
    if not Path(file).is_file():
        raise NoScan(GONE)
    try:
        own = driver.connect(file, read_only=True, config=dict(_OWN_CONFIG))
    except driver.module.ConnectionException:  # This process has it open, where we did not see.
        return driver.connect(file)
    except driver.module.IOException:
        raise NoScan("its DuckDB file cannot be opened; another process may have it") from None
    with ExitStack() as on_error:
        on_error.callback(own.close)
        # They are only lowered: DuckDB's defaults follow a container's limits.
        ((threads, memory),) = own.execute(
            "SELECT current_setting('threads'), current_setting('memory_limit')"
        ).fetchall()
        own.execute(f"SET threads = {min(int(threads), MAX_THREADS)}")
        if memory.endswith(("GiB", "TiB")):
            own.execute(f"SET memory_limit = '{MAX_MEMORY}'")
        on_error.pop_all()
    return own


def _name_of(cursor: Any, file: str) -> str | None:
    listed = cursor.execute(_DATABASES).fetchall()
    return next((str(name) for name, path in listed if Path(path).resolve() == Path(file)), None)
