"""Runs real Spark jobs that know nothing of us, and reads what they have reported."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import duckdb

from support import ROOT, hosts
from support import events as ev
from support.backend import Backend, wait_until

JOBS = ROOT / "tests" / "hosts" / "spark_jobs"
SUBMIT = "spark-submit $(lineage-emitters spark-args) "
SESSION = """
from pyspark.sql import SparkSession, Window, functions as f
spark = SparkSession.builder.appName("app").getOrCreate()
"""
SMALL = SESSION + "spark.range(3).write.mode('overwrite').parquet('out/small')\nprint('done')\n"
DELTA = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.databricks.delta.snapshotPartitions": 1,
}
ICEBERG = {
    "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.ice.type": "hadoop",
    "spark.sql.catalog.ice.warehouse": "lake",
}


@cache
def home():
    return next(hosts.bin_of("spark").parent.glob("lib/*/site-packages/pyspark"))


def is_3():
    return any(home().glob("jars/spark-core_2.12-*"))


def connectors(*prefixes):
    """The jars that `make` has fetched for this Spark, comma-separated."""
    folder = hosts.bin_of("spark").parent / "connectors"
    return ",".join(str(jar) for prefix in prefixes for jar in sorted(folder.glob(f"{prefix}*.jar")))


def conf(values):
    return " ".join(f"--conf '{key}={value}'" for key, value in values.items())


def environment(folder, url=None, **more):
    (folder / "facts").mkdir(exist_ok=True)
    options = f"-Djava.io.tmpdir={folder}/facts -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"  # For a short life.
    own = {"SPARK_SUBMIT_OPTS": options, "SPARK_CONF_DIR": str(JOBS / "conf")}
    return hosts.environment(folder, url, **{**own, **more})


def project(folder, files=None):
    """The jobs, their usual inputs, and the commit that holds them."""
    people = {"in/people/a.csv": "pid,city\n1,Oslo\n", "in/people/b.csv": "pid,city\n2,Rome\n"}
    shutil.copytree(JOBS, folder / "jobs", ignore=shutil.ignore_patterns("__pycache__"))
    commit = hosts.write_project(folder, {**people, **(files or {})})
    rows = "SELECT i::INT id, (i % 2 + 1)::INT person, (i * 10)::INT amount, 'a b' note FROM range(1, 8) t(i)"
    for name in ("orders", "looked_at"):
        duckdb.connect().execute(f"COPY ({rows}) TO '{folder}/in/{name}.parquet'")
    return commit


def run(name, folder, command, *, files=None, code=0, **variables):
    commit = project(folder, files)
    with Backend() as backend:
        done = hosts.run(command, folder, environment(folder, backend.url, **variables))
        assert done.returncode == code, (done.stdout + done.stderr)[-6000:]
        wait_until(lambda: backend.events)
        ev.wait_for_ends(lambda: backend.events, seconds=30)
    ev.keep(f"spark_{name}", backend.events)
    ev.assert_well_formed(backend.events)
    events = sorted(backend.events, key=lambda each: each["eventTime"])  # Runs can overtake each other.
    return SimpleNamespace(events=events, done=done, folder=folder, commit=commit)


def ends(events, job):
    return [event for event in ev.of_job(events, job) if event["eventType"] in ev.ENDS]


def outputs(events, job):
    return [output for event in ends(events, job) for output in event["outputs"]]


def read(event):
    """Each input, with the rows that were read of it."""
    return {ev.short(each["name"]): statistics(each).get("rowCount") for each in event["inputs"]}


def statistics(dataset):
    facets = dataset.get("inputFacets") or dataset.get("outputFacets") or {}
    return facets.get("inputStatistics") or facets.get("outputStatistics") or {}


def change(output):
    return output["facets"].get("lifecycleStateChange", {}).get("lifecycleStateChange")


def how(output):
    return output["outputFacets"]["lineageEmitters_write"]


def version(dataset):
    return dataset["facets"].get("version", {}).get("datasetVersion")


def symlink(dataset):
    (link,) = dataset["facets"]["symlinks"]["identifiers"]
    return ev.identity(link)


def partitions(output):
    """Each as `column=value/column=value`."""

    def paths(condition):
        if condition["type"] == "compare":
            return [f"{condition['left']['field']}={condition['right']['value']}"]
        left, right = paths(condition["left"]), paths(condition["right"])
        return left + right if condition["operator"] == "OR" else [f"{left[0]}/{right[0]}"]

    subset = output["outputFacets"].get("subset")
    return sorted(paths(subset["outputCondition"])) if subset else None


def rows_in(path):
    return duckdb.connect().execute(f"SELECT count(*) FROM '{path}/**/*.parquet'").fetchone()[0]


def bytes_in(path):
    return sum(each.stat().st_size for each in Path(path).rglob("part-*.parquet"))


def java_job(folder):
    """spark_jobs/Job.java as a jar."""
    classes, jar = folder / "classes", folder / "job.jar"
    subprocess.run(
        ["javac", "-proc:none", "-cp", f"{home()}/jars/*", "-d", classes, JOBS / "Job.java"], check=True
    )
    subprocess.run(["jar", "cf", jar, "-C", classes, "."], check=True)
    return jar


@contextmanager
def running(command, folder, env):
    """In a process group of its own, which is killed at the end. What it prints goes to `log`."""
    with (
        (folder / "log").open("a") as log,
        subprocess.Popen(
            f"exec {command}",
            shell=True,
            cwd=folder,
            env=env,
            start_new_session=True,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
        ) as process,
    ):
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
