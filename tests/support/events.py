"""Reads OpenLineage events as a consumer would, into values that a test can compare."""

import json
import re

from support import ROOT
from support.backend import wait_until

ENDS = ("COMPLETE", "FAIL", "ABORT")


def keep(name, events):
    """`.ci/run` checks what is kept here against the OpenLineage schemas."""
    folder = ROOT / "build" / "events"
    folder.mkdir(parents=True, exist_ok=True)
    if events:
        path = folder / (re.sub(r"\W+", "_", name) + ".jsonl")
        path.write_text("".join(json.dumps(event) + "\n" for event in events))


def places(value):
    """Each container in a JSON value, with each of its keys."""
    for key, each in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(each, dict | list):
            yield from places(each)


def of_job(events, job):
    return [event for event in events if event["job"]["name"] == job]


def states(events, job):
    return [event["eventType"] for event in of_job(events, job)]


def end_of(events, job):
    """The last end of a job's runs."""
    return [event for event in of_job(events, job) if event["eventType"] in ENDS][-1]


def output_of(events, job):
    (output,) = end_of(events, job)["outputs"]
    return output


def run_facet(event, name):
    return event["run"]["facets"].get(name)


def parent_id(event):
    return run_facet(event, "parent")["run"]["runId"]


def error_of(event):
    return run_facet(event, "errorMessage")["message"]


def author_of(event):
    code = event["job"]["facets"]["lineageEmitters_code"]
    return code["author"], code["subject"]


def is_view(output):
    return output["facets"].get("datasetType", {}).get("datasetType") == "VIEW"


def commit_of(event):
    return event["job"]["facets"]["sourceCodeLocation"]["version"]


def gap_kinds(event):
    return {gap["kind"] for gap in (run_facet(event, "lineageEmitters_gaps") or {"gaps": []})["gaps"]}


def identity(dataset):
    return dataset["namespace"], dataset["name"]


def rows(output):
    return output["outputFacets"].get("outputStatistics", {}).get("rowCount")


def profile(output):
    """The table's rows, and each column's nulls and distinct values. None if it has no profile."""
    if (facet := output["facets"].get("dataQualityMetrics")) is None:
        return None
    metrics = facet["columnMetrics"]
    assert all(set(each) == {"nullCount", "distinctCount"} for each in metrics.values())
    return facet["rowCount"], {
        name: (each["nullCount"], each["distinctCount"]) for name, each in metrics.items()
    }


def checksum(output):
    return output["facets"].get("lineageEmitters_fingerprint", {}).get("checksum")


def schema(dataset):
    return {field["name"]: field.get("type") for field in dataset["facets"]["schema"]["fields"]}


def short(name):
    """The last part of a table's name, or a file's name less its ending."""
    return name.rpartition("/")[2].partition(".")[0] if "/" in name else name.rpartition(".")[2]


def edges(output):
    """Each column, and `*` for the dataset as a whole, with its sources as `table.column KIND`."""
    facet = output["facets"].get("columnLineage", {"fields": {}})
    listed = {name: field["inputFields"] for name, field in facet["fields"].items()}
    if facet.get("dataset"):
        listed["*"] = facet["dataset"]
    return {
        name: {
            f"{short(source['name'])}.{source['field']} {way['subtype']}" + " masked" * way["masking"]
            for source in sources
            for way in source["transformations"]
        }
        for name, sources in listed.items()
    }


def assert_well_formed(events):
    """Each run is one START and one end, and starts after its parent."""
    runs = {}
    for event in events:
        parent = run_facet(event, "parent")
        if parent and any(each["run"]["runId"] == parent["run"]["runId"] for each in events):
            assert parent["run"]["runId"] in runs, f"{event['job']['name']} came before its parent"
        if event["eventType"] != "RUNNING":
            runs.setdefault(event["run"]["runId"], []).append((event["job"]["name"], event["eventType"]))
    for history in runs.values():
        assert [state in ENDS for _, state in history] == [False, True], history


def wait_for_ends(events, *jobs, seconds=300):
    """Until these jobs, and every run that has started, have ended. `events` gives those so far."""

    def unended():
        seen = list(events())
        ended = {event["run"]["runId"] for event in seen if event["eventType"] in ENDS}
        started = {event["job"]["name"] for event in seen}
        return {event["job"]["name"] for event in seen if event["run"]["runId"] not in ended} | set(
            jobs
        ) - started

    try:
        wait_until(lambda: not unended(), seconds, pause=0.2)
    except AssertionError:
        raise AssertionError(f"these did not end: {unended()}") from None
