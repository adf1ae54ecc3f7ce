"""What Snowflake's COPY INTO, PUT and GET do beyond what the resolver says of them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

import attrs

from lineage_emitters import flow, naming
from lineage_emitters.capture.snowflake.catalog import Stages
from lineage_emitters.capture.snowflake.texts import DIALECT
from lineage_emitters.flow import Flow, Origin
from lineage_emitters.model import DatasetId, Gap, GapKind, Read
from lineage_emitters.sql import text
from lineage_emitters.sql.catalog import Relation
from lineage_emitters.sql.cursor import Cursor
from lineage_emitters.sql.shapes import Column, Shape
from lineage_emitters.sql.statements import Action, Statement, Step

_PATH = r"""('(?:[^'\\]|\\.)*'|(?:"[^"]*"|[^\s"])+)"""
_TRANSFER = re.compile(rf"(put|get)\s+{_PATH}\s+{_PATH}", re.IGNORECASE)
_FIELD = re.compile(r'\$1\s*(?::\s*(?:"([^"]+)"|(\w+))|\[\s*\'([^\']+)\')')
_POSITIONAL = re.compile(r"\$\d+|METADATA\$\w+", re.IGNORECASE)


def transfer(sql: str, stages: Stages, *, is_stream: bool) -> Statement:
    """PUT or GET. A stream's file has a name, but is not on the disk."""
    if not (match := _TRANSFER.match(sql)):
        return Statement(gaps=(Gap(GapKind.UNPARSED_SQL, "a PUT or a GET was not understood"),))
    is_put = match[1].lower() == "put"
    paths = [text.unquoted(each, DIALECT) if each[0] == "'" else each for each in match.groups()[1:]]
    local, remote = paths if is_put else reversed(paths)
    stage, gap = stages.locate(remote)
    file = None if is_stream or not local.startswith("file://") else naming.file(local[len("file://") :])
    source, target = (file, stage) if is_put else (stage, file)
    shape = Shape.opaque("files are copied whole" if source else "its data comes from the program")
    return Statement(
        sql=sql,
        reads=(Read(dataset=source),) if source else (),
        steps=(Step(Action.ADD, Relation(target, location=remote), shape, uncounted=True),) if target else (),
        gaps=(gap,) if gap else (),
    )


def adjusted(statement: Statement, sql: str) -> Statement:
    if "$" in sql:
        spellings = {name.lower(): name for match in _FIELD.findall(sql) for name in match if name}
        files = {each.dataset for each in statement.reads if _is_file(each.dataset)}
        statement = _mapped(
            statement, lambda each: _named(each, spellings) if each.dataset in files else each
        )
    cursor = Cursor(sql, DIALECT)
    if cursor.word == "merge":  # Its answer tells the rows that it deleted from the others.
        return attrs.evolve(statement, steps=tuple(attrs.evolve(s, uncounted=False) for s in statement.steps))
    if cursor.word != "copy":
        return statement
    if cursor.has({"validation_mode"}):
        return attrs.evolve(statement, steps=())
    # An unload leaves the files of other names where they are.
    return attrs.evolve(statement, steps=tuple(attrs.evolve(s, action=Action.ADD) for s in statement.steps))


def folder_behind_prefix(statement: Statement, files: Iterable[str]) -> DatasetId | None:
    """A load's path may be only the start of its files' names. They then show the folder that it read."""
    urls = [each for each in files if "://" in each]
    if len(statement.reads) != 1 or not urls:
        return None
    given = statement.reads[0].dataset
    if any(f"{naming.file(url).name}/".startswith(f"{given.name}/") for url in urls) or given.name == "/":
        return None
    folders = {naming.file(url.rpartition("/")[0] + "/") for url in urls}
    return folders.pop() if len(folders) == 1 else None


def read_from(statement: Statement, folder: DatasetId) -> Statement:
    moved = _mapped(statement, lambda each: each._replace(dataset=folder) if each.dataset else each)
    gaps = tuple(gap for gap in statement.gaps if gap.dataset != statement.reads[0].dataset)
    return attrs.evolve(moved, reads=(Read(dataset=folder),), gaps=gaps)


def _is_file(dataset: DatasetId) -> bool:
    is_table = dataset.namespace.startswith("snowflake:") or naming.is_scratch(dataset)
    return not is_table or dataset.name.startswith("@") or ".@" in dataset.name


def _named(origin: Origin, spellings: dict[str, str]) -> Origin:
    """`$1:amount` is a file's column `amount`. A bare `$1` is a position, and no column's name."""
    if not _POSITIONAL.fullmatch(origin.column):
        return origin
    if origin.column == "$1" and origin.picks and origin.picks[0] in spellings:
        return origin._replace(column=spellings[origin.picks[0]], picks=origin.picks[1:])
    (unknown,) = flow.unknown("it is taken from a file by position, or from what is known about the file")
    return unknown._replace(kind=origin.kind)


def _mapped(statement: Statement, change: Callable[[Origin], Origin]) -> Statement:
    def changed(given: Flow) -> Flow:
        return frozenset(map(change, given))

    def step_of(step: Step) -> Step:
        columns = (Column(name, changed(each)) for name, each in step.shape.columns)
        return attrs.evolve(step, shape=Shape(columns, step.shape.rest, changed(step.shape.keys)))

    return attrs.evolve(statement, steps=tuple(map(step_of, statement.steps)))
