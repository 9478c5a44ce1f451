"""Gemini's generateContent, with the keys of its Python client or of its REST API."""

from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import Item, Role
from otel_bridge.processors.reading.payloads.items import (
    Object,
    PartReader,
    first_of,
    make_call,
    make_media,
    make_result,
    object_of,
)

_CODE = "code_execution"


def choices(response: Object) -> list[Json] | None:
    if isinstance(candidates := response.get("candidates"), list):
        return [object_of(candidate).get("content") for candidate in candidates]
    return None


def system(request: Object) -> Json:
    keys = ("system_instruction", "systemInstruction")
    return first_of(request, *keys) or first_of(object_of(request.get("config")), *keys)


def _call(call: Object, role: Role) -> tuple[Item, ...]:
    return (make_call(call.get("id"), call.get("name"), call.get("args") or {}),)


def _response(response: Object, role: Role) -> tuple[Item, ...]:
    return (make_result(response.get("id"), response.get("name"), response.get("response")),)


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
    **dict.fromkeys(("executable_code", "executableCode"), _code),
    **dict.fromkeys(("code_execution_result", "codeExecutionResult"), _code_result),
    **dict.fromkeys(("inline_data", "inlineData", "file_data", "fileData"), _media),
}
