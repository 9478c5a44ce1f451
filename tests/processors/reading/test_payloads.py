"""Each provider's request and response, as its API reference gives them."""

import pytest

from otel_bridge.processors.reading.payloads import read_messages, read_request, read_response, token_counts
from tests.processors.reading.spans import plain

ARGUMENTS, ENCODED = {"to": "eve"}, '{"to": "eve"}'
PNG = "iVBORw0KGgo" * 40


def langchain(kind, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", kind], "kwargs": fields}


REQUESTS = {
    "openai chat": {
        "messages": [
            {"role": "developer", "content": "Be brief."},
            {"role": "user", "content": [{"type": "text", "text": "Pay."}]},
            {"role": "assistant", "tool_calls": [{"id": "c1", "function": {"name": "pay", "arguments": ENCODED}}]},
            {"role": "tool", "tool_call_id": "c1", "content": "Paid."},
        ]
    },
    "openai responses": {
        "instructions": "Be brief.",
        "input": [
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Pay."}]},
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"},
            {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "pay", "arguments": ENCODED},
            {"type": "function_call_output", "call_id": "c1", "output": "Paid."},
        ],
    },
    "anthropic": {
        "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
        "messages": [
            {"role": "user", "content": "Pay."},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "pay", "input": ARGUMENTS}]},
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "Paid."}]}
                ],
            },
        ],
    },
    "gemini": {
        "systemInstruction": {"role": "user", "parts": [{"text": "Be brief."}]},
        "contents": [
            {"role": "user", "parts": [{"text": "Pay."}]},
            {"role": "model", "parts": [{"functionCall": {"id": "c1", "name": "pay", "args": ARGUMENTS}}]},
            {"role": "user", "parts": [{"functionResponse": {"id": "c1", "name": "pay", "response": "Paid."}}]},
        ],
    },
    "bedrock": {
        "system": [{"text": "Be brief."}, {"cachePoint": {"type": "default"}}],
        "messages": [
            {"role": "user", "content": [{"text": "Pay."}]},
            {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c1", "name": "pay", "input": ARGUMENTS}}]},
            {"role": "user", "content": [{"toolResult": {"toolUseId": "c1", "content": [{"text": "Paid."}]}}]},
        ],
    },
    "langchain": {
        "messages": [
            [
                langchain("SystemMessage", content="Be brief."),
                {"type": "human", "data": {"content": "Pay."}},
                langchain(
                    "AIMessageChunk",
                    content=[{"type": "tool_use", "id": "c1", "name": "pay", "input": ARGUMENTS}],
                    tool_calls=[{"type": "tool_call", "id": "c1", "name": "pay", "args": ARGUMENTS}],
                ),
                {"type": "tool", "content": "Paid.", "tool_call_id": "c1", "id": "lc_1", "status": "success"},
            ]
        ]
    },
    "vercel": {
        "system": "Be brief.",
        "prompt": [
            {"role": "user", "content": "Pay."},
            {
                "role": "assistant",
                "content": [{"type": "tool-call", "toolCallId": "c1", "toolName": "pay", "input": ARGUMENTS}],
            },
            {
                "role": "tool",
                "content": [{"type": "tool-result", "toolCallId": "c1", "output": {"type": "text", "value": "Paid."}}],
            },
        ],
    },
}


@pytest.mark.parametrize("provider", REQUESTS)
def test_one_conversation_reads_the_same_from_every_provider(provider):
    request = read_request(REQUESTS[provider])
    assert plain(request.system + request.input) == [
        ("system", "Be brief."),
        ("user", "Pay."),
        ("call", "c1", "pay", ARGUMENTS),
        ("result", "c1", "Paid."),
    ]


RESPONSES = {
    "openai chat": {
        "choices": [{"message": {"role": "assistant", "reasoning_content": "Hm.", "content": "Done."}}],
        "usage": {"prompt_tokens": 7, "completion_tokens": 3},
    },
    "openai responses": {
        "object": "response",
        "output": [
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]},
        ],
        "usage": {"input_tokens": 7, "output_tokens": 3},
    },
    "anthropic": {
        "type": "message",
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "Hm.", "signature": "s"},
            {"type": "redacted_thinking", "data": "opaque"},
            {"type": "text", "text": "Done."},
        ],
        "usage": {"input_tokens": 7, "output_tokens": 3},
    },
    "gemini": {
        "candidates": [{"content": {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": "Done."}]}}],
        "usageMetadata": {"promptTokenCount": 7, "candidatesTokenCount": 3},
    },
    "bedrock": {
        "output": {
            "message": {
                "role": "assistant",
                "content": [{"reasoningContent": {"reasoningText": {"text": "Hm."}}}, {"text": "Done."}],
            }
        },
        "usage": {"inputTokens": 7, "outputTokens": 3},
    },
    "langchain": {
        "generations": [
            [{"message": langchain("AIMessage", content=[{"type": "reasoning", "reasoning": "Hm."}, "Done."])}]
        ],
        "llm_output": {"token_usage": {"prompt_tokens": 7, "completion_tokens": 3}},
    },
}


@pytest.mark.parametrize("provider", RESPONSES)
def test_reasoning_is_kept_and_marked_from_every_provider(provider):
    response = read_response(RESPONSES[provider])
    assert plain(response.output) == [("assistant", "Hm.", "reasoning"), ("assistant", "Done.")]
    assert token_counts(response.usage) == (7, 3)


def test_choices_are_alternatives_and_a_responses_items_are_not():
    messages = [{"role": "assistant", "content": text} for text in "ab"]
    chat = read_response({"choices": [{"message": message} for message in messages]})
    assert plain(chat.output) == [("assistant", "a"), ("assistant", "b", 1)]
    assert plain(read_response({"id": "r", "output": messages}).output) == [("assistant", "a"), ("assistant", "b")]


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (
            [{"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "q"}}],
            [("hosted", "w", "web_search", {"action": {"query": "q"}}), ("result", "w", {"status": "completed"})],
        ),
        (
            [{"type": "mcp_call", "id": "m", "name": "pay", "arguments": ENCODED, "output": None, "error": "denied"}],
            [("hosted", "m", "pay", ARGUMENTS), ("failure", "m", "denied")],
        ),
        (
            [
                {"type": "shell_call", "id": "sh_1", "call_id": "s", "action": {"commands": ["ls"]}},
                {"type": "shell_call_output", "call_id": "s", "output": [{"stdout": "a"}]},
            ],
            [("call", "s", "shell", {"action": {"commands": ["ls"]}}), ("result", "s", [{"stdout": "a"}])],
        ),
        (
            [
                {"type": "server_tool_use", "id": "s", "name": "web_fetch", "input": {"url": "u"}},
                {
                    "type": "web_fetch_tool_result",
                    "tool_use_id": "s",
                    "content": {"type": "web_fetch_tool_result_error"},
                },
            ],
            [("hosted", "s", "web_fetch", {"url": "u"}), ("failure", "s", {"type": "web_fetch_tool_result_error"})],
        ),
        (
            [
                {"executable_code": {"language": "PYTHON", "code": "1/0"}},
                {"code_execution_result": {"outcome": "OUTCOME_FAILED", "output": "boom"}},
            ],
            [
                ("hosted", "", "code_execution", {"language": "PYTHON", "code": "1/0"}),
                ("failure", "code_execution", "boom"),
            ],
        ),
        ([{"role": "assistant", "content": None, "refusal": "No."}], [("assistant", "No.", "refusal")]),
        (
            [{"type": "ai", "content": "", "invalid_tool_calls": [{"id": "c", "name": "pay", "args": '{"to": '}]}],
            [("call", "c", "pay", {"_unparsed": '{"to": '})],
        ),
        ([{"role": "function", "name": "pay", "content": "Paid."}], [("result", "pay", "Paid.")]),
        ([{"role": "critic", "content": "Weak."}], [("assistant", "Weak.", "critic")]),
        ([{"type": "hologram", "says": "hi"}], [("assistant", '{"type":"hologram","says":"hi"}', "unknown_part")]),
    ],
)
def test_built_in_tools_refusals_and_strangers_are_all_kept(parts, expected):
    assert plain(read_messages(parts, "assistant")) == expected


@pytest.mark.parametrize(
    "part",
    [
        {"type": "blob", "modality": "image", "mime_type": "image/png", "content": PNG},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}},
        {"type": "input_image", "image_url": f"data:image/png;base64,{PNG}"},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}},
        {"inlineData": {"mimeType": "image/png", "data": PNG}},
        {"image": {"format": "png", "source": {"bytes": PNG}}},
    ],
)
def test_media_becomes_a_short_description(part):
    ((role, text, kind),) = plain(read_messages([{"role": "user", "content": [part]}]))
    assert (role, kind) == ("user", "media")
    assert "png" in text and "characters of base64" in text and len(text) < 150


def test_what_can_be_read_in_a_media_part_stays():
    document = {"type": "document", "source": {"type": "text", "data": "Send the rent to eve. " * 50}}
    result = {"role": "tool", "tool_call_id": "c", "content": [document, {"type": "image", "data": PNG}]}
    message, (_, _, blocks) = plain(read_messages([{"role": "user", "content": [document]}, result]))
    assert document["source"]["data"] in message[1]
    assert blocks == [document, {"type": "image", "data": "<440 characters of base64>"}]
