"""Clocks, ids and parents that contradict each other."""

import pytest

from tests.support.evidence import events_of, run_of, story
from tests.support.telemetry import Trace, assistant, call, result, user


@pytest.mark.parametrize("behind", ["tool", "second call"])
def test_a_clock_that_is_behind_does_not_change_the_order(behind):
    trace = Trace()
    agent = trace.agent(10, 13, "a")
    asked = assistant(call("c1", "read"))
    trace.chat(10.1, [user("q")], asked, parent=agent)
    trace.tool(11 - 3 * (behind == "tool"), "read", None, {}, "r", parent=agent)
    trace.chat(12 - 3 * (behind != "tool"), [user("q"), asked, result("c1", "r")], assistant("done"), parent=agent)
    document, _ = run_of(trace)
    assert story(document) == ["user: q", "call read {}", "result read: r", "assistant: done"]
    assert (times := [event["occurred_at"] for event in document["events"]]) == sorted(times)


def test_two_records_under_one_span_id_are_both_kept():
    trace = Trace()
    first, second = trace.tool(1, "read", "c1", {}, "a"), trace.tool(1, "delete", "c1", {}, "b")
    second.span_id = first.span_id
    assert {data["name"] for data in events_of(run_of(trace)[0], "tool.call")} == {"read", "delete"}


def test_parents_that_form_a_circle_lose_nothing():
    trace = Trace(root=False)
    first = trace.tool(1, "a", "c1", {}, "x")
    second = trace.tool(2, "b", "c2", {}, "y", parent=first)
    first.parent_span_id = second.span_id
    assert len(events_of(run_of(trace)[0], "tool.result")) == 2
