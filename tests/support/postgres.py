"""A private Postgres on loopback, and what an event says of its tables."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support.backend import free_port
from support.events import edges, rows, run_facet


@contextmanager
def private_postgres(more_options=""):
    """Yields its port, and a function that runs SQL and returns what psql prints."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs, port = Path(found).resolve().parent, free_port()
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            command = [programs / program, *arguments]
            return subprocess.run(
                command, user=user, cwd=folder, check=True, capture_output=True, text=True
            ).stdout

        data, options = f"{folder}/data", f"-p {port} -k {folder} -c listen_addresses=127.0.0.1 -c fsync=off"
        call("initdb", "--no-sync", "--auth=trust", "--username=postgres", data)
        call(
            "pg_ctl", "start", "--wait", "-D", data, "-l", f"{folder}/log", "-o", f"{options} {more_options}"
        )
        try:
            yield (
                port,
                lambda sql: call("psql", "-XAt", "-h", folder, "-p", str(port), "-U", "postgres", "-c", sql),
            )
        finally:
            call("pg_ctl", "stop", "-D", data, "-m", "immediate")


def written(event):
    """Each output as `schema.table`, with its row count."""
    return {each["name"].partition(".")[2]: rows(each) for each in event["outputs"]}


def read(event):
    return {each["name"].partition(".")[2] for each in event["inputs"]}


def edges_to(event, table):
    (output,) = (each for each in event["outputs"] if each["name"].endswith(f".{table}"))
    return edges(output)


def gaps(event):
    """The messages of the gaps, but for those of columns that the program fills."""
    listed = (run_facet(event, "lineageEmitters_gaps") or {"gaps": []})["gaps"]
    return [f"{gap['kind']}: {gap['message']}" for gap in listed if "from the program" not in gap["message"]]
