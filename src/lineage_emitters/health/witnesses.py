"""Asks the hosts' own records which runs happened, for the sources in this machine's lineage.toml."""

from __future__ import annotations

import os
import socket
from collections.abc import Callable, Iterable
from pathlib import Path

import attrs

from lineage_emitters.config import Settings
from lineage_emitters.config.sources import Source, SourceError, declared
from lineage_emitters.guard import warn
from lineage_emitters.health import dbt_files
from lineage_emitters.health.airflow_api import AirflowApi, AirflowError, UnknownDag
from lineage_emitters.transport.beats import Beat, Dag, Witnessed


@attrs.define
class Testimony:
    runs: list[Witnessed] = attrs.field(factory=list)
    covered: set[str] = attrs.field(factory=set)  # Sources whose witness answered, with runs or without.
    problems: list[str] = attrs.field(factory=list)
    dags: list[Dag] | None = None  # None: not all could be asked about.


class Witnesses:
    def __init__(self, settings: Settings, sources: Iterable[Source]) -> None:
        self._files: set[tuple[Path, str]] = set()
        self._dags: dict[tuple[str, str], AirflowApi] = {}
        self._read: dict[tuple[Path, str], tuple[int, Witnessed | None]] = {}
        folder, apis, unnamed = (settings.file or Path()).parent, dict[str, AirflowApi](), set[str]()
        for source in sources:
            name = source.emits_as
            if source.witness and name.startswith("airflow/"):
                api = apis.setdefault(source.witness, AirflowApi(source.witness, settings))
                self._dags[source.witness, name] = api
            elif source.witness:
                path = os.path.expanduser(source.witness)  # noqa: PTH111  This one never raises.
                self._files.add((folder / path, name))
            # The file does not say all that `match` may ask.
            elif name.startswith("dbt/") and not source.match.wanted:
                unnamed.add(name)
        for project in dbt_files.find_projects(folder) if unnamed else ():
            if (name := f"dbt/{project.name}") in unnamed:
                self._files.add((project.run_results, name))

    def hear_files(self) -> Testimony:
        heard = Testimony()
        for path, source in sorted(self._files):
            try:
                run = self._last_run(path / "run_results.json" if path.is_dir() else path, source)
                heard.runs += [run] if run else []
                heard.covered.add(source)
            except (OSError, ValueError) as error:
                # A project that has not run yet, or was cleaned, has no target folder.
                project_file = path.parent.parent / dbt_files.PROJECT_FILE
                if not (isinstance(error, FileNotFoundError) and project_file.exists()):
                    cause = getattr(error, "strerror", None) or error
                    heard.problems.append(f"cannot read {path}, the witness of {source}: {cause}")
        return heard

    def hear_airflow(self) -> Testimony:
        heard, dags, failed = Testimony(), [], set[str]()
        for (url, source), api in self._dags.items():
            dag_id = source.partition("/")[2]
            try:
                if url not in failed:
                    dags.append(api.dag(dag_id, source))
                    heard.runs += api.recent_runs(dag_id, source)
                    heard.covered.add(source)
            except UnknownDag:
                heard.problems.append(f"Airflow at {api.name} has no DAG {dag_id}")
            except AirflowError as error:
                heard.problems.append(str(error))
                failed.add(url)
        heard.dags = None if failed else dags
        return heard

    def _last_run(self, path: Path, source: str) -> Witnessed | None:
        changed = path.stat().st_mtime_ns
        if (path, source) not in self._read or self._read[path, source][0] != changed:
            self._read[path, source] = changed, dbt_files.last_run(path, source)
        return self._read[path, source][1]


def beats_of_service(settings: Settings) -> Callable[[bool], Beat]:
    """For `flush --follow`, which runs where dbt's files are, as a collector may not."""
    try:
        sources = [source for source, _ in declared(settings)]
    except SourceError as error:
        warn("sources", f"{error}. Events are sent, but no run_results.json is read.")
        sources = []
    witnesses = Witnesses(settings, sources)

    def make(_last_was_taken: bool) -> Beat:
        heard = witnesses.hear_files()
        return Beat(
            id=f"flush {socket.gethostname()} {settings.home}",
            kind="flush",
            witnessed=tuple(heard.runs),
            blind=min(heard.problems, default=None),
        )

    return make
