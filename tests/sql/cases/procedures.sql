-- schema: s(a, b)
-- schema: t(x, y)

-- # a DO block with a branch [postgres]
DO $$ BEGIN
  INSERT INTO t (x) SELECT a FROM s;
  IF EXISTS (SELECT 1 FROM flags) THEN INSERT INTO u (p) SELECT b FROM s; ELSIF true THEN NULL; ELSE TRUNCATE w; END IF;
END $$
--> reads flags, s
--> writes t
-->   x <- s.a
--> may write u (unknown_outcome)
-->   p <- s.b
--> may write w TRUNCATE (unknown_outcome)

-- # values pass through variables [postgres redshift]
CREATE OR REPLACE PROCEDURE load(IN since date, factor int) LANGUAGE plpgsql AS $body$
DECLARE top int; twice int := 0;
BEGIN
  SELECT max(a) INTO top FROM s WHERE b > since;
  twice := top * 2;
  INSERT INTO t VALUES (twice, factor);
  RAISE NOTICE 'done; %', top;
END; $body$;
CALL load('2024-01-01', 2)
--> reads s
--> writes t
-->   x <- s.a AGGREGATION
-->   y <- ?
-->   * <- s.b FILTER

-- # and through the record of a loop [postgres]
CREATE FUNCTION f() RETURNS void AS $$
DECLARE r record; before int;
BEGIN
  <<each>> FOR r IN SELECT a, b FROM s LOOP
    CONTINUE WHEN r.a IS NULL;
    INSERT INTO t VALUES (r.a, before);
    before = r.b;
  END LOOP each;
END $$ LANGUAGE plpgsql
--> reads s
--> may write t (unknown_outcome)
-->   x <- s.a
-->   y <- ?, s.b

-- # a variable that is set again forgets, unless that is in a branch [postgres]
DO $$ DECLARE v int; BEGIN
  IF true THEN SELECT a INTO v FROM s; INSERT INTO u (p) VALUES (v); SELECT b INTO v FROM s; INSERT INTO u (q) VALUES (v); END IF;
  v := (SELECT a FROM s); CASE WHEN true THEN v := (SELECT b FROM s); ELSE NULL; END CASE; INSERT INTO t (x) VALUES (v);
END $$
--> reads s
--> may write u (unknown_outcome)
-->   p <- s.a
-->   q <- s.b
--> writes t
-->   x <- s.a, s.b

-- # a handler that swallows errors makes its block uncertain [postgres]
DO $$ BEGIN
  BEGIN INSERT INTO t (x) SELECT a FROM s; EXCEPTION WHEN unique_violation THEN NULL; END;
  INSERT INTO u (p) SELECT b FROM s;
EXCEPTION WHEN OTHERS THEN INSERT INTO errors (message) VALUES (SQLERRM); RAISE;
END $$
--> reads s
--> may write t (unknown_outcome)
-->   x <- s.a
--> writes u
-->   p <- s.b
--> may write errors (unknown_outcome)
-->   message <- nothing

-- # so does an early return [postgres]
DO $$ BEGIN DELETE FROM u WHERE p = 1; IF random() > 0.5 THEN RETURN; END IF; INSERT INTO t (x) SELECT a FROM s; END $$;
INSERT INTO w (p) SELECT a FROM s
--> reads s, u
--> writes u
-->   * <- u.p FILTER
--> may write t (unknown_outcome)
-->   x <- s.a
--> writes w
-->   p <- s.a

-- # a function in plain SQL [postgres]
CREATE FUNCTION f(n int) RETURNS void LANGUAGE sql AS 'INSERT INTO t SELECT a, n FROM s WHERE b = ''x''';
CREATE PROCEDURE p() BEGIN ATOMIC INSERT INTO u (p) SELECT b FROM s; END
--> reads s
--> writes t
-->   x <- s.a
-->   y <- ?
-->   * <- s.b FILTER
--> writes u
-->   p <- s.b

-- # one in another language is a gap [postgres]
CREATE FUNCTION f() RETURNS void AS $$ plpy.execute("DELETE FROM t") $$ LANGUAGE plpython3u
--> gap unsupported

-- # dynamic SQL is a gap, unless it is written out [postgres]
DO $$ BEGIN
  EXECUTE format('TRUNCATE %I', 'u');
  EXECUTE 'INSERT INTO t (x) ' || 'SELECT a FROM s';
END $$
--> reads s
--> writes t
-->   x <- s.a
--> gap dynamic_sql

-- # a prepared statement runs when it is executed [postgres]
PREPARE unused AS DELETE FROM s; PREPARE p (int) AS INSERT INTO t SELECT a, $1 FROM s; EXECUTE p (1)
--> reads s
--> writes t
-->   x <- s.a
-->   y <- ?

-- # a call of an unknown procedure is a gap [postgres mysql snowflake bigquery]
CALL elsewhere(1)
--> gap unobserved

-- # a T-SQL procedure [tsql]
CREATE OR ALTER PROCEDURE dbo.load @since AS date = NULL, @n int OUTPUT WITH EXECUTE AS OWNER AS
BEGIN
  DECLARE @top int, @one int = 1
  SELECT @top = max(a) FROM s WHERE b > @since
  IF OBJECT_ID('tempdb..#w') IS NOT NULL DROP TABLE #w
  SELECT b INTO #w FROM s
  BEGIN TRY
    BEGIN TRAN
    INSERT INTO t SELECT @top + @one, b FROM #w
    COMMIT
  END TRY
  BEGIN CATCH
    ROLLBACK; THROW
  END CATCH
  IF @n > 0 DELETE FROM u WHERE p = 1 ELSE IF @n < 0 BEGIN TRUNCATE TABLE w END ELSE PRINT 'none'
END
GO
INSERT INTO z (p) SELECT a FROM s
--> reads s, u
--> writes t
-->   x <- s.a AGGREGATION
-->   y <- s.b
-->   * <- s.b FILTER
--> may write u (unknown_outcome)
-->   * <- u.p FILTER
--> may write w TRUNCATE (unknown_outcome)
--> writes z
-->   p <- s.a

-- # a T-SQL cursor [tsql]
DECLARE @a int, @b int
DECLARE c CURSOR LOCAL FAST_FORWARD FOR SELECT a, b FROM s
OPEN c
FETCH NEXT FROM c INTO @a, @b
WHILE @@FETCH_STATUS = 0
BEGIN
  INSERT t VALUES (@b, @a)
  FETCH NEXT FROM c INTO @a, @b
END
CLOSE c
--> reads s
--> may write t (unknown_outcome)
-->   x <- s.b
-->   y <- s.a

-- # T-SQL's dynamic SQL [tsql]
DECLARE @sql nvarchar(max) = N'DELETE FROM ' + @name
EXEC sp_executesql @sql
EXEC (N'TRUNCATE TABLE u')
INSERT INTO t EXEC dbo.rows_of 1
--> writes u TRUNCATE
--> writes t
-->   x <- ?
-->   y <- ?
--> gap dynamic_sql
--> gap unparsed_sql

-- # BigQuery scripting [bigquery]
DECLARE top, low INT64 DEFAULT 0;
SET (top, low) = (SELECT AS STRUCT max(a), min(b) FROM s);
BEGIN
  BEGIN TRANSACTION;
  INSERT t VALUES (top, low);
  COMMIT TRANSACTION;
EXCEPTION WHEN ERROR THEN ROLLBACK TRANSACTION; RAISE USING MESSAGE = @@error.message;
END;
FOR r IN (SELECT a FROM s) DO INSERT u (p) VALUES (r.a); END FOR;
WHILE top > 0 DO SET top = top - 1; END WHILE;
REPEAT DELETE w WHERE true; UNTIL top = 0 END REPEAT;
EXECUTE IMMEDIATE """CREATE TABLE n AS SELECT a FROM s""";
--> reads s
--> writes t
-->   x <- s.a AGGREGATION
-->   y <- s.b AGGREGATION
--> may write u (unknown_outcome)
-->   p <- s.a
--> may write w (unknown_outcome)
--> writes n CREATE
-->   a <- s.a

-- # Snowflake scripting [snowflake]
CREATE OR REPLACE PROCEDURE load(since DATE) RETURNS VARCHAR LANGUAGE SQL EXECUTE AS CALLER AS $$
DECLARE top NUMBER; c CURSOR FOR SELECT b FROM s;
BEGIN
  SELECT max(a) INTO :top FROM s WHERE b > :since;
  LET twice NUMBER := top * 2;
  INSERT INTO t (x) VALUES (:twice);
  FOR r IN c DO LET v := r.b; INSERT INTO u (p) VALUES (:v); END FOR;
  RETURN 'done';
END; $$
--> reads S
--> writes T
-->   x <- S.a AGGREGATION
-->   * <- S.b FILTER
--> may write U (unknown_outcome)
-->   P <- S.b

-- # a bare block, a task and a session variable [snowflake]
SET top = (SELECT max(a) FROM s);
EXECUTE IMMEDIATE $$ BEGIN IF (true) THEN INSERT INTO u (p) VALUES ($top); END IF; END; $$;
CREATE TASK nightly WAREHOUSE = w SCHEDULE = '60 MINUTE' AS INSERT INTO t (y) SELECT b FROM s
--> reads S
--> may write U (unknown_outcome)
-->   P <- S.a AGGREGATION
--> writes T
-->   y <- S.b

-- # PL/SQL [oracle]
SET SERVEROUTPUT ON
CREATE OR REPLACE PACKAGE BODY loads AS
  PROCEDURE one(since IN DATE) IS
    v s.a%TYPE;
    CURSOR c IS SELECT b FROM s;
  BEGIN
    SELECT a INTO v FROM s WHERE b = since;
    INSERT INTO t (x) VALUES (v);
    FOR r IN c LOOP UPDATE u SET p = r.b; END LOOP;
    dbms_output.put_line(q'[it's; done]');
    audit_it('x');
  END one;
END loads;
/
BEGIN FOR i IN 1..3 LOOP INSERT INTO w (n) VALUES (i); END LOOP; END;
/
--> reads S
--> writes T
-->   x <- S.a
-->   * <- S.b FILTER
--> may write U (unknown_outcome)
-->   P <- S.b
--> may write W (unknown_outcome)
-->   N <- nothing
--> gap unobserved

-- # MySQL with its delimiter [mysql]
DELIMITER $$
CREATE DEFINER = `root`@`%` PROCEDURE load(IN n INT)
BEGIN
  DECLARE v INT DEFAULT 0;
  DECLARE CONTINUE HANDLER FOR NOT FOUND SET v = 1;
  SELECT max(a) INTO v FROM s;
  again: LOOP IF v > n THEN LEAVE again; END IF; INSERT INTO u (p) VALUES (v); END LOOP again;
  SET @top = (SELECT max(b) FROM s);
  INSERT INTO t (x) VALUES (@top);
END$$
DELIMITER ;
--> reads s
--> may write u (unknown_outcome)
-->   p <- s.a AGGREGATION
--> writes t
-->   x <- s.b AGGREGATION

-- # a trigger may never fire, and its rows are not traced [sqlite mysql]
CREATE TRIGGER g AFTER INSERT ON s FOR EACH ROW BEGIN INSERT INTO t VALUES (NEW.a, 1); END
--> may write t (unknown_outcome)
-->   x <- ?
-->   y <- nothing

-- # a temporary table that unseen SQL may have filled is no constant [tsql]
CREATE TABLE #z (p int) EXEC dbo.fill INSERT t (x) SELECT p FROM #z
--> writes t
-->   x <- ?
--> gap unobserved

-- # a collection [oracle]
DECLARE TYPE many IS TABLE OF s%ROWTYPE; r many;
BEGIN SELECT * BULK COLLECT INTO r FROM s; FORALL i IN 1..r.count INSERT INTO t VALUES (r(i).b, r(i).a); END;
--> reads S
--> writes T
-->   x <- S.b TRANSFORMATION
-->   y <- S.a TRANSFORMATION

-- # a body's names are looked up at the call [postgres]
CREATE PROCEDURE p() LANGUAGE plpgsql AS $$ BEGIN INSERT INTO t (x) SELECT a FROM k; END $$;
CREATE TEMP TABLE k AS SELECT b AS a FROM s; CALL p()
--> reads s
--> writes t
-->   x <- s.b

-- # PERFORM of an unknown function [postgres]
DO $$ BEGIN PERFORM load_order(a) FROM s; END $$
--> reads s
--> gap unobserved

-- # an unknown function in an assignment [postgres]
DO $$ DECLARE n int; BEGIN n := etl.load_orders(); END $$
--> gap unobserved

-- # or before INTO [postgres]
DO $$ DECLARE n int; BEGIN SELECT etl.load_orders() INTO n; END $$
--> gap unobserved

-- # or in a condition [postgres]
DO $$ BEGIN IF etl.load_orders() THEN NULL; END IF; END $$
--> gap unobserved

-- # or in PL/SQL [oracle]
DECLARE n NUMBER; BEGIN n := etl.load_orders(1); END;
--> gap unobserved

-- # or in a query with no table [postgres mysql]
SELECT etl.load_orders() AS n
--> writes result 1
-->   n <- ?
--> gap unobserved

-- # well-known functions write nothing [postgres]
DO $$ BEGIN PERFORM pg_sleep(1), now(), version(), lower('A'), pg_catalog.setval('q', 1); END $$

-- # a function that the script defines is not unknown [postgres]
CREATE FUNCTION f() RETURNS void LANGUAGE sql AS $$ INSERT INTO t SELECT * FROM s $$; DO $$ BEGIN PERFORM f(); END $$
--> reads s
--> writes t
-->   x <- s.a
-->   y <- s.b

-- # a variable after its routine's name is no field of a column [postgres]
CREATE PROCEDURE a() LANGUAGE plpgsql AS $$ DECLARE n int; BEGIN SELECT max(b) INTO n FROM s; INSERT INTO t SELECT a.n, b FROM s; END $$
--> reads s
--> writes t
-->   x <- s.b AGGREGATION
-->   y <- s.b
