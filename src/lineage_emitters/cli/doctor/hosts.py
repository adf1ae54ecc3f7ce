"""Checks whether each host on this machine will load us, by asking the host's own Python."""

from __future__ import annotations

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from dbt_lineage_emitters import versions as dbt_versions
from lineage_emitters.cli.doctor.machine import Check
from lineage_emitters.config import parse_switch
from lineage_emitters.health import dbt_files
from lineage_emitters.redaction import redact
from lineage_emitters_spark import arguments
from lineage_emitters_spark import versions as spark_versions

SECONDS = 60

# Each prints one line of JSON last. Neither starts a run, nor reads a DAG or a project.
_AIRFLOW = """
import json
from importlib.metadata import entry_points, version
found = {"version": version("apache-airflow"), "plugin": False}
for point in entry_points(group="airflow.plugins", name="lineage_emitters"):
    point.load()
    from lineage_emitters_airflow import compat
    found.update(plugin=True, supported=compat.IS_SUPPORTED, official=compat.official_provider_is_active())
print(json.dumps(found))
"""
_DBT = """
import json, pkgutil
from importlib.metadata import version
found = {"version": version("dbt-core"), "plugin": False}
if any(module.name == "dbt_lineage_emitters" for module in pkgutil.iter_modules()):
    import dbt_lineage_emitters
    from dbt_lineage_emitters.versions import refusal
    found["plugin"] = bool(refusal(found["version"]) or dbt_lineage_emitters.plugins)
print(json.dumps(found))
"""


class _CannotAsk(Exception):
    pass


def of_hosts(*, in_shadow: bool) -> Iterator[Check]:
    airflow = partial(_airflow, in_shadow=in_shadow)
    for name, check in (("Airflow", airflow), ("Spark", _spark), ("dbt", _dbt)):
        try:
            yield from list(check()) or [Check(name, "ok", "it is not installed here")]
        except _CannotAsk as error:
            yield Check(name, "problem", str(error))


def _airflow(*, in_shadow: bool) -> Iterator[Check]:
    if found := _ask("airflow", "airflow", _AIRFLOW):
        name = f"Airflow {found['version']}"
        if not found["plugin"]:
            yield _not_installed(name, found)
        elif not found["supported"]:
            yield Check(name, "problem", "it is not supported. Install Airflow 2.11 or 3.")
        elif found["official"] and in_shadow:
            yield Check(name, "ok", "it loads the plugin, which reports in the official provider's shadow")
        elif found["official"]:
            advice = "To hand over to us, set `disabled = true` in Airflow's [openlineage] section."
            yield Check(
                name, "note", f"the official provider is active, so we send only the heartbeat. {advice}"
            )
        else:
            yield Check(name, "ok", "it loads the plugin")


def _dbt() -> Iterator[Check]:
    if found := _ask("dbt", "dbt.cli", _DBT):
        name = f"dbt {found['version']}"
        if refusal := dbt_versions.refusal(found["version"]):
            yield Check(name, "problem", refusal)
        else:
            yield Check(name, "ok", "it loads the hook") if found["plugin"] else _not_installed(name, found)
        here = Path(os.environ.get("DBT_PROJECT_DIR") or Path.cwd())
        yield from map(_dbt_project, dbt_files.find_projects(dbt_files.nearest_project(here) or here))


def _dbt_project(project: dbt_files.Project) -> Check:
    name, variable = f"dbt/{project.name}", os.environ.get("LINEAGE_EMITTERS_DBT", "").strip()
    switch, where = (variable, "LINEAGE_EMITTERS_DBT") if variable else (project.switch, "dbt_project.yml")
    if switch is None:
        return Check(
            name,
            "problem",
            "the hook is off. Add `vars: {lineage_emitters: {enabled: true}}` to dbt_project.yml.",
        )
    if "{" in str(switch):
        return Check(name, "note", "Jinja in dbt_project.yml decides whether the hook is on")
    try:
        is_on = parse_switch(switch)
    except ValueError as error:
        return Check(name, "problem", f"the hook's switch in {where} {error}")
    return Check(name, "ok" if is_on else "problem", f"{where} switches the hook {'on' if is_on else 'off'}")


def _spark() -> Iterator[Check]:
    if not (homes := list(_spark_homes())):
        return
    core = next((jar for home in homes for jar in home.glob("jars/spark-core_*-*.jar")), None)
    java = os.environ.get("JAVA_HOME")
    if core and (refusal := spark_versions.refusal(core.stem.split("-", 2)[2])):
        yield Check("Spark", "problem", refusal)
    elif not shutil.which(f"{java}/bin/java" if java else "java"):
        where = f"JAVA_HOME ({java})" if java else "the PATH"
        yield Check("Spark", "problem", f"there is no Java in {where}. Install Java 17.")
    elif not arguments.JAR.is_file():
        yield Check("Spark", "problem", f"{arguments.JAR} is missing. Install lineage-emitters again.")
    elif arguments.is_attached_by_default():
        yield Check("Spark", "ok", "spark-defaults.conf attaches the listener to every job")
    else:
        yield Check(
            "Spark", "note", "only jobs started with `spark-submit $(lineage-emitters spark-args)` emit"
        )


def _spark_homes() -> Iterator[Path]:
    """Where its jars may be: in a distribution, or in pyspark."""
    if given := os.environ.get("SPARK_HOME"):
        yield Path(given)
    if submit := shutil.which("spark-submit"):
        yield (top := Path(submit).resolve().parent.parent)
        yield from top.glob("lib/python*/site-packages/pyspark")
    if (spec := importlib.util.find_spec("pyspark")) and spec.origin:
        yield Path(spec.origin).parent


def _not_installed(name: str, found: dict[str, Any]) -> Check:
    return Check(name, "problem", f"lineage-emitters is not installed for its Python, {found['python']}")


def _ask(command: str, module: str, program: str) -> dict[str, Any] | None:
    if (python := _python_of(command, module)) is None:
        return None
    try:
        done = subprocess.run(
            # A folder here may be called `dbt` or `airflow`.
            [python, "-c", "import sys; del sys.path[0]" + program],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=SECONDS,
            env={**os.environ, "PYTHONSAFEPATH": ""},  # With it, the first entry would be another.
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise _CannotAsk(f"{python} could not be asked ({type(error).__name__})") from None
    if done.returncode:
        last = redact((done.stderr.strip().splitlines() or ["no message"])[-1])[:300]
        raise _CannotAsk(f"it cannot load us with {python}: {last}")
    if not (answers := [line for line in done.stdout.splitlines() if line.startswith('{"version"')]):
        raise _CannotAsk(f"{python} gave no answer")
    return {**json.loads(answers[-1]), "python": python}


def _python_of(command: str, module: str) -> str | None:
    """The one that the command on the PATH runs in, or else this one if it has the host."""
    if path := shutil.which(command):
        real = Path(path).resolve()
        with real.open("rb") as file:
            first = file.readline(1_000).decode(errors="replace").strip()
        for python in (Path(first.removeprefix("#!")), real.with_name("python")):
            if python.name.startswith("python") and python.is_file():
                return str(python)
    try:
        is_here = importlib.util.find_spec(module) is not None
    except ImportError:
        is_here = False
    if path and not is_here:
        raise _CannotAsk(
            f"{path} is not a Python program whose environment we can find, so it may load no plugin"
        )
    return sys.executable if is_here else None
