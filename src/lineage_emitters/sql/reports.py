"""What a run put into each real dataset, as the writes that are reported."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

import attrs

from lineage_emitters import flow
from lineage_emitters.flow import Flow
from lineage_emitters.model import Change, DatasetId, Gap, GapKind, Read, Schema, Write
from lineage_emitters.sql.contents import Contents
from lineage_emitters.sql.shapes import FROM_PROGRAM

_GUESSED = "its columns are not known and the statement lists none, so it is not known which value goes where"


def writes(
    written: Mapping[DatasetId, Contents], schemas: Mapping[DatasetId, Schema | None], *, ignore_case: bool
) -> Iterator[Write]:
    spelling = _Spelling(ignore_case)
    for dataset, contents in written.items():
        is_dropped = contents.change is Change.DROP
        if is_dropped and not (contents.existed or (contents.existed is None and not contents.made)):
            continue  # It was only on the way to others.
        schema, counts = None if is_dropped else schemas.get(dataset), contents.counts
        previous = _renamed_from(contents, written)
        write = Write(
            dataset=dataset,
            schema=schema,
            change=Change.RENAME if previous else contents.change,
            previous=previous,
            is_view=contents.is_view,
            rows=sum(count or 0 for count in counts) if counts and None not in counts else None,
            gaps=tuple(_gaps(dataset, contents, schema)),
            slices=tuple(contents.slices or ()),
            possible=contents.possible,
        )
        columns = {name: spelling.of(each) for name, each in contents.named(schema).items()}
        guessed = {name: spelling.of(each) for name, each in (contents.assumed or {}).items()}
        write = flow.traced(write, columns, spelling.of(contents.keys))
        yield (
            attrs.evolve(write, assumed=flow.traced(Write(dataset=dataset), guessed).edges)
            if guessed
            else write
        )


def with_row_sources(write: Write, contents: Contents, reads: Collection[Read]) -> Write:
    """Only where its edges leave open which of the run's inputs it came from."""
    named = {edge.source for edge in write.edges}
    if all(read.dataset in named for read in reads) or not (write.edges or write.sourceless):
        return write
    return attrs.evolve(write, row_sources=tuple(each for each in contents.reads if each not in named))


def _renamed_from(contents: Contents, written: Mapping[DatasetId, Contents]) -> DatasetId | None:
    """Readers join the two names' histories, so the old one must be gone and the new one be new.

    In a swap, or where a table takes another's place, a name lives on and has only changed its contents.
    """
    old = written.get(contents.former) if contents.former else None
    is_gone = old is not None and old.change is Change.DROP and not old.branched
    return contents.former if is_gone and contents.change is Change.CREATE and not contents.possible else None


def _gaps(dataset: DatasetId, contents: Contents, schema: Schema | None) -> Iterator[Gap]:
    if contents.branched:
        share = "it" if contents.possible else "a part of it"
        yield Gap(GapKind.UNKNOWN_OUTCOME, f"{share} is written in a branch, which may not be taken", dataset)
    if contents.assumed is not None:
        yield Gap(GapKind.UNKNOWN_SCHEMA, _GUESSED, dataset)
    if schema is None:
        for reason in contents.unlisted():
            yield Gap(GapKind.UNKNOWN_SCHEMA, f"not all of its columns can be listed: {reason}", dataset)


class _Spelling:
    """One spelling for each source column, where the engine ignores case and no schema gives one."""

    def __init__(self, ignore_case: bool) -> None:
        self._ignore_case = ignore_case
        self._first: dict[tuple[DatasetId, str], str] = {}

    def of(self, given: Flow) -> Flow:
        """Also without the parameters that only steer: they are no missing column."""
        origins = [
            each for each in given if each.dataset or each.kind.is_direct or each.column != FROM_PROGRAM
        ]
        origins.sort(key=lambda origin: origin.column)
        for position, origin in enumerate(origins if self._ignore_case else ()):
            if origin.dataset:
                first = self._first.setdefault((origin.dataset, origin.column.lower()), origin.column)
                if first != origin.column:
                    origins[position] = origin._replace(column=first)
        return frozenset(origins)
