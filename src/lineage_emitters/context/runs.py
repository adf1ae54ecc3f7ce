"""Run ids, and the official integrations' conventions for handing a parent run to a child process."""

from __future__ import annotations

import hashlib
import json
import os
import secrets
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime

from lineage_emitters.guard import warn
from lineage_emitters.model import Parent, RunRef

CONTEXT_VARIABLE = "OPENLINEAGE_CONTEXT"
# For where a parent cannot tell whether the other is taken.
FALLBACK_VARIABLE = "LINEAGE_EMITTERS_FALLBACK_CONTEXT"
_SPARK = "spark.openlineage."

_contexts: list[str | None] = []  # The variable as we found it, and then for each of our open runs.


def new_run_id(at: datetime | None = None, *, seed: str | None = None) -> str:
    """A UUIDv7, as RFC 9562 lays it out. openlineage-python takes a fifth of a second to import.

    The same time and `seed` give the same id.
    """
    milliseconds = int((at.timestamp() if at else time.time()) * 1000) % 2**48
    noise = hashlib.sha256(seed.encode()).digest() if seed else secrets.token_bytes(10)
    random = int.from_bytes(noise, "big") & (0xFFF << 64 | 2**62 - 1)
    return str(uuid.UUID(int=milliseconds << 80 | 7 << 76 | 2 << 62 | random))


def repeatable_run_id(at: datetime, *parts: object) -> str:
    """A UUIDv7 that any process can work out again from the same facts."""
    from openlineage.client.uuid import generate_static_uuid

    return str(generate_static_uuid(at, ".".join(map(str, parts)).encode()))


def to_environment(parent: Parent) -> dict[str, str]:
    context = {
        role: {"run": {"runId": ref.id}, "job": {"namespace": ref.namespace, "name": ref.job}}
        for role, ref in (("parent", parent.run), ("root", parent.root))
    }
    return {CONTEXT_VARIABLE: json.dumps(context, separators=(",", ":"))}


@contextmanager
def in_environment(parent: Parent) -> Iterator[None]:
    """Make it the parent of the processes that are launched meanwhile."""
    if not _contexts:
        _contexts.append(os.environ.get(CONTEXT_VARIABLE))
    _contexts.append(own := to_environment(parent)[CONTEXT_VARIABLE])
    os.environ[CONTEXT_VARIABLE] = own
    try:
        yield
    finally:
        del _contexts[_contexts.index(own, 1)]  # Runs in generators can end in any order.
        os.environ.pop(CONTEXT_VARIABLE, None)
        if (left := _contexts[-1]) is not None:
            os.environ[CONTEXT_VARIABLE] = left
        if len(_contexts) == 1:
            _contexts.clear()


def to_spark_conf(parent: Parent) -> dict[str, str]:
    return {_SPARK + key: value for key, value in to_keys(parent).items()}


def to_keys(parent: Parent) -> dict[str, str]:
    """As Spark's configuration and a DAG run's conf spell it."""
    return {
        role + key: value
        for role, ref in (("parent", parent.run), ("rootParent", parent.root))
        for key, value in (("RunId", ref.id), ("JobNamespace", ref.namespace), ("JobName", ref.job))
    }


def from_keys(values: Mapping[str, str]) -> Parent | None:
    return find_parent(
        {}, {_SPARK + str(key): value for key, value in values.items() if isinstance(value, str)}
    )


def find_parent(
    environ: Mapping[str, str] = os.environ, spark_conf: Mapping[str, str] | None = None
) -> Parent | None:
    """The run that launched this process. One that cannot be read gives a warning and no parent."""
    conf = spark_conf or {}
    readers = [
        (conf, _SPARK + "parentRunId", _from_spark_keys),
        (conf, _SPARK + "context", _from_json),
        (environ, CONTEXT_VARIABLE, _from_json),
        (environ, "OPENLINEAGE_PARENT_ID", _from_slashed),
        (environ, FALLBACK_VARIABLE, _from_json),
    ]
    for values, key, read in readers:
        if values.get(key, "").strip():
            try:
                return read(values, key)
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                warn("parent", f"{key} does not give a parent's namespace, job and run id, so it is ignored.")
    return None


def _from_json(values: Mapping[str, str], key: str) -> Parent:
    context = json.loads(values[key])
    run, root = (
        _ref(part["job"]["namespace"], part["job"]["name"], part["run"]["runId"])
        for part in (context["parent"], context.get("root") or context["parent"])
    )
    return Parent(run=run, root=root)


def _from_spark_keys(conf: Mapping[str, str], _key: str) -> Parent:
    run, root = (
        _ref(*(conf[_SPARK + role + key] for key in ("JobNamespace", "JobName", "RunId")))
        for role in ("parent", "rootParent" if conf.get(_SPARK + "rootParentRunId") else "parent")
    )
    return Parent(run=run, root=root)


def _from_slashed(environ: Mapping[str, str], key: str) -> Parent:
    root = environ.get("OPENLINEAGE_ROOT_PARENT_ID") or environ[key]
    return Parent(run=_ref(*environ[key].rsplit("/", 2)), root=_ref(*root.rsplit("/", 2)))


def _ref(namespace: str, job: str, run_id: str) -> RunRef:
    if not (namespace.strip() and job.strip()):
        raise ValueError("blank name")
    return RunRef(id=str(uuid.UUID(run_id.strip())), namespace=namespace, job=job)
