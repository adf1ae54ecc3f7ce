"""The ways in which programs use the two drivers, which behave as they do without us."""

import asyncio
import io
import json
import threading
from contextlib import suppress
from pathlib import Path

import pandas
import psycopg
import psycopg2
import psycopg2.extras
import psycopg2.sql
import psycopg_pool
import pytest
import sqlalchemy

from lineage_emitters.capture import drivers, recording
from support import events as ev
from support.postgres import edges_to, gaps, read, written

COPY = "INSERT INTO target (a) SELECT id FROM orders"
SECRET = "hunter2-0xC0FFEE"
ROWS = [(number, SECRET) for number in range(250)]
INSERT = "INSERT INTO target VALUES (%s, %s)"

# It prints all that a program can see, and is run with and without us.
OBSERVER = """
import contextlib, importlib, inspect, json, sys
import lineage_emitters
driver, options = importlib.import_module(sys.argv[1]), json.loads(sys.argv[2])
early = driver.connect(**options)
with lineage_emitters.track("job") if sys.argv[3] == "watched" else contextlib.nullcontext():
    for connection in (early, driver.connect(**options)):
        cursor = connection.cursor()
        print(type(connection), type(cursor))
        for arguments in [
            ("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE",), ("SELECT id %% %s FROM orders", [2]),
            ("INSERT INTO target VALUES (1); SELECT 5 % 2",), ("INSERT INTO target VALUES (%s)", [object]),
            ("",), (None,), (5,), (), ("SELECT %s", [1, 2]), (b"SELECT 'x'",), ("SELECT x",), ("SELECT 1",),
        ]:
            try:
                cursor.execute(*arguments)
                print(cursor.rowcount, cursor.statusmessage, cursor.description and cursor.fetchall())
            except Exception as error:
                print(type(error), error)
            print(connection.info.transaction_status)
        connection.commit()
        connection.close()
        for method in (connection.commit, connection.rollback, lambda: cursor.execute("SELECT 1")):
            try:
                method()
            except Exception as error:
                print(type(error), error)
"""


def test_the_driver_gives_the_same_results_and_errors(shop, machine, backend):
    bare, watched = (
        machine.python("-c", OBSERVER, shop.driver.__name__, json.dumps(shop.options), how)
        for how in ("bare", "watched")
    )

    assert bare.returncode == 0, bare.stderr
    assert (watched.stdout, watched.stderr) == (bare.stdout, "")


@pytest.mark.parametrize("autocommit", [False, True])
def test_executemany_counts_every_row_and_reports_no_value(shop, tracked, tmp_path, autocommit):
    with tracked() as end, shop.connect(autocommit=autocommit, password=SECRET) as connection:
        connection.cursor().executemany(INSERT, iter(ROWS))
        connection.cursor().execute(
            "UPDATE target SET b = %(b)s WHERE a %% 50 = %(a)s", {"a": 0, "b": SECRET}
        )

    assert (written(end), gaps(end)) == ({"public.target": 255}, [])
    assert not any(SECRET.encode() in each.read_bytes() for each in tmp_path.rglob("*") if each.is_file())


def test_executemany_that_fails_part_of_the_way_gives_no_wrong_count(shop, tracked):
    with tracked() as end:
        cursor = shop.cursor()
        cursor.execute(COPY)
        with pytest.raises(shop.driver.DataError):
            cursor.executemany("INSERT INTO target VALUES (1 / %s)", [[1], [0]])

    assert written(end) == {"public.target": None if gaps(end) else shop.count("target")}
    assert bool(gaps(end)) == (shop.driver is psycopg2)


def test_values_that_were_written_into_the_text_are_not_reported(shop2, tracked):
    with tracked() as end, shop2.connect(cursor_factory=psycopg2.extras.RealDictCursor) as connection:
        cursor = connection.cursor()
        psycopg2.extras.execute_values(cursor, "INSERT INTO target VALUES %s", ROWS)
        psycopg2.extras.execute_batch(cursor, "INSERT INTO other VALUES (%s, %s)", ROWS)
        psycopg2.extras.execute_batch(cursor, "DELETE FROM orders WHERE day = %s", [["1999-12-31"]])
        update = "UPDATE mart.target SET y = v.y FROM (VALUES %s) v (x, y) WHERE v.x = target.x"
        psycopg2.extras.execute_values(cursor, update, ROWS)
        cursor.execute("SELECT 'written by the user' FROM people")
        cursor.execute(cursor.mogrify('DELETE FROM people WHERE "City" = %s', [SECRET]).decode())

    assert written(end) == {
        "public.target": 250,
        "public.other": 250,
        "mart.target": 0,
        "public.orders": None,
        "public.people": None,
    }
    assert SECRET not in json.dumps(end) and "1999" not in json.dumps(end["outputs"]) + str(end["job"])
    assert end["job"]["facets"]["sql"]["query"].count("UPDATE mart.target") == 1
    assert "written by the user" in end["job"]["facets"]["sql"]["query"]
    assert not gaps(end)


def test_composed_and_bytes_queries(shop, tracked):
    sql = shop.driver.sql
    with tracked() as end:
        cursor = shop.cursor()
        template = sql.SQL("INSERT INTO {} SELECT id, {} FROM orders WHERE id > {}")
        cursor.execute(
            template.format(sql.Identifier("mart", "target"), sql.Literal(SECRET), sql.Placeholder()), [1]
        )
        cursor.execute(COPY.encode())

    assert (written(end), gaps(end)) == ({"mart.target": 2, "public.target": 3}, [])
    assert SECRET not in json.dumps(end)


def test_psycopg2s_factories_named_cursors_callproc_and_copy(shop2, tracked):
    class Own(psycopg2.extras.DictConnection):
        pass

    shop2.run(f"CREATE FUNCTION fill(n int) RETURNS void LANGUAGE sql AS '{COPY}'")
    with tracked() as end, shop2.connect(connection_factory=Own) as connection:
        psycopg2.extras.register_uuid(conn_or_curs=connection)
        named = connection.cursor("big")
        named.execute("SELECT * FROM people WHERE person IN %s", [(1, 2)])
        assert [row["City"] for row in named] == ["Oslo", "Rome"]
        cursor = connection.cursor()
        cursor.callproc("fill", {"n": 1})
        cursor.copy_from(io.StringIO("1\n2\n"), "other", columns=["a"])
        cursor.copy_expert("COPY mart.target FROM STDIN WITH CSV", io.StringIO("1,a\n"))
        cursor.copy_to(io.StringIO(), "other")

    assert type(connection) is Own
    assert written(end) == {"public.target": None, "public.other": 2, "mart.target": 1}
    assert read(end) == {"public.people", "public.orders", "public.other"}
    assert ev.gap_kinds(end) == {"unknown_dataset", "untraced_column"}


def test_psycopgs_blocks_streams_server_cursors_and_copy(shop3, tracked):
    with tracked() as end:
        connection = shop3.connect(autocommit=True)
        with connection.transaction():
            connection.execute(COPY)
            with connection.transaction():
                connection.execute(COPY)
                raise psycopg.Rollback
            with connection.cursor("big") as named:
                assert len(named.execute("SELECT * FROM people").fetchall()) == 2
        with connection.cursor().copy("COPY other FROM STDIN") as copy:
            copy.write_row((1, "a"))
        with suppress(KeyError), connection.cursor().copy("COPY other FROM STDIN") as copy:
            copy.write_row((1, "a"))
            raise KeyError
        with connection.cursor().copy("COPY (SELECT a FROM other) TO STDOUT") as copy:
            assert list(copy.rows()) == [("1",)]
        for _ in connection.cursor().stream("SELECT * FROM target, generate_series(1, 100000)"):
            break
        assert list(connection.cursor().stream("INSERT INTO mart.target VALUES (1) RETURNING x")) == [(1,)]
        psycopg.ClientCursor(connection).execute("UPDATE other SET b = %s", [SECRET])

    assert written(end) == {"public.target": 3, "public.other": 2, "mart.target": None}
    assert read(end) == {"public.orders", "public.people", "public.other", "public.target"}
    assert ev.gap_kinds(end) == {"unknown_dataset", "untraced_column"}
    assert SECRET not in json.dumps(end)


@pytest.mark.parametrize("autocommit", [False, True])
def test_a_pipeline_is_followed_result_by_result(shop3, tracked, autocommit):
    with tracked() as end:
        connection = shop3.connect(autocommit=autocommit)
        with connection.pipeline() as pipeline:
            connection.execute("CREATE TABLE made (a int)")
            for number in range(10):
                connection.execute("INSERT INTO made VALUES (%s)", [number])
            connection.commit() if not autocommit else pipeline.sync()
            with suppress(psycopg.DataError):
                connection.execute(COPY)
                connection.execute("SELECT 1 / 0")
                pipeline.sync()
            connection.rollback()
            with connection.transaction():
                connection.execute("INSERT INTO other SELECT a FROM made")
                with suppress(psycopg.DataError), connection.transaction():
                    connection.execute(COPY)
                    connection.execute("SELECT 1 / 0")
        connection.commit()

    assert shop3.count("target") == 0
    assert (written(end), gaps(end)) == ({"public.made": 10, "public.other": 10}, [])


def test_asynchronous_connections_and_pools(shop3, tracked):
    async def work():
        async with await psycopg.AsyncConnection.connect(**shop3.options) as connection:
            await asyncio.gather(*(connection.execute(COPY) for _ in range(3)))
            async with connection.transaction(force_rollback=True):
                await connection.execute(COPY)
            async with connection.cursor().copy("COPY other FROM STDIN") as copy:
                await copy.write_row((1, "a"))
        pool = psycopg_pool.AsyncConnectionPool(kwargs=shop3.options, min_size=1, open=False)
        async with pool, pool.connection() as connection:
            await connection.cursor().executemany("INSERT INTO mart.target VALUES (%s, %s)", ROWS)

    with tracked() as end:
        asyncio.run(work())

    assert written(end) == {"public.target": 9, "public.other": 1, "mart.target": 250}


def test_sqlalchemy_and_pandas_without_their_probes(shop, tracked):
    if shop.driver is psycopg and sqlalchemy.__version__.startswith("1."):
        pytest.skip("SQLAlchemy 1.4 has no dialect for psycopg 3")
    url = f"postgresql+{shop.driver.__name__}://postgres@127.0.0.1:{shop.options['port']}/postgres"
    engine = sqlalchemy.create_engine(url, pool_pre_ping=True)
    with tracked() as end:
        with engine.begin() as connection:
            frame = pandas.read_sql("SELECT id, person FROM orders", connection)
            pandas.read_sql_table("people", connection)
            frame.to_sql("other", connection, if_exists="replace", index=False)
            pandas.DataFrame(ROWS * 10, columns=["a", "b"]).to_sql(
                "target", connection, if_exists="append", index=False
            )
            with suppress(KeyError), connection.begin_nested():
                connection.execute(sqlalchemy.text(COPY))
                raise KeyError
        engine.dispose()

    assert (written(end), gaps(end)) == ({"public.other": 3, "public.target": 2500}, [])
    assert read(end) == {"public.orders", "public.people"}
    assert "pg_" not in end["job"]["facets"]["sql"]["query"] and SECRET not in json.dumps(end)


def test_threads_can_share_a_connection(shop, tracked):
    with tracked() as end, shop.connect() as connection:
        threads = [
            threading.Thread(target=lambda: [connection.cursor().execute(INSERT, row) for row in ROWS])
            for _ in range(3)
        ]
        for method in (threading.Thread.start, threading.Thread.join):
            list(map(method, threads))

    assert (written(end), gaps(end)) == ({"public.target": 750}, [])


def test_ignored_connections_and_silenced_blocks_are_not_recorded(shop, tracked):
    with tracked() as end:
        ignored, cursor = shop.cursor(), shop.cursor()
        drivers.ignore_connection(ignored.connection)
        drivers.ignore_connection(object())
        ignored.execute(COPY)
        with recording.into(None):
            cursor.execute(f"{COPY}; SET search_path = mart")
        cursor.execute("INSERT INTO target SELECT person FROM public.people")

    assert (written(end), gaps(end)) == ({"mart.target": 2}, [])
    assert edges_to(end, "target") == {"x": {"people.person IDENTITY"}}


def test_one_run_can_mix_postgres_and_duckdb(shop2, tracked):
    duckdb = pytest.importorskip("duckdb")
    with tracked() as end, duckdb.connect("shop.duckdb") as connection:
        connection.execute("CREATE TABLE copied AS SELECT 1 AS id")
        shop2.cursor().execute(COPY)

    assert written(end) == {"main.copied": 1, "public.target": 3}


def test_a_server_cursor_can_be_used_again_after_a_commit(shop3, tracked):
    with tracked() as end, shop3.connect() as connection, connection.cursor("big") as named:
        named.execute("SELECT * FROM people")
        connection.commit()
        assert len(named.execute("SELECT * FROM orders").fetchall()) == 3

    assert (read(end), gaps(end)) == ({"public.people", "public.orders"}, [])


def test_our_connection_signs_in_as_the_users_did(shop, tracked):
    ((path,),) = shop.run("SHOW hba_file")
    Path(path).write_text(f"host all carol 127.0.0.1/32 scram-sha-256\n{Path(path).read_text()}")
    shop.run(f"DROP ROLE IF EXISTS carol; CREATE ROLE carol LOGIN SUPERUSER PASSWORD '{SECRET}'")
    shop.run("SELECT pg_reload_conf(), pg_sleep(0.05)")
    with tracked() as end:
        shop.cursor(user="carol", password=SECRET).execute(COPY)

    assert (written(end), gaps(end)) == ({"public.target": 3}, [])
    assert SECRET not in json.dumps(end)


def test_a_literal_that_the_user_writes_out_is_masked_and_one_that_the_driver_does_masks_no_more(
    shop, tracked
):
    sql, plain = shop.driver.sql, "INSERT INTO other SELECT id, 'plain' FROM orders"
    query = sql.SQL("INSERT INTO target SELECT id, {} FROM orders").format(sql.Literal(SECRET))
    with tracked() as end:
        cursor = shop.cursor()
        cursor.execute(query)
        cursor.execute(plain)
        cursor.execute(query.as_string(cursor))

    assert written(end) == {"public.target": 6, "public.other": 3}
    assert SECRET not in json.dumps(end) and plain in json.dumps(end)


@pytest.mark.parametrize("none", [(), {}])
def test_a_doubled_percent_sign_is_one_also_if_the_parameters_are_empty(shop, tracked, none):
    with tracked() as end:
        shop.cursor().execute('CREATE TABLE "5%%" AS SELECT id %% 2 AS odd FROM orders', none)

    assert (written(end), gaps(end)) == ({"public.5%": shop.count('"5%"')}, [])
