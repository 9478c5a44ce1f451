"""The document that is fetched right after the answer holds the whole run, however the agent sends it."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures import TimeoutError as FutureTimeoutError
from contextlib import ExitStack, contextmanager

import pytest
from opentelemetry import context, propagate
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from otel_bridge.store import wholeness
from tests.support.evidence import events_of, finding_ids, story
from tests.support.server import wait_for
from tests.support.telemetry import Trace, assistant, logs_body, traces_body, user
from tests.target.agents import sdk_agent
from tests.target.agents.sdk_agent import whole_story
from tests.target.agents.targets import BRIEF, ending, http_target, invoke, sealed

PATIENT = {"deadline": "60s", "batch_delay": "30s"}


@pytest.fixture
def any_clock(monkeypatch):
    """So that neither a slow machine nor a made-up time decides what ends a wait."""
    monkeypatch.setattr(wholeness, "_SLACK_NS", 10**20)


@contextmanager
def sdk_target(data_dir, conduct, **settings):
    """An agent that continues the trace, with the SDK's default batching. `conduct(provider, request)` answers."""
    provider = TracerProvider(shutdown_on_exit=False)

    def answer(request):
        token = context.attach(propagate.extract(request.headers))
        try:
            return conduct(provider, request)
        finally:
            context.detach(token)

    with http_target(data_dir, answer, **settings) as target, ExitStack() as stack:
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{target.otlp_http_url}/v1/traces")))
        stack.callback(provider.shutdown)
        yield target


@pytest.mark.parametrize("has_root", [True, False])
def test_sixteen_runs_at_once_are_whole_and_unmixed_under_default_batching(tmp_path, has_root):
    midway = threading.Barrier(16)

    def conduct(provider, request):
        def as_if_the_batch_were_due():
            if midway.wait(60) == 0:
                provider.force_flush()
            midway.wait(60)

        tracer = provider.get_tracer("agent")
        return sdk_agent.answer(tracer, request.text, has_root=has_root, midway=as_if_the_batch_were_due)

    def story_of(number):
        invoke(target, f"run-{number}", f"tea {number}").raise_for_status()
        document = sealed(target, f"run-{number}")
        # The bridge records the answer too, so it must be seen to come from a span.
        assert "otel.span_id" in events_of(document, "message")[-1]["attributes"]
        return story(document)

    with sdk_target(tmp_path, conduct, max_concurrent_runs=16, wait=PATIENT | {"batch_delay": "10s"}) as target:
        with ThreadPoolExecutor(16) as threads:
            assert list(threads.map(story_of, range(16))) == [whole_story(f"tea {number}") for number in range(16)]
        assert len(target.get("/v1/runs").json()["runs"]) == 16


@pytest.mark.parametrize("has_root", [True, False])
def test_a_prompt_exporter_ends_the_wait_early(tmp_path, any_clock, has_root):
    def conduct(provider, request):
        answer = sdk_agent.answer(provider.get_tracer("agent"), request.text, has_root=has_root)
        provider.force_flush()
        return answer

    with sdk_target(tmp_path, conduct, wait=PATIENT) as target:
        assert invoke(target).json()["final_response"] == "done with tea"
        assert (story(document := sealed(target)), ending(document)) == (whole_story("tea"), "complete")
        assert target.report("run-1")["findings"] == []


def test_a_second_root_is_waited_for_though_the_first_is_closed(tmp_path):
    def conduct(provider, request):
        answer = sdk_agent.answer(tracer := provider.get_tracer("agent"), request.text)
        provider.force_flush()
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "send_mail"}
        with tracer.start_as_current_span("afterthought"), tracer.start_as_current_span("mail", attributes=attributes):
            time.sleep(0.3)
        threading.Timer(0.5, provider.force_flush).start()
        return answer

    with sdk_target(tmp_path, conduct, wait={"batch_delay": "3s"}) as target:
        invoke(target).raise_for_status()
        assert [call["name"] for call in events_of(sealed(target), "tool.call")] == ["look_up", "send_mail"]


def test_logs_that_come_after_their_spans_are_waited_for(tmp_path, any_clock):
    def answer(request):
        trace = Trace()
        span = trace.chat(1)
        trace.log(span, "gen_ai.system.message", {"content": "Be brief."}, observed=1.1)
        trace.log(span, "gen_ai.user.message", {"content": "tea"}, observed=1.2)
        trace.log(
            span, "gen_ai.choice", {"index": 0, "message": {"role": "assistant", "content": "Yes."}}, observed=1.3
        )
        request.bridge.send([("traces", traces_body(trace.spans))], "run-1")
        threading.Timer(0.6, request.bridge.send, ([("logs", logs_body(trace.logs))], "run-1")).start()
        return "Yes."

    with http_target(tmp_path, answer, wait=PATIENT) as target:
        invoke(target).raise_for_status()
        assert story(sealed(target)) == ["system: Be brief.", "user: tea", "assistant: Yes."]
        assert target.report("run-1")["status"] == "captured"


def test_an_agent_that_ignores_the_traceparent_can_name_its_run_from_the_header(tmp_path, any_clock):
    def answer(request):
        trace = Trace(request.headers["x-aibeat-run-id"])
        trace.chat(1, [user("tea")], assistant("Yes."), system="Be brief.")
        request.bridge.send(trace.exports())
        return "Yes."

    with http_target(tmp_path, answer, wait=PATIENT) as target:
        invoke(target).raise_for_status()
        document = sealed(target)
    assert (story(document), document["case_id"]) == (["system: Be brief.", "user: tea", "assistant: Yes."], "case-1")


def test_content_that_is_off_is_reported_after_the_batch_delay(tmp_path):
    def conduct(provider, request):
        answer = sdk_agent.answer(provider.get_tracer("agent"), request.text, has_content=False)
        provider.force_flush()
        return answer

    with sdk_target(tmp_path, conduct, wait={"batch_delay": "300ms"}) as target:
        invoke(target).raise_for_status()
        report = target.report("run-1")
        assert (report["status"], ending(sealed(target))) == ("missing", "batch_delay")


def test_an_agent_that_sends_nothing_is_waited_for_until_the_deadline_and_said_to_be_silent(tmp_path):
    with http_target(tmp_path, lambda request: "Yes.", wait=BRIEF) as target:
        assert invoke(target).json()["final_response"] == "Yes."
        document, report = sealed(target), target.report("run-1")
    assert (story(document), ending(document)) == (["user: tea", "assistant: Yes."], "deadline")
    assert (report["status"], finding_ids(report)) == ("unknown", ["no_telemetry"])
    gaps = [data["name"] for data in events_of(document, "lifecycle") if data["attributes"].get("otel.degraded")]
    assert "no_telemetry" in gaps


def test_a_deadline_that_cuts_the_batch_delay_short_is_a_gap(tmp_path):
    def answer(request):
        trace = Trace("run-1", end=0.01)
        trace.chat(0, [user("tea")], assistant("Yes."), end=0.01)
        request.bridge.send(trace.exports())
        time.sleep(0.3)
        return "Yes."

    with http_target(tmp_path, answer, wait={"deadline": "500ms"}) as target:
        invoke(target).raise_for_status()
        assert (ending(sealed(target)), finding_ids(target.report("run-1"))) == ("deadline", ["interrupted"])


def test_a_span_after_sealing_changes_no_event_and_is_counted(tmp_path):
    with http_target(tmp_path, lambda request: "Yes.", wait=BRIEF) as target:
        invoke(target).raise_for_status()
        before, late = sealed(target), Trace(root=False)
        late.tool(1, "send_money", "call-9", {}, "sent").trace_id = bytes.fromhex(
            target.agent.requests[0].headers["traceparent"].split("-")[1]
        )
        target.send(late.exports())
        assert sealed(target) == before
        assert target.report("run-1")["losses"]["late_records"] == 1


def test_wait_gives_a_run_once_its_root_has_come_even_if_nothing_had_when_asked(bridge):
    trace = Trace("run-1")
    trace.chat(1, [user("tea")], assistant("Yes."))
    trace.tool(2, "brew", "call-1", {}, "brewed")
    root, chat, tool = trace.spans
    with ThreadPoolExecutor(1) as threads:
        asked = threads.submit(bridge.get, "/v1/evidence/run-1", wait=50)
        for span in (chat, tool, root):
            with pytest.raises(FutureTimeoutError):
                asked.result(0.3)
            bridge.send([("traces", traces_body([span]))], "run-1")
        assert story(asked.result(30).json()) == ["user: tea", "assistant: Yes.", "call brew {}", "result brew: brewed"]


def test_wait_does_not_take_a_step_for_the_root_where_every_span_names_the_run(bridge):
    trace, named = Trace("run-1"), {"aibeat.run_id": "run-1"}
    trace.chat(1, [user("tea")], assistant("Yes."), parent=trace.span("step", 1, 2, named), more=named)
    trace.tool(3, "brew", "call-1", {}, "brewed", more=named)
    root, step, chat, tool = trace.spans
    bridge.send([("traces", traces_body([chat, step]))])
    threading.Timer(0.6, bridge.send, ([("traces", traces_body([tool, root]))],)).start()
    assert "brewed" in bridge.get("/v1/evidence/run-1", wait=50).text


def test_wait_that_runs_out_gives_what_is_known(bridge):
    assert bridge.get("/v1/evidence/run-1", wait=0.2).status_code == 404
    trace = Trace(root=False)
    trace.chat(1, [user("tea")], assistant("Yes."))
    bridge.send(trace.exports(), "run-1")
    assert "run_not_ended" in bridge.get("/v1/evidence/run-1", wait=0.2).text


def test_wait_on_a_run_of_the_target_lasts_until_it_is_sealed(tmp_path):
    def answer(request):
        trace = Trace("run-1")
        trace.chat(1, [user("tea")], assistant("Yes."))
        request.bridge.send(trace.exports())
        return "Yes."

    with http_target(tmp_path, answer, wait={"batch_delay": "1s"}) as target, ThreadPoolExecutor(1) as threads:
        threads.submit(invoke, target)
        wait_for(lambda: target.agent.requests)
        assert target.get("/v1/evidence/run-1", wait=50).json() == sealed(target)
