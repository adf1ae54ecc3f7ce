import os
import subprocess
import sys
import time
from datetime import timedelta

from lineage_emitters.config import Settings
from lineage_emitters.transport import disk
from lineage_emitters.transport.outbox import Outbox


def outbox_in(folder, **settings):
    return Outbox(Settings(home=folder, **settings), "http://backend")


def stored(outbox):
    return [int(outbox.pending.path(name).read_bytes()) for name in outbox.pending.names()]


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def test_order_holds_across_writers_and_folders_whatever_the_clock_does(tmp_path, monkeypatch):
    writers = [outbox_in(tmp_path) for _ in range(3)]
    for number in range(2500):
        monkeypatch.setattr(time, "time_ns", lambda number=number: 10**18 - number * 10**9)
        writers[number % 3].append("next_a_", b"%d" % number)
    assert stored(writers[0]) == list(range(2500))


def test_a_full_outbox_drops_its_oldest_events_and_counts_each(tmp_path, problems):
    outbox = outbox_in(tmp_path, outbox_max_size=64 * 4096)
    for number in range(500):
        outbox.append("next_a_", b"%d" % number)
    kept = stored(outbox)
    assert 56 <= len(kept) <= 64
    assert kept == list(range(500 - len(kept), 500))
    assert outbox.losses() == {"outbox_full": 500 - len(kept)}
    assert problems.pop("outbox_full")


def test_events_past_the_age_are_dropped_and_counted(tmp_path, problems):
    outbox = outbox_in(tmp_path, outbox_max_age=timedelta(days=1))
    names = [outbox.append("next_a_", b"%d" % number) for number in range(3)]
    age(outbox.pending.path(names[0]), 90_000)
    age(outbox.pending.path(names[1]), 80_000)
    outbox.tidy()
    assert (stored(outbox), outbox.losses(), problems.pop("too_old")) == ([1, 2], {"too_old": 1}, 1)


def test_a_half_written_file_is_never_listed_and_is_removed_once_it_is_old(tmp_path):
    outbox = outbox_in(tmp_path)
    folder = outbox.pending.path(outbox.append("next_a_", b"0")).parent
    old, young = (folder / f"000000_next_a_.json.{name}{disk.PARTIAL_SUFFIX}" for name in ("old", "young"))
    old.touch()
    young.touch()
    age(old, 7200)
    outbox.tidy()
    assert (stored(outbox), old.exists(), young.exists()) == ([0], False, True)


def test_emptied_folders_are_removed_and_a_writer_that_knew_them_goes_on(tmp_path):
    sleeper, busy = outbox_in(tmp_path), outbox_in(tmp_path)
    sleeper.pending.remove(sleeper.append("next_a_", b"0"))
    for _ in range(2100):
        busy.pending.remove(busy.append("next_a_", b"0"))
    busy.append("next_a_", b"1")
    assert (stored(busy), len(list(busy.pending.root.iterdir()))) == ([1], 1)
    sleeper.append("next_a_", b"2")
    assert stored(busy) == [1, 2]


def test_events_outlive_the_tickets_that_a_power_cut_lost(tmp_path):
    before = outbox_in(tmp_path)
    names = [before.append("next_a_", b"%d" % number) for number in range(3)]
    (before.pending.path(names[0]).parent / "tickets").write_bytes(b"")
    after = outbox_in(tmp_path)
    assert stored(after) == [0, 1, 2]
    after.append("next_a_", b"3")
    assert stored(after) == [0, 1, 2, 3]


def test_fsync_is_a_setting(tmp_path, monkeypatch):
    synced, real = [], os.fsync
    monkeypatch.setattr(
        os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino) or real(descriptor)
    )
    outbox_in(tmp_path).append("next_a_", b"0")
    assert synced == []
    outbox = outbox_in(tmp_path, fsync=True)
    file = outbox.pending.path(outbox.append("next_a_", b"1"))
    assert {file.stat().st_ino, file.parent.stat().st_ino} <= set(synced)


def test_a_second_thread_that_asks_for_the_lease_does_not_drop_the_first_ones(tmp_path):
    outbox = outbox_in(tmp_path)
    outbox.set_up()
    take = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'w'), fcntl.LOCK_EX | fcntl.LOCK_NB)"

    def is_free():
        command = [sys.executable, "-c", take, outbox.folder / "lease"]
        return subprocess.run(command, capture_output=True).returncode == 0

    with outbox.lease() as first:
        with outbox_in(tmp_path).lease() as second:
            assert (first, second) == (True, False)
        assert not is_free()
    assert is_free()
