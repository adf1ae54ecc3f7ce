"""Runs many dbt commands in one process, through `dbtRunner`, since starting dbt takes seconds."""

import json
import re
from contextlib import contextmanager
from types import SimpleNamespace

from support import events as ev
from support import hosts
from support.postgres import private_postgres

DUCKDB = """
shop:
  target: dev
  outputs:
    dev: {type: duckdb, path: shop.duckdb, threads: 4}
    ci: {type: duckdb, path: shop.duckdb, schema: ci, threads: 4}
"""
POSTGRES = """
shop:
  target: dev
  outputs:
    dev: &dev
      {type: postgres, host: LocalHost, port: PORT, user: postgres, dbname: postgres, schema: main,
       password: "{{ env_var('DBT_ENV_SECRET_PASSWORD') }}", threads: 4}
    ci: {<<: *dev, schema: ci}
"""
OFF = "name: shop\nprofile: shop\nmodels: {shop: {+materialized: table}}\n"
ON = OFF + "vars: {lineage_emitters: {enabled: true}}\n"
TINY = {"dbt_project.yml": ON, "profiles.yml": DUCKDB, "models/one.sql": "select 1 as id"}
SLOW = {
    "duckdb": "select sum(hash(range)) as n from range(100000000000)",
    "postgres": "select pg_sleep(60)::text",
}

_DRIVER = """
import faulthandler, json, os, pathlib, shutil, sys

faulthandler.dump_traceback_later(float(sys.argv[2]), exit=True)  # So that a hang says where it is.
from dbt.cli.main import dbtRunner

def write(name, content):
    pathlib.Path(name).parent.mkdir(parents=True, exist_ok=True)
    pathlib.Path(name).write_text(content)

report, manifest = {}, None
for name, step in json.loads(sys.argv[1]).items():
    before, ids = dict(os.environ), [None]
    os.environ.update(step["env"])
    exec(step["before"])
    if "lineage_emitters.guard" in sys.modules:
        sys.modules["lineage_emitters.guard"].problems.clear()
    runner = dbtRunner(manifest, callbacks=[lambda event: ids.append(event.info.invocation_id)])
    done = runner.invoke(step["arguments"])
    for stream in (sys.stdout, sys.stderr):
        print(end="\\0", file=stream, flush=True)
    report[name] = {
        "success": done.success,
        "id": ids[-1],
        "imported": sorted(each for each in sys.modules if "lineage_emitters" in each),
    }
    os.environ.clear()
    os.environ.update(before)
write("report.json", json.dumps(report))
"""


@contextmanager
def profile(adapter):
    """The `text` of a profiles.yml. For Postgres, also the `port` of a private one, and `psql`."""
    if adapter == "duckdb":
        yield SimpleNamespace(text=DUCKDB, port=None)
        return
    with private_postgres() as (port, psql):
        yield SimpleNamespace(text=POSTGRES.replace("PORT", str(port)), port=port, psql=psql)


def step(command, *more, before="", **env):
    """`before` is Python, to run first in dbt's process. It has `write`, `shutil`, `manifest` and `done`."""
    return {"arguments": [*command.split(), *more], "before": before, "env": env}


def run(folder, backend, steps, **env):
    """For each step by name: `success`, `stdout`, `stderr`, our `warnings` and modules, and its `events`."""
    command = [
        hosts.bin_of("dbt") / "python",
        "-c",
        _DRIVER,
        json.dumps(steps),
        str(hosts.TIMEOUT_SECONDS - 10),
    ]
    done = hosts.run(command, folder, hosts.environment(folder, backend.url, **env))
    assert done.returncode == 0, (done.returncode, done.stderr)
    report = json.loads((folder / "report.json").read_text())
    events = sorted(backend.events, key=lambda event: event["eventTime"])  # Runs overtake each other.
    outputs = zip(done.stdout.split("\0"), done.stderr.split("\0"), strict=True)
    return {
        name: SimpleNamespace(
            **told,
            stdout=stdout,
            stderr=stderr,
            warnings=hosts.warnings_in(stdout, stderr),
            events=[event for event in events if details(event)["invocationId"] == told["id"]],
        )
        for (name, told), (stdout, stderr) in zip(report.items(), outputs, strict=False)
    }


def version():
    (found,) = hosts.bin_of("dbt").parent.glob("lib/*/site-packages/dbt_core-*.dist-info")
    return tuple(map(int, found.name.removeprefix("dbt_core-").split(".")[:2]))


def details(event):
    return ev.run_facet(event, "lineageEmitters_host")["details"]


def end(events, name):
    """The end of the one node of this name."""
    ends = [each for each in events if each["eventType"] in ev.ENDS]
    (found,) = [
        each for each in ends if re.match(rf"(?!unit_test)\w+\.\w+\.{name}(\.|$)", each["job"]["name"])
    ]
    return found


def outputs(event):
    return {ev.short(each["name"]): each for each in event["outputs"]}


def inputs(event):
    return {ev.short(each["name"]): each for each in event["inputs"]}


def change(output):
    return output["facets"].get("lifecycleStateChange", {}).get("lifecycleStateChange")


def assertions(event):
    """By the dataset that has one."""
    return {
        name: facet["assertions"][0]
        for name, each in inputs(event).items()
        if (facet := each["inputFacets"].get("dataQualityAssertions"))
    }


def tags(dataset):
    listed = dataset["facets"].get("tags", {"tags": []})["tags"]
    return {(tag.get("field"), tag["key"], tag["value"]) for tag in listed}
