"""From Spark through S3 into Snowflake, all on emulators, and reported to a receiver with DataHub's rules."""

import re
from itertools import pairwise
from types import SimpleNamespace

import pytest
import requests

from support import ROOT, hosts, spark
from support import events as ev
from support.backend import Backend
from support.datahub import DataHub
from support.snowflake import fakesnow, moto
from support.warehouses import run_dag, written

SPARK = ROOT / ".venvs" / "spark-3.5"  # The one that has hadoop-aws among its connectors.
SECRET = "s3-hunter22"
CREDENTIALS = "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"


def submit(s3, job):
    jars = [str(jar) for start in ("hadoop-aws", "aws-") for jar in SPARK.glob(f"connectors/{start}*.jar")]
    settings = {
        "spark.hadoop.fs.s3a.endpoint": s3,
        "spark.hadoop.fs.s3a.path.style.access": "true",
        "spark.hadoop.fs.s3a.aws.credentials.provider": CREDENTIALS,
        "spark.hadoop.fs.s3a.access.key": "made-up",
        "spark.hadoop.fs.s3a.secret.key": SECRET,
        "spark.lineageEmitters.copy": "s3a://ops/facts",
    }
    flags = f"$(lineage-emitters spark-args --jars {','.join(jars)}) {spark.conf(settings)}"
    return f"export PATH={SPARK}/bin:$PATH; spark-submit {flags} {job}"


@pytest.fixture(scope="module")
def ran(warehouse_site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("joined")
    emulators = folder / "emulators"
    with DataHub() as datahub, moto(emulators, "lake", "ops") as s3, fakesnow(emulators, s3) as snowflake:
        requests.put(f"{s3}/lake/sales/a.csv", data="1,100\n1,200\n2,300\n", timeout=60).raise_for_status()
        snowflake.sql(
            "CREATE STAGE lake URL = 's3://lake/'",
            "CREATE TABLE orders (id int, amount int)",
            "CREATE TABLE totals (id int, total int)",
        )
        env = {name: each for name, each in spark.environment(folder).items() if name.startswith("SPARK_")}
        env |= {**snowflake.environment(), "SUBMIT": submit(s3, warehouse_site.folder / "export.py")}
        ran = run_dag(
            warehouse_site, folder, "joined", datahub, LINEAGE_EMITTERS_LOWERCASE="snowflake", **env
        )
        ev.wait_for_ends(lambda: datahub.events, "export", seconds=60)
        keys = re.findall(r"<Key>(.*?[^/])</Key>", requests.get(f"{s3}/ops", timeout=60).text)
        signed = {"Authorization": "AWS made-up:unchecked"}  # moto keeps an object from those with no name.
        return SimpleNamespace(
            **vars(ran),
            datahub=datahub,
            counts=[snowflake.count("orders"), snowflake.count("totals")],
            copies={key: requests.get(f"{s3}/ops/{key}", headers=signed, timeout=60).content for key in keys},
        )


def test_the_receiver_takes_every_event_and_draws_one_graph(ran):
    datahub = ran.datahub
    assert (datahub.refusals, datahub.is_connected()) == ([], True)
    steps = {(a[-1], b[-1]) for a, b in datahub.edges}
    (write,) = (job for job, dataset in steps if dataset == "lake/orders")
    path = [
        "lake/sales",
        write,
        "lake/orders",
        "joined.load",
        "shop.raw.orders",
        "joined.total",
        "shop.raw.totals",
    ]
    assert steps == set(pairwise(path))


def test_sparks_run_is_a_child_of_its_task(ran):
    ev.assert_well_formed(ran.events)
    assert ev.parent_id(ev.end_of(ran.events, "export")) == ran.end("export")["run"]["runId"]


def test_columns_are_traced_but_for_the_load_which_says_so(ran):
    """Snowflake does not tell which columns it found in the files."""
    edges = {
        (f"{a[1]}:{source}", f"{b[1]}:{column}") for (a, source), (b, column) in ran.datahub.column_edges
    }
    assert edges == {
        ("lake/sales:id", "lake/orders:id"),
        ("lake/sales:cents", "lake/orders:amount"),
        ("shop.raw.orders:id", "shop.raw.totals:id"),
        ("shop.raw.orders:amount", "shop.raw.totals:total"),
    }
    assert "untraced_column" in ev.gap_kinds(ran.end("load"))


def test_each_write_is_counted_once(ran):
    ends = [written(each) for each in ran.events if each["eventType"] in ev.ENDS and each["outputs"]]
    assert (ends, ran.counts) == ([{"orders": 3}, {"orders": 3}, {"totals": 2}], [3, 2])


def test_the_facts_in_the_bucket_give_the_same_runs_and_hold_no_key(ran, tmp_path):
    assert ran.copies
    for key, content in ran.copies.items():
        (tmp_path / key).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / key).write_bytes(content)
    with Backend() as backend:
        done = hosts.run(
            "lineage-emitters import spark facts", tmp_path, hosts.environment(tmp_path, backend.url)
        )
    assert done.returncode == 0, done.stdout + done.stderr

    def runs(events):
        own = (each for each in events if each["job"]["name"].startswith("export"))
        return {(each["run"]["runId"], each["eventType"]) for each in own if each["eventType"] != "RUNNING"}

    assert runs(backend.events) == runs(ran.events) != set()
    assert SECRET.encode() not in ran.kept + b"".join(ran.copies.values())
