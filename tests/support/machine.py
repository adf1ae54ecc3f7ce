"""Real processes that share one home, and what must be true of the events that they deliver."""

import json
import os
import subprocess
import sys
from pathlib import Path

WRITER = str(Path(__file__).with_name("writer.py"))
STATES = ["START", "RUNNING", "COMPLETE"]
NO_TRANSPORT = dict.fromkeys(("OPENLINEAGE__TRANSPORT__TYPE", "OPENLINEAGE__TRANSPORT__URL"))


class Machine:
    def __init__(self, folder, url):
        self.folder, self.home = folder, folder / "home"
        self.env = {
            **os.environ,
            "HOME": str(folder),
            "LINEAGE_EMITTERS_HOME": str(self.home),
            "LINEAGE_EMITTERS_FLUSH_PATIENCE": "1s",
            "OPENLINEAGE__TRANSPORT__TYPE": "lineage_emitters.OutboxTransport",
            "OPENLINEAGE__TRANSPORT__URL": url,
        }
        self._started = []

    def start(self, *arguments, stdin=False, **env):
        process = subprocess.Popen(
            [sys.executable, "-W", "ignore::DeprecationWarning", *map(str, arguments)],
            cwd=self.folder,
            env={name: value for name, value in {**self.env, **env}.items() if value is not None},
            stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self._started.append(process)
        return process

    def python(self, *arguments, **env):
        process = self.start(*arguments, **env)
        stdout, stderr = process.communicate(timeout=120)
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def write(self, *arguments, **env):
        done = self.python(WRITER, *arguments, **env)
        assert done.returncode == 0, done.stderr
        return done

    def cli(self, *arguments, **env):
        return self.python("-m", "lineage_emitters", *arguments, **env)

    def outbox(self):
        (status,) = json.loads(self.cli("outbox", "--json").stdout)["destinations"]
        return status

    def stop(self):
        for process in self._started:
            with process:
                process.kill()


def lines_of(events):
    return [f"{event['job']['name']} {event['eventType']}" for event in events]


def assert_all_in_order(events, emitted):
    """Each of the `emitted` lines arrived; a run's in order, and none before its parent's START."""
    first = {}
    for position, line in enumerate(lines_of(events)):
        first.setdefault(line, position)
    assert emitted.strip()
    assert set(emitted.splitlines()) - set(first) == set()
    for line, position in first.items():
        job, state = line.split()
        earlier = [f"{job} {each}" for each in STATES[: STATES.index(state)] if "." in job or each == "START"]
        for forerunner in [*earlier, f"{job.partition('.')[0]} START"]:
            assert first.get(forerunner, len(events)) <= position, f"{line} overtook {forerunner}"


def emitter_program(*names):
    """For `python -c`: our own emitter sends a run of each name."""
    return f"""
from lineage_emitters import config
from lineage_emitters.context.runs import new_run_id
from lineage_emitters.emitter import Emitter
from lineage_emitters.model import Engine, Job, Run, State

emitter = Emitter(config.load())
for name in {names}:
    job = Job(namespace="n", name=name, kind="TASK", source="s")
    run = Run(id=new_run_id(), job=job, engine=Engine("python", "3"))
    emitter.start(run)
    emitter.finish(run, State.COMPLETE)
    print(name, "START\\n" + name, "COMPLETE")
emitter.close()
"""
