import itertools
from contextlib import contextmanager

import psycopg
import psycopg2
import pytest

import lineage_emitters
from lineage_emitters.capture import drivers
from support.events import end_of, keep
from support.postgres import private_postgres

TABLES = """
CREATE TABLE orders (id int PRIMARY KEY, person int, amount numeric, day date);
INSERT INTO orders VALUES (1, 1, 10, '2024-01-01'), (2, 1, 20, '2024-01-02'), (3, 2, 30, '2024-01-02');
CREATE TABLE people (person int PRIMARY KEY, "City" text);
INSERT INTO people VALUES (1, 'Oslo'), (2, 'Rome');
CREATE TABLE target (a int, b text);
CREATE TABLE other (a int, b text);
CREATE SCHEMA mart;
CREATE TABLE mart.target (x int, y text);
"""
_numbers = itertools.count()


@pytest.fixture(scope="session")
def server():
    drivers.watch()
    with private_postgres("-c max_prepared_transactions=2") as (port, _):
        admin = psycopg.connect(host="127.0.0.1", port=port, user="postgres", autocommit=True)
        drivers.ignore_connection(admin)
        yield port, admin
        admin.close()


class Shop:
    """A fresh set of tables. `run` is on a connection that is never recorded."""

    def __init__(self, port, admin, driver):
        self.options = {"host": "127.0.0.1", "port": port, "user": "postgres", "dbname": "postgres"}
        self.driver, self._admin, self._opened = driver, admin, []

    def connect(self, *, autocommit=False, **options):
        self._opened.append(connection := self.driver.connect(**self.options | options))
        connection.autocommit = autocommit
        return connection

    def cursor(self, **options):
        return self.connect(**{"autocommit": True} | options).cursor()

    def run(self, sql):
        cursor = self._admin.execute(sql)
        return cursor.fetchall() if cursor.description else None

    def count(self, table):
        return self.run(f"SELECT count(*) FROM {table}")[0][0]

    def close(self):
        for connection in self._opened:
            connection.close()


def _shop(server, driver):
    shop = Shop(*server, driver)
    for (name,) in shop.run("SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_)'"):
        shop.run(f'DROP SCHEMA "{name}" CASCADE')
    shop.run(f"CREATE SCHEMA public; GRANT ALL ON SCHEMA public TO public; {TABLES}")
    yield shop
    shop.close()


@pytest.fixture(params=[psycopg2, psycopg], ids=["psycopg2", "psycopg"])
def shop(server, request):
    yield from _shop(server, request.param)


@pytest.fixture
def shop2(server):
    yield from _shop(server, psycopg2)


@pytest.fixture
def shop3(server):
    yield from _shop(server, psycopg)


@pytest.fixture
def tracked(tmp_path, backend, monkeypatch, request):
    """Runs a block under `track`. After it, the dictionary holds the last event that the backend got."""
    monkeypatch.setenv("LINEAGE_EMITTERS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LINEAGE_EMITTERS_URL", backend.url)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)

    @contextmanager
    def block():
        end, name = {}, f"job{next(_numbers)}"
        with lineage_emitters.track(name):
            yield end
        end.update(end_of(backend.events, name))

    yield block
    keep(request.node.name, backend.events)
