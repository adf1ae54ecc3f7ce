"""fakesnow's server on loopback, in Snowflake's place, and moto's, in that of S3."""

import json
import socket
import subprocess
from contextlib import contextmanager, suppress

import requests
import trustme

from support import ROOT, hosts
from support.backend import free_port, wait_until

EMULATORS = ROOT / ".venvs" / "emulators" / "bin"
ACCOUNT, NAMESPACE, PASSWORD = "acme-prod", "snowflake://acme-prod", "snow-hunter22"
# With these, no client asks a cloud's metadata address or reports on its use. Version 3 of Snowflake's
# connector knows no such variable, and needs the argument that warehouses/script.py gives it.
OFFLINE = {
    "AWS_ACCESS_KEY_ID": "only-for-this-test",
    "AWS_SECRET_ACCESS_KEY": "only-for-this-test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
}
_QUIET = {"CLIENT_TELEMETRY_ENABLED": False, "CLIENT_OUT_OF_BAND_TELEMETRY_ENABLED": False}
_ASK = """
import json, sys, snowflake.connector
with snowflake.connector.connect(**json.loads(sys.argv[1])) as connection:
    print(json.dumps([connection.cursor().execute(sql).fetchall() for sql in sys.argv[2:]], default=str))
"""


def _listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True


@contextmanager
def _serving(command, folder, ports):
    folder.mkdir(parents=True, exist_ok=True)
    env = hosts.environment(folder, **OFFLINE, TMPDIR=str(folder))
    log = folder / f"{ports[0]}.log"
    with log.open("w") as file:
        server = subprocess.Popen(list(map(str, command)), cwd=folder, env=env, stdout=file, stderr=file)
    try:
        wait_until(lambda: server.poll() is not None or all(map(_listens, ports)), seconds=120, pause=0.2)
        assert server.poll() is None, log.read_text()
        yield
    finally:
        server.kill()
        server.wait()


@contextmanager
def moto(folder, *buckets):
    """Gives the address of an AWS with these buckets."""
    port = free_port()
    with _serving([EMULATORS / "python", "-m", "moto.server", "-H", "127.0.0.1", "-p", port], folder, [port]):
        for bucket in buckets:
            requests.put(f"http://127.0.0.1:{port}/{bucket}", timeout=60).raise_for_status()
        yield f"http://127.0.0.1:{port}"


@contextmanager
def fakesnow(folder, s3=""):
    """With the address of `moto`, COPY INTO reads `s3://` from there."""
    snowflake, authority = Snowflake(folder), trustme.CA()
    folder.mkdir(parents=True, exist_ok=True)
    authority.cert_pem.write_to_path(snowflake.authority)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    ports = [snowflake.port, snowflake.tls_port]
    # Without -P, this very module would be found in place of Snowflake's package.
    program = [EMULATORS / "python", "-P", ROOT / "tests" / "support" / "snowflake_server.py"]
    with _serving([*program, *ports, folder / "server.pem", s3], folder, ports):
        yield snowflake


class Snowflake:
    """A database and a schema come into being when a connection first names them."""

    def __init__(self, folder):
        self.folder, self.authority = folder, folder / "authority.pem"
        self.port, self.tls_port = free_port(), free_port()

    def arguments(self, database="shop", schema="raw"):
        """For `snowflake.connector.connect`, in a process that has `environment`."""
        return {
            "account": ACCOUNT,
            "user": "ann",
            "password": PASSWORD,
            "database": database,
            "schema": schema,
            "host": "127.0.0.1",
            "port": self.port,
            "protocol": "http",
            "session_parameters": _QUIET,
        }

    def environment(self, database="shop", schema="raw"):
        """It has Airflow's connection `snowflake_default`. The hook speaks only HTTPS."""
        extra = {
            "account": ACCOUNT,
            "database": database,
            "host": "127.0.0.1",
            "port": self.tls_port,
            "insecure_mode": True,
            "session_parameters": _QUIET,  # The first switches OCSP off.
        }
        connection = {"conn_type": "snowflake", "login": "ann", "password": PASSWORD, "schema": schema}
        return {
            **OFFLINE,
            "AIRFLOW_CONN_SNOWFLAKE_DEFAULT": json.dumps({**connection, "extra": extra}),
            "REQUESTS_CA_BUNDLE": str(self.authority),
            "SNOWFLAKE_HOME": str(self.folder),
        }

    def sql(self, *statements, database="shop", schema="raw"):
        """The rows of each statement."""
        command = [
            EMULATORS / "python",
            "-c",
            _ASK,
            json.dumps(self.arguments(database, schema)),
            *statements,
        ]
        done = hosts.run(command, self.folder, hosts.environment(self.folder, **self.environment()))
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def count(self, table):
        return self.sql(f"SELECT count(*) FROM {table}")[0][0][0]
