"""What a released version stored opens whole. Spark's facts and snapshots are opened by their own tests."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest
import requests

from lineage_emitters.cli.main import main
from lineage_emitters.transport.heartbeat import kept_beats
from support import surface
from support.collector import ago
from support.machine import NO_TRANSPORT

HERE = Path(__file__).parent
ASKED = (
    *("why totals", "impact orders", "history totals", "check", "status", "outbox", "outbox list"),
    *("report slo", "report cost", "report coverage", "report audit totals", "export all.jsonl"),
    *(
        "snapshot",
        "snapshot --check",
        "snapshot --diff",
        "prune --older-than 1s --dry-run",
        "import all.jsonl",
    ),
)

samples = pytest.mark.parametrize("sample", sorted(HERE.glob("*.tar.gz")), ids=lambda each: each.name)


def ask(machine, command):
    done = machine.cli(*command.split(), "--json", **NO_TRANSPORT)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


@samples
def test_waiting_events_and_an_open_run_are_delivered(sample, machine):
    shutil.unpack_archive(sample, machine.folder)
    (machine.folder / "out").mkdir()
    ask(machine, "flush")
    events = list(map(json.loads, (machine.folder / "out" / "events.jsonl").read_text().splitlines()))
    assert sorted(
        (it["job"]["name"], it["eventType"], [out["name"] for out in it["outputs"]]) for it in events
    ) == [
        ("dies", "FAIL", ["shop.mart.half"]),
        ("dies", "START", []),
        ("load", "COMPLETE", ["shop.mart.totals"]),
        ("load", "START", []),
    ]
    assert [each["reason"] for each in ask(machine, "outbox list")["dead_letters"]] == ["HTTP 400"]
    assert [dag.source for beat, _ in kept_beats(machine.home) for dag in beat.dags] == ["airflow/shop"]


@samples
@pytest.mark.parametrize("gone", ["journal", "store"])
def test_the_journal_and_its_copy_each_answer_alone(sample, gone, machine):
    shutil.unpack_archive(sample, machine.folder)
    shutil.rmtree(machine.home / gone)
    assert [each["name"] for each in ask(machine, "why totals")["datasets"]] == ["shop.raw.orders"]


@samples
def test_the_collector_has_its_events_its_sources_and_its_beats(sample, collector):
    shutil.unpack_archive(sample, collector.folder)
    collector.start()
    (journal,) = collector.folder.glob("home/journal/v1/*.jsonl")
    assert collector.exported() == list(map(json.loads, journal.read_text().splitlines()))
    assert {each["name"] for each in collector.status()["sources"]} >= {"dbt/shop", "airflow/shop"}
    answer = requests.get(f"{collector.url}/api/v1/impact?dataset=orders", timeout=30).json()
    assert [each["name"] for each in answer["datasets"]] == ["shop.mart.totals"]


def test_no_key_leaves_the_json_of_a_command(tmp_path, monkeypatch, capsys):
    shutil.unpack_archive(HERE / "1.tar.gz", tmp_path)
    shutil.rmtree(tmp_path / "home" / "store")
    (journal,) = tmp_path.glob("home/journal/v1/*.jsonl")  # Reports are about the last weeks.
    journal.write_text(journal.read_text().replace("2027-01-01T", f"{ago(days=2):%Y-%m-%dT}"))
    for beat in tmp_path.glob("home/beats/v1/*"):
        os.utime(beat, (time.time(), time.time()))
    monkeypatch.chdir(tmp_path)
    found = set()
    for command in ASKED:
        assert main([*command.split(), "--json"]) in (0, 1)
        found |= {f"{command}: {key}" for key in surface.json_keys(json.loads(capsys.readouterr().out))}
    assert set((HERE / "json.txt").read_text().splitlines()) - found == set()
