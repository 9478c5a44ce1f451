"""The providers' APIs: which path is which, and where a request and a reply hold their parts."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from otel_bridge.model_proxy import streamed_replies
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.reading.payloads import Object, first_of, list_of, object_of, text_of


class Choice(NamedTuple):
    """One of a reply's alternatives."""

    # A message, or a list of items.
    content: Json
    # Empty if it did not come to its end.
    finish_reason: str


class Api(NamedTuple):
    path: re.Pattern[str]
    operation: str
    # The request's member with the conversation so far.
    history: str
    join_stream: Callable[[Iterable[Object]], Object]
    choices: Callable[[Object], list[Choice]]


def _of_chat_completion(body: Object) -> list[Choice]:
    choices = map(object_of, list_of(body.get("choices")))
    return [Choice(first_of(choice, "message", "text"), text_of(choice.get("finish_reason"))) for choice in choices]


def _of_response(body: Object) -> list[Choice]:
    status = text_of(body.get("status"))
    return [Choice(body["output"], "" if status in ("queued", "in_progress") else status)] if "output" in body else []


def _of_message(body: Object) -> list[Choice]:
    message = {"role": "assistant", "content": body.get("content")}
    return [Choice(message, text_of(body.get("stop_reason")))] if "content" in body else []


def _of_generated_content(body: Object) -> list[Choice]:
    candidates = map(object_of, list_of(body.get("candidates")))
    return [Choice(candidate.get("content") or [], text_of(candidate.get("finishReason"))) for candidate in candidates]


RESPONSES = Api(re.compile(r"/responses$"), "chat", "input", streamed_replies.response, _of_response)
_APIS = (
    RESPONSES,
    Api(re.compile(r"/chat/completions$"), "chat", "messages", streamed_replies.chat_completion, _of_chat_completion),
    Api(
        re.compile(r"/completions$"), "text_completion", "prompt", streamed_replies.chat_completion, _of_chat_completion
    ),
    # Vertex AI serves Anthropic's API under names of its own.
    Api(
        re.compile(r"^(?!.*/threads/).*/messages$|:(?:streamR|r)awPredict$"),
        "chat",
        "messages",
        streamed_replies.message,
        _of_message,
    ),
    Api(
        re.compile(r"(?:/(?P<model>[^/]+))?:(?:streamG|g)enerateContent$"),
        "generate_content",
        "contents",
        streamed_replies.generated_content,
        _of_generated_content,
    ),
)
# No model takes a turn in these.
_NO_TURN = re.compile(
    r"(?:/count_tokens|/input_tokens|:countTokens|/embeddings|:embedContent|:batchEmbedContents|/moderations)$"
    r"|/analytics/|/event_logging/"
)


def api_at(path: str) -> Api | None:
    return next((api for api in _APIS if api.path.search(path.rstrip("/"))), None)


def may_hold_a_turn(path: str) -> bool:
    """For a path of no known API."""
    return not _NO_TURN.search(path)
