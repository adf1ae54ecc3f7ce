"""The same statements for Delta and for Iceberg. It prints the versions that the table itself lists."""

import json
import sys

from common import save, spark, sql

kind, table, *properties = sys.argv[1:]
with_properties = f"TBLPROPERTIES ({', '.join(properties)})" if properties else ""
sql(f"""
CREATE TABLE {table} USING {kind} {with_properties} AS SELECT /*+ COALESCE(1) */ id, amount, note FROM orders;
INSERT INTO {table} SELECT pid + 100, pid, city FROM people;
UPDATE {table} SET amount = id * 2 WHERE note = 'Oslo';
DELETE FROM {table} WHERE id IN (1, 2);
MERGE INTO {table} t USING (SELECT pid * 4 AS k, city FROM people) s ON t.id = s.k
  WHEN MATCHED AND t.amount > 0 THEN UPDATE SET note = upper(s.city)
  WHEN NOT MATCHED THEN INSERT (id, amount, note) VALUES (s.k, 0, 'hidden-literal')
""")
save("latest", f"SELECT note FROM {table}")
history = (
    f"DESCRIBE HISTORY {table}"
    if kind == "delta"
    else f"SELECT snapshot_id FROM {table}.snapshots ORDER BY committed_at"
)
versions = [row[0] for row in spark.sql(history).collect()]
versions = sorted(versions) if kind == "delta" else versions
save("earlier", f"SELECT note FROM {table} VERSION AS OF {versions[0]}")
sql(f"""
INSERT OVERWRITE {table} SELECT id, amount, note FROM orders WHERE id = 1;
ALTER TABLE {table} ADD COLUMNS (more INT);
CREATE TABLE IF NOT EXISTS {table} (other INT) USING {kind}
""")
parted = spark.sql("SELECT note, 9 AS person FROM orders").write.format(kind).partitionBy("person")
if kind == "delta":
    parted.save("out/parted")
    source, sink = spark.readStream.format(kind).load("out/parted"), "out/streamed"
else:
    parted.saveAsTable("ice.db.parted")
    source, sink = spark.readStream.table("ice.db.parted"), "ice.db.streamed"
writer = source.select("note").writeStream.format(kind).queryName("copy").trigger(availableNow=True)
writer = writer.option("checkpointLocation", "checkpoint")
(writer.start(sink) if kind == "delta" else writer.toTable(sink)).awaitTermination()
if kind == "delta":
    rows = spark.table("orders").write.format(kind).partitionBy("person").mode("overwrite")
    rows.saveAsTable("daily")
    rows.option("partitionOverwriteMode", "dynamic").saveAsTable("daily")
    sql("""
    SET spark.sql.sources.partitionOverwriteMode = dynamic;
    CREATE TABLE copy SHALLOW CLONE daily;
    UPDATE daily SET note = 'none' WHERE person = 99;
    ALTER TABLE daily SET TBLPROPERTIES (delta.enableChangeDataFeed = true)
    """)
    spark.table("orders").write.format(kind).mode("overwrite").save("spark-warehouse/daily")
    sql("RESET spark.sql.sources.partitionOverwriteMode")
    sql("INSERT INTO daily REPLACE WHERE id < 3 SELECT * FROM orders WHERE id < 3")
    save("changes", spark.read.format(kind).options(readChangeFeed=True, startingVersion=3).table("daily"))
else:
    sql("ALTER TABLE ice.db.parted CREATE BRANCH audit")
    sql("INSERT INTO ice.db.parted.branch_audit VALUES ('a', 1)")
save("last", f"SELECT id FROM {table}")
sql(f"DROP TABLE {table}")
print(json.dumps(versions))
