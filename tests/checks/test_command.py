"""`check` and the gate as users call them, on the events of real scripts."""

import json
import threading

import pytest

from lineage_emitters import Blocked, config, gate
from lineage_emitters.gating import Awaited, Gate
from support.collector import ago, event
from support.machine import NO_TRANSPORT

SCRIPT = """
import sys, duckdb, lineage_emitters

for step in sys.argv[1:]:
    with lineage_emitters.track("load"), duckdb.connect("shop.duckdb") as db:
        db.execute("CREATE TABLE IF NOT EXISTS users AS SELECT 1 AS id, 'a@b.example' AS email")
        db.execute(f"CREATE OR REPLACE TABLE features AS {step}")
"""
USUAL = "SELECT range AS x FROM range(100)"
PII = '[tags]\npii = ["users.email"]\n[[rules]]\ndataset = "features"\nnever_receives = ["pii"]\n'
FRESH = '[[rules]]\ndataset = "/data/out"\nfresh_within = "1h"\n'


def load(machine, *steps, **env):
    done = machine.python("-c", SCRIPT, *steps, **{**NO_TRANSPORT, **env})
    assert done.returncode == 0, done.stderr


def check(machine, rules, *arguments):
    (machine.folder / "lineage.toml").write_text(rules)
    return machine.cli("check", *arguments, **NO_TRANSPORT)


def test_exit_codes_and_both_forms(machine):
    load(machine, "SELECT upper(email) AS x FROM users")
    done = check(machine, PII, "--json")
    (violation,) = json.loads(done.stdout)["violations"]
    assert (done.returncode, violation["rule"], violation["dataset"]) == (
        1,
        "never_receives",
        "shop.main.features",
    )
    assert check(machine, PII).stdout.splitlines()[:5] == [
        "Violations",
        "  never_receives  shop.main.features",
        "      it receives pii: shop.main.users.email -> shop.main.features.x",
        "",
        "1 violation, by 1 rule on 1 dataset.",
    ]
    for rules, error in [
        (PII.replace('"features"', '"feature"'), "did you mean 'shop.main.features'?"),
        (PII.replace("never_receives", "never_receive"), "did you mean 'never_receives'?"),
    ]:
        done = check(machine, rules)
        assert (done.returncode, error in done.stderr, "No violations" in done.stdout) == (2, True, False)


def test_a_count_stops_a_tag_and_an_aggregate_of_hashes_does_not(machine):
    load(machine, "SELECT count(md5(email)) AS counted, max(md5(email)) AS hashed FROM users")
    (violation,) = json.loads(check(machine, PII, "--json").stdout)["violations"]
    assert (violation["columns"], violation["message"].partition(":")[0]) == (
        ["hashed"],
        "it receives hashed pii",
    )
    assert check(machine, PII + "allow_hashed = true").returncode == 0


def test_rows_nulls_and_duration_of_a_real_job(machine):
    rules = '[[rules]]\ndataset = "features"\nrows = true\nnulls = true\nduration = true'
    profiled = {"LINEAGE_EMITTERS_COLUMN_PROFILES": "features"}
    load(machine, *[USUAL] * 5, **profiled)
    short = check(machine, rules, "--strict")
    assert (short.returncode, short.stdout.count("history is too short")) == (2, 3)

    load(machine, USUAL, **profiled)
    assert check(machine, rules, "--strict").returncode == 0
    load(machine, "SELECT nullif(range % 2, 0) AS x FROM range(50)", **profiled)
    assert [each["message"] for each in json.loads(check(machine, rules, "--json").stdout)["violations"]] == [
        "load wrote 50 rows; usually 100",
        "x is 50.0% null (usually 0.0%)",
    ]


@pytest.fixture
def here(machine, collector, monkeypatch):
    """This process has the machine's home, and asks the collector."""
    monkeypatch.chdir(machine.folder)
    monkeypatch.setenv("LINEAGE_EMITTERS_HOME", str(machine.home))
    monkeypatch.setenv("LINEAGE_EMITTERS_URL", collector.url)


@pytest.mark.usefixtures("here")
def test_the_gate_first_delivers_what_waits_in_the_outbox(machine, collector):
    load(machine, "SELECT email FROM users", LINEAGE_EMITTERS_URL=collector.url)
    collector.start(PII)
    with pytest.raises(Blocked, match="features violates never_receives: it receives pii") as raised:
        gate("features", if_unknown="pass")
    assert [each["rule"] for each in raised.value.result.violations] == ["never_receives"]

    load(machine, "SELECT id FROM users", LINEAGE_EMITTERS_URL=collector.url)
    assert str(gate("features", if_unknown="block")) == "no violations"


@pytest.mark.usefixtures("here")
def test_whether_it_blocks_when_it_cannot_tell_is_the_users_choice(collector):
    def assert_unknown(dataset, reason):
        assert reason in str(gate(dataset, if_unknown="pass"))
        with pytest.raises(Blocked, match=reason):
            gate(dataset, if_unknown="block", wait="1s")

    assert_unknown("out", "cannot reach")
    collector.start(FRESH + "rows = true").send(event("job"))
    assert_unknown("out", "gave no row count")
    assert_unknown("uot", "no dataset is called uot")


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize(
    "mistake", ["[[rules]", 'grace = "soon"', '[[rules]]\ndataset = "out"\nfresh = "1h"']
)
def test_with_a_mistake_in_the_file_it_cannot_tell(machine, caplog, mistake):
    (machine.folder / "lineage.toml").write_text(mistake)
    with pytest.raises(Blocked, match=r"could not tell: .*lineage\.toml"):
        gate("out", if_unknown="block")
    assert f"lets this pass, though it {gate('out', if_unknown='pass')}" in caplog.text
    assert machine.cli("check").returncode == 2


@pytest.mark.usefixtures("here")
def test_the_gate_waits_for_tasks_on_other_machines_and_for_what_they_launched(collector):
    dag_run = event("dag", "START", kind="DAG", integration="AIRFLOW")
    task = event("dag.load", kind="TASK", integration="AIRFLOW", parent=dag_run, time=ago(hours=2))
    child = event("dbt-run-shop", "START", parent=task, time=ago(hours=2))
    awaited = Awaited([dag_run["run"]["runId"]], {"dag.load": 1})
    collector.start(FRESH).send(event("earlier", time=ago(hours=3)))

    def ask(wait):
        return Gate.of("out", "block", (), wait).ask(config.load(), awaited)

    assert ask("1s").unknown == ["the events of dag.load have not arrived"]
    collector.send(task, child)
    assert ask("1s").unknown == ["of dag.load, not yet heard: some events of dbt/shop"]
    late = threading.Timer(
        0.7, collector.send, [{**child, "eventType": "COMPLETE", "eventTime": ago().isoformat()}]
    )
    late.start()
    assert str(ask("20s")) == "no violations"
    late.join()


@pytest.mark.usefixtures("here")
def test_data_that_was_late_and_is_there_now_passes_the_gate(machine, collector):
    rule = f'ready_after = "{ago(hours=3):%H:%M}"\nready_by = {ago(hours=1):%H:%M}:00'
    (machine.folder / "lineage.toml").write_text(f'[[rules]]\ndataset = "out"\n{rule}')
    collector.start().send(event("job"))
    assert machine.cli("check", LINEAGE_EMITTERS_URL=collector.url).returncode == 1
    assert gate("out", if_unknown="block").violations == []


@pytest.mark.parametrize(
    ("given", "error"),
    [
        ({"datasets": []}, "1 to 100 datasets"),
        ({"if_unknown": True}, '"block" or "pass"'),
        ({"rules": ["row"]}, "did you mean 'rows'"),
        ({"wait": "soon"}, "wait must be a duration"),
    ],
)
def test_a_wrong_argument_never_passes(given, error):
    with pytest.raises(ValueError, match=error):
        gate(**{"datasets": "a", "if_unknown": "pass", **given})
