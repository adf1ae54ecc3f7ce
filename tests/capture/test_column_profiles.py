"""Column profiles of DuckDB's tables, as a tracked script's last event has them."""

import json
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import duckdb
import pytest

from lineage_emitters import config, track
from lineage_emitters.capture.profiling import duckdb_scan
from lineage_emitters.transport.journal import Journal
from support import events as ev
from support.profiles import the_warning

PAIR = "FROM (VALUES (1, 'a'), (2, NULL)) t(n, s)"
ENDLESS = "SELECT sum(hash(range)) FROM range(1000000000000)"
HOLDER = "import duckdb; held = duckdb.connect('shop.duckdb'); print(flush=True); input()"


@pytest.fixture
def site(tmp_path, monkeypatch, request):
    """`outputs` gives those of the last run by table."""
    monkeypatch.setenv("LINEAGE_EMITTERS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LINEAGE_EMITTERS_COLUMN_PROFILES", "main.*")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)

    def end():
        return ev.end_of(Journal(tmp_path / "home").events(), "job")

    def outputs():
        return {each["name"].partition(".main.")[2]: each for each in end()["outputs"]}

    def run(*statements):
        with track("job"), duckdb.connect("shop.duckdb") as connection:
            for each in statements:
                connection.execute(each)
        return outputs()

    yield SimpleNamespace(end=end, outputs=outputs, run=run)
    ev.keep(request.node.name, list(Journal(tmp_path / "home").events()))


@pytest.fixture
def scans(monkeypatch):
    """The tables that were scanned. That of a table called `slow` never ends."""
    scanned, query = [], duckdb_scan._query
    slow = threading.Event()

    def watched(table, names):
        scanned.append(table)
        if table.endswith('"slow"'):
            slow.set()
            return ENDLESS
        return query(table, names)

    monkeypatch.setattr(duckdb_scan, "_query", watched)
    return SimpleNamespace(tables=scanned, slow=slow)


def test_a_table_is_scanned_once_and_whole_and_the_scan_is_no_read(site, scans):
    site.run("CREATE TABLE t AS SELECT 918273645 AS n, 'confidential' AS s")
    (output,) = site.run(*["INSERT INTO t VALUES (5, NULL)"] * 3).values()
    assert (ev.rows(output), ev.profile(output)) == (3, (4, {"n": (0, 2), "s": (3, 1)}))
    assert (len(scans.tables), site.end()["inputs"]) == (2, [])
    assert not any(each in json.dumps(site.end()) for each in ("918273645", "confidential", "md5"))


@pytest.mark.parametrize("patterns", ["", "other.*, main.t?x"])
def test_nothing_is_scanned_unless_a_pattern_names_it(site, scans, monkeypatch, patterns):
    monkeypatch.setenv("LINEAGE_EMITTERS_COLUMN_PROFILES", patterns)
    assert (ev.profile(site.run(f"CREATE TABLE t AS {PAIR}")["t"]), scans.tables) == (None, [])


def test_a_run_that_fails_is_not_held_up_by_a_scan(site, scans):
    with pytest.raises(duckdb.CatalogException):
        site.run(f"CREATE TABLE t AS {PAIR}", "FROM nowhere")
    assert (ev.profile(site.outputs()["t"]), scans.tables) == (None, [])


def test_checksums_are_equal_where_the_rows_are_and_nowhere_else(site):
    unlike = [
        "('a', 'b'), ('c', 'd')",
        "('a', 'b'), ('c', 'e')",
        "('a', 'd'), ('c', 'b')",
        "('b', 'a'), ('d', 'c')",
        "('ab', ''), ('c', 'd')",
        "('ab', NULL), ('c', 'd')",
        "(NULL, 'ab'), ('c', 'd')",
        "('a', 'b'), ('a', 'b')",
        "('c', 'd'), ('c', 'd')",
        "('a', 'b'), ('a', 'b'), ('c', 'd')",
        "('a', 'b'), ('c', 'd'), ('c', 'd')",
        "([1], 1), ([], 1)",
        "([1], 1), ([NULL], 1)",
        "([1], 1), (NULL, 1)",
    ]
    made = [f"CREATE TABLE t{number} AS VALUES {rows}" for number, rows in enumerate(unlike)]
    outputs = site.run(*made, "CREATE TABLE again AS VALUES ('c', 'd'), ('a', 'b')")
    # Stored checksums are compared with later ones, so neither a release nor a DuckDB may change this.
    assert (
        ev.checksum(outputs.pop("again")) == ev.checksum(outputs["t0"]) == "edacbd1a00b4d916121d33b42d59ad34"
    )
    assert len(set(map(ev.checksum, outputs.values())) - {None}) == len(unlike)


def test_the_users_time_zone_neither_changes_a_checksum_nor_is_changed(site):
    found = set()
    with duckdb.connect("shop.duckdb") as connection:
        for zone in ("Asia/Tokyo", "Europe/Oslo"):
            connection.execute(f"SET GLOBAL TimeZone = '{zone}'")
            with track("job"):
                connection.execute("CREATE OR REPLACE TABLE t AS SELECT [to_timestamp(range)] FROM range(2)")
            found.add(ev.checksum(site.outputs()["t"]))
            assert connection.execute("SELECT current_setting('TimeZone')").fetchall() == [(zone,)]
    assert len(found - {None}) == len(found) == 1


def test_a_single_row_has_a_checksum_only_under_a_key(site, monkeypatch):
    found = []
    for key in ("", "first-key", "first-key", "second-key"):
        monkeypatch.setenv("LINEAGE_EMITTERS_COLUMN_PROFILES_KEY", key)
        output = site.run("CREATE OR REPLACE TABLE t AS SELECT 52000 AS salary")["t"]
        assert ev.profile(output) == (1, {"salary": (0, 1)})
        found.append(ev.checksum(output))
    assert found[0] is None
    assert found[1] == found[2] != found[3]


def test_odd_names_and_types_have_their_counts(site):
    columns = {
        'a "b"; --': "range",
        "t": "{'t': range}",
        "rowid": "NULL::INT",
        "Größe %s ?": "[range, NULL]",
        "select": "'{\"a\": 1}'::JSON",
        "map": "MAP {range: 'a'}",
        "blob": "'\\xFF\\x00'::BLOB",
        "union": "union_value(n := range)",
        "nan": "'NaN'::DOUBLE",
        "shape": "'POINT(1 1)'::GEOMETRY",
        "any": "range::VARIANT",
    }
    listed = ", ".join(f"""{value} AS "{name.replace('"', '""')}\"""" for name, value in columns.items())
    with track("job"), duckdb.connect() as connection:
        connection.execute("ATTACH 'shop.duckdb' AS \"An alias\" (STORAGE_VERSION 'latest')")
        connection.execute(f'CREATE TABLE "An alias"."Öd.d ""T" AS SELECT {listed} FROM range(2)')
    counts = {name: (0, 2 if "range" in value else 1) for name, value in columns.items()}
    assert ev.profile(site.outputs()['öd.d "t']) == (2, counts | {"rowid": (2, 0)})


def test_a_wide_table_has_counts_for_its_first_columns_and_a_checksum_of_all(site):
    listed = ", ".join(f"range AS c{number}" for number in range(600))
    outputs = site.run(*(f"CREATE TABLE t{n} AS SELECT {listed}, {n} AS last FROM range(2)" for n in (1, 2)))
    assert ev.profile(outputs["t1"]) == (2, {f"c{number}": (0, 2) for number in range(200)})
    assert ev.checksum(outputs["t1"]) != ev.checksum(outputs["t2"])


def test_views_files_and_dropped_tables_have_none_and_a_renamed_table_has_its_new_name(site):
    site.run(f"CREATE TABLE old AS {PAIR}", f"CREATE TABLE gone AS {PAIR}", "CREATE VIEW v AS SELECT 1 AS n")
    outputs = site.run(
        "ALTER TABLE old RENAME TO new",
        "DROP TABLE gone",
        "CREATE VIEW seen AS FROM new",
        "ALTER VIEW v RENAME TO w",
        "CREATE TEMP TABLE passing AS FROM new",
        "CREATE TABLE built AS FROM passing",
        "ALTER TABLE built RENAME TO final",
        "COPY new TO 'main.csv'",
    )
    assert {name for name, each in outputs.items() if ev.profile(each)} == {"new", "final"}


def test_an_open_transaction_and_an_unread_result_are_left_as_they_are(site):
    with duckdb.connect("shop.duckdb", config={"threads": 1}) as connection:
        with track("job"):
            connection.execute(f"CREATE TABLE t AS {PAIR}")
            connection.execute("BEGIN; INSERT INTO t VALUES (3, 'c')")
            connection.execute("SELECT n FROM t ORDER BY n")
            assert connection.fetchone() == (1,)
        assert connection.fetchall() == [(2,), (3,)]
        connection.commit()
        assert connection.execute("SELECT count(*) FROM t").fetchall() == [(3,)]
    assert ev.profile(site.outputs()["t"]) == (2, {"n": (0, 2), "s": (1, 1)})


def test_a_file_that_stays_open_through_a_connection_that_we_never_saw_is_scanned(site):
    with duckdb.connect("shop.duckdb") as unseen:
        cursor = unseen.cursor()
        with track("job"), cursor:
            cursor.execute(f"CREATE TABLE t AS {PAIR}")
    assert ev.profile(site.outputs()["t"])[0] == 2


def test_a_scan_is_stopped_at_its_limit_and_the_file_is_free_for_the_next_process(
    site, scans, monkeypatch, problems, caplog
):
    monkeypatch.setenv("LINEAGE_EMITTERS_COLUMN_PROFILES_TIMEOUT", "1s")
    outputs = site.run(f"CREATE TABLE slow AS {PAIR}", f"CREATE TABLE then_this AS {PAIR}")
    assert (site.end()["eventType"], set(map(ev.profile, outputs.values()))) == ("COMPLETE", {None})
    assert "slow has no column profile: `column_profiles_timeout` has passed" in the_warning(problems, caplog)
    subprocess.run([sys.executable, "-c", HOLDER], input=b"\n", check=True, capture_output=True)


def test_ctrl_c_stops_a_scan_and_the_run_keeps_its_lineage(site, scans):
    def press():
        scans.slow.wait(60)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Thread(target=press).start()
        with pytest.raises(KeyboardInterrupt):
            site.run(f"CREATE TABLE slow AS {PAIR}")
    finally:
        signal.signal(signal.SIGINT, before)
    assert (site.end()["eventType"], ev.rows(site.outputs()["slow"])) == ("COMPLETE", 2)
    subprocess.run([sys.executable, "-c", HOLDER], input=b"\n", check=True, capture_output=True)


def test_a_file_that_another_process_has_taken_gives_one_warning(site, problems, caplog):
    with track("job"):
        with duckdb.connect("shop.duckdb") as connection:
            connection.execute(f"CREATE TABLE t AS {PAIR}")
        other = subprocess.Popen(
            [sys.executable, "-c", HOLDER], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        other.stdout.readline()
    other.communicate(b"\n")
    assert (other.returncode, ev.profile(site.outputs()["t"])) == (0, None)
    assert "another process may have it" in the_warning(problems, caplog)


def test_a_scan_gives_way_to_a_thread_that_opens_the_file(site, scans, problems, caplog):
    counted = []

    def other():
        scans.slow.wait(60)
        with duckdb.connect("shop.duckdb") as connection:
            counted.extend(connection.execute("DELETE FROM slow").fetchall())

    (thread := threading.Thread(target=other)).start()
    site.run(f"CREATE TABLE slow AS {PAIR}")
    thread.join()
    assert counted == [(2,)]
    assert "another thread" in the_warning(problems, caplog)


def test_a_file_that_is_gone_is_not_made_anew(site, tmp_path, problems, caplog):
    with track("job"):
        with duckdb.connect("shop.duckdb") as connection:
            connection.execute(f"CREATE TABLE t AS {PAIR}")
        (tmp_path / "shop.duckdb").unlink()
    assert not (tmp_path / "shop.duckdb").exists()
    assert "no longer there" in the_warning(problems, caplog)


def test_a_pattern_may_name_the_alias_and_a_trial_keeps_profiles_from_the_backend(
    site, tmp_path, monkeypatch, backend
):
    monkeypatch.delenv("LINEAGE_EMITTERS_COLUMN_PROFILES")
    (tmp_path / "lineage.toml").write_text(
        f"url = '{backend.url}'\nshadow = true\ncolumn_profiles = 'mart.main.*'\n"
        "[pattern_aliases]\n'(duckdb:.*)/shop(.main.t)' = '\\1/mart\\2'"
    )
    outputs = site.run(f"CREATE TABLE t AS {PAIR}", f"CREATE TABLE u AS {PAIR}")
    assert [each["name"] for each in outputs.values() if ev.profile(each)] == ["mart.main.t"]
    assert backend.events == []


@pytest.mark.parametrize(
    ("given", "patterns"),
    [
        ("ml.*, Person Totals,", ("ml.*", "Person Totals")),
        ('["a,b", "c"]', ("a,b", "c")),
        ("['ml.*']", None),
        ('["a", 1]', None),
        ("*" * 21, None),
    ],
)
def test_patterns_are_read_from_a_variable_or_refused(tmp_path, given, patterns):
    settings = config.load(
        {"LINEAGE_EMITTERS_COLUMN_PROFILES": given}, tmp_path, with_openlineage_config=False
    )
    assert (settings.column_profiles, len(settings.errors)) == (patterns or (), patterns is None)
