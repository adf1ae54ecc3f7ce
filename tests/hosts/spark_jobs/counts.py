from common import failing, orders, save, spark
from pyspark import TaskContext
from pyspark.sql import functions as f

spark.range(1000, numPartitions=2).selectExpr("id", "id % 10 AS k").write.parquet("in/big")
spark.range(10, numPartitions=1).write.option("header", True).csv("in/small")
big, small = spark.read.parquet("in/big"), spark.read.schema("id long").option("header", True).csv("in/small")


def fails_once(id):
    task = TaskContext.get()
    assert task.attemptNumber() or task.partitionId() or id % 500 < 400, "once"
    return id


save("full", big)
save("retried", big.select(f.udf(fails_once, "long")("id").alias("id")))
save("sorted", big.orderBy(f.desc("id")))
save("ranged", big.repartitionByRange(3, "k"))
save("skipped_group", big.where("id < 10"))
save("filtered_text", small.where("id < 3"))
spark.conf.set("spark.sql.autoBroadcastJoinThreshold", -1)
save("reused", big.select("id").alias("a").join(big.select("id").alias("b"), "id"))
save("two_scans", big.select("id").join(big.select(f.col("k").alias("id")), "id"))
nothing = small.where(f.expr("id * id < 0 OR rand() > 2"))
save("vanished", big.join(nothing, "id"))
spark.conf.unset("spark.sql.autoBroadcastJoinThreshold")

with failing():
    save("failed", orders.select(f.udf(lambda id: 1 / 0)("id").alias("x")))
with failing():
    orders.write.parquet("in/small")
with failing():
    save(
        "bad_cast",
        orders.select(f.raise_error(f.format_string("cannot take '%s'", "note")).cast("int").alias("x")),
    )
with failing():
    orders.select("no_such_column")
with failing():
    spark.sql("SELEC 'hidden-literal'")
with failing():
    spark.read.parquet("in/no_such_folder")
with failing():
    spark.sql("CREATE TABLE never USING parquet AS SELECT no_such_column FROM orders")
spark.sparkContext.textFile("in/people/*.csv").saveAsTextFile("out/lines")

# More nodes than the shim takes. Spark drops them all before it runs the query.
terms = f"array({', '.join(['-id'] * 1000)})"
huge = big.selectExpr("k", *(f"{terms} AS unused_{n}" for n in range(205)))
save("too_large", huge.select("k"))
