"""Loops and bad input cost bounded work and memory, and leave the task's result alone."""

import gc
import json
import tracemalloc

import pytest

from lineage_emitters.capture import recording
from lineage_emitters.capture.postgres import transaction
from lineage_emitters.sql.session import Session
from support import events as ev
from support.postgres import edges_to, gaps, read, written


@pytest.fixture
def analysed(monkeypatch):
    texts, analyse = [], Session.analyse_piece

    def counting(self, piece, **options):
        texts.append(piece.sql)
        return analyse(self, piece, **options)

    monkeypatch.setattr(Session, "analyse_piece", counting)
    return texts


@pytest.mark.parametrize("autocommit", [False, True])
def test_a_loop_is_analysed_once_and_memory_stays_flat(shop, analysed, autocommit):
    def loop(numbers):
        for number in numbers:
            cursor.execute("INSERT INTO target VALUES (%s)", [number])
            cursor.execute(f"INSERT INTO other VALUES ({-number}, {'NULL' if number % 2 else number})")
            cursor.execute(f"UPDATE people SET \"City\" = 'c{number}' WHERE person = 1")
            cursor.execute("CALL p()")

    shop.run("CREATE PROCEDURE p() LANGUAGE plpgsql AS 'DECLARE n int := 1; BEGIN PERFORM n; END'")
    active = recording.Recording()
    with recording.into(active), shop.connect(autocommit=autocommit) as connection:
        cursor = connection.cursor()
        loop(range(100))
        tracemalloc.start()
        loop(range(100, 300))
        gc.collect()  # It empties the interpreter's own stocks of tuples.
        kept = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/lineage_emitters/*")])
        tracemalloc.stop()

    assert [each.rows for each in active.lineage().writes] == [300, 300, 300]
    assert len(analysed) == 6
    assert sum(each.size for each in kept.traces) < 10_000


def test_a_connection_for_each_statement_shares_the_analysis(shop2, tracked, analysed):
    with tracked() as end:
        for number in range(5):
            with shop2.connect() as connection:
                connection.cursor().execute("INSERT INTO target VALUES (%s)", [number])
            connection.close()

    assert (written(end), len(analysed)) == ({"public.target": 5}, 1)


def test_literals_that_matter_are_not_taken_for_others(shop2, tracked):
    shop2.run("CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'DELETE FROM orders RETURNING 1'")
    with tracked() as end:
        cursor = shop2.cursor()
        for day in ("2024-01-01", "2024-01-02"):
            cursor.execute(f"UPDATE orders SET amount = 0 WHERE day = '{day}'")
        for number in (1, 2):
            cursor.execute(f'CREATE TABLE "t {number}" (a int)')
            cursor.execute(f'INSERT INTO "t {number}" VALUES (1)')
    with tracked() as called:
        cursor.execute("INSERT INTO other VALUES (1)")
        cursor.execute("INSERT INTO other VALUES (f())")

    assert written(end) == {"public.orders": 3, "public.t 1": 1, "public.t 2": 1}
    assert all(day in json.dumps(end["outputs"][0]) for day in ("2024-01-01", "2024-01-02"))
    assert written(called) == {"public.other": 2, "public.orders": None}


def test_past_the_limit_of_different_statements_there_is_a_gap_and_no_count(
    shop, tracked, monkeypatch, analysed, problems
):
    monkeypatch.setattr(recording, "MAX_STATEMENTS", 5)
    with tracked() as end, shop.connect() as connection:
        for number in range(50):
            connection.cursor().execute(f"INSERT INTO target SELECT id AS n{number} FROM orders")

    assert (shop.count("target"), written(end), len(analysed)) == (150, {"public.target": None}, 5)
    assert ev.gap_kinds(end) == {"limit"}
    assert problems.pop("not understood")


def test_savepoints_past_the_limit_are_merged(shop2, tracked, monkeypatch):
    monkeypatch.setattr(transaction, "MAX_SAVEPOINTS", 4)
    ends = []
    for back_to in (8, 1):
        with tracked() as end, shop2.connect() as connection:
            for number in range(10):
                connection.cursor().execute(f"SAVEPOINT s{number}; INSERT INTO target VALUES (1)")
            connection.cursor().execute(f"ROLLBACK TO s{back_to}")
        ends.append(end)

    assert (written(ends[0]), gaps(ends[0])) == ({"public.target": 8}, [])
    assert (written(ends[1]), ev.gap_kinds(ends[1])) == ({}, {"unknown_outcome"})


def test_sql_that_we_cannot_parse_and_a_huge_value_leave_the_result_alone(shop, tracked, problems):
    deep = f"SELECT {'(' * 300}id{')' * 300} FROM orders WHERE id = 2"
    with tracked() as end:
        cursor = shop.cursor()
        cursor.execute("INSERT INTO target VALUES (1, %s)", ["x" * 5_000_000])
        cursor.execute(f"INSERT INTO other VALUES (1, '{'y' * 2_000_000}')")
        cursor.execute(deep)
        assert cursor.fetchall() == [(2,)]

    assert (read(end), written(end)) == ({"public.orders"}, {"public.target": 1, "public.other": 1})
    assert "limit" in ev.gap_kinds(end) and "xxx" not in json.dumps(end)
    assert problems.pop("not understood")


@pytest.mark.parametrize("autocommit", [False, True])
@pytest.mark.parametrize("inlined", [False, True])
def test_whatever_breaks_into_a_long_loop_is_followed(
    shop, tracked, monkeypatch, problems, autocommit, inlined
):
    monkeypatch.setattr("lineage_emitters.capture.postgres.connection.MIN_ROUNDS", 2)
    monkeypatch.setattr("lineage_emitters.capture.postgres.planner.MAX_VARIANTS", 1)

    def insert(*numbers):
        for number in numbers:
            if inlined:
                cursor.execute(f"INSERT INTO target VALUES (9 / {number}, 'x')")
            else:
                cursor.execute("INSERT INTO target VALUES (9 / %s)", [number])

    with tracked() as end:
        connection = shop.connect(autocommit=autocommit)
        cursor = connection.cursor()
        for interruption in (connection.commit, connection.rollback, connection.commit):
            insert(*range(1, 10))
            interruption()
        with pytest.raises(shop.driver.DataError):
            insert(*range(9, -1, -1))
        connection.commit()
        insert(*range(1, 10))
        connection.commit()
        connection.autocommit = False
        insert(*range(1, 10))
        connection.rollback()
        connection.autocommit = True
        insert(*range(1, 10))
        cursor.execute("SET search_path = mart")
        insert(*range(1, 10))
        with recording.into(None):
            insert(1)

    assert written(end) == {"public.target": shop.count("target"), "mart.target": 9}
    assert len(gaps(end)) == bool(problems.pop("not understood", 0)) == inlined


@pytest.mark.parametrize("autocommit", [False, True])
def test_statements_that_take_turns_in_a_long_loop_keep_their_order(shop, tracked, monkeypatch, autocommit):
    monkeypatch.setattr("lineage_emitters.capture.postgres.connection.MIN_ROUNDS", 2)
    with tracked() as end:
        connection = shop.connect(autocommit=autocommit)
        cursor = connection.cursor()
        for _ in range(10):
            cursor.execute("SELECT count(*) FROM people")
        cursor.execute("CREATE TEMP TABLE staged (a int)")
        for number in range(30):
            if number == 25:
                cursor.execute("TRUNCATE other")
            cursor.execute("INSERT INTO target SELECT max(a) FROM staged")
            cursor.execute("INSERT INTO staged SELECT id FROM orders WHERE id = %s", [number])
            cursor.execute("INSERT INTO other VALUES (1), (2)")
        connection.commit()

    assert written(end) == {"public.target": 30, "public.other": shop.count("other")}
    assert read(end) == {"public.orders", "public.people"}
    assert edges_to(end, "target")["a"] == {"orders.id AGGREGATION"}


def test_a_loop_that_commits_each_row_counts_only_those_that_lasted(shop, tracked):
    with tracked() as end:
        connection = shop.connect()
        for number in range(12):
            connection.cursor().execute("INSERT INTO target VALUES (%s)", [number])
            if number == 6:
                with pytest.raises(shop.driver.DataError):
                    connection.cursor().execute("SELECT 1 / 0")
            connection.rollback() if number == 9 else connection.commit()

    assert written(end) == {"public.target": shop.count("target")} == {"public.target": 10}
