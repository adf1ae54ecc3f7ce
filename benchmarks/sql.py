"""SQL lineage beside its peers, in CPU time: on the TPC queries, on a wide query, and as the input grows.

Run it in the environment of environments/bench-sql.txt. It exits 1 if a target is missed.
"""

import argparse
import gc
import json
import logging
import statistics
import sys
import time
import warnings
from importlib import metadata
from pathlib import Path

import sqlglot
from sqlglot import exp
from sqlglot.lineage import lineage

from lineage_emitters.sql.script import trace


def ours(case):
    return trace(case["sql"], case["dialect"], case["schema"], schema=case.get("default_schema"))


def with_sqlglot(case):
    """All columns in one call and without trimming, which is its fastest form."""
    query = sqlglot.parse_one(case["sql"], case["dialect"]).expression
    place = {"schema": case["nested"], "db": case.get("default_schema")}
    return lineage(None, query, dialect=case["dialect"], trim_selects=False, **place)


def with_sqllineage(case):
    from sqllineage.config import SQLLineageConfig
    from sqllineage.core.metadata.dummy import DummyMetaDataProvider
    from sqllineage.runner import LineageRunner

    provider = DummyMetaDataProvider({name: list(columns) for name, columns in case["schema"].items()})
    with SQLLineageConfig(DEFAULT_SCHEMA=case.get("default_schema") or ""):
        return LineageRunner(case["sql"], dialect="sparksql", metadata_provider=provider).get_column_lineage()


def with_openlineage(case):
    import openlineage_sql

    return openlineage_sql.parse([case["sql"]], dialect="generic").column_lineage


def cpu(work, *arguments, repeats=5):
    """The least of several times, in seconds."""
    times = []
    gc.collect()
    for _ in range(repeats):
        start = time.process_time()
        work(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def tpc_cases(path):
    cases = [json.loads(line) for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    for case in cases:
        case["nested"] = {}
        for name, columns in case["schema"].items():
            level = case["nested"]
            for part in name.split("."):
                level = level.setdefault(part, {})
            level.update(columns)
    return cases


def on_tpc(cases):
    peers = {
        "lineage-emitters": (ours, 5),
        "sqlglot": (with_sqlglot, 5),
        "sqllineage": (with_sqllineage, 1),
        "openlineage-sql": (with_openlineage, 5),
    }
    times = {name: {} for name in peers}
    for number, case in enumerate(cases):  # In turns, so that all meet the same load.
        for name, (work, repeats) in peers.items():
            try:
                times[name][number] = cpu(work, case, repeats=repeats)
            except Exception as error:  # noqa: BLE001  A peer's failure is a result.
                print(f"{name} fails on {case['id']}: {type(error).__name__}", file=sys.stderr)
    print(f"{len(cases)} TPC queries           median ms   total ms   times ours")
    ratios = {}
    for name, each in times.items():
        ratios[name] = (
            sum(each.values()) / sum(times["lineage-emitters"][number] for number in each) if each else 0
        )
        if each:
            label, median = f"{name} {metadata.version(name)}", statistics.median(each.values())
            print(f"  {label:<25}{median * 1000:8.2f}{sum(each.values()) * 1000:11.0f}{ratios[name]:13.2f}")
    return verdict("sqlglot.lineage / ours", ratios["sqlglot"], ratios["sqlglot"] >= 3, "at least 3")


def through_ctes(columns, ctes):
    """Each CTE passes on most columns, and computes every tenth from two."""
    names = [f"c{number}" for number in range(columns)]
    listed = ", ".join(
        name if at % 10 else f"{name} + {names[at - 1]} AS {name}" for at, name in enumerate(names)
    )
    steps = ", ".join(f"t{number + 1} AS (SELECT {listed} FROM t{number})" for number in range(ctes))
    return f"CREATE TABLE wide AS WITH {steps} SELECT * FROM t{ctes}", {"t0": names}


def unions(arms):
    return "CREATE TABLE n AS " + " UNION ".join(f"SELECT a, b FROM t{each}" for each in range(arms)), {}


def joins(tables):
    joined = " ".join(f"JOIN t{each + 1} ON t{each + 1}.k = t{each}.k" for each in range(tables))
    return f"CREATE TABLE n AS SELECT t0.a FROM t0 {joined}", {}


def statements(count):
    step = "CREATE TEMP TABLE x{0} AS SELECT a, b FROM s{0}; INSERT INTO t{0} (a) SELECT a + b FROM x{0};"
    return "\n".join(map(step.format, range(count // 2))), {}


def rows(count):
    return "INSERT INTO t (a, b) VALUES " + ", ".join(f"({each}, 'some text')" for each in range(count)), {}


def traced_cpu(sql, schemas):
    assert trace(sql, "postgres", schemas).lineage.writes
    return cpu(trace, sql, "postgres", schemas)


def on_wide():
    sql, schemas = through_ctes(1000, 10)
    assert len(trace(sql, "postgres", schemas).lineage.writes[0].edges) == 1100
    assert isinstance(sqlglot.parse_one(sql, "postgres"), exp.Create)
    parsing, tracing = cpu(sqlglot.parse_one, sql, "postgres"), traced_cpu(sql, schemas)
    print(f"1,000 columns through 10 CTEs: {tracing * 1000:.0f} ms; parsing alone {parsing * 1000:.0f} ms")
    return verdict("ours / parsing", tracing / parsing, tracing < 2 * parsing, "under 2")


def on_growth():
    print("Ten times the size")
    met = True
    for name, make, size in [
        ("columns", lambda count: through_ctes(count, 10), 100),
        ("CTEs", lambda count: through_ctes(20, count), 50),
        ("arms of a union", unions, 200),
        ("joins", joins, 100),
        ("statements", statements, 200),
        ("rows of VALUES", rows, 50_000),
    ]:
        small, large = traced_cpu(*make(size)), traced_cpu(*make(size * 10))
        label = f"{size:,} to {size * 10:,} {name} ({large * 1000:.0f} ms)"
        met &= verdict(label, large / small, large / small < 15, "about 10")
    return met


def verdict(name, ratio, met, target):
    print(f"  {name}: {ratio:.2f} (target: {target}){'' if met else '  MISSED'}")
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tpc", nargs="?", type=Path, help="JSON lines, each with id, sql, dialect and schema")
    path = parser.parse_args().tpc
    logging.disable()
    warnings.simplefilter("ignore")
    met = [on_wide(), on_growth()]
    if path:
        met.append(on_tpc(tpc_cases(path)))
    else:
        print("The peers are not measured without a file of TPC queries: make bench-sql TPC=FILE")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
