"""What a node does when it runs, and one compilation of it does not show."""

from __future__ import annotations

import re
from collections.abc import Iterator

import attrs

from dbt_lineage_emitters.manifest import HOOKS, Manifest, Node, get, text, texts
from lineage_emitters.graph.snapshots import names
from lineage_emitters.graph.snapshots.model import Edge, Feed, Input

_TAG = re.compile(r"\{%-?\s*(if|elif|else|endif)\b(.*?)-?%\}|\{\{(.*?)\}\}", re.DOTALL)
_VARIES = re.compile(r"\b(?:is_incremental|should_full_refresh|target|var|env_var|flags|load_relation)\b")
_ONLY_PICKS_ROWS = re.compile(
    r"\s*(?:--.*\n\s*)*(?:where|and|or|qualify|having|limit|order)\b", re.IGNORECASE
)
_FILLS = re.compile(r"\b(?:add|rename|update|insert|merge)\b", re.IGNORECASE)
_DELETES = re.compile(r"\bdelete\b", re.IGNORECASE)


def words_in(code: str) -> frozenset[str]:
    code = code.lower()
    return frozenset((*re.findall(r"[\w$]+", code), *re.findall(r'["`\[]([^"`\]\n]+)["`\]]', code)))


@attrs.frozen
class Unseen:
    """The words of the code that depends on the target, on the table being there, or on a hook running."""

    keys: frozenset[str]
    values: frozenset[str]  # Those that may do more than pick rows.

    def may_have(self, edge: Edge) -> bool:
        return edge.source.lower() in (self.values if edge.target else self.keys)

    def reconcile(self, address: str, old: Feed, new: Feed, columns: set[str]) -> None:
        """Each feed gets the other's edges that such code may account for. `columns`: those of both."""
        for one, other in ((old, new), (new, old)):
            for source, given in list(one.inputs.items()):
                is_unseen = source == address or (
                    source not in other.inputs and names.split(source)[1].lower() in self.keys
                )
                edges = {
                    edge
                    for edge in given.edges
                    if (is_unseen or self.may_have(edge)) and (not edge.target or edge.target in columns)
                }
                if is_unseen or (edges and source in other.inputs):
                    other.add(source, Input(given.basis, edges))


def unseen(node: Node, manifest: Manifest) -> Unseen:
    raw, keys, values = node.text("raw_code") or "", list[str](), list[str]()
    macros = [manifest.node(each) for each in texts(get(node.raw, "depends_on", "macros"))]
    bodies = {
        each.name: each.text("macro_sql") or ""
        for each in macros
        if each and each.text("package_name") != "dbt"
    }
    for code in (raw, *bodies.values()):
        for branch in _branches(code):
            (keys if _ONLY_PICKS_ROWS.match(branch) else values).append(branch)
    varying = {name for name, body in bodies.items() if any(_branches(body))}
    keys += (tag[3] for tag in _TAG.finditer(raw) if tag[3] and varying & set(re.findall(r"\w+", tag[3])))
    for hook in _hooks(node):
        hook += "".join(body for name, body in bodies.items() if name in hook)
        values += [hook] * bool(_FILLS.search(hook))
        keys += [hook] * bool(_DELETES.search(hook))
    if node.setting("incremental_strategy") == "microbatch":
        keys += (each.setting("event_time") or "" for each in manifest.parents(node))
    return Unseen(words_in(" ".join(keys + values)), words_in(" ".join(values)))


def _branches(code: str) -> Iterator[str]:
    opened: list[tuple[int, bool]] = []  # Where each branch begins, and whether its condition varies.
    for tag in _TAG.finditer(code):
        if tag[3] is not None:
            yield from [tag[3]] * bool(
                re.search(r"\bif\b", tag[3]) and _VARIES.search(tag[3]) and "config(" not in tag[3]
            )
            continue
        start, varies = opened.pop() if tag[1] != "if" and opened else (0, False)
        if varies:
            yield code[start : tag.start()]
        if tag[1] != "endif":
            opened.append((tag.end(), varies or bool(_VARIES.search(tag[2]))))


def _hooks(node: Node) -> Iterator[str]:
    for key in HOOKS:
        for each in given if isinstance(given := node.config(key), list) else ():
            yield each if isinstance(each, str) else text(each, "sql") or ""
