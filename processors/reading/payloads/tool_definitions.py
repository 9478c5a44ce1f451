"""The tools that a model is offered, in one form whichever provider or framework wrote them."""

from collections.abc import Iterator

from otel_bridge.processors.model.jsontext import Json, decoded, dump
from otel_bridge.processors.model.steps import Detail, Topic
from otel_bridge.processors.reading.payloads.items import Object, first_of, list_of, object_of, text_of

# Under one of these lies the definition itself: OpenAI's chat, and Bedrock.
_WRAPPERS = ("function", "custom", "toolSpec", "systemTool")
_SCHEMAS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
_DECLARATIONS = ("functionDeclarations", "function_declarations")
_NOT_TOLD_TO_MODEL = frozenset({"cache_control", "cachePoint", *_SCHEMAS})


def read_tools(tools: Json, server: Json = None) -> tuple[Detail, ...]:
    """From a list of definitions, each of which may be JSON text or a bare name."""
    return tuple(detail for tool in list_of(tools) for detail in _definitions(decoded(tool), server))


def offered_tools(request: Object) -> Json:
    """The list in a request's body. Gemini's client, and Bedrock, keep it in a section of their own."""
    for section in (request, object_of(request.get("toolConfig")), object_of(request.get("config"))):
        if tools := section.get("tools") or section.get("functions"):
            return tools
    return None


def define_tool(name: Json, description: Json, parameters: Json = None) -> tuple[Detail, ...]:
    """For a tool's span, which may tell only a part of the definition. A name alone is no news there."""
    if not (description or parameters):
        return ()
    return read_tools({"name": name, "description": description, "parameters": parameters})


def _definitions(tool: Json, server: Json) -> Iterator[Detail]:
    if isinstance(tool, list):
        yield from (detail for inner in tool if isinstance(inner, dict) for detail in _definitions(inner, server))
        return
    if not isinstance(tool, dict):
        tool = {"name": tool}
    if tool.get("type") == "namespace" and isinstance(members := tool.get("tools"), list):
        yield from _definition({**tool, "tools": None}, server)
        for member in members:
            yield from _definition(object_of(member), tool.get("name"))
    elif declarations := first_of(tool, *_DECLARATIONS):
        for declaration in list_of(declarations):
            yield from _definition(object_of(declaration), server)
        yield from _definition({**tool, **dict.fromkeys(_DECLARATIONS)}, server)
    else:
        yield from _definition(tool, server)


def _definition(tool: Object, server: Json) -> Iterator[Detail]:
    for wrapper in _WRAPPERS:
        if isinstance(inner := tool.get(wrapper), dict):
            tool = {**tool, wrapper: None, **inner}
    schema = decoded(first_of(tool, *_SCHEMAS))
    if object_of(schema).keys() == {"json"}:
        schema = schema["json"]
    members = {"name": None, "description": None, "parameters": schema, "server": server}
    members |= {key: value for key, value in tool.items() if key not in _NOT_TOLD_TO_MODEL}
    if members.get("type") == "function":
        del members["type"]
    if definition := {key: value for key, value in members.items() if value is not None and value != ""}:
        # A provider's own tool has only a type, or in Gemini a key of its own.
        name = first_of(definition, "name", "server_label", "type") or next(iter(definition))
        yield Detail(Topic.TOOL_DEFINITION, text_of(name), dump(definition))
