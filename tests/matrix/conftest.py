import pytest

from support import ROOT
from support.airflow import Site
from support.broker import Broker
from support.postgres import private_postgres


@pytest.fixture
def broker(tmp_path):
    broker = Broker(tmp_path)
    broker.start()
    yield broker
    broker.kill()


@pytest.fixture(scope="session")
def warehouse_site(tmp_path_factory):
    with private_postgres() as postgres:
        yield Site(tmp_path_factory.mktemp("site"), postgres, ROOT / "tests" / "matrix" / "warehouses")
