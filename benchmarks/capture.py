"""What capture costs a loop of small inserts on Postgres, beside the bare driver in the same run.

    python benchmarks/capture.py [STATEMENTS]

Each loop runs in a fresh process, since a watched driver cannot be made bare again. The bare and the watched
process take turns, a thousand statements at a time, so that both meet the same load on the machine.
"""

from __future__ import annotations

import importlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import cycle, product
from pathlib import Path
from typing import NamedTuple

STATEMENTS = 100_000
TURN = 1_000
LIMIT_MICROSECONDS = 20
DRIVERS = ("psycopg2", "psycopg")
# How it commits, and whether its values are literals.
LOOPS = (
    *product(("transaction", "autocommit"), (False, True)),
    ("commit each", False),
    ("two tables", False),  # They take turns, in one transaction.
)


class Cost(NamedTuple):
    driver: str
    mode: str
    inlined: bool
    bare: float  # Microseconds of CPU an insert.
    watched: float
    growth: float  # MB that the watched process's peak grew by, after the first tenth of its loop.

    @property
    def added(self) -> float:
        return self.watched - self.bare

    def __str__(self) -> str:
        values = "literals" if self.inlined else "parameters"
        return (
            f"{self.driver:9} {self.mode:12} {values:11} bare {self.bare:5.1f} µs, "
            f"capture adds {self.added:5.1f} µs, memory +{self.growth:.1f} MB"
        )


def measure(
    port: int, statements: int = STATEMENTS, drivers: tuple[str, ...] = DRIVERS, python: str = sys.executable
) -> Iterator[Cost]:
    """On the Postgres at this port of loopback, which trusts the user `postgres`."""
    for driver, (mode, inlined) in product(drivers, LOOPS):
        with ExitStack() as stack:
            home = stack.enter_context(tempfile.TemporaryDirectory())
            settings = {k: v for k, v in os.environ.items() if not k.startswith(("LINEAGE_", "OPENLINEAGE"))}
            loops = [
                stack.enter_context(
                    subprocess.Popen(
                        [
                            python,
                            __file__,
                            "--loop",
                            json.dumps([port, driver, mode, inlined, watched]),
                        ],
                        env={**settings, "LINEAGE_EMITTERS_HOME": home},
                        cwd=home,
                        stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE,
                        text=True,
                    )
                )
                for watched in (False, True)
            ]
            turns = [[_turn(loop) for loop in loops] for _ in range(max(statements // TURN, 1))]
            for loop in loops:
                loop.communicate()
                if loop.returncode:
                    raise RuntimeError(f"the loop on {driver} failed")
        bare, watched = (sum(turn[at][0] for turn in turns) / len(turns) / TURN * 1e6 for at in (0, 1))
        growth = (turns[-1][1][1] - turns[len(turns) // 10][1][1]) / 1024
        yield Cost(driver, mode, inlined, bare, watched, growth)


def _turn(loop: subprocess.Popen[str]) -> list[float]:
    assert loop.stdin and loop.stdout
    print(file=loop.stdin, flush=True)
    return list(json.loads(loop.stdout.readline()))


def _loop(port: int, driver: str, mode: str, inlined: bool, watched: bool) -> None:
    """For each line of input, runs one turn and prints its CPU seconds and the peak memory in kB."""
    import lineage_emitters
    from lineage_emitters.capture import recording

    with ExitStack() as stack:
        if watched:
            stack.enter_context(lineage_emitters.track("benchmark"))
        connection = importlib.import_module(driver).connect(host="127.0.0.1", port=port, user="postgres")
        connection.autocommit, commits = mode == "autocommit", mode == "commit each"
        tables = [f"benchmark_{os.getpid()}_{at}" for at in range(2 if mode == "two tables" else 1)]
        cursor, done = connection.cursor(), 0
        for table in tables:
            cursor.execute(f"CREATE TABLE {table} (id int, note text)")
        connection.commit()
        inserts = cycle([f"INSERT INTO {table} (id, note) VALUES (%s, %s)" for table in tables])
        for _ in sys.stdin:
            began = time.process_time()
            for number in range(done, done := done + TURN):
                if inlined:
                    cursor.execute(f"INSERT INTO {tables[0]} (id, note) VALUES ({number}, 'note {number}')")
                else:
                    cursor.execute(next(inserts), (number, f"note {number}"))
                if commits:
                    connection.commit()
            seconds = time.process_time() - began
            print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss]), flush=True)
        connection.commit()
        if active := recording.current():
            reported = sum(write.rows or 0 for write in active.so_far().writes)
            assert reported == done, f"{done} rows were written, and {reported} reported"
        cursor.execute(f"DROP TABLE {', '.join(tables)}")
        connection.commit()
        connection.close()


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["--loop"]:
        _loop(*json.loads(arguments[1]))
        return 0
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from support.postgres import private_postgres

    worst = 0.0
    with private_postgres() as (port, _):
        for cost in measure(port, int(arguments[0]) if arguments else STATEMENTS):
            print(cost, flush=True)
            worst = max(worst, cost.added / (2 if cost.mode == "commit each" else 1))  # With its COMMIT.
    return int(worst >= LIMIT_MICROSECONDS)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
