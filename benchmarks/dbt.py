"""The CPU time of `dbt run` on generated models: plain, with the hook, and under dbt-ol, taken in turns.

    .venvs/bench-dbt/bin/python benchmarks/dbt.py [--models 200] [--rounds 3]

It exits 1 if a target is missed. dbt runs on DuckDB with 4 threads, on a project that is already parsed
and a database that is empty. The receiver is this process, so its work counts for nobody.
On a shared machine the same work can take half as long again a minute later. So the commands of a round
start together and are stopped and resumed in turns, which gives each the same machine.
"""

from __future__ import annotations

import argparse
import compileall
import os
import random
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import dbt_lineage_emitters
import lineage_emitters

MAX_RATIO = 1.15
MAX_OUTAGE_SECONDS = 4.0
MAX_OFF_MS = 5.0
TURN_SECONDS = 0.3
COLUMNS = [f"c{number}" for number in range(10)]
BIN = Path(sys.executable).parent

_OFF = """
import time, dbt.cli.main
began = time.process_time()
import dbt_lineage_emitters
dbt_lineage_emitters.plugins[0]("lineage_emitters")
print((time.process_time() - began) * 1000)
"""


class Way(NamedTuple):
    command: list[str]
    variables: dict[str, str]


class Taken(NamedTuple):
    cpu: float
    events: int


class Receiver(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    received: ClassVar[list[str]] = []  # The first part of each request's path.

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.received.append(self.path.split("/")[1])
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_: Any) -> None:
        pass


def write_project(folder: Path, models: int) -> None:
    """A twentieth make data. Each of the others joins two earlier ones, in dbt's house style."""
    chance, roots = random.Random(0), max(models // 20, 2)
    (folder / "models").mkdir(parents=True)
    (folder / "dbt_project.yml").write_text("name: bench\nprofile: bench\n")
    output = "{type: duckdb, path: bench.duckdb, threads: 4}"
    (folder / "profiles.yml").write_text(f"bench: {{target: dev, outputs: {{dev: {output}}}}}")
    for number in range(models):
        if number < roots:
            sql = (
                f"select range as id, {', '.join(f'range % 7 as {name}' for name in COLUMNS)} from range(100)"
            )
        else:
            left, right = (
                f"{{{{ ref('m{chance.randrange(tables)}') }}}}" for tables in [number // 2 + 1] * 2
            )
            # As in public projects, a seventh have syntax that needs sqlglot's whole parser.
            sums = "(a.{0} + b.{0}) % 7" if number % 7 == 0 else "coalesce(a.{0}, 0) - b.{0}"
            picked = (f"{chance.choice(['a.{0}', sums])} as {{0}}".format(name) for name in COLUMNS)
            sql = (
                f"with a as (select * from {left}), b as (select * from {right}),\n"
                f"final as (select a.id, {', '.join(picked)} from a join b on a.id = b.id where a.c0 >= 0)\n"
                "select * from final"
            )
        kind = "view" if number >= models * 2 // 3 else "table"
        (folder / "models" / f"m{number}.sql").write_text(f"{{{{ config(materialized='{kind}') }}}}\n{sql}")


def start(folder: Path, way: Way) -> subprocess.Popen[bytes]:
    (folder / "bench.duckdb").unlink(missing_ok=True)
    foreign = ("LINEAGE_EMITTERS", "OPENLINEAGE", "DBT_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    env |= {"PATH": f"{BIN}{os.pathsep}{env['PATH']}", "DO_NOT_TRACK": "1", **way.variables}
    env["LINEAGE_EMITTERS_HOME"] = str(folder / "home")
    with (folder / "output").open("w") as log:
        return subprocess.Popen(
            way.command, cwd=folder, env=env, stdout=log, stderr=log, start_new_session=True
        )


def take(ways: dict[Path, Way]) -> list[Taken]:
    """Each in a folder of its own, and only one at a time."""
    Receiver.received.clear()
    running, cpu = {}, {}
    try:
        for folder, way in ways.items():
            running[folder] = start(folder, way)
            os.killpg(running[folder].pid, signal.SIGSTOP)
        while running:
            for folder, process in list(running.items()):
                os.killpg(process.pid, signal.SIGCONT)
                time.sleep(TURN_SECONDS)
                pid, status, usage = os.wait4(process.pid, os.WNOHANG)
                if pid:
                    cpu[folder], running.pop(folder).returncode = usage.ru_utime + usage.ru_stime, status
                    if status or "lineage-emitters: could not" in (folder / "output").read_text():
                        sys.exit(f"{process.args} failed:\n{(folder / 'output').read_text()[-2000:]}")
                elif len(running) > 1:
                    os.killpg(process.pid, signal.SIGSTOP)
    finally:
        for process in running.values():
            os.killpg(process.pid, signal.SIGKILL)
    return [Taken(cpu[folder], Receiver.received.count(folder.name)) for folder in ways]


def outage(folder: Path, expected: int) -> bool:
    """The wait is timed from dbt's last line, since whole runs differ by more than it."""
    met = True
    for trouble in ("refuses connections", "never answers"):
        with socket.create_server(("127.0.0.1", 0)) as silent:
            port = silent.getsockname()[1]
            if trouble == "refuses connections":
                silent.close()
            variables = _hooked(f"http://127.0.0.1:{port}")
            take({folder: Way(["dbt", "run"], variables)})
            waited = time.time() - (folder / "target" / "run_results.json").stat().st_mtime
        with serving(port):
            arrived = take({folder: Way(["lineage-emitters", "flush"], variables)})[0].events
        print(
            f"backend {trouble}: dbt exits {waited:.1f} s after its results; "
            f"{arrived} of {expected} events arrive later"
        )
        met &= waited < MAX_OUTAGE_SECONDS and arrived == expected
    return met


def _hooked(url: str) -> dict[str, str]:
    return {"LINEAGE_EMITTERS_DBT": "1", "LINEAGE_EMITTERS_URL": f"{url}/hook"}


@contextmanager
def serving(port: int = 0) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", port), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--models", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only-cost", action="store_true", help="leave out dbt-ol and the outages")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, serving() as url:
        plain, hook, peer = (Path(name, each) for each in ("plain", "hook", "dbt-ol"))
        ways = {plain: Way(["dbt", "run"], {}), hook: Way(["dbt", "run"], _hooked(url))}
        if not options.only_cost:
            variables = {"OPENLINEAGE_URL": url, "OPENLINEAGE_ENDPOINT": "dbt-ol/api/v1/lineage"}
            ways[peer] = Way(["dbt-ol", "run"], variables)
        write_project(plain, options.models)
        take({plain: Way(["dbt", "parse"], {})})
        for folder in ways.keys() - {plain}:
            shutil.copytree(plain, folder)
        for package in (lineage_emitters, dbt_lineage_emitters):  # As when they are installed from a wheel.
            compileall.compile_dir(package.__path__[0], quiet=1)
        rounds = [take(ways) for _ in range(options.rounds)]
        print(f"{options.models} models; medians of {options.rounds} rounds, each ratio within its round")
        ratios = {}
        for place, folder in enumerate(ways):
            each = [taken[place].cpu / taken[0].cpu for taken in rounds]
            cpu, events = map(statistics.median, zip(*(taken[place] for taken in rounds), strict=True))
            ratios[folder] = statistics.median(each)
            print(
                f"{folder.name:7} {cpu:6.1f} s CPU  {ratios[folder]:.2f}x "
                f"({min(each):.2f} to {max(each):.2f})  {events:.0f} events"
            )
        expected = 2 * options.models + 2
        met = ratios[hook] <= MAX_RATIO and {taken[1].events for taken in rounds} == {expected}
        met &= options.only_cost or outage(hook, expected)
        off = float(subprocess.check_output([sys.executable, "-c", _OFF], cwd=plain))
        print(f"switched off: {off:.1f} ms")
    return int(not (met and off < MAX_OFF_MS))


if __name__ == "__main__":
    sys.exit(main())
