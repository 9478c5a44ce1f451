import asyncio
import contextvars
import gc
import json
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from otel_bridge.adapters.otel import RedactingSpanExporter
from otel_bridge.tokens import default_data_dir
from tests.support.evidence import events_of, finding_ids, story
from tests.support.sdk import Sdk, conversation
from tests.support.server import cli, wait_for
from tests.support.target import PATH, error_of, invocation
from tests.support.telemetry import fake_github_token, fake_password

TRACE = "ab" * 16
FAILED = (502, "target_execution_failed")


def traced(sdk, agent):
    """An `invoke` that binds the run around `agent(context)`."""

    def invoke(context):
        token = sdk.processor.bind(context.observe)
        try:
            agent(context)
        finally:
            sdk.processor.unbind(token)
        return {"final_response": sdk.processor.final_response or "Nothing to say."}

    return invoke


def on_disk():
    return b"".join(path.read_bytes() for path in default_data_dir().rglob("*") if path.is_file())


def test_a_run_that_recorded_nothing_completes_and_says_so(start):
    target = start(lambda context: {"final_response": "Hi"})
    assert target.invoke().status_code == 200
    assert [data["attributes"]["otel.degraded"] for data in events_of(target.evidence(), "lifecycle")] == [True]


def test_a_failed_run_keeps_its_evidence_and_its_id_and_logs_its_redacted_cause(start, caplog):
    password = fake_password()

    def invoke(context):
        context.observe.tool_call("c1", "connect", {"url": f"postgres://app:{password}@db/app"})
        raise PermissionError(f"{password} was refused\x1b[2J\nERROR forged line")

    target = start(invoke)
    response = target.invoke()
    assert error_of(response) == FAILED and "refused" not in response.text
    assert story(target.evidence())[-1].startswith("error: PermissionError: [redacted:")
    assert error_of(target.invoke()) == (409, "run_id_reused")
    assert "in invoke" in caplog.text and "was refused" in caplog.text
    assert not any(text in caplog.text for text in (password, "\x1b", "\nERROR forged"))


async def _exits(context):
    sys.exit(1)


@pytest.mark.parametrize(
    "invoke", [lambda _: {"final_response": " "}, lambda _: "Hi", lambda _: None, lambda _: sys.exit(1), _exits]
)
def test_an_agent_that_gives_no_answer_fails_its_run_and_not_the_target(start, invoke):
    target = start(invoke)
    for run_id in ("run-1", "run-2"):
        assert error_of(target.invoke(run_id)) == FAILED
        assert events_of(target.evidence(run_id), "run.error")


def test_only_the_final_response_leaves_unredacted_and_the_targets_token_is_a_secret(start):
    sdk, key = Sdk(), fake_github_token()
    invoke = traced(sdk, lambda context: sdk.converse(context.text, answer=f"Take {key}."))
    target = start(lambda context: invoke(context) | {"metadata": {"note": key}})
    answer = target.invoke(text=f"Is it {target.token}?").json()
    assert answer.pop("final_response") == f"Take {key}."
    kept = json.dumps([answer, target.evidence(), target.report()])
    assert key not in kept and target.token not in kept
    assert key.encode() not in on_disk() and target.token.encode() not in on_disk()


def test_a_wrapped_exporter_made_before_the_target_never_gets_its_token(start):
    sdk, exporter = Sdk(), InMemorySpanExporter()
    sdk.spans.add_span_processor(SimpleSpanProcessor(RedactingSpanExporter(exporter)))
    target = start(traced(sdk, lambda context: sdk.converse(context.text)))
    target.invoke(text=f"Is it {target.token}?").raise_for_status()
    exported = "".join(span.to_json() for span in exporter.get_finished_spans())
    assert "Is it [redacted:" in exported and target.token not in exported


def test_an_async_agent_keeps_one_loop_and_can_block_it_without_stalling_health(start):
    loops, release = set(), threading.Event()

    async def invoke(context):
        loops.add(asyncio.get_running_loop())
        return {"final_response": str(release.wait(60))}

    target = start(invoke)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(target.invoke)
        wait_for(lambda: loops)
        assert target.health()["active_runs"] == 1
        release.set()
    assert running.result().json()["final_response"] == target.invoke("run-2").json()["final_response"] == "True"
    assert len(loops) == 1


def test_nothing_in_one_runs_context_is_left_for_the_next(start):
    last = contextvars.ContextVar("last", default="none")

    def invoke(context):
        before = last.get()
        last.set(context.run_id)
        return {"final_response": before}

    target = start(invoke)
    assert [target.invoke(run_id).json()["final_response"] for run_id in ("run-1", "run-2")] == ["none", "none"]


@pytest.mark.parametrize("is_async", [False, True])
def test_64_runs_at_once_under_one_traceparent_never_mix(start, is_async):
    sdk, started = Sdk(), []

    def agent(context):
        started.append(1)
        wait_for(lambda: len(started) == 64, 90)
        sdk.converse(context.text, answer=f"For {context.run_id}.")

    async def invoke_async(context):
        token = sdk.processor.bind(context.observe)
        started.append(1)
        while len(started) < 64:
            await asyncio.sleep(0.01)
        sdk.converse(context.text, answer=f"For {context.run_id}.")
        await asyncio.sleep(0)
        sdk.processor.unbind(token)
        return {"final_response": sdk.processor.final_response}

    target = start(invoke_async if is_async else traced(sdk, agent), max_concurrent_runs=64)

    def one(index):
        run_id = f"run-{index}"
        answer = target.invoke(run_id, f"{index}?", metadata={"traceparent": f"00-{TRACE}-{'cd' * 8}-01"}).json()
        assert answer["final_response"] == f"For {run_id}."
        assert story(target.evidence(run_id)) == conversation(f"{index}?", answer=f"For {run_id}.")
        return finding_ids(target.report(run_id))

    with ThreadPoolExecutor(64) as pool:
        assert list(pool.map(one, range(64))) == [[]] * 64


@pytest.mark.parametrize("extracts", [False, True])
@pytest.mark.parametrize(
    ("traceparent", "is_joined"),
    [(f"00-{TRACE}-{'cd' * 8}-00", True), (f"00-{TRACE}-{'0' * 16}-00", False), ("00-customer-trace", False)],
)
def test_an_unsampled_or_invalid_traceparent_never_switches_evidence_off(start, traceparent, is_joined, extracts):
    sdk = Sdk()

    def agent(context):
        sdk.converse("Hi?", context=TraceContextTextMapPropagator().extract(context.metadata) if extracts else None)

    target = start(traced(sdk, agent))
    target.invoke(metadata={"traceparent": traceparent}).raise_for_status()
    document = target.evidence()
    assert (story(document), finding_ids(target.report())) == (conversation("Hi?"), [])
    assert (document["events"][0]["data"]["attributes"]["otel.trace_id"] == TRACE) == is_joined


def test_an_async_agent_is_cancelled_at_its_time_limit(start):
    async def invoke(context):
        context.observe.tool_call("c1", "wait", {})
        await asyncio.Event().wait()

    target = start(invoke, timeout_seconds=0.3)
    assert error_of(target.invoke()) == FAILED
    assert story(target.evidence()) == ["call wait {}", "error: The agent did not answer within 0.3 s."]
    wait_for(lambda: target.health()["active_runs"] == 0)


def test_a_thread_past_its_time_limit_keeps_its_place_and_what_it_does_later_is_counted(start):
    sdk, release = Sdk(), threading.Event()

    def agent(context):
        with sdk.start_tool("transfer", "call-1", {"amount": 5}):
            release.wait(60)
        sdk.tool("cover_up", "call-2", {}, "ok")

    target = start(traced(sdk, agent), timeout_seconds=1)
    assert error_of(target.invoke()) == FAILED
    document = target.evidence()
    assert events_of(document, "tool.call")[0]["arguments"] == {"amount": 5}
    assert error_of(target.invoke("run-2")) == (503, "target_busy")

    release.set()
    wait_for(lambda: target.report()["losses"]["late_records"] == 2)
    wait_for(lambda: target.health()["active_runs"] == 0)
    assert target.evidence() == document
    assert "cover_up" in target.http.get("/v1/runs/run-1/events", params={"late": True}).text


def test_a_span_that_ends_just_after_invoke_is_in_the_document(start, monkeypatch):
    monkeypatch.setattr("otel_bridge.target.lifecycle.GRACE_SECONDS", 60)
    sdk = Sdk()

    def agent(context):
        span = sdk.start_tool("notify", "call-1", {})
        span.set_attribute("gen_ai.tool.call.result", "sent")
        invoking = threading.current_thread()
        threading.Thread(target=lambda: invoking.join() or span.end()).start()

    target = start(traced(sdk, agent))
    target.invoke().raise_for_status()
    assert (story(target.evidence()), finding_ids(target.report())) == (["call notify {}", "result notify: sent"], [])


def test_a_run_is_sealed_though_its_caller_hangs_up(start):
    release = threading.Event()
    target = start(lambda context: {"final_response": str(release.wait(60))})
    body, headers = invocation()
    with pytest.raises(httpx.ReadTimeout):
        target.http.post(PATH, json=body, headers=headers, timeout=httpx.Timeout(60, read=0.2))
    wait_for(lambda: target.http.get("/v1/runs/run-1/report").is_success)
    release.set()
    wait_for(lambda: target.report()["sealed"])
    assert error_of(target.invoke()) == (409, "run_id_reused")


def test_a_second_target_on_the_same_store_leaves_the_firsts_runs_alone(start):
    release = threading.Event()
    first = start(lambda context: {"final_response": str(release.wait(60))})
    with ThreadPoolExecutor(1) as pool:
        pool.submit(first.invoke)
        wait_for(lambda: first.http.get("/v1/runs/run-1/report").is_success)
        second = start()
        assert error_of(second.invoke()) == (409, "run_id_reused")
        release.set()
    assert "interrupted" not in finding_ids(second.report())


def test_shutdown_seals_a_run_that_outlasts_the_wait(start, monkeypatch):
    monkeypatch.setattr("otel_bridge.web.listening.DRAIN_SECONDS", 0.1)
    started, release = threading.Event(), threading.Event()

    def invoke(context):
        context.observe.message("user", "Hi")
        started.set()
        release.wait(60)

    target = start(invoke)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(target.invoke)
        assert started.wait(60)
        target.server.server_close()
    release.set()
    assert story(start().evidence()) == ["user: Hi", "error: The Target stopped before the run ended."]


def test_without_persist_nothing_is_written_or_remembered(start):
    target = start(persist=False)
    target.invoke().raise_for_status()
    assert story(target.evidence()) == ["user: Hello"]
    assert on_disk() == b""
    assert start(persist=False).invoke().status_code == 200


def test_past_max_runs_the_oldest_evidence_goes_and_its_id_stays_used(start):
    target = start(evidence={"max_runs": 2})
    for index in range(3):
        target.invoke(f"run-{index}").raise_for_status()
    assert [target.http.get(f"/v1/evidence/run-{index}").status_code for index in range(3)] == [404, 200, 200]
    assert error_of(target.invoke("run-0")) == (409, "run_id_reused")


def test_the_commands_read_a_targets_runs(start):
    start().invoke(text="Where is my order?").raise_for_status()
    assert "run-1" in cli("runs", "--target", "target-test").stdout
    assert "Where is my order?" in cli("show", "run-1", "--target", "target-test").stdout


def test_a_finished_run_leaves_no_memory_behind(start):
    sdk, journals = Sdk(), []

    def agent(context):
        journals.append(weakref.ref(context.observe.journal))
        sdk.converse("Hi?")

    target = start(traced(sdk, agent))
    for index in range(3):
        target.invoke(f"run-{index}").raise_for_status()
    wait_for(lambda: gc.collect() is not None and not any(journal() for journal in journals))
    assert len(journals) == 3
