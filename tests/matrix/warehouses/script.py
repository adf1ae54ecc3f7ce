"""Each function is one tracked run, on a connection and in a schema of its own."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import pandas
import snowflake.connector
from snowflake.connector import DictCursor, ProgrammingError
from snowflake.connector.pandas_tools import write_pandas

import lineage_emitters

LOAD = "INSERT INTO {} SELECT id, amount FROM raw.orders"
seen, left_open = {}, []


def keep_to_loopback(event, arguments):
    """The connector would swallow an error, so this exits."""
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", "localhost"):
        print(f"refused to look up {arguments[0]}", file=sys.stderr, flush=True)
        os._exit(1)


sys.addaudithook(keep_to_loopback)


def connect(schema, **more):
    given = {**json.loads(sys.argv[1]), "schema": schema, "platform_detection_timeout_seconds": 0.0}
    return snowflake.connector.connect(**{**given, **more})


def run(connection, *statements):
    return [connection.cursor().execute(sql) for sql in statements][-1]


def case(**options):
    def tracked(work):
        with connect(work.__name__) as connection:
            run(connection, *(f"CREATE TABLE {name} (k int, v int)" for name in "abc"))
        with lineage_emitters.track(work.__name__):
            connection = connect(work.__name__, **options)
            seen[work.__name__] = work(connection)
            connection.close()

    return tracked


with connect("raw") as setting_up:
    run(
        setting_up,
        "CREATE TABLE orders (id int, amount int, note text)",
        "INSERT INTO orders VALUES (1, 10, 'x'), (2, 20, 'y'), (3, 30, 'z')",
        "CREATE STAGE lake URL = 's3://lake/'",
        "CREATE STAGE inner_stage",
    )


@case()
def counts(connection):
    merge = """MERGE INTO b USING raw.orders o ON b.k = o.id WHEN MATCHED AND o.id = 1 THEN DELETE
        WHEN MATCHED THEN UPDATE SET v = o.amount WHEN NOT MATCHED THEN INSERT VALUES (o.id, o.amount)"""
    cursor = connection.cursor(DictCursor).execute(LOAD.format("a"))
    run(connection, "INSERT INTO b VALUES (1, 0), (2, 0)", merge, "UPDATE c SET v = 1")
    run(connection, "CREATE TABLE made AS SELECT * FROM a")
    return [cursor.rowcount, cursor.fetchall(), cursor.sfqid]


@case()
def explicit(connection):
    run(connection, "BEGIN", LOAD.format("a"), "ROLLBACK", "BEGIN TRANSACTION", LOAD.format("b"))
    with suppress(ProgrammingError):
        run(connection, "INSERT INTO a SELECT (")
    run(connection, "COMMIT", "BEGIN", LOAD.format("c"))


@case(autocommit=False)
def implicit(connection):
    run(connection, LOAD.format("a"))
    connection.rollback()
    run(connection, LOAD.format("b"), "CREATE TABLE made (k int)", LOAD.format("c"))


@case(autocommit=False)
def block(connection):
    with connection:
        run(connection, LOAD.format("a"))
    with suppress(ZeroDivisionError), connect("block", autocommit=False) as second:
        run(second, LOAD.format("b"))
        raise ZeroDivisionError


@case()
def switched(connection):
    connection.autocommit(False)
    run(connection, LOAD.format("a"))
    connection.autocommit(True)
    run(connection, LOAD.format("b"))
    connection.autocommit(False)
    run(connection, LOAD.format("c"))


@case()
def moves(connection):
    connection.execute_string("USE SCHEMA raw; INSERT INTO moves.a SELECT id, amount FROM orders;")
    run(connection, "CREATE SCHEMA moved", "CREATE TABLE a AS SELECT k FROM moves.a")


@case()
def scratch(connection):
    run(connection, "CREATE TEMPORARY TABLE t AS SELECT id, amount * 2 AS twice FROM raw.orders")
    run(connection, "INSERT INTO a SELECT * FROM t", "CREATE TABLE cloned CLONE a")


@case()
def bound(connection):
    cursor = connection.cursor()
    cursor.executemany("INSERT INTO a VALUES (%s, length(%s))", [(1, "private-1"), (2, "private-2")])
    sql = "INSERT INTO IDENTIFIER(%(table)s) SELECT id, amount %% 7 FROM raw.orders WHERE note <> %(note)s"
    cursor.execute(sql, {"table": "b", "note": "private-3"})
    cursor.executemany("UPDATE a SET v = length(%s) WHERE k = %s", [("private-4", 1), ("private-5", 2)])
    with connect("bound", paramstyle="qmark") as second:
        second.cursor().executemany("INSERT INTO c VALUES (?, ?)", [(1, 2)] * 3)


@case()
def loads(connection):
    cursor = run(connection, "COPY INTO a FROM 's3://lake/orders/'")
    run(connection, "COPY INTO b FROM @raw.lake/orders/day", "COPY INTO c FROM @raw.lake/nothing/")
    return [cursor.rowcount, len(cursor.fetchall())]


@case()
def credentials(connection):
    keys = "CREDENTIALS = (AWS_KEY_ID = 'private-id' AWS_SECRET_KEY = 'private-key')"
    run(connection, f"CREATE TEMPORARY STAGE own URL = 's3://lake/orders/' {keys}", "COPY INTO a FROM @own")
    run(connection, f"COPY INTO b FROM 's3://lake/orders/' {keys}")


@case()
def internal(connection):
    Path("local.csv").write_text("1,2\n")
    run(
        connection,
        f"PUT file://{Path.cwd()}/local.csv @raw.inner_stage AUTO_COMPRESS = FALSE",
        "COPY INTO a FROM @raw.inner_stage",
    )


@case()
def frames(connection):
    return write_pandas(connection, pandas.DataFrame({"K": [1, 2], "V": [3, 4]}), "A")[2]


@case()
def later(connection):
    first = connection.cursor().execute_async(LOAD.format("a"))["queryId"]
    left_open.append(connect("later"))  # Closing it would ask after its statement.
    left_open[0].cursor().execute_async(LOAD.format("b"))
    connection.get_query_status(first)


with connect("earlier") as opened:
    run(opened, "CREATE TABLE a (k int, v int)")
    with lineage_emitters.track("earlier"):
        run(opened, LOAD.format("a"))

print(json.dumps(seen))
