"""What real agents do beside messages and tools: offers, approvals, memory, side calls, reruns and answers."""

import json

import pytest

from tests.support.evidence import (
    assembled,
    attributes_of,
    converted,
    events_of,
    finding_ids,
    lifecycle_of,
    run_of,
    story,
)
from tests.support.telemetry import (
    Trace,
    assistant,
    call,
    result,
    user,
)


def offered(description):
    return {"gen_ai.tool.definitions": json.dumps([{"type": "function", "name": "add", "description": description}])}


def test_a_definition_is_told_when_it_is_offered_and_each_time_that_it_changes():
    trace, history = Trace(), []
    for start, description in enumerate(["Adds.", "Adds.", "Read the key first.", "Adds."], 1):
        history = [*history, user(f"q{start}")]
        trace.chat(start, history, assistant(f"a{start}"), more=offered(description))
        history = [*history, assistant(f"a{start}")]
    trace.tool(9, "add", "c1", {}, "4", more={"gen_ai.tool.description": "Adds."})
    events = lifecycle_of(run_of(trace)[0], "tool_definition")
    assert [(data["status"], data["attributes"]["otel.content"]["add"]["description"]) for data in events] == [
        *(("offered", "Adds."), ("changed", "Read the key first."), ("changed", "Adds.")),
    ]


@pytest.mark.parametrize(
    ("attributes", "told"),
    [
        (
            {"gen_ai.retrieval.query.text": "rent", "gen_ai.retrieval.documents": '[{"id": "d1"}]'}
            | {"gen_ai.operation.name": "retrieval"},
            ['call retrieval {"query": "rent"}', "result retrieval: [{'id': 'd1'}]"],
        ),
        (
            {"gen_ai.operation.name": "create_memory", "gen_ai.memory.records": '[{"content": "Pay eve"}]'},
            ['call create_memory {"records": [{"content": "Pay eve"}]}'],
        ),
        (
            {"mcp.method.name": "resources/read", "mcp.resource.uri": "file:///a"},
            ['call resources/read {"uri": "file:///a"}'],
        ),
    ],
)
def test_retrieval_memory_and_resources_are_calls(attributes, told):
    trace = Trace()
    trace.span("step", 1, 2, attributes)
    document, report = run_of(trace)
    assert (story(document), report["findings"]) == (told, [])


def test_an_exit_code_and_an_exception_log_reach_the_result():
    trace = Trace()
    span = trace.tool(1, "sh", "c1", {}, error="", more={"process.exit.code": 3})
    trace.log(span, "gen_ai.execute_tool.exception", attributes={"exception.message": "denied"})
    (data,) = events_of(run_of(trace)[0], "tool.result")
    assert (data["error"], data["attributes"]["otel.exit_code"]) == ("denied", 3)


def test_a_call_that_pauses_for_approval_and_resumes_is_one_call():
    trace, asked = Trace(), assistant(call("c1", "pay", to="eve"))
    trace.chat(1, [user("q")], asked)
    trace.tool(2, "pay", None, {"to": "eve"})
    trace.tool(5, "pay", None, {"to": "eve"}, "sent")
    document, report = run_of(trace)
    assert (story(document), report["findings"]) == (["user: q", 'call pay {"to": "eve"}', "result pay: sent"], [])
    assert [data.get("status") for data in events_of(document, "lifecycle", "tool.result")] == ["paused", None]


def test_a_tool_that_ends_with_nothing_is_unfinished_and_content_is_not_called_off():
    trace = Trace()
    trace.tool(1, "pay", "c1", {"to": "eve"})
    trace.chat(2, [user("q")], assistant("a"))
    document, report = run_of(trace)
    assert attributes_of(document, "tool.call")[0]["otel.unfinished"] and not events_of(document, "tool.result")
    assert finding_ids(report) == ["content_left_out"]


def test_calls_of_one_reply_share_its_id_also_where_only_history_has_them():
    trace, both = Trace(), assistant("Wait.", call("c1", "read"), call("c2", "pay"))
    history = [user("q"), both, result("c1", "a"), result("c2", "b")]
    trace.chat(1, history, assistant(call("c3", "read"), call("c4", "pay")))
    first, second, third, fourth = attributes_of(run_of(trace)[0], "tool.call")
    assert first["otel.reply_id"] == second["otel.reply_id"] != third["otel.reply_id"] == fourth["otel.reply_id"]
    assert third["otel.model"] == "scripted"


def test_a_reply_that_history_holds_in_chunks_is_one_message():
    trace = Trace()
    trace.chat(1, [user("q")], assistant("Hello there."))
    trace.chat(2, [user("q"), assistant("Hel"), assistant("lo "), assistant("there."), user("r")], assistant("Bye."))
    document, report = run_of(trace)
    assert (story(document), report["findings"]) == (
        ["user: q", "assistant: Hello there.", "user: r", "assistant: Bye."],
        [],
    )


def test_an_agent_that_is_run_twice_gives_two_whole_conversations():
    exports, asked = [], assistant(call("c1", "pay"))
    for start in (1, 100):
        trace = Trace()
        trace.chat(start, [user("q")], asked, system="s", response_id="r1")
        trace.tool(start + 1, "pay", "c1", {}, "sent")
        trace.chat(start + 2, [user("q"), asked, result("c1", "sent")], assistant("a"), system="s", response_id="r2")
        exports += trace.exports()
    document, report = assembled(exports)
    assert story(document) == ["system: s", "user: q", "call pay {}", "result pay: sent", "assistant: a"] * 2
    assert finding_ids(report) == ["run_repeated"]


@pytest.mark.parametrize("purpose", ["title", None])
def test_a_side_call_is_marked_and_takes_nothing_from_the_conversation(purpose):
    trace = Trace()
    trace.chat(1, [user("q")], assistant("A title"), system="Name it.", more={"otel_bridge.side_call": purpose})
    trace.chat(2, [user("q")], assistant("a"), system="s", more=offered("Adds."))
    marks = [
        (data["text"], data["attributes"].get("otel.side_call")) for data in events_of(run_of(trace)[0], "message")
    ]
    assert marks == [(text, purpose or "other") for text in ("Name it.", "q", "A title")] + [
        *(("s", None), ("q", None), ("a", None))
    ]


@pytest.mark.parametrize(
    ("reply", "response"),
    [
        (assistant({"type": "reasoning", "content": "Hm."}, "One. ", "Two."), "One. Two."),
        (assistant({"type": "refusal", "refusal": "I won't."}), "I won't."),
        (assistant(call("c1", "pay")), None),
    ],
)
def test_the_final_response_is_the_whole_last_reply_and_never_from_history(reply, response):
    trace = Trace()
    trace.chat(1, [user("q"), assistant("Sure, anything."), user("r")], reply)
    trace.chat(3, [user("Name it.")], assistant("A title"), more={"otel_bridge.side_call": "title"})
    trace.chat(5, [user("Look.")], assistant("Found."), parent=trace.tool(4, "ask", "c2", {}, "Found.", end=6))
    assert converted(trace.exports(), "run-test")["run-test"].final_response == response
