"""The OpenAPI description of the API port. A server describes only the routes that it has."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version

import msgspec
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from otel_bridge.api import answers
from otel_bridge.api.queries import EventsQuery, EvidenceQuery, FingerprintsQuery, RunsQuery, SearchQuery, SuitesQuery
from otel_bridge.api.routes import guarded
from otel_bridge.processors.model.evidence import EvidenceDocument
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.report.capture_report import CaptureReport
from otel_bridge.query.suites import SuiteComparison
from otel_bridge.web.blocking import in_thread
from otel_bridge.web.replies import json_response

_JSON, _SCHEMAS = "application/json", "#/components/schemas/"
_INVOCATIONS = "/v1/agent/invocations"
_BAD_QUERY = {400: "`invalid_query`"}
_NO_STORE = {503: "`store_unavailable`: try again."}
_NO_RUN = {404: "`not_found`"} | _NO_STORE


@dataclass(frozen=True)
class Operation:
    id: str
    summary: str
    # A model of JSON, or a media type.
    answer: type[BaseModel | msgspec.Struct] | str
    errors: Mapping[int, str] = field(default_factory=dict)
    query: type[BaseModel] | None = None
    # With one, the method is POST.
    body: type[BaseModel] | None = None
    # Each header that it needs, and what that holds.
    headers: Mapping[str, str] = field(default_factory=dict)
    needs_token: bool = True


OPERATIONS = {
    "/healthz": Operation("getHealth", "Whether the bridge is up", answers.Health, needs_token=False),
    "/v1/runs": Operation("listRuns", "Runs, newest first", answers.RunList, _BAD_QUERY | _NO_STORE, RunsQuery),
    "/v1/searches": Operation(
        "searchRuns", "As listRuns, and also for a secret", answers.RunList, _BAD_QUERY | _NO_STORE, body=SearchQuery
    ),
    "/v1/comparison": Operation(
        "compareSuites", "Two suites, case by case", SuiteComparison, _BAD_QUERY | _NO_STORE, SuitesQuery
    ),
    "/v1/evidence/{run_id}": Operation(
        "getEvidence", "A run's evidence document", EvidenceDocument, _BAD_QUERY | _NO_RUN, EvidenceQuery
    ),
    "/v1/runs/{run_id}/report": Operation("getReport", "A run's capture report", CaptureReport, _NO_RUN),
    "/v1/runs/{run_id}/events": Operation(
        "getEvents", "A run's events, redacted but uncut", answers.UncutEvents, _BAD_QUERY | _NO_RUN, EventsQuery
    ),
    "/v1/fingerprints": Operation(
        "getFingerprints",
        "The fingerprints that a value bears where it was masked",
        answers.FingerprintList,
        _BAD_QUERY,
        body=FingerprintsQuery,
    ),
    "/v1/refusals": Operation("listRefusals", "The latest refused exports, newest first", answers.RefusalList),
    "/metrics": Operation("getMetrics", "The bridge's own metrics, for Prometheus", "text/plain"),
    "/openapi.json": Operation("getDescription", "This description", _JSON),
    _INVOCATIONS: Operation(
        "invoke",
        "Run the agent once",
        answers.InvocationResponse,
        {
            400: "`invalid_json`, `invalid_request_schema`, `target_invocation_schema_invalid`, `invalid_run_id`, "
            "`invalid_case_id`, `invalid_input`, `invalid_metadata`, `runtime_override_forbidden`, "
            "`correlation_binding_mismatch`",
            409: "`run_id_reused`: an id is accepted once, even if its run failed.",
            413: "`request_too_large`",
            415: "`unsupported_media_type`",
            502: "`target_execution_failed`: the run keeps its evidence.",
            503: "`target_busy`: the id is still free.",
        },
        body=answers.InvocationRequest,
        headers={"X-AIBeat-Run-ID": "The body's `run_id`.", "X-AIBeat-Case-ID": "The body's `case_id`."},
    ),
}
_TARGET_HEALTH = Operation("getHealth", "What the Target is, and how busy", answers.TargetHealth, needs_token=False)


def openapi_route(token: str) -> Route:
    async def description(request: Request) -> Response:
        return json_response(await in_thread(describe, {route.path for route in request.app.routes}))

    return guarded("/openapi.json", description, token)


def describe(paths: Collection[str]) -> dict[str, Json]:
    operations = OPERATIONS | ({"/healthz": _TARGET_HEALTH} if _INVOCATIONS in paths else {})
    operations = {path: operation for path, operation in operations.items() if path in paths}
    bodies = [answers.Error, *(body for each in operations.values() for body in (each.answer, each.body))]
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "otel-bridge",
            "version": version("otel-bridge"),
            "description": "Redacted evidence of an AI agent's runs, and reports of what could not be seen.",
        },
        "security": [{"token": []}],
        "paths": {path: {"post" if each.body else "get": _operation(path, each)} for path, each in operations.items()},
        "components": {
            "schemas": _schemas([body for body in bodies if isinstance(body, type)]),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _schemas(types: list[type]) -> dict[str, Json]:
    models = [each for each in types if issubclass(each, BaseModel)]
    structs = [each for each in types if issubclass(each, msgspec.Struct)]
    _, of_models = models_json_schema([(model, "validation") for model in models], ref_template=_SCHEMAS + "{model}")
    _, of_structs = msgspec.json.schema_components(structs, ref_template=_SCHEMAS + "{name}")
    return {**of_models["$defs"], **of_structs}


def _operation(path: str, operation: Operation) -> dict[str, Json]:
    errors = {**operation.errors, 500: "`internal_error`"} | ({401: "`unauthorized`"} if operation.needs_token else {})
    responses = {"200": {"description": operation.summary, "content": _content(operation.answer)}} | {
        str(status): {"description": codes, "content": _content(answers.Error)}
        for status, codes in sorted(errors.items())
    }
    described: dict[str, Json] = {
        "operationId": operation.id,
        "summary": operation.summary,
        "parameters": _parameters(path, operation),
        "responses": responses,
    }
    if operation.body:
        described["requestBody"] = {"required": True, "content": _content(operation.body)}
    return described if operation.needs_token else described | {"security": []}


def _content(body: type | str) -> dict[str, Json]:
    if isinstance(body, str):
        return {body: {"schema": {"type": "object" if body == _JSON else "string"}}}
    return {_JSON: {"schema": {"$ref": _SCHEMAS + body.__name__}}}


def _parameters(path: str, operation: Operation) -> list[dict[str, Json]]:
    required = [("run_id", "path", "The run.")] if "{run_id}" in path else []
    required += [(name, "header", meaning) for name, meaning in operation.headers.items()]
    parameters: list[dict[str, Json]] = [
        {"name": name, "in": place, "description": meaning, "required": True, "schema": {"type": "string"}}
        for name, place, meaning in required
    ]
    query = operation.query.model_json_schema() if operation.query else {}
    for name, schema in query.get("properties", {}).items():
        # A parameter is absent, never null.
        value = schema["anyOf"][0] if "anyOf" in schema else schema
        described = {"name": name, "in": "query", "description": schema["description"], "schema": value}
        parameters.append(described | {"required": name in query.get("required", ())})
    return parameters
