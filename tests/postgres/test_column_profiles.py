"""Column profiles of Postgres tables, through both drivers."""

import json

import pytest

from lineage_emitters.capture.profiling import postgres_scan
from support import events as ev
from support.backend import wait_until
from support.postgres import read
from support.profiles import the_warning

OURS = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'lineage-emitters'"
FILL = "INSERT INTO target VALUES (1, 'a'), (1, NULL)"
FILLED = (2, {"a": (0, 1), "b": (1, 1)})


@pytest.fixture(autouse=True)
def profiled(monkeypatch, problems):
    monkeypatch.setenv("LINEAGE_EMITTERS_COLUMN_PROFILES", "public.*")


@pytest.fixture
def loader(shop3):
    """A role that may only insert."""
    shop3.run("CREATE ROLE loader LOGIN NOINHERIT; CREATE ROLE keeper ROLE loader")
    shop3.run("GRANT INSERT ON target TO loader; GRANT ALL ON target TO keeper")
    yield
    shop3.close()
    shop3.run("DROP OWNED BY loader, keeper; DROP ROLE loader, keeper")


def outputs(end):
    return {each["name"].partition(".public.")[2]: each for each in end["outputs"]}


def why_unprofiled(end, problems, caplog):
    assert (end["eventType"], ev.profile(outputs(end)["target"])) == ("COMPLETE", None)
    return the_warning(problems, caplog)


def test_a_table_is_profiled_whole_after_its_connection_has_closed(shop, tracked):
    shop.run("INSERT INTO target VALUES (918273645, 'confidential')")
    with tracked() as end:
        (cursor := shop.cursor()).execute(FILL)
        cursor.execute("INSERT INTO mart.target VALUES (1, 'a')")
        shop.close()
    assert {name: ev.profile(each) for name, each in outputs(end).items()} == {
        "target": (3, {"a": (0, 2), "b": (1, 2)}),
        "": None,
    }
    assert (read(end), shop.run(OURS)) == (set(), [(0,)])
    assert not any(each in json.dumps(end) for each in ("918273645", "confidential", "md5"))


def test_only_what_is_committed_counts_and_the_open_transaction_goes_on(shop, tracked):
    connection = shop.connect()
    with tracked() as end:
        (cursor := connection.cursor()).execute(FILL)
        connection.commit()
        cursor.execute("INSERT INTO target VALUES (2, 'b'), (3, 'c') RETURNING a")
    assert (ev.profile(outputs(end)["target"]), cursor.fetchall()) == (FILLED, [(2,), (3,)])
    connection.commit()
    assert shop.count("target") == 4


def test_checksums_are_equal_where_the_rows_are_and_nowhere_else(shop3, tracked):
    unlike = [
        "('a', 'b'), ('c', 'd')",
        "('a', 'b'), ('c', 'e')",
        "('a', 'd'), ('c', 'b')",
        "('a,b', ''), ('c', 'd')",
        "('a,b', NULL), ('c', 'd')",
        "('a', 'b,'), ('c', 'd')",
        "('a', 'b'), ('a', 'b')",
        "('c', 'd'), ('c', 'd')",
        "('a', 'b'), ('a', 'b'), ('c', 'd')",
    ]
    with tracked() as end:
        cursor = shop3.cursor()
        for number, rows in enumerate([*unlike, "('c', 'd'), ('a', 'b')"]):
            cursor.execute(f"CREATE TABLE t{number} AS VALUES {rows}")
    *found, again = (ev.checksum(outputs(end)[f"t{number}"]) for number in range(len(unlike) + 1))
    # Stored checksums are compared with later ones, so no release may change this.
    assert again == found[0] == "b667e7172e0ff908ea13e0fa40a963c6"
    assert len(set(found) - {None}) == len(unlike)


def test_a_sessions_way_of_spelling_values_does_not_change_a_checksum(shop3, tracked):
    odd = "-c TimeZone=Asia/Tokyo -c DateStyle=German -c extra_float_digits=-5 -c bytea_output=escape"
    values = "to_timestamp(n), n / 3::float8 AS f, 'a'::bytea FROM generate_series(1, 2) n"
    with tracked() as end:
        shop3.cursor().execute(f"CREATE TABLE plain AS SELECT {values}")
        shop3.cursor(options=odd).execute(f"CREATE TABLE odd AS SELECT {values}")
    assert ev.checksum(outputs(end)["plain"]) == ev.checksum(outputs(end)["odd"]) is not None


def test_odd_names_and_types_with_no_equality_have_their_counts(shop, tracked):
    columns = {
        'a "b"; --': "n",
        "t": "to_json(n)",
        "Größe %s \\": "ARRAY[point(n, 0)]",
        "select": "point(n, 0)",
        "xml": "'<a/>'::xml",
        "row": "ROW(NULL, NULL)::target",
        "xid": "'1'::xid",
        "scaled": "round(1, n)",
    }
    listed = ", ".join(f"""{value} AS "{name.replace('"', '""')}\"""" for name, value in columns.items())
    with tracked() as end:
        shop.cursor().execute(f'CREATE TABLE "O\'d.d ""T" AS SELECT {listed} FROM generate_series(1, 2) n')
    counts = {name: (0, 2 if at < 4 else 1) for at, name in enumerate(columns)}
    assert ev.profile(outputs(end)["O'd.d \"T"]) == (2, counts)


def test_the_widest_table_has_counts_for_its_first_columns_and_a_checksum_of_all(shop3, tracked):
    listed = ", ".join(f"c{number} bool" for number in range(1_600))
    shop3.run(f"CREATE TABLE t1 ({listed}); CREATE TABLE t2 (LIKE t1); CREATE TABLE bare ()")
    with tracked() as end:
        (cursor := shop3.cursor()).execute("INSERT INTO t1 (c1599) VALUES (true), (true)")
        cursor.execute("INSERT INTO t2 (c1599) VALUES (true), (false)")
        cursor.execute("INSERT INTO bare DEFAULT VALUES")
    found = outputs(end)
    assert ev.profile(found["t1"]) == (2, {f"c{number}": (2, 0) for number in range(200)})
    assert ev.checksum(found["t1"]) != ev.checksum(found["t2"])
    assert ev.profile(found["bare"]) == (1, {})


def test_what_holds_rows_has_a_profile_under_its_last_name(shop3, tracked):
    shop3.run("CREATE VIEW v AS TABLE people; CREATE VIEW onto AS TABLE target")
    shop3.run("CREATE TABLE parted (a int) PARTITION BY LIST (a); CREATE TABLE p PARTITION OF parted DEFAULT")
    with tracked() as end:
        shop3.cursor().execute(
            """ALTER TABLE orders RENAME TO renamed; DROP TABLE other; ALTER TABLE v RENAME TO w;
            CREATE VIEW seen AS TABLE people; CREATE MATERIALIZED VIEW stored AS TABLE people;
            CREATE TEMP TABLE passing AS TABLE people; INSERT INTO parted VALUES (1);
            INSERT INTO onto VALUES (1, 'a')"""
        )
    rows = {name: found[0] for name, each in outputs(end).items() if (found := ev.profile(each))}
    assert rows == {"renamed": 3, "stored": 2, "parted": 1, "target": 1}


def test_a_table_that_the_user_has_locked_gives_one_warning(shop2, tracked, problems, caplog):
    with tracked() as end:
        shop2.cursor().execute(FILL)
        (connection := shop2.connect()).cursor().execute("LOCK TABLE target")
    connection.commit()
    assert "a transaction has it locked" in why_unprofiled(end, problems, caplog)


def test_a_table_that_someone_else_has_dropped_gives_one_warning(shop3, tracked, problems, caplog):
    with tracked() as end:
        shop3.cursor().execute(FILL)
        shop3.run("DROP TABLE target")
    assert "no longer there" in why_unprofiled(end, problems, caplog)


@pytest.mark.parametrize(
    "rights",
    [
        "GRANT SELECT (a) ON target TO loader",
        "GRANT SELECT ON target TO loader; ALTER TABLE target ENABLE ROW LEVEL SECURITY;"
        "CREATE POLICY few ON target USING (b = 'a') WITH CHECK (true)",
    ],
    ids=["a column", "some rows"],
)
def test_a_role_that_may_not_read_it_all_gives_one_warning(shop3, loader, tracked, problems, caplog, rights):
    shop3.run(rights)
    with tracked() as end:
        shop3.cursor(user="loader").execute(FILL)
    assert "may not read all of it" in why_unprofiled(end, problems, caplog)


def test_the_scan_takes_the_role_that_wrote(shop3, loader, tracked):
    with tracked() as end:
        (cursor := shop3.cursor(user="loader")).execute("SET ROLE keeper")
        cursor.execute(FILL)
    assert ev.profile(outputs(end)["target"]) == FILLED


def test_the_server_stops_a_scan_at_its_limit(shop, tracked, monkeypatch, problems, caplog):
    monkeypatch.setenv("LINEAGE_EMITTERS_COLUMN_PROFILES_TIMEOUT", "1s")
    monkeypatch.setattr(postgres_scan, "_query", lambda table, _: f"SELECT pg_sleep(3600)::text FROM {table}")
    with tracked() as end:
        shop.cursor().execute(FILL)
    assert "`column_profiles_timeout` has passed" in why_unprofiled(end, problems, caplog)
    wait_until(lambda: shop.run(OURS) == [(0,)])
