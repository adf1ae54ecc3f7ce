"""What the listener finds and costs, beside plain Spark and the official listener.

    .venvs/spark-4.1/bin/python benchmarks/spark.py [--writes 100] [--rounds 3] [--only cost exit wide memory]

It exits 1 if a target is missed. `make bench` fetches the official jar. The drivers of a
round run side by side, so that they meet the same machine. The receiver, this process, counts for nobody.
"""

from __future__ import annotations

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import ClassVar

from lineage_emitters_spark.arguments import submit_arguments

MAX_SHARE = 0.5  # Of the CPU time that the official listener adds.
MAX_LISTENER_MS = 5
MAX_EXIT_SECONDS = 1
MAX_WIDE_MS = 100
MAX_GROWTH_MB = 5

BIN = Path(sys.executable).parent
JOB = Path(__file__).resolve().with_name("spark_job.py")
COMMON = {
    "master": "local[1]",
    "ui.enabled": "false",
    "sql.shuffle.partitions": 1,
    # Spark's own record of the past would hide any growth of ours.
    **dict.fromkeys(
        ("sql.ui.retainedExecutions", "ui.retainedJobs", "ui.retainedStages", "ui.retainedTasks"), 20
    ),
}


class Receiver(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    events: ClassVar[dict[str, list]] = defaultdict(list)  # By the first part of the path.

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.endswith("lineage"):
            self.events[self.path.split("/")[1]].append(body)
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


def flags(way, url):
    conf = {**COMMON, "openlineage.transport.type": "http", "openlineage.transport.url": url}
    conf["openlineage.transport.endpoint"] = f"/{way}/lineage"
    attach = submit_arguments() if way == "ours" else []
    if way == "official":
        attach = ["--jars", str(next(BIN.parent.glob("connectors/openlineage-spark*.jar")))]
        conf["extraListeners"] = "io.openlineage.spark.agent.OpenLineageSparkListener"
    return [*attach, *(word for key, value in conf.items() for word in ("--conf", f"spark.{key}={value}"))]


def submit(way, url, *arguments):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        kept = {name: value for name, value in os.environ.items() if "LINEAGE" not in name}
        own = {
            "PATH": f"{BIN}:{kept['PATH']}",
            "LINEAGE_EMITTERS_HOME": f"{folder}/home",
            "SPARK_LOCAL_IP": "127.0.0.1",
        }
        command = [BIN / "spark-submit", *flags(way, url), JOB, *map(str, arguments)]
        done = subprocess.run(command, cwd=folder, env=kept | own, capture_output=True, text=True)
        exited = time.time()
    if done.returncode:
        sys.exit(f"{way} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    figures = json.loads(done.stdout.splitlines()[-1])
    return {**figures, "exit": exited - figures["ended"]}


def side_by_side(ways, url, *arguments):
    with ThreadPoolExecutor(len(ways)) as pool:
        return dict(zip(ways, pool.map(lambda way: submit(way, url, *arguments), ways), strict=True))


def found_by(way):
    """Datasets as (direction, name), and edges as (source, its column, output, column or None, type)."""
    found = set()
    for event in map(json.loads, Receiver.events[way]):
        for direction in ("inputs", "outputs"):
            found |= {(direction, Path(each["name"]).name) for each in event.get(direction, ())}
        for output in event.get("outputs", ()):
            facet = output["facets"].get("columnLineage", {})
            listed = {name: each["inputFields"] for name, each in facet.get("fields", {}).items()}
            for column, sources in {**listed, None: facet.get("dataset", ())}.items():
                found |= {
                    (
                        Path(source["name"]).name,
                        source["field"],
                        Path(output["name"]).name,
                        column,
                        how["type"],
                    )
                    for source in sources
                    for how in source["transformations"]
                }
    return found


def is_matched(theirs, ours):
    """We list a key once, as INDIRECT. The official listener may list it for each column, or as DIRECT."""
    is_key = len(theirs) > 2 and (theirs[3] is None or theirs[4] == "INDIRECT")
    return theirs in ours or (is_key and (*theirs[:3], None, "INDIRECT") in ours)


def check(name, value, limit, unit=""):
    verdict = "" if value <= limit else "  MISSED"
    print(f"{name}: {value:.2f}{unit} (target: at most {limit}{unit}){verdict}", flush=True)
    return value <= limit


def cost(url, options):
    ways = ["plain", "ours", "official"]
    rounds = [side_by_side(ways, url, "writes", options.writes, "--cpu") for _ in range(options.rounds)]

    def usual(way, figure):
        return statistics.median(each[way][figure] for each in rounds)

    print(f"Plain Spark, {options.writes} writes: {usual('plain', 'jvm'):.1f} s of CPU")
    added = {}
    for way in ways[1:]:
        seconds = [each[way]["jvm"] + each[way]["python"] - each["plain"]["jvm"] for each in rounds]
        added[way], listed = statistics.median(seconds), ", ".join(f"{each:+.1f}" for each in seconds)
        print(f"  {way}: {added[way]:+.1f} s ({listed}), {len(Receiver.events[way]) // len(rounds)} events")
    print(f"  of ours, in Python: {usual('ours', 'python'):.2f} s")
    ours, theirs = found_by("ours"), found_by("official")
    missing = sorted((each for each in theirs if not is_matched(each, ours)), key=str)
    print(f"Datasets and edges: ours {len(ours)}, official {len(theirs)}", *missing, sep="\n  only theirs: ")
    yield bool(theirs) and check("Found only by the official listener", len(missing), 0)
    yield check("Our share of its added CPU", added["ours"] / added["official"], MAX_SHARE)
    yield check("Listener CPU for a write", usual("ours", "listener_ms"), MAX_LISTENER_MS, " ms")


def exit(url, options):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        cases = [("plain", url), ("ours", url), ("ours", f"http://127.0.0.1:{deaf.getsockname()[1]}")]
        rounds = [[submit(way, at, "writes", 0)["exit"] for way, at in cases] for _ in range(options.rounds)]
    plain, answering, hanging = map(statistics.median, zip(*rounds, strict=True))
    yield check(f"Added to an exit of {plain:.2f} s", answering - plain, MAX_EXIT_SECONDS, " s")
    yield check("The same, with a backend that hangs", hanging - plain, MAX_EXIT_SECONDS, " s")


def wide(url, _):
    taken = submit("ours", url, "wide", 1000)["taken"]
    shim, python = map(statistics.median, zip(*taken, strict=True))
    print(f"A write of 1,000 computed columns: listener {shim:.0f} ms ({taken[0][0]:.0f} the first time)")
    print(f"  Python, up to the delivered event: {python:.0f} ms")
    yield check("Both together", shim + python, MAX_WIDE_MS, " ms")


def memory(url, _):
    for job, count in (("queries", 2000), ("tasks", 20000)):
        taken = side_by_side(["plain", "ours"], url, job, count)
        plain, ours = taken["plain"]["heap_mb"], taken["ours"]
        grown = f"heap {ours['heap_mb']:+.1f} MiB (plain {plain:+.1f}), Python {ours['python_mb']:+.1f}"
        print(f"{count:,} {job}: {grown}")
        yield check(
            "Growth beyond plain Spark's", ours["heap_mb"] + ours["python_mb"] - plain, MAX_GROWTH_MB, " MiB"
        )


def main():
    parts = {each.__name__: each for each in (cost, exit, wide, memory)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--writes", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    met = [
        each
        for name in options.only
        for each in parts[name](f"http://127.0.0.1:{server.server_port}", options)
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
