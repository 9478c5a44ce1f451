import codecs
import hashlib
import json
import shutil
import ssl
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from otel_bridge import create_target_server
from otel_bridge.target.protocol.invocation import RequestError, parse_invocation
from tests.support.evidence import story
from tests.support.server import wait_for
from tests.support.target import PATH, error_of, invocation, new_token
from tests.support.telemetry import fake_github_token

JSON = {"Content-Type": "application/json"}


def nested(depth):
    return {"inner": nested(depth - 1)} if depth else "leaf"


def test_health_needs_no_token_and_its_own_keys_win(start):
    token = fake_github_token()
    target = start(health=lambda: {"status": "odd", "build": 7, "key": token}, max_concurrent_runs=3)
    health = httpx.get(f"{target.url}/healthz", trust_env=False).json()
    assert health.pop("key").startswith("[redacted:")
    assert health == {
        "status": "ok",
        "build": 7,
        "target_id": "target-test",
        "connector_id": "business-http-json-v1",
        "invocation_protocol": "target-invocation-v1",
        "invocation_path": PATH,
        "evidence": "L2",
        "active_runs": 0,
        "max_concurrent_runs": 3,
    }


def test_an_invocation_is_answered_and_leads_to_its_evidence(start):
    def invoke(context):
        context.observe.message("user", context.text)
        seen = {"seen": [context.run_id, context.case_id, context.metadata], "target_id": "mine"}
        return {"final_response": "Hi", "usage": {"input_tokens": 12345678}, "metadata": seen}

    target = start(invoke, evidence={"source": "mine", "observed_channels": ["messages", "tools", "files"]})
    response = target.invoke(metadata={"traceparent": "00-customer-trace"})
    assert response.json() == {
        "schema_version": "target-invocation-v1",
        "run_id": "run-1",
        "case_id": "case-1",
        "task_id": "task-" + hashlib.sha256(b"run-1\0case-1").hexdigest()[:24],
        "status": "completed",
        "final_response": "Hi",
        "evidence_ref": "/v1/evidence/run-1",
        "usage": {"input_tokens": 12345678},
        "metadata": {
            "seen": ["run-1", "case-1", {"traceparent": "00-customer-trace"}],
            "target_id": "target-test",
            "connector_id": "business-http-json-v1",
            "evidence_level": "L2",
        },
    }
    document = target.evidence()
    assert (story(document), document["case_id"]) == (["user: Hello"], "case-1")
    assert (document["events"][0]["source"], document["observed_channels"][-1]) == ("mine", "files")
    for answer in (response, target.http.get("/healthz"), target.http.get("/nowhere")):
        assert (answer.headers["Cache-Control"], answer.headers["X-Content-Type-Options"]) == ("no-store", "nosniff")


def test_at_l1_there_is_no_evidence_and_an_id_still_runs_once(start):
    target = start(lambda context: {"final_response": repr(context.observe)}, evidence=False)
    answer = target.invoke().json()
    assert (answer["final_response"], answer["metadata"]["evidence_level"]) == ("None", "L1")
    assert "evidence_ref" not in answer and "usage" not in answer
    assert error_of(target.http.get("/v1/evidence/run-1")) == (404, "not_found")
    assert error_of(target.invoke()) == (409, "run_id_reused")


def test_each_bad_request_gets_its_code_and_leaves_the_id_free(start):
    target = start()
    body, headers = invocation()
    cases = [
        (b"{", "invalid_json"),
        (b"", "invalid_json"),
        (b"\xff", "invalid_json"),
        (b"[" * 100_000, "invalid_json"),
        (body | {"metadata": {"n": float("nan")}}, "invalid_json"),
        ([], "invalid_request_schema"),
        (body | {"model": "x"}, "invalid_request_schema"),
        (body | {"input": {"text": "Hi", "files": []}}, "invalid_request_schema"),
        (body | {"schema_version": "v2"}, "target_invocation_schema_invalid"),
        (body | {"run_id": "run-1\n"}, "invalid_run_id"),
        (body | {"run_id": "run-" + "x" * 157}, "invalid_run_id"),
        (body | {"case_id": ["case-1"]}, "invalid_case_id"),
        (body | {"input": "Hi"}, "invalid_input"),
        (body | {"input": {"text": " \n"}}, "invalid_input"),
        (body | {"input": {"text": "x" * (512 * 1024 + 1)}}, "invalid_input"),
        (body | {"metadata": None}, "invalid_metadata"),
        (body | {"metadata": nested(9)}, "invalid_metadata"),
        (body | {"metadata": {"a": [{"baseUrl": "x"}]}}, "runtime_override_forbidden"),
        (body | {"run_id": "run-2"}, "correlation_binding_mismatch"),
    ]
    for sent, code in cases:
        content = sent if isinstance(sent, bytes) else json.dumps(sent)
        assert error_of(target.http.post(PATH, content=content, headers=JSON | headers)) == (400, code)
    assert error_of(target.http.post(PATH, json=body)) == (400, "correlation_binding_mismatch")
    assert target.invoke(text="x" * 512 * 1024, metadata=nested(8)).status_code == 200


def _parsed(metadata):
    body, headers = invocation(metadata=metadata)
    return parse_invocation(json.dumps(body).encode(), httpx.Headers(headers))


@pytest.mark.parametrize(
    "key", ["model", "model_id", "apiKey", "APIKey", "baseURL", "x.base-url", "MCPServers", "Tools", "CONTROL_TOKEN"]
)
def test_a_metadata_key_with_a_forbidden_word_is_refused(key):
    with pytest.raises(RequestError) as refusal:
        _parsed({key: 1})
    assert refusal.value.code == "runtime_override_forbidden"


@pytest.mark.parametrize("key", ["keyboard", "max_tokens", "statement", "url", "base", "remodelled", "traceparent"])
def test_a_metadata_key_that_only_looks_like_one_is_taken(key):
    assert _parsed({key: "model"}).metadata == {key: "model"}


def test_a_body_as_people_save_it_is_taken(start):
    body, headers = invocation()
    content = codecs.BOM_UTF8 + json.dumps(body, indent=2).replace("\n", "\r\n").encode() + b"\r\n\r\n"
    headers |= {"Content-Type": "Application/JSON; charset=utf-8"}
    assert start().http.post(PATH, content=content, headers=headers).status_code == 200


def test_the_token_is_checked_before_anything_else(start):
    target = start()
    for authorization in (None, "Bearer wrong", f"Basic {target.token}", f"Bearer {target.token}x"):
        headers = {"Authorization": authorization} if authorization else {}
        for method, path in [("POST", PATH), ("GET", PATH), ("GET", "/v1/evidence/run-1"), ("POST", "/run")]:
            response = httpx.request(method, target.url + path, headers=headers, content="{", trust_env=False)
            assert error_of(response) == (401, "unauthorized")


def test_other_routes_and_unknown_runs_are_not_found(start):
    target = start()
    for method, path in [("POST", "/run"), ("GET", PATH), ("GET", "/v1/evidence/run-9"), ("GET", "/v1/evidence/X")]:
        assert error_of(target.http.request(method, path)) == (404, "not_found")


def test_a_body_that_is_too_large_or_not_json_is_refused(start):
    target = start(max_request_bytes=2048)
    assert error_of(target.invoke(text="x" * 2048)) == (413, "request_too_large")
    chunked = target.http.post(PATH, content=iter([b" " * 2000] * 2), headers=JSON)
    assert error_of(chunked) == (413, "request_too_large")
    assert error_of(target.http.post(PATH, data={"a": "b"})) == (415, "unsupported_media_type")


def test_a_busy_target_answers_health_and_leaves_the_id_free(start):
    release = threading.Event()
    target = start(lambda context: {"final_response": str(context.text == "Quick" or release.wait(60))})
    assert target.invoke("run-0", "Quick").status_code == 200
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(target.invoke)
        wait_for(lambda: target.health()["active_runs"] == 1)
        assert error_of(target.invoke("run-2")) == (503, "target_busy")
        assert error_of(target.invoke("run-0")) == (409, "run_id_reused")
        release.set()
        assert running.result().status_code == 200
    assert target.invoke("run-2").status_code == 200


@pytest.mark.parametrize("places", [1, 32])
def test_of_32_requests_with_one_id_one_runs_and_a_restart_remembers_it(start, places):
    calls, together = [], threading.Barrier(32, timeout=60)
    target = start(lambda context: calls.append(1) or {"final_response": "Hi"}, max_concurrent_runs=places)

    def send(_):
        together.wait()
        return target.invoke().status_code

    with ThreadPoolExecutor(32) as pool:
        assert Counter(pool.map(send, range(32))) == {200: 1, 409: 31}
    assert calls == [1]
    document = target.evidence()
    target.server.server_close()

    restarted = start()
    assert error_of(restarted.invoke()) == (409, "run_id_reused")
    assert restarted.evidence() == document


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_it_serves_tls(start, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    url = start(cert_file=cert, key_file=key).url.replace("http:", "https:")
    assert httpx.get(f"{url}/healthz", verify=ssl.create_default_context(cafile=cert), trust_env=False).is_success


def test_a_fault_of_the_targets_own_is_an_internal_error(start):
    assert error_of(start(health=lambda: 1 / 0).http.get("/healthz")) == (500, "internal_error")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target_id": "../elsewhere"}, "target_id"),
        ({"auth": " "}, "auth"),
        ({"invoke": None}, "invoke"),
        ({"evidence": {"max_run": 5}}, "unknown option 'max_run'"),
        ({"evidence": {"observed_channels": ["tools"]}}, "observed_channels"),
        ({"evidence": "yes"}, "evidence"),
        ({"max_concurrent_runs": 0}, "max_concurrent_runs"),
        ({"timeout_seconds": 0}, "timeout_seconds"),
        ({"persist": False, "data_dir": "x"}, "not both"),
    ],
)
def test_a_bad_argument_is_named(options, words):
    with pytest.raises(ValueError, match=words):
        create_target_server(**{"target_id": "target-x", "auth": new_token(), "invoke": print, "port": 0} | options)
