"""Nothing is lost and order is kept: real processes send to a real server on loopback that is made unwell."""

import json
import random
import signal
import sys
import time

import pytest

from support.backend import wait_until
from support.hosts import warnings_of
from support.machine import WRITER, assert_all_in_order, emitter_program, lines_of

PATIENT = {"LINEAGE_EMITTERS_FLUSH_PATIENCE": "20s"}


def restart(backend):
    backend.stop()
    backend.answer = lambda event: 200
    backend.start()


def test_a_healthy_backend_gets_each_event_once_over_a_few_connections(machine, backend):
    done = machine.write("a", 100, **PATIENT)
    assert_all_in_order(backend.events, done.stdout)
    assert (len(backend.events), warnings_of(done)) == (302, [])
    assert len(backend.connections) <= 8


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ("refused", "Connection refused"),
        ("hang", "no answer in time"),
        (500, "HTTP 500"),
        (503, "HTTP 503"),
        (429, "HTTP 429"),
        (401, "check the API key"),
        (404, "check the URL"),
        ((302, {"Location": "/login"}), "redirect"),
    ],
)
def test_events_wait_through_an_outage_with_one_warning(machine, dead_backend, trouble, cause):
    if trouble != "refused":
        dead_backend.start().answer = dead_backend.hang if trouble == "hang" else lambda event: trouble

    done = machine.write("a", 5)

    (warning,) = warnings_of(done)
    assert (cause in warning, "17 events wait" in warning, "closed False" in done.stderr) == (
        True,
        True,
        True,
    )
    restart(dead_backend)
    assert machine.cli("flush").returncode == 0
    assert_all_in_order(dead_backend.events, done.stdout)


def test_the_next_process_sends_what_an_outage_left_behind(machine, dead_backend):
    first = machine.write("a", 2)
    dead_backend.start()
    program = emitter_program("b").replace("emitter.close()", "import sys; sys.stdin.read()")
    with machine.start("-c", program, stdin=True) as second:
        wait_until(lambda: len(dead_backend.events) == 10)
        assert_all_in_order(dead_backend.events, first.stdout + second.communicate("")[0])


def test_after_one_process_gave_up_later_ones_do_not_wait(machine, backend):
    backend.answer = backend.hang
    machine.write("a", 0)
    # With no memory of the outage, this one would sit out its hour, and the test would time out.
    hour = {"LINEAGE_EMITTERS_FLUSH_PATIENCE": "1h", "LINEAGE_EMITTERS_FLUSH_TIMEOUT": "1h"}
    (warning,) = warnings_of(machine.write("b", 0, **hour))
    assert "4 events wait" in warning


def test_a_slow_backend_is_waited_for_while_there_is_progress_but_not_past_the_timeout(machine, backend):
    backend.answer = lambda event: time.sleep(0.2) or 200
    slow = {"LINEAGE_EMITTERS_LANES": "1", "LINEAGE_EMITTERS_FLUSH_PATIENCE": "2s"}
    assert "closed True" in machine.write("a", 5, **slow).stderr
    (warning,) = warnings_of(machine.write("b", 50, LINEAGE_EMITTERS_FLUSH_TIMEOUT="1s", **slow))
    assert "the time to wait ran out" in warning


def test_retry_after_is_kept_by_every_process_but_flush(machine, backend):
    backend.answer = lambda event: (429, {"Retry-After": "200"})
    emitted = machine.write("a", 2).stdout + machine.write("b", 2).stdout
    assert len(backend.requests) == 1
    backend.answer = lambda event: 200
    assert machine.cli("flush").returncode == 0
    assert_all_in_order(backend.events, emitted)


def test_a_flaky_backend_gets_everything_and_nothing_is_buried(machine, backend):
    chance = random.Random(1)
    backend.answer = lambda event: chance.choice([200] * 7 + [408, 500, 503])
    done = machine.write("a", 60, **PATIENT)
    assert_all_in_order(backend.events, done.stdout)
    assert machine.outbox()["dead_letters"] == 0


@pytest.mark.parametrize("status", [400, 422, 500])
def test_a_bad_event_becomes_a_dead_letter_and_holds_up_no_other_run(machine, backend, status):
    backend.answer = lambda event: status if event["job"]["name"] == "a.0" else 200

    done = machine.write("a", 20, **PATIENT)

    (warning,) = warnings_of(done)
    assert f"HTTP {status}" in warning
    assert set(lines_of(backend.events)) == {each for each in done.stdout.splitlines() if "a.0 " not in each}
    assert (machine.outbox()["dead_letters"], machine.outbox()["waiting"]) == (3, 0)


@pytest.mark.parametrize("names", ["Xabc", "abXcd", "abcX", "XYZab"])
def test_flush_finds_a_bad_event_wherever_it_stands_in_the_backlog(machine, dead_backend, names):
    machine.python("-c", emitter_program(*names))
    dead_backend.start().answer = lambda event: 500 if event["job"]["name"].isupper() else 200
    assert machine.cli("flush").returncode == 0
    assert {event["job"]["name"] for event in dead_backend.events} == set(filter(str.islower, names))
    assert machine.outbox()["dead_letters"] == 2 * sum(map(str.isupper, names))


def test_an_outage_of_500s_that_begins_in_mid_stream_buries_nothing(machine, backend):
    answers = iter([200, 500, 200, 200])
    backend.answer = lambda event: next(answers, 500)
    emitted = machine.write("a", 3, LINEAGE_EMITTERS_FLUSH_PATIENCE="3s").stdout
    assert machine.cli("flush").returncode == 1
    assert (machine.outbox()["dead_letters"], machine.outbox()["last_error"]) == (0, "HTTP 500")
    backend.answer = lambda event: 200
    assert machine.cli("flush").returncode == 0
    assert_all_in_order(backend.events, emitted)


def test_events_that_always_meet_a_502_stay_and_hold_up_no_other_run(machine, dead_backend):
    machine.python("-c", emitter_program(*"WXYZab"))
    dead_backend.start().answer = lambda event: 502 if event["job"]["name"].isupper() else 200
    assert machine.cli("flush").returncode == 1
    assert (len(dead_backend.events), machine.outbox()["waiting"]) == (4, 8)


def test_a_backend_that_is_back_is_noticed_at_the_end_of_the_next_process(machine, dead_backend):
    emitted = machine.write("a", 0).stdout
    dead_backend.start().answer = lambda event: time.sleep(0.4) or 200
    done = machine.write("b", 0, **PATIENT)
    assert "closed True" in done.stderr
    assert machine.cli("flush").returncode == 0
    assert_all_in_order(dead_backend.events, emitted + done.stdout)


def test_a_job_does_not_wait_for_the_backlog_of_others(machine, dead_backend):
    machine.write("a", 1000)
    dead_backend.start().answer = lambda event: time.sleep(0.1) or 200
    done = machine.write("b", 1, **PATIENT)
    assert_all_in_order(dead_backend.events, done.stdout)
    assert machine.outbox()["waiting"] > 1000


THREADS = """
import sys, time
from concurrent.futures import ThreadPoolExecutor
from lineage_emitters import OutboxTransport

def work(number):
    time.sleep(number * 0.011)
    transport = OutboxTransport(OutboxTransport.config_class.from_dict({"url": sys.argv[1]}))
    transport.emit({"run": {"runId": "1"}, "job": {"name": str(number)}})
    transport.close(0)  # It cuts nothing short, not even what is only in memory.
    return transport.close()

list(ThreadPoolExecutor(10).map(work, range(10)))
"""


@pytest.mark.parametrize("home", ["home", "a file/home"])
def test_one_callers_close_does_not_stop_the_sending_for_others(machine, backend, home):
    (machine.folder / "a file").touch()
    backend.answer = lambda event: time.sleep(0.02) or 200
    machine.python("-c", THREADS, backend.url, LINEAGE_EMITTERS_HOME=home, **PATIENT)
    assert sorted(numbers(backend)) == list(range(10))


def test_stray_and_missing_files_hide_no_event(machine, dead_backend):
    emitted = machine.write("a", 1).stdout
    (folder,) = machine.home.glob("outbox/v1/*")
    (folder / "destination").write_text("")
    (folder / "outage.json").write_text("[")
    (folder / "pending/0000000001/0.json").mkdir()
    (folder / "pending/0000000002").touch()
    assert machine.outbox()["waiting"] == 5
    dead_backend.start()
    assert machine.cli("flush").returncode == 0
    assert_all_in_order(dead_backend.events, emitted)


def test_a_request_that_hangs_holds_up_no_other_run(machine, backend):
    backend.answer = lambda event: backend.hang(event) if event["job"]["name"] == "a.0" else 200
    machine.write("a", 20, LINEAGE_EMITTERS_FLUSH_PATIENCE="3s")
    assert len(backend.events) == 59


def test_eight_writers_at_once_each_see_their_own_events_leave(machine, backend):
    writers = [machine.start(WRITER, f"w{number}", 40, **PATIENT) for number in range(8)]
    outputs = [writer.communicate(timeout=120) for writer in writers]
    assert [stderr.split()[:2] for _, stderr in outputs] == [["closed", "True"]] * 8
    assert_all_in_order(backend.events, "".join(stdout for stdout, _ in outputs))


def test_writers_that_are_killed_lose_nothing_that_emit_had_taken(machine, backend):
    emitted = ""
    for number in range(6):
        writer = machine.start(WRITER, f"w{number}", 10_000)
        emitted += "".join(writer.stdout.readline() for _ in range(20 + 17 * number))
        writer.kill()
        emitted += writer.stdout.read()
    assert machine.cli("flush").returncode == 0
    assert_all_in_order(backend.events, emitted)
    assert machine.outbox()["dead_letters"] == 0


def test_a_sender_that_is_killed_loses_nothing_and_repeats_only_in_place(machine, dead_backend):
    emitted = machine.write("a", 150).stdout
    dead_backend.start().answer = lambda event: time.sleep(0.02) or 200
    for _ in range(4):
        before, sender = len(dead_backend.events), machine.start("-m", "lineage_emitters", "flush")
        wait_until(lambda before=before: len(dead_backend.events) > before + 30)
        sender.kill()
    assert machine.cli("flush").returncode == 0
    assert_all_in_order(dead_backend.events, emitted)
    for number in range(150):
        states = [
            line.split()[1] for line in lines_of(dead_backend.events) if line.startswith(f"a.{number} ")
        ]
        assert states == sorted(states, key=["START", "RUNNING", "COMPLETE"].index)


def test_a_frozen_writer_blocks_no_other(machine, backend):
    frozen = machine.start(WRITER, "a", 10_000)
    emitted = "".join(frozen.stdout.readline() for _ in range(50))
    frozen.send_signal(signal.SIGSTOP)
    emitted += machine.write("b", 5).stdout
    frozen.kill()
    frozen.wait()
    assert machine.cli("flush").returncode == 0
    assert_all_in_order(backend.events, emitted)


@pytest.mark.parametrize("ending", ["fork", "return"])
def test_forked_children_and_programs_that_never_close_deliver_before_they_go(machine, backend, ending):
    done = machine.write("a", 5, ending, **PATIENT)
    assert_all_in_order(backend.events, done.stdout)


def test_os_exit_loses_nothing_and_with_wait_in_emit_leaves_nothing_behind(machine, backend):
    waited = machine.write("a", 5, "exit", OPENLINEAGE__TRANSPORT__WAIT_IN_EMIT="true", **PATIENT)
    assert_all_in_order(backend.events, waited.stdout)
    hasty = machine.write("b", 20, "exit")
    assert machine.cli("flush").returncode == 0
    assert_all_in_order(backend.events, hasty.stdout)


# The kernel refuses every write to a file, as on a full disk, between `fill` and `free`.
FULL_DISK = """
import resource, sys
from lineage_emitters import OutboxTransport
from lineage_emitters.transport import backlog

transport = OutboxTransport(OutboxTransport.config_class.from_dict({"url": sys.argv[1]}))
backlog.MAX_MEMORY_BYTES = 20_000
limit = lambda size: resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
number = 0
for step in sys.argv[2:]:
    if step in ("fill", "free"):
        limit(0 if step == "fill" else resource.RLIM_INFINITY)
    for _ in range(int(step) if step.isdigit() else 0):
        transport.emit({"run": {"runId": "1"}, "job": {"name": f"{number:04}"}, "pad": "x" * 945})
        number += 1
transport.close()
"""


def numbers(backend):
    return list(dict.fromkeys(int(event["job"]["name"]) for event in backend.events))


def test_on_a_full_disk_events_go_from_memory_with_one_warning(machine, backend):
    done = machine.python("-c", FULL_DISK, backend.url, 5, "fill", 15, **PATIENT)
    (warning,) = warnings_of(done)
    assert "cannot write to" in warning
    assert numbers(backend) == list(range(20))


@pytest.mark.parametrize(("then", "kept"), [(["free", 5], [*range(5), *range(15, 40)]), ([], [*range(5)])])
def test_a_full_disk_in_an_outage_loses_only_what_it_counts_and_recovers(machine, dead_backend, then, kept):
    done = machine.python("-c", FULL_DISK, dead_backend.url, 5, "fill", 30, *then)

    dead_backend.start()
    assert machine.cli("flush").returncode == 0
    arrived, lost = numbers(dead_backend), machine.outbox()["losses"]["disk_failed"]
    assert arrived == sorted(arrived)
    # A new event can push out one more before the disk is tried.
    assert set(kept) - {*range(15, 20)} <= set(arrived)
    assert len(arrived) + lost == (40 if then else 35)
    assert f"{lost} events for" in warnings_of(done)[-1]


def test_a_home_that_cannot_be_written_gives_one_warning_in_a_job_and_stops_the_cli(machine, backend):
    machine.home.write_text("a file")
    done = machine.write("a", 3, **PATIENT)
    assert len(warnings_of(done)) == 1
    assert_all_in_order(backend.events, done.stdout)
    for home in (machine.home, machine.home / "below"):
        assert machine.cli("flush", LINEAGE_EMITTERS_HOME=str(home)).returncode == 2


def test_a_bad_url_gives_one_warning_in_a_job_and_stops_the_cli_and_the_events_wait(machine, backend):
    bad = {"OPENLINEAGE__TRANSPORT__URL": "localhost:5000"}
    done = machine.write("a", 1, **bad)
    (warning,) = warnings_of(done)
    assert "must be an http or https URL" in warning
    assert machine.cli("flush", **bad).returncode == 2
    assert machine.cli("flush").returncode == 0
    assert_all_in_order(backend.events, done.stdout)


def test_a_damaged_file_becomes_a_dead_letter_and_the_rest_go_on(machine, dead_backend):
    machine.write("a", 2)
    damaged = sorted(machine.home.glob("outbox/v1/*/pending/*/*.json"))[2]
    damaged.write_bytes(damaged.read_bytes()[:40])
    dead_backend.start()
    (result,) = json.loads(machine.cli("flush", "--json").stdout)["destinations"]
    assert (result["sent"], result["rejected"], result["waiting"]) == (7, 1, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_file_that_cannot_be_read_is_kept_until_it_can(machine, dead_backend, tmp_path):
    machine.write("a", 10)
    locked = sorted(machine.home.glob("outbox/v1/*/pending/*/*.json"))[1]  # A START.
    kept = locked.rename(tmp_path / "kept")
    locked.symlink_to("/proc/self/mem")  # Root can read a file of any mode, but not the start of this.
    dead_backend.start()
    (result,) = json.loads(machine.cli("flush", "--json").stdout)["destinations"]
    assert (result["sent"], result["rejected"], result["waiting"]) == (29, 0, 3)
    assert locked.name in result["error"]
    kept.replace(locked)
    assert (machine.cli("flush").returncode, len(dead_backend.events)) == (0, 32)


def test_the_outbox_is_private_and_holds_no_credential(machine, dead_backend):
    url = dead_backend.url.replace("://", "://ann:s3cr3t@") + "?key=s3cr3t"
    auth = '{"type": "api_key", "apiKey": "s3cr3t"}'
    done = machine.write("a", 0, OPENLINEAGE__TRANSPORT__URL=url, OPENLINEAGE__TRANSPORT__AUTH=auth)
    stored = [machine.home, *machine.home.rglob("*")]
    assert {path.stat().st_mode & 0o777 for path in stored} == {0o700, 0o600}
    assert "s3cr3t" not in done.stderr + "".join(path.read_text() for path in stored if path.is_file())
