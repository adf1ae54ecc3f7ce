"""Adds what operators, hooks and DAG authors say of a task to what was seen of it."""

from __future__ import annotations

from collections.abc import Iterable

import attrs

from lineage_emitters.events.foreign import checked
from lineage_emitters.events.renaming import renamed
from lineage_emitters.model import About, DatasetId, Gap, GapKind, Lineage, Read, Write


def united(seen: Lineage, others: Iterable[Lineage]) -> Lineage:
    """Where two speak of one dataset, the earlier holds, and the later fills in what that left out."""
    reads, writes = {each.dataset: each for each in seen.reads}, {each.dataset: each for each in seen.writes}
    for other in others:
        for read in other.reads:
            reads[read.dataset] = _read_twice(reads[read.dataset], read) if read.dataset in reads else read
        for write in other.writes:
            known = writes.get(write.dataset)
            writes[write.dataset] = (
                _written_twice(known, write) if known else checked(_with_gap(write), reads)
            )
        seen = attrs.evolve(
            seen,
            gaps=tuple(dict.fromkeys((*seen.gaps, *other.gaps))),
            sql=(*seen.sql, *other.sql),
            dialect=seen.dialect if seen.sql else other.dialect,
            queries=tuple(dict.fromkeys((*seen.queries, *other.queries))),
            run_facets={**other.run_facets, **seen.run_facets},
            job_facets={**other.job_facets, **seen.job_facets},
        )
    return attrs.evolve(seen, reads=tuple(reads.values()), writes=tuple(writes.values()))


def less_unseen(claimed: Lineage, seen: Lineage) -> Lineage:
    """For a task whose driver was watched. A table that it only declares may never have been written."""
    written = {each.dataset for each in seen.writes}
    servers = {each.dataset.namespace for each in seen.reads} | {each.namespace for each in written}
    unseen = [
        each.dataset
        for each in claimed.writes
        if each.dataset.namespace.startswith("postgres://")
        and each.dataset not in written
        and (each.dataset.namespace in servers or not servers)
    ]
    gaps = (
        Gap(GapKind.UNKNOWN_OUTCOME, f"the task declares {each.name}, but was not seen to commit to it", each)
        for each in unseen
    )
    return attrs.evolve(
        claimed, writes=tuple(each for each in claimed.writes if each.dataset not in unseen)
    ).with_gaps(*gaps)


def in_seen_account(claimed: Lineage, seen: Lineage) -> Lineage:
    """The provider has its own name for a Snowflake account. For a table that both name, ours holds."""
    used = [each.dataset for each in seen.reads] + [each.dataset for each in seen.writes]
    known = {each.name: each for each in used if _is_snowflake(each)}
    if len({each.namespace for each in known.values()}) != 1:
        return claimed
    return renamed(claimed, lambda each: known.get(each.name, each) if _is_snowflake(each) else each)


def _is_snowflake(dataset: DatasetId) -> bool:
    return dataset.namespace.startswith("snowflake://")


def _read_twice(read: Read, other: Read) -> Read:
    return attrs.evolve(
        read,
        schema=read.schema or other.schema,
        about=other.about if read.about == About() else read.about,
        facets={**other.facets, **read.facets},
        input_facets={**other.input_facets, **read.input_facets},
    )


def _written_twice(write: Write, other: Write) -> Write:
    return attrs.evolve(
        write,
        schema=write.schema or (None if write.edges else other.schema),  # Its edges may not fit the other's.
        about=other.about if write.about == About() else write.about,
        facets={**other.facets, **write.facets},
        output_facets={**other.output_facets, **write.output_facets},
    )


def _with_gap(write: Write) -> Write:
    if write.edges or write.sourceless or write.gaps or write.change or write.rows is not None:
        return write
    message = f"nothing says where the columns of {write.dataset.name} come from"
    return attrs.evolve(write, gaps=(Gap(GapKind.UNTRACED_COLUMN, message, write.dataset),))
