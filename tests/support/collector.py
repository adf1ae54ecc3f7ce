"""A real collector in a process of its own, and events to send it."""

import json
import os
import subprocess
import sys
import uuid
from datetime import datetime, timedelta, timezone

import requests

from support.backend import free_port, wait_until

COMMAND = [sys.executable, "-m", "lineage_emitters"]


class Collector:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.store = folder / "home" / "store" / "collector.db"
        self.process = None

    def declare(self, text):
        (self.folder / "lineage.new").write_text(text)
        (self.folder / "lineage.new").replace(self.folder / "lineage.toml")

    def environment(self, **settings):
        named = {f"LINEAGE_EMITTERS_{key.upper()}": value for key, value in settings.items()}
        return {
            **os.environ,
            "HOME": str(self.folder),
            "LINEAGE_EMITTERS_HOME": str(self.folder / "home"),
            **named,
        }

    def start(self, declared=None, *arguments, before=None, **settings):
        if declared is not None:
            self.declare(declared)
        with (self.folder / "errors.log").open("a") as errors:
            self.process = subprocess.Popen(
                [*COMMAND, "serve", "--port", str(self.port), *arguments],
                cwd=self.folder,
                env=self.environment(**settings),
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                preexec_fn=before,
            )
        assert self.process.stdout.readline().startswith("Listening on"), self.errors()
        return self

    def kill(self):
        if self.process:
            with self.process:
                self.process.kill()

    def errors(self):
        return (self.folder / "errors.log").read_text()

    def post(self, body, route="api/v1/lineage", **headers):
        data = json.dumps(body) if isinstance(body, dict | list) else body
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return requests.post(f"{self.url}/{route}", data=data, headers=named, timeout=30)

    def send(self, *events):
        for event in events:
            assert self.post(event).status_code == 200

    def status(self):
        return requests.get(f"{self.url}/api/v1/status", timeout=30).json()

    def exported(self):
        events, place = [], {}
        while not place or place["after"] != place["last"]:
            page = requests.get(f"{self.url}/api/v1/export", params=place, timeout=60).json()
            events += map(json.loads, page["events"])
            place = {"after": page["next"], "last": page["last"]}
        return events

    def source(self, name):
        return next((each for each in self.status()["sources"] if each["name"] == name), None)

    def wait_for(self, name, state=None, findings=None, seconds=30):
        """Until the source is in this state, with exactly these findings."""
        seen = [None]

        def holds():
            seen[0] = source = self.source(name)
            return (
                source and state in (None, source["state"]) and findings in (None, kinds(source)) and source
            )

        try:
            return wait_until(holds, seconds, pause=0.1)
        except AssertionError:
            raise AssertionError(f"{name} did not become {state} with {findings}: {seen[0]}") from None

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        assert not self.process or "Traceback" not in self.errors(), self.errors()


def kinds(source):
    return {finding["kind"] for finding in source["findings"]}


def message(source, kind):
    return next(finding["message"] for finding in source["findings"] if finding["kind"] == kind)


def ago(**duration):
    return datetime.now(timezone.utc) - timedelta(**duration)


def event(
    job, state="COMPLETE", run=None, time=None, *, kind="JOB", integration="DBT", parent=None, **run_facets
):
    """As another emitter would send it."""
    if parent:
        run_facets["parent"] = {
            "run": {"runId": parent["run"]["runId"]},
            "job": {**parent["job"], "facets": None},
        }
    return {
        "eventType": state,
        "eventTime": (time or ago()).isoformat(),
        "producer": "urn:test",
        "run": {"runId": run or str(uuid.uuid4()), "facets": run_facets},
        "job": {
            "namespace": "prod",
            "name": job,
            "facets": {"jobType": {"integration": integration, "jobType": kind}},
        },
        "outputs": [{"namespace": "file", "name": "/data/out"}],
    }
