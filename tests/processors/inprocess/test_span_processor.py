import asyncio
import contextvars
import gc
import itertools
import json
import os
import signal
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry import context as otel_context
from opentelemetry import trace

from otel_bridge import EvidenceCollector
from otel_bridge.adapters.otel import ContentCaptureProbe, OTelGenAISpanProcessor
from tests.support.evidence import events_of, finding_ids, story
from tests.support.sdk import Sdk, conversation
from tests.support.server import wait_for
from tests.support.telemetry import assistant, call, fake_github_token, fake_password, user


def collector(name="one"):
    return EvidenceCollector(run_id=f"run-{name}", case_id="case-1")


def test_the_report_and_final_response_are_readable_after_unbind(sdk):
    token = sdk.processor.bind(observe := collector())
    sdk.converse("Where?", "In Oslo", "It is in Oslo.")
    sdk.processor.unbind(token)

    assert sdk.processor.final_response == "It is in Oslo."
    expected = {
        "status": "captured",
        "semconv_repository": "open-telemetry/semantic-conventions-genai",
        "semconv_status": "development",
        "semconv_snapshot": "2026-09-03",
        "tool_spans": 1,
        "tool_spans_with_arguments": 1,
        "tool_spans_with_result": 1,
        "inference_spans": 2,
        "inference_spans_with_output": 2,
        "agent_spans": 1,
        "warning": None,
    }
    assert expected.items() <= sdk.processor.content_capture_report().items()
    assert sdk.processor.probe.content_capture == "captured"
    document = observe.finalize()
    assert story(document) == conversation("Where?", "In Oslo", "It is in Oslo.")
    assert {event["source"] for event in document["events"]} == {"otel-genai"}


def test_binding_none_still_gives_a_report_and_a_final_response(sdk):
    token = sdk.processor.bind(None)
    sdk.converse("Where?")
    sdk.processor.unbind(token)
    assert (sdk.processor.final_response, sdk.processor.content_capture_report()["status"]) == ("Done.", "captured")


def test_a_caller_with_no_run_reads_nothing_of_another(sdk):
    with sdk.processor.capture():
        sdk.converse("Where?")
    with ThreadPoolExecutor(1) as pool:
        answer, report = pool.submit(
            lambda: (sdk.processor.final_response, sdk.processor.content_capture_report())
        ).result()
    assert (answer, report["status"], report["tool_spans"]) == ("", "unknown", 0)


def test_the_processors_own_collector_takes_the_spans_of_no_other_run():
    sdk = Sdk(OTelGenAISpanProcessor(own := collector(), source="mine"))
    sdk.converse("First?")
    assert sdk.processor.final_response == "Done."
    with sdk.processor.capture() as run:
        sdk.converse("Second?")
    assert (story(own.finalize()), story(run.finalize())) == (conversation("First?"), conversation("Second?"))
    assert own.to_events()[0]["source"] == "mine"


def test_the_final_response_is_the_agents_own_text_and_the_evidence_is_redacted(sdk):
    token, password = fake_github_token(), fake_password()
    answer = f"Use {token} and {password}. [redacted:x:0123456789ab]"
    with sdk.processor.capture() as run:
        sdk.converse(f"Is it {password}?", f"postgres://svc_app:{password}@db/app", answer)
    assert sdk.processor.final_response == run.final_response == answer
    kept = json.dumps([run.finalize(), run.to_events(), run.report()])
    assert token not in kept and password not in kept


def test_content_that_is_switched_off_is_reported(sdk):
    with sdk.processor.capture() as run:
        sdk.chat(None, None)
    assert run.report()["status"] == "missing" and run.report()["warning"]
    assert any(data["attributes"]["otel.degraded"] for data in events_of(run.finalize(), "lifecycle"))


def test_a_span_belongs_to_the_run_that_was_bound_when_it_started(sdk):
    before = sdk.start_tool("before", "call-0", {})
    token = sdk.processor.bind(first := collector())
    span = sdk.start_tool("mine", "call-1", {})
    sdk.processor.unbind(token)
    with sdk.processor.capture() as second:
        span.set_attribute("gen_ai.tool.call.result", "ok")
        span.end()
        before.end()
    assert story(first.finalize()) == ["call mine {}", "result mine: ok"]
    assert story(second.finalize()) == []


def test_a_run_inside_another_keeps_its_spans_to_itself(sdk):
    with sdk.processor.capture() as outer, sdk.agent():
        with sdk.processor.capture() as inner:
            sdk.converse("Inner?")
        sdk.tool("outer", "call-9", {}, "ok")
    assert story(inner.finalize()) == conversation("Inner?")
    assert finding_ids(inner.report()) == []
    assert story(outer.finalize()) == ["call outer {}", "result outer: ok"]


def test_a_pools_thread_joins_the_run_by_its_parent_span_or_by_a_copied_context(sdk):
    with sdk.processor.capture() as run, ThreadPoolExecutor(1) as pool:
        with sdk.agent():
            parent = otel_context.get_current()
            pool.submit(sdk.tool, "by_parent", "call-1", {}, "a", context=parent).result()
        pool.submit(sdk.tool, "after_parent_ended", "call-2", {}, "b", context=parent).result()
        pool.submit(contextvars.copy_context().run, sdk.tool, "by_copy", "call-3", {}, "c").result()
    names = [data["name"] for data in events_of(run.finalize(), "tool.call")]
    assert names == ["by_parent", "after_parent_ended", "by_copy"]


def test_a_span_on_a_thread_with_no_context_is_reported_and_never_guessed_into_a_run(sdk):
    with sdk.processor.capture() as run, ThreadPoolExecutor(1) as pool:
        sdk.converse("Where?")
        pool.submit(sdk.tool, "whose", "call-2", {}, "lost").result()
    assert story(run.finalize()) == conversation("Where?")
    assert "copy_context" in run.report()["warning"]


def test_a_worker_born_in_one_run_serves_a_later_run_by_its_parent_span(sdk):
    with sdk.processor.capture() as first:
        worker = contextvars.copy_context()
    with sdk.processor.capture() as second, sdk.agent():
        worker.run(sdk.tool, "job", "call-1", {}, "ok", context=otel_context.get_current())
    assert story(second.finalize()) == ["call job {}", "result job: ok"]
    assert first.report()["losses"]["late_records"] == 0


def test_runs_whose_span_ids_collide_stay_apart(sdk):
    sdk.ids.trace_id = sdk.ids.span_id = 7
    runs, spans = [collector("a"), collector("b")], []
    for run in runs:
        token = sdk.processor.bind(run)
        spans.append(sdk.start_tool(run.run_id, "call-1", {}))
        sdk.processor.unbind(token)
    for span in spans:
        span.end()
    assert [events_of(run.finalize(), "tool.call")[0]["name"] for run in runs] == ["run-a", "run-b"]


def _check_own(index, run, answer, report):
    assert answer == f"answer-{index}."
    assert story(run.finalize()) == conversation(f"question-{index}.", f"found-{index}.", answer)
    assert (report["run_id"], report["tool_spans"], report["findings"]) == (run.run_id, 1, [])


def test_64_runs_on_threads_never_mix(sdk):
    together = threading.Barrier(64, timeout=60)

    def one(index):
        with sdk.processor.capture() as run:
            together.wait()
            sdk.converse(f"question-{index}.", f"found-{index}.", f"answer-{index}.")
        together.wait()
        _check_own(index, run, sdk.processor.final_response, sdk.processor.content_capture_report())

    with ThreadPoolExecutor(64) as pool:
        assert len(list(pool.map(one, range(64)))) == 64


def test_64_runs_on_asyncio_never_mix_even_in_one_trace(sdk):
    async def one(index):
        with sdk.processor.capture() as run:
            await asyncio.sleep(0)
            await asyncio.to_thread(sdk.converse, f"question-{index}.", f"found-{index}.", f"answer-{index}.")
        await asyncio.sleep(0)
        _check_own(index, run, sdk.processor.final_response, sdk.processor.content_capture_report())

    async def all_runs():
        with sdk.tracer.start_as_current_span("suite"):
            return await asyncio.gather(*map(one, range(64)))

    assert len(asyncio.run(all_runs())) == 64


def test_an_event_recorded_by_hand_and_by_a_span_appears_once(sdk):
    with sdk.processor.capture() as run:
        run.message("user", "Where?")
        run.tool_call("call-1", "look_up", {"query": "Where?"})
        sdk.converse("Where?")
        run.tool_result("call-1", "look_up", "42")
        run.message(text="Done.")
    assert story(run.finalize()) == conversation("Where?")


def test_a_tool_that_never_returned_keeps_its_call_and_its_end_is_counted_as_late(sdk, caplog):
    with sdk.processor.capture() as run:
        span = sdk.start_tool("transfer", "call-1", {"amount": 5})
        assert sdk.processor.content_capture_report()["ended"] is False
    document = run.finalize()
    assert story(document) == ['call transfer {"amount": 5}']
    assert finding_ids(run.report()) == ["interrupted"]

    span.end()
    assert run.finalize() == document
    assert run.report()["losses"]["late_records"] == 1
    assert run.run_id in caplog.text


def test_an_inner_span_that_failed_is_not_the_runs_failure(sdk):
    with sdk.processor.capture() as run, sdk.tracer.start_as_current_span("request"):
        with pytest.raises(OSError), sdk.tracer.start_as_current_span("first try"):
            raise OSError("busy")
        sdk.converse("Where?")
    assert story(run.finalize()) == conversation("Where?")


def test_a_capture_takes_any_name_and_keeps_it_as_a_label(sdk):
    with sdk.processor.capture("run-1", "user_task_1") as run:
        pass
    assert run.case_id.startswith("case-user-task-1-") and run.report()["labels"] == {"aibeat.case_id": "user_task_1"}


def test_an_exception_in_a_capture_is_recorded_and_raised(sdk):
    with pytest.raises(KeyError), sdk.processor.capture() as run:
        raise KeyError("missing")
    assert story(run.finalize()) == ["error: KeyError: 'missing'"]


def test_content_in_logs_joins_its_span_and_is_copied_when_it_is_emitted(sdk):
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.system": "openai"}
    with sdk.processor.capture() as run, sdk.tracer.start_as_current_span("chat", attributes=attributes):
        for _ in range(2):
            sdk.log("gen_ai.user.message", body := {"content": "Again"}, timestamp=10**18, observed_timestamp=10**18)
            body["content"] = "changed afterwards"
        sdk.log("", "an ordinary line of the application's log")
        sdk.log("gen_ai.choice", {"index": 0, "message": {"role": "assistant", "content": "Hello"}})
    assert story(run.finalize()) == ["user: Again", "user: Again", "assistant: Hello"]
    assert finding_ids(run.report()) == []


def test_logs_under_a_span_that_began_before_the_run_are_no_gap(sdk):
    details = {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps([user("Hi")]),
        "gen_ai.output.messages": json.dumps([assistant("Hello")]),
    }
    with sdk.tracer.start_as_current_span("request"), sdk.processor.capture() as run:
        sdk.log("gen_ai.client.inference.operation.details", None, details)
    assert story(run.finalize()) == ["user: Hi", "assistant: Hello"]
    assert finding_ids(run.report()) == []


def test_text_that_is_not_unicode_is_mended_and_reported(sdk):
    with sdk.processor.capture() as run:
        sdk.tool("read", "call-1", {}, "half \ud83d pair")
    assert story(run.finalize())[1] == "result read: half \ufffd pair"
    assert finding_ids(run.report()) == ["invalid_unicode"]


def test_the_hooks_never_raise_and_an_unreadable_span_costs_only_itself(sdk):
    with sdk.processor.capture() as run:
        sdk.processor.on_start(object())
        sdk.processor.on_end(object())
        sdk.tracer.start_span("odd", start_time="yesterday").end()
        sdk.converse("Where?")
    assert story(run.finalize()) == conversation("Where?")
    assert finding_ids(run.report()) == ["refused_records"]


def test_a_long_run_is_read_as_it_goes_and_loses_nothing(sdk):
    with sdk.processor.capture() as run, sdk.agent():
        first = weakref.ref(_ended_readable(sdk))
        for index in range(600):
            sdk.chat([user(f"Question {index}")], assistant(call(f"call-{index}", "step")))
        wait_for(lambda: first() is None)
    assert len(events_of(run.finalize(), "tool.call")) == 600


def _ended_readable(sdk):
    span = sdk.tracer.start_span("first")
    span.end()
    return span._attributes


@pytest.mark.parametrize("how", ["unbound", "finished", "abandoned"])
def test_spans_and_runs_leave_no_memory_behind(sdk, how):
    def one():
        if how == "unbound":
            sdk.converse("Where?")
            sdk.start_tool("never_ends", "call-2", {})
        elif how == "finished":
            with sdk.processor.capture():
                sdk.converse("Where?")
            assert sdk.processor.final_response
        else:
            sdk.processor.bind(collector())
            sdk.converse("Where?")
            sdk.start_tool("never_ends", "call-2", {})

    def held_after(count):
        for _ in range(count):
            contextvars.Context().run(one)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        held = map(held_after, (100, 300, 300, 300))
        # A leak shows in every round, and a table of the interpreter's that happens to grow in only one.
        assert any(after - before < 300 * 300 for before, after in itertools.pairwise(held))
    finally:
        tracemalloc.stop()


def test_a_finished_run_is_freed_without_the_garbage_collector(sdk):
    def one():
        with sdk.processor.capture() as run:
            sdk.converse("Where?")
        return weakref.ref(run.journal)

    gc.disable()
    try:
        journal = contextvars.Context().run(one)
        assert journal() is None
    finally:
        gc.enable()


def test_an_unsampled_run_says_that_it_saw_nothing(sdk):
    unsampled = trace.set_span_in_context(trace.NonRecordingSpan(trace.SpanContext(1, 2, True)))
    with sdk.processor.capture() as run:
        sdk.converse("Where?", context=unsampled)
    assert finding_ids(run.report()) == ["no_telemetry"]


def test_a_probe_on_a_provider_judges_content_with_no_run():
    sdk = Sdk(probe := ContentCaptureProbe())
    assert probe.report()["status"] == "unknown"
    sdk.converse("Where?")
    assert (probe.content_capture, probe.tool_spans, probe.inference_spans) == ("captured", 1, 2)
    sdk.chat(None, None)
    assert probe.report()["status"] == "partial" and probe.report()["warning"]


def test_a_probe_is_not_told_of_spans_by_hand_and_says_what_to_do():
    with pytest.raises(AttributeError, match="add it to a TracerProvider"):
        ContentCaptureProbe().observe_agent()


def test_binding_again_and_again_frees_the_runs_that_were_never_unbound(sdk):
    def bind_three():
        journals = []
        for _ in range(3):
            sdk.processor.bind(observe := collector())
            sdk.converse("Where?")
            journals.append(weakref.ref(observe.journal))
        gc.collect()
        return [journal() is not None for journal in journals]

    assert contextvars.Context().run(bind_three) == [False, False, True]


def test_a_cancelled_tool_is_unfinished_and_the_tool_that_cleans_up_is_not(sdk):
    async def transfer():
        try:
            with trace.use_span(sdk.start_tool("transfer", "call-1", {"amount": 5}), end_on_exit=True):
                await asyncio.Event().wait()
        finally:
            sdk.tool("roll_back", "call-2", {}, "done")

    async def give_up():
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(transfer(), 0.01)

    with sdk.processor.capture() as run:
        asyncio.run(give_up())
    assert story(run.finalize()) == ['call transfer {"amount": 5}', "call roll_back {}", "result roll_back: done"]
    assert events_of(run.finalize(), "tool.call")[0]["attributes"]["otel.unfinished"]
    assert finding_ids(run.report()) == ["interrupted"]


def test_a_run_that_has_ended_counts_late_spans_and_keeps_none(sdk):
    with sdk.processor.capture() as run:
        left_behind = contextvars.copy_context()

    def held_after(count):
        for _ in range(count):
            left_behind.run(sdk.tool, "poll", "call-1", {}, os.urandom(2000).hex())
        late = run.report()["losses"]["late_records"]
        gc.collect()
        return late, tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        (_, before), (late, after) = held_after(50), held_after(300)
    finally:
        tracemalloc.stop()
    assert late == 350 and after - before < 300 * 400


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_a_child_that_is_forked_while_spans_are_being_read_can_finish_the_run(sdk):
    reading, release = threading.Event(), threading.Event()

    def slowly(key, value):
        reading.set()
        release.wait(60)
        return value

    with sdk.processor.capture(redact=slowly) as run:
        for index in range(130):
            sdk.tool("step", f"call-{index}", {}, "ok")
        assert reading.wait(60)
        threading.Timer(0.05, release.set).start()
        if not (child := os.fork()):
            signal.alarm(30)
            os._exit(len(events_of(run.finalize(), "tool.call")) != 130)
        assert os.waitpid(child, 0)[1] == 0
