"""Made-up pipelines as OpenLineage events, and a store in memory that answers about them."""

import sqlite3
import sys
import uuid
from contextlib import nullcontext
from datetime import datetime, timedelta, timezone

from lineage_emitters.answers import Desk, Query, Setting
from lineage_emitters.config import declarations
from lineage_emitters.events.aliases import Aliases
from lineage_emitters.store import log, pruning, schema
from lineage_emitters.store.database import run_script

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

NAMESPACE = "postgres://db:5432"
BEGINNING = datetime(2025, 3, 1, tzinfo=timezone.utc)
INDIRECT = ("JOIN", "FILTER", "GROUP_BY", "SORT", "CONDITIONAL", "WINDOW")


def hour(number):
    return (BEGINNING + timedelta(hours=number)).isoformat()


def table(
    name, columns=None, *, lineage=None, keys=(), rows=None, operation=None, namespace=NAMESPACE, **facets
):
    """`columns` is "id amount:int". `lineage` maps each column to "a.x b.y:AGGREGATION", as do `keys`."""
    if columns is None and lineage:
        columns = " ".join(lineage)
    if columns:
        fields = [each.partition(":") for each in columns.split()]
        facets["schema"] = {"fields": [{"name": name, "type": kind or "text"} for name, _, kind in fields]}
    if lineage or keys:
        facets["columnLineage"] = {
            "fields": {
                column: {"inputFields": _fields(given, "IDENTITY")}
                for column, given in (lineage or {}).items()
            },
            "dataset": _fields(keys or "", "FILTER"),
        }
    if operation:
        facets["lifecycleStateChange"] = {"lifecycleStateChange": operation}
    counted = {} if rows is None else {"outputStatistics": {"rowCount": rows}}
    return {"namespace": namespace, "name": name, "facets": facets, "outputFacets": counted}


def _fields(listed, default):
    found = []
    for each in listed.split():
        column, _, how = each.partition(":")
        (name, _, field), (how, _, masked) = column.rpartition("."), (how or default).partition(":")
        way = {"type": "INDIRECT" if how in INDIRECT else "DIRECT", "subtype": how, "masking": bool(masked)}
        found.append({"namespace": NAMESPACE, "name": name, "field": field, "transformations": [way]})
    return found


def _datasets(given):
    listed = given.split() if isinstance(given, str) else [given] if isinstance(given, dict) else given
    return [table(each) if isinstance(each, str) else each for each in listed]


class Estate:
    def __init__(self):
        self.events, self.toml, self.aliases = [], "", {}
        self.judge = lambda names: []
        self._desk, self._stored, self._runs = Desk(), 0, 0
        self.db = sqlite3.connect(":memory:", isolation_level=None)
        for script in schema.MIGRATIONS:
            run_script(self.db, script)
        log.derive(self.db)

    def run(
        self, job, inputs=(), outputs=(), at=1, state="COMPLETE", *,
        source=None, commit=None, sql=None, parent=None, details=None,
        job_facets=None, took=0.1, **run_facets,
    ):  # fmt: skip
        """A START, then at hour `at` an event with the datasets. With a `source` they count as ours."""
        self._runs += 1
        run_id, about = str(uuid.UUID(int=self._runs * 0x9E3779B97F4A7C15 % 2**64)), dict(job_facets or {})
        if source:
            about["lineageEmitters_source"] = {"name": source}
        if commit:
            about["sourceCodeLocation"] = {"version": commit}
            about["lineageEmitters_code"] = {"author": f"author of {commit}"}
        if sql:
            about["sql"] = {"query": sql}
        if parent:
            name = next(
                (each["job"]["name"] for each in self.events if each["run"]["runId"] == parent), "parent"
            )
            run_facets["parent"] = {"run": {"runId": parent}, "job": {"namespace": "prod", "name": name}}
        if details:
            run_facets["lineageEmitters_host"] = {"details": details}
        shared = {
            "producer": "urn:test",
            "run": {"runId": run_id, "facets": run_facets},
            "job": {"namespace": "prod", "name": job, "facets": about},
        }
        datasets = {"inputs": _datasets(inputs), "outputs": _datasets(outputs)}
        if state != "START":
            self.events.append({**shared, "eventType": "START", "eventTime": hour(at - took)})
        self.events.append({**shared, "eventType": state, "eventTime": hour(at), **datasets})
        return run_id

    def then(self, run_id, state, at, inputs=(), outputs=()):
        """One more event of a run."""
        first = next(each for each in self.events if each.get("run", {}).get("runId") == run_id)
        datasets = {"inputs": _datasets(inputs), "outputs": _datasets(outputs)}
        self.events.append({**first, "eventType": state, "eventTime": hour(at), **datasets})

    def store(self):
        fresh, self._stored = self.events[self._stored :], len(self.events)
        log.append(self.db, [log.arrival(each, None, BEGINNING.timestamp()) for each in fresh])

    def setting(self):
        if self.aliases and not isinstance(self.aliases, Aliases):
            self.aliases = Aliases({}, self.aliases, {})
        return Setting(self.aliases or None, declarations.parse(tomllib.loads(self.toml)), self.judge)

    def ask(self, question, dataset=None, **given):
        self.store()
        given |= {key: hour(given[key]) for key in ("at", "since") if isinstance(given.get(key), int | float)}
        pairs = [
            (key, str(each))
            for key, value in {"dataset": dataset, **given}.items()
            for each in (value if isinstance(value, list) else [value])
            if each is not None
        ]
        return self._desk.answer(question, Query(pairs, datetime.now(timezone.utc)), self.db, self.setting())

    def up(self, dataset, **given):
        return names(self.ask("why", dataset, **given))

    def down(self, dataset, **given):
        return names(self.ask("impact", dataset, **given))

    def changes(self, dataset, **given):
        return [
            (each["kind"], each["dataset"]["name"]) for each in self.ask("why", dataset, **given)["changes"]
        ]

    def prune(self, before, **more):
        self.store()
        held, time = nullcontext(self.db), datetime.fromisoformat(hour(before)).timestamp()
        aliases, declared, _ = self.setting()
        return pruning.prune(lambda: held, lambda: held, time, declared, aliases, **more)


def names(answer):
    return {each["name"] for each in answer["datasets"]}


def gap_kinds(answer):
    return {each["kind"] for each in answer["gaps"]}


def of(answer, name):
    return next(each for each in (*answer["datasets"], *answer.get("consumers", ())) if each["name"] == name)
