"""Tasks in pods, whose homes are deleted, send through a relay that is killed while its backend is away."""

import shutil
import time

from support.backend import wait_until
from support.machine import WRITER

POD = {"KUBERNETES_SERVICE_HOST": "marker.invalid"}


def run_pods(machine, relay, backend, *, outage_seconds):
    """Return the lines that the tasks have emitted, and their logs. The backend is up again by then."""
    emitted, logs = [], []

    def task(meanwhile=lambda process: ""):
        home = machine.folder / f"pod-{len(emitted)}"
        process = machine.start(
            *(WRITER, f"task{len(emitted)}", 5),
            OPENLINEAGE__TRANSPORT__URL=relay.url,
            LINEAGE_EMITTERS_HOME=str(home),
            LINEAGE_EMITTERS_FLUSH_PATIENCE=None,
            **POD,
        )
        first = meanwhile(process)
        emitted.append(first + process.stdout.read())
        logs.append(process.stderr.read())
        assert process.wait() == 0, logs[-1]
        shutil.rmtree(home)

    def kill_the_relay(process):
        first = process.stdout.readline()
        relay.kill()
        relay.start(None, "--forward", backend.url)
        return first

    relay.start(None, "--forward", backend.url)
    task()
    wait_until(lambda: backend.events)
    backend.answer = lambda event: 503  # For the connections that are open.
    backend.stop()
    end = time.monotonic() + outage_seconds
    task()
    task(kill_the_relay)
    while time.monotonic() < end:
        task()
    backend.answer = lambda event: 200
    backend.start()
    return "".join(emitted), "".join(logs)
