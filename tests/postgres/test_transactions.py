"""Only what is committed is an output, and its count is the table's."""

import gc
import os
import signal
from contextlib import nullcontext
from functools import partial

import pytest

from lineage_emitters.capture import recording
from support import events as ev
from support.postgres import edges_to, gaps, read, written

COPY = "INSERT INTO target (a) SELECT id FROM orders"
ONE = "INSERT INTO other VALUES (1)"
DEFERRED = "CREATE TABLE strict (a int UNIQUE DEFERRABLE INITIALLY DEFERRED)"
TWINS = "INSERT INTO strict VALUES (1), (1)"


def as_counted(shop):
    return {f"public.{name}": rows for name in ("target", "other") if (rows := shop.count(name))}


def test_a_commit_is_reported_with_live_schemas_edges_and_counts(shop, tracked):
    sql = 'INSERT INTO target SELECT id, "City" FROM orders JOIN people USING (person) WHERE id > %s'
    with tracked() as end, shop.connect(host="LOCALHOST") as connection:
        connection.cursor().execute(sql, [1])
        connection.cursor().execute("CREATE TABLE made AS SELECT sum(amount) AS total FROM orders")

    target, made = end["outputs"]
    assert ev.identity(target) == (f"postgres://localhost:{shop.options['port']}", "postgres.public.target")
    assert written(end) == {"public.target": 2, "public.made": 1}
    assert read(end) == {"public.orders", "public.people"}
    assert ev.schema(made) == {"total": "numeric"}
    assert edges_to(end, "target") == {
        "a": {"orders.id IDENTITY"},
        "b": {"people.City IDENTITY"},
        "*": {"orders.id FILTER", "orders.person JOIN", "people.person JOIN"},
    }
    assert sql in end["job"]["facets"]["sql"]["query"]
    assert not gaps(end)


# A step that starts with ! fails, and one that starts with . is a method of the connection.
@pytest.mark.parametrize(
    ("autocommit", "steps"),
    [
        (False, [COPY, ".rollback", ONE, ".commit", COPY, ".close"]),
        (False, [COPY, "!SELECT 1 / 0", ".commit", ONE, ".commit"]),
        (False, [COPY, "!SELECT 1 / 0", "COMMIT", ".rollback", ONE, ".commit"]),
        (False, [ONE, "SAVEPOINT a", COPY, "SAVEPOINT b", ONE, 'ROLLBACK TO "a"', ONE, ".commit"]),
        (False, ["SAVEPOINT a", ONE, "SAVEPOINT a", COPY, "RELEASE a", "ROLLBACK TO A", ONE, ".commit"]),
        (False, [ONE, "SAVEPOINT a", "!INSERT INTO target VALUES (1 / 0)", "ROLLBACK TO a", COPY, ".commit"]),
        (False, [f"!SAVEPOINT a; {ONE}; SELECT 1 / 0", "ROLLBACK TO SAVEPOINT a", COPY, ".commit"]),
        (False, [COPY, "COMMIT AND CHAIN", ONE, ".rollback"]),
        (False, [COPY, TWINS, "!.commit", ONE, ".commit"]),
        (True, [COPY, "!INSERT INTO other VALUES (1 / 0)", COPY]),
        (True, ["BEGIN", COPY, "ROLLBACK", "START TRANSACTION", ONE, "END"]),
        (True, ["BEGIN", COPY, TWINS, "!COMMIT", ONE]),
        (True, [f"!{COPY}; SELECT 1 / 0", f"!{TWINS}", ONE]),
        (True, [f"BEGIN; {COPY}; ROLLBACK; {ONE}"]),
        (True, [f"!BEGIN; {COPY}; SELECT 1 / 0; COMMIT", "ROLLBACK", ONE]),
        (True, ["BEGIN", COPY, "PREPARE TRANSACTION 'x'", ONE, "COMMIT PREPARED 'x'"]),
        (True, ["BEGIN", COPY, "PREPARE TRANSACTION 'x'", ONE, "ROLLBACK PREPARED 'x'"]),
    ],
)
def test_the_outputs_are_what_the_database_kept(shop, tracked, autocommit, steps):
    shop.run(DEFERRED)
    with tracked() as end:
        connection = shop.connect(autocommit=autocommit)
        for step in steps:
            action = step.removeprefix("!")
            cursor = connection.cursor()
            run = getattr(connection, action[1:]) if action[0] == "." else partial(cursor.execute, action)
            with pytest.raises(shop.driver.Error) if step[0] == "!" else nullcontext():
                run()

    assert written(end) == as_counted(shop) != {}
    assert not gaps(end)


def test_a_with_block_that_raises_writes_nothing(shop, tracked):
    with tracked() as end, pytest.raises(KeyError), shop.connect() as connection:
        connection.cursor().execute("SELECT * FROM people")
        connection.cursor().execute(COPY)
        raise KeyError

    assert (read(end), written(end), gaps(end)) == ({"public.people"}, {}, [])


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_connection_that_is_dropped_rolls_back(shop, tracked):
    with tracked() as end:
        shop.driver.connect(**shop.options).cursor().execute(COPY)
        gc.collect()

    assert (written(end), gaps(end)) == ({}, [])


def test_a_transaction_that_outlives_the_run_is_a_gap_and_not_the_next_runs_write(shop, tracked):
    connection = shop.connect()
    with tracked() as first:
        connection.cursor().execute(COPY)
    with tracked() as second:
        connection.cursor().execute(ONE)
        connection.commit()

    assert written(first) == {}
    assert "target was written: a transaction was still open" in gaps(first)[0]
    assert written(second) == {"public.other": 1}


def test_a_commit_that_gets_no_answer_is_a_gap(shop, tracked):
    shop.run("""
        CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(5); END';
        CREATE CONSTRAINT TRIGGER die AFTER INSERT ON other INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION die()""")
    with tracked() as end:
        connection = shop.connect()
        connection.cursor().execute(COPY)
        connection.commit()
        connection.cursor().execute(COPY)
        connection.cursor().execute(ONE)
        with pytest.raises(shop.driver.OperationalError):
            connection.commit()

    assert written(end) == {"public.target": None}
    assert "unknown_outcome" in ev.gap_kinds(end)


def test_an_interrupt_in_a_statement_never_gives_a_wrong_count(shop, tracked):
    class Timeout(BaseException):
        pass

    def interrupt(*_):
        raise Timeout

    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        with tracked() as end:
            cursor = shop.cursor()
            cursor.execute(ONE)
            signal.setitimer(signal.ITIMER_REAL, 0.15)
            with pytest.raises(Timeout):
                cursor.execute("INSERT INTO other SELECT 1 FROM pg_sleep(0.4)")
    finally:
        signal.signal(signal.SIGALRM, before)

    if "unknown_outcome" in ev.gap_kinds(end):
        assert written(end) == {"public.other": None}
    else:  # psycopg 3 can cancel it, and then it knows.
        assert written(end) == as_counted(shop)


def test_a_script_that_fails_after_a_commit_is_exact_or_a_gap(shop, tracked):
    with tracked() as end, pytest.raises(shop.driver.DataError):
        shop.cursor().execute(f"BEGIN; {COPY}; COMMIT; {ONE}; SELECT 1 / 0")

    if shop.driver.__name__ == "psycopg":
        assert (written(end), gaps(end)) == (as_counted(shop), [])
    else:
        assert (written(end), ev.gap_kinds(end)) == ({}, {"unknown_outcome"})


def test_two_phase_commit_by_the_drivers_methods(shop, tracked):
    with tracked() as end:
        connection = shop.connect()
        for sql, prepares, commits in [(COPY, True, True), (ONE, True, False), (ONE, False, True)]:
            connection.tpc_begin(connection.xid(1, "a", "b"))
            connection.cursor().execute(sql)
            if prepares:
                connection.tpc_prepare()
            connection.tpc_commit() if commits else connection.tpc_rollback()

    assert (written(end), gaps(end)) == ({"public.target": 3, "public.other": 1}, [])


def test_on_write_is_called_once_a_commit_with_all_of_it(shop):
    active, seen = recording.Recording(), []
    active.on_write = lambda: seen.append(
        [(each.rows, each.schema[0].type) for each in active.so_far().writes]
    )
    with recording.into(active), shop.connect() as connection:
        connection.cursor().execute(COPY)
        connection.cursor().execute("CREATE TABLE made AS SELECT day FROM orders")
        assert not seen
    active.lineage()

    assert seen == [[(3, "integer"), (3, "date")]]


def test_a_forked_child_leaves_our_connection_alone(shop, tracked):
    with tracked() as end:
        cursor = shop.cursor()
        cursor.execute(COPY)
        if not (child := os.fork()):
            shop.driver.connect(**shop.options).close()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        cursor.execute(ONE)

    assert written(end) == as_counted(shop)
    assert ev.gap_kinds(end) - {"untraced_column"} == {"unobserved"}
