"""`shadow = true`: the official integration stays in charge, and only our collector hears us."""

import json

import pytest

from lineage_emitters import config
from lineage_emitters.transport.journal import Journal
from support.backend import wait_until
from support.machine import emitter_program, lines_of

OURS = emitter_program("ours")
SHADOW = {"LINEAGE_EMITTERS_SHADOW": "true"}


def journal(machine):
    return lines_of(Journal(machine.home).events())


def stored(collector):
    return [each["name"] for each in collector.status()["sources"]]


@pytest.mark.parametrize(
    "variables",
    [
        {"LINEAGE_EMITTERS_URL": "{}"},
        {"OPENLINEAGE_URL": "{}", "OPENLINEAGE__TRANSPORT__TYPE": None, "OPENLINEAGE__TRANSPORT__URL": None},
        {"OPENLINEAGE__TRANSPORT__TYPE": "http"},
        {"OPENLINEAGE__TRANSPORT__TYPE": "console"},
        {"LINEAGE_EMITTERS_URL": "{}", "LINEAGE_EMITTERS_SHADOW": "perhaps"},
    ],
)
def test_no_backend_hears_it_then_or_after_the_trial(machine, backend, variables):
    named = {name: value and value.format(backend.url) for name, value in variables.items()}

    done = machine.python("-c", OURS, **{**SHADOW, **named})
    machine.cli("flush", LINEAGE_EMITTERS_URL=backend.url)

    assert (done.returncode, backend.events, "eventType" in done.stderr) == (0, [], False)
    assert journal(machine) == ["ours START", "ours COMPLETE"]


def test_a_backend_that_was_away_during_the_trial_does_not_get_its_events_later(machine, dead_backend):
    machine.python("-c", OURS, LINEAGE_EMITTERS_URL=dead_backend.url, **SHADOW)
    dead_backend.start()

    machine.cli("flush", LINEAGE_EMITTERS_URL=dead_backend.url)
    assert machine.cli("flush", LINEAGE_EMITTERS_URL=dead_backend.url, **SHADOW).returncode == 0

    assert dead_backend.events == []


@pytest.mark.parametrize("setting", ["LINEAGE_EMITTERS_URL", "LINEAGE_EMITTERS_COLLECTOR"])
def test_our_collector_gets_it_under_either_name_and_a_relay_keeps_it(machine, backend, collector, setting):
    collector.start(None, "--forward", backend.url)

    done = machine.python("-c", OURS, **SHADOW, **{setting: collector.url})
    assert (done.stderr, len(stored(collector))) == ("", 1)
    machine.python("-c", emitter_program("after"), LINEAGE_EMITTERS_URL=collector.url)

    wait_until(lambda: len(backend.events) >= 2)
    assert lines_of(backend.events) == ["after START", "after COMPLETE"]


def test_our_transport_still_delivers_for_the_official_integration_and_keeps_it_out_of_our_record(
    machine, backend, collector
):
    emitted = machine.write("theirs", 1, LINEAGE_EMITTERS_COLLECTOR=collector.start().url, **SHADOW).stdout

    assert sorted(lines_of(backend.events)) == sorted(emitted.splitlines())
    assert (journal(machine), stored(collector)) == ([], [])


@pytest.mark.parametrize(("more", "passes"), [({}, False), ({"LINEAGE_EMITTERS_PASS_PARENT": "1"}, True)])
def test_children_get_no_parent_from_it_unless_that_is_asked_for(tmp_path, more, passes):
    assert config.load({**SHADOW, **more, "HOME": str(tmp_path)}, tmp_path).pass_parent is passes


def test_doctor_says_where_the_events_go(machine, backend, collector):
    def said(**env):
        checks = json.loads(machine.cli("doctor", "--json", PATH="", **SHADOW, **env).stdout)["checks"]
        return next(each["message"] for each in checks if each["subject"] == "shadow")

    assert "only to the journal," in said(LINEAGE_EMITTERS_URL=backend.url)
    assert "only to our collector and the journal" in said(LINEAGE_EMITTERS_URL=collector.start().url)
    assert "nowhere" in said(LINEAGE_EMITTERS_JOURNAL="false")
