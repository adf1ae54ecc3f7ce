"""An event of the model as an OpenLineage RunEvent, with its free text cut to size."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

import attrs

from lineage_emitters import __version__, naming
from lineage_emitters.config import Settings
from lineage_emitters.events.aliases import aliases_of
from lineage_emitters.events.datasets import input_dataset, output_dataset
from lineage_emitters.events.facets import PRODUCER, SHADOW, SPEC, own, standard
from lineage_emitters.events.renaming import renamed
from lineage_emitters.events.wire import Json, clipped, plain_value, time_text
from lineage_emitters.model import Change, Event, Failure, Gap, GapKind, Job, Lineage, Parent, Tag
from lineage_emitters.redaction import MASK, is_secret_key, redact_error

MAX_SQL = 64_000  # Characters, as are the next four. It also holds for source code and descriptions.
MAX_PARAMETER = 1_000
MAX_ERROR = 8_000
MAX_GAP_MESSAGE = 1_000
MAX_SUBJECT = 200  # Of a commit, and of its author's name.
MAX_GAPS = 200
MAX_LISTED = 200  # Parameters, query ids and routines.


def run_event(event: Event, settings: Settings) -> Json:
    """It may hold secrets and None until it has passed `to_plain`."""
    if aliases := aliases_of(settings):
        event = attrs.evolve(event, lineage=renamed(event.lineage, aliases.of))
    job = event.run.job
    run_facets = {
        **event.lineage.run_facets,
        **event.run.facets,
        **_run_facets(event),
        **_context(event, settings),
    }
    job_facets = {**event.lineage.job_facets, **_about(job, settings), **_job_facets(event)}
    if listed := _tags(event.run.tags, settings.client.run_tags):
        run_facets["tags"] = standard("TagsRunFacet", "1-0-0", tags=listed)
    return {
        "eventTime": time_text(event.time),
        "producer": PRODUCER,
        "schemaURL": f"{SPEC}/RunEvent",
        "run": {"runId": event.run.id, "facets": run_facets},
        "job": {"namespace": naming.escape(job.namespace), "name": job.name, "facets": job_facets},
        "eventType": event.state.value,
        "inputs": [input_dataset(read) for read in event.lineage.reads],
        "outputs": [output_dataset(write) for write in event.lineage.writes],
    }


def _run_facets(event: Event) -> dict[str, Any]:
    run = event.run
    facets: dict[str, Any] = {
        "processing_engine": standard(
            "ProcessingEngineRunFacet",
            "1-1-1",
            version=run.engine.version,
            name=run.engine.name,
            openlineageAdapterVersion=__version__,
        )
    }
    if run.parent:
        facets["parent"] = _parent(run.parent)
    if run.nominal:
        start, end = run.nominal
        facets["nominalTime"] = standard(
            "NominalTimeRunFacet",
            "1-0-1",
            nominalStartTime=time_text(start),
            nominalEndTime=end and time_text(end),
        )
    if made := event.receipt:
        facets["lineageEmitters_receipt"] = own("ReceiptRunFacet", runs=made.runs, events=made.events)
    if event.lineage.launched:
        facets["lineageEmitters_launched"] = _launched(event.lineage)
    if queries := event.lineage.queries[-MAX_LISTED:]:  # The spec's facet has room for one.
        last = queries[-1]
        facets["externalQuery"] = standard(
            "ExternalQueryRunFacet", "1-0-2", externalQueryId=last.id, source=last.source
        )
        listed = [{"id": each.id, "source": each.source} for each in queries]
        facets["lineageEmitters_queries"] = own("QueriesRunFacet", queries=listed)
    return facets | outcome_facets(event.failure, event.reconciled) | _gap_facets(event.lineage)


def outcome_facets(failure: Failure | None, reconciled: str | None) -> dict[str, Any]:
    facets: dict[str, Any] = {}
    if reconciled:
        reason = clipped(redact_error(reconciled), MAX_GAP_MESSAGE)
        facets["lineageEmitters_reconciled"] = own("ReconciledRunFacet", reason=reason)
    if failure:
        facets["errorMessage"] = standard(
            "ErrorMessageRunFacet",
            "1-0-1",
            message=clipped(failure.message, MAX_ERROR),
            programmingLanguage=failure.language,
            stackTrace=clipped(failure.stack, MAX_ERROR) if failure.stack else None,
        )
        if failure.sqlstate:
            facets["lineageEmitters_error"] = own("ErrorRunFacet", sqlState=failure.sqlstate)
    return facets


def _context(event: Event, settings: Settings) -> dict[str, Any]:
    """Who ran it, and with what."""
    run, facets = event.run, dict[str, Any]()
    if settings.shadow:
        facets[SHADOW] = own("ShadowRunFacet")
    if run.details:
        facets["lineageEmitters_host"] = own("HostRunFacet", details=dict(run.details))
    if who := run.principal:
        facets["lineageEmitters_principal"] = own("PrincipalRunFacet", user=who.user, host=who.host)
    if run.parameters:
        facets["executionParameters"] = standard(
            "ExecutionParametersRunFacet",
            "1-0-0",
            parameters=_parameters(run.parameters),
        )
    names = () if event.reconciled else settings.variables  # Another process has another environment.
    if listed := [
        {"name": name, "value": clipped(os.environ[name], MAX_PARAMETER)}
        for name in names
        if name in os.environ
    ]:
        facets["environmentVariables"] = standard(
            "EnvironmentVariablesRunFacet", "1-0-0", environmentVariables=listed
        )
    return facets


def _parameters(given: Mapping[str, object]) -> list[dict[str, str]]:
    listed = []
    for key, value in list(given.items())[:MAX_LISTED]:
        plain = MASK if is_secret_key(str(key)) else plain_value(value, MAX_PARAMETER)
        text = plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
        listed.append({"key": clipped(str(key), MAX_PARAMETER), "value": clipped(text, MAX_PARAMETER)})
    if len(given) > MAX_LISTED:
        listed.append({"key": "[cut]", "value": f"{len(given) - MAX_LISTED:,} more"})
    return listed


def _parent(parent: Parent) -> Json:
    run, root = (
        {"run": {"runId": each.id}, "job": {"namespace": naming.escape(each.namespace), "name": each.job}}
        for each in (parent.run, parent.root)
    )
    return standard("ParentRunFacet", "1-2-0", **run, root=root)


def _gap_facets(lineage: Lineage) -> dict[str, Any]:
    gaps = [*lineage.all_gaps, *_missing_schemas(lineage)]
    if not gaps:
        return {}
    count = len(gaps)
    if count > MAX_GAPS:
        gaps[MAX_GAPS:] = [Gap(GapKind.LIMIT, f"{count - MAX_GAPS} more gaps are not listed")]
    listed: list[dict[str, object]] = []
    errors = []
    for gap in gaps:
        message, dataset = clipped(gap.message, MAX_GAP_MESSAGE), gap.dataset
        listed.append(
            {
                "kind": gap.kind.value,
                "message": message,
                "dataset": dataset and {"namespace": dataset.namespace, "name": dataset.name},
                "columns": list(gap.columns) or None,
            }
        )
        errors.append({"errorMessage": message, "task": dataset and dataset.name})
    return {
        "extractionError": standard(
            "ExtractionErrorRunFacet",
            "1-1-2",
            totalTasks=max(count, len(lineage.sql)),
            failedTasks=count,
            errors=errors,
        ),
        "lineageEmitters_gaps": own("GapsRunFacet", gaps=listed),
    }


def _missing_schemas(lineage: Lineage) -> list[Gap]:
    datasets = [read.dataset for read in lineage.reads if read.schema is None]
    datasets += [
        each.dataset for each in lineage.writes if each.schema is None and each.change != Change.DROP
    ]
    return [
        Gap(GapKind.UNKNOWN_SCHEMA, f"the columns of {dataset.name} could not be read", dataset)
        for dataset in dict.fromkeys(datasets)
    ]


def _about(job: Job, settings: Settings) -> dict[str, Any]:
    about, facets = job.about, dict[str, Any]()
    if about.description:
        text = clipped(about.description, MAX_SQL)
        facets["documentation"] = standard("DocumentationJobFacet", "1-1-0", description=text)
    if about.owners:
        owners = [{"name": name} for name in about.owners]
        facets["ownership"] = standard("OwnershipJobFacet", "1-0-1", owners=owners)
    if listed := _tags(about.tags, settings.client.job_tags):
        facets["tags"] = standard("TagsJobFacet", "1-0-0", tags=listed)
    if job.text:
        language, code = job.text[0], clipped(job.text[1], MAX_SQL)
        facets["sourceCode"] = standard("SourceCodeJobFacet", "1-0-1", language=language, sourceCode=code)
    return facets


def _tags(own: tuple[Tag, ...], configured: Mapping[str, str]) -> list[dict[str, str]]:
    tags = [*own, *(Tag(key, value, "USER") for key, value in configured.items())]
    return [{"key": tag.key, "value": tag.value, "source": tag.source} for tag in tags]


def _job_facets(event: Event) -> dict[str, Any]:
    job, lineage = event.run.job, event.lineage
    facets: dict[str, Any] = {
        "jobType": standard(
            "JobTypeJobFacet",
            "2-0-4",
            processingType="STREAMING" if job.is_streaming else "BATCH",
            integration=event.run.engine.name.upper(),
            jobType=job.kind,
        ),
        "lineageEmitters_source": own("SourceJobFacet", name=job.source),
    }
    if code := job.code:
        facets["sourceCodeLocation"] = standard(
            "SourceCodeLocationJobFacet",
            "1-1-0",
            type="git",
            url=code.url,
            repoUrl=code.repository,
            path=code.path,
            version=code.commit,
            branch=code.branch,
        )
        if code.modified is not None or code.author or code.subject:
            facets["lineageEmitters_code"] = own(
                "CodeJobFacet",
                modified=code.modified,
                author=code.author and clipped(code.author, MAX_SUBJECT),
                subject=code.subject and clipped(code.subject, MAX_SUBJECT),
            )
    if lineage.routines:
        routines = [
            {
                "namespace": each.name.namespace,
                "name": each.name.name,
                "kind": each.kind,
                "sha256": each.digest,
            }
            for each in lineage.routines[:MAX_LISTED]
        ]
        facets["lineageEmitters_routines"] = own("RoutinesJobFacet", routines=routines)
    if lineage.sql:
        facets["sql"] = standard("SQLJobFacet", "1-1-0", query=clipped(";\n".join(lineage.sql), MAX_SQL))
    return facets


def _launched(lineage: Lineage) -> dict[str, object]:
    """A collector that knows only `integrations` still expects each source's kind."""
    kinds = dict.fromkeys(each.partition("/")[0] for each in lineage.launched)
    more = {
        "sources": [each for each in lineage.launched if "/" in each],
        "earlierTries": list(lineage.earlier_tries),
    }
    return own(
        "LaunchedRunFacet", integrations=list(kinds), **{key: each for key, each in more.items() if each}
    )
