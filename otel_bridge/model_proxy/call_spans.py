"""Makes a GenAI span of an exchange. Messages stay in the provider's shape, which the payload readers know."""

import logging
import secrets

import msgspec

from otel_bridge.model_proxy.apis import RESPONSES, Api, api_at, may_hold_a_turn
from otel_bridge.model_proxy.continuations import Continuations
from otel_bridge.model_proxy.passed_call import PassedCall, UnreadableError
from otel_bridge.model_proxy.placing import Placement, place_of, run_session_of, session_of
from otel_bridge.model_proxy.side_calls import side_call_of
from otel_bridge.model_proxy.streamed_replies import event_data
from otel_bridge.processors.model.jsontext import Json, decoded, dump, load, standard, valid_text
from otel_bridge.processors.model.records import Origin, Record
from otel_bridge.processors.model.steps import WITNESS_SCOPE
from otel_bridge.processors.reading.dialects import genai
from otel_bridge.processors.reading.payloads import Object, count_of, first_of, object_of, text_of, token_counts
from otel_bridge.processors.reading.reader import SIDE_CALL_ATTRIBUTE, UNRECORDED_ATTRIBUTE

_log = logging.getLogger(__name__)
_split_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_TOOLS = ("tools", "functions")
# Members of a request that stand for content which the provider has stored.
_HELD_BY_PROVIDER = ("conversation", "prompt", "cachedContent")
# Anthropic counts these apart from `input_tokens`, and the conventions count them in.
_CACHED_TOKENS = ("cache_read_input_tokens", "cache_creation_input_tokens")


class SpanMaker:
    """Give it the exchanges of one proxy in the order in which they ended. Not thread-safe."""

    def __init__(self, own: Placement | None) -> None:
        self._own, self._continuations = own, Continuations()

    def spans_of(self, exchanges: list[PassedCall]) -> list[Record]:
        """It empties the exchanges: the server's own objects may refer to them until the garbage is collected."""
        spans = [span for exchange in exchanges if (span := self.span_of(exchange))]
        for exchange in exchanges:
            exchange.drop_bodies("was read before")
        return spans

    def span_of(self, exchange: PassedCall) -> Record | None:
        """None where no model can have taken a turn. Never raises: what can't be read is a gap."""
        api = api_at(exchange.path)
        if exchange.method != "POST" or not (api or (may_hold_a_turn(exchange.path) and exchange.status < 400)):
            return None
        call = _CallSpan(exchange)
        try:
            if api:
                call.read(api, self._continuations)
            else:
                call.keep_unread()
        except Exception as error:
            _log.warning("could not read a model call: %s", type(error).__name__)
            call.gaps.append("it could not be read")
        return call.record(place_of(call.headers, self._own))


def as_gap(span: Record) -> Record:
    """What is left to tell of a call whose content the store would not take."""
    attributes = {genai.OPERATION: span.attributes[genai.OPERATION], UNRECORDED_ATTRIBUTE: "it could not be stored"}
    return msgspec.structs.replace(span, attributes=attributes, error=None)


class _CallSpan:
    def __init__(self, exchange: PassedCall) -> None:
        self.headers = {name: valid_text(value) for name, value in exchange.headers.items()}
        self.gaps: list[str] = []
        self._exchange = exchange
        self._attributes: dict[str, Json] = {genai.OPERATION: "chat"}
        self._error: str | None = None

    def read(self, api: Api, continuations: Continuations) -> None:
        self._attributes |= {genai.OPERATION: api.operation, "gen_ai.conversation.id": session_of(self.headers)}
        settings: Object = {}
        body: Object = {}
        try:
            settings = self._read_request(api)
        except UnreadableError as error:
            self.gaps.append(f"the request {error}")
        try:
            body = self._read_reply(api)
        except UnreadableError as error:
            self.gaps.append(f"the reply {error}")
        if api is RESPONSES and body:
            self._continue(settings, body, continuations)

    def keep_unread(self) -> None:
        """The pipeline keeps what no reader takes. A stream is left out: its pieces could spell a secret."""
        self.gaps.append(f"POST {valid_text(self._exchange.path)} is of no API that the proxy reads")
        for name, body in (("request", self._exchange.request), ("reply", self._exchange.reply)):
            try:
                self._keep(name, dump(load(body.text())))
            except ValueError:
                continue

    def record(self, place: Placement) -> Record:
        exchange = self._exchange
        given = self._attributes | {
            UNRECORDED_ATTRIBUTE: "; ".join(self.gaps),
            "session.id": run_session_of(self.headers),
        }
        attributes = {key: value for key, value in given.items() if value}
        name = f"{attributes[genai.OPERATION]} {attributes.get(genai.MODEL, '')}".strip()
        origin = Origin(WITNESS_SCOPE, run_header=place.run_id, case_header=place.case_id)
        ids = place.trace_id, secrets.token_hex(8), place.parent_id
        return Record(
            *ids, name, exchange.start_ns, exchange.end_ns, attributes, origin, error=self._error, remote_parent=True
        )

    def _keep(self, name: str, text: str) -> None:
        self._attributes[f"model_call.{name}"] = text

    def _read_request(self, api: Api) -> Object:
        """Returns its members, but for the history and the tools. Those are long, and stay JSON text."""
        text = self._exchange.request.text()
        members = _members(text)
        if members is None:
            self._keep("request", text)
            raise UnreadableError("is not a JSON object")
        if api.history not in members and "previous_response_id" not in members:
            self._keep("request", text)
            self.gaps.append(f"the request has no `{api.history}`")
        history = _as_json_list(members.pop(api.history, "[]"))
        tools = [listed for key in _TOOLS if (listed := members.pop(key, "null")) not in ("null", "[]")]
        settings = {key: load(value) for key, value in members.items()}
        instructions = first_of(settings, "system", "instructions", "systemInstruction", "system_instruction")
        system = _as_json_list(dump(instructions), "system") if instructions else ""
        in_path = api.path.search(valid_text(self._exchange.path))
        self._attributes |= {
            genai.MODEL: text_of(settings.get("model") or (in_path and in_path.groupdict().get("model"))),
            genai.SYSTEM: system,
            genai.INPUT: history,
            "gen_ai.tool.definitions": tools and tools[0],
            SIDE_CALL_ATTRIBUTE: not tools and side_call_of(self.headers, settings, history),
        }
        for key in _HELD_BY_PROVIDER:
            if settings.get(key):
                self.gaps.append(f"the provider holds the content that `{key}` names")
        return settings

    def _read_reply(self, api: Api) -> Object:
        """Returns its body, if the call succeeded."""
        exchange = self._exchange
        if not exchange.status:
            self._error = exchange.failure
            return {}
        if exchange.status >= 400:
            self._error = f"HTTP {exchange.status}"
            self._error = f"{self._error}: {_words_of(decoded(exchange.reply.text()))}".rstrip(": ")
            return {}
        if exchange.status >= 300:
            raise UnreadableError("is a redirect, which leads past the proxy")
        text = exchange.reply.text()
        is_stream = not text.lstrip().startswith("{")
        body = api.join_stream(self._events(text)) if is_stream else self._whole_body(text)
        choices = api.choices(body)
        usage = object_of(first_of(body, "usage", "usageMetadata"))
        input_tokens, output_tokens = token_counts(usage)
        self._attributes |= {
            genai.OUTPUT: choices and dump([choice.content for choice in choices]),
            genai.RESPONSE_MODEL: text_of(first_of(body, "model", "modelVersion")),
            "gen_ai.response.id": text_of(first_of(body, "id", "responseId")),
            "gen_ai.response.finish_reasons": [choice.finish_reason for choice in choices if choice.finish_reason],
            "gen_ai.usage.input_tokens": input_tokens + sum(count_of(usage.get(key)) for key in _CACHED_TOKENS),
            "gen_ai.usage.output_tokens": output_tokens,
        }
        # A client may hang up as soon as it has the last event, so the reply itself says whether it is whole.
        is_finished = bool(choices) and all(choice.finish_reason for choice in choices)
        if error := body.get("error") or object_of(body.get("promptFeedback")).get("blockReason"):
            self._error = _words_of(error)
        elif body.get("background") and not is_finished:
            self.gaps.append("the reply is made in the background")
        elif not is_finished and (exchange.failure or (is_stream and not text.rstrip().endswith("[DONE]"))):
            self.gaps.append(f"the reply is cut short: {exchange.failure or 'its last event never came'}")
        elif not choices:
            self._keep("reply", "" if is_stream else text)
            self.gaps.append("the reply has an unknown shape")
        return body

    def _whole_body(self, text: str) -> Object:
        try:
            return object_of(load(text, partial=bool(self._exchange.failure)))
        except ValueError:
            self._keep("reply", text)
            raise UnreadableError("is not JSON") from None

    def _events(self, text: str) -> list[Object]:
        # Gemini streams one long list, unless it is asked for server-sent events.
        if text.lstrip().startswith("["):
            return [object_of(chunk) for chunk in load(text, partial=True)]
        events, unread = [], 0
        for data in event_data(text):
            try:
                events.append(object_of(load(data)))
            except ValueError:
                unread += data.strip() not in ("", "[DONE]")
        if unread:
            self.gaps.append(f"{unread} event(s) of the reply are not whole JSON")
        return events

    def _continue(self, settings: Object, body: Object, continuations: Continuations) -> None:
        asked, previous_id = self._attributes.get(genai.INPUT), text_of(settings.get("previous_response_id"))
        if not asked:
            return
        if previous_id:
            self._attributes[genai.INPUT], is_whole = continuations.history(previous_id, asked)
            if not is_whole:
                self.gaps.append("the provider holds earlier turns, which `previous_response_id` names")
        if settings.get("store") is not False and (response_id := text_of(body.get("id"))):
            continuations.remember(response_id, previous_id, asked, dump(body.get("output") or []))


def _members(text: str) -> dict[str, str] | None:
    """The JSON text of each member of an object, found without decoding it."""
    for prepare in (str, standard):
        try:
            return {key: str(raw, "utf-8") for key, raw in _split_members(prepare(text)).items()}
        except (ValueError, RecursionError):
            continue
    return None


def _as_json_list(text: str, role: str = "user") -> str:
    """A bare text, or one message, may stand for a list of messages."""
    if text.startswith('"'):
        return f'[{{"role":"{role}","content":{text}}}]'
    return text if text.startswith("[") else "[]" if text == "null" else f"[{text}]"


def _words_of(error: Json) -> str:
    error = object_of(error).get("error") or error
    return text_of(object_of(error).get("message") or error)
