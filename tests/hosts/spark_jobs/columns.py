import pandas as pd
from common import IS_3, orders, people, save, spark, sql
from pyspark.sql import Window
from pyspark.sql import functions as f

save(
    "joined",
    orders.join(people, orders.person == people.pid)
    .where(f.col("note") != "hidden-literal")
    .groupBy("city")
    .agg(f.sum("amount").alias("total"))
    .orderBy("total"),
)
save(
    "self_join", orders.alias("a").join(orders.alias("b"), f.expr("a.id = b.person")).select("a.id", "b.note")
)
save("union", orders.select("id").union(orders.select("person")))
save("by_name", orders.select("id", "note").unionByName(orders.select(f.col("amount").alias("id")), True))
save("except", "SELECT id FROM orders EXCEPT SELECT pid FROM people")
save(
    "window",
    orders.select("id", f.rank().over(Window.partitionBy("person").orderBy("amount")).alias("place")),
)
save(
    "running", "SELECT sum(amount) OVER (ORDER BY id) total, lag(note) OVER (ORDER BY id) before FROM orders"
)
save("choice", "SELECT CASE WHEN id > 1 THEN amount ELSE 0 END picked, 1 one, md5(note) hashed FROM orders")
save(
    "cte", "WITH o AS (SELECT id, amount FROM orders) SELECT a.id, b.amount FROM o a JOIN o b ON a.id = b.id"
)
save("subquery", "SELECT (SELECT max(city) FROM people p WHERE p.pid = o.person) AS city FROM orders o")
save("exists", "SELECT id FROM orders o WHERE EXISTS (SELECT 1 FROM people p WHERE p.pid = o.person)")
save("among", "SELECT id FROM orders WHERE person IN (SELECT pid FROM people)")
save("lateral", "SELECT id, c FROM orders o, LATERAL (SELECT city c FROM people p WHERE p.pid = o.person)")
save("exploded", orders.select("id", f.explode(f.split("note", " ")).alias("word")))
save("entries", "SELECT explode(map(note, amount)) AS (k, v) FROM orders")
save("inlined", "SELECT inline(array(struct(id, note))) FROM orders")
save("stacked", "SELECT stack(2, 'a', id, 'b', amount) AS (label, n) FROM orders")
save("rollup", orders.rollup("person").agg(f.max("amount").alias("top")))
save("pivot", orders.groupBy("note").pivot("person", [1]).sum("amount").toDF("note", "first"))
save("unpivot", orders.unpivot("note", ["id", "amount"], "label", "n"))
save("empty", orders.where("id < 0").select("id"))

built = orders.select(f.struct("id", f.struct("amount", "note").alias("inner")).alias("s"), "person")
save("member", built.select("s.id", "s.inner.note"))
save(
    "with_field",
    built.select(f.col("s").withField("id", f.col("person")).alias("s")).select("s.id", "s.inner.amount"),
)
save("collected", built.agg(f.collect_list("s").alias("all")).select(f.col("all.id").alias("ids")))
save("nested", built)
save("from_nested", spark.read.parquet("out/nested").select("s.inner.amount"))
save("file_name", orders.select("id", "_metadata.file_name"))


@f.pandas_udf("int")
def doubled(values: pd.Series) -> pd.Series:
    return values * 2


@f.pandas_udf("double")
def mean(values: pd.Series) -> float:
    return values.mean()


save(
    "udf",
    orders.select(f.udf(lambda a, b: a + b, "int")("id", "amount").alias("x"), doubled("person").alias("y")),
)
save("pandas_mean", orders.groupBy("person").agg(mean("amount").alias("mean")))
save("mapped", orders.select("id").mapInPandas(lambda frames: frames, "id int"))
save("rdd", spark.createDataFrame(orders.select("id").rdd))

sql("CREATE VIEW stored AS SELECT id AS n FROM parquet.`" + orders.inputFiles()[0] + "` WHERE amount > 0")
save("from_view", "SELECT n FROM stored")
cached = orders.select((f.col("amount") + 1).alias("more")).cache()
save("fills_cache", cached)
save("uses_cache", cached)

spark.sparkContext.setCheckpointDir("checkpoints")
ids = orders.select("id")
plain, wider = ids.localCheckpoint(), ids.union(people.select("pid")).checkpoint()  # With the same ids.
save("checkpoint_wider", wider)
save("checkpoint_plain", plain.alias("a").join(plain.alias("b"), "id").select(f.col("b.id")))
save("checkpoint_lazy", orders.select("note").where("amount > 0").localCheckpoint(eager=False))

save("long_list", orders.where(f.col("id").isin(list(range(900000, 903000)))).select("note"))
if not IS_3:
    save(
        "recursive",
        "WITH RECURSIVE r(a, b, n) AS (SELECT id, amount, 0 FROM orders UNION ALL"
        " SELECT b, a, n + 1 FROM r WHERE n < 1) SELECT a FROM r",
    )
spark.read.parquet("in/looked_at.parquet").toPandas()
