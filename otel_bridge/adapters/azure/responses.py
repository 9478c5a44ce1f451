"""Reads a Responses API answer, and words its items as GenAI message parts.

It reads plain JSON: Foundry adds item types, Bing's among them, that the OpenAI client has no classes for.
"""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from otel_bridge.toolbox import ToolResult

Json = dict[str, Any]
BING = "bing_grounding"
_BOOKKEEPING = frozenset({"type", "id", "call_id", "agent_reference", "response_id", "created_by"})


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
            self._read(item)

    @property
    def text(self) -> str:
        return "\n\n".join(self._texts)

    @property
    def finish_reason(self) -> str:
        if self.problem:
            return {"max_output_tokens": "length", "content_filter": "content_filter"}.get(self.problem, "error")
        return "tool_call" if self.calls else "stop"

    def _read(self, item: Json) -> None:
        kind: str = item["type"]
        if kind == "message":
            self._read_message(item)
        elif kind == "function_call":
            call = FunctionCall(item["call_id"], item["name"], item.get("arguments") or "{}")
            self.calls.append(call)
            arguments = _decoded(call.arguments)
            self.parts.append({"type": "tool_call", "id": call.call_id, "name": call.name, "arguments": arguments})
        elif kind == "reasoning":
            thoughts = [*(item.get("summary") or ()), *(item.get("content") or ())]
            self.parts += [{"type": "reasoning", "content": thought["text"]} for thought in thoughts]
        elif kind.endswith("_call"):
            self._read_server_call(item, kind.removesuffix("_call"))
        elif kind.endswith("_call_output"):
            self.parts.append(_server_result(item, kind.removesuffix("_call_output")))
        else:
            self.parts.append(item)

    def _read_message(self, item: Json) -> None:
        text, cited = "", []
        for content in item.get("content") or ():
            piece = content.get("text") or content.get("refusal") or ""
            text += piece
            cited += [
                Citation(
                    note["url"], note.get("title") or "", piece[note.get("start_index") : note.get("end_index", 0)]
                )
                for note in content.get("annotations") or ()
                if note.get("type") == "url_citation"
            ]
        if cited:
            self.citations += cited
            lines = (f"{citation.marker} {citation.title} {citation.url}".strip() for citation in cited)
            self.parts.append({"type": "citations", "content": "\n".join(lines)})
        if text:
            self._texts.append(text)
            self.parts.append(text_part(text))

    def _read_server_call(self, item: Json, tool: str) -> None:
        self.server_tools.add(tool)
        details = _details(item)
        if "arguments" in details:
            details["arguments"] = _decoded(details["arguments"])
        if tool == BING and isinstance(details.get("arguments"), dict):
            details = details["arguments"]
            self.searches.append(details)
        call = {"type": tool, **details}
        self.parts.append({"type": "server_tool_call", "id": _call_id(item), "name": tool, "server_tool_call": call})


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


def _server_result(item: Json, tool: str) -> Json:
    return {
        "type": "server_tool_call_response",
        "id": _call_id(item),
        "name": tool,
        "server_tool_call_response": {"type": tool, **_details(item)},
        "is_error": item.get("status") in ("failed", "incomplete"),
    }


def _call_id(item: Json) -> str | None:
    return item.get("call_id") or item.get("id")


def _details(item: Json) -> Json:
    return {key: value for key, value in item.items() if key not in _BOOKKEEPING}


def _decoded(arguments: Any) -> Any:
    try:
        return msgspec.json.decode(arguments) if isinstance(arguments, str) else arguments
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return arguments


def _problem(body: Json) -> str | None:
    """The service's code for why the response did not complete."""
    if (status := body.get("status") or "completed") == "completed":
        return None
    reason: str = (
        (body.get("incomplete_details") or {}).get("reason") or (body.get("error") or {}).get("code") or status
    )
    return reason
