"""The end of a process whose disk goes with it."""

import itertools
import signal
import time
from datetime import timedelta

import pytest

from lineage_emitters import config
from lineage_emitters.transport import pods
from lineage_emitters.transport.delivery import FLUSH_TIMEOUT, TASK_FLUSH_TIMEOUT
from lineage_emitters.transport.outbox import Outbox
from lineage_emitters.transport.retry import Outage
from support.machine import assert_all_in_order, emitter_program, lines_of

POD = {"KUBERNETES_SERVICE_HOST": "marker.invalid"}
LOST = "will be lost when this pod ends"

TRACKS = """
import lineage_emitters
for name in "abc":
    with lineage_emitters.track(name):
        pass
"""


def failing(times, answer=503):
    count = itertools.count()
    return lambda event: answer if next(count) < times else 200


@pytest.mark.parametrize(
    ("environ", "vanishes", "patience", "task_limit"),
    [
        ({}, False, 2, 10),
        ({"KUBERNETES_SERVICE_HOST": ""}, False, 2, 10),
        (POD, True, 15, 16),
        ({**POD, "LINEAGE_EMITTERS_LASTING_DISK": "true"}, False, 2, 10),
        ({**POD, "LINEAGE_EMITTERS_LASTING_DISK": "perhaps"}, True, 15, 16),
        (
            {**POD, "LINEAGE_EMITTERS_FLUSH_PATIENCE": "3s", "LINEAGE_EMITTERS_FLUSH_TIMEOUT": "4s"},
            True,
            3,
            4,
        ),
    ],
)
def test_a_pod_with_no_lasting_disk_waits_15_s_unless_told_otherwise(
    tmp_path, environ, vanishes, patience, task_limit
):
    settings = config.load({**environ, "HOME": str(tmp_path)}, tmp_path)

    assert (settings.disk_vanishes, settings.flush_patience) == (vanishes, timedelta(seconds=patience))
    assert pods.time_to_wait(settings, TASK_FLUSH_TIMEOUT) == timedelta(seconds=task_limit)
    assert pods.time_to_wait(settings, FLUSH_TIMEOUT) == (settings.flush_timeout or FLUSH_TIMEOUT)


def test_it_logs_which_events_are_lost_and_both_cures_but_no_key(machine, dead_backend):
    url = dead_backend.url.replace("//", "//ann:hunter22@")

    done = machine.python("-c", emitter_program("nightly"), LINEAGE_EMITTERS_URL=url, **POD)

    (line,) = [line for line in done.stderr.splitlines() if LOST in line]
    assert (done.returncode, "hunter22" in done.stderr) == (0, False)
    for part in ("2 events for", "Connection refused", "START of nightly (run ", "COMPLETE of nightly"):
        assert part in line
    assert "serve --forward" in line
    assert "LINEAGE_EMITTERS_LASTING_DISK" in line


def test_with_a_lasting_disk_the_events_only_wait(machine):
    done = machine.python("-c", emitter_program("a"), LINEAGE_EMITTERS_LASTING_DISK="1", **POD)
    assert (LOST in done.stderr, "the next run" in done.stderr) == (False, True)


def test_events_with_no_usable_url_are_logged_as_lost_too(machine):
    done = machine.python("-c", emitter_program("a"), LINEAGE_EMITTERS_URL="localhost:1", **POD)
    assert f"is unusable), and {LOST}: START of a" in done.stderr


def test_it_keeps_trying_whatever_the_back_off_and_takes_along_what_others_left(machine, backend):
    backend.answer = lambda event: 503
    before = machine.write("first", 1, **POD)
    (outbox,) = Outbox.all_of(config.Settings(home=machine.home))
    now = time.time()
    outbox.set_outage(Outage(reason="down", failures=30, last_try=now, delay=60, given_up=now))
    backend.answer = failing(6)

    done = machine.python("-c", emitter_program("second"), LINEAGE_EMITTERS_FLUSH_PATIENCE=None, **POD)

    assert (LOST in before.stderr, LOST in done.stderr) == (True, False)
    assert_all_in_order(backend.events, before.stdout + done.stdout)


def test_it_does_not_try_again_sooner_than_the_backend_asks(machine, backend):
    backend.answer = lambda event: (503, {"Retry-After": "1"})
    machine.python("-c", emitter_program("a"), **POD)
    (outbox,) = Outbox.all_of(config.Settings(home=machine.home))
    outbox.set_outage(Outage(reason="busy", failures=1, last_try=time.time(), delay=200, asked_to_wait=True))
    backend.requests.clear()

    done = machine.python("-c", emitter_program("b"), **POD)

    assert (backend.requests, "4 events for" in done.stderr, LOST in done.stderr) == ([], True, True)


def test_a_script_of_many_runs_waits_for_its_first_and_at_its_exit(machine):
    losses = [line for line in machine.python("-c", TRACKS, **POD).stderr.splitlines() if LOST in line]
    assert [line.split()[1] for line in losses] == ["2", "6"]


def test_a_transport_that_waits_in_emit_says_nothing_is_lost_before_a_run_ends(machine):
    done = machine.write("job", 0, "exit", OPENLINEAGE__TRANSPORT__WAIT_IN_EMIT="true", **POD)
    (line,) = [line for line in done.stderr.splitlines() if LOST in line]
    assert "COMPLETE of job" in line


def test_after_sigterm_dbts_handler_leaves_a_pod_the_time_to_try(machine, backend):
    backend.answer = failing(3)
    program = f"""
import os, signal
from dbt_lineage_emitters import sigterm
sigterm.MAX_SECONDS = 0
sigterm.Sigterm(lambda: exec({emitter_program("dbt")!r}, {{}}), disk_vanishes=True).arm()
os.kill(os.getpid(), signal.SIGTERM)
"""
    done = machine.python("-c", program, LINEAGE_EMITTERS_FLUSH_PATIENCE=None, **POD)

    assert (done.returncode, lines_of(backend.events)) == (-signal.SIGTERM, ["dbt START", "dbt COMPLETE"])


@pytest.mark.parametrize(("environ", "patience"), [({}, "1.75"), (POD, "15.0")])
def test_airflows_shorter_patience_gives_way_in_a_pod(machine, environ, patience):
    program = """
import sys, types
conf = types.SimpleNamespace(get=lambda *names, fallback: fallback)
sys.modules["lineage_emitters_airflow.compat"] = types.SimpleNamespace(conf=lambda: conf)
from lineage_emitters_airflow import section
print(section.load_settings().flush_patience.total_seconds())
"""
    done = machine.python("-c", program, LINEAGE_EMITTERS_FLUSH_PATIENCE=None, **environ)
    assert done.stdout.strip() == patience, done.stderr
