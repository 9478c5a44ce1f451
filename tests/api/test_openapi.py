import sys
from itertools import product

import jsonschema
import msgspec
import pytest

from otel_bridge.api import answers
from otel_bridge.api.openapi import OPERATIONS
from otel_bridge.processors.report.capture_report import CaptureReport
from tests.inspector import runs
from tests.support import corpus
from tests.support.server import running_bridge

ECHO = {
    "target.id": "target-echo",
    "target.command.args": [sys.executable, "-c", "print(input())"],
    "target.wait": {"deadline": "100ms", "quiet": "10ms"},
}
INVOCATIONS = "/v1/agent/invocations"


@pytest.fixture
def target(tmp_path):
    with running_bridge(tmp_path / "target", ECHO) as client:
        yield client


def description_of(client):
    return client.get("/openapi.json").raise_for_status().json()


def check(description, content, value):
    schema = content["application/json"]["schema"]
    jsonschema.validate(value, schema | {"components": description["components"]}, jsonschema.Draft202012Validator)
    # The schemas allow new keys, but each key that is really sent must be described.
    name = schema.get("$ref", "").rpartition("/")[2]
    if name == CaptureReport.__name__:
        assert msgspec.to_builtins(msgspec.convert(value, CaptureReport)) == value
    elif model := getattr(answers, name, None):
        assert model.model_validate(value).model_dump(exclude_unset=True) == value


def check_answer(description, path, answer, status):
    assert answer.status_code == status, path
    described = description["paths"][path][answer.request.method.lower()]["responses"][str(status)]
    assert answer.headers["content-type"].partition(";")[0] in described["content"]
    if "application/json" in described["content"]:
        check(description, described["content"], answer.json())
    if status >= 400:
        assert f"`{answer.json()['error']['code']}`" in described["description"]


def reading_paths(description):
    return [(path, item) for path, item in description["paths"].items() if "get" in item]


def required_by(item):
    """Each of them chooses a suite."""
    parameters = (each for each in item["get"]["parameters"] if each["in"] == "query" and each["required"])
    return {each["name"]: f"suite={each['name']}" for each in parameters}


def test_it_describes_exactly_the_routes_that_a_server_has(bridge, target):
    for client in (bridge, target):
        routes = [route for route in client.bridge.api_app().routes if not f"{route.path}/".startswith(("/ui/", "//"))]
        described = {
            (path, method.upper()) for path, item in description_of(client)["paths"].items() for method in item
        }
        assert described == {(route.path, method) for route in routes for method in route.methods - {"HEAD"}}
    assert description_of(target)["paths"].keys() == OPERATIONS.keys()


def test_real_answers_and_errors_match_it(bridge):
    run_ids = {"run-outage": "pydantic-ai/outage", "run-blind": "otel-openai-latest/rent-nocontent"}
    for run_id, name in run_ids.items():
        bridge.send(corpus.load(name).exports, run_id)
    bridge.bridge.store.seal("run-blind")
    bridge.export("traces", b"\xff\xff\xff")
    description = description_of(bridge)
    for path, (status, value) in product(["/v1/fingerprints", "/v1/searches"], [(200, "the"), (400, "")]):
        headers = {"Authorization": f"Bearer {bridge.token}"}
        answer = bridge.http.post(bridge.api_url + path, json={"value": value}, headers=headers)
        check_answer(description, path, answer, status)
    check_answer(description, "/v1/runs", bridge.get("/v1/runs", totals="true"), 200)
    for path, item in reading_paths(description):
        for run_id in run_ids:
            check_answer(description, path, bridge.get(path.format(run_id=run_id), **required_by(item)), 200)
        address = path.format(run_id="run-absent")
        check_answer(
            description, path, bridge.http.get(bridge.api_url + address), 401 if "security" not in item["get"] else 200
        )
        if address != path:
            check_answer(description, path, bridge.get(address), 404)
        if any(parameter["in"] == "query" for parameter in item["get"]["parameters"]):
            check_answer(description, path, bridge.get(address, undescribed="1"), 400)


def test_each_described_parameter_is_taken(bridge):
    bridge.send(runs.clean())
    for path, item in reading_paths(description_of(bridge)):
        for parameter in (each for each in item["get"]["parameters"] if each["in"] == "query"):
            schema = parameter["schema"].get("items", parameter["schema"])
            value = {"boolean": "true", "string": "2026-01-01T00:00:00Z"}.get(schema["type"], schema.get("minimum"))
            given = required_by(item) | {parameter["name"]: schema.get("enum", [value])[0]}
            answer = bridge.get(path.format(run_id="run-clean"), **given)
            assert answer.status_code == 200, parameter["name"]


def test_a_targets_answers_match_it(target):
    description = description_of(target)
    operation = description["paths"][INVOCATIONS]["post"]
    body = {"schema_version": "target-invocation-v1", "run_id": "run-1", "case_id": "case-1", "input": {"text": "Hi"}}
    check(description, operation["requestBody"]["content"], body)
    headers = dict(zip((parameter["name"] for parameter in operation["parameters"]), ("run-1", "case-1"), strict=True))
    headers["Authorization"] = f"Bearer {target.token}"
    for status, sent in [(200, {"json": body}), (409, {"json": body}), (400, {"json": {}}), (415, {"content": b""})]:
        answer = target.http.post(target.api_url + INVOCATIONS, headers=headers, **sent)
        check_answer(description, INVOCATIONS, answer, status)
    check_answer(description, "/healthz", target.get("/healthz"), 200)
    check_answer(description, "/v1/runs/{run_id}/report", target.get("/v1/runs/run-1/report"), 200)
