"""Content that was dropped, cut, withheld or never sent shows in the report."""

import json

from tests.support.evidence import assembled, attributes_of, finding_ids, run_of, story
from tests.support.telemetry import Trace, assistant, message, traces_body, user


def test_flattened_messages_past_the_sdk_limit_keep_what_survived_in_numeric_order():
    trace = Trace()
    flat = {"openinference.span.kind": "LLM"}
    for index in sorted(range(63), key=str):
        flat |= {
            f"llm.input_messages.{index}.message.{key}": value
            for key, value in [("role", "user"), ("content", f"m{index}")]
        }
    trace.span("ChatCompletion", 1, 2, flat, dropped_attributes_count=14)
    document, report = run_of(trace)
    assert story(document) == [f"user: m{index}" for index in range(63)]
    [finding] = [finding for finding in report["findings"] if finding["id"] == "dropped_attributes"]
    assert report["status"] == "partial"
    assert "14" in finding["message"] and "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in finding["fix"]


def test_empty_parts_are_filled_from_another_dialect_or_reported_missing():
    other = {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "hello"}
    both, alone = Trace(), Trace()
    both.chat(1, [message("user")], assistant("hi"), more=other)
    alone.chat(1, [message("user")], assistant("hi"))
    assert story(run_of(both)[0]) == ["user: hello", "assistant: hi"]
    report = run_of(alone)[1]
    assert (report["status"], report["content"]["user"]["status"]) == ("partial", "missing")


def test_a_model_span_with_only_counts_is_missing_with_a_fix():
    trace = Trace()
    trace.chat(1, more={"gen_ai.usage.input_tokens": 12}, scope="opentelemetry.instrumentation.openai_v2")
    document, report = run_of(trace)
    assert (report["status"], report["usage"]["input_tokens"]) == ("missing", 12)
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" in report["findings"][0]["fix"]
    assert all(attributes["otel.degraded"] for attributes in attributes_of(document, "lifecycle"))


def test_a_run_whose_root_has_not_come_is_marked_until_it_does():
    trace = Trace()
    trace.chat(1, [user("q")], assistant("a"))
    early, late = (("traces", traces_body(spans)) for spans in (trace.spans[1:], trace.spans[:1]))
    document, report = assembled([early])
    assert (report["status"], report["ended"], finding_ids(report)) == ("captured", False, ["run_not_ended"])
    assert attributes_of(document, "lifecycle")[0]["otel.degraded"]
    report = assembled([early, late])[1]
    assert (report["ended"], report["findings"]) == (True, [])


def test_json_that_was_cut_gives_its_start_and_names_the_limit():
    trace = Trace()
    trace.chat(1, json.dumps([user("first"), user("second message")])[:-12], assistant("a"))
    document, report = run_of(trace)
    assert story(document) == ["user: first", "user: second ", "assistant: a"]
    assert (report["status"], finding_ids(report)) == ("partial", ["cut_json"])


def test_content_held_by_reference_is_reported_and_is_not_content_off():
    trace = Trace()
    trace.chat(1, more={"gen_ai.input.messages_ref": "file:///etc/passwd", "gen_ai.output.messages_ref": "s3://b/k"})
    assert finding_ids(run_of(trace)[1]) == ["content_by_reference"]


def test_an_unknown_dialect_is_reported_with_its_keys():
    trace = Trace()
    trace.span("generate", 1, 2, {"acme.llm.prompt": "private words", "acme.llm.answer": "b"})
    _, report = run_of(trace)
    assert finding_ids(report) == ["unread_content"]
    assert "acme.llm.prompt" in report["warning"] and "private" not in json.dumps(report)
