"""The table's own decisions, on plain objects. `make matrix-cloud` runs the real operators."""

import copy

import pytest

from lineage_emitters import config
from lineage_emitters.context.runs import find_parent, new_run_id
from lineage_emitters.model import GapKind, Parent, RunRef
from lineage_emitters_airflow.children import table
from lineage_emitters_airflow.children.handing import handing_down
from lineage_emitters_airflow.children.parcel import Parcel, for_children
from lineage_emitters_spark.conf import settings_of

URL = "https://lineage.test"
PARENT = Parent(
    run=RunRef(id=new_run_id(), namespace="prod", job="d.t"),
    root=RunRef(id=new_run_id(), namespace="prod", job="d"),
)
CLUSTER = {"new_cluster": {"spark_conf": {}}}


@pytest.fixture(autouse=True)
def no_settings_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def settings(**given):
    return config.load({config.PREFIX + key.upper(): value for key, value in given.items()})


def operator(name, **arguments):
    task = type(name, (), {"__module__": "airflow.providers.any", "execute": lambda task: vars(task)})()
    vars(task).update(arguments)
    return task


def executed(task, parent=PARENT):
    """Its arguments as it runs, and its gaps."""
    gaps = []
    with handing_down(parent, task, settings(url=URL), gaps):
        arguments = dict(task.execute())
    return arguments, gaps


def step(*words):
    return {"HadoopJarStep": {"Jar": "command-runner.jar", "Args": ["spark-submit", *words]}}


@pytest.mark.parametrize(
    "url", ["localhost:5000", "127.0.0.2", "[::1]:80", "0.0.0.0", "a.localhost.", "[::ffff:127.0.0.1]"]
)
def test_a_loopback_url_is_not_handed_down_unless_it_is_named_for_children(url):
    assert for_children(settings(url=f"http://{url}", namespace="prod")) == {}
    assert for_children(settings(url=URL, child_url=f"http://{url}")) == {"url": f"http://{url}"}


@pytest.mark.parametrize("given", ["off", "not a URL"])
def test_child_url_can_keep_the_url_back(given):
    assert for_children(settings(url=URL, collector=URL, child_url=given)) == {}


def test_a_child_ends_up_with_its_parents_destination_in_either_form():
    given = {"url": URL, "collector": "http://c.test", "endpoint": "in", "namespace": "prod"}
    parent = settings(**given, profile="datahub", lowercase="true", sql_text="masked")
    parcel = Parcel(PARENT, parent)
    for child in (config.load(parcel.variables([])), settings_of(parcel.properties(), in_cluster=True)):
        assert child.errors == ()
        for key in (*given, "profile", "lowercase", "sql_text", "transports"):
            assert getattr(child, key) == getattr(parent, key)
        assert child.origins["url"] == "LINEAGE_EMITTERS_FALLBACK_URL"


@pytest.mark.parametrize(
    ("environ", "file", "text"),
    [
        ({"OPENLINEAGE_URL": "http://own"}, "other", ""),
        ({"LINEAGE_EMITTERS_URL": "http://own"}, "other", ""),
        ({}, "lineage.toml", 'url = "http://own"'),
        ({}, "openlineage.yml", "transport: {type: http, url: 'http://own'}"),
    ],
)
def test_a_child_with_a_destination_of_its_own_takes_nothing_but_its_parent(tmp_path, environ, file, text):
    (tmp_path / file).write_text(text)
    handed = Parcel(PARENT, settings(url=URL, collector=URL, namespace="prod")).variables([])
    assert handed["LINEAGE_EMITTERS_URL"] == URL
    child = config.load({**handed, **environ})
    assert ([each["url"] for each in child.transports], child.collector) == (["http://own"], None)
    assert (child.namespace, find_parent(handed)) == (None, PARENT)


def test_a_pod_that_lacks_the_key_does_not_take_the_long_wait():
    handed = Parcel(PARENT, settings(url=URL, api_key="secret")).variables([])
    pod = {**handed, "KUBERNETES_SERVICE_HOST": "set"}
    assert config.load(pod).flush_patience.seconds == 2
    assert config.load({**pod, "LINEAGE_EMITTERS_API_KEY": "own"}).flush_patience.seconds == 15


def test_a_parent_from_a_configmap_beats_the_one_that_is_only_a_fallback():
    handed = Parcel(PARENT, settings()).variables([], has_unseen=True)
    theirs = Parcel(Parent(run=PARENT.root, root=PARENT.root), settings()).variables([])
    assert (find_parent(handed), find_parent({**handed, **theirs}).run) == (PARENT, PARENT.root)


@pytest.mark.parametrize(
    "theirs",
    [
        {"spark.openlineage.parentRunId": "x"},
        {"spark.openlineage.context": "x"},
        {"spark.yarn.appMasterEnv.OPENLINEAGE_CONTEXT": "x"},
        ["--conf", "spark.openlineage.parentJobName=x"],
    ],
)
def test_spark_gets_no_part_of_our_parent_where_the_user_names_one(theirs):
    assert Parcel(PARENT, settings(url=URL)).properties(theirs) == {"spark.lineageEmitters.fallbackUrl": URL}


@pytest.mark.parametrize("odd", [7, "text", [7], object])
@pytest.mark.parametrize("name", [name for name, way in table.WAYS.items() if way.is_remote])
def test_arguments_that_we_do_not_recognise_are_left_untouched_with_a_gap(name, odd):
    names = "conf environment job batch template steps job_flow_overrides job_driver script_args json"
    given = dict.fromkeys([*names.split(), "task_config"], odd)
    arguments, gaps = executed(operator(name, **given))
    assert (arguments, [gap.kind for gap in gaps]) == (given, [GapKind.UNSUPPORTED])


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ({"json": CLUSTER}, ["json"]),  # As providers before 7 hold it.
        ({"json": '{"new_cluster": {"spark_conf": null}}'}, ["json"]),
        ({"json": CLUSTER, "new_cluster": {"num_workers": 1}}, []),
        (
            {"json": {"tasks": [{"for_each_task": {"task": CLUSTER}}]}},
            ["json", "tasks", 0, "for_each_task", "task"],
        ),
    ],
)
def test_a_databricks_cluster_is_found_wherever_the_operator_holds_it(given, path):
    before = copy.deepcopy(given)
    holder, gaps = executed(operator("DatabricksSubmitRunOperator", **given))
    for key in path:
        holder = holder[key]
    assert (find_parent({}, holder["new_cluster"]["spark_conf"]), gaps, given) == (PARENT, [], before)


def test_a_step_is_not_pushed_past_its_limit_and_gaps_have_one_too():
    steps = [step("x" * 10_000)] * 30
    arguments, gaps = executed(operator("EmrAddStepsOperator", steps=steps))
    assert (arguments["steps"], len(gaps)) == (steps, 11)
    assert "10,240 characters" in gaps[0].message
    assert "20 more" in gaps[-1].message


def test_a_word_that_needs_quotes_is_kept_off_a_command_line():
    spaced = RunRef(id=PARENT.run.id, namespace="my team", job="d.t")
    task = operator("GlueJobOperator", script_args={"--conf": "a=1"})
    arguments, (gap,) = executed(task, Parent(run=spaced, root=spaced))
    assert (arguments["script_args"], "needs quotes" in gap.message) == ({"--conf": "a=1"}, True)


def test_a_subclass_that_sends_its_steps_itself_keeps_their_words_in_place():
    base = type(operator("EmrAddStepsOperator"))
    task = type("Own", (base,), {"execute": lambda task: vars(task)})()
    task.steps = [step("job.py")]
    arguments, (gap,) = executed(task)
    assert (arguments["steps"], "was not reached" in gap.message) == ([step("job.py")], True)


def test_the_file_declares_a_tasks_children_with_or_without_quotes(tmp_path):
    (tmp_path / "lineage.toml").write_text('[expects]\n"d.a" = "dbt/shop"\nd.group.b = ["spark", "script"]')
    assert settings().expects == {"d.a": ("dbt/shop",), "d.group.b": ("spark", "script")}


@pytest.mark.parametrize("entry", ['d = "dbt"', "d.t = 1", 'd.t = "dbt/"', 'd.t = "Spark job"', "d.t = [[]]"])
def test_a_declaration_that_is_not_valid_is_a_mistake_in_the_settings(tmp_path, entry):
    (tmp_path / "lineage.toml").write_text(f"[expects]\n{entry}")
    (error,) = settings().errors
    assert "expects" in error


def test_a_command_with_its_own_env_gets_our_addresses_without_their_keys():
    given = settings(url="https://ann:hunter2@lineage.test", endpoint="events?key=hunter2")
    env = table.WAYS["BashOperator"].arguments(operator("BashOperator", env={}), Parcel(PARENT, given))["env"]
    assert (env["LINEAGE_EMITTERS_URL"], env["LINEAGE_EMITTERS_ENDPOINT"]) == (URL, "events")
