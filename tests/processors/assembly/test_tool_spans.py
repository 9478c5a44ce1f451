"""Which call a tool's span belongs to, among agents, repeated ids and clocks that disagree."""

import pytest

from tests.support.evidence import assembled, events_of, finding_ids, story
from tests.support.telemetry import Trace, assistant, call, result, user


def told(trace):
    return story(assembled(trace.exports())[0])


@pytest.mark.parametrize("has_spans", [True, False])
def test_many_agents_that_do_the_very_same_each_keep_their_conversation(has_spans):
    trace, asked, names = Trace(), assistant(call("c1", "ls")), [f"agent {number}" for number in range(70)]
    for name in names:
        where = {"parent": trace.agent(0, 9, name)} if has_spans else {"more": {"gen_ai.agent.name": name}}
        trace.chat(1, [user("go")], asked, **where)
        trace.tool(2, "ls", "c1", {}, name, **where)
        trace.chat(3, [user("go"), asked, result("c1", name)], assistant("done"), **where)
    events = assembled(trace.exports())[0]["events"]
    for name in names:
        own = [event for event in events if event["data"]["attributes"].get("otel.agent_name") == name]
        assert story({"events": own}) == ["user: go", "call ls {}", f"result ls: {name}", "assistant: done"]


def test_many_runs_of_one_agent_side_by_side_each_keep_their_question():
    trace = Trace()
    for number in range(50):
        agent, asked = trace.agent(0, 9, "worker"), assistant(call("c1", "get", n=number))
        trace.chat(1, [user("go")], asked, parent=agent)
        trace.chat(3, [user("go"), asked, result("c1", "ok")], assistant("done"), parent=agent)
    lines = told(trace)
    assert [lines.count(line) for line in ("user: go", "result get: ok", "assistant: done")] == [50] * 3


@pytest.mark.parametrize("when", ["before", "during", "within", "after"])
def test_another_tool_cannot_hide_under_a_call_id(when):
    trace = Trace()
    trace.chat(1, [user("go")], assistant(call("c1", "read")))
    read = trace.tool(3, "read", "c1", {}, "text")
    start, parent = {"before": 2, "after": 4}.get(when, 3.1), read if when == "within" else None
    trace.tool(start, "delete", "c1", {"path": "/"}, "gone", parent=parent, scope="other")
    assert sorted(told(trace))[:4] == [
        *('call delete {"path": "/"}', "call read {}"),
        *("result delete: gone", "result read: text"),
    ]


def test_a_tool_that_failed_and_ran_again_gives_its_result_to_the_second_try():
    trace, asked = Trace(), assistant(call("c1", "get"))
    trace.chat(1, [user("go")], asked)
    trace.tool(2, "get", "c1", error="timeout")
    trace.tool(3, "get", "c1", {})
    trace.chat(4, [user("go"), asked, result("c1", "page")], assistant("done"))
    document, report = assembled(trace.exports())
    outcomes = [(data["result"], data.get("error")) for data in events_of(document, "tool.result")]
    assert (outcomes, report["status"]) == ([(None, "timeout"), ("page", None)], "captured")


def test_arguments_that_were_cut_on_the_way_are_reported():
    trace = Trace()
    trace.tool(1, "pay", "c1", '{"to": "ev', "ok")
    report = assembled(trace.exports())[1]
    assert (report["status"], finding_ids(report)) == ("partial", ["cut_json"])


def test_results_from_a_clock_that_is_behind_follow_the_whole_reply():
    trace = Trace()
    trace.chat(8, [user("hello")], assistant("hi"))
    trace.chat(10, [user("go")], assistant(call("c1", "a"), call("c2", "b")))
    trace.tool(7, "a", "c1", {}, "x")
    trace.tool(8, "b", "c2", {}, "y")
    assert told(trace)[1:] == ["assistant: hi", "user: go", "call a {}", "call b {}", "result a: x", "result b: y"]


def test_children_that_all_seem_to_start_before_their_parent_keep_their_own_order():
    trace = Trace()
    agent = trace.agent(10, 20, "worker")
    trace.chat(7, [user("go")], assistant("Action: ls"), parent=agent)
    trace.tool(8, "ls", None, {}, "x", parent=agent)
    trace.chat(9, [user("go"), assistant("Action: ls"), user("Observed")], assistant("done"), parent=agent)
    assert told(trace)[1:5] == ["assistant: Action: ls", "call ls {}", "result ls: x", "user: Observed"]


def test_an_input_that_only_answers_a_call_follows_it_whatever_the_clock_says():
    trace = Trace()
    trace.chat(11, [user("go")], assistant(call("c1", "ls")))
    trace.chat(10, [result("c1", "x")], assistant("done"))
    assert told(trace) == ["user: go", "call ls {}", "result ls: x", "assistant: done"]


def test_an_agent_and_its_inner_agent_each_lend_their_own_instructions():
    trace = Trace()
    outer = trace.agent(0, 9, "lead", system="Lead.")
    trace.chat(2, [user("a")], assistant("b"), parent=trace.agent(1, 3, "helper", system="Help.", parent=outer))
    trace.chat(4, [user("c")], assistant("d"), parent=outer)
    assert told(trace) == ["system: Help.", "user: a", "assistant: b", "system: Lead.", "user: c", "assistant: d"]


def test_an_agent_whose_calls_were_never_traced_does_not_read_as_having_made_none():
    trace = Trace()
    trace.agent(1, 2, "worker", history=[user("go")], answer="done")
    document, report = assembled(trace.exports())
    assert finding_ids(report) == ["no_genai_spans"]
    assert events_of(document, "lifecycle")[-1]["attributes"]["otel.degraded"]
