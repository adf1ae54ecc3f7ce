"""Which of a node's statements count as committed."""

from datetime import datetime, timedelta, timezone

import pytest

from dbt_lineage_emitters import transcript
from dbt_lineage_emitters.batches import Batches
from dbt_lineage_emitters.transcript import Role, Transcript
from lineage_emitters.model import DatasetId, Lineage, Write
from lineage_emitters.sql.dialect import Dialect


def heard(*texts, dialect="duckdb", **ending):
    """A text that starts with `!` fails."""
    found = Transcript(Dialect(dialect))
    for sql in texts:
        found.send(sql.lstrip("!"), Role.USER)
        if not sql.startswith("!"):
            found.succeed(rows=1)
    found.end(**ending)
    return found


@pytest.mark.parametrize(
    ("texts", "committed", "gaps"),
    [
        (["a", "BEGIN", "b", "COMMIT"], ["a", "b"], []),
        (["a", "BEGIN", "b"], ["a"], []),
        (["BEGIN", "a", "!b"], [], []),
        (["/* dbt */ begin transaction; a; rollback; b"], ["b"], []),
        (["begin; a; end"], ["a"], []),
        (["a", "!b; c"], ["a"], ["unknown_outcome"]),
        (["begin; savepoint s; a; rollback to savepoint s; b; commit"], ["b"], ["unknown_outcome"]),
    ],
)
def test_only_what_was_committed_counts(texts, committed, gaps):
    found = heard(*texts)
    assert ([each.sql for each in found.committed], [gap.kind for gap in found.gaps]) == (committed, gaps)


def test_a_count_belongs_only_to_the_last_statement_of_a_text():
    assert [each.rows for each in heard("begin; a; commit", "b").committed] == [None, 1]


def test_a_block_is_not_a_transaction():
    (sent,) = heard("begin insert into t values (1); end", dialect="bigquery").committed
    assert sent.sql == "begin insert into t values (1);\nend"


def test_an_on_run_hook_that_leaves_its_transaction_open_says_so():
    found = heard("begin", "a", connection_lives=True)
    assert (found.committed, [gap.kind for gap in found.gaps]) == ([], ["unknown_outcome"])


def test_statements_past_the_limit_are_a_gap():
    found = heard(*["a"] * (transcript.MAX_STATEMENTS + 1))
    assert (len(found.committed), [gap.kind for gap in found.gaps]) == (transcript.MAX_STATEMENTS, ["limit"])


@pytest.mark.parametrize(("second", "expected"), [("b", "ab"), ("a", "a"), (None, None)])
def test_a_models_rows_come_from_what_any_of_its_batches_read(second, expected):
    def datasets(names):
        return names and tuple(DatasetId("n", name) for name in names)

    batches = Batches("at")
    for names in ("a", second):
        batches.include(Lineage(writes=(Write(dataset=DatasetId("n", "t"), row_sources=datasets(names)),)))
    assert batches.lineage().writes[0].row_sources == datasets(expected)


def test_many_batches_join_into_the_stretches_that_were_written():
    start, hour, batches = datetime(2024, 1, 1, tzinfo=timezone.utc), timedelta(hours=1), Batches("at")
    write = Write(dataset=DatasetId("n", "t"), rows=2)
    for number in range(1_200):
        window, own = (start + number * hour, start + (number + 1) * hour), None if number == 24 else write
        batches.add(window, Lineage(writes=(own,) if own else ()), own, written=bool(own))
    (summed,), facet = batches.lineage().writes, batches.lineage().run_facets["lineageEmitters_batches"]
    assert [[bound.value[:13] for bound in each] for each in summed.slices] == [
        ["2024-01-01T00", "2024-01-02T00"],
        ["2024-01-02T01", "2024-02-20T00"],
    ]
    assert (summed.rows, facet["count"], len(facet["batches"])) == (2_398, 1_200, 1_000)
