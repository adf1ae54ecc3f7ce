"""Spark's Kafka connector against a real broker: spark_jobs/topics.py."""

from support import events as ev
from support import hosts, spark


def test_topics_and_offsets(tmp_path, broker):
    jars = spark.connectors("spark-sql-kafka", "spark-token", "kafka-clients", "commons-pool2")
    job = spark.run(
        "kafka",
        tmp_path,
        f"spark-submit $(lineage-emitters spark-args --jars {jars}) jobs/topics.py {broker.servers}",
    )
    orders, loud = ((f"kafka://{broker.servers}", name) for name in ("orders", "loud"))

    produced = ev.output_of(job.events, "app.write.orders")
    assert ev.identity(produced) == orders
    assert ev.edges(produced) == {"key": {"orders.id TRANSFORMATION"}, "value": {"orders.note IDENTITY"}}

    batch = ev.end_of(job.events, "app.write.out/batch")
    assert (ev.identity(batch["inputs"][0]), spark.read(batch), ev.gap_kinds(batch)) == (
        orders,
        {"orders": 7},
        set(),
    )
    assert ev.edges(batch["outputs"][0]) == {"note": {"orders.value TRANSFORMATION"}}

    relay = ev.end_of(job.events, "app.stream.relay")
    (source,), (sink,) = relay["inputs"], relay["outputs"]
    offsets = source["inputFacets"]["lineageEmitters_offsets"]
    assert (ev.identity(source), ev.identity(sink), spark.read(relay), ev.rows(sink)) == (
        orders,
        loud,
        {"orders": 7},
        7,
    )
    assert (sum(offsets["start"].values()), sum(offsets["end"].values()), len(offsets["end"])) == (0, 7, 3)
    assert ev.run_facet(relay, "lineageEmitters_stream")["batches"] > 1
    assert ev.edges(sink) == {"value": {"orders.value TRANSFORMATION"}}
    assert hosts.warnings_of(job.done) == []
