"""`lineage-emitters import dbt`: the commands that a target folder tells of, made ready to replay."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs

from dbt_lineage_emitters import artifacts, profiles
from dbt_lineage_emitters.adapters import target_of
from dbt_lineage_emitters.artifacts import Artifact, Unusable
from dbt_lineage_emitters.manifest import Manifest, get, mapping, text
from dbt_lineage_emitters.nodes import Nodes
from dbt_lineage_emitters.recorded import RecordedDuckDb, RecordedTables
from dbt_lineage_emitters.replay import Replay
from dbt_lineage_emitters.runs import Command
from lineage_emitters import naming
from lineage_emitters.config.matching import DBT_COMMANDS
from lineage_emitters.context.code import checkout_at
from lineage_emitters.emitter import Emitter
from lineage_emitters.model import Gap, GapKind
from lineage_emitters.redaction import public_url


@attrs.frozen(kw_only=True)
class Request:
    """The paths are absolute."""

    folder: Path
    project: Path
    profiles: Path | None = None
    target: str | None = None
    namespace: str | None = None


@contextmanager
def replays(request: Request, emitter: Emitter, notes: list[str]) -> Iterator[list[Replay]]:
    """Every file is read and checked before anything can be sent. `notes` gets what the user should know."""
    folder = request.folder
    if not folder.is_dir():
        raise Unusable(f"{folder} is not a folder. Name dbt's target folder, which holds manifest.json.")
    manifest = artifacts.read(folder / "manifest.json")
    catalog = artifacts.read(folder / "catalog.json") if (folder / "catalog.json").exists() else None
    found = _results(folder, notes)
    if catalog is None:
        notes.append(
            f"{folder / 'catalog.json'} is missing, so columns have no types and some cannot be traced. "
            "`dbt docs generate --no-compile` writes it; in dbt v2, --write-catalog."
        )
    before = Path.cwd()
    made = [_replay(request, emitter, manifest, catalog, each) for each in found]
    notes += dict.fromkeys(gap.message for each in made for gap in each.gaps)
    # Paths in dbt-duckdb's profile and SQL are relative to where dbt ran, which the database's file may show.
    paths = [each.nodes.tables.path for each in made if isinstance(each.nodes.tables, RecordedDuckDb)]
    ran_here = any(Path(each).exists() and not (request.project / each).exists() for each in paths)
    os.chdir(before if ran_here else request.project)
    try:
        yield made
    finally:
        os.chdir(before)


def _results(folder: Path, notes: list[str]) -> list[Artifact]:
    has_freshness = (folder / "sources.json").exists()
    found = [artifacts.read(folder / "sources.json")] if has_freshness else []
    if (path := folder / "run_results.json").exists() or not has_freshness:
        results = artifacts.read(path)
        if (command := _command_of(results)) in DBT_COMMANDS:
            found.append(results)
        else:
            words = "docs generate" if command == "generate" else command
            message = (
                f"{path} is from `dbt {words}`, which builds nothing and has overwritten the results of "
                "the build. `dbt docs generate --no-compile` leaves them alone."
            )
            if not has_freshness:
                raise Unusable(message)
            notes.append(message)
    notes += [
        f"{each.path} lists no node, so it is left out." for each in found if not each.content["results"]
    ]
    return sorted((each for each in found if each.content["results"]), key=lambda each: each.ended)


def _command_of(results: Artifact) -> str:
    if results.path.name == "sources.json":
        return "freshness"
    if not (command := text(results.content, "args", "which")):
        raise Unusable(f"{results.path} is damaged: args.which does not name dbt's command")
    return command


def _replay(
    request: Request, emitter: Emitter, manifest: Artifact, catalog: Artifact | None, results: Artifact
) -> Replay:
    project, adapter = artifacts.project_and_adapter(manifest)
    arguments = mapping(results.content.get("args"))
    target_name, output = _output(request, adapter, results)
    is_outdated = bool(catalog and catalog.ended < results.began and results.path.name != "sources.json")
    built = {each["unique_id"] for each in results.content["results"] if is_outdated}
    namespace = request.namespace and naming.escape(public_url(request.namespace).rstrip("/"))
    target = target_of(adapter, output, namespace)
    tables = (
        RecordedDuckDb(target, catalog, built, output)
        if adapter == "duckdb"
        else RecordedTables(target, catalog, built)
    )
    command = Command(
        project=project,
        root=request.project,
        name=_command_of(results),
        version=results.dbt_version,
        invocation_id=results.invocation_id,
        target=target_name,
        flag=arguments.get,
        knows_selection="select" in arguments,
        variables={
            key: value for key, value in mapping(arguments.get("vars")).items() if key != "lineage_emitters"
        },
        checkout=checkout_at(request.project, results.began),
        has_official_names=emitter.settings.job_names == "official",
    )
    old = "catalog.json is older than the run, so it is not used for the relations that the run built."
    return Replay(
        emitter=emitter,
        command=command,
        nodes=Nodes(Manifest(manifest.content), tables, request.project),
        results=results,
        files=tuple(each.path.name for each in (manifest, results, catalog) if each),
        manifest_is_own=manifest.invocation_id == results.invocation_id,
        gaps=(Gap(GapKind.UNKNOWN_SCHEMA, old),) * is_outdated,
    )


def _output(request: Request, adapter: str, results: Artifact) -> tuple[str | None, Mapping[str, Any]]:
    arguments = mapping(results.content.get("args"))
    target = request.target or text(arguments, "target")
    if adapter == "duckdb" and request.namespace:
        if not request.namespace.startswith("duckdb://"):
            raise Unusable("for DuckDB, --namespace is duckdb:// and the path of the database file")
        return target, {"path": request.namespace.removeprefix("duckdb://")}
    if request.namespace or adapter == "bigquery":
        return target, {}
    usual = os.environ.get("DBT_PROFILES_DIR"), text(arguments, "profiles_dir"), request.project, "~/.dbt"
    folders = [request.profiles] if request.profiles else [Path(each).expanduser() for each in usual if each]
    records_target = results.dbt_version.startswith("1.") and bool(arguments)
    target, output = profiles.find_output(
        request.project, folders, text(arguments, "profile"), target, may_default=records_target
    )
    if get(output, "type") != adapter:
        raise Unusable(
            f"the run was on {adapter}, and the target {target!r} is not. Give --target or --namespace."
        )
    return target, output
