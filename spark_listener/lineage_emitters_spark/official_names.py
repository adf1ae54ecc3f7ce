"""Job names as the official listener makes them: `<application>.<top of the physical plan>.<dataset>`."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable

from lineage_emitters_spark import commands, datasets, definitions
from lineage_emitters_spark.plans import Node
from lineage_emitters_spark.queries import Query

_DATED_FOLDER = re.compile(
    r"(?<=.)/(?:[^/]*=[^/]*|\d{4}/\d\d(?:/\d\d)?|\d{4}-?(?:0[1-9]|1[0-2])"
    r"|[\d\s:.TZ-]*?(?:\d{4}-?(?:0[1-9]|1[0-2])-?[0-3]\d|\d\d\.\d\d\.\d{4})[\d\s:.TZ-]*)$"
)


def snake(text: str) -> str:
    plain = re.sub(r"^\W+|\W+$", "", text, flags=re.ASCII)
    plain = "".join(each for each in unicodedata.normalize("NFKD", plain) if not unicodedata.combining(each))
    words = re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", " ", plain)
    return re.sub(r"[^a-z0-9]+", "_", words.lower()) or text


def job_name(query: Query) -> str | None:
    """None if the query had no physical plan, or the facts are those of an older jar."""
    if not (node := query.start.get("node")) or not (found := query.commands):
        return None
    if len(found) > 1:
        return snake(node)
    kind, place = found[0]["class"], commands.target(found[0])
    if commands.is_definition(found[0]):
        place = definitions.place_of(found[0], query)
    if kind == "SaveAsV1TableCommand":  # It names no table there, so we take the job that it has inside.
        node = "Execute " + (kind := "CreateDataSourceTableAsSelectCommand")
    label = next((label(place) for kinds, label in _LABELS if re.fullmatch(kinds, kind)), None)
    return snake(node) + (f".{label.replace('.', '_')}" if label else "")


def _folder(place: Node) -> str | None:
    if "jdbc" in place:
        return str(place["jdbc"].get("from") or "") or None
    if not place.get("location"):
        return None
    path = datasets.names(place)[0].name
    while dated := _DATED_FOLDER.search(path):
        path = path[: dated.start()]
    return "_".join(path.strip("/").split("/")[-2:])


def _table(place: Node) -> str | None:
    return datasets.table_name({**place, "database": place.get("database") or place.get("current")})


def _table_in_catalog(place: Node) -> str | None:
    name = _table(place)
    return name and f"{place.get('catalog', {}).get('name', 'spark_catalog')}.{name}"


_LABELS: tuple[tuple[str, Callable[[Node], str | None]], ...] = (
    (
        r"InsertInto(HadoopFsRelationCommand|HiveTable|HiveDirCommand)"
        r"|(CreateTable|TruncateTable|SaveIntoDataSource)Command",
        _folder,
    ),
    (r"(MergeInto|CreateTableLike)Command", lambda place: place.get("table")),
    (
        r"(Create|Replace)(DataSource|Hive)?Table(AsSelect)?(Command)?|LoadDataCommand"
        r"|(Add|Drop|Rename|Alter|Replace)Columns?|(Set|Unset)TableProperties",
        _table,
    ),
    (
        r"AppendData|Overwrite(ByExpression|PartitionsDynamic)|ReplaceData|WriteDelta|DeleteFromTable",
        _table_in_catalog,
    ),
)
