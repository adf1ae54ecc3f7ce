"""`why`, `impact`, `check` and `report` on 10,000 tables and a million column edges, and ingest, in one run.

Two collectors hold one graph, one with ten times the other's runs, and are asked in turns. Each question is
about another table, and nothing but the names is remembered between questions. The baseline is a recursive
query on a plain, indexed table of the column edges, which gives only names. It takes 7 to 15 minutes, and
exits 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import http.client
import json
import random
import sqlite3
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from datetime import datetime, timedelta, timezone
from functools import cache
from pathlib import Path
from typing import Any

import networkx as nx

import collector
from lineage_emitters.store import log
from lineage_emitters.store.database import opened

LAYERS, WIDTH, COLUMNS = 20, 500, 49  # Each column has two sources, and each table two join keys.
HISTORIES = (3, 30)  # Runs of each job.
PROJECT = 100  # Tables in a dbt project, each of which is a declared source.
SIZES = ((50, 300), (400, 600), (850, 1_000))  # Of the walks that are timed.
TRIES = 15
NAMESPACE = "postgres://db:5432"
LIMIT_MS = 100
DASHBOARDS = 2_000
REPORTS = {
    **{kind: kind for kind in ("slo", "cost", "coverage")},
    "audit of a table": "audit&dataset=shop.layer_9.table_9",
    "audit of a tag": "audit&tag=pii",
}


def name(number: int) -> str:
    return (
        f"shop.layer_{number // WIDTH}.table_{number % WIDTH}" if number >= 0 else f"shop.raw.table_{-number}"
    )


@cache
def sources(number: int) -> tuple[int, ...]:
    """Two of the layer before, and near its own place."""
    layer, place = divmod(number, WIDTH)
    near = random.Random(number).sample(range(-12, 13), 2)
    return tuple((layer - 1) * WIDTH + (place + each) % WIDTH for each in near)


def edges(number: int) -> Iterator[tuple[int, str, str | None]]:
    for source in sources(number):
        yield source, "id", None
        yield from ((source, f"column_{at}", f"column_{at}") for at in range(COLUMNS))


@cache
def sides(number: int) -> dict[str, object]:
    fields: dict[str | None, list[object]] = {"id": []}
    for source, column, target in edges(number):
        way = (
            {"type": "DIRECT", "subtype": "TRANSFORMATION"}
            if target
            else {"type": "INDIRECT", "subtype": "JOIN"}
        )
        field = {"namespace": NAMESPACE, "name": name(source), "field": column, "transformations": [way]}
        fields.setdefault(target, []).append(field)
    keys = fields.pop(None)
    schema = {"schema": {"fields": [{"name": each, "type": "bigint"} for each in fields]}}
    lineage = {"fields": {column: {"inputFields": each} for column, each in fields.items()}, "dataset": keys}
    return {
        "inputs": [
            {"namespace": NAMESPACE, "name": name(each), "facets": schema} for each in sources(number)
        ],
        "output": {
            "namespace": NAMESPACE,
            "name": name(number),
            "facets": {**schema, "columnLineage": lineage},
        },
    }


def event(number: int, days_ago: int, today: datetime) -> dict[str, object]:
    """Every day has a new commit. On the last, one model in fifty has new SQL."""
    chance, project = random.Random(number * 1_000 + days_ago), number // PROJECT
    when, told = today - timedelta(days=days_ago, seconds=LAYERS * WIDTH - number), sides(number)
    listed = ",\n".join(f"a.column_{at} + b.column_{at}" for at in range(COLUMNS))
    sql = f"select {listed}\nfrom a join b using (id)\nwhere day = '{when:%Y-%m-%d}'"
    sql += " and paid" * (days_ago == 0 and number % 50 == 0)
    parent = {
        "run": {"runId": f"{project:08}-0000-4000-8000-{days_ago:012}"},
        "job": {"name": f"dbt-run-project_{project}"},
    }
    counted = {"outputStatistics": {"rowCount": round(chance.gauss(100_000, 3_000))}}
    return {
        "eventType": "COMPLETE",
        "eventTime": when.isoformat(),
        "run": {"runId": f"{chance.getrandbits(128):032x}", "facets": {"parent": parent}},
        "job": {
            "namespace": "prod",
            "name": f"model.project_{project}.table_{number}",
            "facets": {
                "jobType": {"integration": "DBT", "jobType": "MODEL"},
                "sql": {"query": sql},
                "sourceCodeLocation": {"version": f"{days_ago:040}"},
            },
        },
        "inputs": told["inputs"],
        "outputs": [{**told["output"], "outputFacets": counted}],
    }


def fill(folder: Path, days: int) -> None:
    """Straight into the store, by the code that the collector uses."""
    path, today = folder / "home" / "store" / "collector.db", datetime.now(timezone.utc)
    if path.exists():
        return
    with opened(path, wait=False) as database:
        with database.writing() as db:
            log.derive(db)
        for days_ago in reversed(range(days)):
            with database.writing() as db:
                made = (event(number, days_ago, today) for number in range(LAYERS * WIDTH))
                log.append(
                    db, (log.arrival(each, None, today.timestamp() - days_ago * 86_400) for each in made)
                )


def baseline() -> sqlite3.Connection:
    db = sqlite3.connect(":memory:")
    db.execute("CREATE TABLE edges (why, impact, source_column, target_column)")
    rows = (
        (name(number), name(source), *more)
        for number in range(LAYERS * WIDTH)
        for source, *more in edges(number)
    )
    db.executemany("INSERT INTO edges VALUES (?, ?, ?, ?)", rows)
    db.executescript("CREATE INDEX up ON edges (why, impact); CREATE INDEX down ON edges (impact, why)")
    return db


def baseline_ms(db: sqlite3.Connection, question: str, table: str) -> float:
    other, began = "impact" if question == "why" else "why", time.perf_counter()
    query = f"""WITH RECURSIVE walk(name) AS (
        VALUES (?) UNION SELECT {other} FROM walk JOIN edges ON {question} = name
    ) SELECT name FROM walk"""
    db.execute(query, (table,)).fetchall()
    return 1_000 * (time.perf_counter() - began)


def chosen(graph: nx.DiGraph, least: int, most: int) -> list[tuple[str, int]]:
    """Tables whose walk is of that size, with the size."""
    shuffled = random.Random(least).sample(sorted(graph), len(graph))
    sized = ((table, len(nx.descendants(graph, table))) for table in shuffled)
    return [
        each
        for each, _ in zip((each for each in sized if least <= each[1] <= most), range(TRIES), strict=False)
    ]


def answer_ms(port: int, route: str, size: int) -> float:
    """Up to the answer's last byte, over loopback."""
    connection, began = http.client.HTTPConnection("127.0.0.1", port), time.perf_counter()
    connection.request("GET", route)
    text = connection.getresponse().read()
    took = 1_000 * (time.perf_counter() - began)
    if len(json.loads(text)["datasets"]) != size:
        raise RuntimeError(f"{route} does not reach {size} datasets")
    return took


def walks(ports: list[int]) -> Iterator[tuple[str, float, list[float], float]]:
    """A label; the median size, the time for each history, and the baseline's."""
    db = baseline()
    graph = nx.DiGraph(db.execute("SELECT DISTINCT impact, why FROM edges").fetchall())
    for question in ("why", "impact"):
        for least, most in SIZES:
            tables = chosen(graph.reverse() if question == "why" else graph, least, most)
            plain = statistics.median(baseline_ms(db, question, table) for table, _ in tables)
            for column in ("", "column_7"):
                tries = [
                    [
                        answer_ms(port, f"/api/v1/{question}?dataset={table}&column={column}", size)
                        for port in ports
                    ]
                    for table, size in tables
                ]
                times = [statistics.median(each) for each in zip(*tries, strict=True)]
                yield (
                    question + " --column" * bool(column),
                    statistics.median(size for _, size in tables),
                    times,
                    plain,
                )


def rules(kinds: int) -> dict[str, object]:
    """Each is about ten tables, so that every table has one, and asks for so many kinds of check in turn."""
    asked = [
        {"never_receives": ["pii"]},
        {"fresh_within": "30d"},
        {
            "ready_by": f"{datetime.now(timezone.utc):%H:%M}",
            "ready_after": f"{datetime.now(timezone.utc):%H:%M}",
        },
        *({key: True} for key in ("upstream_healthy", "rows", "nulls", "duration", "schema")),
    ]
    listed = [
        {"dataset": name(number)[:-1] + "?"}
        | {
            key: value
            for at in range(kinds)
            for key, value in asked[(number // 10 + at) % len(asked)].items()
        }
        for number in range(0, LAYERS * WIDTH, 10)
    ]
    tagged = [f"{name(-number)}.column_7" for number in range(50, WIDTH, 100)]
    return {"tags": {"pii": tagged}, "rules": listed}


def posted(port: int, route: str, declared: object, tries: int) -> tuple[float, dict[str, Any]]:
    """The median of its seconds, and the answer."""
    times, body = [], json.dumps(declared).encode()
    for _ in range(tries):
        connection, began = http.client.HTTPConnection("127.0.0.1", port), time.perf_counter()
        connection.request("POST", f"/api/v1/{route}", body, {"Content-Type": "application/json"})
        text = (response := connection.getresponse()).read()
        times.append(time.perf_counter() - began)
        if response.status != 200:
            raise RuntimeError(f"{route} answers {response.status}: {text[:200]!r}")
    return statistics.median(times), json.loads(text)


def check_seconds(port: int, kinds: int) -> tuple[float, int]:
    """With how many violations there are."""
    seconds, answer = posted(port, "check", rules(kinds), tries=5)
    if (answer["rules"], answer["datasets"], answer["errors"]) != (LAYERS * WIDTH // 10, LAYERS * WIDTH, []):
        raise RuntimeError("the rules do not cover every table")
    return seconds, len(answer["violations"])


def report_seconds(port: int) -> dict[str, float]:
    """Every table has two objectives, and the last layers feed dashboards."""
    last = range(LAYERS * WIDTH - DASHBOARDS, LAYERS * WIDTH)
    fed = [{"from": name(number), "to": f"Board {number}", "kind": "dashboard"} for number in last]
    declared = rules(8) | {"edges": fed}
    return {
        label: posted(port, f"report?kind={query}", declared, tries=1)[0] for label, query in REPORTS.items()
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the stores here, and use those that are there")
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        top = parser.parse_args().folder or Path(scratch)
        folders = [top / str(days) for days in HISTORIES]
        with ProcessPoolExecutor(2) as pool:
            list(pool.map(fill, folders, HISTORIES))
        ports = [
            stack.enter_context(collector.collector(each, LAYERS * WIDTH // PROJECT))[0] for each in folders
        ]
        found = list(walks(ports))
        checks = {kinds: [check_seconds(port, kinds) for port in ports] for kinds in (1, 8)}
        reports = report_seconds(ports[0])
        bare, rate = collector.bare_rate(Path(scratch)), collector.rate(ports[-1], collector.SIZES[0])

    print(f"{LAYERS * WIDTH:,} tables, {LAYERS * WIDTH * len(list(edges(0))):,} column edges; median ms.\n")
    print(
        f"{'':18}{'datasets':>9}"
        + "".join(f"{days:>6} runs" for days in HISTORIES)
        + f"{'ratio':>8}{'baseline':>10}{'ratio':>8}"
    )
    for label, size, (short, long), plain in found:
        timed = f"{short:11.1f}{long:11.1f}{long / short:8.2f}"
        print(f"{label:18}{size:9,.0f}{timed}{plain:10.1f}{long / plain:8.1f}")
    print(f"\n`check` of {LAYERS * WIDTH // 10:,} rules, in seconds:")
    for kinds, ((short, _), (long, count)) in checks.items():
        print(f"{kinds} kinds in each{count:12,}{short:11.2f}{long:11.2f}{long / short:8.2f}")
    print(f"\n`report` with {HISTORIES[0]} runs, in seconds:")
    for label, seconds in reports.items():
        print(f"{label:27}{seconds:11.2f}")
    print(f"\nThe larger store takes {rate:,.0f} events a second,", end=" ")
    print(f"{rate / bare:.2f} of the bare server's {bare:,.0f}.\n")
    targets = [
        ("slowest answer, ms", max(max(times) for _, _, times, _ in found), LIMIT_MS),
        ("long history / short", max(long / short for _, _, (short, long), _ in found), 1.3),
        ("1,000 rules, seconds", max(seconds for seconds, _ in checks[1]), 2.0),
        ("500 / events a second", 500 / rate, 1.0),
    ]
    return collector.verdict(targets)


if __name__ == "__main__":
    sys.exit(main())
