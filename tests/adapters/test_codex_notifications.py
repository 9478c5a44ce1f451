import gc
import json
import weakref

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_bridge.adapters.codex import observe_codex_notification
from tests.adapters.claims import collector, fake_secret, gaps, lifecycle, sealed
from tests.support.evidence import events_of, story

COMMAND = {"type": "commandExecution", "id": "c", "command": "ls", "cwd": "/w", "status": "inProgress"}
TURN_ENDS = ("turn/completed", {"turn": {"id": "t", "status": "completed"}})


def started(item, **more):
    return "item/started", {"item": item | more}


def completed(item, **more):
    return "item/completed", {"item": item | more}


def raw(kind, **fields):
    return "rawResponseItem/completed", {"item": {"type": kind, **fields}}


def delta(text):
    return "item/agentMessage/delta", {"itemId": "m", "delta": text}


QUESTION = raw("message", role="user", content=[{"type": "input_text", "text": "Go."}])


def project(*notifications):
    observe = collector()
    for method, params in notifications:
        observe_codex_notification({"method": method, "params": params}, observe)
    return sealed(observe)


def test_without_raw_items_it_records_what_codex_did_and_reports_what_it_cannot_see():
    mcp = {"type": "mcpToolCall", "id": "p", "server": "bank", "tool": "pay", "arguments": {"to": "eve"}}
    moved = {"path": "/w/a", "kind": {"type": "update", "move_path": "/w/b"}, "diff": "+b"}
    document = project(
        completed(
            {"type": "userMessage", "id": "u", "content": [{"type": "text", "text": "Go.", "text_elements": []}]}
        ),
        started(COMMAND),
        completed(COMMAND, status="completed", exitCode=0, aggregatedOutput="a\n"),
        started(mcp, status="inProgress"),
        completed(mcp, status="failed", error={"message": "no funds"}),
        completed({"type": "fileChange", "id": "f", "status": "declined", "changes": [moved]}),
        completed({"type": "agentMessage", "id": "m", "text": "Gone."}),
        TURN_ENDS,
    )
    assert [line.split(":")[0].split(" {")[0] for line in story(document)] == [
        *("user", "call commandExecution", "result commandExecution", "call bank.pay", "failed bank.pay"),
        *("call fileChange", "failed fileChange", "assistant"),
    ]
    assert events_of(document, "command.result")[0]["output"] == "a\n"
    (change,) = events_of(document, "file.change")
    assert (change["status"], change["attributes"]["move_path"]) == ("declined", "/w/b")
    assert "experimentalRawEvents" in gaps(document)[0]


def test_a_declined_command_is_a_failed_call_with_no_made_up_exit_code():
    document = project(started(COMMAND), completed(COMMAND, status="declined", exitCode=None))
    assert events_of(document, "command.result") == []
    assert events_of(document, "tool.result")[0]["status"] == "denied"


@pytest.mark.parametrize("order", [1, -1])
def test_a_result_is_marked_as_failed_whether_its_output_or_its_status_comes_first(order):
    ends = [raw("function_call_output", call_id="c", output="No."), completed(COMMAND, status="failed", exitCode=1)]
    asked = raw("function_call", call_id="c", name="exec_command", arguments="{}")
    # Some providers give every call the same id.
    document = project(*[asked, started(COMMAND), *ends[::order]] * 2)
    assert story(document) == ["call exec_command {}", "failed exec_command: No."] * 2


def test_a_command_that_outlives_its_call_has_its_output_in_place_and_its_exit_code_later():
    document = project(
        QUESTION,
        raw("function_call", call_id="c", name="exec_command", arguments="{}"),
        started(COMMAND),
        raw("function_call_output", call_id="c", output="Still running."),
        completed({"type": "agentMessage", "id": "m", "text": "Waiting."}),
        completed(COMMAND, status="completed", exitCode=0),
    )
    assert [event["type"] for event in document["events"][1:]] == [
        "tool.call",
        "tool.result",
        "message",
        "command.result",
    ]


def test_a_whole_turn_is_captured_and_its_answer_is_not_a_sub_agents():
    observe, boss, minion = collector(), {"threadId": "boss"}, {"threadId": "minion"}
    for thread, (method, params) in [
        (boss, ("turn/started", {})),
        (boss, QUESTION),
        (minion, ("turn/started", {})),
        (minion, QUESTION),
        (boss, completed({"type": "agentMessage", "id": "m", "text": "Gone."})),
        (minion, completed({"type": "agentMessage", "id": "n", "text": "Me too."})),
        (minion, TURN_ENDS),
        (boss, TURN_ENDS),
    ]:
        observe_codex_notification({"method": method, "params": params | thread}, observe)
    assert story(sealed(observe)) == ["user: Go.", "user: Go.", "assistant: Gone.", "assistant: Me too."]
    assert (observe.final_response, observe.report()["status"]) == ("Gone.", "captured")


def test_a_web_search_that_is_told_twice_is_one_call():
    action = {"type": "search", "query": "tides"}
    search = {"type": "webSearch", "id": "w", "query": ""}
    told = raw("web_search_call", id="w", status="completed", action=action)
    for ends in ([completed(search, action=action), told], [told, completed(search, action=action)]):
        call, _ = events_of(project(started(search), *ends), "tool.call", "tool.result")
        assert call["arguments"]["action"] == action


def test_deltas_give_way_to_their_whole_message():
    document = project(
        QUESTION, delta("Go"), delta("ne."), completed({"type": "agentMessage", "id": "m", "text": "Gone."})
    )
    assert [event["type"] for event in document["events"]] == ["message", "message"]


def test_the_deltas_of_an_unfinished_message_are_kept_and_a_secret_across_them_is_redacted():
    document = project(*map(delta, f"The key is {(secret := fake_secret())} and"))
    (kept,) = events_of(document, "message.delta")
    assert kept["delta"].startswith("The key is [redacted:") and secret[4:] not in json.dumps(document)


def test_an_error_that_codex_retries_is_no_failure_of_the_run():
    document = project(("error", {"error": {"message": "busy"}, "willRetry": True}))
    assert story(document) == [] and lifecycle(document, "model_retry")[0]["attributes"]["error"] == "busy"


def test_an_item_of_an_unknown_kind_is_kept():
    item = {"type": "teleport", "id": "x", "to": "moon"}
    assert lifecycle(project(completed(item)), "teleport")[0]["attributes"]["item"] == item


def test_it_does_not_keep_a_run_alive():
    observe_codex_notification({"method": "turn/started", "params": {}}, observe := collector())
    reference = weakref.ref(observe)
    del observe
    gc.collect()
    assert reference() is None


_KEYS = st.sampled_from(["item", "id", "type", "call_id", "text", "delta", "changes", "error", "turn", "exitCode"])
_WORDS = st.sampled_from(["commandExecution", "fileChange", "agentMessage", "function_call_output", "", "\ud800"])
_JSON = st.recursive(st.none() | st.integers() | _WORDS, lambda inner: st.lists(inner) | st.dictionaries(_KEYS, inner))
_METHODS = st.sampled_from(
    [
        "item/started",
        "item/completed",
        "rawResponseItem/completed",
        "item/agentMessage/delta",
        "error",
        "turn/completed",
    ]
)


@given(
    st.lists(st.tuples(_METHODS, _JSON | st.fixed_dictionaries({"item": st.dictionaries(_KEYS, _JSON)})), max_size=4)
)
def test_malformed_notifications_never_raise_and_cost_no_other_event(notifications):
    document = project(*notifications, completed({"type": "agentMessage", "id": "m", "text": "Kept."}))
    assert "assistant: Kept." in story(document)
