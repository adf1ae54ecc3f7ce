"""The datasets that a pattern means, and the columns that a tag is on."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from lineage_emitters.answers.query import Unanswerable
from lineage_emitters.answers.scene import Scene
from lineage_emitters.config.patterns import Pattern, matches_whole
from lineage_emitters.config.rules import Tagged
from lineage_emitters.config.values import did_you_mean
from lineage_emitters.graph import tags
from lineage_emitters.store.index import measures

MAX_DOTS = 8  # In the name of a struct's field.

Places = dict[int, set[str | None]]  # Columns by node. None: all of them.


def asked_pattern(text: str) -> Pattern:
    """Of a question's `dataset`."""
    try:
        return Pattern(text.strip())
    except ValueError as error:
        raise Unanswerable(f"dataset {error}") from None


def selected(scene: Scene, pattern: Pattern) -> set[int]:
    """Nodes, dropped ones too."""
    nodes = scene.nodes
    keys = nodes.directory.matching(pattern)
    keys += (
        key for key, it in nodes.declared.entries.items() if pattern.matches(it.dataset.name, it.address)
    )
    return set(map(nodes.of, keys))


def nearest(scene: Scene, text: str) -> str:
    """The end of a message about a pattern that matches nothing."""
    directory = scene.nodes.directory
    if not directory.entries:
        return "; no event names any dataset yet"
    keys = directory.nearest(text.replace("*", "").replace("?", ""), 1)[:1]
    return "".join(f"; did you mean {directory.entries[key].dataset.name!r}?" for key in keys)


class Tags:
    """Those of lineage.toml, and those that events carry."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._places = scene, dict[str, Places]()
        self.unmatched: list[Tagged] = []
        for name, listed in measures.tags(scene.records):
            for key, value, column in listed:
                for tag in tags.names_of(key, value):
                    self._add(tag, scene.nodes.of(name), column or None)
        for tagged in scene.setting.declarations.tags:
            *likelier, last = _readings(tagged)
            found = next(filter(None, (self._columns(*each) for each in likelier)), []) + self._columns(*last)
            for place in found:
                self._add(tagged.tag, *place)
            self.unmatched += [tagged] * (not found)

    def places(self, tag: str) -> Places:
        """Empty if nothing has the tag."""
        return self._places.get(tag.strip().lower(), {})

    def why_unknown(self, tag: str) -> str:
        return f"nothing is tagged {tag[:100]!r}{did_you_mean(tag, self._places)}"

    def why_unmatched(self, tagged: Tagged, *, hints: bool = True) -> str:
        said = f"[tags] {tagged.tag} has {'.'.join(filter(None, tagged[1:]))!r}, which matches no column"
        if not hints:
            return said
        for dataset, column in _readings(tagged):
            if column and (nodes := selected(self._scene, Pattern(dataset))):
                schemas = self._scene.links.schemas(nodes)
                return said + did_you_mean(column, (name for node in nodes for name, _ in schemas[node]))
        return said + nearest(self._scene, next(_readings(tagged))[0])

    def _add(self, tag: str, node: int, column: str | None) -> None:
        self._places.setdefault(tag, {}).setdefault(node, set()).add(column)

    def _columns(self, dataset: str, column: str | None) -> list[tuple[int, str | None]]:
        nodes = selected(self._scene, Pattern(dataset))
        if column is None or column == "*":
            return [(node, None) for node in nodes]
        schemas, is_plain = self._scene.links.schemas(nodes), not Pattern(f"{dataset}{column}").is_wild
        found: list[tuple[int, str | None]] = []
        for node in nodes:
            known: Collection[str] = [name for name, _ in schemas[node]]
            names = _among(column, known) or _among(column, self._scene.links.former_names(node))
            if not names and (is_plain or not known):
                known = [*known, *self._scene.other_columns(node)]
                names = _among(column, known) or [column] * (is_plain and not known)
            found += ((node, name) for name in names)
        return found


def _among(pattern: str, columns: Collection[str]) -> list[str]:
    return [pattern] if pattern in columns else [name for name in columns if matches_whole(pattern, name)]


def _readings(tagged: Tagged) -> Iterator[tuple[str, str | None]]:
    """Each way to part it into a dataset and a column, the likeliest first."""
    if tagged.column:
        yield tagged.text, tagged.column
        return
    parts = tagged.text.split(".")
    for at in range(len(parts) - 1, max(len(parts) - 1 - MAX_DOTS, 0), -1):
        yield ".".join(parts[:at]), ".".join(parts[at:])
    yield tagged.text, None
