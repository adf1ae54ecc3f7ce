import pytest

from support.estate import Estate, hour


class Reported(Estate):
    def report(self, kind, dataset=None, *, until=100, **given):
        """Up to an hour of the estate's own days."""
        return self.ask("report", dataset, kind=kind, until=hour(until), **given)


@pytest.fixture
def estate():
    made = Reported()
    yield made
    made.db.close()
