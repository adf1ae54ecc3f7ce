"""A real single-node Kafka broker, killed and restarted under a running sender."""

import json

from lineage_emitters.transport.destinations.kafka import message_key
from support.backend import wait_until
from support.kafka import consume
from support.machine import WRITER, assert_all_in_order


def test_no_event_is_lost_when_the_broker_is_killed_and_restarted(machine, broker):
    backlog = machine.write("a", 1000).stdout  # Stored for an HTTP backend that is down, to have a backlog.
    stranded = machine.outbox()["destination"]
    kafka = {"type": "kafka", "topic": "lineage", "config": {"bootstrap.servers": broker.servers}}
    to_kafka = {"OPENLINEAGE__TRANSPORT": json.dumps(kafka)}
    assert machine.cli("outbox", "redirect", stranded, **to_kafka).returncode == 0

    def waiting():
        return len(list(machine.home.glob("outbox/v1/*/pending/*/*.json")))

    service = machine.start("-m", "lineage_emitters", "flush", "--follow", **to_kafka)
    wait_until(lambda: waiting() < 2900, seconds=120)
    broker.kill()
    assert waiting() > 0
    broker.start()
    wait_until(lambda: waiting() == 0, seconds=240)
    service.terminate()

    assert service.wait(20) == 0
    messages = consume(broker.servers, "lineage")
    assert_all_in_order([event for _, event in messages], backlog)
    assert {key for key, _ in messages} == {"run:n/a"}


def test_the_key_is_the_one_that_the_official_transport_gives(machine, broker):
    kafka = {"type": "kafka", "topic": "official", "config": {"bootstrap.servers": broker.servers}}
    assert machine.python(WRITER, "a", 1, OPENLINEAGE__TRANSPORT=json.dumps(kafka)).returncode == 0
    messages = consume(broker.servers, "official")
    assert [key for key, _ in messages] == [message_key(event) for _, event in messages] == ["run:n/a"] * 5
