"""Whole requests to a model, and its whole responses."""

from typing import NamedTuple

from otel_bridge.processors.model.content_signs import has_words
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import Item, Text
from otel_bridge.processors.reading.payloads import bedrock, gemini, langchain_messages, openai, openai_responses
from otel_bridge.processors.reading.payloads.histories import Histories
from otel_bridge.processors.reading.payloads.items import Object, count_of, first_of, list_of, object_of, text_of
from otel_bridge.processors.reading.payloads.messages import read_choices, read_messages, read_system
from otel_bridge.processors.reading.payloads.tool_definitions import offered_tools, read_tools

_INPUT_TOKENS = ("input_tokens", "prompt_tokens", "inputTokens", "prompt_token_count", "promptTokenCount", "input")
_OUTPUT_TOKENS = (
    *("output_tokens", "completion_tokens", "outputTokens"),
    *("candidates_token_count", "candidatesTokenCount", "output"),
)
_HISTORIES = ("messages", "input", "contents", "prompt", "prompts")
_REPLIES = ("choices", "output", "generations", "candidates", "message", "content")
_ECHOES = ("instructions", "request", "raw")
# What is read apart, and the settings and counts that are structures.
_KNOWN = frozenset(
    {"tools", "functions", "toolConfig", "tool_choice", "stream_options", "inferenceConfig", "thinking", "include"}
    | {"usage", "usage_metadata", "usageMetadata", "llm_output", "llmOutput", "metrics", "run", "sdk_http_response"}
)


class ModelRequest(NamedTuple):
    system: tuple[Item, ...] = ()
    input: tuple[Item, ...] = ()
    tools: tuple[Item, ...] = ()
    # The members that were not read, and may hold content.
    rest: Json = None


class ModelResponse(NamedTuple):
    output: tuple[Item, ...] = ()
    id: str = ""
    model: str = ""
    usage: Json = None
    rest: Json = None


def read_request(request: Json, histories: Histories | None = None) -> ModelRequest | None:
    """From a request's body, its list of messages or its bare prompt. None for an object of another shape."""
    read_history = histories.read_decoded if histories else read_messages
    read_offered = histories.read_decoded_tools if histories else read_tools
    if not isinstance(request, dict) or "role" in request:
        return ModelRequest((), read_history(request))
    history = first_of(request, *_HISTORIES)
    if history is None:
        return None
    system = first_of(request, "system", "instructions") or gemini.system(request)
    items = read_history(history)
    rest = {key: value for key, value in request.items() if value is not history and value is not system}
    if config := object_of(rest.get("config")):
        rest["config"] = _unread({key: value for key, value in config.items() if value is not system})
    items = gemini.join_chunks(items) if "contents" in request else items
    return ModelRequest(read_system(system), items, read_offered(offered_tools(request)), _unread(rest))


def _unread(body: Object) -> Object:
    """Numbers and single words are settings and ids."""
    return {
        key: value
        for key, value in body.items()
        if value and key not in _KNOWN and (isinstance(value, dict | list) or has_words(text_of(value), 2))
    }


def read_response(response: Json) -> ModelResponse | None:
    """From a response's body, its message or its bare text. None for JSON of another shape.

    Where the user or the system speaks in it, it is JSON that the model wrote, and no response.
    """
    read = _read_response(response)
    if read and any(isinstance(item, Text) and item.role in ("user", "system") for item in read.output):
        return None
    return read


def _read_response(response: Json) -> ModelResponse | None:
    if isinstance(response, list):
        is_reply = all(isinstance(item, dict) and ("role" in item or "type" in item) for item in response)
        return ModelResponse(read_messages(response, "assistant")) if is_reply else None
    if not isinstance(response, dict):
        return ModelResponse(read_messages(response, "assistant"))
    for provider in (openai, openai_responses, langchain_messages, gemini, bedrock):
        if (choices := provider.choices(response)) is not None:
            break
    else:
        choices = _bare_message(response)
    if choices is None:
        return None
    # LangChain keeps the provider's own facts beside its generations.
    facts = object_of(response.get("llm_output")) or response
    output = read_choices([list_of(choice) for choice in choices])
    return ModelResponse(
        gemini.join_chunks(output) if provider is gemini else output,
        text_of(first_of(facts, "id", "response_id", "responseId")),
        text_of(first_of(facts, "model", "model_name", "model_version", "modelVersion")),
        first_of(facts, "usage", "token_usage", "usage_metadata", "usageMetadata"),
        {} if any(choice is response for choice in choices) else _unread(_beside_choices(response)),
    )


def _beside_choices(response: Object) -> Object:
    """Responses repeat their request's instructions, and Genkit's the whole request."""
    return {key: value for key, value in response.items() if key not in _REPLIES and key not in _ECHOES}


def _bare_message(response: Object) -> list[Json] | None:
    """Anthropic's response is its message. Ollama's and Genkit's hold theirs under a key."""
    for message in (response, object_of(response.get("message")), object_of(response.get("content"))):
        if message.get("role") in ("assistant", "model") or langchain_messages.as_chat_message(message):
            return [message]
    return None


def token_counts(usage: Object) -> tuple[int, int]:
    return count_of(first_of(usage, *_INPUT_TOKENS)), count_of(first_of(usage, *_OUTPUT_TOKENS))


def closing_text(messages: Json) -> tuple[Item, ...]:
    """The last item of a transcript, where that is the assistant's text."""
    last = read_messages(list_of(messages)[-1:])[-1:]
    return tuple(item for item in last if isinstance(item, Text) and item.role == "assistant" and not item.kind)
