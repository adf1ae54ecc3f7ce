"""Backends that others wrote, run for real on loopback, each with a database on a private Postgres."""

import json
import os
import subprocess
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta, timezone

import requests
import yaml
from confluent_kafka.admin import AdminClient, NewTopic

from support import ROOT
from support.backend import free_port, wait_until
from support.postgres import private_postgres

RENTGEN_TOPIC = "input.runs"


@contextmanager
def _serving(command, log, **more):
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file, **more) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def marquez(folder):
    """Yields its URL."""
    own, admin = ({"type": "http", "bindHost": "127.0.0.1", "port": free_port()} for _ in range(2))
    url, log = f"http://127.0.0.1:{own['port']}", folder / "marquez.log"
    with private_postgres() as (port, _):
        database = f"jdbc:postgresql://127.0.0.1:{port}/postgres"
        settings = {
            "server": {"applicationConnectors": [own], "adminConnectors": [admin]},
            "db": {"driverClass": "org.postgresql.Driver", "url": database, "user": "postgres"},
            "migrateOnStartup": True,
            "search": {"enabled": False},
        }
        (folder / "marquez.yml").write_text(yaml.safe_dump(settings))
        (jar,) = (ROOT / ".venvs" / "marquez" / "jars").glob("*.jar")
        with _serving(["java", "-Xmx512m", "-jar", jar, "server", folder / "marquez.yml"], log) as process:

            def answers():
                assert process.poll() is None, log.read_text()
                with suppress(requests.ConnectionError):
                    return requests.get(f"{url}/api/v1/namespaces", timeout=60).ok

            wait_until(answers, seconds=180, pause=0.5)
            yield url


@contextmanager
def rentgen(folder, servers):
    """Data.Rentgen's consumer. Yields a function that gives the rows of a query on its database."""
    admin = AdminClient({"bootstrap.servers": servers, "log_level": 0})
    admin.create_topics([NewTopic(RENTGEN_TOPIC, 3)])[RENTGEN_TOPIC].result(60)
    with private_postgres() as (port, psql):
        env = {
            **os.environ,
            "DATA_RENTGEN__DATABASE__URL": f"postgresql+asyncpg://postgres:none@127.0.0.1:{port}/postgres",
            "DATA_RENTGEN__KAFKA__BOOTSTRAP_SERVERS": json.dumps([servers]),
            "DATA_RENTGEN__CONSUMER__AUTO_OFFSET_RESET": "earliest",
        }
        python = [ROOT / ".venvs" / "rentgen" / "bin" / "python", "-m"]
        since = (datetime.now(timezone.utc) - timedelta(days=2)).isoformat()
        for step in (("migrations", "upgrade", "head"), ("scripts.create_partitions", "--start", since)):
            command = [*python, f"data_rentgen.db.{step[0]}", *step[1:]]
            done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr

        def rows(query):
            found = json.loads(psql(f"SELECT coalesce(json_agg(q), '[]') FROM ({query}) q"))
            return [tuple(each.values()) for each in found]

        consumer = [*python, "data_rentgen.consumer", "--host", "127.0.0.1", "--port", str(free_port())]
        with _serving(consumer, folder / "rentgen.log", cwd=folder, env=env):
            yield rows
