"""Our own parsers on mangled input. Seeded and quick; FUZZ_ROUNDS=100 makes it a hundred times as long."""

import gzip
import io
import json
import os
import random
import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone

import pytest

from lineage_emitters import redaction
from lineage_emitters.cli.main import main
from lineage_emitters.config.times import parse_time
from lineage_emitters.config.values import format_duration, parse_duration, parse_size
from lineage_emitters.events import files
from lineage_emitters.sql import text
from lineage_emitters.sql.script import trace
from support import ROOT
from support import events as ev
from support.collector import event
from support.events import places

DIALECTS = (None, "postgres", "duckdb", "mysql", "snowflake", "bigquery", "spark", "tsql", "oracle")
MARKS = [*"'\"`;()[]{}\\\n\r\t\0\ufeff\ud800é٣²$@?:,.-#%*= ", "--", "/*", "*/", "$$", "''", "9" * 30, "1e999"]
ODD = [None, "", "x", "\ud800", "a\0b", 0, -1, 2**70, 1.5, True, [], [None], [[]], {}, {"node": 0}, "file:["]


@pytest.fixture(params=range(int(os.environ.get("FUZZ_ROUNDS", "1"))))
def pick(request):
    return random.Random(request.param)


def mangled(pick, given, marks=MARKS):
    for _ in range(pick.randint(1, 4)):
        start = pick.randint(0, len(given))
        end = min(start + pick.choice((0, 0, 1, 5, 40)), len(given))
        other = pick.randint(0, len(given))
        middle = pick.choice((pick.choice(marks), given[:0], given[start:end] * 2, given[other : other + 20]))
        given = given[:start] + middle + given[end:]
    return given


def statements():
    cases = "".join(each.read_text() for each in sorted(ROOT.glob("tests/sql/cases/*.sql")))
    found = (re.sub(r"(?m)^-->.*\n", "", each).strip() for each in re.split(r"(?m)^-- #.*\n", cases))
    return [each for each in found if len(each) < 1_500]


def test_any_text_is_cut_into_its_own_pieces_and_traced_without_an_error(pick):
    for sql in pick.sample(statements(), 300):
        sql, dialect, at = mangled(pick, sql), pick.choice(DIALECTS), 0
        for piece in text.split(sql, dialect):
            at = sql.index(piece, at) + len(piece)
            assert len(text.split(piece, dialect)) <= 1, (sql, dialect)
        for function in (text.mask_literals, text.without_rows, text.row_count, trace):
            function(sql, dialect)


def test_no_semicolon_in_a_quote_or_a_comment_ends_a_statement(pick):
    for _ in range(300):
        dialect, pieces = pick.choice(DIALECTS), []
        for _ in range(3):
            inner = "".join(pick.choices([*";;'\"`( a\n", "--", "/*", "$$"], k=6))
            escape = "\\" if dialect == "bigquery" else None  # Three quotes begin a long string there.
            quoted = [mark + inner.replace(mark, (escape or mark) + mark) + mark for mark in "'\""]
            comments = [f"/* {inner.replace('/*', '')} */", f"-- {inner.replace(chr(10), '')}\n"]
            pieces.append(f"SELECT {pick.choice(quoted)} {pick.choice(comments)} FROM t")
        assert text.split(";\n".join(pieces), dialect) == pieces, dialect


def test_a_password_of_any_letters_is_taken_out_wherever_it_stands(pick):
    for _ in range(500):
        word = "".join(pick.choices("abXY09!#$%*+,-./:<=>?@^_|~é", k=pick.randint(0, 6)))
        loose = word + "".join(pick.choices("'\" ;&()\n", k=2))
        plain, quoted = f"qqq{word}zzz", text.quoted(f"qqq{loose}zzz")
        said = pick.choice(
            [
                f"postgresql://ann:{plain}@db:5432/shop",
                f"host=db password={plain} user=ann",
                f"host=db password={quoted}",
                f"ALTER USER ann WITH PASSWORD {quoted}",
                f"CREATE USER ann IDENTIFIED BY {quoted}",
                f"CREATE SECRET s (TYPE s3, KEY_ID 'a', SECRET {quoted})",
                f"SET s3_secret_access_key = {quoted}",
                f"load --api-key {plain} --fast",
                json.dumps({"password": f"qqq{loose}zzz"}),
                json.dumps(json.dumps({"password": f"qqq{loose}zzz"})),
                repr({"password": f"qqq{loose}zzz"}),
            ]
        )
        before, after = ("".join(pick.choices([*"(), \n;x", "SELECT 'a'"], k=3)) for _ in range(2))
        for clean in (redaction.redact, redaction.redact_error):
            assert not re.search("qqq|zzz", clean(f"{before} {said} {after}")), said
            assert isinstance(clean(mangled(pick, said)), str)


def test_a_duration_a_size_or_a_time_is_read_or_refused_with_a_reason(pick):
    now = datetime(2025, 3, 1, tzinfo=timezone.utc)
    for _ in range(2_000):
        with suppress(ValueError):
            found = parse_duration(mangled(pick, pick.choice(["90s", "1h30m", "2 weeks", "1.5d"])))
            assert abs(parse_duration(format_duration(found)) - found) <= timedelta(seconds=0.5)
        with suppress(ValueError):
            assert parse_size(mangled(pick, pick.choice(["8 GB", "1.5mb"]))) >= 16 * 1024
        with suppress(ValueError):
            given = pick.choice(["2h ago", "2025-03-01", "0001-01-01T00:00:00+02:00", "9999-12-31 23:59Z"])
            parse_time(mangled(pick, given), now).astimezone(timezone.utc).timestamp()


class Trickle(io.BytesIO):
    def read1(self, size):
        return super().read1(min(size, 13))


def test_a_damaged_line_of_events_takes_no_other_with_it(pick):
    marks = [each.encode(errors="surrogatepass") for each in MARKS]
    lines = [json.dumps(event(name)).encode() for name in "abcde"]

    def names(data, kind=io.BytesIO):
        return [each.event["job"]["name"] for each in files.read(kind(data)) if isinstance(each, files.Found)]

    for _ in range(300):
        at = pick.randrange(1, len(lines))
        data = b"\n".join([*lines[:at], mangled(pick, lines[at], marks), *lines[at + 1 :]])
        assert set("abcde") - set(names(data)) <= {"abcde"[at]}, data
        assert names(data, Trickle) == names(data), data
        for form in (gzip.compress(data, mtime=0), b"[" + b",\n".join(lines) + b"]"):
            assert len(names(mangled(pick, form, marks))) <= len(lines) + 1


def test_damaged_facts_of_spark_are_refused_or_give_whole_runs(pick, tmp_path, monkeypatch, problems):
    sample = (ROOT / "tests" / "compat" / "1.spark.jsonl").read_text().splitlines()
    for number in range(40):
        facts = list(map(json.loads, sample))
        for _ in range(pick.randint(1, 3)):
            holder, key = pick.choice(list(places(pick.choice(facts))))
            holder[key] = json.loads(json.dumps(pick.choice(ODD)))
        lines = list(map(json.dumps, facts))
        lines.insert(pick.randint(1, len(lines)), pick.choice([mangled(pick, lines[-2]), *lines]))
        (folder := tmp_path / str(number)).mkdir()
        (folder / "lineage-emitters-1.jsonl").write_text("\n".join(lines), errors="replace")
        monkeypatch.setenv("LINEAGE_EMITTERS_HOME", str(folder / "home"))
        assert main(["import", "spark", str(folder)]) in (0, 2)
        journal = (
            line for each in folder.glob("home/journal/v1/*") for line in each.read_bytes().splitlines()
        )
        ev.assert_well_formed(list(map(json.loads, journal)))
    problems.clear()  # A fact that cannot be followed is a warning and a gap.
