"""fakesnow's server, over HTTP and HTTPS at once. It runs in the `emulators` environment.

Arguments: the two ports, a file with the certificate and its key, and the address of an S3 or "".
"""

import asyncio
import json
import re
import sys

import uvicorn
from fakesnow.cursor import FakeSnowflakeCursor
from fakesnow.server import app, login_request, monitoring_query, query_request, shared_fs
from fsspec.implementations.arrow import ArrowFSWrapper
from pyarrow.fs import S3FileSystem
from starlette.responses import JSONResponse
from starlette.routing import Route


class S3(ArrowFSWrapper):
    """In place of DuckDB's httpfs extension, which DuckDB would download."""

    protocol = "s3"

    @classmethod
    def _strip_protocol(cls, path):
        return path.removeprefix("s3://")

    def glob(self, path, **options):
        """Without empty files, such as Spark's _SUCCESS: fakesnow has no PATTERN to leave them out."""
        found = super().glob(path, detail=True)
        return [name for name, about in found.items() if about["type"] == "file" and about["size"]]


async def log_in(request):
    """Version 5 of the connector insists on some fields that fakesnow leaves out."""
    answer = json.loads((await login_request(request)).body)
    answer["data"] |= {"masterToken": "none", "sessionId": 1}
    answer["data"] |= {"validityInSeconds": 3600, "masterValidityInSeconds": 3600}
    return JSONResponse(answer)


def connect(*place, autocommit, original=shared_fs.connect, **options):
    """Version 5 sends its switches as text."""
    return original(*place, autocommit=str(autocommit).lower() == "true", **options)


async def query(request):
    """What fakesnow cannot do gets a 500, which the connector would retry for ever."""
    answer = await query_request(request)
    body = json.loads(answer.body)
    body["data"] = body["data"] or {}
    if stage := body["data"].get("stageInfo"):  # For version 5 again.
        stage.setdefault("region", "us-east-1")
        body["data"]["overwrite"] = True
    return JSONResponse(body, 200 if answer.status_code == 500 else answer.status_code)


def execute(cursor, command, *arguments, original=FakeSnowflakeCursor.execute, **options):
    """fakesnow takes no quotes around a stage in a query, where `write_pandas` puts them.

    Without them the stage's name is folded, so it is folded everywhere. Nor does it take a column of
    `information_schema` by its full name.
    """

    def folded(text):
        return re.sub(r"__WRITE_PANDAS_\w+", lambda name: name[0].upper(), text)

    if isinstance(values := options.get("binding_params"), tuple):
        options["binding_params"] = tuple(folded(each) if isinstance(each, str) else each for each in values)
    command = re.sub(r"""FROM '@"?(\w+)"?'\)""", r"FROM @\1)", folded(command))
    command = re.sub(r"(?i)\w+\.information_schema\.columns\.", "", command)
    return original(cursor, command, *arguments, **options)


async def serve(port, tls_port, certificate):
    configs = (
        uvicorn.Config(app, port=int(port), log_level="warning"),
        uvicorn.Config(app, port=int(tls_port), log_level="warning", ssl_certfile=certificate),
    )
    await asyncio.gather(*(uvicorn.Server(each).serve() for each in configs))


if __name__ == "__main__":
    *addresses, s3 = sys.argv[1:]
    database = shared_fs.duck_conn
    database.execute("SET GLOBAL autoinstall_known_extensions = false")
    if s3:
        store = S3FileSystem(endpoint_override=s3, access_key="test", secret_key="test", region="us-east-1")
        database.register_filesystem(S3(store))
    FakeSnowflakeCursor.execute, shared_fs.connect = execute, connect
    app.router.routes[:0] = [
        Route("/session/v1/login-request", log_in, methods=["POST"]),
        Route("/queries/v1/query-request", query, methods=["POST"]),
        Route("/monitoring/queries//{sfqid}", monitoring_query),  # As version 5 spells it.
    ]
    asyncio.run(serve(*addresses))
