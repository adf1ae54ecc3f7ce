import duckdb
import pytest

from lineage_emitters.capture import drivers

TABLES = """
CREATE TABLE orders AS
SELECT * FROM (VALUES (1, 1, 10, 'a b'), (2, 1, 20, 'c'), (3, 2, 30, 'd')) t(id, person, amount, note);
CREATE TABLE people AS SELECT * FROM (VALUES (1, 'Oslo'), (2, 'Rome')) t(person, "City");
CREATE TABLE target (a INTEGER, b INTEGER);
"""


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """A connection to a file with three tables, watched as it is in an Airflow task."""
    monkeypatch.chdir(tmp_path)
    drivers.watch()
    with duckdb.connect("shop.duckdb") as connection:
        connection.execute(TABLES)
        yield connection
