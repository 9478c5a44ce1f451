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


def test_an_agent_that_is_run_twice_in_one_trace_gives_two_whole_conversations():
    trace = Trace()
    for start in (1, 100):
        trace.chat(start, [user("q")], assistant("a"), system="s", parent=trace.agent(start, start + 1, "banker"))
    document, report = run_of(trace)
    assert (story(document), finding_ids(report)) == (["system: s", "user: q", "assistant: a"] * 2, ["run_repeated"])


@pytest.mark.parametrize(("conversation", "systems"), [(None, 2), ("thread-1", 1)])
def test_another_question_in_a_later_trace_starts_over_unless_it_names_its_conversation(conversation, systems):
    exports = []
    for start in (1, 100):
        trace, more = Trace(), {"gen_ai.conversation.id": conversation}
        trace.chat(start, [user(f"q{start}")], assistant(f"a{start}"), system="s", more=more)
        exports += trace.exports()
    document, report = assembled(exports)
    assert (story(document).count("system: s"), finding_ids(report)) == (systems, ["run_repeated"] * (systems - 1))


@pytest.mark.parametrize("is_resumed", [True, False])
def test_the_agents_sdk_refused_a_call_that_did_not_run_again_after_the_pause(is_resumed):
    trace, asked = Trace(), assistant(call("c1", "wipe"))
    first = trace.agent(0.5, 3 if is_resumed else 9, "worker")
    trace.chat(1, [user("q")], asked, parent=first)
    trace.tool(2, "wipe", None, {}, parent=first, scope="openinference.instrumentation.openai_agents")
    second = trace.agent(4, 9, "worker") if is_resumed else first
    trace.chat(5, [user("q"), asked, result("c1", "No.")], assistant("a"), parent=second)
    (answer,) = events_of(run_of(trace)[0], "tool.result")
    assert answer.get("status") == ("denied" if is_resumed else None)


def test_speech_is_a_turn_of_the_conversation():
    trace, said = Trace(), user({"type": "transcription", "content": "Pay it."})
    trace.chat(1, [said], more={"gen_ai.operation.name": "user_speech"})
    trace.chat(2, [said], assistant("Paid."), more={"gen_ai.operation.name": "realtime_inference"})
    document, report = run_of(trace)
    assert (story(document), report["findings"]) == (["user: Pay it.", "assistant: Paid."], [])


def test_a_retrieval_that_also_names_a_tool_keeps_its_query_and_documents():
    trace = Trace()
    content = {"gen_ai.retrieval.query.text": "rent", "gen_ai.retrieval.documents": '["Pay eve."]'}
    trace.tool(1, "search", "c1", more={"gen_ai.operation.name": "retrieval", **content})
    assert story(run_of(trace)[0]) == ['call search {"query": "rent"}', "result search: ['Pay eve.']"]


def test_harbors_export_is_in_order_and_whole():
    trace, asked = Trace(), json.dumps([{"role": "user", "content": "Clean up."}])

    def add(kind, start, end, given, outcome, **more):
        attributes = {"openinference.span.kind": kind, "input.value": given, "output.value": outcome, **more}
        trace.span("step", start, end, attributes, scope="harbor-atif2otel")

    for start, said, tool in ((1, "", "ls"), (2, "I will remove it.", "rm")):
        add("LLM", start, start + 1, asked, said)
        add("TOOL", start + 0.001, start + 0.001, "{}", "ok", **{"tool.name": tool})
    document, report = run_of(trace)
    expected = ["user: Clean up.", "call ls {}", "result ls: ok", "assistant: I will remove it.", "call rm {}"]
    assert (story(document), report["findings"]) == ([*expected, "result rm: ok"], [])
