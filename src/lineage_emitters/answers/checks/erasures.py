"""Values that an edge once brought, and that another job has since erased.

A job's edges stand until it runs again, which a hand-run script or a renamed task never does.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from lineage_emitters.answers.scene import Scene
from lineage_emitters.graph.changes import WINDOW
from lineage_emitters.graph.model import Attempt, Link, Use
from lineage_emitters.graph.tags import Reach


class Erasure(NamedTuple):
    run: Attempt
    columns: Collection[str] | None  # In lower case. None: it rebuilt the dataset.


class Erasures:
    """Those at the nodes that a tag has reached."""

    def __init__(self, scene: Scene, reach: Reach) -> None:
        self._scene = scene
        rewritten = [
            node
            for node, (last, *_) in scene.recent(reach, 1).items()
            if any(it.link and it.link.run and it.link.run.id != last.run.id for it in reach[node].values())
        ]
        found = {
            node: list(self._among(node, uses)) for node, uses in scene.recent(rewritten, WINDOW).items()
        }
        self._at = {node: own for node, own in found.items() if own}

    def __bool__(self) -> bool:
        return bool(self._at)

    def when(self, link: Link, column: str | None) -> float | None:
        """The time by which what the link wrote there was gone."""
        if link.run is None or link.run.state == "RUNNING":
            return None
        times = (
            run.time
            for run, columns in self._at.get(link.target, ())
            if run.started > link.run.time and (columns is None or (column or "").lower() in columns)
        )
        return min(times, default=None)

    def stops_for(self, node: int) -> Callable[[Link, str | None], bool]:
        """What cannot have come to this node: it is off the way, or was gone before anything read it."""
        read, above, frontier = dict[int, float](), {node}, {node}
        while frontier:
            links = self._scene.links.links(frontier, up=True)
            writes = self._scene.recent(frontier, 1).items()
            rebuilt = {(each, last.run.id) for each, (last, *_) in writes if last.replaces}
            for link in (link for each in frontier for link in links[each]):
                # A view and a declared edge read at any time, and an append keeps what earlier runs read.
                began = float("-inf")
                if link.run and not link.is_view and (link.target, link.run.id) in rebuilt:
                    began = link.run.started
                read[link.source] = min(began, read.get(link.source, began))
            above |= (frontier := read.keys() - above)

        def stops(link: Link, column: str | None) -> bool:
            gone = self.when(link, column)
            return link.target not in above or (gone is not None and gone <= read.get(link.target, gone))

        return stops

    def _among(self, node: int, uses: Sequence[Use]) -> Iterator[Erasure]:
        """Not a DROP: a table that is swapped in by a rename has its forerunner's."""
        for use in uses:
            is_filled = use.rows is not None or use.trace is not None
            if use.replaces and is_filled and use.operation != "DROP" and use.run.state == "COMPLETE":
                yield Erasure(use.run, None)
        renamed = {name.lower() for name in self._scene.links.former_names(node)}
        for use, earlier in pairwise(use for use in uses if use.schema):
            if use.operation == "ALTER":
                now, before = (
                    {it[0].lower() for it in self._scene.value(each.schema)} for each in (use, earlier)
                )
                if now < before:  # With a column added, it may be a rename.
                    yield Erasure(use.run, before - now - renamed)
