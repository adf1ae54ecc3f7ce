"""How much a command wrote. Each kind of sink tells it in another place."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from lineage_emitters_spark.plans import Node
from lineage_emitters_spark.queries import Query
from lineage_emitters_spark.steps import Step

_CHANGED = {
    "inserted": ("numTargetRowsInserted",),
    "updated": ("numTargetRowsUpdated", "numUpdatedRows"),
    "deleted": ("numTargetRowsDeleted", "numDeletedRows"),
    "copied": ("numTargetRowsCopied", "numCopiedRows"),
}


class Counts(NamedTuple):
    rows: int | None = None
    size: int | None = None
    files: int | None = None
    partitions: int | None = None
    changed: Mapping[str, int] | None = None
    has_copies: bool = False


def written(step: Step) -> Counts:
    command, target, commit, metrics = step.command, step.target, step.commit, step.metrics
    counts = Counts(
        rows=metrics["numOutputRows"],
        size=_first(metrics, "numOutputBytes", "numTargetBytesAdded", "numAddedBytes"),
        files=_first(metrics, "numFiles", "numTargetFilesAdded", "numAddedFiles"),
        partitions=metrics.get("numParts") or None,
    )
    if "added-records" in commit:
        partitions = commit["changed-partition-count"] if target.get("partitionColumns") else None
        counts = Counts(
            commit["added-records"], commit["added-files-size"], commit["added-data-files"], partitions
        )
    if step.mode in ("merge", "update", "delete"):
        return _changed(step, counts)
    if target.get("provider") == "delta" and step.replaces_where and commit.get("changeFeed", True):
        return counts  # Its tasks then write each row to the change feed too.
    # Other connectors need not tell their tasks what they write, so 0 would mean nothing.
    tells = "jdbc" in target or target.get("provider") == "delta" or command.get("sink") == "FileStreamSink"
    return by_tasks(step) if counts.rows is None and tells else counts


def by_tasks(step: Step) -> Counts:
    """One query does the writing: the command's own, or one inside it."""
    own = [each for each in step.outermost.family() if not _rewrites(each, step.target)]
    told = [each.end["tasks"] for each in own if each.end.get("tasks", {}).get("rows")]
    if "tasks" not in step.outermost.end or len(told) > 1 or any(each.is_tangled for each in own):
        return Counts()
    if not told:
        return Counts(0, None if "jdbc" in step.target else 0)
    return Counts(told[0]["rows"], told[0].get("bytes"))


def _changed(step: Step, counts: Counts) -> Counts:
    """Rows written are those inserted or updated, and not those deleted or copied along with them."""
    metrics, commit = step.metrics, step.commit
    changed = {
        how: count for how, names in _CHANGED.items() if (count := _first(metrics, *names)) is not None
    }
    if step.mode == "delete":
        if "added-records" in commit:
            gone = commit["deleted-records"] - commit["added-records"] + commit["added-position-deletes"]
            changed = {"deleted": gone}
        # Delta drops whole files without counting their rows, if it has no statistics for them.
        is_known = changed.get("deleted", 0) > 0 or not metrics.get("numRemovedFiles")
        return counts._replace(rows=0, changed=changed if is_known else None)
    if changed:
        rows = changed.get("inserted", 0) + changed.get("updated", 0)
        return counts._replace(
            rows=rows, changed={how: count for how, count in changed.items() if count >= 0}
        )
    if step.command["class"] == "WriteDelta" and "added-records" not in commit:
        return counts._replace(rows=None)  # Spark's own count has the deletes in it.
    return counts._replace(has_copies=step.command["class"] == "ReplaceData" and bool(counts.rows))


def _rewrites(query: Query, target: Node) -> bool:
    """Whether Delta only copies rows of the target to new files in it, to delete others or to compact."""
    leaves = query.plan.leaves() if query.plan and not query.commands else []
    return any(leaf.get("rewritten") and leaf.get("location") == target.get("location") for leaf in leaves)


def _first(metrics: Mapping[str, int | None], *names: str) -> int | None:
    return next((metrics[name] for name in names if name in metrics), None)
