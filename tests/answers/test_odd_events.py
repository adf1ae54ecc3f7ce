"""No facet, however it is shaped, keeps an event out of the store or a question from its answer."""

import copy
import json
import random

import pytest

from lineage_emitters.answers import Unanswerable
from lineage_emitters.events.parsing import Invalid
from lineage_emitters.events.reading import check
from support.estate import NAMESPACE, Estate, hour, table
from support.events import places

ODD = [
    None,
    "",
    "x",
    "\ud800",
    "a\0b",
    0,
    -1,
    2**70,
    1e400,
    1.5,
    True,
    [],
    [None],
    [[]],
    {},
    {"name": {}},
    "s3://[",
    "a=b@c",
]


def rich(estate, at):
    link = {"namespace": "hive://h:9083", "name": "db.out"}
    sides = {"left": {"field": "day"}, "right": {"value": "1"}}
    listed = {"type": "partition", "partitions": [{"dimensions": {"day": 1}}]}
    condition = {
        "type": "binary",
        "operator": "AND",
        "left": {"type": "compare", "comparison": "EQUAL", **sides},
        "right": listed,
    }
    out = table(
        "out",
        lineage={"id": "raw.id"},
        keys="raw.ok",
        rows=at * 100,
        symlinks={"identifiers": [link]},
        subset={"outputCondition": condition},
        ownership={"owners": [{"name": "team"}]},
        datasetType={"datasetType": "MODEL"},
        lineageEmitters_slice={"start": hour(0), "end": hour(1)},
        lifecycleStateChange={"lifecycleStateChange": "ALTER", "previousIdentifier": {**link, "name": "was"}},
    )
    raw = table("raw", "id ok", dataQualityAssertions={"assertions": [{"success": False, "column": "id"}]})
    gap = {
        "kind": "untraced_column",
        "message": "m",
        "dataset": {"namespace": NAMESPACE, "name": "out"},
        "columns": ["id"],
    }
    about = {
        "jobType": {"jobType": "TASK"},
        "lineageEmitters_routines": {"routines": [{"name": "p", "sha256": str(at)}]},
    }
    return estate.run(
        "job", raw, out, at, source="airflow/dag", commit=f"c{at}", sql=f"select {at}",
        parent=f"p{at}", job_facets=about,
        details={"tryNumber": 1, "mapIndex": 0, "target": "prod", "runType": "manual"},
        nominalTime={"nominalStartTime": hour(at)}, errorMessage={"message": "e"},
        lineageEmitters_gaps={"gaps": [gap]}, lineageEmitters_principal={"user": "u", "host": "h"},
        lineageEmitters_stream={"replayed": [1]}, executionParameters={"parameters": [{"key": "k"}]},
    )  # fmt: skip


@pytest.mark.parametrize("seed", range(8))
def test_facets_of_any_shape_are_taken_and_answered_about(seed):
    chance, estate, answered = random.Random(seed), Estate(), 0
    for at in range(1, 40):
        run = rich(estate, at)
        event = estate.events[-1] = copy.deepcopy(estate.events[-1])
        for holder, key in chance.sample(list(places(event)), 4):
            holder[key] = copy.deepcopy(chance.choice(ODD))
        try:
            check(event)
        except Invalid:
            estate.events.pop()
        estate.store()
        estate.events.clear()
        estate._stored = 0
        for question, given in (
            ("why", {"dataset": "out", "column": "id"}),
            ("impact", {"dataset": "raw", "column": "id", "since": 0}),
            ("history", {"dataset": "out", "partition": "day=1"}),
            ("graph", {"dataset": "out", "at": at - 0.05}),
            ("run", {"id": run}),
            ("search", {}),
        ):
            try:
                answered += bool(json.dumps(estate.ask(question, **given), allow_nan=False))
            except Unanswerable:
                continue
    assert answered > 150
    assert estate.prune(100).removed
