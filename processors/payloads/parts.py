"""One part of a message: the GenAI conventions' parts, and Bedrock Converse's content blocks."""

from otel_bridge.processors.jsontext import Json, dump
from otel_bridge.processors.observations import Item, Role, Text
from otel_bridge.processors.payloads.items import is_placeholder, make_call, make_result, text_of


def make_text(role: Role, content: Json, kind: str = "") -> Text | None:
    """None for empty text, which is skipped."""
    if is_placeholder(content):
        return Text(role, None, kind)
    text = text_of(content)
    return Text(role, text, kind) if text and not text.isspace() else None


def read_part(part: Json, role: Role) -> Item | None:
    if not isinstance(part, dict):
        return make_text(role, part)
    kind = part.get("type")
    if kind == "text":
        return make_text(role, part.get("content", part.get("text")))
    if kind == "tool_call":
        return make_call(part.get("id"), part.get("name"), part.get("arguments"))
    if kind == "tool_call_response":
        return make_result(part.get("id"), part.get("name"), part.get("response", part.get("result")))
    if kind in ("reasoning", "compaction", "transcription"):
        return make_text(role, part.get("content"), kind)
    if kind == "server_tool_call":
        return make_call(part.get("id"), part.get("name"), part.get(kind), hosted=True)
    if kind == "server_tool_call_response":
        return make_result(part.get("id"), part.get("name"), part.get(kind))
    if kind in ("blob", "file", "uri"):
        facts = [part.get(key) for key in ("modality", "mime_type", "file_id", "uri")]
        return Text(role, f"[{' '.join(text_of(fact)[:300] for fact in [kind, *facts] if fact)}]", "media")
    if isinstance(use := part.get("toolUse"), dict):
        return make_call(use.get("toolUseId"), use.get("name"), use.get("input"))
    if isinstance(answer := part.get("toolResult"), dict):
        failed = answer.get("status") == "error"
        return make_result(answer.get("toolUseId"), None, answer.get("content"), is_error=failed)
    if "text" in part:
        return make_text(role, part["text"])
    # The model was shown it, so it stays.
    return Text(role, dump(part), "unknown_part")
