"""A new user's way: into an environment that has a host already, and on to a first event."""

import os
import sys
from typing import NamedTuple

import pytest

from support import ROOT, dbt, hosts
from support import events as ev
from support.installing import installed, uv


class Host(NamedTuple):
    requirements: list
    old: list  # A version before the oldest that we support.
    files: dict
    command: str
    job: str
    output: str


DAG = """
import datetime, duckdb
from airflow.decorators import dag, task

@dag(schedule=None, start_date=datetime.datetime(2025, 1, 1))
def first():
    @task
    def load():
        with duckdb.connect("first.duckdb") as db:
            db.execute("CREATE TABLE numbers AS SELECT range AS n FROM range(3)")
    load()
first()
"""
JOB = """
from pyspark.sql import SparkSession
SparkSession.builder.appName("first").getOrCreate().range(3).write.parquet("out/numbers")
"""
HOSTS = {
    "airflow": Host(
        ["apache-airflow>=3,<4", "duckdb"],
        ["apache-airflow>=2.10,<2.11", "duckdb"],
        {"airflow/dags/first.py": DAG},
        "airflow db migrate && airflow dags test first",
        "first.load",
        "numbers",
    ),
    "spark": Host(
        ["pyspark"],
        ["pyspark>=3.4,<3.5"],
        {"job.py": JOB},
        "spark-submit $(lineage-emitters spark-args) job.py",
        "first.write.out/numbers",
        "numbers",
    ),
    "dbt": Host(
        ["dbt-core<2", "dbt-duckdb"],
        ["dbt-core>=1.7,<1.8", "dbt-duckdb>=1.7,<1.8", "protobuf<5"],
        {**dbt.TINY, "models/one.sql": "select range as n from range(3)"},
        "dbt build",
        "model.shop.one",
        "one",
    ),
}


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    """The git URL gives the last commit."""
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--out-dir", folder, ROOT)
    (wheel,), (sdist,) = folder.glob("*.whl"), folder.glob("*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{ROOT.as_uri()}"}


def environment_with(requirements, folder):
    uv("venv", "--seed", "--python", sys.executable, folder)
    uv(
        "pip",
        "install",
        "--python",
        folder,
        "--overrides",
        ROOT / "environments/overrides.txt",
        *requirements,
    )
    return folder


def add_and_run(form, host, venv, folder, url):
    folder.mkdir()
    hosts.write_project(folder, host.files)
    env = hosts.environment(
        folder,
        url,
        PATH=f"{venv}/bin{os.pathsep}{os.environ['PATH']}",
        AIRFLOW_HOME=str(folder / "airflow"),
        AIRFLOW__CORE__LOAD_EXAMPLES="false",
        AIRFLOW__USAGE_DATA_COLLECTION__ENABLED="false",
    )
    before = installed(venv)
    for command in (["pip", "install", form], host.command):
        done = hosts.run(command, folder, env)
        assert done.returncode == 0, done.stdout + done.stderr
    assert before.items() - installed(venv).items() == set()
    doctor = hosts.run("lineage-emitters doctor", folder, env)
    uv("pip", "uninstall", "--python", venv, "lineage-emitters")
    return done, doctor


@pytest.fixture(scope="module", params=HOSTS)
def present(request, tmp_path_factory):
    host = HOSTS[request.param]
    return host, environment_with(host.requirements, tmp_path_factory.mktemp("venv"))


@pytest.mark.parametrize("form", ["wheel", "sdist", "git"])
def test_it_changes_no_version_and_the_host_emits(present, form, forms, tmp_path, backend):
    host, venv = present
    done, doctor = add_and_run(forms[form], host, venv, tmp_path / "project", backend.url)
    assert (hosts.warnings_of(done), doctor.returncode) == ([], 0), doctor.stdout
    output = ev.output_of(backend.events, host.job)
    assert (ev.short(output["name"]), ev.rows(output)) == (host.output, 3)


@pytest.mark.parametrize("name", HOSTS)
def test_a_host_that_is_too_old_still_works_and_is_told_what_to_install(name, forms, tmp_path, backend):
    venv = environment_with(HOSTS[name].old, tmp_path / "venv")
    done, doctor = add_and_run(forms["wheel"], HOSTS[name], venv, tmp_path / "project", backend.url)
    (warning,) = hosts.warnings_of(done)
    assert "is not supported" in warning
    assert ". Install " in warning
    assert (doctor.returncode, doctor.stdout.count("is not supported")) == (1, 1)
