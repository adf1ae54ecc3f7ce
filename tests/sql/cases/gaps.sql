-- schema: s(a, b)
-- schema: t(x, y)

-- # a column that two unknown tables may have [all]
INSERT INTO t SELECT p, u.q FROM u, w
--> reads u, w
--> writes t
-->   x <- ?
-->   y <- u.q

-- # unless the query shows which has it [postgres]
INSERT INTO t SELECT p, b FROM u JOIN w ON u.p = w.k JOIN s ON true
--> reads s, u, w
--> writes t
-->   x <- u.p
-->   y <- s.b
-->   * <- u.p JOIN, w.k JOIN

-- # a column that two known tables have [postgres]
INSERT INTO t (x) SELECT a FROM s, s AS again JOIN (SELECT x AS a FROM t) d ON true
--> reads s, t
--> writes t
-->   x <- ?

-- # a column that no table has [postgres]
INSERT INTO t SELECT missing, s.also FROM s
--> reads s
--> writes t
-->   x <- ?
-->   y <- ?

-- # a star with no schema [all]
CREATE TABLE n AS SELECT *, u.p + 1 AS q FROM u
--> reads u
--> writes n CREATE (unknown_schema)
-->   q <- u.p TRANSFORMATION

-- # its positions are unknown too [postgres]
INSERT INTO t SELECT * FROM u
--> reads u
--> writes t
-->   x <- ?
-->   y <- ?

-- # a union of stars keeps what it knows [postgres]
SELECT p FROM (SELECT * FROM u UNION ALL SELECT * FROM w) both_of
--> reads u, w
--> writes result 1
-->   p <- ?, u.p

-- # an alias or a column [snowflake]
SELECT p + 1 AS q, q AS r, trim(name) AS name, name AS raw FROM u
--> reads U
--> writes result 1
-->   NAME <- U.NAME TRANSFORMATION
-->   Q <- U.P TRANSFORMATION
-->   R <- ?
-->   RAW <- U.NAME

-- # an inner or an outer column [postgres]
SELECT u.p FROM u WHERE EXISTS (SELECT 1 FROM w WHERE w.k = id)
--> reads u, w
--> writes result 1
-->   p <- u.p
-->   * <- ?, w.k FILTER

-- # a statement that does not parse keeps its tables, and the others are traced [all]
INSERT INTO t SELECT a b c, extract(year FROM b) FROM s JOIN u ON 1 = 1; CREATE TABLE n AS SELECT a FROM s
--> reads s, u
--> writes t
-->   x <- ?
-->   y <- ?
--> writes n CREATE
-->   a <- s.a
--> gap unparsed_sql

-- # a CTE is not taken for a table even then [postgres]
WITH c AS (SELECT a FROM s) INSERT INTO t SELECT a b c FROM c, u WHERE a IS DISTINCT FROM b
--> reads s, u
--> writes t
-->   x <- ?
-->   y <- ?
--> gap unparsed_sql

-- # Jinja that was not rendered [all]
INSERT INTO t SELECT a, b FROM {{ ref('s') }} JOIN raw_{{ env }}.u ON true JOIN s ON true
--> reads s
--> writes t
-->   x <- ?
-->   y <- ?
--> gap unparsed_sql

-- # Jinja in a string does no harm [postgres]
DELETE FROM t WHERE x = '{{ ds }}'
--> reads t
--> writes t
-->   * <- t.x FILTER

-- # a table's name from a parameter [postgres]
INSERT INTO t SELECT a, b FROM %s
--> writes t
-->   x <- ?
-->   y <- ?
--> gap dynamic_sql

-- # or from a variable [hive spark]
INSERT INTO t SELECT a, b FROM ${db}.s; INSERT INTO db_${env}.n SELECT a FROM s
--> reads s
--> writes t
-->   x <- ?
-->   y <- ?
--> gap dynamic_sql
--> gap unparsed_sql

-- # a USE that is computed loses the bare names after it [snowflake]
USE SCHEMA IDENTIFIER($name); INSERT INTO db.sch.n (p) SELECT a FROM s
--> writes DB.SCH.N
-->   P <- ?
--> gap dynamic_sql
--> gap unknown_dataset

-- # a missing semicolon hides nothing [postgres]
DROP TABLE n
CREATE TABLE n AS SELECT a FROM s
--> gap unparsed_sql

-- # a refresh does not show its query [postgres]
REFRESH MATERIALIZED VIEW CONCURRENTLY v
--> writes v OVERWRITE (unknown_schema)
--> gap unobserved

-- # a script's transform [hive]
INSERT INTO t SELECT TRANSFORM (a, b) USING 'cat' AS (p, q) FROM s
--> reads s
--> writes t
-->   x <- ?
-->   y <- ?

-- # a macro that reads a table, through another [duckdb]
CREATE MACRO m(v) AS v + (SELECT max(x) FROM t); CREATE MACRO n(v) AS m(v); CREATE TABLE o AS SELECT n(a) AS z FROM s
--> reads s
--> writes o CREATE
-->   z <- s.a TRANSFORMATION
--> gap unsupported

-- # but not one that reads none [duckdb]
CREATE MACRO m(v) AS extract(day FROM v); CREATE TABLE o AS SELECT m(a) AS z FROM s
--> reads s
--> writes o CREATE
-->   z <- s.a TRANSFORMATION

-- # a temporary function that reads a table [bigquery]
CREATE TEMP FUNCTION m(v int64) AS (v + (SELECT max(x) FROM t)); CREATE TABLE o AS SELECT m(a) AS z FROM s
--> reads s
--> writes o CREATE
-->   z <- s.a TRANSFORMATION
--> gap unsupported

-- # a function in a string that reads a table [postgres snowflake]
CREATE FUNCTION m(v int) RETURNS int LANGUAGE sql AS $$ SELECT v + max(x) AS r FROM t $$; CREATE TABLE o AS SELECT m(a) AS z FROM s
--> reads s, t
--> writes o CREATE
-->   z <- s.a TRANSFORMATION
--> writes result 1
-->   r <- ?, t.x AGGREGATION
--> gap unsupported

-- # and one in T-SQL [tsql]
CREATE FUNCTION dbo.m(@v int) RETURNS int AS BEGIN RETURN @v + (SELECT max(x) FROM t) END
GO
SELECT dbo.m(a) AS z INTO o FROM s
--> reads s, t
--> writes o CREATE
-->   z <- s.a TRANSFORMATION
--> gap unsupported

-- # pipe syntax that does not parse keeps its tables [bigquery]
FROM s |> DROP a
--> reads s
--> gap unparsed_sql

-- # also in a subquery [bigquery]
CREATE TABLE o AS (FROM s |> DROP a)
--> reads s
--> writes o OVERWRITE (unknown_schema)
--> gap unparsed_sql

-- # a column called window [spark]
SELECT window.start FROM s GROUP BY window(b, '1 day')
--> reads s
--> gap unparsed_sql

-- # a search path that is computed is not known [postgres]
SELECT set_config('search_path', 'tenant_' || f(), false); SELECT a FROM s
--> writes result 1
-->   a <- ?
--> gap dynamic_sql
--> gap unknown_dataset

-- # nor one from a function [postgres]
SELECT set_config('search_path', current_setting('app.path'), false); SELECT a FROM s
--> writes result 1
-->   a <- ?
--> gap dynamic_sql
--> gap unknown_dataset

-- # nor one from a template [postgres]
SET search_path = '{{ params.schema }}'; SELECT a FROM s
--> writes result 1
-->   a <- ?
--> gap dynamic_sql
--> gap unknown_dataset

-- # nor one from an expression [duckdb]
SET schema = concat('tenant_', 1); SELECT a FROM s
--> writes result 1
-->   a <- ?
--> gap dynamic_sql
--> gap unknown_dataset

-- # nor a dataset from a variable [bigquery]
SET @@dataset_id = tenant; SELECT a FROM s
--> writes result 1
-->   a <- ?
--> gap dynamic_sql
--> gap unknown_dataset
