import os

import pytest

from lineage_emitters import guard
from support.airflow import Site
from support.backend import Backend
from support.collector import Collector
from support.machine import Machine
from support.postgres import private_postgres

pytest.register_assert_rewrite("support.endings", "support.everyday")

# Here, and not in a fixture, so that it is gone for those of wider scope too. CI itself may run in a pod.
os.environ.pop("KUBERNETES_SERVICE_HOST", None)


@pytest.fixture(autouse=True)
def problems(monkeypatch):
    """What the guard has swallowed. It fails the test, unless the test takes it out with `pop`."""
    for name in os.environ.copy():
        if name.startswith(("LINEAGE_EMITTERS", "OPENLINEAGE")):
            monkeypatch.delenv(name)
    guard.problems.clear()
    yield guard.problems
    assert not guard.problems


@pytest.fixture
def dead_backend():
    backend = Backend()
    yield backend
    backend.stop()


@pytest.fixture
def backend(dead_backend):
    return dead_backend.start()


@pytest.fixture
def machine(tmp_path, dead_backend):
    machine = Machine(tmp_path, dead_backend.url)
    yield machine
    machine.stop()


@pytest.fixture
def collector(tmp_path):
    """Not started yet."""
    with Collector(tmp_path / "collector") as collector:
        yield collector


@pytest.fixture(scope="session")
def airflow_site(tmp_path_factory):
    with private_postgres() as postgres:
        yield Site(tmp_path_factory.mktemp("airflow"), postgres)
