import pytest

from support.estate import Estate


@pytest.fixture
def estate():
    made = Estate()
    yield made
    made.db.close()
