"""Procedures, functions, views and triggers: what the database does on a statement's behalf."""

import hashlib
import time

import pytest

from support import events as ev
from support.postgres import edges_to, gaps, read, written

BODY = """
#variable_conflict use_variable
DECLARE total numeric; r record;
BEGIN
  RAISE NOTICE 'since %', lower(since::text);
  CREATE TEMP TABLE recent ON COMMIT DROP AS SELECT * FROM orders WHERE day >= since;
  INSERT INTO target (a) SELECT id FROM recent;
  SELECT sum(amount) INTO total FROM recent;
  CALL mart.note(total);
END"""
NOTE = """CREATE PROCEDURE mart.note(n numeric) LANGUAGE sql SET search_path = mart
AS 'INSERT INTO target (y) SELECT "City" FROM public.people'"""
LOAD = f"CREATE OR REPLACE PROCEDURE load(since date) LANGUAGE plpgsql AS $${BODY}$$"
FILL = """CREATE FUNCTION fill({}) RETURNS int LANGUAGE sql
AS 'INSERT INTO {} SELECT id FROM orders RETURNING 1'"""
VIEWS = """
CREATE VIEW big AS SELECT id, person, amount * 2 AS twice FROM orders WHERE amount > 10;
CREATE VIEW mart.spend (place, total) AS
SELECT "City", sum(twice) FROM big JOIN people USING (person) GROUP BY 1
"""
FROM_VIEW = "INSERT INTO target SELECT total, place FROM mart.spend"
TO_TABLES = {
    "a": {"orders.amount AGGREGATION"},
    "b": {"people.City IDENTITY"},
    "*": {"orders.amount FILTER", "orders.person JOIN", "people.person JOIN", "people.City GROUP_BY"},
}


def routines(event):
    facet = event["job"]["facets"].get("lineageEmitters_routines", {"routines": []})
    return {each["name"].partition(".")[2]: each for each in facet["routines"]}


@pytest.mark.parametrize("in_transaction", [False, True])
def test_a_procedure_is_traced_through_its_body_and_its_calls(shop, tracked, in_transaction):
    if not in_transaction:
        shop.run(f"{NOTE}; {LOAD}")
    with tracked() as end, shop.connect() as connection:
        if in_transaction:
            connection.cursor().execute(f"{NOTE}; {LOAD}")
        connection.cursor().execute("CALL load(%s)", ["2024-01-02"])

    assert written(end) == {"public.target": None, "mart.target": None}
    assert read(end) == {"public.orders", "public.people"}
    assert edges_to(end, "public.target") == {"a": {"orders.id IDENTITY"}, "*": {"orders.day FILTER"}}
    assert edges_to(end, "mart.target") == {"y": {"people.City IDENTITY"}}
    assert hashlib.sha256(BODY.encode()).hexdigest() in routines(end)["public.load"].values()
    assert set(routines(end)) == {"public.load", "mart.note"}
    assert not gaps(end)


def test_defining_or_rolling_back_a_routine_writes_nothing(shop2, tracked):
    atomic = "CREATE PROCEDURE p() BEGIN ATOMIC INSERT INTO other VALUES (1); DELETE FROM target; END"
    nested = f"DO $do$ BEGIN IF true THEN {FILL.format('', 'other')}; END IF; END $do$"
    with tracked() as end:
        connection = shop2.connect()
        connection.cursor().execute(f"{atomic}; {nested}")
        connection.commit()
        connection.cursor().execute("CALL p(); SELECT fill()")
        connection.rollback()
    with tracked() as called:
        shop2.cursor().execute("CALL p()")

    assert (written(end), gaps(end)) == ({}, [])
    assert (written(called), gaps(called)) == ({"public.other": None, "public.target": None}, [])


@pytest.mark.parametrize(
    ("sql", "parameters", "table"),
    [
        ("SELECT fill(1)", None, "target"),
        ("SELECT * FROM fill('x')", None, "other"),
        ("SELECT public.fill(%s)", [1], "target"),
        ("SELECT fill(%s)", ["x"], "other"),
        ("SELECT fill(n => 1)", None, "target"),
        ("SELECT fill(1::text)", None, "other"),
        ("DO $$ BEGIN IF fill(1) > 0 THEN NULL; END IF; END $$", None, "target"),
        ("DO $$ BEGIN PERFORM fill('x'); END $$", None, "other"),
    ],
)
def test_the_overload_that_the_server_picks_is_the_one_traced(shop3, tracked, sql, parameters, table):
    shop3.run(f"{FILL.format('n int', 'target')}; {FILL.format('t text', 'other')}")
    with tracked() as end:
        shop3.cursor().execute(sql, parameters)

    assert shop3.count(table) == 3
    assert (written(end), gaps(end)) == ({f"public.{table}": None}, [])
    assert edges_to(end, table) == {"a": {"orders.id IDENTITY"}}


@pytest.mark.parametrize(
    ("sql", "outputs", "gap"),
    [
        ("SELECT fill(id) FROM orders", [], "which overload"),
        ("SELECT fill(1) FROM orders WHERE false", ["target"], "may not be taken"),
        ("DO $$ BEGIN EXECUTE 'DELETE FROM ' || current_schema || '.other'; END $$", [], "dynamic_sql"),
        ("INSERT INTO other SELECT size() + id FROM orders", ["other"], "size reads a table"),
        ("SELECT countdown(2)", ["other"], None),
        ("SELECT size()", [], None),
        ("SELECT fill(1) FROM pg_tables WHERE tablename = 'orders'", ["target"], "may not be taken"),
    ],
)
def test_what_a_body_does_not_show_is_a_gap(shop2, tracked, problems, sql, outputs, gap):
    shop2.run(f"""{FILL.format("n int", "target")}; {FILL.format("t text", "other")};
        CREATE FUNCTION size() RETURNS bigint LANGUAGE sql RETURN (SELECT count(*) FROM people);
        CREATE FUNCTION countdown(n int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN
          INSERT INTO other VALUES (n); RETURN CASE WHEN n > 0 THEN countdown(n - 1) END; END $$""")
    with tracked() as end:
        shop2.cursor().execute(sql)

    assert list(written(end)) == [f"public.{each}" for each in outputs]
    assert gap in " ".join(gaps(end)) if gap else not gaps(end)
    assert ("public.people" in read(end)) == ("size" in sql)
    assert bool(problems.pop("not understood", 0)) == (gap == "dynamic_sql")


def test_a_procedures_own_commit_and_rollback_are_followed(shop, tracked):
    shop.run("""CREATE PROCEDURE p(n int) LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO target VALUES (1); COMMIT; INSERT INTO other VALUES (1 / n); ROLLBACK; END $$""")
    with tracked() as end:
        shop.cursor().execute("CALL p(1)")
    with tracked() as failed, pytest.raises(shop.driver.DataError):
        shop.cursor().execute("CALL p(0)")

    assert (written(end), gaps(end)) == ({"public.target": None}, [])
    assert "target was written: a script or a procedure failed" in gaps(failed)[0]


@pytest.mark.parametrize("first", ["", VIEWS, "LOCK orders", "ALTER TABLE people ADD note text"])
def test_a_view_stays_an_input_and_its_edges_lead_to_its_tables(shop, tracked, first):
    if first != VIEWS:
        shop.run(VIEWS)
    with tracked() as end, shop.connect() as connection:
        connection.cursor().execute(first or "SELECT 1")
        began = time.monotonic()
        connection.cursor().execute(FROM_VIEW)
        assert time.monotonic() - began < 1

    assert read(end) == {"mart.spend", "public.big", "public.orders", "public.people"}
    assert edges_to(end, "public.target") == TO_TABLES
    assert written(end)["public.target"] == shop.count("target")
    assert first == VIEWS or set(routines(end)) == {"mart.spend", "public.big"}
    assert not gaps(end)


def test_a_write_through_a_view_is_its_tables(shop2, tracked):
    shop2.run("CREATE VIEW slim (n) AS SELECT a FROM target WHERE b IS NULL")
    with tracked() as end:
        shop2.cursor().execute("INSERT INTO slim SELECT id FROM orders")
    with tracked() as deleted:
        shop2.cursor().execute("DELETE FROM slim")

    assert (written(end), gaps(end)) == ({"public.target": 3}, [])
    assert edges_to(end, "target") == {"a": {"orders.id IDENTITY"}}
    assert edges_to(deleted, "target") == {"*": {"target.b FILTER"}}
    assert "lifecycleStateChange" not in deleted["outputs"][0]["facets"]


def test_a_materialized_view_is_a_table_that_its_query_fills(shop2, tracked):
    with tracked() as made:
        shop2.cursor().execute("CREATE MATERIALIZED VIEW kept (n) AS SELECT id FROM orders")
    with tracked() as end:
        shop2.cursor().execute("REFRESH MATERIALIZED VIEW kept; INSERT INTO target SELECT n FROM kept")

    assert written(made) == {"public.kept": 3}
    assert edges_to(end, "kept") == {"n": {"orders.id IDENTITY"}}
    assert edges_to(end, "target") == {"a": {"kept.n IDENTITY"}}
    assert not gaps(end)


TRIGGER = """CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN DELETE FROM other; RETURN NEW; END';
CREATE TRIGGER audit AFTER INSERT ON target FOR EACH ROW EXECUTE FUNCTION f()"""
RULE = "CREATE RULE away AS ON INSERT TO target DO INSTEAD (INSERT INTO other VALUES (1); DELETE FROM other)"
KEY = "ALTER TABLE other ADD FOREIGN KEY (a) REFERENCES orders ON DELETE CASCADE"
PARTS = "CREATE TABLE whole (a int) PARTITION BY LIST (a); CREATE TABLE part PARTITION OF whole DEFAULT"


@pytest.mark.parametrize("in_transaction", [False, True])
@pytest.mark.parametrize(
    ("setup", "sql", "gap"),
    [
        (TRIGGER, "INSERT INTO target VALUES (1)", "the trigger audit on public.target"),
        (TRIGGER, "UPDATE target SET a = 1", None),
        (RULE, "INSERT INTO target VALUES (1)", "the rule away"),
        (KEY, "DELETE FROM orders WHERE id = 1", "cascades to"),
        (KEY, "TRUNCATE orders CASCADE", "cascades to"),
        (KEY, "UPDATE orders SET id = id + 5", None),
        (PARTS, "INSERT INTO whole SELECT id FROM orders", None),
        (PARTS, "INSERT INTO part VALUES (1)", "is a part of"),
    ],
)
def test_a_write_that_reaches_further_says_so(shop2, tracked, setup, sql, gap, in_transaction):
    if not in_transaction:
        shop2.run(setup)
    with tracked() as end:
        shop2.cursor().execute(f"{setup}; {sql}" if in_transaction else sql)

    assert gap in " ".join(gaps(end)) if gap else not gaps(end)
    assert setup != RULE or not written(end)


def test_views_that_are_dropped_with_a_table_are_a_gap(shop2, tracked):
    shop2.run(VIEWS)
    with tracked() as end:
        shop2.cursor().execute("DROP TABLE other CASCADE; DROP TABLE people CASCADE")

    assert gaps(end) == ["unsupported: the view mart.spend is dropped with public.people"]
    assert ev.gap_kinds(end) == {"unsupported"}
