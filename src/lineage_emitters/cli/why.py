"""Walk upstream from a dataset: what has changed, and which run and commit wrote each step."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from lineage_emitters.cli import asking, telling
from lineage_emitters.cli.output import printable, styled
from lineage_emitters.cli.telling import Json, Names, when

MAX_SQL_SHOWN = 100  # Characters, without --sql.


def configure(parser: argparse.ArgumentParser) -> None:
    asking.configure(parser, is_walk=True)
    parser.add_argument("--sql", action="store_true", help="print each run's SQL in full")


def run(options: argparse.Namespace) -> int:
    return asking.answer("why", options, lambda answer: _lines(answer, with_sql=options.sql))


def _lines(answer: Json, *, with_sql: bool) -> Iterator[str]:
    nodes = [answer["dataset"], *answer["datasets"]]
    names = Names(nodes)
    yield telling.heading(f"What changed for {telling.subject(answer, names)}")
    yield from _changes(answer, names)
    yield ""
    yield telling.heading("Where it comes from (times in UTC)")
    declared = {edge["from"] for edge in answer["edges"] if edge["declared"]}
    for node in nodes:
        yield from _node(node, names, is_declared=node["address"] in declared, with_sql=with_sql)
    if not answer["datasets"]:
        yield "  Nothing is known upstream of it."
    yield from telling.gaps(answer)


def _changes(answer: Json, names: Names) -> Iterator[str]:
    """New commits that left a job's SQL as it was are summed up."""
    told = [each for each in answer["changes"] if not (each["minor"] and each["kind"] == "code")]
    for number, change in enumerate(told, 1):
        ago = f" ({change['runs_ago']} {'run' if change['runs_ago'] == 1 else 'runs'} ago)" * bool(
            change["runs_ago"]
        )
        said = printable(f"{names(change['dataset'])}: {change['message']}{ago}")
        yield f"{number:3}. {styled(said, 'dim' if change['minor'] else 'yellow' if change['new'] else None)}"
        if change["run"]:
            yield printable(f"     run {change['run']} of {change['job']}, at {when(change['time'])}")
        if change["commit"] and change["kind"] in ("sql", "code", "lineage", "schema", "script"):
            yield printable(
                f"     {telling.commit(change)}" + f": {change['subject']}" * bool(change["subject"])
            )
        yield from telling.diff(change["diff"], " " * 7)
    if count := len(answer["changes"]) - len(told):
        yield f"     {count:,} {'job' if count == 1 else 'jobs'} ran at a new commit, with the same SQL."
    elif not told:
        yield "  Nothing, against earlier runs."


def _node(node: Json, names: Names, *, is_declared: bool, with_sql: bool) -> Iterator[str]:
    remarks = {
        telling.columns(node): node["columns"],
        "as a key": node["via"] == "key",
        "declared": is_declared,
        "dropped": node["dropped"],
    }
    said = "; ".join(remark for remark, holds in remarks.items() if holds)
    yield f"{node['depth']:3}  {styled(printable(names(node)), 'bold')}" + f"  [{printable(said)}]" * bool(
        said
    )
    if (run := node["run"]) is None:
        yield "     no run is known to have written it"
        return
    facts = [
        f"{run['rows']:,} rows" if run["rows"] is not None else "",
        f"partition {run['partition']}" * bool(run["partition"]),
        f"attempt {run['attempt']}" * bool(run["attempt"]),
        run["state"] * (run["state"] != "COMPLETE"),
    ]
    yield printable("     " + ", ".join(filter(None, [run["job"]["name"], when(run["time"]), *facts])))
    who = [f"run {run['id']}", telling.commit(run), f"as {run['principal']}" * bool(run["principal"])]
    yield styled(printable("     " + ", ".join(filter(None, who))), "dim")
    if run["sql"] and with_sql:
        yield from (printable(f"       {line.expandtabs(4)}") for line in run["sql"].strip().splitlines())
    elif run["sql"]:
        sql = " ".join(run["sql"].split())
        yield styled(printable(f"     {sql[:MAX_SQL_SHOWN]}{' ...' * (len(sql) > MAX_SQL_SHOWN)}"), "dim")
