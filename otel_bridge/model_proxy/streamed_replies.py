"""Puts a streamed reply together, as the body that the same call would have had with no streaming.

A stream may end anywhere. The body then holds what came, and lacks the mark of a finished reply.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from otel_bridge.processors.model.jsontext import Json, load
from otel_bridge.processors.reading.payloads import Object, list_of, object_of, text_of

_Draft: TypeAlias = dict[str, Json]
# Not `splitlines`, which also splits at characters that JSON text may hold.
_LINE_END = re.compile(r"\r\n?")
# Some providers repeat these in each delta, so they are not appended.
_SENT_WHOLE = frozenset({"role", "id", "type", "format"})
# By a Responses event's type: the item's list of parts, if any, and the member that the delta adds to.
_RESPONSE_DELTAS = {
    "response.output_text.delta": ("content", "text"),
    "response.refusal.delta": ("content", "refusal"),
    "response.reasoning_text.delta": ("content", "text"),
    "response.reasoning_summary_text.delta": ("summary", "text"),
    "response.function_call_arguments.delta": ("", "arguments"),
    "response.mcp_call_arguments.delta": ("", "arguments"),
    "response.custom_tool_call_input.delta": ("", "input"),
    "response.code_interpreter_call_code.delta": ("", "code"),
}
_RESPONSE_ENDS = {f"response.{status}": status for status in ("completed", "incomplete", "failed")}


class _Pieces(list[str]):
    """A text that is still growing. Adding to a string would copy it each time."""


def event_data(stream: str) -> Iterator[str]:
    """The data of each server-sent event. An unfinished last one counts too."""
    for event in _LINE_END.sub("\n", stream).split("\n\n"):
        if lines := [line[5:].removeprefix(" ") for line in event.split("\n") if line.startswith("data:")]:
            yield "\n".join(lines)


def chat_completion(chunks: Iterable[Object]) -> Object:
    body: _Draft = {}
    choices: dict[Json, _Draft] = defaultdict(lambda: {"message": {"role": "assistant"}})
    for chunk in chunks:
        _update(body, chunk)
        for given in map(object_of, list_of(chunk.get("choices"))):
            choice = choices[given.get("index", 0)]
            choice["finish_reason"] = given.get("finish_reason") or choice.get("finish_reason")
            delta = dict(object_of(given.get("delta"))) or {"content": given.get("text")}
            for call in map(object_of, list_of(delta.pop("tool_calls", None))):
                _extend(_call_for(call, choice["message"].setdefault("tool_calls", [])), call)
            _extend(choice["message"], delta)
    return _finished_body(body | {"choices": [choices[index] for index in sorted(choices)]})


def _call_for(delta: Object, calls: list[_Draft]) -> _Draft:
    """Some providers give every call the index 0, or none, so a new id also begins a new call."""
    for call in reversed(calls):
        if delta.get("index") in (None, call.get("index")) and (
            not delta.get("id") or call.get("id") in (None, delta["id"])
        ):
            return call
    calls.append({})
    return calls[-1]


def response(events: Iterable[Object]) -> Object:
    body: _Draft = {}
    items: dict[Json, _Draft] = defaultdict(dict)
    for event in events:
        kind, index = text_of(event.get("type")), event.get("output_index", len(items))
        if kind == "error":
            body["error"] = event.get("error") or event
        elif "response" in event:
            _update(body, {"status": _RESPONSE_ENDS.get(kind)} | dict(object_of(event["response"])))
        elif kind in ("response.output_item.added", "response.output_item.done"):
            item = dict(object_of(event.get("item")))
            # Without an index, an item is the latest one if it has that one's id.
            if "output_index" not in event and items and item.get("id") and items[index - 1].get("id") == item["id"]:
                index -= 1
            items[index] = item
        elif kind in _RESPONSE_DELTAS:
            _extend_item(items[event.get("output_index", max(len(items) - 1, 0))], event, *_RESPONSE_DELTAS[kind])
    # Agents act on the items as they come. The last event should repeat them, but some providers leave them out.
    repeated = list_of(body.get("output"))
    streamed = [items[index] for index in sorted(items)]
    return _finished_body(body | {"output": repeated if len(repeated) >= len(streamed) else streamed})


def _extend_item(item: _Draft, event: Object, parts_key: str, member: str) -> None:
    if parts_key:
        parts = item[parts_key] = list_of(item.get(parts_key))
        if not parts or event.get(f"{parts_key}_index", 0) >= len(parts):
            parts.append({"type": "refusal" if member == "refusal" else "output_text"})
        item = parts[-1]
    _extend(item, {member: event.get("delta")})


def message(events: Iterable[Object]) -> Object:
    body: _Draft = {}
    usage: _Draft = {}
    blocks: dict[Json, _Draft] = defaultdict(dict)
    for event in events:
        kind, delta = event.get("type"), object_of(event.get("delta"))
        if kind == "message_start":
            _update(body, object_of(event.get("message")))
            _update(usage, object_of(body.get("usage")))
            blocks.update(enumerate(list_of(body.get("content"))))
        elif kind == "content_block_start":
            blocks[event.get("index")] = dict(object_of(event.get("content_block")))
        elif kind == "content_block_delta" and "citation" in delta:
            _extend(blocks[event.get("index")], {"citations": [delta["citation"]]})
        elif kind == "content_block_delta":
            _extend(blocks[event.get("index")], {key: value for key, value in delta.items() if key != "type"})
        elif kind == "message_delta":
            _update(body, delta)
            _update(usage, object_of(event.get("usage")))
        elif kind == "error":
            body["error"] = event.get("error") or event
    for block in blocks.values():
        if arguments := "".join(block.pop("partial_json", ())):
            try:
                block["input"] = load(arguments)
            except ValueError:
                block["input"] = arguments
    return _finished_body(body | {"content": list(blocks.values()), "usage": usage})


def generated_content(chunks: Iterable[Object]) -> Object:
    body: _Draft = {}
    candidates: dict[Json, _Draft] = defaultdict(lambda: {"content": {"role": "model", "parts": []}})
    for chunk in chunks:
        _update(body, chunk)
        for given in map(object_of, list_of(chunk.get("candidates"))):
            candidate = candidates[given.get("index", 0)]
            _update(candidate, {key: value for key, value in given.items() if key != "content"})
            parts = candidate["content"]["parts"]
            for part in map(object_of, list_of(object_of(given.get("content")).get("parts"))):
                is_text_after_text = parts and "text" in part and "text" in parts[-1]
                if is_text_after_text and bool(part.get("thought")) == bool(parts[-1].get("thought")):
                    _extend(parts[-1], {"text": part["text"]})
                else:
                    parts.append(dict(part))
    return _finished_body(body | {"candidates": [candidates[index] for index in sorted(candidates)]})


def _update(draft: _Draft, given: Object) -> None:
    draft.update({key: value for key, value in given.items() if value})


def _extend(draft: _Draft, delta: Object) -> None:
    for key, value in delta.items():
        known = draft.get(key)
        if value is None or (value == "" and known) or (key == "name" and value == _finished(known)):
            continue
        if isinstance(value, str) and key not in _SENT_WHOLE:
            _pieces_under(draft, key).append(value)
        elif isinstance(value, dict) and isinstance(known, dict | None):
            draft[key] = known or {}
            _extend(draft[key], value)
        elif isinstance(value, list):
            if type(known) is not list:
                draft[key] = [known] if _finished(known) else []
            draft[key] += value
        else:
            draft[key] = value


def _pieces_under(draft: _Draft, key: str) -> _Pieces:
    """Where a member began as a list of parts, as Mistral's content can, the text is one more part."""
    known = draft.get(key)
    if isinstance(known, _Pieces):
        return known
    if isinstance(known, list) and known and isinstance(known[-1], _Pieces):
        return known[-1]
    pieces = _Pieces([known] if isinstance(known, str) else [])
    draft[key] = [*known, pieces] if isinstance(known, list) else pieces
    return pieces


def _finished_body(draft: _Draft) -> Object:
    return {key: _finished(value) for key, value in draft.items()}


def _finished(draft: Json) -> Json:
    if isinstance(draft, _Pieces):
        return "".join(draft)
    if isinstance(draft, dict):
        return _finished_body(draft)
    return [_finished(value) for value in draft] if isinstance(draft, list) else draft
