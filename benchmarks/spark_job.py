"""The jobs that spark.py measures. Each prints one line of JSON."""

import json
import os
import sys
import time
from pathlib import Path

from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as f

spark = SparkSession.builder.appName("bench").getOrCreate()
jvm, bus = spark._jvm, spark.sparkContext._jsc.sc().listenerBus()


def listener_ms():
    """The CPU time of the threads on which our listener runs."""
    bus.waitUntilEmpty()
    names = {each.getId(): each.getName() for each in jvm.Thread.getAllStackTraces().keySet().toArray()}
    bean = jvm.java.lang.management.ManagementFactory.getThreadMXBean()
    return sum(bean.getThreadCpuTime(id) for id, name in names.items() if "lineage" in name) / 1e6


def heap_mb():
    bus.waitUntilEmpty(120_000)
    for _ in range(3):
        jvm.System.gc()
        time.sleep(0.5)  # Spark's cleaner frees more once it has seen what was collected.
    runtime = jvm.Runtime.getRuntime()
    return (runtime.totalMemory() - runtime.freeMemory()) / 2**20


def python_side():
    """The CPU time in ms and the memory in MiB of our Python process, once it is idle."""
    time.sleep(1.5)
    for listed in Path(f"/proc/{os.getppid()}/task").glob("*/children"):
        for process in (Path("/proc", pid) for pid in listed.read_text().split()):
            if b"lineage_emitters_spark" in (process / "cmdline").read_bytes():
                ran = sum(int(each.read_text().split()[0]) for each in process.glob("task/*/schedstat"))
                return ran / 1e6, int((process / "statm").read_text().split()[1]) * os.sysconf(
                    "SC_PAGESIZE"
                ) / 2**20
    return 0, 0


def inputs():
    columns = (
        "id",
        "id % 7 AS person",
        "id * 10 AS amount",
        "string(id) AS note",
        "named_struct('city', string(id)) AS place",
    )
    spark.range(100, numPartitions=1).selectExpr(*columns).write.parquet("orders")
    spark.range(7, numPartitions=1).selectExpr("id AS pid", "string(id) AS city").write.saveAsTable("people")
    orders = spark.read.parquet("orders")
    orders.createOrReplaceTempView("orders")
    return orders, spark.table("people")


def writes(count):
    orders, people = inputs()
    shapes = [
        orders.where("amount > 50").select("id", (f.col("amount") * 2).alias("twice")),
        orders.join(people, orders.person == people.pid).groupBy("city").agg(f.sum("amount").alias("total")),
        orders.select("id", f.rank().over(Window.partitionBy("person").orderBy("amount")).alias("place")),
        orders.select("id").union(people.select("pid")),
        orders.select("place.city", f.explode(f.split("note", "")).alias("digit")),
        orders.rollup("person").agg(f.max("amount").alias("top")).orderBy("top"),
        spark.sql(
            "SELECT id, CASE WHEN id > 1 THEN md5(note) END AS x FROM orders"
            " WHERE person IN (SELECT pid FROM people)"
        ),
        spark.sql(
            "WITH o AS (SELECT id, amount FROM orders) SELECT a.id, b.amount FROM o a JOIN o b ON a.id = b.id"
        ),
    ]
    before = listener_ms()
    for number in range(count):
        if (shape := number % 10) == 8:
            orders.select("id", "note").write.mode("overwrite").saveAsTable("copied")
        elif shape == 9:
            spark.sql("INSERT INTO copied SELECT pid, city FROM people")
        else:
            shapes[shape].write.mode("overwrite").parquet(f"out_{shape}")
    return {"listener_ms": (listener_ms() - before) / max(count, 1)}


def wide(count):
    spark.range(1).selectExpr(*(f"id AS c{number}" for number in range(count))).write.parquet("wide")
    frame = spark.read.parquet("wide").selectExpr(
        *(f"c{n} + c{(n + 1) % count} AS d{n}" for n in range(count))
    )
    taken = []
    for _ in range(5):
        shim, (python, _) = listener_ms(), python_side()
        frame.write.mode("overwrite").parquet("wider")
        taken.append((listener_ms() - shim, python_side()[0] - python))
    return {"taken": taken}


def queries(count):
    orders, _ = inputs()
    sizes = []
    for number in range(count + count // 10):
        if number % 5:
            orders.select((f.col("id") + number % 3).alias("n")).collect()
        else:
            orders.select("id").write.mode("overwrite").parquet("out")
        if number + 1 in (count // 10, count + count // 10):  # The first tenth warms it up.
            sizes.append((heap_mb(), python_side()[1]))
    return {"heap_mb": sizes[1][0] - sizes[0][0], "python_mb": sizes[1][1] - sizes[0][1]}


def tasks(count):
    sizes = []
    for partitions in (count // 10, count):
        spark.range(partitions, numPartitions=partitions).where("id >= 0").write.format("noop").mode(
            "append"
        ).save()
        sizes.append((heap_mb(), python_side()[1]))
    return {"heap_mb": sizes[1][0] - sizes[0][0], "python_mb": sizes[1][1] - sizes[0][1]}


figures = globals()[sys.argv[1]](int(sys.argv[2]))
if "--cpu" in sys.argv:
    bus.waitUntilEmpty(120_000)
    ours = python_side()[0] / 1000
    ticks = Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[11:13]
    figures |= {"jvm": sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), "python": ours}
print(json.dumps({**figures, "ended": time.time()}))
