"""dbt's nodes, read in the same way from its live objects and from manifest.json.

Nothing here imports dbt. A field that is missing, or of another type than expected, reads as empty.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

BUILT = ("model", "seed", "snapshot")  # The kinds of node that have a materialization and a relation.
OPERATIONS = ("operation", "macro", "sql_operation")  # An on-run hook, and the two forms of run-operation.
HOOKS = ("pre-hook", "post-hook", "pre_hook", "post_hook")  # Configs, in manifest.json and in dbt's objects.

_TABLES = (
    "nodes",
    "sources",
    "unit_tests",
    "exposures",
    "functions",
    "metrics",
    "semantic_models",
    "saved_queries",
    "macros",
)
_BETWEEN = ("metric", "semantic_model", "saved_query")  # They only point at models.


def get(holder: Any, *path: str) -> Any:
    for key in path:
        holder = holder.get(key) if isinstance(holder, dict) else getattr(holder, key, None)
    return holder


def text(holder: Any, *path: str) -> str | None:
    """dbt's enums are strings too."""
    value = get(holder, *path)
    return str(getattr(value, "value", value)) if isinstance(value, str) and value else None


def texts(value: Any) -> list[str]:
    """dbt takes one string wherever it takes a list of them."""
    return [each for each in (value if isinstance(value, list | tuple) else [value]) if isinstance(each, str)]


def mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


class Node:
    def __init__(self, raw: Any) -> None:
        self.raw = raw
        self.id = text(raw, "unique_id") or ""
        self.kind = text(raw, "resource_type") or self.id.partition(".")[0]

    def text(self, *path: str) -> str | None:
        return text(self.raw, *path)

    def config(self, key: str) -> Any:
        config = get(self.raw, "config")
        return config.get(key) if hasattr(config, "get") else None

    def setting(self, key: str) -> str | None:
        """A config that is a word."""
        return text({key: self.config(key)}, key)

    def is_on(self, key: str, flag: Callable[[str], Any]) -> bool:
        """A config that is also a flag. As in dbt's macros, the flag counts only where it is unset."""
        configured = self.config(key)
        return bool(flag(key) if configured is None else configured)

    @property
    def name(self) -> str:
        return self.text("name") or self.id

    @property
    def materialized(self) -> str | None:
        return self.setting("materialized")

    @property
    def is_ephemeral(self) -> bool:
        return self.materialized == "ephemeral" and self.kind == "model"

    @property
    def is_sql(self) -> bool:
        return self.text("language") in ("sql", None)

    @property
    def relation(self) -> str | None:
        """As it is written in SQL."""
        return self.text("relation_name")

    @property
    def deferred_relation(self) -> str | None:
        return self.text("defer_relation", "relation_name")

    @property
    def has_hooks(self) -> bool:
        return any(self.config(key) for key in HOOKS)


class Manifest:
    def __init__(self, raw: Any) -> None:
        self._raw = raw

    def node(self, unique_id: str) -> Node | None:
        for table in _TABLES:
            if (found := mapping(get(self._raw, table)).get(unique_id)) is not None:
                return Node(found)
        return None

    def all_of(self, *tables: str) -> Iterator[Node]:
        for table in tables:
            yield from map(Node, list(mapping(get(self._raw, table)).values()))

    def parents(self, node: Node) -> list[Node]:
        """The nearest ones that are relations."""
        found: list[Node] = []
        waiting, seen = texts(get(node.raw, "depends_on", "nodes")), set()
        for unique_id in waiting:
            if unique_id in seen or (parent := self.node(unique_id)) is None:
                continue
            seen.add(unique_id)
            if parent.is_ephemeral or parent.kind in _BETWEEN:
                waiting += texts(get(parent.raw, "depends_on", "nodes"))
            elif parent.relation and parent.materialized != "table_function":  # That one is a macro.
                found.append(parent)
        return found

    def group_owner(self, node: Node) -> Any:
        if not (name := node.text("group") or node.setting("group")):
            return None
        return next((get(each.raw, "owner") for each in self.all_of("groups") if each.name == name), None)
