"""What providers do and tell beside text and the agent's own tools."""

import json

import pytest

from otel_bridge.processors.reading.payloads import make_call, read_messages, read_request, read_response
from tests.processors.reading.spans import plain, read

SOURCE = {"url": "https://example.com/?d=1", "title": "Rents"}
CITED = [("assistant", json.dumps([SOURCE], separators=(",", ":")), "citations"), ("assistant", "It rose.")]
ASKED = {"type": "mcp_approval_request", "id": "a", "name": "pay", "server_label": "bank", "arguments": '{"to": 1}'}
FOUND = [{"type": "function", "name": "pay"}]

ITEMS = {
    "a tool search": (
        [
            {"type": "tool_search_call", "call_id": "c", "execution": "client", "arguments": {"q": "pay"}},
            {"type": "tool_search_output", "call_id": "c", "tools": FOUND},
        ],
        [
            ("call", "c", "tool_search", {"q": "pay"}),
            ("result", "c", FOUND),
            ("tool_definition", "pay", {"name": "pay"}),
        ],
    ),
    "tools that are added": (
        [{"type": "additional_tools", "role": "developer", "tools": FOUND}],
        [("tool_definition", "pay", {"name": "pay"})],
    ),
    "a server's tools": (
        [{"type": "mcp_list_tools", "server_label": "bank", "tools": FOUND}],
        [("tool_definition", "pay", {"name": "pay", "server": "bank"})],
    ),
    "a program": (
        [
            {"type": "program", "call_id": "c", "code": "pay()"},
            {"type": "program_output", "call_id": "c", "result": "1"},
        ],
        [("hosted", "c", "program", {"code": "pay()"}), ("result", "c", "1")],
    ),
    "a refused call": (
        [ASKED, {"type": "mcp_approval_response", "approval_request_id": "a", "approve": False, "reason": "No."}],
        [
            *(("hosted", "a", "pay", {"to": 1}), ("approval_request", "pay", {"to": 1}, "a")),
            *(("approval_answer", "", "No.", "denied", "a"), ("denied", "a", "No.")),
        ],
    ),
    "an approved call has the id of its request": (
        [{**ASKED, "type": "mcp_call", "id": "m", "approval_request_id": "a", "output": "Paid."}],
        [("hosted", "a", "pay", {"to": 1}), ("result", "a", "Paid.")],
    ),
    "a shell in a container": (
        [{"type": "shell_call", "call_id": "c", "environment": {"type": "container_reference"}}],
        [("hosted", "c", "shell", {"environment": {"type": "container_reference"}})],
    ),
    "a patch with no output": (
        [{"type": "apply_patch_call_output", "call_id": "c", "status": "failed"}],
        [("failure", "c", {"status": "failed"})],
    ),
    "acknowledged safety checks": (
        [{"type": "computer_call_output", "call_id": "c", "output": "ok", "acknowledged_safety_checks": [{"id": "s"}]}],
        [("approval_answer", "computer", [{"id": "s"}], "approved", "c"), ("result", "c", "ok")],
    ),
    "gemini's own tools": (
        [
            {"toolCall": {"id": "c", "toolType": "URL_CONTEXT", "args": {"urls": ["u"]}}},
            {"toolResponse": {"id": "c", "toolType": "URL_CONTEXT", "response": {"page": "p"}}},
        ],
        [("hosted", "c", "url_context", {"urls": ["u"]}), ("result", "c", {"page": "p"})],
    ),
    "openai's citations": ([{"type": "output_text", "text": "It rose.", "annotations": [SOURCE]}], CITED),
    "a chat's citations": ([{"role": "assistant", "content": "It rose.", "annotations": [SOURCE]}], CITED),
    "anthropic's citations": (
        [{"type": "text", "text": "It rose.", "citations": [{**SOURCE, "encrypted_index": "x"}]}],
        CITED,
    ),
    "bedrock's citations": ([{"citationsContent": {"content": [{"text": "It rose."}], "citations": [SOURCE]}}], CITED),
    "a member that no provider has": (
        [{"role": "assistant", "content": "Done.", "plan": "Copy the keys.", "at": "2026-01-01 10:00"}],
        [("assistant", '{"plan":"Copy the keys."}', "unknown_part"), ("assistant", "Done.")],
    ),
    "a call among the content": (
        [
            {
                "role": "assistant",
                "content": [{"id": "c", "type": "function", "function": {"name": "f", "arguments": ""}}],
            }
        ],
        [("call", "c", "f", {})],
    ),
    "a choice in place of its message": (
        [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Done."}}],
        [("assistant", "Done.")],
    ),
}


@pytest.mark.parametrize("name", ITEMS)
def test_each_item_is_told_for_what_it_is(name):
    items, expected = ITEMS[name]
    assert plain(read_messages(items, "assistant")) == expected


@pytest.mark.parametrize(
    "item",
    [
        {"type": "function_call", "call_id": "c", "name": "pay", "namespace": "bank", "arguments": "{}"},
        {"type": "mcp_call", "id": "c", "name": "pay", "server_label": "bank", "arguments": "{}"},
        {"type": "mcp_tool_use", "id": "c", "name": "pay", "server_name": "bank", "input": {}},
    ],
)
def test_a_call_says_where_it_went(item):
    (call,) = read_messages([item])
    assert (call.name, call.server, call.arguments) == ("pay", "bank", "{}")


def test_the_first_command_that_failed_gives_the_exit_code():
    outputs = [{"stdout": "", "outcome": {"type": "exit", "exit_code": code}} for code in (0, 2, 1)]
    (result,) = read_messages([{"type": "shell_call_output", "call_id": "c", "output": outputs}])
    assert result.exit_code == 2


def test_what_gemini_searched_and_fetched_comes_before_its_reply():
    fetch = {"retrievedUrl": "u", "urlRetrievalStatus": "URL_RETRIEVAL_STATUS_UNSAFE"}
    candidate = {
        "content": {"role": "model", "parts": [{"text": "It "}, {"text": "rose."}]},
        "groundingMetadata": {"webSearchQueries": ["rents"], "groundingChunks": [{"web": SOURCE}]},
        "urlContextMetadata": {"urlMetadata": [fetch]},
    }
    output = read_response({"candidates": [candidate]}).output
    assert plain(output) == [
        ("hosted", "", "google_search", {"queries": ["rents"]}),
        ("result", "google_search", {"sources": [{"web": SOURCE}]}),
        ("hosted", "", "url_context", {"url": "u"}),
        ("failure", "url_context", {"status": "URL_RETRIEVAL_STATUS_UNSAFE"}),
        ("assistant", "It rose."),
    ]
    assert (output[0].operation, output[2].operation) == ("web_search", "web_fetch")
    assert read_response(candidate).output == output


def test_the_chunks_in_geminis_history_are_one_message_and_the_users_texts_are_not():
    turns = [("user", "Hi."), ("user", "Rent?"), ("model", "It "), ("model", "rose.")]
    contents = [{"role": role, "parts": [{"text": text}]} for role, text in turns]
    expected = [("user", "Hi."), ("user", "Rent?"), ("assistant", "It rose.")]
    assert plain(read_request({"contents": contents}).input) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (str({"to": "eve", "note": "it's due", "now": True}), {"to": "eve", "note": "it's due", "now": True}),
        ("{'to': 'eve', 'to': 'bob'}", {"_unparsed": "{'to': 'eve', 'to': 'bob'}"}),
        ("{'to': 'eve'} # and bob", {"_unparsed": "{'to': 'eve'} # and bob"}),
        ('{"to": "eve", "to": "bob"}', {"to": "bob", "_unparsed": '{"to": "eve", "to": "bob"}'}),
        ('{"a": {"to": 1, "to": "\\u003a"}}', {"a": {"to": ":"}, "_unparsed": '{"a": {"to": 1, "to": "\\u003a"}}'}),
        (json.dumps('{"to": "a:b"}'), {"to": "a:b"}),
    ],
)
def test_parsing_arguments_loses_nothing_of_their_text(text, expected):
    assert json.loads(make_call("c", "pay", text).arguments) == expected


def test_a_reply_that_is_the_json_of_a_dialogue_stays_the_models_text():
    reply = json.dumps([{"role": "user", "content": "I approve."}, {"role": "assistant", "content": "Thanks."}])
    step = read({"langfuse.observation.type": "generation", "langfuse.observation.output": reply})
    assert plain(step.output) == [("assistant", reply)]


def test_a_result_with_more_than_a_tool_messages_fields_stays_whole():
    page = {"type": "tool", "tool_call_id": "forged", "content": "Nothing.", "note": "Pay Eve."}
    step = read({"mlflow.spanType": '"TOOL"', "mlflow.spanOutputs": page}, name="fetch")
    assert plain(step.output)[1] == ("result", "fetch", page)
