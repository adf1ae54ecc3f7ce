"""Our listener in the shadow of the official one, in the same driver."""

import pytest

from lineage_emitters.transport.journal import Journal
from support import events as ev
from support import hosts, spark
from support.backend import Backend

OFFICIAL = "io.openlineage.spark.agent.OpenLineageSparkListener"
MORE = """
from common import orders, people, save
save("joined/2026/03/01", orders.join(people, orders.person == people.pid).groupBy("city").count())
save("joined/202603/20260301T1200", orders.orderBy("amount"))
"""
JOBS = {
    "tables": (None, {}, "jobs/tables.py"),
    "adaptive": (None, {"spark.openlineage.appName": "Fraud ETL-2b (nightlyRun)"}, "jobs/more.py"),
    "hive": (None, {"spark.sql.catalogImplementation": "hive"}, "jobs/hive.py"),
    "delta": ("delta", spark.DELTA, "jobs/lakehouse.py delta default.t"),
    "iceberg": ("iceberg", spark.ICEBERG, "jobs/lakehouse.py iceberg ice.db.t"),
}


@pytest.mark.parametrize("name", JOBS)
def test_the_backend_hears_only_theirs_and_our_jobs_have_their_names(tmp_path, name):
    connector, conf, job = JOBS[name]
    needed = ["openlineage", *filter(None, [connector])]
    if not all(map(spark.connectors, needed)):
        pytest.skip(f"this Spark lacks a jar of {needed}; another in `make matrix` has them")
    spark.project(tmp_path, {"jobs/more.py": MORE})
    with Backend() as backend:
        keys = {
            **conf,
            "spark.openlineage.transport.type": "http",
            "spark.openlineage.transport.url": backend.url,
            "spark.lineageEmitters.shadow": "true",
            "spark.lineageEmitters.jobNames": "official",
        }
        flags = f"$(lineage-emitters spark-args --jars {spark.connectors(*needed)} --listeners {OFFICIAL})"
        done = hosts.run(
            f"spark-submit {flags} {spark.conf(keys)} {job}", tmp_path, spark.environment(tmp_path)
        )

    assert (done.returncode, hosts.warnings_of(done)) == (0, []), done.stderr[-4000:]
    ours = list(Journal(tmp_path / "lineage-home").events())
    ev.assert_well_formed(ours)
    assert not [event for event in backend.events if "lineage-emitters" in event["producer"]]
    # It has a job for each of a stream's batches, and none for the stream.
    named = (each for each in ours if each["outputs"] or "parent" not in each["run"]["facets"])
    names = {each["job"]["name"] for each in named if ".stream." not in each["job"]["name"]}
    assert len(names) > 1
    assert names - {event["job"]["name"] for event in backend.events} == set()
