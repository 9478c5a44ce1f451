"""Knows the calls that coding agents make beside their conversation, by what the request itself says.

A call that is not known here stays an ordinary part of the run, so a miss loses nothing.
"""

from collections.abc import Mapping

from otel_bridge.processors.model.jsontext import load
from otel_bridge.processors.model.steps import Text
from otel_bridge.processors.reading.payloads import Object, first_of, object_of, read_messages, read_system

# By a member of the JSON that the reply must be. These are Gemini CLI's, and Qwen Code's.
_BY_ANSWER = {"complexity_score": "routing", "model_choice": "routing", "next_speaker": "routing"}
# By the opening of the instructions: opencode's, and Claude Code's.
_BY_INSTRUCTIONS = {
    "You are a title generator.": "title",
    "You are a helpful AI assistant tasked with summarizing conversations.": "summary",
}
# Codex says so in a header.
_BY_SUBAGENT = {"compact": "summary"}
_OPENING_CHARS = 1000


def side_call_of(headers: Mapping[str, str], settings: Object, system: str, history: str) -> str:
    """The purpose of a call that offers no tools, or "". `system` and `history` are JSON lists, or empty."""
    if purpose := _BY_SUBAGENT.get(headers.get("x-openai-subagent", "")):
        return purpose
    schema = first_of(object_of(settings.get("generationConfig")), "responseJsonSchema", "responseSchema")
    for member in object_of(object_of(schema).get("properties")):
        if member in _BY_ANSWER:
            return _BY_ANSWER[member]
    # Only instructions count: a user, or a tool's result, can't set a call aside.
    first_messages = load(history[:_OPENING_CHARS], partial=True)[:1]
    for item in (*read_system(load(system or "[]")), *read_messages(first_messages)):
        if isinstance(item, Text) and item.role == "system":
            for opening, purpose in _BY_INSTRUCTIONS.items():
                if (item.text or "").startswith(opening):
                    return purpose
    return ""
