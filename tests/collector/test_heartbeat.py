"""States and findings from their real causes, with a real collector and real processes."""

import json
import re
import signal
import sqlite3
import time
from contextlib import closing

import pytest
import requests

from support.backend import wait_until
from support.collector import ago, event, kinds, message
from support.machine import Machine

SCRIPT = """
import sys, lineage_emitters
with lineage_emitters.track("job") as run:
    if "empty" not in sys.argv:
        run.writes("out.csv")
    if "hang" in sys.argv:
        sys.stdin.read()
"""
JOB = '[[sources]]\nname = "script/job"\ngrace = "1s"\n'


@pytest.fixture
def machine(tmp_path, collector):
    machine = Machine(tmp_path, "")
    machine.env = {name: value for name, value in machine.env.items() if not name.startswith("OPENLINEAGE")}
    machine.env |= {"LINEAGE_EMITTERS_URL": collector.url, "LINEAGE_EMITTERS_BEAT_EVERY": "1s"}
    yield machine
    machine.stop()


def run_script(machine, *arguments, **env):
    done = machine.python("-c", SCRIPT, *arguments, **env)
    assert done.returncode == 0, done.stderr


def status(machine, **env):
    done = machine.cli("status", "--json", **env)
    return done.returncode, json.loads(done.stdout)


def test_a_source_goes_through_every_state_and_each_alert_is_sent_once(collector, machine, backend, tmp_path):
    failures = iter([503, 500])
    backend.answer = lambda _: next(failures, 200)
    hooks = {
        "alert_webhook": f"{backend.url}/json",
        "alert_slack": f"{backend.url}/slack",
        "ping_url": f"{backend.url}/own",
    }
    declared = JOB.replace("1s", "2s") + f'owner = "<!channel>"\nping_url = "{backend.url}/job?rid=1"\n'

    def told(key):
        return [each[key] for each in backend.events if key in each]

    collector.start(declared, **hooks).wait_for("script/job", "unverifiable")
    collector.declare(declared + 'every = "3s"')
    for state in ("pending", "late", "never_seen"):
        collector.wait_for("script/job", state)
    wait_until(lambda: told("state") and told("text") and "/job/fail?rid=1" in backend.gets)
    with closing(sqlite3.connect(f"file:{collector.store}?mode=ro", uri=True)) as store:
        # One that was sent, and not yet struck off, would rightly be sent again.
        wait_until(lambda: not store.execute("SELECT 1 FROM alerts").fetchall())
    collector.kill()
    collector.start(None, **hooks)

    run_script(machine)
    assert collector.wait_for("script/job", "healthy")["findings"] == []
    collector.wait_for("script/job", "silent")
    wait_until(lambda: len(told("text")) == 3)
    collector.declare(declared + 'every = "3s"\npaused = true')
    wait_until(lambda: len(told("text")) == len(told("state")) == 4)

    assert list(zip(told("type"), told("state"), strict=True)) == [
        ("alert", "never_seen"),
        ("recovery", "healthy"),
        ("alert", "silent"),
        ("withdrawal", "paused"),
    ]
    assert told("text")[0].startswith("script/job is never_seen. It was due at")
    assert told("text")[0].endswith("Owner: &lt;!channel&gt;.")
    assert {"/own", "/job?rid=1"} <= set(backend.gets)
    assert b"/slack" not in b"".join(path.read_bytes() for path in collector.store.parent.iterdir())


def test_a_deleted_outbox_file_is_lossy_and_waiting_events_are_lagging(collector, machine):
    collector.start(JOB)
    elsewhere = f"http://127.0.0.1:{collector.port}/mistyped"
    run_script(machine, LINEAGE_EMITTERS_URL=elsewhere)
    follower = machine.start("-m", "lineage_emitters", "flush", "--follow")
    waiting = collector.wait_for("script/job", findings={"lagging"})
    assert "Its events have waited on" in message(waiting, "lagging")
    assert [(each["kind"], each["beating"]) for each in collector.status()["emitters"]] == [("flush", True)]

    assert "/mistyped/api/v1/lineage: 2 waiting (HTTP 404" in machine.cli("status").stdout
    assert "2 events wait since" in machine.cli("doctor", PATH="").stdout
    assert re.search(r"outbox_waiting_events{.*mistyped.*} 2", requests.get(f"{collector.url}/metrics").text)

    next(machine.home.glob("outbox/v1/*/pending/*/*_start_*")).unlink()
    machine.cli("outbox", "redirect", f"{elsewhere}/api/v1/lineage")
    lossy = collector.wait_for("script/job", findings={"lossy", "lagging"})
    assert message(lossy, "lossy").startswith("1 event of the run")
    assert status(machine)[0] == 1

    follower.send_signal(signal.SIGTERM)
    run_script(machine)
    collector.wait_for("script/job", findings=set())


def test_a_run_is_stuck_until_it_ends_and_empty_until_it_names_a_dataset(collector, machine):
    collector.start(JOB + 'max_runtime = "1s"')
    script = machine.start("-c", SCRIPT, "hang", "empty", stdin=True)
    assert "max_runtime is 1s" in message(collector.wait_for("script/job", findings={"stuck"}), "stuck")
    script.communicate(timeout=60)
    collector.wait_for("script/job", findings={"empty"})
    run_script(machine)
    collector.wait_for("script/job", findings=set())


def test_an_emitter_that_sends_all_at_its_end_is_batching_until_it_sends_as_it_goes(collector):
    collector.start('grace = "1m"')
    root = event("dbt-run-shop")
    collector.send(*(event(f"m{n}", kind="MODEL", time=ago(minutes=n), parent=root) for n in (9, 6, 3)), root)
    assert "4 events, made over 9m" in message(
        collector.wait_for("dbt/shop", findings={"batching", "undeclared"}), "batching"
    )
    time.sleep(1.1)
    collector.send(event("dbt-run-shop"))
    assert kinds(collector.source("dbt/shop")) == {"undeclared"}


def test_a_slow_clock_that_the_sender_declares_is_no_lag_and_its_times_stay(collector):
    collector.start("")
    slow = ago(hours=3)
    assert collector.post(event("a", time=slow), Lineage_Emitters_Clock=str(slow.timestamp())).ok
    assert collector.post(event("b", time=slow), Lineage_Emitters_Clock="nan").ok
    assert [kinds(collector.source(name)) for name in ("dbt/a", "dbt/b")] == [
        {"undeclared"},
        {"undeclared", "lagging"},
    ]
    assert collector.source("dbt/a")["last_seen"] == slow.isoformat(timespec="seconds")


def test_time_when_the_collector_was_down_is_not_held_against_a_source(collector):
    collector.start('[[sources]]\nname = "dbt/a"\nevery = "2s"\ngrace = "1s"').send(event("a"))
    collector.kill()
    time.sleep(3.5)
    assert collector.start().source("dbt/a")["state"] == "healthy"
    collector.wait_for("dbt/a", "silent")


def test_pushed_sources_are_expected_until_they_are_removed(collector, machine, tmp_path):
    collector.start("", token="s3cret-token")
    machine.env["LINEAGE_EMITTERS_TOKEN"] = "s3cret-token"
    run_script(machine)
    assert [(each["name"], kinds(each)) for each in status(machine)[1]["sources"]] == [
        ("script/job", {"undeclared"})
    ]

    (tmp_path / "lineage.toml").write_text(
        JOB + 'every = "1h"\n[[sources]]\nname = "dbt/\\u00e9\\u009b2J"\nevery = "1h"'
    )
    code, answer = status(machine)
    assert (code, "sources push" in answer["problems"][0]) == (1, True)
    assert json.loads(machine.cli("sources", "--json").stdout)["unpushed"] == ["dbt/\xe9\x9b2J"]
    assert machine.cli("sources", "push").returncode == 0
    table = machine.cli("status", PYTHONIOENCODING="ascii")
    assert [line.split()[:2] for line in table.stdout.splitlines()[1:3]] == [
        ["pending", "dbt/\\xe9\\x9b2J"],
        ["healthy", "script/job"],
    ]
    assert (table.returncode, "Coverage: 1 of 2 sources emit (50%)." in table.stdout) == (0, True)

    (tmp_path / "lineage.toml").write_text(JOB + 'every = "1s"')
    assert "does not have script/job as in lineage.toml" in status(machine)[1]["problems"][0]

    assert machine.cli("sources", "forget", "script/job").returncode == 0
    refused = machine.cli("status", LINEAGE_EMITTERS_TOKEN="wrong")
    assert (refused.returncode, "LINEAGE_EMITTERS_TOKEN" in refused.stderr) == (2, True)


def test_a_mistake_saved_into_a_running_collectors_file_is_shown_and_loses_no_source(collector):
    collector.start(JOB).declare(JOB + "evry = 1")
    assert "did you mean 'every'" in collector.status()["problems"][0]
    assert collector.source("script/job")
    collector.declare("")
    assert (collector.status()["problems"], collector.source("script/job")) == ([], None)


def test_events_go_to_the_backend_and_the_collector_and_beats_to_the_collector_alone(
    collector, machine, backend
):
    collector.start("")
    machine.env |= {
        "LINEAGE_EMITTERS_URL": backend.url,
        "LINEAGE_EMITTERS_COLLECTOR": collector.url,
        "LINEAGE_EMITTERS_TOKEN": "s3cret-token",
    }
    machine.start("-m", "lineage_emitters", "flush", "--follow")
    run_script(machine)
    wait_until(lambda: collector.status()["emitters"])
    # If the follower has the outbox, its first beat may overtake the events.
    wait_until(lambda: len(backend.events) >= 2 and collector.status()["collector"]["stored"] >= 2)
    assert (len(backend.events), collector.status()["collector"]["stored"]) == (2, 2)
    assert (backend.gets, [(path, headers["Authorization"]) for path, headers in backend.requests]) == (
        [],
        [("/api/v1/lineage", None)] * 2,
    )


def test_a_backend_that_is_not_ours_is_asked_once_and_sent_no_beat(machine, backend):
    machine.start("-m", "lineage_emitters", "flush", "--follow", LINEAGE_EMITTERS_URL=backend.url)
    beats = set()
    wait_until(
        lambda: (
            beats.update(each.stat().st_mtime for each in machine.home.glob("beats/v1/*.json"))
            or len(beats) > 2
        )
    )
    assert (backend.gets, backend.requests) == (["/health"], [])


def test_a_collector_that_is_named_gets_beats_as_soon_as_a_proxy_stops_answering_for_it(
    collector, machine, dead_backend
):
    dead_backend.port = collector.port
    dead_backend.start()
    machine.env["LINEAGE_EMITTERS_COLLECTOR"] = collector.url
    machine.start("-m", "lineage_emitters", "flush", "--follow")
    wait_until(lambda: dead_backend.gets)
    code, answer = status(machine)
    assert (code, "is not a lineage-emitters collector" in answer["problems"][0]) == (1, True)
    dead_backend.stop()
    collector.start("")
    wait_until(lambda: collector.status()["emitters"])


def test_an_unreachable_collector_is_exit_2_and_never_an_answer(machine):
    done = machine.cli("status", "--json")
    assert (done.returncode, done.stdout, "Connection refused" in done.stderr) == (2, "", True)


def test_with_no_collector_the_journal_answers_and_says_so(machine, backend, tmp_path):
    (tmp_path / "lineage.toml").write_text(
        JOB + 'every = "1h"\n[[sources]]\nname = "dbt/a"\nevery = "1s"\ngrace = "1s"'
    )
    machine.env["LINEAGE_EMITTERS_URL"] = None
    assert status(machine)[1]["coverage"]["emitting"] == 0
    run_script(machine)
    time.sleep(2)  # Its interval and its grace.

    code, answer = status(machine, LINEAGE_EMITTERS_URL=backend.url)

    assert (code, answer["from"], "is not a lineage-emitters collector" in answer["note"]) == (
        1,
        "journal",
        True,
    )
    assert [(each["name"], each["state"]) for each in answer["sources"]] == [
        ("dbt/a", "never_seen"),
        ("script/job", "healthy"),
    ]
