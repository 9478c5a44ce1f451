"""Reads a Responses API answer, and words its items as GenAI message parts.

It reads plain JSON: Foundry adds item types, Bing's among them, that the OpenAI client has no classes for.
"""

from dataclasses import dataclass, field
from typing import Any

from otel_bridge.processors.assembly.answer import spoken_text
from otel_bridge.processors.assembly.equivalence import value_of
from otel_bridge.processors.model.jsontext import load
from otel_bridge.processors.model.steps import Call, Result, Text
from otel_bridge.processors.reading.payloads import read_messages
from otel_bridge.toolbox import ToolResult

Json = dict[str, Any]
BING = "bing_grounding"
# What Foundry adds to each item.
_BOOKKEEPING = frozenset({"agent_reference", "response_id", "created_by"})
# For each kind of text.
_PART_TYPES = {"": "text", "refusal": "text", "reasoning": "reasoning", "citations": "citations"}


@dataclass(frozen=True, slots=True)
class Citation:
    """A page that the reply cites. `marker` is the stretch of the reply's text that points to it."""

    url: str = field(repr=False)
    title: str = field(repr=False)
    marker: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class FunctionCall:
    call_id: str
    name: str
    arguments: str = field(repr=False)


class ServiceAnswer:
    """One answer of the service: the calls that it asks for, and what it said and did itself."""

    def __init__(self, body: Json) -> None:
        self.id: str = body["id"]
        self.model: str | None = body.get("model")
        self.usage: Json = body.get("usage") or {}
        self.problem = _problem(body)
        self.calls: list[FunctionCall] = []
        self.citations: list[Citation] = []
        self.searches: list[Json] = []
        self.server_tools: set[str] = set()
        self.parts: list[Json] = []
        self._texts: list[str] = []
        for item in body.get("output") or ():
            self._read({key: value for key, value in item.items() if key not in _BOOKKEEPING})

    @property
    def text(self) -> str:
        return "\n\n".join(self._texts)

    @property
    def finish_reason(self) -> str:
        if self.problem:
            return {"max_output_tokens": "length", "content_filter": "content_filter"}.get(self.problem, "error")
        return "tool_call" if self.calls else "stop"

    def _read(self, given: Json) -> None:
        items = read_messages(given, "assistant")
        if text := spoken_text(items):
            self._texts.append(text)
            self.citations += _citations_in(given)
        for item in items:
            if isinstance(item, Text) and item.kind in _PART_TYPES:
                self.parts.append({"type": _PART_TYPES[item.kind], "content": item.text})
            elif isinstance(item, Call):
                self.parts.append(self._read_call(item, given))
            elif isinstance(item, Result):
                self.parts.append(_server_result(item, given))
            else:
                # The conventions have no part for it, so it goes on as the service wrote it.
                self.parts.append(given)
                return

    def _read_call(self, call: Call, given: Json) -> Json:
        arguments = load(call.arguments or "{}")
        if given["type"] == "function_call":
            # The toolbox gets the model's own text, so that it can say what is wrong with it.
            self.calls.append(FunctionCall(call.id, call.name, given.get("arguments") or "{}"))
            return {"type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments}
        self.server_tools.add(call.name)
        if call.name == BING:
            self.searches.append(arguments)
        details = {"type": call.name, **arguments}
        return {"type": "server_tool_call", "id": call.id, "name": call.name, "server_tool_call": details}


def text_part(text: str) -> Json:
    return {"type": "text", "content": text}


def result_part(call: FunctionCall, result: ToolResult) -> Json:
    return {
        "type": "tool_call_response",
        "id": call.call_id,
        "name": call.name,
        "response": result.output,
        "is_error": result.error is not None,
    }


def _citations_in(message: Json) -> list[Citation]:
    return [
        Citation(note["url"], note.get("title") or "", part["text"][note.get("start_index") : note.get("end_index", 0)])
        for part in message.get("content") or ()
        for note in part.get("annotations") or ()
        if note.get("type") == "url_citation"
    ]


def _server_result(result: Result, given: Json) -> Json:
    tool, status = given["type"].removesuffix("_output").removesuffix("_call"), given.get("status")
    return {
        "type": "server_tool_call_response",
        "id": result.id,
        "name": tool,
        "server_tool_call_response": {"type": tool, "output": value_of(result), "status": status},
        "is_error": result.is_error or status == "incomplete",
    }


def _problem(body: Json) -> str | None:
    """The service's code for why the response did not complete."""
    if (status := body.get("status") or "completed") == "completed":
        return None
    reason: str = (
        (body.get("incomplete_details") or {}).get("reason") or (body.get("error") or {}).get("code") or status
    )
    return reason
