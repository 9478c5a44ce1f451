"""The items of OpenAI's Responses."""

from msgspec.structs import replace

from otel_bridge.processors.model.jsontext import Json, decoded, dump
from otel_bridge.processors.model.steps import Detail, Item, Result, Role, Topic
from otel_bridge.processors.reading.payloads.items import (
    Object,
    PartReader,
    first_of,
    list_of,
    make_call,
    make_citations,
    make_reasoning,
    make_result,
    make_text,
    object_of,
    text_of,
    without_bytes,
)
from otel_bridge.processors.reading.payloads.tool_definitions import read_tools

_OUTCOMES = ("output", "outputs", "results", "result", "error")
_NO_ARGUMENTS = frozenset(
    {"type", "id", "call_id", "status", "name", "namespace", "server_label", "approval_request_id", *_OUTCOMES}
)
_TOOL_SEARCH = "tool_search"


def choices(response: Object) -> list[Json] | None:
    output = response.get("output")
    is_response = response.get("object") == "response" or "id" in response or response.keys() == {"output"}
    return [output] if is_response and isinstance(output, list) else None


def _text(part: Object, role: Role) -> tuple[Item, ...]:
    return *make_citations(role, part.get("annotations")), *make_text(role, first_of(part, "text", "content"))


def _refusal(part: Object, role: Role) -> tuple[Item, ...]:
    return make_text(role, first_of(part, "refusal", "content"), "refusal")


def _reasoning(item: Object, role: Role) -> tuple[Item, ...]:
    parts = list_of(item.get("summary")) + list_of(item.get("content"))
    texts = [part.get("text") if isinstance(part, dict) else part for part in parts]
    return tuple(text for content in texts for text in make_reasoning("assistant", content))


def _function_call(item: Object, role: Role) -> tuple[Item, ...]:
    arguments = first_of(item, "arguments", "input")
    return (make_call(first_of(item, "call_id", "id"), item.get("name"), arguments, server=item.get("namespace")),)


def _output(item: Object, role: Role) -> tuple[Item, ...]:
    call_id, output, status = first_of(item, "call_id", "id"), item.get("output"), item.get("status")
    if item["type"] == "computer_call_output":
        output = without_bytes(output)
    elif item["type"] == "apply_patch_call_output" and output is None:
        output = {"status": status}
    result = make_result(call_id, item.get("name"), output, is_error=status == "failed")
    if item["type"] == "shell_call_output":
        return (_with_exit_code(result, output),)
    if checks := item.get("acknowledged_safety_checks"):
        return Detail(Topic.APPROVAL_ANSWER, "computer", dump(checks), "approved", result.id), result
    return (result,)


def _with_exit_code(result: Result, outputs: Json) -> Result:
    """There is an output for each command. The first that failed speaks for all."""
    codes = [object_of(object_of(output).get("outcome")).get("exit_code") for output in list_of(outputs)]
    codes = [code for code in codes if type(code) is int and abs(code) < 2**53]
    return replace(result, exit_code=next(filter(None, codes), 0)) if codes else result


def _built_in_call(item: Object, role: Role) -> tuple[Item, ...]:
    """With a `call_id` its output is an item of its own. Without, the provider ran it and the item has both."""
    name, server = item.get("name") or item["type"].removesuffix("_call"), first_of(item, "server_label", "namespace")
    given = {key: value for key, value in item.items() if key not in _NO_ARGUMENTS and value}
    arguments = given.get("arguments", given)
    if item.get("call_id"):
        in_container = text_of(object_of(item.get("environment")).get("type")).startswith("container")
        return (make_call(item["call_id"], name, arguments, hosted=in_container, server=server),)
    # An approved call is the one that was asked about.
    call = make_call(first_of(item, "approval_request_id", "id"), name, arguments, hosted=True, server=server)
    outcome, status = first_of(item, *_OUTCOMES), item.get("status")
    if outcome is None and status not in ("completed", "failed"):
        return (call,)
    if item.get("error") and outcome is not item["error"]:
        outcome = {key: item[key] for key in _OUTCOMES if item.get(key) is not None}
    outcome = without_bytes(outcome) if name == "image_generation" else outcome
    failed = status == "failed" or bool(item.get("error"))
    return call, make_result(call.id, name, {"status": status} if outcome is None else outcome, is_error=failed)


def _tool_search(item: Object, role: Role) -> tuple[Item, ...]:
    """The provider's own search has no call id, and its output is known by its name."""
    hosted = item.get("execution") != "client"
    return (make_call(item.get("call_id"), _TOOL_SEARCH, item.get("arguments") or {}, hosted=hosted),)


def _found_tools(item: Object, role: Role) -> tuple[Item, ...]:
    tools = item.get("tools") or []
    return make_result(item.get("call_id"), _TOOL_SEARCH, tools), *read_tools(tools)


def _listed_tools(item: Object, role: Role) -> tuple[Item, ...] | None:
    return None if item.get("error") else read_tools(item.get("tools"), item.get("server_label"))


def _program(item: Object, role: Role) -> tuple[Item, ...]:
    return (make_call(first_of(item, "call_id", "id"), "program", {"code": item.get("code")}, hosted=True),)


def _program_output(item: Object, role: Role) -> tuple[Item, ...]:
    failed = item.get("status") == "incomplete"
    return (make_result(item.get("call_id"), "program", item.get("result") or "", is_error=failed),)


def _approval_request(item: Object, role: Role) -> tuple[Item, ...]:
    arguments = item.get("arguments")
    call = make_call(item.get("id"), item.get("name"), arguments, hosted=True, server=item.get("server_label"))
    return call, Detail(Topic.APPROVAL_REQUEST, call.name, dump(decoded(arguments)), call_id=call.id)


def _approval_answer(item: Object, role: Role) -> tuple[Item, ...]:
    call_id, reason = text_of(item.get("approval_request_id")), item.get("reason")
    if item.get("approve") is True:
        return (Detail(Topic.APPROVAL_ANSWER, "", dump(reason), "approved", call_id),)
    refusal = replace(make_result(call_id, None, reason or ""), status="denied")
    return Detail(Topic.APPROVAL_ANSWER, "", dump(reason), "denied", call_id), refusal


def _nothing(item: Object, role: Role) -> tuple[Item, ...]:
    return ()


PARTS: dict[str, PartReader] = {
    "input_text": _text,
    "output_text": _text,
    "refusal": _refusal,
    "reasoning": _reasoning,
    "function_call": _function_call,
    "custom_tool_call": _function_call,
    "tool_search_call": _tool_search,
    "tool_search_output": _found_tools,
    "additional_tools": _listed_tools,
    "mcp_list_tools": _listed_tools,
    "program": _program,
    "program_output": _program_output,
    "mcp_approval_request": _approval_request,
    "mcp_approval_response": _approval_answer,
    # A pointer to an item that was seen when it was made, and an order to the provider.
    "item_reference": _nothing,
    "compaction_trigger": _nothing,
}
# There are more built-in tools with each release, all named alike.
ENDINGS: dict[str, PartReader] = {"_call": _built_in_call, "_call_output": _output}
