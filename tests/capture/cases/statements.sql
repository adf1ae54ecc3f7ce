-- # an insert goes by position, not by alias
INSERT INTO target SELECT id AS b, amount AS a FROM orders;
--> reads orders
--> writes target rows=3
-->   a <- orders.id
-->   b <- orders.amount

-- # an insert with a column list
INSERT INTO target (B) SELECT id FROM orders;
--> reads orders
--> writes target rows=3
-->   b <- orders.id

-- # an insert by name
INSERT INTO target BY NAME SELECT id AS b, amount AS a FROM orders;
--> reads orders
--> writes target rows=3
-->   a <- orders.amount
-->   b <- orders.id

-- # values come from the program
INSERT INTO target VALUES (1, 2), (3, 4);
--> writes target rows=2
-->   a <- ?
-->   b <- ?

-- # an upsert
CREATE TABLE t (k INTEGER PRIMARY KEY, v INTEGER);
INSERT INTO t SELECT id, amount FROM orders ON CONFLICT (k) DO UPDATE SET v = v + excluded.k;
--> reads orders, t
--> writes t CREATE rows=3
-->   k <- orders.id
-->   v <- orders.amount, orders.id TRANSFORMATION, t.v TRANSFORMATION

-- # an update reads its own target
UPDATE orders o SET amount = amount + length(city) FROM people p WHERE p.person = o.person AND id < 3;
--> reads orders, people
--> writes orders rows=2
-->   amount <- orders.amount TRANSFORMATION, people.City TRANSFORMATION
-->   * <- orders.id FILTER, orders.person FILTER, people.person FILTER

-- # a merge
MERGE INTO target t USING orders o ON t.a = o.id
WHEN MATCHED THEN UPDATE SET b = person WHEN NOT MATCHED THEN INSERT VALUES (id, amount);
--> reads orders, target
--> writes target rows=3
-->   a <- orders.id
-->   b <- orders.amount, orders.person
-->   * <- orders.id JOIN, target.a JOIN

-- # deleted rows are not rows written
DELETE FROM orders WHERE id > 1;
INSERT INTO orders (id) SELECT person FROM people LIMIT 1;
--> reads orders, people
--> writes orders rows=1
-->   id <- people.person
-->   * <- orders.id FILTER

-- # truncate and load
INSERT INTO target (b) SELECT person FROM people;
TRUNCATE target;
INSERT INTO target (a) SELECT id FROM orders;
--> reads orders, people
--> writes target OVERWRITE rows=3
-->   a <- orders.id

-- # views and plain DDL have no row count
CREATE VIEW v(n) AS SELECT id FROM orders;
CREATE TABLE empty (x INTEGER);
ALTER TABLE target ADD COLUMN c INTEGER;
DROP TABLE people;
--> reads orders
--> writes v CREATE
-->   n <- orders.id
--> writes empty CREATE
--> writes target ALTER
--> writes people DROP

-- # what has no effect is no write
CREATE TABLE IF NOT EXISTS target AS SELECT id FROM people JOIN orders USING (person);
DROP TABLE IF EXISTS missing;

-- # a temporary table folds away, even where it hides a real one
CREATE TEMP TABLE people AS SELECT person, sum(amount) AS total FROM orders WHERE id > 0 GROUP BY ALL;
INSERT INTO target SELECT * FROM people;
--> reads orders
--> writes target rows=2
-->   a <- orders.person
-->   b <- orders.amount AGGREGATION
-->   * <- orders.id FILTER, orders.person GROUP_BY

-- # a staging table that is dropped folds away
CREATE TABLE staging AS SELECT id FROM orders;
INSERT INTO target (a) SELECT id FROM staging;
DROP TABLE staging;
--> reads orders
--> writes target rows=3
-->   a <- orders.id

-- # build, then swap
BEGIN;
CREATE TABLE fresh AS SELECT id AS a FROM orders;
ALTER TABLE target RENAME TO stale;
ALTER TABLE fresh RENAME TO target;
DROP TABLE stale;
COMMIT;
--> reads orders
--> writes target OVERWRITE rows=3
-->   a <- orders.id

-- # a table that is rebuilt from itself leads back to its source
CREATE TABLE t AS SELECT id FROM orders;
CREATE OR REPLACE TABLE t AS SELECT id + 1 AS next FROM t;
--> reads orders, t
--> writes t CREATE rows=3
-->   next <- orders.id TRANSFORMATION

-- # a table from before the run is renamed, through a second name
ALTER TABLE target RENAME TO between_names;
ALTER TABLE between_names RENAME TO goal;
--> reads target
--> writes target DROP
--> writes goal RENAME from target
-->   a <- target.a
-->   b <- target.b

-- # a renamed column of a table from before the run comes from its old name
ALTER TABLE target RENAME COLUMN a TO c;
--> reads target
--> writes target ALTER
-->   c <- target.a

-- # edges follow a renamed column
CREATE TABLE t AS SELECT id, amount FROM orders;
ALTER TABLE t DROP COLUMN id;
ALTER TABLE t RENAME COLUMN amount TO id;
--> reads orders
--> writes t CREATE rows=3
-->   id <- orders.amount

-- # a rollback undoes tables, but not files
BEGIN;
INSERT INTO target SELECT id, amount FROM orders;
COPY people TO 'people_copy.parquet';
ROLLBACK;
--> reads people
--> writes people_copy OVERWRITE rows=2
-->   person <- people.person
-->   City <- people.City

-- # a transaction that is still open at the end is no output
BEGIN;
DELETE FROM orders;
--> gap unknown_outcome

-- # files, written and read in each way
COPY (SELECT id, person FROM orders) TO 'parted' (FORMAT parquet, PARTITION_BY (person));
COPY people TO 'list.csv' (DELIMITER ';');
CREATE TABLE t AS SELECT id, city FROM read_parquet('parted/*/*.parquet') JOIN 'list.csv' USING (person);
COPY people FROM 'list.csv' (DELIMITER ';');
--> reads list, orders, parted, people
--> writes parted OVERWRITE rows=3
-->   id <- orders.id
-->   person <- orders.person
--> writes list OVERWRITE rows=2
-->   person <- people.person
-->   City <- people.City
--> writes t CREATE rows=3
-->   id <- parted.id
-->   City <- list.City
-->   * <- list.person JOIN, parted.person JOIN
--> writes people rows=2
-->   person <- list.person
-->   City <- list.City

-- # semicolons in strings, names and comments
/* one; */ CREATE TABLE t AS SELECT ';' || note AS "a;b" -- two; it's
FROM orders;;
--> reads orders
--> writes t CREATE rows=3
-->   a;b <- orders.note TRANSFORMATION

-- # a prepared statement is a gap
PREPARE p AS INSERT INTO target (a) SELECT id FROM orders;
EXECUTE p;
--> gap dynamic_sql

-- # RENAME without COLUMN renames a column, not the table
CREATE TABLE t AS SELECT id, note FROM orders;
ALTER TABLE t RENAME id TO n;
ALTER TABLE t DROP note;
ALTER TABLE t ADD note TEXT;
--> reads orders
--> writes t CREATE rows=3
-->   n <- orders.id

-- # a column that ALTER rewrites has the sources of its USING
CREATE TABLE t AS SELECT id, note FROM orders;
ALTER TABLE t ALTER id TYPE VARCHAR USING note;
--> reads orders
--> writes t CREATE rows=3
-->   id <- orders.note TRANSFORMATION
-->   note <- orders.note

-- # a temporary view shows its table as it is when it is read
CREATE TEMP TABLE held (a INTEGER, twice AS (a * 2));
CREATE TEMP VIEW v AS SELECT * FROM held;
INSERT INTO held (a) SELECT id FROM orders;
DELETE FROM held;
INSERT INTO held (a) SELECT person FROM people;
INSERT INTO target SELECT * FROM v;
--> reads orders, people
--> writes target rows=2
-->   a <- people.person
-->   b <- ?

-- # a merge that deletes has no count of rows written
MERGE INTO people USING orders ON id = people.person WHEN MATCHED THEN DELETE;
--> reads orders, people
--> writes people
-->   * <- orders.id JOIN, people.person JOIN

-- # files that read back as other columns, or not at all
COPY people TO 'bare.csv' (HEADER false);
COPY people TO 'packed.dat' (COMPRESSION gzip);
COPY (SELECT id FROM orders LIMIT 0) TO 'none.json';
--> reads orders, people
--> writes bare OVERWRITE rows=2
-->   column0 <- people.person
-->   column1 <- people.City
--> writes packed OVERWRITE rows=2
-->   person <- people.person
-->   City <- people.City
--> writes none OVERWRITE rows=0
-->   id <- orders.id

-- # a file goes by its stem
COPY people TO 'list.parquet';
INSERT INTO target (a) SELECT list.person FROM 'list.parquet';
--> reads list, people
--> writes list OVERWRITE rows=2
-->   person <- people.person
-->   City <- people.City
--> writes target rows=2
-->   a <- list.person

-- # main.t is the temporary table, if there is one
CREATE TEMP TABLE orders AS SELECT person AS id FROM people;
INSERT INTO target (a) SELECT id FROM main.orders;
--> reads people
--> writes target rows=2
-->   a <- people.person

-- # PRAGMA sets the search path too
CREATE SCHEMA other;
CREATE VIEW other.orders AS SELECT 1 AS other_id;
PRAGMA search_path = 'other';
INSERT INTO target (a) SELECT * FROM orders;
--> reads orders
--> writes orders CREATE
-->   other_id <- nothing
--> writes target rows=1
-->   a <- nothing

-- # a view stays an input, and its edges lead to its tables
CREATE VIEW big(n, who) AS SELECT amount * 2, person FROM orders WHERE id > 1;
CREATE SCHEMA other;
CREATE TABLE other.people AS SELECT 1 AS person, 7 AS age;
SET schema = 'other';
CREATE VIEW v AS SELECT n, age FROM main.big JOIN people ON who = person;
SET schema = 'main';
INSERT INTO target SELECT * FROM other.v;
--> reads big, orders, people, v
--> writes big CREATE
-->   n <- orders.amount TRANSFORMATION
-->   who <- orders.person
-->   * <- orders.id FILTER
--> writes people CREATE rows=1
-->   person <- nothing
-->   age <- nothing
--> writes v CREATE
-->   n <- big.n
-->   age <- people.age
-->   * <- big.who JOIN, people.person JOIN
--> writes target rows=1
-->   a <- orders.amount TRANSFORMATION
-->   b <- people.age
-->   * <- orders.id FILTER, orders.person JOIN, people.person JOIN

-- # copying a database is a gap, not a file
ATTACH ':memory:' AS other;
COPY FROM DATABASE shop TO other;
--> gap unparsed_sql
