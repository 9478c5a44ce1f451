"""LangChain's messages and results, however they were serialised: `dumpd`, `message_to_dict` or `model_dump`."""

from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import Result
from otel_bridge.processors.reading.payloads.items import Object, list_of, make_result, object_of

# How the keys start that LangChain and LangGraph add to each run's metadata.
RUN_METADATA = ("langgraph_", "ls_", "lc_", "checkpoint_", "thread_id", "versions")
_ROLES = {"system": "system", "human": "user", "ai": "assistant", "tool": "tool", "function": "tool", "chat": "user"}
_TOOL_FIELDS = frozenset(
    {"type", "role", "id", "name", "content", "tool_call_id", "tool_calls", "status", "artifact"}
    | {"additional_kwargs", "response_metadata", "metadata", "lc_source", "lc_data"}
)


def as_chat_message(message: Object) -> Object | None:
    """The message in the shape of OpenAI's, or None where it is not LangChain's."""
    kind = message.get("type")
    if kind == "constructor" and "lc" in message:
        fields, kind = object_of(message.get("kwargs")), (list_of(message.get("id")) or [None])[-1]
    else:
        fields = object_of(message.get("data")) or message
    if not isinstance(kind, str) or not (
        role := _ROLES.get(kind.removesuffix("Chunk").removesuffix("Message").lower())
    ):
        return None
    if "content" not in fields:
        return None
    extra = object_of(fields.get("additional_kwargs"))
    calls = list_of(fields.get("tool_calls")) + list_of(fields.get("invalid_tool_calls"))
    # A streamed Anthropic block keeps its empty input. `tool_calls` is what is run, and what is sent back.
    listed = [object_of(call).get("id") for call in calls]
    if listed and isinstance(content := fields["content"], list):
        blocks = (
            block for block in content if object_of(block).get("type") != "tool_use" or block.get("id") not in listed
        )
        fields = {**fields, "content": list(blocks)}
    return {**extra, "role": role, **fields, "tool_calls": calls or extra.get("tool_calls")}


def tool_result(output: Json) -> Result | None:
    """The result in a ToolMessage, which is what a tool gives back when a model called it.

    A value with any other field only looks like one, and is the tool's own.
    """
    message = as_chat_message(object_of(output))
    if message is None or message["role"] != "tool" or "tool_call_id" not in message:
        return None
    if not _TOOL_FIELDS.issuperset(message):
        return None
    value = message["content"]
    if message.get("artifact") is not None:
        value = {"content": value, "artifact": message["artifact"]}
    return make_result(message["tool_call_id"], None, value, is_error=message.get("status") == "error")


def was_rejected(message: Object) -> bool:
    """This ToolMessage stands for a call that a person refused, through the human-in-the-loop middleware."""
    return "lc_data" in message and object_of(message["lc_data"]).get("decision") == "reject"


def without_run_metadata(metadata: Json) -> Json:
    """What the application put there."""
    if not isinstance(metadata, dict):
        return metadata
    return {key: value for key, value in metadata.items() if not key.startswith(RUN_METADATA)}


def choices(result: Object) -> list[Json] | None:
    """An LLMResult has a list of generations for each prompt."""
    if not isinstance(generations := result.get("generations"), list):
        return None
    each = [object_of(generation) for batch in generations for generation in list_of(batch)]
    return [generation.get("message") or generation.get("text") for generation in each]
