import json
import stat

import jsonschema
import pytest

from otel_bridge.processors.model.evidence import faults_of
from tests.support.server import cli
from tests.support.telemetry import Trace, assistant, user


@pytest.mark.parametrize(
    "path",
    [
        "/v1/runs",
        "/v1/evidence/run-1",
        "/v1/runs/run-1/report",
        "/v1/runs/run-1/events",
        "/metrics",
        "/v1/refusals",
        "/v1/other",
    ],
)
def test_nothing_is_readable_without_the_token(bridge, path):
    bridge.send(Trace("run-1").exports())
    for headers in [{}, {"Authorization": "Bearer wrong"}, {"Authorization": bridge.token}]:
        reply = bridge.http.get(bridge.api_url + path, headers=headers)
        assert (reply.status_code, reply.json()["error"]["code"]) == (401, "unauthorized")
        assert (reply.headers["cache-control"], reply.headers["x-content-type-options"]) == ("no-store", "nosniff")


def test_the_token_and_the_store_are_their_owners_alone(bridge, tmp_path):
    bridge.send(Trace("run-1").exports())
    assert {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "data").iterdir()} == {0o600}


def test_runs_are_paged_newest_first_and_filtered(bridge):
    for number in range(7):
        trace = Trace(f"run-{number}")
        trace.tool(1, "odd" if number % 2 else "even_%", "c1", {}, "ok")
        bridge.send(trace.exports())

    def pages(**query):
        page = bridge.get("/v1/runs", **query).json()
        rest = pages(**query | {"cursor": page["next_cursor"]}) if page["next_cursor"] else []
        return ["".join(run["run_id"][-1] for run in page["runs"]), *rest]

    assert pages(limit=2, tool="odd") == ["53", "1"]
    assert pages(limit=3) == ["654", "321", "0"]
    assert pages(tool="even_%", status="captured", since="2026-01-01T00:00:00Z") == ["6420"]
    assert pages(until="2026-01-01T01:00:00+01:00") == pages(tool="%") == [""]
    assert "limit" in bridge.get("/v1/runs", limit=0).json()["error"]["message"]


def test_the_generated_schema_and_the_models_accept_a_document_and_refuse_a_broken_one(bridge):
    trace = Trace("run-1")
    trace.chat(1, [user("q")], assistant("a"))
    trace.tool(2, "read", "c1", {}, "ok")
    bridge.send(trace.exports())
    document, schema = bridge.evidence("run-1"), json.loads(cli("schema").stdout)
    jsonschema.validate(document, schema)
    document["events"][3]["data"]["call_id"] = "another"
    assert "answers no earlier" in faults_of(json.dumps(document))[0]
    document["events"][0]["data"]["extra"] = 1
    assert not jsonschema.Draft202012Validator(schema).is_valid(document)
