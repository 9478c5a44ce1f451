"""Messages that come as log records."""

import json

from tests.support.evidence import assembled, run_of, story
from tests.support.telemetry import Trace, logs_body


def test_logs_with_no_time_keep_the_order_of_the_request_and_their_repeats():
    trace = Trace()
    span = trace.chat(1)
    turns = [("user", "yes") if index % 2 == 0 else ("assistant", f"step {25 - index}") for index in range(25)]
    for role, content in turns:
        trace.log(span, f"gen_ai.{role}.message", {"content": content})
    trace.log(span, "gen_ai.choice", {"index": 0, "message": {"content": "done"}})
    document, _ = assembled(trace.exports()[::-1] * 2)
    assert story(document) == [f"{role}: {content}" for role, content in turns] + ["assistant: done"]
    assert "1970" not in json.dumps([document["started_at"], *(event["occurred_at"] for event in document["events"])])


def test_logs_of_several_calls_under_a_plain_span_are_several_exchanges():
    trace = Trace()
    script = ["user a", "choice b", "user a", "assistant b", "user c", "choice d"]
    for moment, (name, content) in enumerate(map(str.split, script), 1):
        body = {"message": {"content": content}} if name == "choice" else {"content": content}
        trace.log(trace.root, "gen_ai.choice" if name == "choice" else f"gen_ai.{name}.message", body, observed=moment)
    assert story(run_of(trace)[0]) == ["user: a", "assistant: b", "user: c", "assistant: d"]


def test_logs_without_a_trace_go_to_the_run_that_their_export_names():
    trace = Trace()
    trace.log(trace.root, "gen_ai.user.message", {"content": "q"}, observed=1).ClearField("trace_id")
    assert story(assembled([("logs", logs_body(trace.logs))])[0])[:1] == ["user: q"]
