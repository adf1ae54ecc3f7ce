"""`import` and `export`, with a real collector and with none."""

import gzip
import io
import json
import os
import pty
import subprocess
import sys
import threading
from contextlib import suppress

import pytest
import requests

from lineage_emitters.cli.main import main
from lineage_emitters.questions import archive
from lineage_emitters.store import archive as pages
from lineage_emitters.transport.collector_client import CollectorClient, Refused
from support.backend import wait_until
from support.collector import COMMAND, Collector, ago, event, kinds

TIME = {"eventTime": "2025-03-01T02:00:00Z", "producer": "urn:test"}
JOB = {**TIME, "job": {"namespace": "n", "name": "static"}}
DATASET = {**TIME, "dataset": {"namespace": "n", "name": "é"}}
EXACT = (
    '{"eventTime": "2025-03-02T00:00:00Z",  "job": {"namespace": "n", "name": "\\u00e9  é"}, "n": 1.10e400}'
)


def lines(*events):
    return "".join(f"{each if isinstance(each, str) else json.dumps(each)}\n" for each in events).encode()


@pytest.fixture
def cli(tmp_path, monkeypatch, capsysbinary):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("LINEAGE_EMITTERS_HOME", str(tmp_path / "home"))

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        code = main(arguments)
        return code, *(each.decode() for each in capsysbinary.readouterr())

    return run


@pytest.fixture
def served(collector, monkeypatch):
    monkeypatch.setenv("LINEAGE_EMITTERS_URL", collector.start().url)
    return collector


@pytest.fixture(params=["collector", "local"])
def store(request):
    return request.getfixturevalue("served").url if request.param == "collector" else "journal"


def test_events_of_every_kind_go_in_once_and_come_out_as_they_came(cli, store, tmp_path, monkeypatch):
    runs = [event(f"job{number}") for number in range(pages.PAGE_EVENTS + 1)]
    clean = lines(*runs, JOB, DATASET, EXACT)
    (tmp_path / "packed.txt").write_bytes(gzip.compress(clean + lines(JOB, "hunter22")))

    code, out, err = cli("import", "packed.txt", "--json")

    result = json.loads(out)
    assert (code, result["into"], result["new"], result["duplicates"], result["bad"]) == (
        1,
        store,
        1004,
        1,
        1,
    )
    reason = "an event must be a JSON object"
    assert result["bad_lines"] == [{"file": "packed.txt", "line": 1006, "item": None, "reason": reason}]
    assert ("no collector is set, so this machine's own store is used" in err) == (store == "journal")
    assert cli("export")[:2] == (0, clean.decode())
    assert json.loads(cli("export", "all.jsonl.gz", "--json")[1])["events"] == 1004
    assert (tmp_path / "all.jsonl.gz").stat().st_mode & 0o777 == 0o600
    assert gzip.decompress((tmp_path / "all.jsonl.gz").read_bytes()) == clean
    monkeypatch.setenv("LINEAGE_EMITTERS_HOME", str(tmp_path / "empty"))
    assert cli("import", "--journal", "all.jsonl.gz")[1].endswith(": 1,004 new, 0 duplicates, 0 bad.\n")
    assert cli("export", "--journal")[1] == clean.decode()


def test_export_goes_by_event_time_and_puts_a_pretty_event_on_one_line(cli, store):
    pretty = EXACT.replace(",  ", ",\r\n\t").replace(', "n"', ',\n  "n"')
    recent = event("recent", time=ago(hours=1))
    assert cli("import", "-", stdin=lines(recent, pretty, JOB))[0] == 0

    assert cli("export", "--since", "2h ago")[1] == lines(recent).decode()
    assert cli("export", "--until", "2025-03-02T00:00:00Z")[1] == lines(JOB).decode()
    between = cli("export", "--since", "2025-03-02T01:00:00+01:00", "--until", "2h ago")[1]
    assert between == EXACT.replace(",  ", ",").replace(', "n"', ',"n"') + "\n"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["import", "good.jsonl", "gone.jsonl"], "cannot read gone.jsonl: No such file"),
        (["import", "empty"], "empty holds no .json"),
        (["import", "-"], "there is no valid event in standard input"),
        (["export", "--since", "soon"], "--since: "),
        (["export", "--since", "1h ago", "--until", "2h ago"], "--since must be before --until"),
        (["export", "--json"], "--json needs a FILE"),
        (["export", "gone/a.jsonl"], "cannot export to gone/a.jsonl: No such file"),
        (["export", "empty"], "cannot export to empty: Is a directory"),
    ],
    ids=range(8),
)
def test_what_cannot_be_done_is_exit_2_and_changes_nothing(cli, tmp_path, arguments, said):
    (tmp_path / "good.jsonl").write_bytes(lines(JOB))
    (tmp_path / "empty").mkdir()
    code, out, err = cli(*arguments)
    assert (code, out, said in err) == (2, "", True), err
    assert cli("export")[1] == ""


def test_the_first_bad_lines_are_listed_and_so_is_the_one_that_ended_the_file(cli):
    code, out, err = cli("import", "-", stdin=gzip.compress(lines(*["hunter22"] * 150, JOB))[:-4])
    assert (code, out.endswith(": 1 new, 0 duplicates, 151 bad.\n"), "hunter22" in err) == (1, True, False)
    assert err.splitlines()[99:102] == [
        "lineage-emitters: standard input, line 100: an event must be a JSON object",
        "lineage-emitters: standard input, line 152: its gzip is cut short",
        "lineage-emitters: and 50 more bad lines",
    ]


def test_a_folder_and_a_file_named_like_a_host_are_taken(cli, tmp_path):
    (folder := tmp_path / "events").mkdir()
    (folder / "a.json").write_bytes(lines(JOB))
    (folder / "b.jsonl.gz").write_bytes(gzip.compress(lines(DATASET)))
    (folder / "notes.txt").write_text("no event")
    (tmp_path / "dbt").write_bytes(lines(EXACT))
    code, out, _ = cli("import", "./dbt", "--json", "events")
    assert (code, json.loads(out)["new"]) == (0, 3)


def test_another_backend_gets_nothing_and_one_that_is_down_is_exit_2(cli, dead_backend, monkeypatch):
    monkeypatch.setenv("LINEAGE_EMITTERS_URL", dead_backend.url)
    code, _, err = cli("import", "-", stdin=lines(JOB))
    assert (code, "cannot reach" in err) == (2, True)
    dead_backend.start()
    code, _, err = cli("import", "-", stdin=lines(JOB))
    assert (code, "is not a lineage-emitters collector" in err, "own store is used" in err) == (0, True, True)
    assert (dead_backend.events, cli("export")[1]) == ([], lines(JOB).decode())


def test_a_busy_collector_is_waited_for_and_one_that_stays_so_leaves_no_file(
    cli, served, monkeypatch, tmp_path
):
    ask, refusals = CollectorClient.ask, [2]

    def busy(client, method, route, *body, **more):
        if refusals[0] and route != "health" and "after=0" not in route:
            refusals[0] -= 1
            raise Refused(client.name, 503, {"error": "its disk does not keep up"})
        return ask(client, method, route, *body, **more)

    monkeypatch.setattr(CollectorClient, "ask", busy)
    monkeypatch.setattr(archive, "FIRST_PAUSE_SECONDS", 0.001)
    large = [event("large", note="x" * pages.PAGE_BYTES), JOB]
    assert (cli("import", "-", stdin=lines(*large))[0], refusals) == (0, [0])

    refusals[0] = 1
    monkeypatch.setattr(archive, "PATIENCE_SECONDS", 0)
    (folder := tmp_path / "out").mkdir()
    (folder / "a.jsonl").write_text("before")
    code, _, err = cli("export", "out/a.jsonl")
    assert (code, "does not keep up" in err) == (2, True)
    assert [each.read_text() for each in folder.iterdir()] == ["before"]


def test_export_writes_into_a_pipe_and_does_not_replace_it(cli, tmp_path):
    cli("import", "-", stdin=lines(JOB))
    os.mkfifo(pipe := tmp_path / "pipe")
    got = []
    (reader := threading.Thread(target=lambda: got.append(pipe.read_bytes()), daemon=True)).start()
    assert cli("export", "pipe")[0] == 0
    reader.join(30)
    assert (got, pipe.is_fifo()) == ([lines(JOB)], True)


def test_a_relay_keeps_imported_events_to_itself_and_they_make_no_source_lag(
    cli, collector, backend, monkeypatch
):
    declared = '[[sources]]\nname = "dbt/shop"\nevery = "1d"\ngrace = "5m"\n'
    collector.start(declared, "--forward", backend.url, token="s3cret-token")
    monkeypatch.setenv("LINEAGE_EMITTERS_URL", collector.url)
    old = lines(*(event("shop", time=ago(hours=hours)) for hours in range(20, 0, -1)))
    code, _, err = cli("import", "-", stdin=old)
    assert (code, "HTTP 401" in err, cli("export")[0]) == (2, True, 2)
    monkeypatch.setenv("LINEAGE_EMITTERS_TOKEN", "s3cret-token")

    assert cli("import", "-", stdin=old)[0] == 0

    (source,) = json.loads(cli("status", "--json")[1])["sources"]
    assert (source["state"], kinds(source)) == ("healthy", set())
    collector.post(live := event("live"), Authorization="Bearer s3cret-token")
    assert wait_until(lambda: backend.events) == [live]


def test_the_routes_refuse_what_is_wrong_and_say_why(served):
    answer = served.post(b"\x1e".join([lines(JOB), b"{", lines(JOB)]), "api/v1/import").json()
    assert (answer["new"], answer["duplicates"], [each["index"] for each in answer["failed"]]) == (1, 1, [1])
    assert served.post(b"{}\x1e" * 1001, "api/v1/import").status_code == 413
    for query in ("after=-1", "last=" + "9" * 19, "since=soon"):
        reply = requests.get(f"{served.url}/api/v1/export?{query}", timeout=30)
        assert (reply.status_code, reply.json()["error"].split()[0]) == (400, query.partition("=")[0])


def test_a_terminal_shows_progress(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(lines(JOB))
    environment = {**Collector(tmp_path).environment(), "TERM": "xterm"}
    for arguments, title in ((["import", "a.jsonl"], b"Importing"), (["export"], b"Exporting")):
        ours, theirs = pty.openpty()
        process = subprocess.Popen(
            [*COMMAND, *arguments], cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=theirs
        )
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # As Linux tells that the other end is closed.
            while more := os.read(ours, 4096):
                shown += more
        os.close(ours)
        out = process.communicate(timeout=60)[0]
        assert (process.returncode, title in shown, b"100%" in shown) == (0, True, True), shown
    assert out == lines(JOB)
