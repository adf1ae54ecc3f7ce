"""The record on disk keeps up with commits, or says that it has fallen behind."""

from types import SimpleNamespace

from lineage_emitters.capture import checkpoints
from lineage_emitters.capture.recording import Recording
from lineage_emitters.model import DatasetId, GapKind, Write


def test_a_record_stays_behind_while_commits_race_and_is_exact_once_they_slow_down(monkeypatch):
    clock, timers, saved = SimpleNamespace(now=0.0), [], []

    def save(lineage):
        clock.now += 0.001
        saved.append((lineage.writes[0].rows, GapKind.LIMIT in {gap.kind for gap in lineage.gaps}))

    def timer(seconds, function):
        return SimpleNamespace(start=lambda: timers.append((seconds, function)), cancel=timers.clear)

    def commit(times):
        for _ in range(times):
            recording.declare(Write(dataset=DatasetId("file", "/a"), rows=1))

    def wait():
        seconds, function = timers.pop()
        clock.now += seconds
        function()

    now = SimpleNamespace(monotonic=lambda: clock.now, thread_time=lambda: clock.now)
    monkeypatch.setattr(checkpoints, "time", now)
    monkeypatch.setattr(checkpoints.threading, "Timer", timer)
    with checkpoints.checkpointed(recording := Recording(), save):
        commit(1000)
        assert saved[:2] + saved[-1:] == [(1, False), (2, False), (None, True)]
        saved.clear()
        for _ in range(3):
            commit(1000)
            wait()
        commit(1)
        wait()
        commit(1)

    assert saved == [*[(None, True)] * 3, (4001, False), (4002, False)]
