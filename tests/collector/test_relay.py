"""`serve --forward`, as a real process between real senders and receivers."""

import gzip
import json
import shutil
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager

import pytest
import requests
from confluent_kafka import Producer

from lineage_emitters.collector import loops
from lineage_emitters.transport.destinations.http import HttpDestination
from support.backend import Backend, wait_until
from support.collector import COMMAND, Collector, event, kinds
from support.kafka import consume
from support.machine import assert_all_in_order, lines_of
from support.relay import POD, run_pods

BATCH = "api/v1/lineage/batch"


@pytest.fixture
def relay(collector):
    return collector


def forwarding(relay):
    (only,) = relay.status()["collector"]["forwarding"]
    return only


def refusal(relay, *arguments, **settings):
    done = subprocess.run(
        [*COMMAND, "serve", "--port", str(relay.port), *arguments],
        cwd=relay.folder,
        env=relay.environment(**settings),
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert (done.returncode, done.stdout) == (2, "")
    return done.stderr


@contextmanager
def proxy_to(port):
    def copy(source, sink):
        while data := source.recv(65536):
            sink.sendall(data)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as onward:
                sending = threading.Thread(target=copy, args=(self.request, onward), daemon=True)
                sending.start()
                copy(onward, self.request)
                sending.join()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def test_deleted_homes_an_outage_and_a_killed_relay_lose_nothing(machine, relay, backend):
    emitted, logs = run_pods(machine, relay, backend, outage_seconds=3)

    wait_until(lambda: set(lines_of(backend.events)) >= set(emitted.splitlines()))
    assert_all_in_order(backend.events, emitted)
    assert "will be lost" not in logs


def test_it_forwards_the_bytes_that_it_received_and_is_still_a_collector(relay, backend):
    relay.start("", "--forward", backend.url)
    odd = '{"exact": 0.10000000000000000000001, "huge": 1e400, "none": null, "text": "é ], \\"\\ud800"}'
    texts = [
        json.dumps(event("dbt-run-shop", state, "run-1", odd="ODD"), indent=1).replace('"ODD"', odd).encode()
        for state in ("START", "RUNNING", "OTHER", "COMPLETE")
    ]
    batch = b" [ " + texts[2] + b' ,\n{"no": ["event"]},' + texts[3] + b"\n]"

    assert relay.post(b"\xef\xbb\xbf" + texts[0]).status_code == 200
    assert relay.post(gzip.compress(texts[1]), Content_Encoding="gzip").status_code == 200
    assert relay.post({"no": "event"}).status_code == 400
    assert relay.post([], BATCH).status_code == 200
    assert relay.post(gzip.compress(batch), BATCH, Content_Encoding="gzip").json()["summary"]["failed"] == 1

    wait_until(lambda: forwarding(relay)["delivered"] == 4)
    assert backend.bodies == texts
    assert (relay.status()["collector"]["stored"], relay.source("dbt/shop")["state"]) == (4, "unverifiable")
    assert relay.post({"format": 1, "id": "a", "kind": "flush"}, "api/v1/heartbeat").status_code == 200
    assert {each["kind"] for each in relay.status()["emitters"]} == {"relay", "flush"}
    assert {path for path, _ in backend.requests} == {"/api/v1/lineage"}


def test_an_event_that_it_has_stored_before_is_still_forwarded(relay, backend):
    relay.start("").send(sent := event("a"))
    relay.kill()

    relay.start("", "--forward", backend.url).send(sent)

    assert wait_until(lambda: backend.events) == [sent]


def test_a_full_relay_refuses_and_drops_nothing_and_takes_events_again(relay, dead_backend):
    relay.start("", "--forward", dead_backend.url, outbox_max_size="64 KB")
    events = [event(f"job{number}") for number in range(20)]

    answers = [relay.post(each) for each in events]

    assert [each.status_code for each in answers] == [200] * 16 + [503] * 4
    assert (answers[-1].headers["Retry-After"], relay.post(events, BATCH).status_code) == ("2", 503)
    relay.kill()
    relay.start("", "--forward", dead_backend.url, outbox_max_size="64 KB")
    assert relay.post(events[-1]).status_code == 503
    assert "the relay is full" in relay.status()["problems"][0]
    assert requests.get(f"{relay.url}/health", timeout=30).json()["relay"] == {"full": True}
    metrics = requests.get(f"{relay.url}/metrics", timeout=30).text
    label = f'{{destination="{dead_backend.url}/api/v1/lineage"}}'
    assert f"forward_waiting_events{label} 16.0" in metrics
    assert f"forward_full{label} 1.0" in metrics

    dead_backend.start()
    for each in events[16:]:
        wait_until(lambda each=each: relay.post(each).status_code == 200, pause=0.1)
    wait_until(lambda: len(dead_backend.events) == 20)
    assert sorted(lines_of(dead_backend.events)) == sorted(lines_of(events))
    assert (forwarding(relay)["losses"], relay.status()["problems"]) == ({}, [])


def test_an_event_larger_than_the_whole_outbox_does_not_close_it_for_ever(relay, backend):
    relay.start("", "--forward", backend.url, outbox_max_size="16 KB").send(event("big", text="x" * 100_000))
    wait_until(lambda: relay.post(event("small")).status_code == 200, pause=0.1)
    assert wait_until(lambda: lines_of(backend.events)[1:]) == ["small COMPLETE"]


def test_what_its_outbox_cannot_take_is_not_acknowledged(relay, backend):
    relay.start("", "--forward", backend.url)
    (folder,) = (relay.folder / "home/outbox/v1").iterdir()
    shutil.rmtree(folder / "pending", ignore_errors=True)
    (folder / "pending").touch()

    answer = relay.post(sent := event("a"))

    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "2")
    assert requests.get(f"{relay.url}/health", timeout=30).status_code == 503
    (folder / "pending").unlink()
    relay.send(sent)
    assert wait_until(lambda: backend.events) == [sent]


def test_a_source_whose_events_wait_in_the_relay_is_lagging(relay, dead_backend):
    declared = '[[sources]]\nname = "dbt/shop"\nevery = "1d"'
    relay.start(declared, "--forward", dead_backend.url, grace="1s", beat_every="1s")
    relay.send(event("dbt-run-shop"))

    wait_until(lambda: "lagging" in kinds(relay.source("dbt/shop")), pause=0.2)
    assert "Connection refused" in relay.status()["problems"][0]


def test_events_for_a_former_destination_and_refused_ones_are_problems(relay, backend):
    backend.answer = lambda event: 503
    relay.start("", "--forward", f"{backend.url}/old").send(event("a"))
    relay.kill()
    backend.answer = lambda event: 400

    relay.start("", "--forward", backend.url).send(event("b"))

    wait_until(lambda: forwarding(relay)["dead_letters"])
    problems = " ".join(relay.status()["problems"])
    assert ("outbox redirect" in problems, "has refused 1 events" in problems) == (True, True)


def test_each_destination_has_its_own_outbox_and_need_not_be_http(relay, dead_backend):
    file = relay.folder / "events.jsonl"
    (relay.folder / "openlineage.yml").write_text(
        f"transport: {{type: file, log_file_path: {file}, append: true}}"
    )
    relay.start("", "--forward", dead_backend.url, "--forward").send(sent := event("a"))

    assert json.loads(wait_until(lambda: file.exists() and file.read_text()))["job"] == sent["job"]
    dead_backend.start()
    assert wait_until(lambda: dead_backend.events) == [sent]


def test_it_forwards_to_the_kafka_that_its_settings_name(relay):
    cluster = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = cluster.list_topics("lineage", timeout=20).brokers.values()
    config = {"bootstrap.servers": f"{broker.host}:{broker.port}"}
    transport = {"type": "kafka", "topic": "lineage", "config": config}
    (relay.folder / "openlineage.yml").write_text(json.dumps({"transport": transport}))

    relay.start("", "--forward").send(sent := event("a"))

    wait_until(lambda: forwarding(relay)["delivered"], pause=0.1)
    assert consume(config["bootstrap.servers"], "lineage") == [("run:prod/a", sent)]


@pytest.mark.parametrize(
    ("url", "key"), [(None, "Bearer k3y-k3y"), ("same", "Bearer k3y-k3y"), ("own", None)]
)
def test_a_key_goes_only_to_its_own_backend_and_the_token_to_none(relay, backend, url, key):
    named = {"url": {"same": backend.url + "/", "own": relay.url}[url]} if url else {}
    with Backend() as other:
        settings = {"api_key": "k3y-k3y", "token": "t0ken-t0ken", "collector": other.url, **named}
        relay.start("", "--forward", backend.url, **settings)

        assert relay.post(event("a"), Authorization="Bearer t0ken-t0ken").status_code == 200

        wait_until(lambda: backend.events)
        assert (other.requests, other.gets) == ([], [])
    assert [headers["Authorization"] for _, headers in backend.requests] == [key]
    assert ("API_KEY is not sent on" in relay.errors()) is (key is None)
    relay.kill()
    kept = b"".join(path.read_bytes() for path in relay.folder.rglob("*") if path.is_file())
    assert (b"k3y-k3y" in kept, b"t0ken-t0ken" in kept) == (False, False)


@pytest.mark.parametrize("name", ["127.0.0.1", "LOCALHOST"])
def test_a_relay_that_points_at_itself_refuses_to_start(relay, name):
    said = refusal(relay, "--forward", f"http://ann:hunter22@{name}:{relay.port}/any/path")
    assert ("is this relay itself" in said, "hunter22" in said) == (True, False)


def test_on_an_open_address_any_address_of_the_machine_is_itself():
    with socket.socket() as listener:
        listener.bind(("", 0))  # It never listens.
        port = listener.getsockname()[1]
        urls = (f"http://127.0.0.2:{port}", f"http://127.0.0.2:{port - 1}")

        found = [loops.is_address_of(HttpDestination({"type": "http", "url": url}), listener) for url in urls]

    assert found == [True, False]


def test_also_by_its_settings_or_through_a_proxy(relay):
    assert "is this relay itself" in refusal(relay, "--forward", url=relay.url)
    with proxy_to(relay.port) as url:
        assert "is this relay itself" in refusal(relay, "--forward", url, token="t0ken-t0ken")


def test_a_bad_or_missing_url_is_refused(relay):
    assert "--forward must be an http or https URL" in refusal(relay, "--forward", "backend:5000")
    assert "--forward needs a URL" in refusal(relay, "--forward")


def test_a_circle_of_relays_holds_an_event_until_it_is_opened(relay, backend, tmp_path):
    with Collector(tmp_path / "second") as second:
        second.start("", "--forward", relay.url)
        relay.start("", "--forward", second.url).send(sent := event("a"))

        wait_until(lambda: forwarding(second)["last_error"] == "HTTP 508", pause=0.1)
        own = relay.status()["collector"]
        assert (own["stored"], own["duplicates"], forwarding(second)["waiting"]) == (1, 0, 1)
        assert "comes back to it" in relay.status()["problems"][0]

        relay.kill()
        relay.start("", "--forward", backend.url)
        assert wait_until(lambda: backend.events) == [sent]


def test_a_relay_names_only_so_many_others_and_forgets_them():
    trail = loops.Trail()
    for number in range(100):
        trail.hear(f"{number:016x}, not a name", now=0)

    assert trail.header(now=1).split(",") == [trail.name, *(f"{each:016x}" for each in range(69, 100))]
    assert trail.header(now=loops.REMEMBERED_SECONDS) == trail.name


def test_a_relay_in_a_pod_warns_of_its_own_disk_and_logs_what_it_loses(relay, dead_backend, monkeypatch):
    monkeypatch.setenv(*next(iter(POD.items())))
    relay.start("", "--forward", dead_backend.url, flush_patience="1s").send(event("a"))

    relay.process.terminate()

    assert relay.process.wait(60) == 0
    assert "this relay is in a pod" in relay.errors()
    assert "will be lost when this pod ends: COMPLETE of a" in relay.errors()
