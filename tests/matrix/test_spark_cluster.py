"""A standalone cluster on loopback: a master and two workers, whose executors have nothing of ours."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from support import events as ev
from support import hosts, spark
from support.backend import free_port, wait_until

SMALL = {
    "spark.executor.memory": "512m",
    "spark.driver.host": "127.0.0.1",
    "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
}
SPECULATION = {
    "spark.speculation": "true",
    "spark.speculation.quantile": 0.25,
    "spark.speculation.efficiency.enabled": "false",
    "spark.sql.files.maxPartitionBytes": 8000,
    "spark.sql.files.openCostInBytes": 4000,
}


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("cluster"), free_port()
    url = f"spark://127.0.0.1:{port}"
    env = spark.environment(
        folder,
        SPARK_HOME=str(spark.home()),
        SPARK_CONF_DIR=str(folder),
        SPARK_MASTER_OPTS="-Dspark.master.rest.enabled=false",
    )
    env = {name: value for name, value in env.items() if not name.startswith("LINEAGE_EMITTERS")}
    start = "spark-class org.apache.spark.deploy"
    with ExitStack() as stack:
        stack.enter_context(
            spark.running(f"{start}.master.Master -h 127.0.0.1 -p {port} --webui-port 0", folder, env)
        )
        for host in ("127.0.0.1", "127.0.0.2"):  # Spark only speculates on another host.
            worker = f"{start}.worker.Worker -h {host} -c 1 -m 2g -d {folder}/{host} --webui-port 0 {url}"
            stack.enter_context(spark.running(worker, folder, {**env, "SPARK_LOCAL_IP": host}))
        wait_until(lambda: (folder / "log").read_text().count("Successfully registered") == 2, seconds=120)
        yield url


def lineage(job):
    def told(dataset):
        counts = spark.statistics(dataset).get("rowCount")
        return dataset["name"].removeprefix(str(job.folder)), ev.schema(dataset), ev.edges(dataset), counts

    ends = (each for each in job.events if each["eventType"] in ev.ENDS)
    return [
        (each["job"]["name"], each["eventType"], [*map(told, each["inputs"] + each["outputs"])])
        for each in ends
    ]


def test_a_cluster_gives_the_lineage_and_counts_of_local_mode(tmp_path_factory, master):
    def run(name, flags):
        folder = tmp_path_factory.mktemp(name)
        log = {
            "spark.eventLog.enabled": "true",
            "spark.eventLog.dir": folder / "facts",
            "spark.eventLog.compress": "false",
            "spark.eventLog.rolling.enabled": "false",
        }
        return spark.run(name, folder, f"{spark.SUBMIT} {flags} {spark.conf(log)} jobs/spread.py")

    local, cluster = run("local", ""), run("cluster", f"--master {master} {spark.conf(SMALL | SPECULATION)}")

    assert lineage(cluster) == lineage(local)
    for name in ("sorted", "speculated", "stage_retried"):
        end = ev.end_of(cluster.events, f"app.write.out/{name}")
        assert (spark.read(end), ev.rows(end["outputs"][0])) == ({"big": 4000}, 4000)
    assert hosts.warnings_of(cluster.done) == []
    (log,) = cluster.folder.glob("facts/app-*")
    tasks = [
        each
        for each in map(json.loads, log.read_text().splitlines())
        if each["Event"] == "SparkListenerTaskEnd"
    ]
    assert len({each["Task Info"]["Host"] for each in tasks}) == 2
    assert any(each["Task Info"]["Speculative"] for each in tasks)
    assert any(each["Stage Attempt ID"] for each in tasks)


@pytest.mark.parametrize(("ending", "state"), [("return", "COMPLETE"), ("throw", "FAIL")])
def test_a_jvm_job_in_cluster_deploy_mode_emits_from_the_bundle_on_a_bare_python(
    tmp_path, master, backend, ending, state
):
    commit = spark.project(tmp_path)
    ours = {
        "url": backend.url,
        "home": tmp_path / "lineage-home",
        "commit": commit,
        "apiKey": "hidden-key",
        "spool": tmp_path / "facts",
    }
    flags = spark.conf(
        {
            **SMALL,
            **{f"spark.lineageEmitters.{key}": value for key, value in ours.items()},
            "spark.master.rest.enabled": "false",
            # A worker of Spark 3.5 starts its driver without what Spark needs of Java 17.
            "spark.driver.extraJavaOptions": "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
        }
    )
    job = f"--class Job {spark.java_job(tmp_path)} {tmp_path} {ending}"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    bare = f"--conf spark.pyspark.python={tmp_path}/bare/bin/python"
    submit = f"spark-submit $(lineage-emitters spark-args --bundle dist) {bare}"
    command = f"{submit} --master {master} --deploy-mode cluster {flags} {job}"

    done = hosts.run(command, tmp_path, spark.environment(tmp_path))

    assert done.returncode == 0, done.stderr
    ev.wait_for_ends(lambda: backend.events, "app", "app.write.out/totals", seconds=180)
    ev.keep(f"spark_deployed_{ending}", backend.events)
    end, totals = ev.end_of(backend.events, "app"), ev.output_of(backend.events, "app.write.out/totals")
    assert (end["eventType"], ev.gap_kinds(end), ev.commit_of(end)) == (state, set(), commit)
    assert ev.run_facet(end, "lineageEmitters_host")["details"]["deployMode"] == "cluster"
    assert {headers["Authorization"] for _, headers in backend.requests} == {"Bearer hidden-key"}
    assert (ev.rows(totals), ev.edges(totals)["total"]) == (2, {"orders.amount AGGREGATION"})


def test_a_driver_in_a_pod_outwaits_a_short_outage_since_nothing_outlives_it(tmp_path, backend):
    first = []

    def away_for_9_seconds_after_the_job(event):
        if (tmp_path / "out" / "small" / "_SUCCESS").exists():
            first.append(time.monotonic())
        return 200 if first and time.monotonic() > first[0] + 9 else 503

    backend.answer = away_for_9_seconds_after_the_job
    spark.project(tmp_path, {"small.py": spark.SMALL})
    env = spark.environment(tmp_path, backend.url, KUBERNETES_SERVICE_HOST="marker.invalid")

    done = hosts.run(spark.SUBMIT + "small.py", tmp_path, env)

    arrived = list(backend.events)
    (warning,) = hosts.warnings_of(done)  # Of the outage, and none of a loss.
    assert (done.returncode, warning.endswith("they are lost if this pod ends first.")) == (0, True)
    assert [ev.states(arrived, job) for job in ("app", "app.write.out/small")] == [["START", "COMPLETE"]] * 2
