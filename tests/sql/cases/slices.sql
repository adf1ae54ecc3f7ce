-- schema: s(d, v)
-- schema: t(day, v)

-- # a range that is cleared and then loaded [all]
DELETE FROM t WHERE day >= '2024-01-01' AND '2024-02-01' > day AND v = 'someone'; INSERT INTO t SELECT d, v FROM s
--> reads s, t
--> writes t where day >= 2024-01-01 and day < 2024-02-01
-->   day <- s.d
-->   v <- s.v
-->   * <- t.day FILTER, t.v FILTER

-- # BETWEEN, with typed dates [postgres bigquery oracle]
DELETE FROM t WHERE day BETWEEN DATE '2024-01-01' AND CAST('2024-01-31' AS date)
--> reads t
--> writes t where day >= 2024-01-01 and day <= 2024-01-31
-->   * <- t.day FILTER

-- # a list of days [postgres]
DELETE FROM t WHERE day IN ('2024-01-01', '2024-01-02'); INSERT INTO t SELECT d, v FROM s
--> reads s, t
--> writes t where day = 2024-01-01 or day = 2024-01-02
-->   day <- s.d
-->   v <- s.v
-->   * <- t.day FILTER

-- # OR gives no slice [postgres]
DELETE FROM t WHERE day = '2024-01-01' OR v = 1; INSERT INTO t SELECT d, v FROM s
--> reads s, t
--> writes t
-->   day <- s.d
-->   v <- s.v
-->   * <- t.day FILTER, t.v FILTER

-- # nor does another table's date [postgres]
DELETE FROM t USING s WHERE s.d = '2024-01-01' AND s.v = t.v
--> reads s, t
--> writes t
-->   * <- s.d FILTER, s.v FILTER, t.v FILTER

-- # nor a load that comes first [postgres]
INSERT INTO t SELECT d, v FROM s; DELETE FROM t WHERE day < '2020-01-01'
--> reads s, t
--> writes t
-->   day <- s.d
-->   v <- s.v
-->   * <- t.day FILTER

-- # a MERGE that clears a range [bigquery]
MERGE t USING s ON false WHEN NOT MATCHED BY SOURCE AND day = '2024-01-02' THEN DELETE WHEN NOT MATCHED THEN INSERT ROW
--> reads s, t
--> writes t where day = 2024-01-02
-->   day <- s.d
-->   v <- s.v
-->   * <- t.day FILTER

-- # a MERGE that keeps to a range [snowflake databricks]
MERGE INTO t USING s ON t.day = s.d AND t.day >= '2024-01-01' WHEN MATCHED THEN UPDATE SET v = s.v
--> reads S, T
--> writes T where day >= 2024-01-01
-->   v <- S.v
-->   * <- S.d JOIN, T.day JOIN

-- # REPLACE WHERE [databricks]
INSERT INTO t REPLACE WHERE day = '2024-01-02' SELECT d, v FROM s
--> reads s
--> writes t where day = 2024-01-02
-->   day <- s.d
-->   v <- s.v

-- # two partitions [hive]
ALTER TABLE t DROP IF EXISTS PARTITION (day = 20240101); INSERT INTO t PARTITION (day = 20240102) SELECT v FROM s
--> reads s
--> writes t where day = 20240101 or day = 20240102
-->   day <- nothing
-->   v <- s.v

-- # a negated range is no slice [bigquery]
-- schema: t(id, x, y)
-- schema: s(id, a, b)
MERGE t USING s ON false WHEN NOT MATCHED BY SOURCE AND x NOT BETWEEN '2024-01-01' AND '2024-01-02' THEN DELETE WHEN NOT MATCHED THEN INSERT ROW
--> reads s, t
--> writes t
-->   id <- s.id
-->   x <- s.a
-->   y <- s.b
-->   * <- t.x FILTER

-- # nor is a negated list [bigquery]
-- schema: t(id, x, y)
-- schema: s(id, a, b)
MERGE t USING s ON false WHEN NOT MATCHED BY SOURCE AND x NOT IN ('2024-01-01') THEN DELETE WHEN NOT MATCHED THEN INSERT ROW
--> reads s, t
--> writes t
-->   id <- s.id
-->   x <- s.a
-->   y <- s.b
-->   * <- t.x FILTER

-- # a load that copies the column which it filters by [all]
INSERT INTO t SELECT d, sum(v) FROM s WHERE s.d = '2024-01-01' AND v > 0 GROUP BY d
--> reads s
--> writes t where day = 2024-01-01
-->   day <- s.d
-->   v <- s.v AGGREGATION
-->   * <- s.d FILTER, s.d GROUP_BY, s.v FILTER

-- # also through a star [postgres]
INSERT INTO t SELECT * FROM s WHERE d >= '2024-01-01' AND d < '2024-02-01'
--> reads s
--> writes t where day >= 2024-01-01 and day < 2024-02-01
-->   day <- s.d
-->   v <- s.v
-->   * <- s.d FILTER

-- # but not that of the other side of a join [postgres]
INSERT INTO t SELECT a.d, b.v FROM s a, s b WHERE b.d = '2024-01-01'
--> reads s
--> writes t
-->   day <- s.d
-->   v <- s.v
-->   * <- s.d FILTER

-- # nor one that it changes [postgres]
INSERT INTO t SELECT d + 1 AS d, v FROM s WHERE d = '2024-01-01'
--> reads s
--> writes t
-->   day <- s.d TRANSFORMATION
-->   v <- s.v
-->   * <- s.d FILTER

-- # nor with a row of totals [postgres]
INSERT INTO t SELECT d, count(*) FROM s WHERE d = '2024-01-01' GROUP BY ROLLUP (d)
--> reads s
--> writes t
-->   day <- s.d
-->   v <- nothing
-->   * <- s.d FILTER, s.d GROUP_BY

-- # nor if it may update other days [postgres]
INSERT INTO t SELECT d, v FROM s WHERE d = '2024-01-01' ON CONFLICT (v) DO UPDATE SET v = 0
--> reads s
--> writes t
-->   day <- s.d
-->   v <- s.v
-->   * <- s.d FILTER

-- # a partition that is left to a template is no slice [hive]
INSERT INTO t PARTITION (day = '$(day)') SELECT v FROM s
--> reads s
--> writes t
-->   day <- nothing
-->   v <- s.v

-- # a REPLACE may remove the rows of other days, so it keeps to no slice [mysql sqlite]
REPLACE INTO t SELECT d, v FROM s WHERE d = '2024-01-01'
--> reads s
--> writes t
-->   day <- s.d
-->   v <- s.v
-->   * <- s.d FILTER
