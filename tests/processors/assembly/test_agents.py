"""Agent spans, several agents in one run, and handoffs."""

from tests.support.evidence import events_of, run_of, story
from tests.support.telemetry import Trace, assistant, call, result, user


def test_a_system_prompt_on_the_agent_span_alone_comes_once_and_first():
    trace = Trace()
    agent = trace.agent(1, 9, "helper", system="Be brief.")
    trace.chat(2, [user("a")], assistant("b"), parent=agent)
    trace.chat(3, [user("a"), assistant("b"), user("c")], assistant("d"), parent=agent)
    assert story(run_of(trace)[0]) == ["system: Be brief.", "user: a", "assistant: b", "user: c", "assistant: d"]


def test_agents_side_by_side_each_keep_their_own_conversation():
    trace = Trace()
    for offset, name in enumerate(["left", "right"]):
        agent = trace.agent(1, 9, name)
        trace.chat(2 + offset / 10, [user("go")], assistant("ok"), system="Work.", parent=agent)
        trace.chat(
            3 + offset / 10, [user("go"), assistant("ok"), user("more")], assistant(name), system="Work.", parent=agent
        )
    messages = events_of(run_of(trace)[0], "message")
    for name in ["left", "right"]:
        own = [data["text"] for data in messages if data["attributes"]["otel.agent_name"] == name]
        assert own == ["Work.", "go", "ok", "more", name]


def test_conversations_that_take_turns_are_told_apart_by_their_ids():
    trace = Trace()
    for number in range(2):
        asked, named = assistant(call(f"c{number}", "read")), {"gen_ai.conversation.id": f"chat-{number}"}
        trace.chat(1 + number, [user("go")], asked, more=named)
        trace.chat(3 + number, [user("go"), asked, result(f"c{number}", "r")], assistant("ok"), more=named)
    assert story(run_of(trace)[0]) == ["user: go", "call read {}"] * 2 + ["result read: r", "assistant: ok"] * 2


def test_a_sub_agent_lies_between_its_call_and_its_result():
    trace = Trace()
    boss = trace.agent(1, 20, "boss")
    asked = assistant(call("c1", "ask", task="go"))
    trace.chat(2, [user("go")], asked, parent=boss, end=8)
    helper = trace.agent(4, 6, "helper", parent=trace.tool(3, "ask", "c1", {"task": "go"}, "done", parent=boss, end=7))
    trace.chat(5, [user("go")], assistant("done"), parent=helper)
    trace.chat(9, [user("go"), asked, result("c1", "done")], assistant("done"), parent=boss)
    expected = [
        "user: go",
        'call ask {"task": "go"}',
        "user: go",
        "assistant: done",
        "result ask: done",
        "assistant: done",
    ]
    assert story(run_of(trace)[0]) == expected


def test_a_handoff_does_not_repeat_the_history():
    trace = Trace()
    asked = assistant("Passing you on.", call("c1", "transfer"))
    trace.chat(2, [user("help")], asked, system="Triage.", parent=trace.agent(1, 3, "triage"))
    trace.chat(
        5,
        [user("help"), asked, result("c1", "ok")],
        assistant("Hi."),
        system="Billing.",
        parent=trace.agent(4, 6, "billing"),
    )
    assert sorted(story(run_of(trace)[0])) == sorted(
        [
            "system: Triage.",
            "user: help",
            "assistant: Passing you on.",
            "call transfer {}",
            "result transfer: ok",
            "system: Billing.",
            "assistant: Hi.",
        ]
    )


def test_an_agent_with_no_model_spans_still_gives_its_question_and_answer():
    trace = Trace()
    agent = trace.agent(1, 9, "a", history=[user("q")], answer="done", error="ValueError: boom")
    trace.tool(2, "read", None, {}, "r", parent=agent)
    document, _ = run_of(trace)
    assert story(document) == [
        "user: q",
        "call read {}",
        "result read: r",
        "assistant: done",
        "error: ValueError: boom",
    ]
    assert [(data["name"], data["status"]) for data in events_of(document, "lifecycle")] == [("invoke_agent", "error")]
