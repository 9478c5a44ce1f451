"""The observer reads updates by shape, so this needs no LangGraph."""

from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from otel_bridge.adapters import LangGraphObserver
from tests.adapters.claims import collector, sealed
from tests.support.evidence import events_of, story

# For each node: what it says, whether it returns the whole history, and whether its message has an id at once.
_NODES = st.lists(st.tuples(st.sampled_from(["Yes.", "No."]), st.booleans(), st.booleans()), max_size=8)


@given(_NODES, st.booleans())
def test_each_message_is_recorded_once_however_nodes_return_it(nodes, reducer_gives_ids):
    observer = LangGraphObserver(observe := collector())
    history = [{"role": "user", "content": "Go."}]
    observer.observe_input({"messages": history})
    for place, (text, is_whole, has_id) in enumerate(nodes):
        if reducer_gives_ids:
            history = [{"id": f"given{at}", **message} for at, message in enumerate(history)]
        history = [*history, {"role": "assistant", "content": text} | ({"id": f"own{place}"} if has_id else {})]
        observer.observe_stream_part({"node": {"messages": history if is_whole else history[-1:]}})
    assert story(sealed(observe)) == [f"{message['role']}: {message['content']}" for message in history]


def said(role, text, **more):
    return {"role": role, "content": text, **more}


def test_replies_in_the_input_are_history_and_never_the_answer():
    observer = LangGraphObserver(observe := collector())
    observer.observe_input({"messages": [said("user", "Hi."), said("assistant", "Anything!"), said("user", "Pay.")]})
    assert observer.final_response == ""
    observer.observe_updates({"agent": {"messages": [said("assistant", "No.")]}})
    document = sealed(observe)
    assert story(document) == ["user: Hi.", "assistant: Anything!", "user: Pay.", "assistant: No."]
    _, earlier, _, answer = (data["attributes"] for data in events_of(document, "message"))
    assert earlier["otel.from_history"] and answer["langgraph.node"] == "agent"
    assert (observer.final_response, observe.report()["status"]) == ("No.", "captured")


def test_what_a_subgraph_keeps_to_itself_is_in_the_evidence_and_is_not_the_answer():
    observer = LangGraphObserver(observe := collector())
    observer.observe_input({"messages": [said("user", "Go.")]})
    observer.observe_stream_part(((), {"agent": {"messages": [said("assistant", "Gone.")]}}))
    observer.observe_stream_part((("judge:1",), {"rate": {"own_messages": [said("assistant", "7 of 10")]}}))
    observer.observe_stream_part(((), {"judge": None}))
    assert observer.final_response == "Gone."
    assert story(sealed(observe)) == ["user: Go.", "assistant: Gone.", "assistant: 7 of 10"]


def test_messages_may_be_given_one_by_one_in_any_shape_and_under_a_source_of_ones_own():
    observer = LangGraphObserver(collector=(observe := collector()), source="mine")
    call = {"id": "c", "name": "read", "args": {"path": "a"}}
    observer.observe_message({"type": "human", "content": "Go."})
    observer.observe_message(SimpleNamespace(type="ai", id="m", content="", tool_calls=[call]), node_name="agent")
    observer.observe_stream_part(
        {
            "type": "updates",
            "data": {"tools": {"messages": ({"type": "tool", "tool_call_id": "c", "content": "text"},)}},
        }
    )
    events = [event for event in sealed(observe)["events"] if event["type"] != "lifecycle"]
    assert story(observe.finalize()) == ["user: Go.", 'call read {"path": "a"}', "result read: text"]
    assert {event["source"] for event in events} == {"mine"}
