"""Capture on a real DuckDB: what it records, and that the driver behaves as it does without us."""

import gc
import os
import pickle
import subprocess
import sys
import threading

import duckdb
import pandas
import pytest

from lineage_emitters.capture import recording
from lineage_emitters.model import DatasetId
from lineage_emitters.sql.session import Session
from support.lineage import recorded

IS_2 = not duckdb.__version__.startswith("1.")
COPIED = ["reads orders", "writes target rows=3", "a <- orders.id"]
COPY = "INSERT INTO target (a) SELECT id FROM orders"


def outcome_of(method, script, parameters):
    with duckdb.connect() as connection:
        connection.execute("CREATE TABLE t (x INTEGER)")
        try:
            keywords = {"params" if method == "sql" else "parameters": parameters} if parameters else {}
            result = getattr(connection, method)(script, **keywords)
            seen = (
                None
                if result is None
                else (
                    repr(result.description),
                    result.fetchall(),
                    connection.rowcount if method != "sql" else None,
                )
            )
        except (duckdb.Error, TypeError) as error:
            seen = repr(error)
        try:
            return seen, connection.execute("SELECT * FROM t").fetchall()
        except duckdb.Error as error:
            return seen, repr(error)


@pytest.mark.parametrize("method", ["execute", "sql"])
@pytest.mark.parametrize(
    ("script", "parameters"),
    [
        ("INSERT INTO t VALUES (1), (2)", None),
        ('INSERT INTO t VALUES (1) RETURNING x AS "Count"', None),
        ("CREATE TABLE IF NOT EXISTS t AS SELECT 1", None),
        ("INSERT INTO t VALUES (1); SELECT * FROM t", None),
        ("INSERT INTO t VALUES (1); INSERT INTO t VALUES (?)", [2]),
        ("INSERT INTO t VALUES (?); SELECT 1", [2]),
        ("INSERT INTO t VALUES (1);\nSELECT nope; INSERT INTO t VALUES (2)", None),
        ("INSERT INTO t VALUES (1);\nINSERT INTO t VALUES ('x')", None),
        ("INSERT INTO t VALUES (1); SELEC 1", None),
        ("SELECT error('late') FROM range(3000000) WHERE range > 2900000; INSERT INTO t VALUES (1)", None),
        ("BEGIN; INSERT INTO t VALUES (1); INSERT INTO t VALUES ('x'); COMMIT", None),
        ("INSERT INTO t VALUES (1); PIVOT t ON x", None),
        ("PRAGMA threads = 1; INSERT INTO t VALUES (1); -- the end", None),
        ("-- nothing", None),
        (7, None),
    ],
)
def test_the_driver_answers_as_it_does_without_us(shop, method, script, parameters):
    without_us = outcome_of(method, script, parameters)
    with recorded():
        assert outcome_of(method, script, parameters) == without_us


def test_a_dataframe_in_the_callers_variables_is_still_found_and_is_a_gap(shop):
    frame = pandas.DataFrame({"x": [1, 2]})  # noqa: F841
    with recorded() as lines:
        shop.execute("CREATE TABLE frame AS SELECT * FROM frame; SELECT 1")
    assert lines == ["writes frame CREATE rows=2", "x <- ?", "gap unknown_dataset"]


def test_a_dataframe_is_still_found_while_nothing_records(shop):
    frame = pandas.DataFrame({"x": [1]})  # noqa: F841
    assert shop.execute("FROM frame").fetchall() == duckdb.sql("FROM frame").fetchall() == [(1,)]


def test_a_registered_dataframe_is_not_mistaken_for_the_table_that_it_hides(shop):
    with recorded() as lines:
        shop.register("orders", pandas.DataFrame({"id": [1]}))
        shop.execute(COPY)
    assert lines == ["writes target rows=1", "a <- ?", "gap unknown_dataset"]


def test_a_connection_that_is_dropped_frees_its_file(shop):
    with recorded():
        connection = duckdb.connect("other.duckdb")
        gc.disable()
        try:
            connection.execute("CREATE TABLE t AS SELECT 1")
            del connection
            opened = subprocess.run([sys.executable, "-c", "import duckdb; duckdb.connect('other.duckdb')"])
        finally:
            gc.enable()
    assert opened.returncode == 0


def test_a_result_that_is_being_read_is_left_alone(shop):
    with recorded():
        rows = shop.execute("SELECT id FROM orders ORDER BY id")
        first = rows.fetchone()
        shop.cursor().execute(COPY)
        assert [first, *rows.fetchall()] == [(1,), (2,), (3,)]


def test_a_script_that_fails_keeps_what_it_had_committed(shop):
    with recorded() as lines, pytest.raises(duckdb.ConversionException):
        shop.execute(f"{COPY}; INSERT INTO target VALUES ('x', 1); DROP TABLE people")
    assert lines == COPIED


def test_a_script_that_fails_we_know_not_where_is_a_gap(shop):
    with recorded() as lines, pytest.raises(duckdb.ParserException):
        shop.execute(f"{COPY}; SELEC 1")
    assert lines == ["gap unknown_outcome"]


@pytest.mark.parametrize("bad", ["INSERT INTO target VALUES ('x', 1)", "SELECT * FROM missing"])
def test_a_commit_after_an_error_counts_only_if_it_really_committed(shop, bad):
    with recorded() as lines:
        shop.begin()
        shop.execute(COPY)
        with pytest.raises(duckdb.Error):
            shop.execute(bad)
        shop.commit()
    assert lines == (COPIED if shop.execute("FROM target").fetchall() else [])


def test_a_cursor_has_a_transaction_of_its_own(shop):
    with recorded() as lines:
        shop.begin()
        shop.execute("DELETE FROM people")
        shop.cursor().execute(COPY)
        shop.rollback()
    assert lines == COPIED


def test_threads_and_module_level_functions_are_seen(shop):
    with recorded() as lines:
        thread = threading.Thread(target=lambda: duckdb.execute(COPY, connection=shop))
        thread.start()
        thread.join()
        duckdb.sql("CREATE OR REPLACE TEMP TABLE held AS SELECT 1 AS one")
        duckdb.sql("COPY held TO 'held.parquet'")
    assert lines == [*COPIED, "writes held OVERWRITE rows=1", "one <- nothing"]


def test_a_table_is_named_after_its_file_whatever_the_alias_and_the_search_path(shop, tmp_path):
    active = recording.Recording()
    (tmp_path / "link").symlink_to(tmp_path)
    with recording.into(active):
        shop.execute("ATTACH 'link/Lake.duckdb' AS other; CREATE SCHEMA other.raw")
        shop.execute('CREATE TABLE other.a AS SELECT 1; USE other.raw; CREATE TABLE "B" AS FROM shop.orders')
    lineage = active.lineage()
    lake = f"duckdb://{tmp_path}/Lake.duckdb"
    assert [write.dataset for write in lineage.writes] == [
        DatasetId(lake, "Lake.main.a"),
        DatasetId(lake, "Lake.raw.b"),
    ]
    assert [read.dataset.name for read in lineage.reads] == ["shop.main.orders"]


def test_bound_values_name_files_and_are_otherwise_left_out(shop):
    active = recording.Recording()
    with recording.into(active):
        shop.execute("COPY (SELECT id FROM orders WHERE note <> ?) TO 'a.parquet'", ["private"])
        shop.execute("CREATE TABLE t AS SELECT ? AS p, id FROM read_parquet(?)", ["private", "a.parquet"])
    lineage = active.lineage()
    assert lineage.writes[1].edges[0].source == lineage.writes[0].dataset
    assert "private" not in repr(lineage)


def test_a_loop_sums_its_rows(shop):
    with recorded() as lines:
        for number in range(50):
            shop.execute("INSERT INTO target (a) VALUES (?)", [number])
            shop.execute(f"INSERT INTO target (a) VALUES ({number})")
    assert lines == ["writes target rows=100", "a <- ?"]


def test_past_the_limit_there_is_a_gap_and_no_short_count(shop, monkeypatch):
    monkeypatch.setattr(recording, "MAX_STATEMENTS", 2)
    with recorded() as lines:
        for number in range(4):
            shop.execute(f"INSERT INTO target (a) SELECT {number}")
    assert lines == ["writes target", "a <- nothing", "gap limit"]


def test_executemany_and_append(shop):
    with recorded() as lines:
        shop.executemany("INSERT INTO target (a) VALUES (?)", [[1], [2], [3]])
        shop.append("people", pandas.DataFrame({"person": [3], "city": ["Bern"]}))
    assert lines == [
        "writes target" + " rows=3" * IS_2,
        "a <- ?",
        "writes people rows=1",
        "person <- ?",
        "City <- ?",
    ]


def test_a_relation_that_is_written_is_traced_or_is_a_gap(shop):
    with recorded() as lines:
        shop.sql("SELECT id, amount FROM orders").filter("amount > 10").project("id").write_parquet(
            "big.parquet"
        )
    traced = ["writes big OVERWRITE rows=2", "id <- orders.id", "* <- orders.amount FILTER"]
    assert lines == ["reads orders", *(traced if IS_2 else ["gap unsupported"])]


def test_a_relation_on_a_dataframe_invents_no_table_and_one_that_writes_by_sql_is_a_gap(shop):
    with recorded() as lines:
        shop.from_df(pandas.DataFrame({"x": [1]})).create("t")
        shop.table("orders").query("v", "SELECT id FROM v").fetchall()
    assert lines == (
        ["writes t CREATE rows=1", "x <- ?", "gap unknown_dataset"] if IS_2 else ["gap unsupported"]
    )
    with recorded() as lines:
        shop.table("orders").query("v", "INSERT INTO target (a) SELECT id FROM v")
    assert lines == ["gap unsupported"]


def test_a_bound_value_is_not_a_constant(shop):
    with recorded() as lines:
        shop.execute("INSERT INTO target SELECT ?, id * ? FROM orders", [1, 2])
    assert lines == ["reads orders", "writes target rows=3", "a <- ?", "b <- orders.id TRANSFORMATION"]


def test_module_level_functions_can_still_be_pickled(shop):
    assert pickle.loads(pickle.dumps(duckdb.sql)) is duckdb.sql


def test_a_file_that_is_found_through_the_search_path_is_a_gap(shop, tmp_path):
    (tmp_path / "in").mkdir()
    shop.execute("COPY people TO 'in/a.parquet'; SET file_search_path = 'in'")
    with recorded() as lines:
        shop.execute("FROM 'a.parquet'")
    assert lines == ["gap unknown_dataset"]


def test_a_fork_is_a_gap(shop):
    with recorded() as lines:
        shop.execute(COPY)
        subprocess.run(["true"], preexec_fn=lambda: None)
    assert lines == [*COPIED, "gap unobserved"]


def test_a_pipe_is_not_drained_to_learn_its_columns(shop, tmp_path):
    os.mkfifo("pipe.csv")
    threading.Thread(target=lambda: (tmp_path / "pipe.csv").write_text("x\n1\n2\n"), daemon=True).start()
    with recorded():
        assert shop.execute("SELECT sum(x) FROM read_csv('pipe.csv')").fetchall() == [(3,)]


def test_an_inner_run_owns_its_writes(shop):
    with recorded() as lines, recording.into(None):
        shop.execute(COPY)
    assert lines == []


def test_a_bug_of_ours_is_a_gap_and_the_statement_still_runs(shop, monkeypatch, problems):
    monkeypatch.setattr(Session, "analyse", lambda *arguments: 1 / 0)
    with recorded() as lines:
        assert shop.execute(COPY).fetchall() == [(3,)]
    assert lines == ["gap internal_error"]
    assert problems.pop("trace a DuckDB statement") == 1


@pytest.mark.parametrize("method", ["execute", "sql"])
def test_a_connection_keeps_the_path_that_it_was_given_outside_the_run(shop, method):
    shop.execute('CREATE SCHEMA "A mart"; CREATE TABLE "A mart".target (x INTEGER)')
    for schema in ("a mart", "main"):
        shop.execute(f'USE "{schema}"')
        with recording.into(active := recording.Recording()):
            getattr(shop, method)("INSERT INTO target SELECT * FROM target")
        assert [each.dataset.name for each in active.lineage().writes] == [f"shop.{schema}.target"]


def test_a_temporary_table_from_outside_the_run_is_not_taken_for_the_table_that_it_hides(shop):
    shop.execute("CREATE TEMP TABLE orders AS SELECT 7 AS id")
    with recorded() as lines:
        shop.execute("INSERT INTO orders VALUES (8)")
        shop.execute(COPY)
    assert lines[:2] == ["writes target rows=2", "a <- ?"]

    shop.execute("DROP TABLE orders")
    shop.register("target", pandas.DataFrame({"a": [1]}))
    with recorded() as lines:
        shop.execute("SELECT 1").fetchall()
        shop.unregister("target")
        shop.execute(COPY)
    assert lines == COPIED


@pytest.mark.parametrize(("end", "expected"), [("rollback", []), ("commit", [*COPIED, "gap unobserved"])])
def test_a_transaction_from_before_the_run_is_followed_to_its_end(shop, end, expected):
    shop.begin()
    with recorded() as lines:
        shop.execute(COPY)
        getattr(shop, end)()
    assert lines == expected


def test_a_connection_that_is_closed_without_a_commit_wrote_nothing(shop):
    with recorded() as lines, duckdb.connect("shop.duckdb") as connection:
        connection.begin()
        connection.execute(COPY)
    assert lines == []


@pytest.mark.parametrize(
    "call",
    [
        lambda connection: connection.sql("FROM orders").columns,
        lambda connection: connection.sql(COPY),
        lambda connection: connection.execute(COPY).fetchall(),
        lambda connection: connection.commit() and None,
        lambda connection: connection.cursor() and None,
    ],
)
def test_asking_a_connection_what_it_was_left_with_changes_nothing(shop, call):
    def outcome(block):
        connection, seen = shop.cursor(), []
        connection.begin()
        connection.execute("FROM range(100000)").fetchone()
        with block, connection:
            for step in (call, lambda _: len(connection.fetchall()), lambda _: connection.commit() and None):
                try:
                    seen.append(step(connection))
                except duckdb.Error as error:
                    seen.append(type(error))
        return seen

    assert outcome(recorded()) == outcome(recording.into(None))


def test_a_fork_is_a_gap_also_if_only_the_child_uses_the_driver(shop):
    with recorded() as lines:
        subprocess.run(["true"], preexec_fn=lambda: None)
    assert lines == ["gap unobserved"]


def test_a_table_has_no_count_if_a_write_that_could_not_be_placed_has_its_name(shop):
    with recorded() as lines:
        shop.execute("SET search_path = ?", ["main"])
        shop.execute("INSERT INTO target VALUES (1, 1)")
        shop.execute("INSERT INTO shop.main.target VALUES (1, 1)")
    assert lines[0] == "writes target"
