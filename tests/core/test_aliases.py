"""Aliases, from lineage.toml to the event, and those that `doctor` proposes."""

import json
import re
from datetime import datetime, timezone

import attrs
import pytest

from lineage_emitters import config, flow
from lineage_emitters.cli.doctor.names import MAX_LISTED, of_names
from lineage_emitters.cli.main import main
from lineage_emitters.events.aliases import aliases_of
from lineage_emitters.events.datasets import input_dataset, output_dataset
from lineage_emitters.events.facets import PRODUCER, standard
from lineage_emitters.events.runs import run_event
from lineage_emitters.events.wire import to_bytes, to_plain
from lineage_emitters.model import (
    Bound,
    Change,
    DatasetId,
    Engine,
    Event,
    Field,
    Gap,
    GapKind,
    Job,
    Lineage,
    Read,
    Run,
    State,
    Write,
)
from lineage_emitters.transport.journal import Journal
from support import events as ev

FILE = r"""
[aliases]
"postgres://pool:6432" = "postgres://db:5432"
"wasbs://box@acct.blob.core.windows.net" = "s3://copy"

[prefix_aliases]
"dbfs:/mnt/lake" = "s3://lake"
"dbfs:/mnt/lake/hot/" = "s3a://Hot/v2/"
"/mnt/my share" = "hdfs://nn/share"
"gs://old" = "/data"
"trino://trino/pg" = "postgres://db/shop"
"postgres://db/old.public." = "postgres://db/shop.legacy"
"mysql://my" = "trino://trino/mysql"
"trino://trino/my" = "mysql://other"
"duckdb:///tmp/a b/w.duckdb" = "duckdb:///srv/w.duckdb"
"awsathena://athena.eu-west-1.amazonaws.com/lake.d.t" = "arn:aws:glue:eu-west-1:1/table/d/t"

[pattern_aliases]
'bigquery/(.*)\.events_\d{8}' = 'bigquery/\1.events'
'postgres://replica-\d+:5432/(?P<table>.*)' = 'postgres://db/\g<table>'
's3://lake/(.*)/\d{4}-\d\d-\d\d' = 's3://lake/\1'
'bigquery/.*_\d{8}' = 'bigquery/too.late.now'
"""
MOUNTED, DIRECT = DatasetId("dbfs://", "/mnt/lake/raw/a"), DatasetId("s3://lake", "raw/a")
OUT_MOUNTED, OUT = DatasetId("dbfs://", "/mnt/lake/out/b"), DatasetId("s3://lake", "out/b")


def load(folder, text=FILE):
    (folder / "lineage.toml").write_text(text)
    return config.load({"HOME": str(folder), "LINEAGE_EMITTERS_HOME": str(folder)}, folder)


@pytest.fixture
def sent(tmp_path):
    def sent(**lineage):
        job = Job(namespace="n", name="job", kind="TASK", source="s")
        run = Run(id="1", job=job, engine=Engine("python", "3"))
        event = Event(
            run=run, state=State.COMPLETE, time=datetime.now(timezone.utc), lineage=Lineage(**lineage)
        )
        return to_plain(run_event(event, load(tmp_path)))

    return sent


@pytest.mark.parametrize(
    "case",
    [
        "dbfs:// | /mnt/lake/raw/a | s3://lake | raw/a",
        "dbfs:// | /mnt/lake | s3://lake | /",
        "dbfs:// | /mnt/lakes/a | dbfs:// | /mnt/lakes/a",
        "dbfs:// | /mnt/lake.old | dbfs:// | /mnt/lake.old",
        "dbfs:// | /mnt/lake/hot/a | s3://hot | v2/a",
        "dbfs:// | /mnt/lake/hot | s3://hot | v2",
        "dbfs:// | /mnt/lake/a/2025-01-01 | s3://lake | a",
        "dbfs:///mnt/lake/warehouse | shop.t | s3://lake/warehouse | shop.t",
        "file | /mnt/my share/a b | hdfs://nn:8020 | /share/a b",
        "gs://old | a/b | file | /data/a/b",
        "gs://older | a | gs://older | a",
        "trino://trino:8080 | pg.public.t | postgres://db:5432 | shop.public.t",
        "trino://trino:8080 | pg2.public.t | trino://trino:8080 | pg2.public.t",
        "trino://trino:8080 | my.d.t | mysql://other:3306 | d.t",
        "mysql://my:3306 | d.t | trino://trino:8080 | mysql.d.t",
        "postgres://pool:6432 | old.public.t | postgres://db:5432 | shop.legacy.t",
        "postgres://replica-2:5432 | d.s.t | postgres://db:5432 | d.s.t",
        "duckdb:///tmp/a+20b/w.duckdb | w.main.t | duckdb:///srv/w.duckdb | w.main.t",
        "awsathena://athena.eu-west-1.amazonaws.com | lake.d.t | arn:aws:glue:eu-west-1:1 | table/d/t",
        "bigquery | p.d.events_20250101 | bigquery | p.d.events",
        "bigquery | p.d.events_202501011 | bigquery | p.d.events_202501011",
        "wasbs://box@acct.dfs.core.windows.net | a | s3://copy | a",
    ],
)
def test_an_alias_rewrites_namespace_and_name_together(tmp_path, case):
    namespace, name, *expected = case.split(" | ")
    settings = load(tmp_path)
    assert (settings.errors, aliases_of(settings).of(DatasetId(namespace, name))) == (
        (),
        DatasetId(*expected),
    )


def test_the_old_name_is_left_nowhere_in_the_event(sent):
    link = {"namespace": "dbfs://", "name": "/mnt/lake/linked", "type": "LOCATION"}
    write = Write(
        dataset=OUT_MOUNTED,
        table=DatasetId("dbfs:///mnt/lake/warehouse", "shop.b"),
        change=Change.RENAME,
        previous=DatasetId("dbfs://", "/mnt/lake/before"),
    )
    event = sent(
        reads=(Read(dataset=MOUNTED, facets={"symlinks": standard("S", "1", identifiers=[link])}),),
        writes=(
            flow.traced(
                write, {"x": flow.column(MOUNTED, "x"), "y": flow.unknown("?")}, flow.column(MOUNTED, "k")
            ),
        ),
        gaps=(Gap(GapKind.UNKNOWN_OUTCOME, f"{MOUNTED.name} may be gone", MOUNTED),),
    )
    assert not re.search("dbfs|mnt", json.dumps(event))
    facets = event["outputs"][0]["facets"]
    assert ev.identity(facets["lifecycleStateChange"]["previousIdentifier"]) == ("s3://lake", "before")
    assert ev.identity(facets["symlinks"]["identifiers"][0]) == ("s3://lake/warehouse", "shop.b")
    assert ev.run_facet(event, "lineageEmitters_gaps")["gaps"][0]["message"] == "raw/a may be gone"


def test_two_datasets_that_an_alias_joins_come_out_as_one(sent):
    def write(target, source, rows, **columns):
        schema, day = tuple(map(Field, ["x", *columns])), (Bound("day", "=", str(rows)),)
        given = Write(
            dataset=target, schema=schema, rows=rows, slices=(day,), table=DatasetId("hive://h", f"t{rows}")
        )
        return flow.traced(given, {"x": flow.column(source, "x"), **columns})

    event = sent(
        reads=(Read(dataset=MOUNTED, rows=1), Read(dataset=DIRECT, schema=(Field("x"),), rows=2)),
        writes=(
            write(OUT_MOUNTED, MOUNTED, 3, y=flow.NOTHING),
            write(OUT, DIRECT, 4, y=flow.column(DIRECT, "x"), z=flow.NOTHING),
        ),
    )
    (read,), (written,) = event["inputs"], event["outputs"]
    assert (ev.identity(read), read["inputFacets"]["inputStatistics"]["rowCount"]) == (
        attrs.astuple(DIRECT),
        3,
    )
    assert (ev.rows(written), list(ev.schema(written)), ev.gap_kinds(event)) == (7, ["x", "y", "z"], set())
    assert ev.edges(written) == {"x": {"a.x IDENTITY"}, "y": {"a.x IDENTITY"}, "z": set()}
    (source,) = written["facets"]["columnLineage"]["fields"]["x"]["inputFields"]
    assert len(source["transformations"]) == 1
    assert [each["name"] for each in written["facets"]["symlinks"]["identifiers"]] == ["t3", "t4"]
    assert written["outputFacets"]["subset"]["outputCondition"]["operator"] == "OR"


@pytest.mark.parametrize(
    ("other", "change", "rows"),
    [
        ({"rows": None}, None, None),
        ({"rows": 0, "change": Change.CREATE}, "CREATE", 5),
        ({"rows": 2, "change": Change.OVERWRITE}, "OVERWRITE", None),
        ({"change": Change.DROP}, None, None),
    ],
)
def test_a_joined_write_claims_only_what_holds_in_either_order(sent, other, change, rows):
    writes = (Write(dataset=OUT, rows=5), Write(dataset=OUT_MOUNTED, **other))
    for ordered in (writes, writes[::-1]):
        (written,) = sent(writes=ordered)["outputs"]
        stated = written["facets"].get("lifecycleStateChange", {}).get("lifecycleStateChange")
        assert (stated, ev.rows(written)) == (change, rows)


def test_a_dataset_on_its_own_takes_a_table_of_namespaces():
    aliases = {"s3://lake": "s3://copy"}
    both = input_dataset(Read(dataset=OUT), aliases), output_dataset(Write(dataset=OUT), aliases)
    assert set(map(ev.identity, both)) == {("s3://copy", OUT.name)}


def test_a_rename_between_two_names_of_one_dataset_is_none(sent):
    (written,) = sent(writes=(Write(dataset=OUT, change=Change.RENAME, previous=OUT_MOUNTED),))["outputs"]
    assert written["facets"] == {}


@pytest.mark.parametrize(
    ("table", "entry", "error"),
    [
        ("pattern", "'s3://(a' = 's3://b'", "entry 2 ('s3://(a') is not a regular expression: missing )"),
        ("pattern", r"'s3://(a)' = 's3://\2'", "entry 2 ('s3://(a)') has a replacement that cannot be used"),
        (
            "pattern",
            r"'s3://(a)' = 's3://\g<b>'",
            "entry 2 ('s3://(a)') has a replacement that cannot be used",
        ),
        ("pattern", "'s3://(a)' = 's3://$1'", r"A group is written \1"),
        ("pattern", "'s3://a' = 'a lake'", "entry 2 ('s3://a') must give a dataset's address"),
        ("pattern", "'s3://a' = 3", "entry 2 ('s3://a') must be one line of text"),
        ("prefix", "'s3://a/*' = 's3://b'", "entry 2 ('s3://a/*') has a *"),
        ("prefix", "a.b = 's3://b'", "entry 2 ('a') must have its key in quotes"),
        ("prefix", "'s3://a' = 's3://key:hunter22@b'", "entry 2 ('s3://a') holds a password"),
        ("prefix", "'s3://key:hunter22@b' = 's3://a'", "entry 2 holds a password"),
        ("prefix", f"'/a' = '/{'b' * 1000}'", "entry 2 ('/a') is longer than 1,000 characters"),
        ("prefix", "\n".join(f"'/{n}' = '/b'" for n in range(1000)), "has more than 1,000 entries"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_alias_names_its_entry_and_the_other_tables_stay(tmp_path, table, entry, error):
    settings = load(tmp_path, f"[aliases]\na = 'b'\n[{table}_aliases]\n'/x' = '/y'\n{entry}")
    (found,) = settings.errors
    assert (f"{table}_aliases" in found, error in found, "hunter22" in found) == (True, True, False), found
    assert aliases_of(settings).of(DatasetId("a", "t")) == DatasetId("b", "t")


def test_an_optional_part_of_a_pattern_is_not_taken_for_a_query(tmp_path):
    aliases = aliases_of(load(tmp_path, "[pattern_aliases]\n's3://lake/?env=prod/(.*)' = 's3://lake/\\1'"))
    assert aliases.of(DatasetId("s3://lake", "env=prod/raw/a")) == DIRECT


def test_a_pattern_that_leaves_no_name_is_not_applied(tmp_path, problems, caplog):
    aliases = aliases_of(load(tmp_path, "[pattern_aliases]\n's3://lake/(.*)' = 'kafka://broker'"))
    assert (aliases.of(DIRECT), problems.pop("alias")) == (DIRECT, 1)
    assert "entry 1 ('s3://lake/(.*)')" in caplog.text


def note(folder, *datasets, producer=PRODUCER):
    inputs = [dict(zip(("namespace", "name"), each.split(), strict=True)) for each in datasets]
    Journal(folder).append(to_bytes({"producer": producer, "inputs": inputs}))


@pytest.mark.parametrize(
    ("usual", "odd", "by"),
    [
        ("postgres://db:5432 d.s.t", "postgres://db:6432 d.s.t", "port"),
        ("postgres://db:5432 d.s.t", "postgres://pool:6432 d.s.t", "host and port"),
        ("snowflake://o-a D.S.T", "snowflake://o-a d.s.t", "case"),
        ("snowflake://o-a D.S.T", "snowflake://xy1.eu-west-1.aws d.s.t", "case and host"),
        ("file /data/É", "file /Data/é", "case"),
        ("dbfs://ws /a", "dbfs:// /a", "host"),
        ("duckdb:///a+20b/w.db w.main.t", "duckdb:///A+20b/w.db w.main.t", "case"),
    ],
)
def test_the_alias_that_doctor_proposes_joins_the_names(tmp_path, usual, odd, by):
    note(tmp_path, odd, usual, usual, "s3://one a", "s3://two a", "mysql://db:5432 d.s.t")
    (check,) = of_names(load(tmp_path, ""))
    assert (check.result, f"differ only by {by}." in check.message) == ("note", True)

    entries = re.findall(r'(\[\w+\]): (".*?" = ".*?")', check.message)
    settings = load(tmp_path, "\n".join(map("\n".join, entries)))
    assert aliases_of(settings).of(DatasetId(*odd.split())) == DatasetId(*usual.split())
    assert [each.result for each in of_names(settings)] == ["ok"]


def test_doctor_proposes_to_change_our_name_and_not_another_integrations(tmp_path):
    note(tmp_path, "postgres://ours:1 a", "postgres://ours:1 b", "postgres://ours:1 c")
    note(tmp_path, "postgres://theirs:1 a", "postgres://theirs:1 b", producer="https://example.com")
    Journal(tmp_path).append(b'[1]\n{"inputs": [3, {"name": 1}]}\n{"inp')
    (check,) = of_names(load(tmp_path, ""))
    assert "as do 1 more" in check.message
    assert check.message.endswith('"postgres://ours:1" = "postgres://theirs:1"')


def test_doctor_keeps_the_name_that_an_alias_already_gives(tmp_path):
    note(tmp_path, "postgres://db:5432 a", "postgres://other:5432 a", "postgres://other:5432 b")
    (check,) = of_names(load(tmp_path))
    assert check.message.endswith('"postgres://other:5432" = "postgres://db:5432"')


def test_doctor_lists_only_so_many_prints_them_as_text_and_still_exits_0(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SPARK_HOME", raising=False)
    for name in ("HOME", "PATH", "LINEAGE_EMITTERS_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    load(tmp_path)
    note(tmp_path, *(f"file /\x1b{letter}{number}" for number in range(MAX_LISTED + 2) for letter in "aA"))
    assert main(["doctor"]) == 0
    text = capsys.readouterr().out
    assert (text.count("differ only by case"), "2 more such pairs" in text) == (MAX_LISTED, True)
    assert "\x1b" not in text
