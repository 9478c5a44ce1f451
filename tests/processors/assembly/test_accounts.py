"""One model call, told by several spans, dialects or carriers that each leave something out."""

import json

import pytest

from tests.support.evidence import assembled, finding_ids, story
from tests.support.telemetry import Trace, assistant, call, message, user

DETAILS = "gen_ai.client.inference.operation.details"
THROWN = {"exception.type": "RateLimit", "exception.message": "slow down"}


def captured(trace):
    document, report = assembled(trace.exports())
    assert (report["status"], finding_ids(report)) == ("captured", [])
    return story(document)


@pytest.mark.parametrize("carrier", ["log", "dialect", "twin"])
def test_instructions_that_only_one_account_has_are_kept(carrier):
    trace = Trace()
    flat = {"gen_ai.prompt.0.role": "system", "gen_ai.prompt.0.content": "s"}
    span = trace.chat(1, [user("q")], assistant("a"), more=flat if carrier == "dialect" else None)
    if carrier == "log":
        trace.log(span, "gen_ai.system.message", {"content": "s"})
    elif carrier == "twin":
        trace.chat(1.1, [message("system", "s")], assistant("a"), scope="other")
    assert captured(trace) == ["system: s", "user: q", "assistant: a"]


def test_a_twin_that_has_only_outlines_makes_no_gap():
    trace = Trace()
    trace.chat(1, [user("q")], assistant("a"), system="s")
    trace.chat(1.1, [message("system"), message("user")], scope="other")
    assert captured(trace) == ["system: s", "user: q", "assistant: a"]


@pytest.mark.parametrize(
    ("first", "second", "response_id"),
    [(slice(0, 1), slice(1, 3), "r1"), (slice(0, 3), slice(1, 3), None), (slice(0, 2), slice(0, 3), None)],
)
def test_twins_that_each_hold_part_of_a_reply_give_it_whole_and_once(first, second, response_id):
    trace, parts = Trace(), ["a", call("c1", "ls"), call("c2", "pwd")]
    trace.chat(1, [user("q")], assistant(*parts[first]), response_id=response_id)
    trace.chat(1.1, [user("q")], assistant(*parts[second]), response_id=response_id, scope="other")
    assert captured(trace) == ["user: q", "assistant: a", "call ls {}", "call pwd {}"]


@pytest.mark.parametrize("carrier", ["event", "log"])
def test_a_failure_that_only_an_exception_shows_is_not_folded_into_its_retry(carrier):
    trace = Trace()
    span = trace.chat(1, [user("q")], events=[("exception", THROWN)] if carrier == "event" else ())
    if carrier == "log":
        trace.log(span, "gen_ai.client.operation.exception", attributes=THROWN)
    trace.chat(2, [user("q")], assistant("a"))
    assert captured(trace) == ["user: q", "error: The model call failed: RateLimit: slow down", "assistant: a"]


def test_an_exception_beside_a_result_is_no_failure():
    trace = Trace()
    trace.tool(1, "ls", "c1", {}, "x", events=[("exception", THROWN)])
    document, report = assembled(trace.exports())
    assert (story(document), report["status"], report["warning"]) == (["call ls {}", "result ls: x"], "captured", None)


def test_content_is_read_from_a_log_whether_in_its_body_or_its_attributes():
    new, old = Trace(), Trace()
    new.log(new.chat(1), DETAILS, {"gen_ai.input.messages": [user("q")], "gen_ai.output.messages": [assistant("a")]})
    span = old.chat(1)
    old.log(span, "gen_ai.user.message", attributes={"content": "q"})
    old.log(span, "gen_ai.choice", attributes={"message.content": "a"})
    assert captured(new) == captured(old) == ["user: q", "assistant: a"]


def test_a_result_in_a_log_of_the_tools_span_is_its_result():
    trace = Trace()
    trace.log(trace.tool(1, "ls", "c1", {}), "gen_ai.tool.message", {"id": "c1", "content": "x"})
    assert captured(trace) == ["call ls {}", "result ls: x"]


def test_messages_may_each_be_json_in_a_list():
    trace = Trace()
    trace.chat(1, reply=assistant("a"), more={"gen_ai.input.messages": [json.dumps(user("q"))]})
    assert captured(trace) == ["user: q", "assistant: a"]


def test_json_that_was_encoded_twice_and_cut_gives_its_start():
    trace = Trace()
    trace.chat(1, json.dumps(json.dumps([user("q"), user("long text")]))[:-11], assistant("a"))
    document, report = assembled(trace.exports())
    assert (story(document), finding_ids(report)) == (["user: q", "user: long ", "assistant: a"], ["cut_json"])


def test_an_agent_is_named_by_its_span_where_no_attribute_names_it():
    trace = Trace()
    agent = trace.span("invoke_agent banker", 0, 2, {"gen_ai.operation.name": "invoke_agent"})
    trace.chat(1, [user("q")], assistant("a"), parent=agent)
    events = assembled(trace.exports())[0]["events"]
    assert {event["data"]["attributes"]["otel.agent_name"] for event in events} == {"banker"}
