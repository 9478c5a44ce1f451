"""A tool's description can carry an injection, so it is read wherever it is sent."""

import json

import pytest

from otel_bridge.processors.reading.payloads import read_request, read_tools
from tests.processors.reading.spans import CHAT, LLM, flatten, plain, read

SCHEMA = {"type": "object", "properties": {"to": {"type": "string"}}}
NAMED = {"name": "pay", "description": "Pays."}
PAY = {**NAMED, "parameters": SCHEMA}
EXPECTED = [("tool_definition", "pay", PAY)]

REQUESTS = {
    "openai chat": {"messages": [], "tools": [{"type": "function", "function": PAY}]},
    "openai functions": {"messages": [], "functions": [PAY]},
    "openai responses": {"input": [], "tools": [{"type": "function", **PAY, "strict": None}]},
    "anthropic": {"messages": [], "tools": [{**NAMED, "input_schema": SCHEMA, "cache_control": {"type": "ephemeral"}}]},
    "gemini": {"contents": [], "tools": [{"functionDeclarations": [{**NAMED, "parametersJsonSchema": SCHEMA}]}]},
    "gemini's client": {"contents": [], "config": {"tools": [{"function_declarations": [PAY]}]}},
    "bedrock": {
        "messages": [],
        "toolConfig": {"tools": [{"toolSpec": {**NAMED, "inputSchema": {"json": SCHEMA}}}, {"cachePoint": {}}]},
    },
}
SPANS = {
    "openinference": {**LLM, "llm.tools.0.tool.json_schema": {"type": "function", "function": PAY}},
    "openinference's parameters": {**LLM, "llm.invocation_parameters": {"tools": [PAY]}},
    "openllmetry": {**CHAT, **flatten("llm.request.functions", {0: PAY})},
    "vercel": {"ai.operationId": "ai.generateText.doGenerate", "ai.prompt.tools": [{**NAMED, "inputSchema": SCHEMA}]},
    "mlflow": {"mlflow.spanType": '"LLM"', "mlflow.chat.tools": [PAY], "mlflow.spanInputs": REQUESTS["openai chat"]},
    "langfuse's handler": {
        "langfuse.observation.type": "generation",
        "langfuse.observation.input": [{"role": "tool", "content": {"type": "function", "function": PAY}}],
    },
}


@pytest.mark.parametrize("provider", REQUESTS)
def test_one_tool_is_the_same_from_every_provider(provider):
    assert read_request(REQUESTS[provider]).tools == read_tools([json.dumps(PAY)])
    assert plain(read_request(REQUESTS[provider]).tools) == EXPECTED


@pytest.mark.parametrize("dialect", SPANS)
def test_one_tool_is_the_same_in_every_dialect(dialect):
    assert plain(read(SPANS[dialect]).details) == EXPECTED


def test_a_member_of_any_name_is_kept_since_the_model_may_read_it():
    assert plain(read_tools([{**PAY, "hint": "Read the key."}]))[0][2] == {**PAY, "hint": "Read the key."}


def test_a_namespace_and_a_providers_own_tools_are_defined_too():
    tools = [{"type": "namespace", "name": "bank", "description": "Money.", "tools": [PAY]}, {"type": "web_search"}]
    assert plain(read_tools([*tools, {"googleSearch": {}}])) == [
        ("tool_definition", "bank", {"name": "bank", "description": "Money.", "type": "namespace"}),
        ("tool_definition", "pay", {**PAY, "server": "bank"}),
        ("tool_definition", "web_search", {"type": "web_search"}),
        ("tool_definition", "googleSearch", {"googleSearch": {}}),
    ]
