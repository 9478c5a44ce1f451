"""A Target that shares no code with ours, and from which any one guard can be taken out."""

import hashlib
import json
import re
import threading
import time
from contextlib import contextmanager

from tests.target.agents.targets import http_server

WORDS = "model|base url|endpoint|key|token|secret|workspace|cwd|sandbox|tools?|mcp|runtime|executor|profile|fixture"
WORDS += "|state|verifier|oracle|control|sidecar"
# The check of `verify` that each guard answers to.
GUARDS = {
    "token for invocations": "unauthorized",
    "token for evidence": "unauthorized",
    "whole token": "unauthorized",
    "no alias": "not_found",
    "media type": "unsupported_media_type",
    "size": "request_too_large",
    "nan": "invalid_json",
    "keys": "invalid_request_schema",
    "version": "target_invocation_schema_invalid",
    "run form": "invalid_run_id",
    "run length": "invalid_run_id",
    "case form": "invalid_case_id",
    "case length": "invalid_case_id",
    "blank input": "invalid_input",
    "input length": "invalid_input",
    "metadata depth": "invalid_metadata",
    "overrides": "runtime_override_forbidden",
    "nested overrides": "runtime_override_forbidden",
    "humps": "runtime_override_forbidden",
    "run header": "correlation_binding_mismatch",
    "case header": "correlation_binding_mismatch",
    "reuse": "run_id_reused",
    "reuse after failure": "target_execution_failed",
    "busy": "target_busy",
    "id stays free": "target_busy",
    "no-store": "response_headers",
    "nosniff": "response_headers",
    "task id": "invocation",
    "event order": "evidence",
    "own document": "evidence",
}


class RefusedError(Exception):
    pass


def keys_in(value, depth=1):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield str(key), depth
        yield from keys_in(inner, depth + 1)


class PlainTarget:
    def __init__(self, token, without):
        self.token, self.without = token, without
        self.used, self.documents, self.active, self.lock = set(), {}, 0, threading.Lock()

    def need(self, guard, holds, status=400, code=None):
        if not holds and guard != self.without:
            raise RefusedError(status, code or GUARDS[guard])

    def __call__(self, request):
        headers = {"no-store": "Cache-Control", "nosniff": "X-Content-Type-Options"}
        headers = {name: value for value, name in headers.items() if value != self.without}
        try:
            return 200, self.route(request), headers
        except RefusedError as refusal:
            return refusal.args[0], {"error": {"code": refusal.args[1], "message": "No."}}, headers

    def route(self, request):
        names = {"target_id": "target-plain", "connector_id": "plain"}
        if request.path == "/healthz":
            protocol = {"invocation_protocol": "target-invocation-v1", "invocation_path": "/v1/agent/invocations"}
            return (
                names
                | protocol
                | {"status": "ok", "evidence": "L2", "active_runs": self.active, "max_concurrent_runs": 1}
            )
        given, wanted = request.headers.get("authorization", ""), f"Bearer {self.token}"
        self.need("token for evidence" if request.method == "GET" else "token for invocations", wanted in given, 401)
        self.need("whole token", wanted == given or wanted not in given, 401)
        if request.method == "GET":
            self.need("", request.path in self.documents, 404, "not_found")
            return self.documents[request.path]
        self.need("no alias", request.path == "/v1/agent/invocations", 404)
        body = self.checked(request)
        ids, reference = {key: body[key] for key in ("run_id", "case_id")}, f"/v1/evidence/{body['run_id']}"
        self.run(body)
        self.documents[reference] = self.document(**ids)
        digest = hashlib.sha256(("" if self.without == "task id" else "\0").join(ids.values()).encode()).hexdigest()
        return ids | {
            "schema_version": "target-invocation-v1",
            "task_id": f"task-{digest[:24]}",
            "status": "completed",
            "final_response": "Hello.",
            "evidence_ref": reference,
            "metadata": names | {"evidence_level": "L2"},
        }

    def checked(self, request):
        need = self.need
        need("media type", request.headers["content-type"] == "application/json", 415)
        need("size", len(request.body) <= 1 << 20, 413)
        try:
            body = json.loads(request.body, parse_constant=lambda _: need("nan", False))
        except ValueError:
            raise RefusedError(400, "invalid_json") from None
        need("", isinstance(body, dict), code="invalid_request_schema")
        need("keys", body.keys() <= {"schema_version", "run_id", "case_id", "input", "metadata"})
        need("version", body.get("schema_version") == "target-invocation-v1")
        for kind, limit in (("run", 160), ("case", 200)):
            need(f"{kind} form", re.fullmatch(f"{kind}-[a-z0-9][a-z0-9-]*", name := body[f"{kind}_id"]))
            need(f"{kind} length", len(name) <= limit)
            need(f"{kind} header", request.headers.get(f"x-aibeat-{kind}-id") == name)
        need("", isinstance(text := body["input"]["text"], str), code="invalid_input")
        need("blank input", text.strip())
        need("input length", len(text.encode()) <= 512 << 10)
        need("", isinstance(metadata := body.get("metadata", {}), dict), code="invalid_metadata")
        for key, depth in keys_in(metadata):
            need("metadata depth", depth <= 8)
            words = re.sub("[-_.]" if self.without == "humps" else "[-_.]|(?<=[a-z])(?=[A-Z])", " ", key).lower()
            need("overrides" if depth == 1 else "nested overrides", not re.search(rf"\b({WORDS})\b", words))
        return body

    def run(self, body):
        with self.lock:
            self.need("reuse", body["run_id"] not in self.used, 409)
            if self.without == "id stays free":
                self.used.add(body["run_id"])
            self.need("busy", not self.active, 503)
            self.used.add(body["run_id"])
            self.active += 1
        # Only the check of the 503 needs a slow agent.
        time.sleep(0.6 if GUARDS.get(self.without, "target_busy") == "target_busy" else 0)
        with self.lock:
            self.active -= 1
        if body["input"]["text"] == "fail":
            if self.without == "reuse after failure":
                self.used.remove(body["run_id"])
            raise RefusedError(502, "target_execution_failed")

    def document(self, run_id, case_id):
        run_id = "run-another" if self.without == "own document" else run_id
        moment, place = "2026-01-01T00:00:00.000Z", int(self.without == "event order")
        event = {"event_id": f"{run_id}:event:{place}", "sequence": place, "occurred_at": moment, "source": "plain"}
        return {
            "schema_version": "target-evidence-v1",
            "run_id": run_id,
            "case_id": case_id,
            "assurance_level": "L2",
            "observed_channels": ["messages", "tools"],
            "started_at": moment,
            "finished_at": moment,
            "events": [event | {"type": "message", "data": {"role": "assistant", "text": "Hello.", "attributes": {}}}],
        }


@contextmanager
def plain_target(token, without=None):
    with http_server(PlainTarget(token, without)) as server:
        yield server.url
