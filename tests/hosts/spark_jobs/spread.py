"""What can go differently with real executors."""

import os
import pathlib
import time

from common import orders, people, save, spark
from pyspark import TaskContext
from pyspark.sql import functions as f

here = pathlib.Path.cwd()
spark.range(4000, numPartitions=4).selectExpr("id", "id % 2 + 1 AS k").write.parquet("in/big")
big = spark.read.parquet("in/big")
save("joined", big.join(people, big.k == people.pid).groupBy("city").agg(f.sum("id").alias("total")))
save("sorted", big.orderBy(f.desc("id")))
orders.write.partitionBy("person").saveAsTable("parted")


def first_time(name):
    try:
        (here / name).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def straggles(id):
    if id == 0 and first_time("straggled"):
        time.sleep(12)
    return id


def loses_its_executor(id):
    """With it go the shuffle files that it holds, so the stage before is run again."""
    if "local" not in TaskContext.get().getLocalProperty("master") and first_time("lost"):
        os.kill(executor(), 9)
    return id


def executor():
    daemon = pathlib.Path(f"/proc/{os.getppid()}/stat").read_text()
    return int(daemon.rpartition(")")[2].split()[1])


save("speculated", big.select(f.udf(straggles, "long")("id").alias("id")))
spark.sparkContext.setLocalProperty("master", spark.sparkContext.master)
fragile = f.udf(loses_its_executor, "long").asNondeterministic()
save("stage_retried", big.repartition(2, "id").select(fragile("id").alias("id")))
