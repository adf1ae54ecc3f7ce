"""The ways to start Spark, and to attach the listener to it."""

import zipfile

import pytest

from support import ROOT, hosts, spark
from support import events as ev
from support.backend import free_port, wait_until

OWN_SETTINGS = """
from pyspark.sql import SparkSession
builder = SparkSession.builder.appName("app").config("spark.extraListeners", "Job$Own")
builder.getOrCreate().range(3).write.parquet("out/small")
"""
NOTEBOOK = """
import sys
from pyspark.sql import SparkSession
for name in ("first", "second"):
    spark = SparkSession.builder.appName(name).getOrCreate()
    spark.range(3).write.parquet(f"out/{name}")
    spark.stop()
sys.stdin.read()
"""
CLIENT = """
import sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.remote(f"sc://127.0.0.1:{sys.argv[1]}/;user_id=analyst").getOrCreate()
people = spark.read.option("header", True).csv(f"{sys.argv[2]}/in/people")
people.selectExpr("upper(city) AS loud").write.parquet(f"{sys.argv[2]}/out/loud")
spark.read.parquet(f"{sys.argv[2]}/in/looked_at.parquet").collect()
"""


def test_a_jvm_job_with_its_own_jars_and_listeners_keeps_them_and_its_crash_is_a_fail(tmp_path):
    jar = spark.java_job(tmp_path)
    (tmp_path / "conf").mkdir()
    defaults = (spark.JOBS / "conf/spark-defaults.conf").read_text() + "spark.extraListeners Job$Own\n"
    (tmp_path / "conf/spark-defaults.conf").write_text(defaults)
    flags = f"$(lineage-emitters spark-args --jars {spark.connectors('postgresql')})"

    job = spark.run(
        "jvm",
        tmp_path,
        f"spark-submit {flags} --class Job {jar} {tmp_path} throw",
        code=1,
        SPARK_CONF_DIR=str(tmp_path / "conf"),
    )

    assert "the job's own listener has heard the end" in job.done.stdout
    assert ev.states(job.events, "app") == ["START", "FAIL"]
    assert ev.error_of(ev.end_of(job.events, "app")) == "IllegalStateException: the model is stale"
    write = ev.end_of(job.events, "app.write.out/totals")
    assert (ev.edges(write["outputs"][0])["total"], ev.gap_kinds(write)) == (
        {"orders.amount AGGREGATION"},
        {"untraced_column"},
    )


def test_a_job_that_sets_its_own_listeners_is_heard_through_the_plugin_at_the_official_transport(
    tmp_path, backend
):
    jar = spark.java_job(tmp_path)
    spark.project(tmp_path, {"job.py": OWN_SETTINGS})
    transport = {
        "type": "http",
        "url": backend.url,
        "auth.type": "api_key",
        "auth.apiKey": "hidden-key",
        "headers.X-Team": "risk",
    }
    flags = spark.conf({f"spark.openlineage.transport.{key}": value for key, value in transport.items()})

    done = hosts.run(
        f"spark-submit $(lineage-emitters spark-args --jars {jar}) {flags} job.py",
        tmp_path,
        spark.environment(tmp_path),
    )

    assert (done.stdout, hosts.warnings_of(done)) == ("the job's own listener has heard the end\n", [])
    ev.wait_for_ends(lambda: backend.events, "app", "app.write.out/small", seconds=30)
    assert len(backend.events) == 4
    assert {(each["Authorization"], each["X-Team"]) for _, each in backend.requests} == {
        ("Bearer hidden-key", "risk")
    }
    assert not [
        each
        for each in tmp_path.glob("lineage-home/**/*")
        if each.is_file() and b"hidden-key" in each.read_bytes()
    ]


def test_spark_sql_with_the_lines_for_spark_defaults_and_only_the_listener(tmp_path):
    lines = hosts.run(
        "lineage-emitters spark-args --defaults", tmp_path, spark.environment(tmp_path)
    ).stdout.splitlines()
    defaults = (spark.JOBS / "conf/spark-defaults.conf").read_text() + "\n".join(
        each for each in lines if "plugins" not in each
    )
    script = """
        CREATE TABLE t USING parquet AS SELECT id FROM parquet.`in/orders.parquet`;
        INSERT INTO t SELECT raise_error(string(id)) FROM t;
    """
    files = {"conf/spark-defaults.conf": defaults, "job.sql": script}

    job = spark.run(
        "sql", tmp_path, "spark-sql -f job.sql", files=files, code=1, SPARK_CONF_DIR=str(tmp_path / "conf")
    )

    assert ev.states(job.events, "SparkSQL.write.default.t") == ["START", "COMPLETE", "START", "FAIL"]
    assert ev.edges(spark.outputs(job.events, "SparkSQL.write.default.t")[0]) == {
        "id": {"orders.id IDENTITY"}
    }
    assert ev.states(job.events, "SparkSQL") == ["START", "FAIL"]


def test_the_sessions_of_a_notebook_end_while_its_jvm_lives(tmp_path, backend):
    spark.project(tmp_path, {"notebook.py": NOTEBOOK})
    flags = hosts.run("lineage-emitters spark-args", tmp_path, spark.environment(tmp_path)).stdout.strip()
    env = spark.environment(tmp_path, backend.url, PYSPARK_SUBMIT_ARGS=f"{flags} pyspark-shell")

    with spark.running("python notebook.py", tmp_path, env) as notebook:
        ev.wait_for_ends(lambda: backend.events, "first", "second", "second.write.out/second", seconds=120)
        assert notebook.poll() is None
        notebook.communicate()
        wait_until(lambda: not list(tmp_path.glob("facts/lineage-emitters-*")))

    ev.keep("spark_notebook", backend.events)
    ev.assert_well_formed(backend.events)
    for name in ("first", "second"):
        end = ev.end_of(backend.events, name)
        assert (end["eventType"], ev.gap_kinds(end)) == ("COMPLETE", {"unknown_outcome"})


@pytest.mark.skipif(spark.is_3(), reason="pyspark 3.5 comes without the Connect server's jar")
def test_a_connect_server_reports_each_clients_writes(tmp_path, backend):
    spark.project(tmp_path, {"client.py": CLIENT})
    env, port = spark.environment(tmp_path, backend.url), free_port()
    flags = spark.conf(
        {"spark.connect.grpc.binding.port": port, "spark.connect.grpc.binding.address": "127.0.0.1"}
    )
    main = "org.apache.spark.sql.connect.service.SparkConnectServer"
    server = f"{spark.SUBMIT} {flags} --name connect --class {main} spark-internal"

    with spark.running(server, tmp_path, env) as process:
        done = hosts.run(f"python client.py {port} {tmp_path}", tmp_path, env)
        assert done.returncode == 0, done.stderr
        process.terminate()
        ev.wait_for_ends(lambda: backend.events, "connect", "connect.write.out/loud", seconds=60)

    ev.keep("spark_connect", backend.events)
    write = ev.end_of(backend.events, "connect.write.out/loud")
    assert ev.edges(write["outputs"][0]) == {"loud": {"people.city TRANSFORMATION"}}
    assert ev.run_facet(write, "lineageEmitters_principal")["user"] == "analyst"
    assert (len(backend.events), spark.read(ev.end_of(backend.events, "connect"))) == (4, {"looked_at": 7})


def test_the_committed_jar_was_built_from_the_present_source():
    source = ROOT / "spark_listener/jvm-shim/src/main/java"
    with zipfile.ZipFile(ROOT / "spark_listener/lineage_emitters_spark/shim.jar") as jar:
        carried = {name: jar.read(name) for name in jar.namelist() if name.endswith(".java")}
    assert carried == {
        path.relative_to(source).as_posix(): path.read_bytes() for path in source.rglob("*.java")
    }
