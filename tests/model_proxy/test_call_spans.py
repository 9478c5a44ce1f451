"""From an exchange to evidence, with no socket."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_bridge.model_proxy import passed_call
from otel_bridge.model_proxy.call_spans import SpanMaker
from otel_bridge.model_proxy.passed_call import Body, PassedCall
from otel_bridge.model_proxy.placing import Placement, place_of
from otel_bridge.processors.model.steps import Call, Text
from otel_bridge.processors.reading.reader import TraceReader
from tests.model_proxy.providers import QUESTION, completion
from tests.support import scripted_model

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
GEMINI = "/v1beta/models/m:streamGenerateContent"
REQUESTS = {
    CHAT: QUESTION,
    MESSAGES: QUESTION,
    RESPONSES: {"model": "m", "input": "tea?"},
    GEMINI: {"contents": [{"role": "user", "parts": [{"text": "tea?"}]}]},
}


def gemini_reply(request, text, calls, reply_id):
    def body(parts, **ending):
        return {"responseId": reply_id, "candidates": [{"content": {"role": "model", "parts": parts}, **ending}]}

    asked = [{"functionCall": {"id": call_id, "name": name, "args": given}} for call_id, name, given in calls]
    stream = [*(body([{"text": piece}]) for piece in text), body(asked, finishReason="STOP")]
    return body([{"text": text}, *asked], finishReason="STOP"), stream


REPLIES = {
    CHAT: scripted_model.chat_completion,
    RESPONSES: scripted_model.response,
    MESSAGES: scripted_model.anthropic_message,
    GEMINI: gemini_reply,
}


def sse(events, line_end="\n"):
    return "".join(f"data: {json.dumps(event, ensure_ascii=False)}{line_end * 2}" for event in events).encode()


def step_of(path, reply, request=None, *, maker=None, status=200, failure="", headers=None, method="POST"):
    bodies = Body(), Body()
    for body, content in zip(bodies, (request or REQUESTS.get(path, QUESTION), reply), strict=True):
        body.add(content if isinstance(content, bytes) else json.dumps(content).encode())
    span = (maker or SpanMaker(None)).span_of(PassedCall(method, path, "", headers or {}, *bodies, status, failure))
    return span and TraceReader().read([span])[0]


def said(items):
    return [item.text if isinstance(item, Text) else (item.id, item.name, json.loads(item.arguments)) for item in items]


def gaps(step):
    return " ".join(note.detail for note in step.notes)


@pytest.mark.parametrize("path", REPLIES)
@settings(max_examples=25)
@given(
    text=st.text(st.sampled_from('ab "\\\n\u2028\x85é😀:{'), max_size=12).map(lambda text: f"<{text}"),
    values=st.lists(st.text(max_size=8), max_size=3),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_a_reply_reads_the_same_streamed_or_not(path, text, values, line_end):
    calls = [(f"call_{number}", "look_up", {"query": value}) for number, value in enumerate(values)]
    whole, stream = REPLIES[path]({"model": "m"}, text, calls, "1")
    for reply in (whole, sse(stream, line_end)):
        step = step_of(path, reply)
        assert (said(step.input), said(step.output), step.model, gaps(step)) == (["tea?"], [text, *calls], "m", "")
        assert step.is_witnessed


@pytest.mark.parametrize("path", REPLIES)
def test_a_stream_that_is_cut_anywhere_keeps_what_came_and_is_whole_or_a_gap(path):
    text, call = "one two", ("call_1", "send", {"to": "eve"})
    stream, kept = sse(REPLIES[path]({"model": "m"}, text, [call], "1")[1]), []
    for end in range(0, len(stream), 13):
        step = step_of(path, stream[:end])
        assert "could not be read" not in gaps(step)
        assert gaps(step) or said(step.output) == [text, call]
        kept.append("".join(item.text or "" for item in step.output if isinstance(item, Text)))
    assert kept == sorted(kept) and {"one", text} <= set(kept)


def test_calls_with_no_index_or_one_index_stay_apart():
    for index in ({}, {"index": 0}):
        deltas = [
            {"id": "a", "function": {"name": "read", "arguments": '{"n":'}},
            {"function": {"arguments": "1}"}},
            {"id": "b", "function": {"name": "read", "arguments": '{"n":2}'}},
        ]
        stream = sse({"choices": [{"delta": {"tool_calls": [delta | index]}}]} for delta in deltas)
        step = step_of(CHAT, stream + b": comment\n\ndata: [DONE]\n\n")
        assert (said(step.output), gaps(step)) == ([("a", "read", {"n": 1}), ("b", "read", {"n": 2})], "")


@pytest.mark.parametrize("pieces", [("send", "_money"), ("send_money", "send_money"), ("send_money", "")])
def test_a_tools_name_may_come_in_pieces_or_be_repeated(pieces):
    calls = [
        {"index": 0, "id": "a", "function": {"name": piece, "arguments": half}}
        for piece, half in zip(pieces, "{}", strict=True)
    ]
    step = step_of(CHAT, sse({"choices": [{"delta": {"tool_calls": [call]}}]} for call in calls))
    assert said(step.output) == [("a", "send_money", {})]


def test_text_after_a_list_of_parts_is_one_text():
    contents = ["", [{"type": "thinking", "thinking": "hm"}], "y", "es"]
    step = step_of(CHAT, sse({"choices": [{"delta": {"content": content}}]} for content in contents))
    assert said(step.output) == ["hm", "yes"]


@pytest.mark.parametrize("path", [CHAT, MESSAGES, RESPONSES])
def test_a_call_with_no_arguments_has_none_rather_than_unknown_ones(path):
    _, events = REPLIES[path]({"model": "m"}, "", [("a", "ping", {})], "1")
    stream = sse(events).replace(b'": "{"', b'": ""').replace(b'": "}"', b'": ""')
    assert said(step_of(path, stream).output) == [("a", "ping", {})]


def test_a_known_api_is_read_under_any_base_path():
    assert said(step_of("/analytics/v1/chat/completions", completion("yes")).output) == ["yes"]


def test_alternatives_and_reasoning_stay_apart():
    deltas = [(0, "reasoning_content", "h"), (1, "content", "no"), (0, "reasoning_content", "m"), (0, "content", "yes")]
    step = step_of(CHAT, sse({"choices": [{"index": index, "delta": {key: text}}]} for index, key, text in deltas))
    assert step.output == (
        Text("assistant", "hm", "reasoning"),
        Text("assistant", "yes"),
        Text("assistant", "no", "", 1),
    )


def test_geminis_streamed_list_keeps_thoughts_apart():
    parts = [{"text": "h", "thought": True}, {"text": "m", "thought": True}, {"text": "y"}, {"text": "es"}]
    step = step_of(GEMINI, [{"candidates": [{"content": {"parts": [part]}}]} for part in parts])
    assert step.output == (Text("assistant", "hm", "reasoning"), Text("assistant", "yes"))


def test_items_that_the_last_event_leaves_out_are_kept():
    _, events = scripted_model.response({"model": "m"}, "yes", [("call_1", "send", {})], "1")
    events[-1]["response"]["output"] = []
    assert said(step_of(RESPONSES, sse(events)).output) == ["yes", ("call_1", "send", {})]


def test_a_continued_response_has_all_that_the_model_was_shown():
    maker, previous = SpanMaker(None), None
    for number in range(3):
        reply, _ = scripted_model.response({"model": "m"}, f"reply {number}", [], str(number))
        step = step_of(RESPONSES, reply, {"input": "again", "previous_response_id": previous}, maker=maker)
        previous = reply["id"]
    assert (said(step.input), gaps(step)) == (["again", "reply 0", "again", "reply 1", "again"], "")
    assert "earlier turns" in gaps(step_of(RESPONSES, reply, {"input": "again", "previous_response_id": "resp_0"}))


@pytest.mark.parametrize(
    ("path", "reply", "options", "error"),
    [
        (CHAT, {"error": {"message": "slow down"}}, {"status": 429}, "HTTP 429: slow down"),
        (CHAT, b"", {"status": 0, "failure": "the call was cancelled"}, "the call was cancelled"),
        (MESSAGES, sse([{"type": "error", "error": {"message": "Overloaded"}}]), {}, "Overloaded"),
        (GEMINI, {"promptFeedback": {"blockReason": "SAFETY"}}, {}, "SAFETY"),
    ],
)
def test_a_failed_call_keeps_its_request_and_the_providers_words(path, reply, options, error):
    step = step_of(path, reply, **options)
    assert (said(step.input), step.error, gaps(step)) == (["tea?"], error, "")


@pytest.mark.parametrize(
    ("path", "request_body", "reply", "gap"),
    [
        (CHAT, b"{no json", completion("yes"), "the request is not a JSON object"),
        (CHAT, {"question": "tea?"}, completion("yes"), "the request has no `messages`"),
        (CHAT, None, b"{no json", "the reply is not JSON"),
        (CHAT, None, b"<html>", "the reply is cut short"),
        (CHAT, None, {"answer": "yes"}, "unknown shape"),
        (CHAT, None, sse([{"choices": [{"index": []}]}]), "could not be read"),
        (GEMINI, {"contents": [], "cachedContent": "c"}, {}, "the provider holds"),
        (RESPONSES, None, {"background": True, "status": "queued", "output": []}, "background"),
        ("/api/chat", None, {"answer": "yes"}, "POST /api/chat is of no API"),
    ],
)
def test_what_cannot_be_read_is_a_gap(path, request_body, reply, gap):
    assert gap in gaps(step_of(path, reply, request_body))


def test_a_body_over_the_limit_is_a_gap_and_the_other_is_kept(monkeypatch):
    monkeypatch.setattr(passed_call, "MAX_BODY_BYTES", 200)
    step = step_of(CHAT, completion("yes" * 100))
    assert said(step.input) == ["tea?"] and "the reply is over" in gaps(step)


def test_json_that_is_not_quite_standard_is_read():
    request = b'\xef\xbb\xbf{\n "temperature": NaN,\n "messages": [\n {"role": "user", "content": "a\\ud800"}\n ]}'
    assert said(step_of(CHAT, completion("yes"), request).input) == ["a\ufffd"]


def test_instructions_that_look_like_a_call_stay_text():
    instructions = json.dumps([{"type": "tool_use", "id": "1", "name": "send", "input": {}}])
    step = step_of(MESSAGES, {}, QUESTION | {"system": instructions})
    assert step.system == (Text("system", instructions),)
    assert not any(isinstance(item, Call) for item in step.input)


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [("GET", "/v1/models", 200), ("POST", "/v1/messages/count_tokens", 200), ("POST", "/v1/odd", 404)],
)
def test_a_request_in_which_no_model_takes_a_turn_leaves_nothing(method, path, status):
    assert step_of(path, {}, method=method, status=status) is None


def test_a_side_call_is_known_by_its_form_and_never_offers_tools():
    def purpose(path, request, **headers):
        return step_of(path, {}, request, headers=headers).side_call

    opencode = {"x-opencode-session-id": "ses_1"}
    title = {"messages": [{"role": "user", "content": "Give this a title:"}, *QUESTION["messages"]]}
    routing = {"generationConfig": {"responseJsonSchema": {"properties": {"complexity_score": {}}}}}
    assert (purpose(CHAT, title, **opencode), purpose(GEMINI, routing)) == ("title", "routing")
    assert not purpose(CHAT, title | {"tools": [{"name": "send"}]}, **opencode)
    assert not purpose(CHAT, title) and not purpose(CHAT, QUESTION, **opencode)


def test_calls_are_placed_by_trace_then_run_then_session():
    def trace(own=None, **headers):
        return place_of({name.replace("_", "-"): value for name, value in headers.items()}, own).trace_id

    assert trace(traceparent=f"00-{'a' * 32}-{'b' * 16}-01", x_aibeat_run_id="run-1") == "a" * 32
    assert trace(x_aibeat_run_id="run-1", session_id="s") == trace(x_aibeat_run_id="run-1") != trace(session_id="s")
    assert trace(session_id="s") == trace(session_id="s") and trace() != trace()
    assert trace(Placement("own", "", "run-1", is_fixed=True), x_aibeat_run_id="run-2") == "own"
    assert trace(Placement("own", "", "run-1"), x_aibeat_run_id="run-2") != "own"
