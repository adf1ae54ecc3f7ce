"""Files of events as people save them, and as crashes leave them."""

import gzip
import io
import json
import random
import tracemalloc

import pytest

from lineage_emitters.collector.bodies import MAX_BODY_BYTES
from lineage_emitters.events import files, splitting, unpacking
from support.collector import event

EVENTS = [event(name, note='é\u2028 "}], \\') for name in "abcd"]
LINES = [json.dumps(each, ensure_ascii=False).encode() for each in EVENTS]
PRETTY = [json.dumps(each, indent=2).encode() for each in EVENTS]
CLEAN = b"\n".join(LINES) + b"\n"
A, B, C, D = LINES


class Trickle(io.BytesIO):
    def read1(self, size):
        return super().read1(min(size, 7))


def read(data, kind=io.BytesIO):
    """The names of the jobs that went in, and what was bad."""
    entries = list(files.read(kind(data)))
    found = [each for each in entries if isinstance(each, files.Found)]
    assert all(json.loads(each.text) == each.event for each in found)
    bad = [f"{each.place}: {each.reason}" for each in entries if isinstance(each, files.Bad)]
    return "".join(each.event["job"]["name"] for each in found), bad


FORMS = {
    "lines": CLEAN,
    "bom": b"\xef\xbb\xbf" + A + b"\n\xef\xbb\xbf" + b"\n".join(LINES[1:]),
    "utf-16": CLEAN.decode().encode("utf-16"),
    "utf-16-be": ("\ufeff" + CLEAN.decode()).encode("utf-16-be"),
    "crlf and blank lines": CLEAN.replace(b"\n", b"\r\n \r\n"),
    "nothing between": b"".join(LINES),
    "array": b"[" + b",".join(LINES) + b"]",
    "pretty array": json.dumps(EVENTS, indent=4).encode(),
    "pretty objects": b"\n".join(PRETTY),
    "marquez": json.dumps({"events": EVENTS, "totalCount": 4, "more": {"a": [1]}}, indent=1).encode(),
    "pages of marquez": b"".join(b'{"n": 1, "events": [%s]}\n' % line for line in LINES),
    "events after an object": json.dumps({"meta": {}, "events": EVENTS}).encode(),
    "gzip": gzip.compress(CLEAN),
    "joined gzip of utf-16": gzip.compress(b"\xff\xfe") + gzip.compress(CLEAN.decode().encode("utf-16-le")),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", [io.BytesIO, Trickle])
def test_every_form_gives_the_same_events(form, kind, monkeypatch):
    monkeypatch.setattr(splitting, "LOOKAHEAD", 32)
    assert read(FORMS[form], kind) == ("abcd", [])


@pytest.mark.parametrize(
    "form", ["lines", "bom", "crlf and blank lines", "array", "pages of marquez", "gzip"]
)
def test_an_event_keeps_its_bytes(form):
    assert [each.text for each in files.read(io.BytesIO(FORMS[form]))] == LINES


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b"[INFO] hunter22 {", "an event must be a JSON object"),
        (b'"hunter22"', "an event must be a JSON object"),
        (b'{"password": "hunter22"}', "eventTime must be"),
        (b'{"password": hunter22}', "Expecting value (column 14)"),
        (b'{"password": "hunter22', "cut short"),
        (b'{"password":', "cut short"),
        (B.replace("é".encode(), b"\xe9"), "not UTF-8"),
        (b"\0" * 9, "an event must be a JSON object"),
        (b'{"a":' * 101 + b"1" + b"}" * 101, "nested more than 100"),
        (b'{"a":' * 100_000, "nested too deeply"),  # Python 3.13 parses 10,000 levels.
        (b"[" * 5000, "nested too deeply"),
        (b'{"a": ' + b"1" * 5000 + b"}", "too long"),
    ],
    ids=range(12),
)
def test_a_bad_line_is_named_but_not_quoted_and_the_rest_are_read(line, reason):
    names, bad = read(b"\n".join([A, b"", line, C, line, line, D]))
    assert (names, [each.split(":")[0].split(",")[0] for each in bad]) == (
        "acd",
        ["line 3", "line 5", "line 6"],
    )
    assert reason in bad[0]
    assert "hunter22" not in str(bad)


def test_wherever_a_line_is_cut_only_that_line_is_lost():
    for size in range(1, len(B)):
        names, bad = read(b"\n".join([A, B[:size], C, D]))
        assert (names, [each[:7] for each in bad]) == ("acd", ["line 2:"]), size
        assert "cut short" in bad[0], size


def test_wherever_a_pretty_object_is_cut_only_that_one_is_lost():
    line = PRETTY[0].count(b"\n") + 2
    for size in range(1, len(PRETTY[1])):
        names, bad = read(b"\n".join([PRETTY[0], PRETTY[1][:size], *PRETTY[2:]]))
        assert (names, [each.split(":")[0] for each in bad]) == ("acd", [f"line {line}"]), size


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("spoiled", [b"oops", b'"\xff"', b"null"])
def test_a_bad_item_of_an_array_costs_no_other(indent, spoiled):
    text = json.dumps([EVENTS[0], {**EVENTS[1], "eventTime": "?"}, None, *EVENTS[2:]], indent=indent)
    names, bad = read(text.encode().replace(b'"?"', spoiled))
    assert (names, [each.split(":")[0].split(", ")[1] for each in bad]) == ("acd", ["item 2", "item 3"])


def test_an_array_that_is_cut_short_keeps_what_came_before():
    for end, said in [(-1, "Expecting ',' or ']'"), (-30, "item 4: it is not valid JSON: it is cut short")]:
        names, (bad,) = read(FORMS["array"][:end])
        assert (names, said in bad) == ("abcd" if end == -1 else "abc", True)


@pytest.mark.parametrize("form", ["lines", "array", "pretty objects"])
def test_an_event_that_is_too_large_costs_no_other(form, monkeypatch):
    assert splitting.MAX_EVENT_BYTES == MAX_BODY_BYTES
    monkeypatch.setattr(splitting, "MAX_EVENT_BYTES", 2**20)
    names, (bad,) = read(FORMS[form].replace(b'"b"', b'"' + b'x\\"]' * 2**19 + b'"'))
    assert (names, "larger than 1 MiB" in bad) == ("acd", True)


def test_half_a_utf_16_character_spoils_only_its_line():
    text = CLEAN.decode().replace('"b"', '"\ud800"').encode("utf-16", "surrogatepass")
    assert read(text) == ("acd", ["line 2: it is not UTF-8 text; save it as UTF-8"])


def test_a_gzip_that_is_cut_short_or_damaged_keeps_what_came_before():
    packed = gzip.compress(CLEAN, compresslevel=0)
    assert read(packed[:-50]) == ("abc", ["line 4: its gzip is cut short"])
    assert read(packed[:-4]) == ("abcd", ["line 5: its gzip is cut short"])
    assert read(packed + b"junk") == ("abcd", ["line 5: its gzip is damaged"])


def test_a_gzip_bomb_and_a_flood_of_bad_lines_are_not_read_to_their_end(monkeypatch):
    monkeypatch.setattr(unpacking, "FREE_BYTES", 2**20)
    monkeypatch.setattr(files, "MAX_BAD_IN_A_ROW", 3)
    names, (bad,) = read(gzip.compress(A + b" " * 2**23 + B))
    assert (names, "over 500 times its size" in bad) == ("a", True)
    names, bad = read(b"x\nx\nx\n" + A + b"\nx" * 9 + b"\n" + B)
    assert (names, len(bad), bad[-1]) == ("a", 7, "line 8: it follows 3 bad lines, so the rest is not read")


@pytest.mark.parametrize("data", [CLEAN.decode().encode("utf-16-le"), b"PK\x03\x04 zip"], ids=range(2))
def test_a_file_of_another_kind_is_told_in_one_line(data):
    assert read(data) == ("", ["line 1: it is neither UTF-8 text, UTF-16 with its mark, nor gzip"])


def test_memory_does_not_grow_with_a_file_that_is_one_line():
    large = json.dumps(event("a", note="x" * 20_000)).encode()
    file = io.BytesIO(b'{"events": [' + b",".join([large] * 500) + b"]}")
    tracemalloc.start()
    count = sum(isinstance(each, files.Found) for each in files.read(file))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, peak < 2**20) == (500, True)


def test_no_damage_makes_it_fail_or_lose_a_line_that_is_whole():
    chance = random.Random(1)
    for _ in range(1000):
        spoiled = bytearray(B)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(spoiled))
            spoiled[at : at + chance.randint(0, 9)] = chance.choices(
                b'{}[]",:\\\n\xff ', k=chance.randint(0, 3)
            )
        names, _ = read(b"\n".join([A, spoiled, C, D]))
        assert (names[0], names[-2:]) == ("a", "cd"), spoiled
