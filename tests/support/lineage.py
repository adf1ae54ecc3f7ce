"""Lineage as lines of text, the form in which the SQL cases expect it."""

from contextlib import contextmanager

from lineage_emitters.capture import recording
from support.events import short


@contextmanager
def recorded():
    """Yields a list which, after the block, holds the lines of what the block did."""
    lines, active = [], recording.Recording()
    with recording.into(active):
        yield lines
    lines += render(active.lineage())


def render(lineage):
    lines = [f"reads {', '.join(sorted(short(read.dataset.name) for read in lineage.reads))}"] * bool(
        lineage.reads
    )
    known = {read.dataset: {field.name for field in read.schema or ()} for read in lineage.reads}
    for write in lineage.writes:
        parts = [write.change and write.change.value, write.previous and f"from {short(write.previous.name)}"]
        parts += [write.rows is not None and f"rows={write.rows}"]
        lines.append(" ".join(["writes", short(write.dataset.name), *filter(None, parts)]))
        for column in [*(field.name for field in write.schema or ()), None]:
            edges = [edge for edge in write.edges if edge.column == column]
            assert all(edge.source_column in known[edge.source] for edge in edges)
            sources = sorted(
                f"{short(edge.source.name)}.{edge.source_column}"
                + (f" {edge.kind.value}" if edge.kind.value != "IDENTITY" else "")
                + " masked" * edge.masking
                for edge in edges
            )
            sources += ["?"] * any(column in gap.columns for gap in write.gaps)
            if sources or column in write.sourceless:
                lines.append(f"{column or '*'} <- {', '.join(sources) or 'nothing'}")
    return lines + sorted({f"gap {gap.kind.value}" for gap in lineage.gaps})
