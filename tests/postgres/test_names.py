"""A name means what it meant to the server, and asking the catalog gets in nobody's way."""

import socket
import threading
import time
from contextlib import suppress

import pytest

from lineage_emitters.capture.postgres import side
from support import events as ev
from support.postgres import edges_to, gaps, read, written

COPY = "INSERT INTO target SELECT id FROM public.orders"
OURS = "pg_stat_activity WHERE application_name = 'lineage-emitters'"


@pytest.fixture
def ada(shop):
    shop.run("""CREATE ROLE ada LOGIN; GRANT USAGE ON SCHEMA mart TO ada;
        GRANT ALL ON ALL TABLES IN SCHEMA public, mart TO ada""")
    yield
    shop.close()
    shop.run("DROP OWNED BY ada CASCADE; DROP ROLE ada")


def as_counted(shop):
    tables = shop.run(
        "SELECT schemaname || '.target' FROM pg_tables WHERE tablename = 'target' AND schemaname !~ 'temp'"
    )
    return {name: rows for (name,) in tables if (rows := shop.count(name))}


@pytest.mark.parametrize(
    "steps",
    [
        [COPY, "SET search_path TO nowhere, mart, public", COPY, COPY, "RESET search_path", COPY],
        [f"SET SCHEMA 'mart'; {COPY}; SET search_path = DEFAULT; {COPY}"],
        ["BEGIN", "SET LOCAL search_path = mart", COPY, "COMMIT", COPY, COPY],
        ["BEGIN", "SET search_path = mart", "ROLLBACK", COPY],
        ["BEGIN; SAVEPOINT a; SET search_path = mart; ROLLBACK TO a", COPY, "COMMIT"],
        ["SELECT set_config('search_path', 'MART, public', false)", COPY, "DISCARD ALL", COPY, COPY],
        ["SELECT set_config('search_path', lower('MART'), false)", COPY],
        ["DO $$ BEGIN IF true THEN SET search_path = mart; END IF; END $$", COPY],
        ["DO $$ BEGIN EXECUTE format('SET search_path = %I', 'mart'); END $$", COPY],
        [f"CREATE SCHEMA postgres; CREATE TABLE target (n int); {COPY}", COPY],
        ["CREATE TEMP TABLE target (n int)", COPY, "DROP TABLE target", COPY],
        [f"CREATE TEMP TABLE target (n int) ON COMMIT DROP; {COPY}", COPY],
        [f"PREPARE p AS {COPY}", "EXECUTE p", "EXECUTE p"],
    ],
)
def test_bare_names_follow_the_session(shop3, tracked, problems, steps):
    with tracked() as end:
        cursor = shop3.cursor()
        for sql in steps:
            cursor.execute(sql)

    assert written(end) == as_counted(shop3) != {}
    assert len(gaps(end)) == bool(problems.pop("not understood", 0)) == ("EXECUTE format" in steps[0])


def test_the_path_of_options_roles_and_bound_values(shop, ada, tracked):
    shop.run(
        "CREATE SCHEMA ada AUTHORIZATION ada; CREATE TABLE ada.target (n int); GRANT ALL ON ada.target TO ada"
    )
    with tracked() as end:
        shop.cursor(options="-c search_path=mart").execute(COPY)
        shop.cursor(user="ada").execute(COPY)
        cursor = shop.cursor()
        cursor.execute("SET ROLE ada")
        cursor.execute(COPY)
        cursor.execute("SELECT set_config('search_path', %s, false)", ["public"])
        cursor.execute(COPY)
    shop.run("ALTER ROLE ada SET search_path = mart")
    with tracked() as later:
        shop.cursor(user="ada").execute(COPY)

    assert (written(end), gaps(end)) == ({"mart.target": 3, "ada.target": 6, "public.target": 3}, [])
    assert written(later) == {"mart.target": 3}


@pytest.mark.parametrize("commits", [True, False])
def test_a_connection_from_before_the_run_keeps_its_path_and_its_temporary_tables(shop, tracked, commits):
    connection = shop.connect()
    connection.cursor().execute("SET search_path = mart, public; CREATE TEMP TABLE other (a int)")
    if commits:
        connection.commit()
    with tracked() as end:
        connection.cursor().execute(COPY)
        connection.cursor().execute("INSERT INTO other VALUES (1)")
        connection.commit()

    assert written(end) == ({"mart.target": 3} if commits else {})
    assert ev.gap_kinds(end) == ({"unknown_dataset"} if commits else {"unknown_dataset", "unobserved"})


def test_tables_of_the_open_transaction_and_temporary_ones_are_traced(shop, tracked):
    with tracked() as end, shop.connect() as connection:
        cursor = connection.cursor()
        cursor.execute("CREATE TEMP TABLE held AS SELECT id, amount FROM orders")
        cursor.execute("ALTER TABLE target DROP b, ADD total numeric")
        cursor.execute("INSERT INTO target SELECT * FROM held")
        cursor.execute(
            "DROP SCHEMA mart CASCADE; CREATE SCHEMA mart; CREATE TABLE IF NOT EXISTS mart.target (n int)"
        )
        cursor.execute("INSERT INTO mart.target SELECT a FROM target")

    assert written(end) == {"public.target": 3, "mart.target": 3}
    assert ev.schema(end["outputs"][0]) == {"a": "integer", "total": "numeric"}
    assert edges_to(end, "public.target") == {
        "a": {"orders.id IDENTITY"},
        "total": {"orders.amount IDENTITY"},
    }
    assert edges_to(end, "mart.target") == {"n": {"target.a IDENTITY"}}


def test_our_connection_is_in_nobodys_way_and_ends_with_the_run(shop, tracked):
    shop.run("CREATE DATABASE spare TEMPLATE template0")
    with tracked() as end:
        admin, first = shop.cursor(), shop.cursor(dbname="spare")
        first.execute("CREATE TABLE t (a int)")
        assert shop.count(OURS) == 1
        first.connection.close()
        assert shop.count(OURS) == 0
        admin.execute("DROP DATABASE spare")
        admin.execute(COPY)
        shop.run(f"SELECT pg_terminate_backend(pid, 1000) FROM {OURS}")
        admin.execute("INSERT INTO other SELECT person FROM people")

    assert shop.count(OURS) == 0
    assert (written(end), gaps(end)) == ({"public.t": None, "public.target": 3, "public.other": 2}, [])


def test_the_last_free_slot_is_the_users(shop, ada, tracked):
    shop.run("ALTER ROLE ada CONNECTION LIMIT 2")
    with tracked() as end:
        shop.cursor(user="ada").execute(COPY)
        shop.cursor(user="ada").execute("INSERT INTO mart.target (x) SELECT person FROM public.people")

    assert written(end) == {"public.target": 3, "mart.target": 2}
    assert edges_to(end, "mart.target") == {"x": {"people.person IDENTITY"}}
    assert (
        "unknown_schema: the catalog of postgres was not read: a second connection to it was refused"
        in gaps(end)
    )


def test_a_catalog_that_denies_us_is_a_gap(shop, ada, tracked):
    shop.run("REVOKE SELECT ON pg_attribute FROM public")
    try:
        with tracked() as end:
            shop.cursor(user="ada").execute("INSERT INTO target SELECT * FROM other")
    finally:
        shop.run("GRANT SELECT ON pg_attribute TO public")

    assert (read(end), written(end)) == ({"public.other"}, {"public.target": 0})
    assert not edges_to(end, "target")
    assert "SQLSTATE 42501" in " ".join(gaps(end))


def test_a_second_connection_that_hangs_costs_one_short_wait(shop, tracked, monkeypatch):
    """As behind a pooler with no server to spare: only the first connection is passed on."""
    monkeypatch.setattr(side, "MAX_WAIT_SECONDS", 0.2)

    def pass_on(source, destination):
        with suppress(OSError):  # The other direction may close both first.
            while data := source.recv(65536):
                destination.sendall(data)

    def serve():
        with (
            listener.accept()[0] as client,
            socket.create_connection(("127.0.0.1", shop.options["port"])) as server,
        ):
            threading.Thread(target=pass_on, args=(client, server), daemon=True).start()
            pass_on(server, client)

    with socket.create_server(("127.0.0.1", 0)) as listener, tracked() as end:
        threading.Thread(target=serve, daemon=True).start()
        cursor, began = shop.cursor(port=listener.getsockname()[1]), time.monotonic()
        for number in range(20):
            cursor.execute(f"CREATE TABLE public.t{number} AS SELECT id FROM public.orders")
        assert time.monotonic() - began < 2
        cursor.connection.close()

    assert written(end) == {f"public.t{number}": 3 for number in range(20)}
    assert "did not answer" in " ".join(gaps(end))


@pytest.mark.parametrize(
    "options",
    ["", "VERBOSE", "ANALYSE VERBOSE", "(ANALYZE off)", "(VERBOSE, ANALYZE)", "(ANALYZE true, COSTS false)"],
)
@pytest.mark.parametrize("sql", [COPY, "EXECUTE p", "(SELECT f())"])
def test_an_explain_writes_only_if_it_runs_its_statement(shop3, tracked, options, sql):
    shop3.run(f"CREATE FUNCTION f() RETURNS void LANGUAGE sql AS '{COPY}'")
    with tracked() as end:
        shop3.cursor().execute(f"PREPARE p AS {COPY}; EXPLAIN {options} {sql}")

    assert written(end) == ({"public.target": None} if shop3.count("target") else {})


def test_a_prepare_that_fails_does_not_stand_for_the_statement_of_its_name(shop, tracked, problems):
    with tracked() as end:
        cursor = shop.cursor()
        cursor.execute(f"PREPARE p AS {COPY}")
        with pytest.raises(shop.driver.ProgrammingError):
            cursor.execute("PREPARE p AS INSERT INTO other VALUES (1)")
        cursor.execute("EXECUTE p")

    assert (written(end), ev.gap_kinds(end)) == ({}, {"dynamic_sql"})
    assert problems.pop("not understood")


def test_a_signal_handler_can_run_sql_while_we_ask_the_catalog(shop, tracked, monkeypatch):
    is_ready, waiting = side._is_ready, [lambda: shop.cursor().execute(COPY.replace("target", "other"))]

    def interrupted(*arguments):
        if waiting:
            waiting.pop()()
        return is_ready(*arguments)

    monkeypatch.setattr(side, "_is_ready", interrupted)
    with tracked() as end:
        shop.cursor().execute(COPY)

    assert (written(end), gaps(end)) == ({"public.target": 3, "public.other": 3}, [])


@pytest.mark.parametrize("end", ["COMMIT AND CHAIN", f"COMMIT; {COPY}"])
def test_the_commit_of_an_aborted_transaction_takes_its_path_back(shop, tracked, end):
    with tracked() as event, shop.connect() as connection:
        cursor = connection.cursor()
        cursor.execute("SET search_path = mart")
        with pytest.raises(shop.driver.DataError):
            cursor.execute("SELECT 1 / 0")
        cursor.execute(end)
        cursor.execute(COPY)

    assert written(event) == as_counted(shop) != {}


def test_a_renamed_table_gives_its_former_name_and_a_renamed_column_comes_from_its_own(shop, tracked):
    with tracked() as end, shop.connect() as connection:
        for change in ("target RENAME TO goal", "goal SET SCHEMA mart", "other RENAME COLUMN a TO c"):
            connection.cursor().execute(f"ALTER TABLE {change}")

    outputs = {each["name"].removeprefix("postgres."): each for each in end["outputs"]}
    changes = {name: each["facets"]["lifecycleStateChange"] for name, each in outputs.items()}
    assert {name: each["lifecycleStateChange"] for name, each in changes.items()} == {
        "public.target": "DROP",
        "mart.goal": "RENAME",
        "public.other": "ALTER",
    }
    assert ev.identity(changes["mart.goal"]["previousIdentifier"]) == ev.identity(outputs["public.target"])
    assert ev.edges(outputs["mart.goal"]) == {"a": {"target.a IDENTITY"}, "b": {"target.b IDENTITY"}}
    assert ev.edges(outputs["public.other"]) == {"c": {"other.a IDENTITY"}}
    assert list(ev.schema(outputs["public.other"])) == ["c", "b"]
    assert not gaps(end)
