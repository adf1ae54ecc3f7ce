"""Runs the real hosts, each from its own environment, on projects that a test writes."""

import os
import subprocess
import textwrap

from support import ROOT

TIMEOUT_SECONDS = 400


def bin_of(host):
    """`make matrix` names other versions in AIRFLOW_VENV, SPARK_VENV and DBT_VENV."""
    folder = ROOT / ".venvs" / os.environ.get(f"{host.upper()}_VENV", host) / "bin"
    assert folder.is_dir(), f"{folder} is missing; `make test` builds it"
    return folder


def environment(folder, url=None, **more):
    foreign = (
        "LINEAGE_EMITTERS",
        "OPENLINEAGE",
        "AIRFLOW",
        "DBT_",
        "SPARK_",
        "PYSPARK_",
        "GIT_DIR",
        "KUBERNETES_",
    )
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith(foreign)},
        "PATH": os.pathsep.join(
            [*(str(bin_of(host)) for host in ("spark", "dbt", "airflow")), os.environ["PATH"]]
        ),
        "LINEAGE_EMITTERS_HOME": str(folder / "lineage-home"),
        **({"LINEAGE_EMITTERS_URL": url} if url else {}),
        "SPARK_CONF_DIR": str(ROOT / "examples" / "fraud" / "spark-conf"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "DO_NOT_TRACK": "1",
        **more,
    }


def write_project(folder, files):
    """Write files into a new git repository, and return its commit."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(content).lstrip("\n"))
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Add the project"]):
        git(folder, *command)
    return git(folder, "rev-parse", "HEAD")


def git(folder, *arguments):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def run(command, folder, env):
    return subprocess.run(
        command,
        shell=isinstance(command, str),
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )


def warnings_in(*outputs):
    """Our warnings. An error that the guard swallowed shows as one, so tests expect none."""
    return [line for output in outputs for line in output.splitlines() if "lineage-emitters: " in line]


def warnings_of(done):
    return warnings_in(done.stdout, done.stderr)


def ask_duckdb(host, database, sql):
    """With the host's own DuckDB, which can read the files that it wrote."""
    program = "import duckdb, sys; print(duckdb.connect(sys.argv[1]).execute(sys.argv[2]).fetchone()[0])"
    done = subprocess.run(
        [bin_of(host) / "python", "-c", program, database, sql], capture_output=True, check=True
    )
    return int(done.stdout)
