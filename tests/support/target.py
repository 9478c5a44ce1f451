"""A client of a Target, as an evaluator would be."""

import json
import secrets

import httpx

from otel_bridge.processors.model.evidence import faults_of
from tests.support.server import SHARED_BY_THREADS

PATH = "/v1/agent/invocations"


def new_token():
    return secrets.token_hex(12)


def invocation(run_id="run-1", text="Hello", **fields):
    """The body and its correlation headers."""
    body = {"schema_version": "target-invocation-v1", "run_id": run_id, "case_id": "case-1", "input": {"text": text}}
    return body | fields, {"X-AIBeat-Run-ID": run_id, "X-AIBeat-Case-ID": "case-1"}


def error_of(response):
    assert set(response.json()["error"]) == {"code", "message"}
    return response.status_code, response.json()["error"]["code"]


class Evaluator:
    def __init__(self, port, token):
        self.url, self.token = f"http://127.0.0.1:{port}", token
        headers = {"Authorization": f"Bearer {token}"}
        self.http = httpx.Client(
            base_url=self.url, headers=headers, trust_env=False, timeout=90, limits=SHARED_BY_THREADS
        )

    def invoke(self, run_id="run-1", text="Hello", **fields):
        body, headers = invocation(run_id, text, **fields)
        return self.http.post(PATH, json=body, headers=headers)

    def health(self):
        return self.http.get("/healthz").raise_for_status().json()

    def evidence(self, run_id="run-1"):
        body = self.http.get(f"/v1/evidence/{run_id}").raise_for_status().content
        assert faults_of(body) == []
        return json.loads(body)

    def report(self, run_id="run-1"):
        return self.http.get(f"/v1/runs/{run_id}/report").raise_for_status().json()
