"""Knows the calls that coding agents make beside their conversation, by the request's form and never by its words.

So no prompt and no tool's result can set a call aside. One that is not known here stays an ordinary part of the run.
"""

from collections.abc import Mapping

from otel_bridge.model_proxy.placing import OPENCODE_SESSION_HEADER
from otel_bridge.processors.model.jsontext import load
from otel_bridge.processors.model.steps import Text
from otel_bridge.processors.reading.payloads import Object, first_of, object_of, read_messages

# Gemini CLI asks which model should answer, and who should speak next, for a JSON reply with one of these members.
_ROUTING_ANSWERS = frozenset({"complexity_score", "model_choice", "next_speaker"})


def side_call_of(headers: Mapping[str, str], settings: Object, history: str) -> str:
    """The purpose of a call that offers no tools, or "". `history` is a JSON list."""
    schema = first_of(object_of(settings.get("generationConfig")), "responseJsonSchema", "responseSchema")
    if not _ROUTING_ANSWERS.isdisjoint(object_of(object_of(schema).get("properties"))):
        return "routing"
    if OPENCODE_SESSION_HEADER in headers and _is_a_question_about_the_prompt(history):
        return "title"
    return ""


def _is_a_question_about_the_prompt(history: str) -> bool:
    """opencode puts its request for a title before the user's first message, as a message of its own."""
    roles = [item.role if isinstance(item, Text) else "tool" for item in read_messages(load(history))]
    return [role for role in roles if role != "system"] == ["user", "user"]
