"""Spark's SQL executions, each with those that ran inside it: one write can be three of them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import Any

import attrs

from lineage_emitters.model import Run
from lineage_emitters_spark import commands, kafka
from lineage_emitters_spark.plans import Node, Plan

MAX_OPEN = 1_000
MAX_INNER = 10_000

Fact = dict[str, Any]


def time_of(fact: Fact) -> datetime:
    return datetime.fromtimestamp(fact["time"] / 1000, timezone.utc)


@attrs.define(eq=False)
class Query:
    start: Fact
    end: Fact = attrs.field(factory=dict)  # Empty while it runs.
    plan: Plan | None = None  # Of one that only reads, just the leaves.
    batch: Fact | None = None
    outer: Query | None = None
    inner: list[Query] = attrs.field(factory=list)
    catalog: list[Fact] = attrs.field(factory=list)  # What the session catalog did meanwhile.
    is_tangled: bool = False  # Other threads ran queries under its root, so `inner` may not be its own.
    run: Run | None = None

    @property
    def commands(self) -> list[Node]:
        """Those that may change something."""
        return [each for each in self.plan.commands() if commands.verb(each)] if self.plan else []

    @property
    def has_succeeded(self) -> bool:
        return bool(self.end) and "error" not in self.end

    @property
    def stream(self) -> str | None:
        """The streaming run that it is a part of."""
        own = self.batch["run"] if self.batch else self.start.get("stream")
        return own or (self.outer.stream if self.outer else None)

    def family(self, *, writers: bool = True) -> Iterator[Query]:
        """Itself and all within it. Without `writers`, not the commands within it."""
        yield self
        for each in self.inner:
            if writers or not each.commands or each.batch:
                yield from each.family(writers=writers)

    def writers(self) -> Iterator[Query]:
        """The outermost commands within it. A micro-batch can hold a copy of itself, which is not one."""
        for each in self.inner:
            yield from [each] if each.commands and not each.batch else each.writers()

    def take(self, fact: Fact) -> None:
        """The plan comes with the start, or with the end if the query was over before the shim could look."""
        # Collecting a command's result is a query with the command's plan, but it runs nothing again.
        only_collects = self.start.get("physical") == "CommandResult"
        if (nodes := fact.get("plan") or fact.get("leaves")) and not only_collects:
            self.plan = Plan(nodes)
        self.batch = fact.get("batch", self.batch)


class OpenQueries:
    """A root need not be open around its queries: planning it can run some, and comes before its start."""

    def __init__(self) -> None:
        self._open: dict[int, Query] = {}
        self._nests: dict[int, list[Query]] = {}  # By root, from the outermost on.
        self._early: dict[int, deque[Query]] = {}  # By a root that is yet to start.
        self._over: deque[int] = deque(maxlen=MAX_OPEN)  # The latest roots.
        self._run_early: deque[tuple[int, str]] = deque(maxlen=MAX_OPEN)  # Roots, with a command of theirs.

    def __iter__(self) -> Iterator[Query]:
        return iter(list(self._open.values()))

    def overdue(self) -> Query | None:
        """Spark drops events when its queue is full, so an end may never come."""
        return self._forget(next(iter(self._open.values()))) if len(self._open) > MAX_OPEN else None

    def start(self, fact: Fact) -> Query:
        query, nest = Query(fact), self._nests.setdefault(fact["root"], [])
        self._take(query, fact)
        # A thread that is started during a query keeps that for its root ever after.
        if nest and (fact["root"] not in self._over or any(map(commands.delegates, nest[-1].commands))):
            query.outer = nest[-1]
        query.inner += self._early.pop(fact["id"], ())
        for each in query.inner:
            each.outer = query
        self._join_batch(query)
        nest.append(query)
        self._open[fact["id"]] = query
        return query

    def end(self, fact: Fact) -> Query | None:
        """None if it waits for its root to start."""
        query = self._open.get(fact["id"]) or self.start(
            {"id": fact["id"], "root": fact["id"], "time": fact["time"]}
        )
        self._take(query, fact)
        query.end = fact
        if query.plan:
            scans = (scan for each in query.family() for scan in each.end.get("scans", ()))
            kafka.learn_topics(query.plan.leaves(), scans)
        self._join_batch(query)
        self._forget(query)
        if (root := query.start["root"]) == fact["id"]:
            self._over.append(root)
        elif query.commands and not query.outer:
            self._run_early.append((root, query.commands[0]["class"]))
        elif not query.outer and root not in self._over and len(self._early) < MAX_OPEN:
            self._early.setdefault(root, deque(maxlen=MAX_OPEN)).append(query)
            return None
        return query

    def unclaimed(self) -> list[Query]:
        """Those whose root has never started."""
        return [query for queries in self._early.values() for query in queries]

    def note(self, fact: Fact) -> None:
        """An event of the catalog does not say which query it comes from."""
        for query in self._open.values():
            if len(query.catalog) < MAX_INNER:
                query.catalog.append(fact)

    def _take(self, query: Query, fact: Fact) -> None:
        query.take(fact)
        # spark-sql runs a command while it plans the query around it, which has the same plan.
        if query.commands and (fact["id"], query.commands[0]["class"]) in self._run_early:
            query.plan = None

    def _join_batch(self, query: Query) -> None:
        """`foreachBatch` may hand its DataFrame to another thread, or under Connect to another process."""
        if query.outer or query.run or query.batch or not query.plan:
            return
        if given := [leaf["output"] for leaf in query.plan.leaves() if "rdd" in leaf]:
            batches = [
                each
                for each in self._open.values()
                if each.plan and each.plan.root.get("batchOutput") in given
            ]
            query.outer = batches[0] if len(batches) == 1 else None

    def _forget(self, query: Query) -> Query:
        nest = self._nests[query.start["root"]]
        for each in nest[nest.index(query) :] if nest[-1] is not query else ():
            each.is_tangled = True
            each.outer = query.outer if each.outer is query else each.outer
        nest.remove(query)
        if not nest:
            del self._nests[query.start["root"]]
        return self._open.pop(query.start["id"])
