"""One run of several statements, from a real driver to the answer."""

import subprocess
import sys

from lineage_emitters.transport.journal import Journal
from support.estate import gap_kinds, names

SCRIPT = """
import sys, duckdb, lineage_emitters
with duckdb.connect("shop.duckdb") as db:
    db.execute("CREATE TABLE a AS SELECT 1 AS x; CREATE TABLE b AS FROM a; CREATE TABLE c AS FROM a")
with lineage_emitters.track("load"), duckdb.connect("shop.duckdb") as db:
    for statement in sys.argv[1:]:
        db.execute(statement).fetchall()
"""


def run(estate, folder, *statements):
    command = [sys.executable, "-c", SCRIPT, *statements]
    subprocess.run(command, cwd=folder, env={"LINEAGE_EMITTERS_HOME": str(folder / "home")}, check=True)
    estate.events = list(Journal(folder / "home").events())


def test_a_table_whose_rows_only_count_feeds_the_outputs_of_its_own_statements(estate, tmp_path):
    run(
        estate,
        tmp_path,
        "CREATE TABLE crossed AS SELECT a.x FROM a CROSS JOIN b",
        "CREATE TABLE counted AS SELECT count(*) AS n FROM a",
    )

    assert estate.up("crossed") == {"shop.main.a", "shop.main.b"}
    assert estate.up("counted", column="n") == {"shop.main.a"}
    assert estate.down("b") == {"shop.main.crossed"}
    assert (estate.down("b", column="x"), estate.ask("impact", "a")["gaps"]) == (set(), [])


def test_what_only_the_program_read_is_no_more_than_assumed_to_feed_an_output(estate, tmp_path):
    run(estate, tmp_path, "SELECT * FROM c", "CREATE TABLE copied AS SELECT x FROM a")

    answer = estate.ask("impact", "c")

    assert (names(answer), gap_kinds(answer)) == ({"shop.main.copied"}, {"assumed"})
    assert estate.ask("impact", "a")["gaps"] == []
