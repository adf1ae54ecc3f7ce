-- schema: o(id, pid, amt, day)
-- schema: e(id, tags array<string>, items array<struct<sku string, n int>>, who struct<name string, age int>)

-- # constants have no source [all]
SELECT 1 AS a, 'x' AS b, NULL AS c, CURRENT_TIMESTAMP AS d, count(*) AS n FROM o
--> reads o
--> writes result 1
-->   a <- nothing
-->   b <- nothing
-->   c <- nothing
-->   d <- nothing
-->   n <- nothing

-- # CASE steers with its conditions [all]
SELECT CASE WHEN id > 0 THEN amt ELSE 0 END AS a, CASE pid WHEN id THEN day END AS b FROM o
--> reads o
--> writes result 1
-->   a <- o.amt TRANSFORMATION, o.id CONDITIONAL
-->   b <- o.day TRANSFORMATION, o.id CONDITIONAL, o.pid CONDITIONAL

-- # hashes and counts mask [postgres duckdb snowflake spark mysql]
SELECT md5(day) AS h, count(DISTINCT pid) AS n, length(sha1(id)) AS l, max(amt) AS m FROM o
--> reads o
--> writes result 1
-->   h <- o.day TRANSFORMATION masked
-->   l <- o.id TRANSFORMATION masked
-->   m <- o.amt AGGREGATION
-->   n <- o.pid AGGREGATION masked

-- # conditional functions [snowflake]
SELECT iff(id > 0, amt, 0) AS a, nvl2(id, amt, pid) AS b, decode(id, pid, amt, day) AS c, nullif(amt, id) AS d, max_by(amt, day) AS e FROM o
--> reads O
--> writes result 1
-->   A <- O.amt TRANSFORMATION, O.id CONDITIONAL
-->   B <- O.amt TRANSFORMATION, O.id CONDITIONAL, O.pid TRANSFORMATION
-->   C <- O.amt TRANSFORMATION, O.day TRANSFORMATION, O.id CONDITIONAL, O.pid CONDITIONAL
-->   D <- O.amt TRANSFORMATION, O.id CONDITIONAL
-->   E <- O.amt AGGREGATION, O.day CONDITIONAL

-- # ClickHouse's combinators [clickhouse]
SELECT sumIf(amt, id > 0) AS a, multiIf(id > 0, amt, pid) AS b, quantile(0.5)(amt) AS c, argMax(amt, day) AS d, uniqExact(id) AS e FROM o
--> reads o
--> writes result 1
-->   a <- o.amt AGGREGATION, o.id CONDITIONAL
-->   b <- o.amt TRANSFORMATION, o.id CONDITIONAL, o.pid TRANSFORMATION
-->   c <- o.amt AGGREGATION
-->   d <- o.amt AGGREGATION, o.day CONDITIONAL
-->   e <- o.id AGGREGATION masked

-- # ordered aggregates [postgres duckdb]
SELECT string_agg(day, ',' ORDER BY id) AS a, percentile_cont(0.5) WITHIN GROUP (ORDER BY amt) AS b, sum(amt) FILTER (WHERE pid > 0) AS c FROM o
--> reads o
--> writes result 1
-->   a <- o.day AGGREGATION, o.id SORT
-->   b <- o.amt AGGREGATION
-->   c <- o.amt AGGREGATION, o.pid CONDITIONAL

-- # LISTAGG [oracle snowflake redshift]
SELECT listagg(day, ',') WITHIN GROUP (ORDER BY id) AS a FROM o
--> reads O
--> writes result 1
-->   A <- O.day AGGREGATION, O.id SORT

-- # a date part is no column [tsql snowflake redshift databricks generic]
SELECT dateadd(day, u.n, u.d) AS a, datediff(month, u.d, u.e) AS b FROM u
--> reads u
--> writes result 1
-->   a <- u.d TRANSFORMATION, u.n TRANSFORMATION
-->   b <- u.d TRANSFORMATION, u.e TRANSFORMATION

-- # nor at the end [bigquery]
SELECT date_trunc(d, MONTH) AS a, date_diff(d, day, DAY) AS b, timestamp_trunc(t, WEEK(MONDAY)) AS c, extract(YEAR FROM d) AS e FROM u
--> reads u
--> writes result 1
-->   a <- u.d TRANSFORMATION
-->   b <- u.d TRANSFORMATION, u.day TRANSFORMATION
-->   c <- u.t TRANSFORMATION
-->   e <- u.d TRANSFORMATION

-- # but a column may be called day [spark mysql]
SELECT datediff(day, d) AS a, date_add(day, 1) AS b FROM u
--> reads u
--> writes result 1
-->   a <- u.d TRANSFORMATION, u.day TRANSFORMATION
-->   b <- u.day TRANSFORMATION

-- # an unknown function without columns may read anything [postgres]
SELECT rate_today() AS a, rate_of(amt) AS b, now() AS c, nextval('s') AS d FROM o
--> reads o
--> writes result 1
-->   a <- ?
-->   b <- o.amt TRANSFORMATION
-->   c <- nothing
-->   d <- nothing

-- # sequences and pseudo-columns [oracle]
SELECT s.nextval AS a, rownum AS b, sysdate AS c, user AS d FROM u
--> reads U
--> writes result 1
-->   A <- nothing
-->   B <- nothing
-->   C <- nothing
-->   D <- nothing

-- # a struct's fields keep their own sources [bigquery spark]
SELECT s.a, s.inner_s.c, s.one, s AS whole FROM (SELECT struct(id AS a, struct(amt AS c, pid AS d) AS inner_s, 1 AS one) AS s FROM o) x
--> reads o
--> writes result 1
-->   a <- o.id TRANSFORMATION
-->   c <- o.amt TRANSFORMATION
-->   one <- nothing
-->   whole <- o.amt TRANSFORMATION, o.id TRANSFORMATION, o.pid TRANSFORMATION

-- # also through an array [bigquery]
WITH g AS (SELECT array_agg(struct(amt, day) ORDER BY id LIMIT 1)[OFFSET(0)] AS last FROM o) SELECT last.* FROM g
--> reads o
--> writes result 1
-->   amt <- o.amt AGGREGATION, o.id SORT
-->   day <- o.day AGGREGATION, o.id SORT

-- # and through a temporary table [duckdb]
CREATE TEMP TABLE x AS SELECT {'a': id, 'b': amt} AS s FROM o;
SELECT s.a, s['b'] AS b, struct_extract(s, 'a') AS c FROM x
--> reads o
--> writes result 1
-->   a <- o.id TRANSFORMATION
-->   b <- o.amt TRANSFORMATION
-->   c <- o.id TRANSFORMATION

-- # named_struct [spark hive]
SELECT s.b FROM (SELECT named_struct('a', id, 'b', amt) AS s FROM o) x
--> reads o
--> writes result 1
-->   b <- o.amt TRANSFORMATION

-- # a row that is cast [trino]
SELECT r.y FROM (SELECT CAST(ROW(id, amt) AS ROW(x int, y int)) AS r FROM o)
--> reads o
--> writes result 1
-->   y <- o.amt TRANSFORMATION

-- # JSON that is built and taken apart [postgres]
SELECT j ->> 'a' AS a, coalesce(j -> 'b', '0') AS b FROM (SELECT jsonb_build_object('a', id, 'b', amt) AS j FROM o) x
--> reads o
--> writes result 1
-->   a <- o.id TRANSFORMATION
-->   b <- o.amt TRANSFORMATION

-- # an object and its paths [snowflake]
SELECT j:a::int AS a, raw:x.y[0] AS b FROM (SELECT object_construct('a', id, 'b', amt) AS j, day AS raw FROM o)
--> reads O
--> writes result 1
-->   A <- O.id TRANSFORMATION
-->   B <- O.day TRANSFORMATION

-- # a struct that a function has reshaped is a gap [duckdb]
SELECT reshape({'a': id, 'b': amt}).a AS a FROM o
--> reads o
--> writes result 1
-->   a <- ?

-- # structs that meet under different names are a gap [bigquery]
SELECT x.a FROM o, UNNEST([struct(id AS a, amt AS b), struct(pid, day)]) x
--> reads o
--> writes result 1
-->   a <- ?, o.id TRANSFORMATION
-->   * <- o.amt JOIN, o.day JOIN, o.id JOIN, o.pid JOIN

-- # a struct column's type lists its fields [bigquery spark]
SELECT who.*, e.who.name AS n FROM e
--> reads e
--> writes result 1
-->   age <- e.who TRANSFORMATION
-->   n <- e.who TRANSFORMATION
-->   name <- e.who TRANSFORMATION

-- # a field of a column without a schema [bigquery spark duckdb trino]
SELECT address.city, u.address.zip FROM u
--> reads u
--> writes result 1
-->   city <- u.address TRANSFORMATION
-->   zip <- u.address TRANSFORMATION

-- # a whole row [postgres bigquery duckdb]
SELECT to_json(x) AS j FROM (SELECT id, amt FROM o) x
--> reads o
--> writes result 1
-->   j <- o.amt TRANSFORMATION, o.id TRANSFORMATION

-- # a whole row without a schema [postgres bigquery]
SELECT to_json(x) AS j FROM u x
--> reads u
--> writes result 1
-->   j <- ?

-- # lambdas bind their own names [spark trino]
SELECT transform(xs, x -> x + a) AS t, filter(xs, x -> x > b) AS f, aggregate(xs, c, (s, x) -> s + x) AS r FROM u
--> reads u
--> writes result 1
-->   f <- u.b CONDITIONAL, u.xs TRANSFORMATION
-->   r <- u.c TRANSFORMATION, u.xs TRANSFORMATION
-->   t <- u.a TRANSFORMATION, u.xs TRANSFORMATION

-- # a lambda picks one field [spark]
SELECT transform(array(struct(id, amt)), x -> x.amt) AS t FROM o
--> reads o
--> writes result 1
-->   t <- o.amt TRANSFORMATION

-- # ClickHouse puts the lambda first [clickhouse]
SELECT arrayMap(x -> x * a, xs) AS m, arrayFilter(x -> x > b, xs) AS f, t.2 AS second FROM (SELECT xs, a, b, (a, b) AS t FROM u)
--> reads u
--> writes result 1
-->   f <- u.b CONDITIONAL, u.xs TRANSFORMATION
-->   m <- u.a TRANSFORMATION, u.xs TRANSFORMATION
-->   second <- u.b TRANSFORMATION

-- # a comprehension [duckdb]
SELECT [x * amt FOR x IN [id] IF x > pid] AS l FROM o
--> reads o
--> writes result 1
-->   l <- o.amt TRANSFORMATION, o.id TRANSFORMATION, o.pid CONDITIONAL

-- # an array subquery [bigquery]
SELECT ARRAY(SELECT AS STRUCT i.sku FROM UNNEST(items) i WHERE i.n > id) AS skus FROM e
--> reads e
--> writes result 1
-->   skus <- e.items TRANSFORMATION
-->   * <- e.id FILTER, e.items FILTER, e.items JOIN

-- # each DB-API style of parameter [all]
INSERT INTO t (a, b, c, d, e, f) SELECT amt + ?, %s, %(name)s, :name, :1, id FROM o WHERE pid IN %s AND day LIKE '%s' LIMIT %s
--> reads o
--> writes t
-->   a <- o.amt TRANSFORMATION
-->   b <- ?
-->   c <- ?
-->   d <- ?
-->   e <- ?
-->   f <- o.id
-->   * <- o.day FILTER, o.pid FILTER

-- # numbered and named parameters [postgres duckdb sqlite]
UPDATE o SET amt = $1, pid = ?2 WHERE id = $id
--> reads o
--> writes o
-->   amt <- ?
-->   pid <- ?
-->   * <- o.id FILTER

-- # a remainder is no parameter [postgres mysql]
SELECT a %s AS x, a %% 2 AS y, a + %s AS z FROM u
--> reads u
--> writes result 1
-->   x <- u.a TRANSFORMATION, u.s TRANSFORMATION
-->   y <- u.a TRANSFORMATION
-->   z <- u.a TRANSFORMATION

-- # rows from execute_values [postgres]
INSERT INTO o (id, amt) VALUES %s ON CONFLICT (id) DO UPDATE SET pid = excluded.amt
--> writes o
-->   amt <- ?
-->   id <- ?
-->   pid <- ?

-- # any word is a date part where one must stand [snowflake redshift tsql]
SELECT datediff(msec, a, b) AS x, dateadd(qtrs, 1, a) AS y FROM s
--> reads S
--> writes result 1
-->   X <- S.A TRANSFORMATION, S.B TRANSFORMATION
-->   Y <- S.A TRANSFORMATION

-- # MySQL's words [mysql]
SELECT timestampadd(sql_tsi_day, 1, a) AS x, get_format(date, b) AS y FROM s
--> reads s
--> writes result 1
-->   x <- s.a TRANSFORMATION
-->   y <- s.b TRANSFORMATION

-- # a normal form is no column [bigquery]
SELECT normalize_and_casefold(a, NFD) AS x FROM s
--> reads s
--> writes result 1
-->   x <- s.a TRANSFORMATION

-- # a column named like a date part [postgres duckdb trino]
SELECT date_trunc(d, a) AS x, date_add(date, b, 'UTC') AS y FROM s
--> reads s
--> writes result 1
-->   x <- s.a TRANSFORMATION, s.d TRANSFORMATION
-->   y <- s.b TRANSFORMATION, s.date TRANSFORMATION

-- # SQLite's max of two is no aggregate [sqlite]
SELECT max(a, b) AS x, rowid AS y FROM s
--> reads s
--> writes result 1
-->   x <- s.a TRANSFORMATION, s.b TRANSFORMATION
-->   y <- nothing

-- # a key named key [spark]
SELECT m['key'] AS x, map_keys(map(a, b)) AS y FROM (SELECT map('key', a, 'y', b) m, a, b FROM s)
--> reads s
--> writes result 1
-->   x <- ?
-->   y <- s.a TRANSFORMATION

-- # a field of a struct that was edited [duckdb]
SELECT struct_insert(st, r := id).p AS x, struct_insert(st, r := id) AS y FROM s
--> reads s
--> writes result 1
-->   x <- ?
-->   y <- s.id TRANSFORMATION, s.st TRANSFORMATION

-- # a field of a row by position [duckdb trino]
SELECT row(a, b)[1] AS x, r[2] AS y FROM (SELECT a, b, row(a, b) AS r FROM s) q
--> reads s
--> writes result 1
-->   x <- s.a TRANSFORMATION
-->   y <- ?

-- # structs whose fields are in different orders [spark]
SELECT v.p FROM (SELECT named_struct('p', a, 'q', b) v FROM s UNION ALL SELECT named_struct('q', c, 'p', d) FROM u)
--> reads s, u
--> writes result 1
-->   p <- ?

-- # casts with two colons, among comments [duckdb postgres]
SELECT ----- ids
  id::int AS i, /* pid, */ -amt::numeric(9, 2) + 1 AS x, --day AS no,
  min(day)::date::text AS y FROM o
--> reads o
--> writes result 1
-->   i <- o.id TRANSFORMATION
-->   x <- o.amt TRANSFORMATION
-->   y <- o.day AGGREGATION

-- # the second word of a type is no alias [postgres]
SELECT amt::double precision, max(day) AS last_day FROM o
--> reads o
--> writes result 1
-->   amt <- o.amt TRANSFORMATION
-->   last_day <- o.day AGGREGATION

-- # a comment inside a comment [duckdb postgres]
SELECT id /* a /* nested */ , pid -- */
FROM o
--> reads o
--> writes result 1
-->   id <- o.id
