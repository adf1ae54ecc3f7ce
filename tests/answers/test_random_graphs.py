"""The walks against networkx, on events that are shuffled and repeated."""

import random
from collections import namedtuple

import networkx as nx
import pytest

from support.estate import Estate, table

TABLES = [f"t{number}" for number in range(9)]
COLUMNS = ["a", "b", "c"]
WHOLE = "*"

Run = namedtuple("Run", "job at succeeded inputs output edges")  # No edges: it has no column lineage.


def made_up(chance):
    runs, times = [], chance.sample(range(1, 100), 30)
    for at in times:
        job = chance.randrange(10)
        output = TABLES[job % 9] if chance.random() < 0.8 else chance.choice(TABLES)
        edges = [
            (chance.choice(TABLES), chance.choice(COLUMNS), column)
            for column in COLUMNS + [WHOLE] * (chance.random() < 0.2)
        ]
        inputs = sorted({source for source, *_ in edges})
        runs.append(
            Run(f"job{job}", at, chance.random() < 0.8, inputs, output, edges * (chance.random() < 0.85))
        )
    return runs


def told(runs, chance):
    estate = Estate()
    estate.run("catalog", [table(name, "a b c") for name in TABLES], at=0, state="FAIL")
    for run in runs:
        lineage = {to: f"{source}.{column}" for source, column, to in run.edges}
        keys = lineage.pop(WHOLE, ())
        sides = (
            run.inputs,
            table(run.output, "a b c", lineage=lineage, keys=keys, rows=chance.randint(1, 999)),
        )
        state = "COMPLETE" if run.succeeded else chance.choice(["FAIL", "ABORT", "COMPLETE"])
        estate.run(
            run.job,
            *(sides if run.succeeded else ()),
            at=run.at,
            state=state,
            commit=str(chance.randrange(3)),
        )
    return estate


def scrambled(estate, chance):
    other = Estate()
    other.events = estate.events + chance.sample(estate.events, 20)
    chance.shuffle(other.events)
    return other


def standing(runs, at):
    return {
        run.job: run for run in sorted(runs, key=lambda run: run.at) if run.succeeded and run.at <= at
    }.values()


def table_graph(runs):
    graph = nx.DiGraph((source, run.output) for run in runs for source in run.inputs)
    graph.add_nodes_from(TABLES)
    return graph


def column_graph(runs, *, up):
    """From each node to what it leads to. A whole table leads to whole tables."""
    graph = nx.DiGraph()
    graph.add_nodes_from((name, column) for name in TABLES for column in COLUMNS)
    for run in runs:
        for source in run.inputs:
            near, far = (run.output, source) if up else (source, run.output)
            starts = [WHOLE] + COLUMNS * (not run.edges)
            graph.add_edges_from(((near, column), (far, WHOLE)) for column in starts)
        for source, column, to in run.edges:
            if up:
                graph.add_edges_from(
                    ((run.output, each), (source, column)) for each in COLUMNS if to in (each, WHOLE)
                )
            else:
                graph.add_edge((source, column), (run.output, to))
    return graph


def by_table(reached, start):
    found = {}
    for name, column in reached:
        found.setdefault(name, set()).add(column)
    return {name: None if WHOLE in each else sorted(each) for name, each in found.items() if name != start}


@pytest.mark.parametrize("seed", range(25))
def test_walks_agree_with_networkx_whatever_the_order_of_arrival(seed):
    chance = random.Random(seed)
    runs = made_up(chance)
    estate = scrambled(told(runs, chance), chance)
    for at in (None, chance.randint(1, 100), chance.randint(1, 40)):
        now = standing(runs, at or 100)
        for question, up in (("why", True), ("impact", False)):
            tables = table_graph(now).reverse() if up else table_graph(now)
            columns = column_graph(now, up=up)
            for name in chance.sample(TABLES, 4):
                depths = {
                    each["name"]: each["depth"] for each in estate.ask(question, name, at=at)["datasets"]
                }
                assert {**depths, name: 0} == nx.single_source_shortest_path_length(tables, name)
                column = chance.choice(COLUMNS)
                found = estate.ask(question, name, column=column, at=at)["datasets"]
                expected = by_table(nx.descendants(columns, (name, column)), name)
                assert {each["name"]: each["columns"] for each in found} == expected


@pytest.mark.parametrize("seed", range(15))
def test_since_agrees_with_paths_that_go_forward_in_time(seed):
    chance = random.Random(seed)
    runs, since = made_up(chance), chance.randint(1, 90)
    estate, later = (
        scrambled(told(runs, chance), chance),
        [run for run in runs if run.succeeded and run.at >= since],
    )
    graph = nx.DiGraph()
    graph.add_nodes_from(TABLES)
    graph.add_edges_from((source, run.at) for run in later for source in run.inputs)
    graph.add_edges_from((a.at, b.at) for a in later for b in later if a.output in b.inputs and a.at < b.at)
    for name in TABLES:
        reached = nx.descendants(graph, name)
        assert estate.down(name, since=since) == {run.output for run in later if run.at in reached} - {name}


@pytest.mark.parametrize("seed", range(10))
def test_whole_answers_do_not_depend_on_the_order_and_the_past_not_on_what_came_later(seed):
    chance = random.Random(seed)
    runs, at = made_up(chance), chance.randint(30, 90)
    ordered = told(runs, chance)
    shuffled, earlier = scrambled(ordered, chance), Estate()
    cut = ordered.ask("why", "t0", at=at)["at"]
    earlier.events = [each for each in ordered.events if each["eventTime"][:19] <= cut[:19]]
    for name in TABLES:
        for question in ("why", "impact", "history", "graph"):
            assert shuffled.ask(question, name) == ordered.ask(question, name)
            assert shuffled.ask(question, name, at=at) == earlier.ask(question, name, at=at)


@pytest.mark.parametrize("seed", range(10))
def test_pruning_keeps_the_present_graph_and_each_last_write(seed):
    def present(name):
        up, down = estate.ask("why", name, column="a"), estate.ask("impact", name)
        return up["edges"], [each["run"] for each in up["datasets"]], down["edges"]

    chance = random.Random(seed)
    runs = made_up(chance)
    estate = scrambled(told(runs, chance), chance)
    drawn = {name for run in standing(runs, 100) for name in (*run.inputs, run.output)}
    before = {name: present(name) for name in drawn}

    assert estate.prune(200).removed > 0
    assert {name: present(name) for name in drawn} == before
