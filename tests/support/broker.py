"""A real single-node Kafka broker on loopback."""

import socket
import subprocess

from support import ROOT
from support.backend import free_port, wait_until


class Broker:
    def __init__(self, folder):
        self.port, controller = free_port(), free_port()
        self.servers = f"127.0.0.1:{self.port}"
        self._properties = folder / "kafka.properties"
        self._properties.write_text(
            f"process.roles=broker,controller\nnode.id=1\ncontroller.quorum.voters=1@127.0.0.1:{controller}\n"
            f"listeners=PLAINTEXT://{self.servers},CONTROLLER://127.0.0.1:{controller}\n"
            f"controller.listener.names=CONTROLLER\nlog.dirs={folder}/kafka\n"
            "num.partitions=3\noffsets.topic.replication.factor=1\n"
        )
        self._java = ["java", "-Xmx512m", "-cp", f"{ROOT}/.venvs/kafka/jars/*"]
        command = [
            "kafka.tools.StorageTool",
            "format",
            "-t",
            "bGluZWFnZS1lbWl0dGVycw",
            "-c",
            self._properties,
        ]
        subprocess.run([*self._java, *command], check=True, capture_output=True)

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen([*self._java, "kafka.Kafka", self._properties], **quiet)
        wait_until(self._listens, seconds=120)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _listens(self):
        assert self._process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
