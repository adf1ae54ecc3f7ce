-- schema: s(a, b)
-- schema: t(x, y)
-- schema: part(x, day, region)

-- # CREATE TABLE AS [all]
CREATE TABLE n AS SELECT a, b AS c FROM s
--> reads s
--> writes n CREATE
-->   a <- s.a
-->   c <- s.b

-- # a view with a column list [all]
CREATE OR REPLACE VIEW v (p, q) AS SELECT a, b FROM s
--> reads s
--> writes v OVERWRITE
-->   p <- s.a
-->   q <- s.b

-- # options do not hide the query [spark]
CREATE TABLE n USING delta PARTITIONED BY (a) LOCATION 's3://b/n' TBLPROPERTIES ('k' = 'v') COMMENT 'as select' AS SELECT a FROM s
--> reads s
--> writes n CREATE
-->   a <- s.a

-- # nor BigQuery's [bigquery]
CREATE OR REPLACE TABLE `my-project.d.n` PARTITION BY date(a) CLUSTER BY b OPTIONS (description = "x") AS (SELECT a FROM s)
--> reads s
--> writes my-project.d.n OVERWRITE
-->   a <- s.a

-- # nor MySQL's, which matches by name [mysql]
CREATE TABLE n (id int AUTO_INCREMENT, b int, KEY by_b (b)) ENGINE = InnoDB SELECT a, b FROM s;
CREATE ALGORITHM = MERGE DEFINER = `root`@`%` SQL SECURITY DEFINER VIEW v AS SELECT a FROM s WITH CHECK OPTION
--> reads s
--> writes n CREATE
-->   a <- s.a
-->   b <- s.b
-->   id <- nothing
--> writes v CREATE
-->   a <- s.a

-- # WITH NO DATA copies no values [postgres]
CREATE TABLE n AS SELECT a FROM s WITH NO DATA
--> reads s
--> writes n CREATE

-- # a materialized view that fills a table [clickhouse]
CREATE MATERIALIZED VIEW v ON CLUSTER c TO t AS SELECT b AS y, a AS x FROM s
--> reads s
--> writes t
-->   x <- s.a
-->   y <- s.b

-- # Postgres names a column after its function [postgres]
CREATE TABLE n AS SELECT max(a), b::text FROM s
--> reads s
--> writes n CREATE
-->   b <- s.b TRANSFORMATION
-->   max <- s.a AGGREGATION

-- # elsewhere a column with no name is a gap [snowflake duckdb]
CREATE TABLE n AS SELECT a + 1, b FROM s
--> reads S
--> writes N CREATE (unknown_schema)
-->   B <- S.b

-- # SELECT INTO [postgres tsql redshift]
SELECT a AS p INTO n FROM s UNION ALL SELECT x FROM t
--> reads s, t
--> writes n CREATE
-->   p <- s.a, t.x

-- # an insert goes by position [all]
INSERT INTO t SELECT b AS y, a AS x FROM s
--> reads s
--> writes t
-->   x <- s.b
-->   y <- s.a

-- # an insert goes by its list [all]
INSERT INTO t (y, x) SELECT * FROM s
--> reads s
--> writes t
-->   x <- s.b
-->   y <- s.a

-- # into an unknown table, names are only assumed [all]
INSERT INTO unknown SELECT a, b + 1 AS c FROM s WHERE a > 0
--> reads s
--> writes unknown (unknown_schema)
-->   a <- ~s.a
-->   c <- ~s.b TRANSFORMATION
-->   * <- s.a FILTER

-- # by name [duckdb spark]
INSERT INTO t BY NAME SELECT a AS y FROM s
--> reads s
--> writes t
-->   y <- s.a

-- # Postgres may leave out the last columns [postgres]
INSERT INTO t SELECT a FROM s
--> reads s
--> writes t
-->   x <- s.a

-- # elsewhere a different width is a gap [tsql]
INSERT INTO t SELECT a FROM s
--> reads s
--> writes t
-->   x <- ?
-->   y <- ?

-- # constant rows [all]
INSERT INTO t VALUES (1, 'a'), (2, (SELECT max(b) FROM s))
--> reads s
--> writes t
-->   x <- nothing
-->   y <- s.b AGGREGATION

-- # OVERWRITE [hive spark]
INSERT OVERWRITE TABLE t SELECT a, b FROM s
--> reads s
--> writes t OVERWRITE
-->   x <- s.a
-->   y <- s.b

-- # OVERWRITE INTO [snowflake]
INSERT OVERWRITE INTO t (y) SELECT a FROM s
--> reads S
--> writes T OVERWRITE
-->   y <- S.a

-- # static and dynamic partitions [hive spark]
INSERT OVERWRITE TABLE part PARTITION (day = '2024-01-02', region) SELECT a, b FROM s
--> reads s
--> writes part where day = 2024-01-02
-->   day <- nothing
-->   region <- s.b
-->   x <- s.a

-- # ON CONFLICT [postgres sqlite duckdb]
INSERT INTO t (x, y) SELECT a, b FROM s WHERE true ON CONFLICT (x) DO UPDATE SET y = t.y + excluded.x WHERE t.y > 0
--> reads s, t
--> writes t
-->   x <- s.a
-->   y <- s.a TRANSFORMATION, s.b, t.y TRANSFORMATION
-->   * <- t.y FILTER

-- # ON DUPLICATE KEY [mysql]
INSERT IGNORE INTO t (x, y) SELECT a, b FROM s ON DUPLICATE KEY UPDATE y = VALUES(x)
--> reads s
--> writes t
-->   x <- s.a
-->   y <- s.a, s.b

-- # REPLACE INTO [mysql sqlite]
REPLACE INTO t SELECT a, b FROM s
--> reads s
--> writes t
-->   x <- s.a
-->   y <- s.b

-- # modifiers and hints [tsql]
INSERT TOP (5) INTO t WITH (TABLOCK) (y) SELECT a FROM s (NOLOCK) OPTION (MAXDOP 1)
--> reads s
--> writes t
-->   y <- s.a

-- # OVERRIDING, and TABLE as a query [postgres]
INSERT INTO t OVERRIDING SYSTEM VALUE TABLE s
--> reads s
--> writes t
-->   x <- s.a
-->   y <- s.b

-- # INSERT FIRST [oracle snowflake]
INSERT FIRST WHEN a > 0 THEN INTO t WHEN b > 0 THEN INTO u (p) VALUES (b) ELSE INTO w (q) VALUES (a + b) SELECT a, b FROM s
--> reads S
--> writes T
-->   x <- S.a
-->   y <- S.b
-->   * <- S.a FILTER
--> writes U
-->   P <- S.b
-->   * <- S.a FILTER, S.b FILTER
--> writes W
-->   Q <- S.a TRANSFORMATION, S.b TRANSFORMATION
-->   * <- S.a FILTER, S.b FILTER

-- # Hive's several inserts [hive spark]
FROM s JOIN r ON r.k = s.a INSERT OVERWRITE TABLE t SELECT s.b, r.c WHERE s.a > 0 INSERT INTO TABLE part PARTITION (day = '1', region = 'eu') SELECT max(s.b)
--> reads r, s
--> writes t OVERWRITE
-->   x <- s.b
-->   y <- r.c
-->   * <- r.k JOIN, s.a FILTER, s.a JOIN
--> writes part where day = 1 and region = eu
-->   day <- nothing
-->   region <- nothing
-->   x <- s.b AGGREGATION
-->   * <- r.k JOIN, s.a JOIN

-- # OUTPUT INTO [tsql]
DELETE FROM s OUTPUT deleted.a, getdate() INTO t (x, y) WHERE b = 1
--> reads s
--> writes s
-->   * <- s.b FILTER
--> writes t
-->   x <- s.a
-->   y <- nothing
-->   * <- s.b FILTER

-- # UPDATE FROM [postgres snowflake bigquery sqlite duckdb redshift]
UPDATE t SET y = s.b + y FROM s WHERE s.a = t.x
--> reads s, t
--> writes t
-->   y <- s.b TRANSFORMATION, t.y TRANSFORMATION
-->   * <- s.a FILTER, t.x FILTER

-- # an update of a row of columns [postgres oracle]
UPDATE t SET (x, y) = (SELECT b, a FROM s WHERE a = x)
--> reads s, t
--> writes t
-->   x <- s.b
-->   y <- s.a
-->   * <- s.a FILTER, t.x FILTER

-- # an update through an alias, with a compound operator [tsql]
UPDATE z SET z.y += s.b FROM s JOIN t AS z ON z.x = s.a
--> reads s, t
--> writes t
-->   y <- s.b TRANSFORMATION, t.y TRANSFORMATION
-->   * <- s.a JOIN, t.x JOIN

-- # an update that names its table twice [tsql]
UPDATE t SET y = b FROM t z JOIN s ON z.x = s.a
--> reads s, t
--> writes t
-->   y <- s.b
-->   * <- s.a JOIN, t.x JOIN

-- # in Postgres that is a self-join [postgres]
UPDATE t SET y = z.x FROM t z WHERE z.y = t.x
--> reads t
--> writes t
-->   y <- t.x
-->   * <- t.x FILTER, t.y FILTER

-- # an update of two tables [mysql]
UPDATE t JOIN s ON a = x SET t.y = s.b, a = x
--> reads s, t
--> writes t
-->   y <- s.b
-->   * <- s.a JOIN, t.x JOIN
--> writes s
-->   a <- t.x
-->   * <- s.a JOIN, t.x JOIN

-- # changes through a CTE [tsql]
WITH c AS (SELECT y AS renamed, b FROM t JOIN s ON a = x) UPDATE c SET renamed = b;
WITH d AS (SELECT *, row_number() OVER (PARTITION BY k ORDER BY at) AS n FROM u) DELETE FROM d WHERE n > 1
--> reads s, t, u
--> writes t
-->   y <- s.b
-->   * <- s.a JOIN, t.x JOIN
--> writes u
-->   * <- u.at FILTER, u.k FILTER

-- # an update of a field [bigquery]
UPDATE u SET address.city = name WHERE true
--> reads u
--> writes u
-->   address <- u.name

-- # mutations [clickhouse]
ALTER TABLE t UPDATE y = x + 1 WHERE x > 0; ALTER TABLE s DELETE WHERE a = 1
--> reads s, t
--> writes t
-->   y <- t.x TRANSFORMATION
-->   * <- t.x FILTER
--> writes s
-->   * <- s.a FILTER

-- # DELETE USING [postgres snowflake duckdb redshift]
DELETE FROM t USING s WHERE a = x
--> reads s, t
--> writes t
-->   * <- s.a FILTER, t.x FILTER

-- # DELETE with a join [mysql tsql]
DELETE z FROM t z JOIN s ON a = z.x
--> reads s, t
--> writes t
-->   * <- s.a JOIN, t.x JOIN

-- # DELETE FROM twice [tsql]
DELETE FROM t FROM t JOIN s ON a = x
--> reads s, t
--> writes t
-->   * <- s.a JOIN, t.x JOIN

-- # DELETE without FROM [bigquery tsql oracle]
DELETE t WHERE x = 1
--> reads t
--> writes t
-->   * <- t.x FILTER

-- # DELETE of all rows, or of some [tsql]
DELETE FROM s; DELETE TOP (10) FROM t
--> writes s TRUNCATE
--> writes t

-- # MERGE [postgres duckdb snowflake bigquery redshift spark databricks hive trino tsql oracle]
MERGE INTO t z USING (SELECT a, max(b) AS b FROM s GROUP BY a) n ON (z.x = n.a)
WHEN MATCHED AND z.y > 0 THEN UPDATE SET y = CASE WHEN n.b > 0 THEN n.b END WHEN NOT MATCHED THEN INSERT (x) VALUES (a)
--> reads s, t
--> writes t
-->   x <- s.a
-->   y <- s.b AGGREGATION, s.b CONDITIONAL
-->   * <- s.a GROUP_BY, s.a JOIN, t.x JOIN, t.y FILTER

-- # MERGE with stars goes by name [databricks]
MERGE WITH SCHEMA EVOLUTION INTO t USING (SELECT a AS y, b AS x FROM s) n ON t.x = n.x WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *
--> reads s, t
--> writes t
-->   x <- s.b
-->   y <- s.a
-->   * <- s.b JOIN, t.x JOIN

-- # INSERT ROW goes by position [bigquery]
MERGE t USING (SELECT a AS y, b AS x FROM s) ON false WHEN NOT MATCHED THEN INSERT ROW
--> reads s
--> writes t
-->   x <- s.a
-->   y <- s.b

-- # Oracle's WHERE and DELETE WHERE [oracle]
MERGE INTO t USING s ON (x = a) WHEN MATCHED THEN UPDATE SET y = b WHERE b > 0 DELETE WHERE y < 0 WHEN NOT MATCHED THEN INSERT VALUES (a, 0)
--> reads S, T
--> writes T
-->   x <- S.a
-->   y <- S.b
-->   * <- S.a JOIN, S.b FILTER, T.x JOIN, T.y FILTER

-- # MERGE after a CTE, with OUTPUT [tsql]
WITH n AS (SELECT a, b FROM s) MERGE t WITH (HOLDLOCK) AS z USING n ON z.x = n.a WHEN NOT MATCHED BY TARGET THEN INSERT VALUES (a, b)
WHEN NOT MATCHED BY SOURCE THEN UPDATE SET y = x OUTPUT $action, inserted.x INTO audit (what, id);
--> reads s, t
--> writes t
-->   x <- s.a
-->   y <- s.b, t.x
-->   * <- s.a JOIN, t.x JOIN
--> writes audit
-->   id <- t.x
-->   what <- nothing
-->   * <- s.a JOIN, t.x JOIN

-- # LIKE gives columns but no values [postgres redshift]
CREATE TABLE n (LIKE t, z int); INSERT INTO n SELECT a, b, 1 FROM s
--> reads s, t
--> writes n CREATE
-->   x <- s.a
-->   y <- s.b
-->   z <- nothing

-- # CLONE [snowflake bigquery databricks]
CREATE TABLE n CLONE s
--> reads S
--> writes N CREATE
-->   a <- S.a
-->   b <- S.b

-- # TRUNCATE and DROP [postgres]
TRUNCATE ONLY s, t RESTART IDENTITY; DROP MATERIALIZED VIEW IF EXISTS v, w CASCADE; DROP INDEX i
--> writes s TRUNCATE
--> writes t TRUNCATE
--> writes v DROP
--> writes w DROP

-- # a rename of a table [postgres snowflake mysql spark]
ALTER TABLE s RENAME TO n
--> reads s
--> writes s DROP
--> writes n RENAME from s
-->   a <- s.a
-->   b <- s.b

-- # a chain of renames is one, from the first name to the last [postgres snowflake mysql]
ALTER TABLE s RENAME TO m; ALTER TABLE m RENAME TO n
--> reads s
--> writes s DROP
--> writes n RENAME from s
-->   a <- s.a
-->   b <- s.b

-- # a table that is written before and after its rename is still renamed [postgres]
INSERT INTO s (a) SELECT x FROM t; ALTER TABLE s RENAME TO n; INSERT INTO n (b) SELECT y FROM t
--> reads s, t
--> writes s DROP
--> writes n RENAME from s
-->   a <- s.a, t.x
-->   b <- s.b, t.y

-- # a table that is set aside for a new one of its name is not renamed [postgres]
ALTER TABLE s RENAME TO n; CREATE TABLE s AS SELECT x FROM t
--> reads s, t
--> writes s OVERWRITE
-->   x <- t.x
--> writes n CREATE
-->   a <- s.a
-->   b <- s.b

-- # a table that takes the place of another overwrites it [postgres]
DROP TABLE t; ALTER TABLE s RENAME TO t
--> reads s
--> writes t OVERWRITE
-->   a <- s.a
-->   b <- s.b
--> writes s DROP

-- # a table that is rebuilt and then renamed is a new one [duckdb]
CREATE OR REPLACE TABLE s AS SELECT x FROM t; ALTER TABLE s RENAME TO n
--> reads t
--> writes s DROP
--> writes n CREATE
-->   x <- t.x

-- # a swap [snowflake]
ALTER TABLE s SWAP WITH t
--> reads S, T
--> writes S OVERWRITE
-->   x <- T.x
-->   y <- T.y
--> writes T OVERWRITE
-->   a <- S.a
-->   b <- S.b

-- # a swap by three renames [mysql]
RENAME TABLE s TO spare, t TO s, spare TO t
--> reads s, t
--> writes s OVERWRITE
-->   x <- t.x
-->   y <- t.y
--> writes t OVERWRITE
-->   a <- s.a
-->   b <- s.b

-- # EXCHANGE [clickhouse]
EXCHANGE TABLES s AND t
--> reads s, t
--> writes s OVERWRITE
-->   x <- t.x
-->   y <- t.y
--> writes t OVERWRITE
-->   a <- s.a
-->   b <- s.b

-- # a rename of a column [postgres snowflake mysql oracle]
ALTER TABLE s RENAME COLUMN a TO c; INSERT INTO t SELECT * FROM s
--> reads s
--> writes s ALTER
-->   c <- s.a
--> writes t
-->   x <- s.c
-->   y <- s.b

-- # columns swap their names [postgres]
CREATE TABLE n AS SELECT a, b FROM s;
ALTER TABLE n RENAME a TO spare; ALTER TABLE n RENAME b TO a; ALTER TABLE n RENAME spare TO b
--> reads s
--> writes n CREATE
-->   a <- s.b
-->   b <- s.a

-- # CHANGE, FIRST and DROP move the positions [mysql]
CREATE TABLE n (p int, q int, r int); ALTER TABLE n CHANGE p z int AFTER q, ADD w int FIRST, DROP COLUMN r, ADD INDEX i (q);
INSERT INTO n SELECT 0, a, b FROM s
--> reads s
--> writes n CREATE
-->   q <- s.a
-->   w <- nothing
-->   z <- s.b

-- # sp_rename [tsql]
SELECT a INTO dbo.fresh FROM s; EXEC sp_rename 'dbo.fresh.a', 'c', 'COLUMN'; EXEC sp_rename N'dbo.fresh', N'final'
--> reads s
--> writes dbo.final CREATE
-->   c <- s.a

-- # SET SCHEMA [postgres]
CREATE TABLE staging.n AS SELECT a FROM s; ALTER TABLE staging.n SET SCHEMA mart
--> reads s
--> writes mart.n CREATE
-->   a <- s.a

-- # ALTER VIEW [spark tsql mysql]
ALTER VIEW v AS SELECT a FROM s
--> reads s
--> writes v OVERWRITE
-->   a <- s.a

-- # APPEND [redshift]
ALTER TABLE n APPEND FROM s
--> reads s
--> writes n
-->   a <- s.a
-->   b <- s.b
--> writes s TRUNCATE

-- # an exchanged partition [hive]
ALTER TABLE n EXCHANGE PARTITION (day = '1') WITH TABLE s
--> reads s
--> writes n where day = 1
-->   a <- s.a
-->   b <- s.b
--> writes s where day = 1

-- # EXPLAIN runs nothing, but EXPLAIN ANALYZE does [postgres]
EXPLAIN DELETE FROM s; EXPLAIN (ANALYZE false) DELETE FROM s; EXPLAIN (VERBOSE, ANALYZE) INSERT INTO t SELECT * FROM s
--> reads s
--> writes t
-->   x <- s.a
-->   y <- s.b

-- # housekeeping has no lineage [postgres]
SET work_mem = '1GB'; CREATE UNIQUE INDEX i ON t (x); GRANT SELECT ON t TO u; COMMENT ON TABLE t IS 'x'; VACUUM t; LOCK TABLE t

-- # INSERT OR REPLACE [duckdb sqlite]
INSERT OR REPLACE INTO t SELECT a, b FROM s
--> reads s
--> writes t
-->   x <- s.a
-->   y <- s.b

-- # an upsert sees the query's tables [mysql]
INSERT INTO t (t.x) SELECT a FROM s z ON DUPLICATE KEY UPDATE y = z.b
--> reads s
--> writes t
-->   x <- s.a
-->   y <- s.b

-- # an IDENTITY column takes no value [tsql]
CREATE TABLE n (id int IDENTITY(1, 1), p int) INSERT n SELECT a FROM s
--> reads s
--> writes n CREATE
-->   p <- s.a

-- # a column that the given schema lacks is still written [postgres]
INSERT INTO t (z) SELECT a FROM s
--> reads s
--> writes t
-->   z <- s.a

-- # a view that starts with WITH [tsql]
CREATE VIEW v AS WITH c AS (SELECT a FROM s) SELECT a FROM c
--> reads s
--> writes v CREATE
-->   a <- s.a

-- # an update of a subquery [oracle]
UPDATE (SELECT y, b FROM t JOIN s ON x = a) SET y = b
--> reads S, T
--> writes T
-->   y <- S.b
-->   * <- S.a JOIN, T.x JOIN

-- # REMOVE DUPLICATES [redshift]
MERGE INTO t USING s ON x = a REMOVE DUPLICATES
--> reads s, t
--> writes t
-->   x <- s.a
-->   y <- s.b
-->   * <- s.a JOIN, t.x JOIN

-- # a path as a target keeps its case [databricks]
MERGE INTO delta.`s3://lake/Events` d USING s ON d.k = a WHEN MATCHED THEN UPDATE SET v = b
--> reads s, s3://lake/Events
--> writes s3://lake/Events
-->   v <- s.b
-->   * <- s.a JOIN, s3://lake/Events.k JOIN

-- # a streaming table [databricks]
CREATE OR REFRESH STREAMING TABLE n AS SELECT z.a FROM STREAM(s) z
--> reads s
--> writes n OVERWRITE
-->   a <- s.a

-- # several inserts, one to a directory [hive]
FROM s INSERT INTO t SELECT * INSERT OVERWRITE DIRECTORY '/out' SELECT a
--> reads s
--> writes t
-->   x <- s.a
-->   y <- s.b
--> writes /out OVERWRITE
-->   a <- s.a

-- # rows in a format [clickhouse]
INSERT INTO t FORMAT CSV 1,2
--> writes t
-->   x <- ?
-->   y <- ?

-- # a renamed column hides any unlisted one of its name [postgres]
CREATE TABLE n AS SELECT * FROM u; ALTER TABLE n RENAME p TO q
--> reads u
--> writes n CREATE (unknown_schema)
-->   q <- u.p

-- # Spark moves partition columns last [spark]
CREATE TABLE o (p int, q int, r int) USING parquet PARTITIONED BY (p); INSERT INTO o SELECT a, b, 1 FROM s
--> reads s
--> writes o CREATE
-->   p <- nothing
-->   q <- s.a
-->   r <- s.b

-- # Delta keeps them in place [spark databricks]
CREATE TABLE o (p int, q int) USING delta PARTITIONED BY (p); INSERT INTO o SELECT a, b FROM s
--> reads s
--> writes o CREATE
-->   p <- s.a
-->   q <- s.b

-- # as Databricks does by default [databricks]
CREATE TABLE o (p int, q int) PARTITIONED BY (p); INSERT INTO o SELECT a, b FROM s
--> reads s
--> writes o CREATE
-->   p <- s.a
-->   q <- s.b

-- # another format may do either [spark]
CREATE TABLE o (p int, q int) USING other PARTITIONED BY (p); INSERT INTO o SELECT a, b FROM s
--> reads s
--> writes o CREATE (unknown_schema)
-->   a <- ~s.a
-->   b <- ~s.b

-- # the partition columns of CREATE TABLE AS go last too [spark hive]
CREATE TABLE o PARTITIONED BY (a) AS SELECT a, b FROM s; INSERT INTO o SELECT x, y FROM t
--> reads s, t
--> writes o CREATE
-->   a <- s.a, t.y
-->   b <- s.b, t.x

-- # a new column goes before the partition columns [hive spark]
CREATE TABLE o (a int) PARTITIONED BY (dt string); ALTER TABLE o ADD COLUMNS (b int); ALTER TABLE o RENAME TO n;
ALTER TABLE n ADD COLUMNS (c int); INSERT INTO n PARTITION (dt) SELECT a, b, 1, y FROM s, t
--> reads s, t
--> writes n CREATE
-->   a <- s.a
-->   b <- s.b
-->   c <- nothing
-->   dt <- t.y

-- # Hive's dynamic partitions are last in any schema [hive]
ALTER TABLE part ADD COLUMNS (z int); INSERT INTO part PARTITION (day, region) SELECT a, b, x, y FROM s, t
--> reads s, t
--> writes part ALTER
-->   day <- t.x
-->   region <- t.y
-->   x <- s.a
-->   z <- s.b

-- # an INSERT by position passes over computed columns [duckdb sqlite tsql]
CREATE TABLE o (p int, m AS (p + 1), q int); INSERT INTO o SELECT a, b FROM s
--> reads s
--> writes o CREATE
-->   m <- ?
-->   p <- s.a
-->   q <- s.b

-- # and materialized ones [clickhouse]
CREATE TABLE o (p Int32, m Int32 MATERIALIZED p + 1, q Int32) ENGINE = Memory; INSERT INTO o SELECT a, b FROM s
--> reads s
--> writes o CREATE
-->   m <- ?
-->   p <- s.a
-->   q <- s.b

-- # and invisible ones [mysql]
CREATE TABLE o (p int, m int INVISIBLE, q int); INSERT INTO o SELECT a, b FROM s
--> reads s
--> writes o CREATE
-->   p <- s.a
-->   q <- s.b

-- # a column that an upsert does not list has no source [postgres duckdb sqlite]
INSERT INTO t (x) SELECT a FROM s WHERE true ON CONFLICT (x) DO UPDATE SET y = excluded.y
--> reads s
--> writes t
-->   x <- s.a
-->   y <- nothing

-- # MySQL assigns from left to right [mysql]
UPDATE part SET x = day, region = part.x + 1
--> reads part
--> writes part
-->   region <- part.day TRANSFORMATION
-->   x <- part.day

-- # but in no fixed order with several tables [mysql]
UPDATE t, s SET x = a, y = x
--> reads s
--> writes t
-->   x <- s.a
-->   y <- ?

-- # other engines assign all at once [postgres]
UPDATE part SET x = day, region = x
--> reads part
--> writes part
-->   region <- part.x
-->   x <- part.day

-- # SWITCH empties its source [tsql]
ALTER TABLE s SWITCH TO n
--> reads s
--> writes n
-->   a <- s.a
-->   b <- s.b
--> writes s TRUNCATE

-- # a moved partition leaves its table [clickhouse]
ALTER TABLE s MOVE PARTITION 1 TO TABLE n
--> reads s
--> writes n
-->   a <- s.a
-->   b <- s.b
--> writes s

-- # a later assignment takes one field of an earlier one [mysql]
UPDATE n SET j = json_object('p', a, 'q', b), c = j->>'$.p'
--> reads n
--> writes n
-->   c <- n.a TRANSFORMATION
-->   j <- n.a TRANSFORMATION, n.b TRANSFORMATION
