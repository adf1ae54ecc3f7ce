import sys

from common import failing, orders, save, spark, sql
from pyspark.sql import functions as f

url = f"jdbc:postgresql://127.0.0.1:{sys.argv[1]}/postgres"
login = {"user": "postgres", "password": "hidden-password", "driver": "org.postgresql.Driver"}
source = spark.read.format("jdbc").options(url=f"{url}?password=hidden-password", **login)

orders.write.jdbc(url, "Orders", properties=login)
orders.where("id < 3").write.jdbc(url, "public.orders", mode="append", properties=login)
orders.select("id").write.jdbc(url, 'shop."Mixed"', mode="overwrite", properties=login)
save("table", source.option("dbtable", "shop.cards").load().where("id < 3").select("owner"))
query = """SELECT c.owner, sum(o.amount) AS total -- hidden-literal
FROM shop.cards c JOIN orders o ON o.person = c.id
WHERE o.note <> 'hidden-literal' AND c.owner <> $x$hidden-literal$x$ AND c.id < 987654 GROUP BY 1"""
save("query", spark.read.format("jdbc").options(url=url, query=query, **login).load())
save("star", spark.read.jdbc(url, "(SELECT * FROM shop.cards) c", properties=login).select("owner"))

with failing():  # Its first task commits, and its second breaks a constraint.
    rows = spark.range(100, 104, numPartitions=2).select(f.expr("if(id = 103, NULL, id)").alias("id"))
    rows.withColumn("owner", f.lit("hidden-row")).write.jdbc(url, "shop.strict", "append", login)
with failing():
    spark.read.jdbc(url, "no_such_table", properties=login)

options = ", ".join(
    f"{key} '{value}'" for key, value in {"url": url, "dbtable": "shop.cards", **login}.items()
)
sql(f"CREATE TABLE alias USING jdbc OPTIONS ({options})")
save("aliased", "SELECT owner FROM alias")
sql("DROP TABLE alias")
searching = spark.read.jdbc(f"{url}?options=-c%20search_path=shop,public", "cards", properties=login)
save("searched", searching.select(f.concat("owner", f.lit("hidden-literal"))).localCheckpoint().toDF("owner"))

prefix = "spark.sql.catalog.pg"
spark.conf.set(prefix, "org.apache.spark.sql.execution.datasources.v2.jdbc.JDBCTableCatalog")
for key, value in {"url": url, **login}.items():
    spark.conf.set(f"{prefix}.{key}", value)
sql("""
CREATE TABLE pg.shop.copied AS SELECT owner FROM pg.shop.cards;
INSERT INTO pg.shop.copied SELECT note FROM orders;
ALTER TABLE pg.shop.copied ADD COLUMNS (more INT);
DROP TABLE pg.shop.copied
""")
