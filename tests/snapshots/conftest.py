import pytest

from support.estate import Estate, table


class Shop(Estate):
    """orders -> totals -> a dashboard, and `score`, which reads totals with no column lineage."""

    def load(self, columns="id:int amount:int note", at=1):
        self.run("load", (), table("raw.orders", columns), at, source="airflow/shop")

    def build(self, at=2):
        totals = table(
            "mart.totals", lineage={"spent": "raw.orders.amount:AGGREGATION"}, keys="raw.orders.id"
        )
        self.run("total", "raw.orders", totals, at, source="airflow/shop")
        self.run("score", "mart.totals", table("ml.scores", "risk"), at + 0.5, source="airflow/shop")

    def text(self, **given):
        return self.ask("snapshot", **given)["text"]


@pytest.fixture
def shop():
    shop = Shop()
    shop.load()
    shop.build()
    return shop
