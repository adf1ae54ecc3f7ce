from common import orders, people, save, spark, sql
from pyspark.sql import functions as f

spark.conf.set("my.flag", "changed")
orders.select("id", "amount").write.saveAsTable("saved")
sql("""
INSERT INTO saved SELECT person, amount FROM orders WHERE id = 1;
WITH o AS (SELECT * FROM orders) INSERT INTO saved SELECT person, amount FROM o WHERE id < 3
""")
orders.select("id", "amount").write.mode("overwrite").saveAsTable("saved")
save("from_table", spark.table("saved").select("id"))
save("from_its_path", spark.read.parquet("spark-warehouse/saved").select("id"))
sql("""
ALTER TABLE saved ADD COLUMNS (more STRING);
TRUNCATE TABLE saved;
ALTER TABLE saved RENAME TO kept;
CREATE TABLE one (n INT) USING parquet;
CREATE TABLE IF NOT EXISTS one (other INT) USING parquet;
CREATE TABLE two (n INT) USING parquet;
FROM orders INSERT INTO one SELECT id INSERT INTO two SELECT amount;
DROP TABLE kept;
DROP TABLE IF EXISTS absent;
CREATE TEMPORARY VIEW fleeting AS SELECT 1;
ALTER VIEW fleeting RENAME TO passing;
DROP VIEW passing;
CACHE TABLE one;
CACHE TABLE fleeting_too AS SELECT id FROM orders;
SHOW TABLES;
CREATE DATABASE doomed;
DROP DATABASE doomed CASCADE;
INSERT OVERWRITE DIRECTORY 'out/directory' USING parquet SELECT note FROM orders;

CREATE TABLE daily (id INT, day STRING) USING parquet PARTITIONED BY (day);
INSERT OVERWRITE daily PARTITION (day = 'mon') SELECT id FROM orders;
INSERT INTO daily SELECT id, concat('d', person) FROM orders
""")
people.write.mode("ignore").parquet("in/orders.parquet")

orders.write.partitionBy("person").parquet("out/parted")
overwriting = orders.where("person = 2").write.partitionBy("person").mode("overwrite")
overwriting.option("partitionOverwriteMode", "dynamic").parquet("out/parted")
orders.withColumn("person", f.lit(9)).write.partitionBy("person").mode("append").parquet("out/parted")
orders.drop("person").write.mode("overwrite").parquet("out/parted/person=5")
save("one_partition", spark.read.parquet("out/parted/person=1").select("amount"))
for day in ("2026-01-01", "2026-01-02"):
    save(f"dated/{day}", orders.select("id"))
for name in ("q1", "q2"):
    save(name, orders.select("id"))
save("both", spark.read.parquet("out/{q1,q2}"))
orders.write.mode("ignore").saveAsTable("daily")
orders.write.format("noop").mode("overwrite").save()
