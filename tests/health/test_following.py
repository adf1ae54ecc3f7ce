"""The stores that follow this machine's journal: the local one, and that of `serve --journal`."""

import json
import os
import shutil
import subprocess

import attrs
import pytest

from lineage_emitters.config import Settings
from lineage_emitters.events.files import Found
from lineage_emitters.questions.archive import Local
from lineage_emitters.store import local, log, schema, signs
from lineage_emitters.store.database import opened, recall, remember
from lineage_emitters.store.following import Follower
from lineage_emitters.transport import beats, heartbeat
from lineage_emitters.transport.journal import Journal
from support.backend import wait_until
from support.collector import COMMAND, ago, event, kinds


def emit(home, *events):
    for each in events:
        Journal(home).append(json.dumps(each).encode())


def take_in(home, *events):
    return Local(Settings(home=home), "").put([Found(None, it, json.dumps(it).encode()) for it in events]).new


def jobs(db):
    return [json.loads(text)["job"]["name"] for text, *_ in log.events(db)]


def local_jobs(home):
    with local.following(home, ago()) as db:
        return jobs(db)


def bulky(name):
    return event(name, note=os.urandom(300_000).hex())


@pytest.fixture
def derivations(monkeypatch):
    """With a limit that one bulky event passes."""
    calls, derive = [], log.derive
    monkeypatch.setattr(local, "MAX_BYTES", 2**18)
    monkeypatch.setattr(log, "derive", lambda db: calls.append(derive(db)))
    return calls


def test_a_full_local_store_forgets_only_what_neither_the_journal_nor_an_import_holds(tmp_path, derivations):
    emit(tmp_path, event("gone"), both := event("both"))
    assert take_in(tmp_path, both, bulky("imported")) == 1
    with local.following(tmp_path, ago()) as db:
        remember(db, "other", "kept")
    shutil.rmtree(Journal(tmp_path).folder)
    assert local_jobs(tmp_path) == local_jobs(tmp_path) == ["gone", "both", "imported"]
    emit(tmp_path, bulky("held"))
    local_jobs(tmp_path)
    derivations.clear()

    for _ in range(3):
        with local.following(tmp_path, ago()) as db:
            assert (jobs(db), recall(db, "other")) == (["both", "imported", "held"], "kept")
            assert db.execute("SELECT count(*) FROM d_outermost").fetchone() == (3,)
    assert len(derivations) == 1


def test_a_deleted_event_leaves_no_mark_and_does_not_come_back(tmp_path, derivations):
    emit(tmp_path, event("pruned"))
    take_in(tmp_path, event("imported"))
    with local.following(tmp_path, ago()) as db:
        db.execute("DELETE FROM events")
        assert db.execute("SELECT * FROM imported").fetchall() == []
    emit(tmp_path, bulky("new"))
    assert local_jobs(tmp_path) == local_jobs(tmp_path) == ["new"]


def test_a_store_of_version_1_keeps_its_events_and_its_place(tmp_path):
    emit(tmp_path, event("old"))
    first = schema.MIGRATIONS[:1]
    with opened(local.path_of(tmp_path), wait=False, migrations=first) as database, database.writing() as db:
        log.derive(db)
        local.take_journal(db, tmp_path, ago())
        place = recall(db, "journal")

    assert take_in(tmp_path, event("imported")) == 1

    with local.following(tmp_path, ago()) as db:
        assert (jobs(db), recall(db, "journal")) == (["old", "imported"], place)
        assert db.execute("PRAGMA user_version").fetchone() == (len(schema.MIGRATIONS),)


def test_a_collector_misses_no_import_when_the_local_store_is_pruned_or_deleted(tmp_path, monkeypatch):
    monkeypatch.setattr("lineage_emitters.store.archive.PAGE_EVENTS", 1)
    with opened(tmp_path / "collector.db", wait=False) as database:
        with database.writing() as db:
            log.derive(db)

        def followed():
            Follower(tmp_path, database).take_imported(ago())
            with database.writing() as db:
                found = jobs(db)
                db.execute("DELETE FROM events")
            return found

        assert (followed(), local.path_of(tmp_path).exists()) == ([], False)
        take_in(tmp_path, event("a"), event("b"), event("c"))
        assert (followed(), followed()) == (["a", "b", "c"], [])
        with local.following(tmp_path, ago()) as db:
            db.execute("DELETE FROM events")
        take_in(tmp_path, event("after a prune"))
        assert followed() == ["after a prune"]
        local.path_of(tmp_path).unlink()
        take_in(tmp_path, event("in a new store"))
        assert followed() == ["in a new store"]


def test_serve_journal_judges_as_status_does_and_follows_what_comes(collector, backend):
    home = collector.folder / "home"
    names = ("fresh", "stale", "absent")
    collector.declare(
        "".join(f'[[sources]]\nname = "dbt/{it}"\nevery = "1h"\ngrace = "5m"\n' for it in names)
    )
    os.utime(collector.folder / "lineage.toml", (ago(days=1).timestamp(),) * 2)
    emit(home, event("stale", time=ago(hours=5)), event("fresh", time=ago(minutes=30)))
    take_in(home, event("scanned", time=ago(days=2)))
    beat = beats.Beat(id="one", kind="scheduler", host="here", next_within=ago() - ago(minutes=1))
    heartbeat._keep(home, beat.id, beats.to_bytes(attrs.evolve(beat, deployment="d")))
    with opened(collector.store, wait=False) as database, database.writing() as db:
        signs.come_up(db, ago(hours=6))  # It was down since, but the journal was not.

    first = collector.start(None, "--journal", "--forward", backend.url).status()

    asked = subprocess.run(
        [*COMMAND, "status", "--journal", "--json"],
        cwd=collector.folder,
        env=collector.environment(),
        capture_output=True,
        timeout=60,
        check=False,
    )
    for answer in (first, json.loads(asked.stdout)):
        assert {each["name"]: (each["state"], kinds(each)) for each in answer["sources"]} == {
            "dbt/fresh": ("healthy", set()),
            "dbt/stale": ("silent", set()),
            "dbt/absent": ("never_seen", set()),
            "dbt/scanned": ("unverifiable", {"undeclared"}),
        }
        assert "here" in [each["host"] for each in answer["emitters"]]
    emit(home, event("stale"))
    take_in(home, event("absent"))
    collector.wait_for("dbt/stale", "healthy", set())
    collector.wait_for("dbt/absent", "healthy", set())
    collector.send(live := event("live"))
    assert wait_until(lambda: backend.events) == [live]


@pytest.mark.parametrize("hours", [range(20, 0, -1), range(1, 21)], ids=["oldest first", "newest first"])
def test_old_events_that_are_imported_beside_live_ones_make_no_source_batch(collector, hours):
    collector.start('[[sources]]\nname = "dbt/shop"\nevery = "1d"\ngrace = "5m"\n').send(event("shop"))
    old = b"\x1e".join(json.dumps(event("shop", time=ago(hours=each))).encode() for each in hours)

    assert collector.post(old, "api/v1/import").json()["new"] == 20

    assert kinds(collector.source("dbt/shop")) == set()
