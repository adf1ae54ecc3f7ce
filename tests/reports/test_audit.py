import pytest

from lineage_emitters.answers import Unanswerable
from lineage_emitters.answers.reports import audit, kinds
from lineage_emitters.store import patience
from lineage_emitters.store.index import accesses
from support.estate import NAMESPACE, gap_kinds, table

PII = '[tags]\npii = ["users.email"]\n'


def user(name):
    return {"lineageEmitters_principal": {"user": name, "host": "box"}}


def deeds(answer):
    return [(each["job"]["name"], each["access"]) for each in reversed(answer["accesses"])]


def places(answer):
    return {
        (each["dataset"]["name"], each["column"]): (each["how"], each["hashed"]) for each in answer["reached"]
    }


def renamed(new, old):
    change = {"lifecycleStateChange": "RENAME", "previousIdentifier": {"namespace": NAMESPACE, "name": old}}
    return [table(old, operation="DROP"), table(new, lifecycleStateChange=change)]


@pytest.fixture
def users(estate):
    estate.toml = PII
    estate.run(
        "load", outputs=table("users", "id email", rows=3), at=1, commit="c1", sql="copy users", **user("etl")
    )
    return estate


def test_every_run_shows_with_its_principal_commit_and_sql_though_it_failed_or_was_superseded(users):
    users.run("copy", "users", "copy", 2, commit="c2", sql="select * from users", **user("ann"))
    users.run("copy", "other", "copy", 3, **user("ann"))
    users.run("peek", "users", at=4, state="FAIL", **user("bob"))
    users.run("load", at=5, state="FAIL", **user("etl"))
    users.run("exposure", "users", at=6, job_facets={"jobType": {"jobType": "EXPOSURE"}})

    answer = users.report("audit", "users")

    assert deeds(answer) == [("load", "write"), ("copy", "read"), ("peek", "read"), ("load", "attempt")]
    read = answer["accesses"][2]
    assert (read["principal"], read["commit"], read["sql"]) == ("ann@box", "c2", "select * from users")
    assert {each["principal"]: each["runs"] for each in answer["principals"]} == {
        "etl@box": 2,
        "ann@box": 1,
        "bob@box": 1,
    }
    assert answer["reached"] is None


def test_a_run_is_in_the_period_if_any_part_of_it_is(users):
    for name, at in (("before", 9), ("into", 11), ("out of", 21), ("after", 23)):
        users.run(name, "users", at=at, took=2)

    assert deeds(users.report("audit", "users", since=10, until=20)) == [("into", "read"), ("out of", "read")]


def test_a_child_has_the_principal_and_commit_that_its_process_gave_once(users):
    app = users.run("app", at=3, source="spark/app", commit="c9", **user("svc"))
    users.run("query", "users", at=2, source="spark/app", parent=app)

    answer = users.report("audit", "users", since=1.5)

    assert [(each["principal"], each["commit"]) for each in answer["accesses"]] == [("svc@box", "c9")]
    assert [each["principal"] for each in answer["principals"]] == ["svc@box"]


def test_it_covers_every_name_of_the_dataset_and_none_that_another_has_taken(users):
    link = {"identifiers": [{"namespace": NAMESPACE, "name": "people", "type": "TABLE"}]}
    users.aliases = {"postgres://pool:6432": NAMESPACE}
    users.run("rename", outputs=renamed("people", "users"), at=2)
    users.run("by alias", table("people", namespace="postgres://pool:6432"), at=3)
    users.run("by symlink", table("people", namespace="s3://lake", symlinks=link), at=4)
    users.run("another", outputs=table("users", rows=1), at=5)

    answer = users.report("audit", f"{NAMESPACE}/people")

    assert {job for job, _ in deeds(answer)} == {"load", "rename", "by alias", "by symlink"}
    assert answer["accesses"][-1]["as"] == f"{NAMESPACE}/users"


def test_a_tag_is_followed_to_every_place_it_has_ever_reached(users):
    columns = {
        "contact": "users.email",
        "key": "users.email:TRANSFORMATION:masked",
        "n": "users.email:AGGREGATION:masked",
    }
    users.run("stage", "users", table("staged", lineage=columns), 2)
    users.run("stage", "other", table("staged", lineage=dict.fromkeys(columns, "other.x")), 3)
    users.run("script", "staged", "dump", 4)
    users.run("back", "dump", "staged", 5)
    users.run("clean", "users", table("ids", lineage={"id": "users.id"}), 6)
    users.run("tidy", outputs=table("dump", operation="DROP"), at=7)

    answer = users.report("audit", tag="PII", since=6.5)

    assert places(answer) == {
        ("users", "email"): ("tagged", False),
        ("staged", "contact"): ("proven", False),
        ("staged", "key"): ("proven", True),
        ("staged", None): ("not_proven", False),
        ("dump", None): ("not_proven", False),
    }
    assert [each["dataset"]["name"] for each in answer["reached"] if each["dropped"]] == ["dump"]
    assert deeds(answer) == [("tidy", "write")]
    assert places(users.report("audit", "users", column="email")) == places(answer)
    assert set(places(users.report("audit", "dump", tag="pii"))) == {("dump", None)}


def test_it_says_so_if_the_period_was_pruned(users):
    for at in (2, 3, 20):
        users.run("peek", "users", at=at)
    users.prune(10)

    assert "pruned" in gap_kinds(users.report("audit", "users", since=1))
    assert "pruned" in gap_kinds(users.report("audit", "users"))
    assert "pruned" not in gap_kinds(users.report("audit", "users", since=11))
    assert "pruned" in gap_kinds(users.report("audit", tag="pii", since=11))


def test_whatever_is_cut_is_said_and_principals_count_past_the_list(users, monkeypatch):
    for at in (2, 3, 4):
        users.run("peek", "users", at=at, sql="select 1", **user("ann"))

    answer = users.report("audit", "users", limit=2)
    assert ([each["runs"] for each in answer["principals"]], len(answer["accesses"])) == ([3, 1], 2)
    assert "only 2 of 4" in answer["gaps"][0]["message"]
    monkeypatch.setattr(audit, "MAX_SQL_SHOWN", 10)
    monkeypatch.setattr(accesses, "MAX_SEARCHED", 2)
    answer = users.report("audit", "users")
    assert [each["sql"] for each in answer["accesses"]] == ["select 1", "[cut]"]
    assert [each["kind"] for each in answer["gaps"]] == ["limit", "limit"]


def test_a_report_that_runs_out_of_time_leaves_the_store_usable(users, monkeypatch):
    monkeypatch.setattr(patience, "STEPS", 1)
    monkeypatch.setattr(kinds, "MAX_SECONDS", 0)

    with pytest.raises(Unanswerable, match="stopped after 0 s"):
        users.report("audit", "users")
    assert len(users.ask("history", "users")["writes"]) == 1


@pytest.mark.parametrize(
    ("toml", "given", "said"),
    [
        (PII, {}, "needs a dataset or a tag"),
        (PII, {"tag": "piii"}, "did you mean 'pii'"),
        ('[tags]\npii = ["users.email", "users.emial"]', {"tag": "pii"}, "did you mean 'email'"),
        (PII, {"dataset": "users", "column": "nope"}, "has no column nope"),
        (PII, {"tag": "pii", "column": "email"}, "a column goes with one dataset"),
        (PII, {"dataset": "*" * 30}, "more than 20 wildcards"),
        (PII, {"dataset": "users", "since": 200}, "since must be earlier than until"),
        (PII, {"dataset": "users", "limit": 0}, "limit must be a number"),
    ],
)
def test_a_typo_does_not_pass_for_a_clean_audit(users, toml, given, said):
    users.toml = toml

    with pytest.raises(Unanswerable, match=said):
        users.report("audit", **given)
