"""The commands of examples/deploy and of docs/operations.md, run as they are written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import requests
import yaml

from support import ROOT
from support.backend import wait_until
from support.collector import event
from support.machine import NO_TRANSPORT, emitter_program

DEPLOY = ROOT / "examples" / "deploy"
TOKEN = {"LINEAGE_EMITTERS_TOKEN": "only-for-this-test-0123456789"}


def described(name):
    """Its arguments and its variables."""
    text = (DEPLOY / name).read_text()
    if name.endswith(".service"):
        command = re.search("^ExecStart=(.*)", text, re.MULTILINE)[1]
        return shlex.split(command)[1:], dict(re.findall(r"^Environment=(\w+)=(.*)", text, re.MULTILINE))
    (container,) = list(yaml.safe_load_all(text))[-1]["spec"]["template"]["spec"]["containers"]
    return container["args"], {each["name"]: each["value"] for each in container["env"] if "value" in each}


def moved(name, machine, **more):
    """Into the test's folder, and onto loopback."""
    arguments, given = described(name)
    env = {key: f"{machine.folder}{it}" if it.startswith("/") else it for key, it in given.items()}
    if config := env.get("LINEAGE_EMITTERS_CONFIG"):
        Path(config).parent.mkdir(parents=True)
        Path(config).touch()
    here = [{"0.0.0.0": "127.0.0.1", "5000": "0"}.get(each, each) for each in arguments]
    return ["-m", "lineage_emitters", *here], {**NO_TRANSPORT, **env, **TOKEN, **more}


@pytest.mark.parametrize("name", ["lineage-collector.service", "collector.yaml"])
def test_a_collector_is_healthy_wants_its_token_and_stops_cleanly(name, machine):
    arguments, env = moved(name, machine)
    server = machine.start(*arguments, **env)
    url = re.search(r"http://[\d.:]+", server.stdout.readline())[0]
    assert requests.get(f"{url}/health", timeout=30).ok
    for token, status in (("wrong", 401), (*TOKEN.values(), 200)):
        shown = {"Authorization": f"Bearer {token}"}
        assert requests.post(f"{url}/api/v1/lineage", json=event("a"), headers=shown).status_code == status
    server.terminate()
    assert server.wait(30) == 0
    assert Path(env["LINEAGE_EMITTERS_HOME"], "store", "collector.db").exists()


@pytest.mark.parametrize("name", ["lineage-flush@.service", "flush-sidecar.yaml"])
def test_flush_delivers_what_a_job_has_left_and_stops_cleanly(name, machine, dead_backend):
    arguments, env = moved(name, machine, LINEAGE_EMITTERS_URL=dead_backend.url)
    assert machine.python("-c", emitter_program("job"), **env).returncode == 0
    backend, follower = dead_backend.start(), machine.start(*arguments, **env)
    wait_until(lambda: len(backend.events) == 2)
    follower.terminate()
    assert follower.wait(30) == 0


def test_a_backup_and_the_journal_restore_every_event(collector):
    section = (ROOT / "docs" / "operations.md").read_text().split("## Backup and restore")[1]
    backup, restore, catch_up = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    env = collector.environment(url=collector.url)
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"

    def do(*command):
        subprocess.run(command, cwd=collector.folder, env=env, check=True, capture_output=True)

    collector.start()
    do(sys.executable, "-c", emitter_program("before"))
    do("bash", "-ec", backup)
    do(sys.executable, "-c", emitter_program("after"))
    collector.kill()
    do("bash", "-ec", restore)
    collector.start()
    assert len(collector.exported()) == 2
    do("bash", "-ec", catch_up)
    assert len(collector.exported()) == 4
