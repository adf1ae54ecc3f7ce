"""What kind of thing each of Spark's commands does."""

from __future__ import annotations

import re
from functools import lru_cache

from lineage_emitters_spark.plans import Node

# The first that matches holds.
_VERBS = {
    "write": r"InsertInto\w+|InsertOnlyMerge|Save\w+Command|(Create|Replace)\w*TableAsSelect(Command)?"
    r"|AppendData|Overwrite(ByExpression|PartitionsDynamic)|DeltaDynamicPartitionOverwriteCommand"
    r"|ReplaceData|WriteDelta|DeleteFromTable|(MergeInto|Update|Delete)Command|LoadDataCommand"
    r"|WriteToMicroBatchDataSource(V1)?",
    "create": r"(Create|Replace)(DataSource|Delta)?Table(Like)?(Command)?|(CreateView|AlterViewAs)Command",
    "drop": r"Drop(Table|View)(Command)?",
    "rename": r"AlterTableRenameCommand|RenameTable",
    "truncate": r"Truncate(Table|Partition)(Command)?",
    "alter": r"AlterTable\w+|(Add|Drop|Rename|Alter|Replace)(Columns?|Partitions?|(Check)?Constraint)"
    r"|(Set|Unset)Table\w+|RepairTableCommand",
    "": r"(Show|Describe|Set|Unset|Reset|Cache|Uncache|ClearCache|Refresh|(Streaming)?Explain"
    r"|Add(Jar|File|Archive)|List|Analyze|Noop|Use|Comment|Alter(Database|View)|ExecuteImmediate|Declare"
    r"|Create(Namespace|Database|Function|SQLFunction|TempView|Variable)|Drop(TempView|Function|Variable))"
    r"([A-Z]\w*|s\w*)?",
}
_DELEGATES = re.compile(
    r"SaveAsV1TableCommand|(Create|Replace)\w*TableAsSelect(Command)?|InsertIntoDataSourceDirCommand"
)
_SINKS_OF_NOTHING = re.compile(r"Noop\w+|Console\w+|MemorySink")


def verb(command: Node) -> str | None:
    """None if it changes no dataset. For a command that we do not know, its own name."""
    kind = command["class"]
    is_temporary = "Temp" in command.get("viewType", "") or (
        kind == "AlterViewAsCommand" and "database" not in target(command)
    )
    is_empty = kind in ("DropNamespace", "DropDatabaseCommand") and not command.get("cascade")
    if is_temporary or is_empty or (writes_nowhere(command) and "sink" not in command):
        return None
    return _verb_of(kind) or None


@lru_cache(maxsize=1024)
def _verb_of(kind: str) -> str:
    known = (verb for verb, kinds in _VERBS.items() if re.fullmatch(kinds, kind))
    return next(known, re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", kind.removesuffix("Command")).lower())


def is_definition(command: Node) -> bool:
    return verb(command) in ("create", "drop", "rename", "truncate", "alter")


def delegates(command: Node) -> bool:
    """Whether it only makes a table, and hands the writing to a query inside it."""
    return bool(_DELEGATES.fullmatch(command["class"]))


def writes_nowhere(command: Node) -> bool:
    return bool(_SINKS_OF_NOTHING.fullmatch(target(command).get("format", "")))


def target(command: Node) -> Node:
    place: Node = command.get("target", command)  # Format 1 has it in the command itself.
    return place
