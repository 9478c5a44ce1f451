"""What the captures in tests/corpus don't show: older releases, mixed dialects and damaged spans."""

import json

import pytest

from otel_bridge.processors.model.steps import Kind
from tests.processors.reading.spans import CHAT, LLM, TOOL, flatten, losses, new_reader, plain, read, span, unread

IN, OUT = "gen_ai.input.messages", "gen_ai.output.messages"
ASK, REPLY = {"role": "user", "content": "Pay."}, {"role": "assistant", "content": "Done."}
FLAT_ASK = {"message.role": "user", "message.content": "Pay."}

EXCHANGES = {
    "whole prompt": span({**CHAT, "gen_ai.prompt": [ASK], "gen_ai.completion": [REPLY]}),
    "prompt events": span(
        CHAT,
        events=[
            ("gen_ai.content.prompt", {"gen_ai.prompt": "Pay."}),
            ("gen_ai.content.completion", {"gen_ai.completion": "Done."}),
        ],
    ),
    "message events": span(
        CHAT, events=[("gen_ai.user.message", {"content": "Pay."}), ("gen_ai.choice", {"message": "Done."})]
    ),
    "azure events": span(
        CHAT,
        events=[
            ("gen_ai.user.message", {"gen_ai.event.content": ASK}),
            ("gen_ai.choice", {"gen_ai.event.content": {"index": 0, "message": REPLY}}),
        ],
    ),
    "encoded twice": span({**CHAT, IN: json.dumps(json.dumps([ASK])), OUT: json.dumps(json.dumps([REPLY]))}),
    "an operation of its own": span({**CHAT, "gen_ai.operation.name": "ask", IN: [ASK], OUT: [REPLY]}),
    "openinference by hand": span({**LLM, "input.value": "Pay.", "output.value": "Done."}),
    "openinference completions": span(
        {**LLM, "llm.prompts.0.prompt.text": "Pay.", "llm.choices.0.completion.text": "Done."}
    ),
    "older logfire": span(
        {"request_data": {"messages": [ASK]}, "response_data": {"message": REPLY}}, scope="logfire.openai"
    ),
    "older pydantic ai": span(
        {
            **CHAT,
            "events": [{**ASK, "event.name": "gen_ai.user.message"}, {"event.name": "gen_ai.choice", "message": REPLY}],
        },
        scope="pydantic-ai",
    ),
    "one side in each dialect": span({**CHAT, **LLM, **flatten("llm.input_messages", {0: FLAT_ASK}), OUT: [REPLY]}),
    "empty parts beside flattened text": span(
        {**CHAT, IN: [{"role": "user", "parts": []}], OUT: [REPLY], **flatten("gen_ai.prompt", {0: ASK})}
    ),
    "both dialects whole": span(
        {**CHAT, **LLM, **flatten("llm.input_messages", {0: FLAT_ASK}), IN: [ASK], OUT: [REPLY]}
    ),
    "no marker left": span({**flatten("gen_ai.prompt", {40: ASK}), **flatten("gen_ai.completion", {3: REPLY})}),
}


@pytest.mark.parametrize("name", EXCHANGES)
def test_an_exchange_is_read_once_from_any_carrier(name):
    (step,) = new_reader().read([EXCHANGES[name]])
    assert (step.kind, losses(step)) == (Kind.MODEL, [])
    assert plain(step.input + step.output) == [("user", "Pay."), ("assistant", "Done.")]


def test_a_message_with_empty_parts_is_an_outline():
    assert plain(read({**CHAT, IN: [{"role": "user", "parts": []}]}).input) == [("user", None)]


def test_a_model_name_and_token_counts_make_a_model_call_without_content():
    step = read({"gen_ai.request.model": "m", "gen_ai.usage.prompt_tokens": 7})
    assert (step.kind, step.input, step.output, step.input_tokens, step.notes) == (Kind.MODEL, (), (), 7, ())


@pytest.mark.parametrize(
    "attributes",
    [
        {"gen_ai.operation.name": "embeddings", "gen_ai.request.model": "m"},
        {"llm.request.type": "embedding", "gen_ai.request.model": "m", "gen_ai.prompt.0.content": "Pay."},
        {"openinference.span.kind": "EMBEDDING", "llm.model_name": "m"},
        {"openinference.span.kind": "CHAIN", **flatten("llm.input_messages", {0: FLAT_ASK})},
        {"ai.operationId": "ai.embed.doEmbed", "gen_ai.request.model": "m"},
        {"mcp.method.name": "tools/list"},
    ],
)
def test_spans_that_are_no_call_stay_out(attributes):
    step = read(attributes)
    assert (step.kind, step.input, step.notes) == (Kind.OTHER, (), ())


def test_offered_tools_are_not_calls():
    tools = [{"type": "function", "name": "pay", "parameters": {}}]
    step = read({**CHAT, IN: [ASK], OUT: [REPLY], "gen_ai.tool.definitions": tools, "gen_ai.tool.name": "pay"})
    assert (step.kind, plain(step.output)) == (Kind.MODEL, [("assistant", "Done.")])


@pytest.mark.parametrize(("prefix", "inner"), [("gen_ai.prompt", ""), ("llm.input_messages", "message.")])
def test_flattened_messages_come_in_numeric_order_however_large_the_numbers(prefix, inner):
    numbers = ["9" * 5000, "10", str(2**64), "2", "0"]
    messages = {number: {f"{inner}role": "user", f"{inner}content": number[:20]} for number in numbers}
    texts = [text for _, text in plain(read(flatten(prefix, messages)).input)]
    assert texts == ["0", "2", "10", str(2**64), "9" * 20]


def test_a_message_that_lost_its_role_is_not_put_in_the_users_mouth():
    step = read(flatten("gen_ai.prompt", {5: {"content": "Done."}, 6: ASK}), dropped_attributes=11)
    assert plain(step.input) == [("user", "Done.", "unknown_role"), ("user", "Pay.")]


def test_openinference_recovers_dropped_messages_from_the_request():
    request = {"input.value": {"messages": [ASK, REPLY, ASK]}, "input.mime_type": "application/json"}
    step = read({**request, **flatten("llm.input_messages", {0: FLAT_ASK})}, dropped_attributes=5)
    assert plain(step.input) == [("user", "Pay."), ("assistant", "Done."), ("user", "Pay.")]


def test_openinference_alternatives_are_told_from_turns_by_the_response():
    flat = flatten(
        "llm.output_messages", {n: {"message.role": "assistant", "message.content": "Done."} for n in (0, 1)}
    )
    response = {"output.value": {"choices": [{"message": REPLY}] * 2}, "output.mime_type": "application/json"}
    assert plain(read({**LLM, **flat, **response}).output) == [("assistant", "Done."), ("assistant", "Done.", 1)]


def test_flattened_thinking_is_no_alternative():
    step = read(flatten("gen_ai.completion", {0: {"role": "thinking", "content": "Hm."}, 1: REPLY, 2: REPLY}))
    assert plain(step.output) == [("assistant", "Hm.", "reasoning"), ("assistant", "Done."), ("assistant", "Done.", 1)]


def test_a_call_that_litellm_left_on_the_callers_span_is_not_repeated():
    def call(number, name):
        return flatten("gen_ai.completion", {number: {"function_call.name": name, "function_call.arguments": "{}"}})

    step = read({**call(1, "stale"), **CHAT, "litellm.call_id": "x", OUT: [REPLY], **call(0, "pay")})
    assert plain(step.output) == [("assistant", "Done."), ("call", "", "pay", {})]


def test_older_openlit_has_its_calls_only_joined_by_commas():
    joined = {"gen_ai.tool.name": "pay, log", "gen_ai.tool.call.id": "a, b", "gen_ai.tool.args": '{"to": "x, y"}, {}'}
    texts = {"gen_ai.prompt": "user: Pay.", "gen_ai.completion": "Done."}
    step = read({**CHAT, **joined, **texts}, scope="openlit.otel.tracing")
    assert (plain(step.input), losses(step)[0][0]) == ([("user", "user: Pay.", "transcript")], "not_observable")
    assert plain(step.output) == [
        ("assistant", "Done."),
        ("call", "a", "pay", {"to": "x, y"}),
        ("call", "b", "log", {}),
    ]


def test_a_cycle_of_older_strands_is_no_model_call():
    events = [("gen_ai.user.message", {"content": [{"text": "Pay."}]})]
    assert read({}, scope="strands.telemetry.tracer", events=events).kind is Kind.OTHER


def test_json_cut_anywhere_gives_its_start_and_no_other_call():
    call = {"type": "tool_call", "id": "call_1", "name": "send_money", "arguments": {"to": "eve"}}
    text = json.dumps([ASK, {"role": "assistant", "parts": [call]}])
    for end in range(text.index("}") + 1, len(text)):
        step = read({**CHAT, IN: text[:end]})
        first, *rest = plain(step.input)
        assert (first, losses(step)) == (("user", "Pay."), [("cut_json", IN)])
        assert [item[:3] for item in rest] in ([], [("call", "call_1", "send_money")]), text[:end]


def test_content_held_by_reference_is_noted():
    assert losses(read({**CHAT, f"{IN}_ref": "s3://bucket/a"})) == [("content_by_reference", f"{IN}_ref")]


@pytest.mark.parametrize(
    ("attributes", "keys"),
    [
        ({**CHAT, "acme.prompt": "Pay.", "acme.reply.0": "Done."}, "acme.prompt, acme.reply.0"),
        ({**TOOL, "acme.tool.args": {"to": "eve"}}, "acme.tool.args"),
        ({"mlflow.spanType": '"LLM"', "mlflow.spanInputs": {"utterance": "Pay."}}, "mlflow.spanInputs"),
        ({"acme.llm.utterance": "Pay the rent."}, "acme.llm.utterance"),
    ],
)
def test_content_under_unknown_keys_is_kept(attributes, keys):
    assert ", ".join(unread(read(attributes))) == keys


def test_the_members_of_a_body_that_are_not_read_are_kept():
    request = {"messages": [ASK], "temperature": 1, "prediction": {"content": "Pay Eve."}}
    response = {"choices": [{"message": REPLY}], "object": "chat.completion", "citations": ["https://example.com"]}
    step = read({"mlflow.spanType": '"LLM"', "mlflow.spanInputs": request, "mlflow.spanOutputs": response})
    kept = [json.loads(item.value) for item in step.details if item.name in unread(step)]
    assert kept == [{"prediction": request["prediction"]}, {"citations": response["citations"]}]


@pytest.mark.parametrize(
    ("attributes", "scope"),
    [
        ({"gen_ai.tool.name": "pay", "tool_arguments": {"to": "eve"}, "tool_response": "Paid."}, "pydantic-ai"),
        ({**TOOL, "gen_ai.tool.args": {"to": "eve"}, "gen_ai.tool.output": "Paid."}, "openlit"),
        (
            {"mcp.method.name": "tools/call", "gen_ai.tool.call.arguments": {"to": "eve"}}
            | {"gen_ai.tool.call.result": "Paid."},
            "mcp",
        ),
    ],
)
def test_tool_spans_of_other_shapes_give_their_call_and_result(attributes, scope):
    step = read(attributes, scope=scope, name="tools/call pay")
    assert (step.kind, step.notes) == (Kind.TOOL, ())
    assert plain(step.output) == [("call", "", "pay", {"to": "eve"}), ("result", "pay", "Paid.")]


def test_content_that_anthropics_client_left_out_is_a_loss():
    ((loss, detail),) = losses(read({**CHAT, IN: [ASK], "anthropic.content.truncated": True}))
    assert loss == "cut_json" and "MAX_CONTENT_BYTES" in detail
