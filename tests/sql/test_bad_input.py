"""Whatever the text, there is an answer: never an exception, nor silence about what was not followed."""

import random
import re
from pathlib import Path

import pytest

from lineage_emitters.sql import limits, relations, script
from lineage_emitters.sql.script import trace

DIALECTS = [
    None,
    "postgres",
    "duckdb",
    "mysql",
    "snowflake",
    "bigquery",
    "spark",
    "tsql",
    "oracle",
    "clickhouse",
]
LOAD = "INSERT INTO t (x) SELECT a FROM s"


def kinds(traced):
    return {gap.kind.value for gap in traced.gaps}


def written(traced):
    return [write.dataset.name.lower() for write in traced.lineage.writes]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "sql",
    [
        "",
        " \n;;",
        "-- only this",
        "{{ config() }}\nSELECT {{ a }} FROM {{ ref('b') }}",
        "{% if x %}",
        "'",
        "hello world",
        "\ud800",
    ],
    ids=ascii,
)
def test_text_that_is_no_sql_is_a_gap_and_nothing_else(sql, dialect):
    traced = trace(sql, dialect)
    assert kinds(traced) == {"unparsed_sql"}
    assert not traced.lineage.reads + traced.lineage.writes


@pytest.mark.parametrize("character", ["\0", "\ud800"], ids=ascii)
def test_a_path_that_no_file_can_have_is_a_gap(character):
    traced = trace(f"INSERT INTO parquet.`out/{character}` SELECT a FROM s; {LOAD}", "spark")
    assert (written(traced), kinds(traced)) == (["t"], {"unknown_dataset"})


def test_binary_data_is_one_gap():
    traced = trace(random.Random(0).randbytes(100_000).decode(errors="replace"))
    assert [gap.message for gap in traced.gaps] == ["the text is binary data, not SQL"]


@pytest.mark.parametrize("dialect", ["postgres", "mysql", "tsql"])
def test_ten_megabytes_of_rows_give_their_target_unparsed(dialect):
    rows = "(1, 'select; it''s a row from here', lower('x'), -1.5),\n" * 200_000
    traced = trace(f"INSERT INTO big (a, b, c, d) VALUES {rows} (2, '', '', 0); {LOAD}", dialect)
    assert written(traced) == ["big", "t"]
    assert kinds(traced) == {"untraced_column"}


def test_a_subquery_among_the_rows_is_not_set_aside_with_them():
    traced = trace(f"INSERT INTO t (x) VALUES {'(1234567890),' * 8000} ((SELECT max(a) FROM s))")
    assert [edge.source_column for edge in traced.lineage.writes[0].edges] == ["a"]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT " + "(" * 5000 + "a" + ")" * 5000 + " FROM s",
        "SELECT " + "CASE WHEN a THEN " * 2000 + "1" + " END" * 2000 + " FROM s",
        "SELECT a FROM s WHERE a IN (" + "1," * limits.MAX_STATEMENT + "1)",
        "SELECT " + "ARRAY[" * 40 + "a" + "]" * 40 + " FROM s, " + "(" * 120,
        "SELECT * FROM s PIVOT (sum(a) FOR " + "b IN (1, 2, 3, 4, 5, 6, 7, 8, 9) " * 12 + ")",
    ],
    ids=["parentheses", "cases", "length", "open", "pivot"],
)
def test_a_statement_past_a_limit_keeps_its_target_and_its_neighbours(query):
    traced = trace(f"INSERT INTO big (x) {query}; {LOAD}", "postgres")
    assert written(traced) == ["big", "t"]
    assert "limit" in kinds(traced)


def test_queries_and_calls_can_be_nested_as_deeply_as_the_limit_says():
    depth = limits.MAX_DEPTH - 1
    queries = "SELECT a FROM (" * depth + "SELECT a FROM s" + ") q" * depth
    calls = "SELECT " + "replace(" * depth + "a" + ", 'x', 'y')" * depth + " AS a FROM s"
    sums = "SELECT " + "(" * depth + "a" + " + 1)" * depth + " AS a FROM s"
    for sql in (queries, calls, sums):
        assert [edge.source_column for edge in trace(sql, "postgres").results[0].edges] == ["a"]


def test_the_parser_is_stopped_where_it_would_backtrack_for_ever():
    joins = " JOIN s" * 40
    assert kinds(trace(f"SELECT 1 FROM s {joins} ON ON", "postgres")) & {"limit", "unparsed_sql"}


def test_stars_that_double_at_each_level_are_stopped(monkeypatch):
    monkeypatch.setattr(relations, "MAX_STEPS", 20_000)
    ctes = ", ".join(f"c{n + 1} AS (SELECT *, * FROM c{n})" for n in range(60))
    assert "limit" in kinds(trace(f"WITH c0 AS (SELECT a FROM s), {ctes} SELECT * FROM c60"))


def test_long_chains_of_ctes_and_of_temporary_views_need_no_recursion():
    ctes = ", ".join(f"c{n + 1} AS (SELECT a FROM c{n})" for n in range(1200))
    views = "".join(f"CREATE TEMP VIEW v{n + 1} AS SELECT a FROM v{n};" for n in range(1200))
    for sql in (
        f"WITH c0 AS (SELECT a FROM s), {ctes} SELECT a FROM c1200",
        f"CREATE TEMP TABLE v0 (a int); {views} INSERT INTO v0 SELECT a FROM s; SELECT a FROM v1200",
    ):
        assert [edge.source.name for edge in trace(sql, "postgres").results[0].edges] == ["s"]


@pytest.mark.parametrize(
    "rest", ["BEGIN " * 5000, "COMMIT;" * (limits.MAX_STATEMENTS + 1)], ids=["blocks", "statements"]
)
def test_a_script_past_a_limit_keeps_what_came_before(rest):
    traced = trace(f"{LOAD}; {rest}", "bigquery")
    assert (written(traced), kinds(traced)) == (["t"], {"limit"})


def test_a_script_is_parsed_only_up_to_its_limit(monkeypatch):
    monkeypatch.setattr(script, "MAX_PARSED", len(LOAD) + 5)
    traced = trace(f"{LOAD}; TRUNCATE TABLE later")
    assert (written(traced), kinds(traced)) == (["t"], {"limit"})


def test_a_script_is_given_up_after_so_many_refusals():
    traced = trace(("SELECT " + "(" * 200 + ";") * limits.MAX_REFUSALS + LOAD)
    assert (written(traced), kinds(traced)) == ([], {"limit"})


def test_a_text_past_the_limit_is_refused_whole():
    assert kinds(trace(" " * (limits.MAX_SCRIPT + 1))) == {"limit"}


def test_only_so_many_gaps_are_listed():
    gaps = trace("nonsense;\n" * 1000).gaps
    assert (len(gaps), gaps[-1].message) == (limits.MAX_GAPS + 1, "800 more gaps are not listed")


def test_mangled_cases_never_raise_and_every_edge_comes_from_an_input():
    texts = (
        path.read_text(encoding="utf-8") for path in sorted(Path(__file__).with_name("cases").glob("*.sql"))
    )
    scripts = [
        found
        for text in texts
        for found in re.findall(r"^-- # .* \[(\w+).*\n((?:(?!-->).*\n)+)", text, re.MULTILINE)
    ]
    chance = random.Random(0)
    for _ in range(1500):
        dialect, sql = chance.choice(scripts)
        words = re.findall(r"\w+\s*|\S\s*", sql)
        at = chance.randrange(len(words))
        words[at : at + chance.choice([0, 1, 1, 3, 1000])] = chance.sample(words, chance.randint(0, 1))
        traced = trace(
            "".join(words), chance.choice(DIALECTS) if dialect == "all" else dialect, {"s": ["a", "b"]}
        )
        sources = {edge.source for write in (*traced.lineage.writes, *traced.results) for edge in write.edges}
        assert sources <= {read.dataset for read in traced.lineage.reads}, "".join(words)
