-- schema: s(a, b)
-- schema: t(x, y)

-- # a temporary table folds away [postgres duckdb snowflake bigquery redshift mysql sqlite hive]
CREATE TEMPORARY TABLE tmp AS SELECT a, sum(b) AS total FROM s WHERE a > 0 GROUP BY a; INSERT INTO t SELECT * FROM tmp
--> reads s
--> writes t
-->   x <- s.a
-->   y <- s.b AGGREGATION
-->   * <- s.a FILTER, s.a GROUP_BY

-- # as do T-SQL's, and its table variables [tsql]
DECLARE @v TABLE (p int, q int)
SELECT a, b INTO #s FROM s
INSERT @v SELECT #s.b, #s.a FROM #s
INSERT INTO t SELECT * FROM @v
--> reads s
--> writes t
-->   x <- s.b
-->   y <- s.a

-- # and views and cached queries [spark]
CREATE OR REPLACE TEMP VIEW v AS SELECT * FROM u; CREATE GLOBAL TEMPORARY VIEW g AS SELECT p + 1 AS q, r FROM v;
CACHE TABLE c AS SELECT * FROM global_temp.g; INSERT INTO t SELECT * FROM c
--> reads u
--> writes t
-->   x <- u.p TRANSFORMATION
-->   y <- u.r

-- # a star passes through a temporary table without a schema [postgres]
CREATE TEMP TABLE tmp AS SELECT *, p + 1 AS q FROM u; INSERT INTO tmp (r) SELECT a FROM s; INSERT INTO t SELECT q, r FROM tmp
--> reads s, u
--> writes t
-->   x <- u.p TRANSFORMATION
-->   y <- s.a, u.r

-- # a temporary table hides a real one until it is dropped [postgres snowflake]
CREATE TEMP TABLE s AS SELECT p AS a FROM u; INSERT INTO t (x) SELECT a FROM s; DROP TABLE s; INSERT INTO t (y) SELECT a FROM s
--> reads s, u
--> writes t
-->   x <- u.p
-->   y <- s.a

-- # a temporary table that is refilled [postgres]
CREATE TEMP TABLE tmp (p int); INSERT INTO tmp SELECT a FROM s; INSERT INTO t (x) SELECT p FROM tmp;
TRUNCATE tmp; INSERT INTO tmp SELECT b FROM s; INSERT INTO t (y) SELECT p FROM tmp
--> reads s
--> writes t
-->   x <- s.a
-->   y <- s.b

-- # or updated in every row [postgres]
CREATE TEMP TABLE tmp AS SELECT a, b FROM s; UPDATE tmp SET a = b, b = 0; INSERT INTO t SELECT * FROM tmp
--> reads s
--> writes t
-->   x <- s.b
-->   y <- nothing

-- # one that was filled elsewhere is a gap [tsql]
INSERT INTO t SELECT p, q FROM #given
--> writes t
-->   x <- ?
-->   y <- ?

-- # a scratch table that is dropped folds away [all]
DROP TABLE IF EXISTS stage; CREATE TABLE stage AS SELECT a, b FROM s; INSERT INTO t SELECT * FROM stage; DROP TABLE stage
--> reads s
--> writes t
-->   x <- s.a
-->   y <- s.b

-- # one that is kept does not [postgres]
CREATE TABLE stage AS SELECT a, b FROM s; INSERT INTO t SELECT * FROM stage
--> reads s, stage
--> writes stage CREATE
-->   a <- s.a
-->   b <- s.b
--> writes t
-->   x <- stage.a
-->   y <- stage.b

-- # one that had rows before is a source too [postgres]
INSERT INTO stage (p) SELECT a FROM s; INSERT INTO t (x) SELECT p FROM stage; DROP TABLE stage
--> reads s, stage
--> writes stage DROP
--> writes t
-->   x <- s.a, stage.p

-- # an external table is no scratch table [hive]
CREATE EXTERNAL TABLE e (p int) LOCATION '/in'; INSERT INTO t SELECT p, 1 FROM e; DROP TABLE e
--> reads e
--> writes t
-->   x <- e.p
-->   y <- nothing

-- # a table that is made earlier has its schema later [all]
CREATE TABLE n (q DECIMAL(10, 2) NOT NULL, p INT, PRIMARY KEY (q)); INSERT INTO n SELECT * FROM s
--> reads s
--> writes n CREATE
-->   p <- s.b
-->   q <- s.a

-- # build, then rename [postgres snowflake mysql redshift]
CREATE TABLE t_new AS SELECT a AS x FROM s; ALTER TABLE t RENAME TO t_old; ALTER TABLE t_new RENAME TO t; DROP TABLE t_old
--> reads s
--> writes t OVERWRITE
-->   x <- s.a

-- # build, then swap [snowflake]
CREATE OR REPLACE TABLE t_new LIKE t; INSERT INTO t_new SELECT a, b FROM s; ALTER TABLE t SWAP WITH t_new; DROP TABLE t_new
--> reads S, T
--> writes T OVERWRITE
-->   x <- S.a
-->   y <- S.b

-- # USE names a schema [mysql spark hive clickhouse trino]
USE one; INSERT INTO n (x) SELECT a FROM two.u; USE two; SELECT b FROM u
--> reads two.u
--> writes one.n
-->   x <- two.u.a
--> writes result 1
-->   b <- two.u.b

-- # or a database [tsql]
USE db; INSERT INTO sch.n (x) SELECT a FROM other..u
--> reads other.dbo.u
--> writes db.sch.n
-->   x <- other.dbo.u.a

-- # USE with its kinds [snowflake]
USE WAREHOUSE w; USE DATABASE db; USE SCHEMA sch; USE ROLE r; SELECT a FROM u
--> reads DB.SCH.U
--> writes result 1
-->   A <- DB.SCH.U.A

-- # a catalog [databricks]
USE CATALOG main; USE DATABASE sales; SELECT a FROM u
--> reads main.sales.u
--> writes result 1
-->   a <- main.sales.u.a

-- # the current schema [oracle]
ALTER SESSION SET CURRENT_SCHEMA = hr; SELECT a FROM u
--> reads HR.U
--> writes result 1
-->   A <- HR.U.A

-- # a search path finds each table in its schema [postgres]
-- schema: raw.u(p)
SET search_path TO "$user", mart, raw; CREATE TABLE n AS SELECT * FROM u; RESET search_path; SELECT a FROM s
--> reads raw.u, s
--> writes mart.n CREATE
-->   p <- raw.u.p
--> writes result 1
-->   a <- s.a

-- # and is a gap where it cannot tell [postgres]
SET search_path = mart, raw; CREATE TABLE n AS SELECT p FROM u
--> writes mart.n CREATE
-->   p <- ?
--> gap unknown_dataset

-- # a rollback undoes its transaction [postgres sqlite]
BEGIN; INSERT INTO t (x) SELECT a FROM s; SAVEPOINT p; INSERT INTO t (y) SELECT b FROM s; ROLLBACK TO SAVEPOINT p; COMMIT;
BEGIN; DROP TABLE t; ROLLBACK
--> reads s
--> writes t
-->   x <- s.a

-- # batches without semicolons [tsql]
SET NOCOUNT ON
DROP TABLE IF EXISTS n
CREATE TABLE n (p int)
GO
INSERT n SELECT CASE WHEN a > 0 THEN b END FROM s UNION ALL SELECT 1
UPDATE n SET p = 0 WHERE p IS NULL
;WITH c AS (SELECT p FROM n) INSERT t (x) SELECT p FROM c ORDER BY p OFFSET 1 ROWS FETCH NEXT 1 ROWS ONLY
go 2
--> reads n, s
--> writes n OVERWRITE
-->   p <- s.a CONDITIONAL, s.b TRANSFORMATION
-->   * <- n.p FILTER
--> writes t
-->   x <- n.p
-->   * <- n.p SORT

-- # a dump with psql's commands and data [postgres]
\set ON_ERROR_STOP on
COPY t (x, y) FROM stdin;
1	it's; not SQL
\.
\copy (SELECT a FROM s) TO '/data/out.csv'
\i more.sql
--> reads s
--> writes t
-->   x <- ?
-->   y <- ?
--> writes /data/out.csv OVERWRITE
-->   a <- s.a
--> gap unknown_dataset
--> gap unobserved

-- # semicolons in strings, names and comments [mysql]
# it's a comment;
INSERT INTO `a;b` (x) SELECT concat("it\"s;", 'it\'s;', a) FROM s; -- it's another;
--> reads s
--> writes a;b
-->   x <- s.a TRANSFORMATION

-- # a struct's fields go by position [bigquery]
CREATE TEMP TABLE k (st struct<a int64, b int64>); INSERT INTO k SELECT struct(b, a) FROM s; CREATE TABLE w AS SELECT st.a FROM k
--> reads s
--> writes w CREATE
-->   a <- s.b TRANSFORMATION

-- # or by a rule that depends on the version [duckdb]
CREATE TEMP TABLE k (st struct(a int, b int)); INSERT INTO k SELECT {'b': b, 'a': a} FROM s; CREATE TABLE w AS SELECT st.a FROM k
--> reads s
--> writes w CREATE
-->   a <- ?

-- # a purge of old rows is not the slice of a load [postgres]
DELETE FROM t WHERE x < '2020-01-01'; INSERT INTO t SELECT * FROM s
--> reads s, t
--> writes t
-->   x <- s.a
-->   y <- s.b
-->   * <- t.x FILTER

-- # SET LOCAL ends with the transaction [postgres]
BEGIN; SET LOCAL search_path TO p; CREATE TABLE o AS SELECT a FROM s; COMMIT; CREATE TABLE o2 AS SELECT a FROM s
--> reads p.s, s
--> writes p.o CREATE
-->   a <- p.s.a
--> writes o2 CREATE
-->   a <- s.a

-- # ROLLBACK undoes a SET [postgres]
BEGIN; SET search_path TO p; ROLLBACK; CREATE TABLE o AS SELECT a FROM s
--> reads s
--> writes o CREATE
-->   a <- s.a

-- # Snowflake moves into what it makes [snowflake]
CREATE DATABASE d; CREATE SCHEMA p; CREATE TABLE o AS SELECT a FROM e.q.s
--> reads E.Q.S
--> writes D.P.O CREATE
-->   A <- E.Q.S.A

-- # unless it was there already [snowflake]
CREATE SCHEMA IF NOT EXISTS p; CREATE TABLE p.o AS SELECT a FROM s
--> writes P.O CREATE
-->   A <- ?
--> gap unknown_dataset

-- # ON COMMIT DROP [postgres]
BEGIN; CREATE TEMP TABLE s ON COMMIT DROP AS SELECT x AS a FROM t; CREATE TABLE n AS SELECT a FROM s; COMMIT;
CREATE TABLE o AS SELECT a FROM s
--> reads s, t
--> writes n CREATE
-->   a <- t.x
--> writes o CREATE
-->   a <- s.a

-- # ON COMMIT DELETE ROWS [postgres]
CREATE TEMP TABLE k (v int) ON COMMIT DELETE ROWS; BEGIN; INSERT INTO k SELECT a FROM s; COMMIT;
BEGIN; INSERT INTO k SELECT b FROM s; INSERT INTO t (x) SELECT v FROM k; COMMIT
--> reads s
--> writes t
-->   x <- s.b

-- # DISCARD TEMP [postgres]
CREATE TEMP TABLE s AS SELECT 1 AS a; DISCARD TEMP; CREATE TABLE o AS SELECT a FROM s
--> reads s
--> writes o CREATE
-->   a <- s.a

-- # a table with and without the usual schema [tsql]
SELECT a INTO dbo.k FROM s; SELECT a INTO o FROM k; DROP TABLE k
--> reads s
--> writes o CREATE
-->   a <- s.a

-- # keeps the name that it had first [postgres]
INSERT INTO public.k (v) SELECT a FROM s; CREATE TABLE o AS SELECT v FROM k
--> reads public.k, s
--> writes public.k
-->   v <- s.a
--> writes o CREATE
-->   v <- public.k.v

-- # but one statement may mean two tables [postgres]
CREATE TABLE public.k AS SELECT v FROM k
--> reads k
--> writes public.k CREATE
-->   v <- k.v

-- # a search path from set_config [postgres]
SELECT set_config('search_path', 'p'::text, false); SELECT a FROM s
--> reads p.s
--> writes result 1
-->   a <- p.s.a

-- # BigQuery's default project and dataset [bigquery]
SET @@dataset_project_id = 'my-project'; SET @@dataset_id = "p"; SELECT a FROM s
--> reads my-project.p.s
--> writes result 1
-->   a <- my-project.p.s.a

-- # a table with "variable" in its name is rolled back like any other [postgres]
BEGIN; INSERT INTO mart."variable costs" (x) SELECT a FROM s; ROLLBACK; TRUNCATE t
--> writes t TRUNCATE
