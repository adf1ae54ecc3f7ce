import attrs


@attrs.frozen
class Prices: ...


def parse_prices(table: object) -> Prices:
    raise NotImplementedError
