"""dbt projects on this machine, and their own record of their last run."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import attrs

from lineage_emitters.config.matching import DBT_COMMANDS, Scope, dbt_selection
from lineage_emitters.config.values import read_text
from lineage_emitters.events.parsing import text_of, time_of
from lineage_emitters.events.wire import at
from lineage_emitters.transport.beats import Witnessed

MAX_DEPTH = 4
MAX_FOLDERS = 5_000
MAX_RESULTS_BYTES = 512 * 2**20
PROJECT_FILE = "dbt_project.yml"

_NOT_SEARCHED = {"dbt_packages", "node_modules", "site-packages", "target", "logs", "venv"}


@attrs.frozen(kw_only=True)
class Project:
    name: str
    folder: Path
    run_results: Path
    switch: object  # The var that turns our hook on, as it is written. None: there is none.


def nearest_project(folder: Path) -> Path | None:
    """The real path of the project that is this folder, or else of the nearest above it."""
    real = Path(os.path.realpath(folder))  # Before Python 3.13, `resolve` raises on a loop of links.
    return next((up for up in (real, *real.parents) if os.path.lexists(up / PROJECT_FILE)), None)


def find_projects(top: Path) -> Iterator[Project]:
    """Those at or below a folder. A file that cannot be read is passed over: dbt could not run it either."""
    for count, (folder, inner, files) in enumerate(os.walk(top)):
        is_project = PROJECT_FILE in files
        goes_deeper = not is_project and len(Path(folder).relative_to(top).parts) < MAX_DEPTH
        inner[:] = sorted(
            name for name in inner if goes_deeper and name[0] != "." and name not in _NOT_SEARCHED
        )
        if is_project:
            with suppress(OSError, ValueError):
                yield read_project(Path(folder))
        if count == MAX_FOLDERS:
            return


def read_project(folder: Path) -> Project:
    import yaml

    try:
        content = yaml.safe_load(read_text(folder / PROJECT_FILE))
    except (yaml.YAMLError, RecursionError):
        raise ValueError("it is not valid YAML") from None
    if not isinstance(name := at(content, "name"), str) or not re.fullmatch(r"\w+", name):
        raise ValueError("it has no plain name")
    target = at(content, "target-path")
    places = (at(content, "vars", name, "lineage_emitters"), at(content, "vars", "lineage_emitters"))
    switch = next((each for each in places if each is not None), None)
    return Project(
        name=name,
        folder=folder,
        run_results=folder
        / (target if isinstance(target, str) and "{" not in target else "target")
        / "run_results.json",
        switch=switch.get("enabled", "") if isinstance(switch, dict) else switch,
    )


def last_run(path: Path, source: str) -> Witnessed | None:
    """None if dbt last did something that we do not report, such as `compile`."""
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size > MAX_RESULTS_BYTES:
            raise ValueError(f"it is larger than {MAX_RESULTS_BYTES // 2**20} MiB")
        try:
            results = json.load(file)
        except (ValueError, RecursionError):
            raise ValueError("it is not valid JSON") from None
    metadata, arguments = at(results, "metadata"), at(results, "args")
    key, ended = text_of(at(metadata, "invocation_id")), time_of(at(metadata, "generated_at"))
    if not (key and ended):
        raise ValueError("it is not dbt's run_results.json")
    if (command := text_of(at(arguments, "which"))) not in (*DBT_COMMANDS, None):
        return None
    elapsed = results.get("elapsed_time")
    took = timedelta(seconds=elapsed if isinstance(elapsed, int | float) and 0 <= elapsed < 1e8 else 0)
    selection = dbt_selection(*(_words(at(arguments, key)) for key in ("select", "selector", "exclude")))
    return Witnessed(
        source=source,
        key=key,
        by="run_results",
        started=time_of(at(metadata, "invocation_started_at")) or ended - took,
        ended=ended,
        scope=Scope(target=text_of(at(arguments, "target")), selector=text_of(selection), command=command),
    )


def _words(given: Any) -> list[str]:
    return [each for each in (given if isinstance(given, list) else [given]) if isinstance(each, str)]
