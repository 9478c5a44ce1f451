"""Gemini's generateContent, with the keys of its Python client or of its REST API."""

from collections.abc import Sequence

from msgspec.structs import replace

from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import Item, Role, Text
from otel_bridge.processors.reading.payloads.items import (
    Object,
    PartReader,
    first_of,
    list_of,
    make_call,
    make_citations,
    make_media,
    make_result,
    object_of,
    text_of,
)

_CODE, _SEARCH, _FETCH = "code_execution", "google_search", "url_context"
_GROUNDING = ("grounding_metadata", "groundingMetadata")
_URL_CONTEXT = ("url_context_metadata", "urlContextMetadata")
_CITATIONS = ("citation_metadata", "citationMetadata")
_QUERIES = (
    *("web_search_queries", "webSearchQueries", "image_search_queries", "imageSearchQueries"),
    *("retrieval_queries", "retrievalQueries"),
)


def choices(response: Object) -> list[Json] | None:
    if isinstance(candidates := response.get("candidates"), list):
        return [_with_sources(object_of(candidate)) for candidate in candidates]
    # ADK's response is one candidate.
    return [_with_sources(response)] if object_of(response.get("content")).get("role") == "model" else None


def _with_sources(candidate: Object) -> list[Json]:
    """What the provider searched and fetched, what it cites, and the reply."""
    sources = [{key: candidate[key]} for key in _GROUNDING + _URL_CONTEXT + _CITATIONS if candidate.get(key)]
    return [*sources, candidate.get("content")]


def system(request: Object) -> Json:
    keys = ("system_instruction", "systemInstruction")
    return first_of(request, *keys) or first_of(object_of(request.get("config")), *keys)


def join_chunks(items: Sequence[Item]) -> tuple[Item, ...]:
    """The model's texts that follow each other, as one. Gemini's clients keep each chunk of a stream apart."""
    runs: list[list[Item]] = []
    for item in items:
        if runs and _continues(runs[-1][-1], item):
            runs[-1].append(item)
        else:
            runs.append([item])
    return tuple(map(_joined, runs))


def _continues(last: Item, item: Item) -> bool:
    if not (isinstance(last, Text) and isinstance(item, Text) and last.text and item.text):
        return False
    is_alike = (last.role, last.kind, last.choice) == (item.role, item.kind, item.choice)
    return is_alike and item.role == "assistant" and item.kind in ("", "reasoning")


def _joined(run: list[Item]) -> Item:
    if len(run) == 1:
        return run[0]
    return replace(run[0], text="".join(item.text or "" for item in run if isinstance(item, Text)))


def is_failure(response: Json) -> bool:
    """A function's response tells of a failure under the key `error`."""
    return isinstance(response, dict) and response.keys() == {"error"} and bool(response["error"])


def models_id(call_id: Json, name: Json) -> str:
    """Gemini CLI puts the tool's name before a call's id in some of its requests and records, and not in others."""
    return text_of(call_id).removeprefix(f"{name}__")


def _call(call: Object, role: Role) -> tuple[Item, ...]:
    return (make_call(models_id(call.get("id"), call.get("name")), call.get("name"), call.get("args") or {}),)


def _response(response: Object, role: Role) -> tuple[Item, ...]:
    value, name = response.get("response"), response.get("name")
    result = make_result(models_id(response.get("id"), name), name, value, is_error=is_failure(value))
    return result, *(item for part in list_of(response.get("parts")) for item in make_media("tool", "file", part))


def _hosted_name(tool: Object) -> str:
    return text_of(first_of(tool, "tool_name", "toolName") or first_of(tool, "tool_type", "toolType")).lower()


def _hosted_call(call: Object, role: Role) -> tuple[Item, ...] | None:
    if "tool_type" not in call and "toolType" not in call:
        return None
    return (make_call(call.get("id"), _hosted_name(call), call.get("args") or {}, hosted=True),)


def _hosted_response(response: Object, role: Role) -> tuple[Item, ...] | None:
    if "tool_type" not in response and "toolType" not in response:
        return None
    return (make_result(response.get("id"), _hosted_name(response), response.get("response") or {}),)


def _grounding(metadata: Object, role: Role) -> tuple[Item, ...]:
    queries = [query for key in _QUERIES for query in list_of(metadata.get(key))]
    sources = first_of(metadata, "grounding_chunks", "groundingChunks")
    if not queries:
        return make_citations("assistant", sources)
    call = make_call(None, _SEARCH, {"queries": queries}, hosted=True)
    return call, make_result(None, _SEARCH, {"sources": sources or []})


def _fetched(metadata: Object, role: Role) -> tuple[Item, ...]:
    items: list[Item] = []
    for fetch in map(object_of, list_of(first_of(metadata, "url_metadata", "urlMetadata"))):
        status = text_of(first_of(fetch, "url_retrieval_status", "urlRetrievalStatus"))
        failed = bool(status) and not status.endswith(("SUCCESS", "UNSPECIFIED"))
        items.append(make_call(None, _FETCH, {"url": first_of(fetch, "retrieved_url", "retrievedUrl")}, hosted=True))
        items.append(make_result(None, _FETCH, {"status": status} if status else {}, is_error=failed))
    return tuple(items)


def _cited(metadata: Object, role: Role) -> tuple[Item, ...]:
    return make_citations("assistant", first_of(metadata, "citations", "citationSources", "citation_sources"))


def _code(code: Object, role: Role) -> tuple[Item, ...]:
    return (make_call(code.get("id"), _CODE, {key: code.get(key) for key in ("language", "code")}, hosted=True),)


def _code_result(result: Object, role: Role) -> tuple[Item, ...]:
    failed = result.get("outcome") in ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")
    return (make_result(result.get("id"), _CODE, result.get("output") or "", is_error=failed),)


def _media(data: Object, role: Role) -> tuple[Item, ...]:
    return make_media(role, "file", data)


BLOCKS: dict[str, PartReader] = {
    **dict.fromkeys(("function_call", "functionCall"), _call),
    **dict.fromkeys(("function_response", "functionResponse"), _response),
    **dict.fromkeys(("tool_call", "toolCall"), _hosted_call),
    **dict.fromkeys(("tool_response", "toolResponse"), _hosted_response),
    **dict.fromkeys(("executable_code", "executableCode"), _code),
    **dict.fromkeys(("code_execution_result", "codeExecutionResult"), _code_result),
    **dict.fromkeys(("inline_data", "inlineData", "file_data", "fileData"), _media),
    **dict.fromkeys(_GROUNDING, _grounding),
    **dict.fromkeys(_URL_CONTEXT, _fetched),
    **dict.fromkeys(_CITATIONS, _cited),
}
