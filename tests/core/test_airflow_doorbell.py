import os

from lineage_emitters.config import Settings
from lineage_emitters.context.runs import new_run_id
from lineage_emitters.emitter import Emitter
from lineage_emitters.model import Engine, Job, Run, State
from lineage_emitters_airflow.doorbell import Doorbell
from support import events as ev


def is_heard_from_a_fork(bell):
    if not (child := os.fork()):
        os._exit(bell.ring())
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1


def test_a_fork_is_heard_only_while_its_parent_listens():
    bell = Doorbell()
    bell.announce()
    assert not is_heard_from_a_fork(bell)
    bell.listen()
    assert (is_heard_from_a_fork(bell), bell.ring()) == (True, False)
    bell.close()
    assert not is_heard_from_a_fork(bell)


def test_events_are_left_to_a_courier_and_sent_without_one_that_has_gone(tmp_path, backend):
    settings = Settings(home=tmp_path, transports=({"type": "http", "url": backend.url},))
    job = Job(namespace="a", name="job", kind="TASK", source="airflow/a")
    run, is_there = Run(id=new_run_id(), job=job, engine=Engine("Airflow", "3")), True
    task = Emitter(settings, courier=lambda: is_there)
    task.start(run)
    task.close()
    assert backend.events == []

    scheduler = Emitter(settings)
    scheduler.adopt()
    scheduler.close()
    assert ev.states(backend.events, "job") == ["START"]

    is_there = False
    task.finish(run, State.COMPLETE)
    task.close()
    assert ev.states(backend.events, "job") == ["START", "COMPLETE"]
