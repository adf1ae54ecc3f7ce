"""A store must read the same with orjson and without."""

import json
import random

import pytest

from lineage_emitters.events import quick_json

ODD = ["é", "\x7f", "\ud800", '\x00\b\f\n"\\/', 2**70, -0.0, float("nan"), float("inf"), None, True, {}, []]


@pytest.fixture(params=["orjson", "json"], autouse=True)
def library(request, monkeypatch):
    if request.param == "json":
        monkeypatch.setattr(quick_json, "orjson", None)


def test_an_events_digest_does_not_depend_on_the_library():
    chance = random.Random(1)
    numbers = [digits * 10.0**power for power in range(-30, 30) for digits in (1, -1.5, chance.random())]
    for each in (*ODD, *numbers, *map(chr, range(128))):
        for value in ({"b": each, "a": 1, "B": 2}, {"z": [each]}, {"z": each}, {str(each): 1}):
            expected = json.dumps(value, sort_keys=True, separators=(",", ":")).encode()
            assert quick_json.canonical(value) == expected


def test_what_orjson_refuses_is_still_written_and_read():
    value = {"name": "\ud800", "size": 2**70}

    assert quick_json.loads(quick_json.dumps(value).decode()) == value
