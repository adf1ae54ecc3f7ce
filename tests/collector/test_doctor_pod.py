"""What `doctor` says of a pod's disk."""

import json

from support.relay import POD


def disk_checks(machine, **env):
    done = machine.cli("doctor", "--json", PATH="", SPARK_HOME=None, **env)
    assert done.returncode == 0, done.stdout
    return [each for each in json.loads(done.stdout)["checks"] if each["subject"] == "disk"]


def test_it_warns_of_a_pod_and_names_both_cures(machine, backend):
    (check,) = disk_checks(machine, LINEAGE_EMITTERS_FLUSH_PATIENCE=None, **POD)

    assert check["result"] == "note"
    for part in ("keeps trying for 15s", "serve --forward", "LINEAGE_EMITTERS_LASTING_DISK"):
        assert part in check["message"]
    assert disk_checks(machine) == []


def test_either_cure_ends_the_warning(machine, backend, collector):
    collector.start("", "--forward", backend.url)

    assert disk_checks(machine, LINEAGE_EMITTERS_LASTING_DISK="true", **POD) == []
    assert [each["result"] for each in disk_checks(machine, LINEAGE_EMITTERS_URL=collector.url, **POD)] == [
        "ok"
    ]
