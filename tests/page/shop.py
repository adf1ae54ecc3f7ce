"""A shop's lineage, with one of everything that the page draws."""

import uuid

from support.collector import ago

NAMESPACE = "postgres://db:5432"
MARKUP = "<img src=x onerror=alert(1)> & #?=%"
GOOD_SQL = "select day, sum(amount) as total\nfrom orders\njoin customers using (customer)\ngroup by day"
BAD_SQL = GOOD_SQL.replace("sum(amount)", "sum(amount / 100)")
GOOD, BAD = "a" * 40, "b" * 40
SCHEMAS = {
    "raw_orders": ["id", "customer", "cents", "note"],
    "orders": ["id", "customer", "amount", "day"],
    "customers": ["customer", "name"],
    "revenue": ["day", "total"],
    "wide": [f"c{number}" for number in range(1000)],
    MARKUP: [MARKUP],
}
DECLARED = f"""
[[sources]]
name = "dbt/shop"
every = "1w"
grace = "1w"
owner = "data-team"

[[sources]]
name = "spark/refunds"
every = "1s"
grace = "1s"

[[edges]]
from = "{NAMESPACE}/shop.public.revenue"
to = "looker://bi/finance"
kind = "dashboard"
owner = "finance-team"
url = "https://bi.example/finance"
"""


def address(table):
    return f"{NAMESPACE}/shop.public.{table}"


def named(table):
    return {"namespace": NAMESPACE, "name": f"shop.public.{table}"}


def dataset(table, **facets):
    fields = [{"name": name, "type": "text"} for name in SCHEMAS.get(table, ["id"])]
    return {**named(table), "facets": {"schema": {"fields": fields}, **facets}}


def column(name, kind, subtype):
    table, _, field = name.partition(".")
    return {**named(table), "field": field, "transformations": [{"type": kind, "subtype": subtype}]}


def write(table, inputs, hours=0, *, flows=None, keys=(), rows=10, sql=None, commit=GOOD, **run_facets):
    """A run's START and end, so many hours ago. With `errorMessage`, it fails."""
    facets = {"lifecycleStateChange": {"lifecycleStateChange": "OVERWRITE"}}
    if flows:
        fields = {to: {"inputFields": [column(name, "DIRECT", "IDENTITY")]} for to, name in flows.items()}
        facets["columnLineage"] = {
            "fields": fields,
            "dataset": [column(key, "INDIRECT", "JOIN") for key in keys],
        }
    counted = {} if rows is None else {"outputStatistics": {"rowCount": rows}}
    job_facets = {
        "jobType": {"integration": "DBT", "jobType": "MODEL", "processingType": "BATCH"},
        "lineageEmitters_source": {"name": "dbt/shop"},
        "sourceCodeLocation": {"type": "git", "url": "file:///shop", "version": commit},
        **({"sql": {"query": sql}} if sql else {}),
    }
    event = {
        "producer": "urn:test",
        "run": {"runId": str(uuid.uuid4()), "facets": run_facets},
        "job": {"namespace": "prod", "name": f"model.{table}", "facets": job_facets},
        "inputs": [dataset(each) for each in inputs],
        "outputs": [{**dataset(table, **facets), "outputFacets": counted}],
    }
    end = "FAIL" if "errorMessage" in run_facets else "COMPLETE"
    return [
        {**event, "eventType": "START", "eventTime": ago(hours=hours, seconds=5).isoformat(), "outputs": []},
        {**event, "eventType": end, "eventTime": ago(hours=hours).isoformat()},
    ]


def revenue(hours, **more):
    flows, keys = {"day": "orders.day", "total": "orders.amount"}, ["orders.customer", "customers.customer"]
    return write(
        "revenue", ["orders", "customers"], hours, flows=flows, keys=keys, **{"sql": GOOD_SQL, **more}
    )


def events():
    copied = {"id": "raw_orders.id", "customer": "raw_orders.customer", "amount": "raw_orders.cents"}
    unread = {
        "totalTasks": 1,
        "failedTasks": 1,
        "errors": [{"errorMessage": "a statement was not understood"}],
    }
    runs = [
        write("orders", ["raw_orders"], 100, flows=copied, rows=5000),
        write("customers", ["crm"], 100, extractionError=unread),
        *(revenue(hours, rows=rows) for hours, rows in ((96, 100), (72, 104), (48, 98))),
        revenue(30, rows=None, errorMessage={"message": "the disk is full", "programmingLanguage": "SQL"}),
        revenue(1, rows=900, sql=BAD_SQL, commit=BAD),
        write("forecast", ["revenue"], 0.5),
        write("wide", ["narrow"], 50, flows={"c987": "narrow.id"}),
        write("ping", ["pong"], 60),
        write("pong", ["ping"], 59),
        write(MARKUP, ["plain"], 70, sql=f"select '{MARKUP}' -- </pre><script>alert(1)</script>"),
        *(write(f"spoke_{number:02}", ["hub"], 80) for number in range(30)),
        *(write(f"rim_{number:02}", [f"spoke_{number:02}"], 79) for number in range(20)),
    ]
    return [event for run in runs for event in run]
