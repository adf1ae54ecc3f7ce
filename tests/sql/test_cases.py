"""Each case in cases/ is a script, whose lineage is compared with the model-labelled lines after it.

A case is `-- # name [dialects]`, any lines `-- schema: table(column type, ...)`, its SQL, and then what is
expected, in lines that start with `-->`. An edge with no kind is IDENTITY, `*` is the dataset as a whole,
`?` marks incomplete sources, and `~` an edge that rests on a guess. Schemas at a file's top serve all cases.
"""

import re
from pathlib import Path

import pytest

from lineage_emitters.sql import shortcut
from lineage_emitters.sql.script import trace

EVERY_DIALECT = (
    "postgres duckdb sqlite mysql snowflake bigquery redshift spark databricks hive trino tsql "
    "oracle clickhouse"
)


def cases():
    for path in sorted(Path(__file__).with_name("cases").glob("*.sql")):
        shared, *bodies = re.split(r"^-- # ", path.read_text(encoding="utf-8"), flags=re.MULTILINE)
        for body in bodies:
            name, dialects, rest = re.fullmatch(r"(.+?) \[([a-z ]+)\]\n(.*)", body, re.DOTALL).groups()
            for dialect in dialects.replace("all", EVERY_DIALECT).split():
                yield pytest.param(
                    dialect,
                    shared,
                    rest,
                    " " in dialects or dialects == "all",
                    id=f"{path.stem}: {name} [{dialect}]",
                )


def schemas_in(text):
    return {
        table: dict((*column.split(" ", 1), None)[:2] for column in re.split(r", (?![^<]*>)", columns))
        for table, columns in re.findall(r"^-- schema: (\S+?)\((.*)\)$", text, re.MULTILINE)
    }


def name(dataset):
    return f"{dataset.namespace}/{dataset.name.lstrip('/')}" if "://" in dataset.namespace else dataset.name


def render(traced):
    reads = sorted(name(read.dataset) for read in traced.lineage.reads)
    lines = [f"reads {', '.join(reads)}"] * bool(reads)
    for write in (*traced.lineage.writes, *traced.results):
        assert {name(edge.source) for edge in (*write.edges, *write.assumed)} <= set(reads)
        slices = " or ".join(
            " and ".join(f"{b.column} {b.operator} {b.value}" for b in each) for each in write.slices
        )
        notes = [write.change and write.change.value, write.previous and f"from {name(write.previous)}"]
        notes += [slices and f"where {slices}"]
        notes += sorted({f"({gap.kind.value})" for gap in write.gaps if gap.kind.value != "untraced_column"})
        verb = "may write" if write.possible else "writes"
        lines += [" ".join([verb, name(write.dataset), *filter(None, notes)]), *column_lines(write)]
    return lines + sorted({f"gap {gap.kind.value}" for gap in traced.lineage.gaps})


def column_lines(write):
    sources = {column: [] for column in write.sourceless}
    for mark, edges in (("", write.edges), ("~", write.assumed)):
        for edge in edges:
            kind = "" if edge.kind.value == "IDENTITY" else f" {edge.kind.value}"
            source = f"{mark}{name(edge.source)}.{edge.source_column}{kind}" + " masked" * edge.masking
            sources.setdefault(edge.column or "*", []).append(source)
    for gap in (gap for gap in write.gaps if gap.kind.value == "untraced_column"):
        for column in gap.columns or ["*"]:
            sources.setdefault(column, []).append("?")
    order = sorted(sources, key=lambda column: (column == "*", column.lower()))
    return [
        f"{column} <- {', '.join(sorted(set(sources[column]), key=str.lower)) or 'nothing'}"
        for column in order
    ]


def lines_of(dialect, shared, body):
    sql = re.sub(r"^-- schema: .*\n", "", body.partition("\n-->")[0], flags=re.MULTILINE)
    return render(trace(sql, dialect, schemas_in(shared + body)))


@pytest.mark.parametrize(("dialect", "shared", "body", "in_any_case"), list(cases()))
def test_a_script_gives_its_lineage(dialect, shared, body, in_any_case, monkeypatch):
    fold = str.lower if in_any_case else str  # Each of several dialects folds names in its own way.
    expected = re.findall(r"^--> +(.*)", body, re.MULTILINE)

    assert list(map(fold, lines_of(dialect, shared, body))) == list(map(fold, expected))

    monkeypatch.setattr(shortcut, "parse", lambda *arguments: None)  # The same from sqlglot's own trees.
    assert list(map(fold, lines_of(dialect, shared, body))) == list(map(fold, expected))
