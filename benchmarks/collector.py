"""The collector under load, beside a bare server that only syncs each body to a file, in one run.

Two collectors are filled, one with ten times the other's events, and then asked in turns, so that both meet
the same load. The senders are other processes on the same machine. It takes about five minutes, reads memory
from /proc, and exits 1 if a target is missed.
"""

from __future__ import annotations

import http.client
import json
import multiprocessing
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import datetime, timezone
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

SENDERS = 8
SOURCES = 5_000
SIZES = (20_000, 200_000)
TRIES = 9
COMMAND = [sys.executable, "-m", "lineage_emitters"]


def template() -> str:
    """A dbt run's event of 7 KB, with a schema and column lineage."""
    about = {"_producer": "urn:benchmark", "_schemaURL": "urn:benchmark:facet"}
    names, table = [f"column_{number}" for number in range(27)], {"namespace": "postgres://db:5432"}
    schema = {**about, "fields": [{"name": name, "type": "bigint"} for name in names]}
    direct = [{"type": "DIRECT", "subtype": "IDENTITY"}]
    fields = {
        name: {
            "inputFields": [{**table, "name": "db.raw.a@SOURCE", "field": name, "transformations": direct}]
        }
        for name in names
    }
    facets = {"schema": schema, "columnLineage": {**about, "fields": fields}}
    return json.dumps(
        {
            "eventType": "@STATE",
            "eventTime": "@TIME",
            "producer": "urn:benchmark",
            "run": {
                "runId": "@RUN",
                "facets": {"processing_engine": {**about, "name": "dbt", "version": "1"}},
            },
            "job": {"namespace": "prod", "name": "dbt-run-project_@SOURCE"},
            "inputs": [{**table, "name": "db.raw.a@SOURCE", "facets": {"schema": schema}}],
            "outputs": [{**table, "name": "db.mart.b@SOURCE", "facets": facets}],
        },
        separators=(",", ":"),
    )


def send(port: int, runs: range) -> None:
    """Each event in a request of its own, and the next only once that is acknowledged."""
    connection, text = http.client.HTTPConnection("127.0.0.1", port), template()
    for number in runs:
        of_run = text.replace("@SOURCE", str(number % SOURCES)).replace("@RUN", str(uuid.uuid4()))
        for state in ("START", "COMPLETE"):
            body = of_run.replace("@STATE", state).replace("@TIME", datetime.now(timezone.utc).isoformat())
            connection.request("POST", "/api/v1/lineage", body.encode())
            answer = connection.getresponse()
            if answer.status != 200:
                raise RuntimeError(answer.read())
            answer.read()


def rate(port: int, count: int) -> float:
    with ProcessPoolExecutor(SENDERS) as senders:
        began = time.perf_counter()
        shares = [range(number, count // 2, SENDERS) for number in range(SENDERS)]
        list(senders.map(send, [port] * SENDERS, shares))
        return count / (time.perf_counter() - began)


def bare_server(port: int, path: Path) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def store(body: bytes) -> None:
        os.write(descriptor, body)
        os.fsync(descriptor)

    async def take(request: Request) -> Response:
        await run_in_threadpool(store, await request.body())
        return Response()

    uvicorn.run(
        Starlette(routes=[Route("/api/v1/lineage", take, methods=["POST"])]), port=port, log_level="error"
    )


def bare_rate(folder: Path) -> float:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = multiprocessing.Process(target=bare_server, args=(port, folder / "bodies"))
    server.start()
    try:
        time.sleep(2)
        return rate(port, SIZES[0])
    finally:
        server.kill()


@contextmanager
def collector(folder: Path, sources: int = SOURCES) -> Iterator[tuple[int, int]]:
    """Half of its sources have an interval, and half a cron in one of two time zones."""
    zones = ("UTC", "Europe/Berlin")
    entries = [
        f'[[sources]]\nname = "dbt/project_{n}"\n'
        + ('every = "1h"' if n % 2 else f'cron = "{n % 60} {n % 23} * * *"\ntimezone = "{zones[n % 4 // 2]}"')
        for n in range(sources)
    ]
    (folder / "collector").mkdir(parents=True, exist_ok=True)
    (folder / "collector" / "lineage.toml").write_text("\n".join(entries))
    with subprocess.Popen(
        [*COMMAND, "serve", "--port", "0"],
        cwd=folder / "collector",
        env=environment(folder),
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield int(re.findall(r":(\d+),", process.stdout.readline())[0]), process.pid
        finally:
            process.terminate()


def environment(folder: Path, **more: str) -> dict[str, str]:
    kept = {
        name: value for name, value in os.environ.items() if not name.startswith(("LINEAGE_", "OPENLINEAGE"))
    }
    return {**kept, "LINEAGE_EMITTERS_HOME": str(folder / "home"), **more}


def route_seconds(port: int) -> float:
    connection, began = http.client.HTTPConnection("127.0.0.1", port), time.perf_counter()
    connection.request("GET", "/api/v1/status")
    text = connection.getresponse().read()
    seconds = time.perf_counter() - began
    if json.loads(text)["coverage"]["emitting"] != SOURCES:
        raise RuntimeError("not every source is judged to emit")
    return seconds


def command_seconds(folder: Path, port: int) -> float:
    """With its start-up and its table."""
    env = environment(folder, LINEAGE_EMITTERS_COLLECTOR=f"http://127.0.0.1:{port}")
    began = time.perf_counter()
    subprocess.run([*COMMAND, "status"], cwd=folder, env=env, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def memory_mib(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def main() -> int:
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        top = Path(name)
        bare = bare_rate(top)
        ports, pids = zip(*(stack.enter_context(collector(top / str(size))) for size in SIZES), strict=True)
        rates = [rate(port, size) for port, size in zip(ports, SIZES, strict=True)]
        tries = [[(route_seconds(port), command_seconds(top, port)) for port in ports] for _ in range(TRIES)]
        route, command = (
            [statistics.median(each[at][kind] for each in tries) for at in range(len(SIZES))]
            for kind in (0, 1)
        )
        memory = list(map(memory_mib, pids))
        disk = [(top / f"{size}/home/store/collector.db").stat().st_size / size / 1024 for size in SIZES]

    print(f"Events of {len(template()) / 1024:.1f} KB from {SENDERS} senders; {SOURCES:,} sources.")
    print(f"The bare server takes {bare:,.0f} a second.\n")
    print(f"{'events stored':32}" + "".join(f"{size:12,}" for size in SIZES))
    for label, values in {
        "events a second": rates,
        "  of the bare server's": [each / bare for each in rates],
        "status route, median s": route,
        "status command, median s": command,
        "memory, MiB": memory,
        "KB on disk an event": disk,
    }.items():
        print(f"{label:32}" + "".join(f"{value:12,.2f}" for value in values))
    targets = [
        ("500 / events a second", 500 / min(rates), 1.0),
        ("status command, s", max(command), 1.0),
        ("status route, large / small", route[1] / route[0], 1.3),
        ("memory, large / small", memory[1] / memory[0], 1.3),
    ]
    print()
    return verdict(targets)


def verdict(targets: list[tuple[str, float, float]]) -> int:
    for label, value, limit in targets:
        print(f"{label:32}{value:12.2f}  {'within' if value <= limit else 'MISSES'} {limit}")
    return int(any(value > limit for _, value, limit in targets))


if __name__ == "__main__":
    sys.exit(main())
