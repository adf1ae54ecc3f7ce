"""Makes a sample of each format that lives in `home`: python make_sample.py N.tar.gz

Add one when a format's version changes. Never make an old one anew.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import requests

FILES = {
    "lineage.toml": """
home = "home"
outbox_max_age = "5200w"

[[rules]]
dataset = "totals"
fresh_within = "1s"
""",
    # A destination with the same name wherever this is unpacked. Events wait until there is a folder `out`.
    "openlineage.yml": "transport: {type: sink.Sink}\n",
    "sink.py": """
from openlineage.client.serde import Serde
from openlineage.client.transport import Config, Transport

class Sink(Transport):
    config_class = Config

    def __init__(self, config):
        pass

    def emit(self, event):
        with open("out/events.jsonl", "a") as file:
            print(Serde.to_json(event), file=file)
""",
}
SCRIPT = """
import getpass, os, socket
getpass.getuser, socket.gethostname = lambda: "etl", lambda: "worker"
import lineage_emitters
from lineage_emitters import config
from lineage_emitters.transport import beats, heartbeat
from lineage_emitters.transport.outbox import Outbox

with lineage_emitters.track("load") as run:
    run.reads("shop.raw.orders", namespace="postgres://db:5432", columns={"id": "integer"})
    run.writes("shop.mart.totals", namespace="postgres://db:5432", columns={"spent": "numeric"}, rows=3)
(outbox,) = Outbox.all_of(config.load())
outbox.dead.add(f"start_{run.id}_", b'{"eventType": "START"}', "HTTP 400")
dags = (beats.Dag(source="airflow/shop", owner="ann"),)
beat = beats.Beat(id="one", kind="scheduler", deployment="prod", dags=dags)
heartbeat.Heartbeat(config.load(), lambda _: beat)._beat()
with lineage_emitters.track("dies") as run:
    run.writes("shop.mart.half", namespace="postgres://db:5432", rows=1)
    os._exit(0)
"""


def main(archive):
    env = {name: value for name, value in os.environ.items() if "LINEAGE" not in name}
    with tempfile.TemporaryDirectory() as name:
        folder, command = Path(name), [sys.executable, "-m", "lineage_emitters"]
        here = {"cwd": folder, "env": env, "text": True}
        for file, text in FILES.items():
            (folder / file).write_text(text)
        subprocess.run([sys.executable, "-Bc", SCRIPT], check=True, **here)
        subprocess.run([*command, "why", "totals", "--journal"], check=True, **here)
        with subprocess.Popen([*command, "serve", "--port", "0"], stdout=subprocess.PIPE, **here) as server:
            url = server.stdout.readline().split()[2].rstrip("/,.")
            for line in next(folder.glob("home/journal/v1/*.jsonl")).read_text().splitlines():
                requests.post(f"{url}/api/v1/lineage", json=json.loads(line), timeout=30).raise_for_status()
            for beat in folder.glob("home/beats/v1/*.json"):
                requests.post(f"{url}/api/v1/heartbeat", beat.read_bytes(), timeout=30).raise_for_status()
            pushed = {"group": "shop", "sources": [{"name": "dbt/shop", "every": "1d"}]}
            requests.put(f"{url}/api/v1/sources", json=pushed, timeout=30).raise_for_status()
            server.terminate()
        with tarfile.open(archive, "w:gz") as packed:
            for path in sorted(folder.iterdir()):
                packed.add(path, path.name)


if __name__ == "__main__":
    main(sys.argv[1])
