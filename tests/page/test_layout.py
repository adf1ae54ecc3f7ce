import random

import pytest

from lineage_emitters.collector.page import layout


def laid_out(depths, pairs):
    nodes = [{"address": name, "depth": depth} for name, depth in depths.items()]
    return layout.layers(nodes, [{"from": source, "to": target} for source, target in pairs])


@pytest.fixture
def library():
    pytest.importorskip("fast_sugiyama", reason="it needs Python 3.11")


@pytest.fixture(params=["with the library", "without it"])
def either_way(request, monkeypatch):
    if request.param == "without it":
        monkeypatch.setattr(layout, "find_spec", lambda _: None)
    else:
        request.getfixturevalue("library")


@pytest.mark.usefixtures("either_way")
def test_each_node_has_one_place_whatever_the_cycles_repeated_edges_and_loose_parts():
    for seed in range(120):
        chance = random.Random(seed)
        depths = {f"n{number}": chance.randint(-3, 3) for number in range(chance.choice([2, 5, 12, 40]))}
        pairs = [chance.sample(list(depths), 2) for _ in range(len(depths) * chance.randrange(4))]
        slots = [slot for layer in laid_out(depths, pairs) for slot in layer]

        assert sorted(slot for slot in slots if isinstance(slot, str)) == sorted(depths), seed
        assert all(slot in pairs for slot in slots if isinstance(slot, list)), seed


@pytest.mark.usefixtures("either_way")
def test_edges_that_need_not_cross_do_not():
    pairs = [("s", "a"), ("s", "b"), ("a", "z"), ("b", "y")]

    assert laid_out({"s": 0, "a": 1, "b": 1, "y": 2, "z": 2}, pairs) in (
        [["s"], ["a", "b"], ["z", "y"]],
        [["s"], ["b", "a"], ["y", "z"]],
    )


@pytest.mark.usefixtures("either_way")
def test_a_cycle_is_cut_so_that_upstream_stays_on_the_left():
    assert laid_out({"z": -1, "m": 0, "a": 1}, ["zm", "ma", "az"]) == [["z"], ["m"], ["a"]]


@pytest.mark.usefixtures("library")
def test_an_edge_that_skips_a_layer_gets_a_lane_in_it():
    first, middle, last = laid_out({"a": 0, "b": 1, "c": 1}, ["ab", "bc", "ac"])

    assert (first, sorted(middle, key=len), last) == (["a"], ["b", ["a", "c"]], ["c"])


@pytest.mark.usefixtures("library")
def test_a_dense_graph_gets_no_lanes_and_the_same_layout_each_time():
    depths = {f"n{number}": number // 15 for number in range(60)}
    pairs = [(one, other) for one in depths for other in depths if depths[one] < depths[other]]
    layers = laid_out(depths, pairs)

    assert [len(layer) for layer in layers] == [15] * 4
    assert laid_out(dict(reversed(depths.items())), pairs[::-1]) == layers
