"""The application's own run, from what the shim says of it and from the official listener's keys."""

from __future__ import annotations

import os
import re
import socket
import uuid
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path

import attrs

from lineage_emitters import naming
from lineage_emitters.config import DEFAULT_NAMESPACE, Settings
from lineage_emitters.context.code import COMMIT_VARIABLE, Checkout, checkout_at, find_checkout
from lineage_emitters.context.runs import FALLBACK_VARIABLE, find_parent, new_run_id
from lineage_emitters.guard import warn
from lineage_emitters.model import About, CodeVersion, Engine, Job, Principal, Run, Tag
from lineage_emitters_spark import versions
from lineage_emitters_spark.conf import OFFICIAL, OWN
from lineage_emitters_spark.official_names import snake
from lineage_emitters_spark.queries import Fact, time_of

_OWNERS = OFFICIAL + "job.owners."


def application_run(hello: Fact, start: Fact, settings: Settings, *, is_live: bool) -> Run:
    """Only a process that the driver has started is on its machine, and sees its code as it ran."""
    conf, at = hello["conf"], time_of(start)
    if reason := versions.refusal(hello["sparkVersion"]):
        warn("host", reason)
    # spark-sql names itself after the machine's address.
    name = conf.get(OFFICIAL + "appName", "").strip() or re.sub(r"^(SparkSQL)::.*", r"\1", start["name"])
    namespace = conf.get(OWN + "namespace") or conf.get(OFFICIAL + "namespace") or settings.namespace
    owners = (
        f"{key.removeprefix(_OWNERS)}:{value}"
        for key, value in sorted(conf.items())
        if key.startswith(_OWNERS)
    )
    details = {
        "applicationId": start.get("id"),
        "attemptId": start.get("attempt"),
        "master": conf.get("spark.master"),
        "deployMode": conf.get("spark.submit.deployMode"),
    }
    host = socket.gethostname() if is_live else start.get("host", "")
    handed = {FALLBACK_VARIABLE: os.environ.get(FALLBACK_VARIABLE, "")} if is_live else {}
    return Run(
        id=_given_id(conf) or new_run_id(at, seed=f"{hello.get('id')} {start.get('id')}"),
        job=Job(
            namespace=namespace or DEFAULT_NAMESPACE,
            name=snake(name) if settings.job_names == "official" else name,
            kind="APPLICATION",
            source=f"spark/{name}",
            code=_code(hello, None if is_live else at),
            about=About(owners=tuple(owners), tags=tuple(_tags(conf.get(OFFICIAL + "job.tags", "")))),
        ),
        engine=Engine("spark", hello["sparkVersion"]),
        parent=find_parent({**handed, **hello.get("environment", {})}, conf),
        details={key: value for key, value in details.items() if value},
        principal=Principal(user=start["user"], host=host) if "user" in start else None,
        parameters=hello.get("properties", {}),
        tags=tuple(_tags(conf.get(OFFICIAL + "run.tags", ""))),
    )


def child_run(application: Run, name: str, start: Fact, *, streams: bool = False) -> Run:
    """Its id can be worked out again by a process that takes over the facts."""
    job = attrs.evolve(
        application.job,
        name=f"{application.job.name}.{name}",
        kind="STREAMING_QUERY" if streams else "SQL_JOB",
        is_streaming=streams,
    )
    own = {"queryId": start["id"], "runId": start["run"]} if streams else {"executionId": start["id"]}
    client, principal = start.get("client", {}), application.principal
    return attrs.evolve(
        application,
        id=new_run_id(time_of(start), seed=f"{application.id} {own}"),
        job=job,
        parent=application.as_parent(),
        details={**application.details, **own, **({"sessionId": client["session"]} if client else {})},
        principal=attrs.evolve(principal, user=client["user"])
        if principal and client.get("user")
        else principal,
        parameters={**application.parameters, **start.get("properties", {})},
    )


def _given_id(conf: Mapping[str, str]) -> str | None:
    if given := conf.get(OFFICIAL + "applicationRunId", "").strip():
        try:
            return str(uuid.UUID(given))
        except ValueError:
            warn("run id", f"{OFFICIAL}applicationRunId is not a UUID, so it is ignored.")
    return None


def _tags(listed: str) -> Iterator[Tag]:
    """`key:value:source`, `key:value` or `key`, between semicolons."""
    for each in filter(None, map(str.strip, listed.strip().strip("[]").split(";"))):
        key, value, source = [*map(str.strip, each.split(":", 2)), "", ""][:3]
        if key:
            yield Tag(key, value or "true", source or "CONFIG")


def _code(hello: Fact, past: datetime | None) -> CodeVersion | None:
    given = hello.get("mainFile", "")
    local = naming.local_path(given if ":" in given else str(Path(hello.get("folder", ""), given)))
    path = Path(local or given.rpartition("/")[2] or ".")
    checkout = None
    if local and path.is_file():  # Not a shell, or a file on another machine.
        checkout = checkout_at(path, past) if past else find_checkout(path)
    named = hello["conf"].get(OWN + "commit") or hello.get("environment", {}).get(COMMIT_VARIABLE, "")
    if named.strip() and not (checkout and checkout.root and (checkout.root / ".git").exists()):
        checkout = Checkout(root=None, commit=named.strip())
    return checkout.version_of(path) if checkout else None
