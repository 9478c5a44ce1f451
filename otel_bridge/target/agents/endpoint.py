"""An agent behind a URL."""

from collections.abc import Mapping
from urllib.parse import quote

import httpx
import msgspec

from otel_bridge.config.target import PLACEHOLDER, HttpAgent
from otel_bridge.processors.inprocess.collector import EvidenceCollector
from otel_bridge.processors.model.jsontext import Json, decoded, dump
from otel_bridge.target.agents.environment import RunContext
from otel_bridge.target.agents.interface import MAX_ANSWER_BYTES, TOO_LONG, Agent, AgentFailedError
from otel_bridge.target.protocol.invocation import Answer
from otel_bridge.web import is_loopback
from otel_bridge.web.bounded_body import read_within

_CONNECT_SECONDS = 10
_OPENAI_ANSWERS = ("choices.0.message.content", "choices.0.message.refusal")


class Endpoint(Agent):
    def __init__(self, settings: HttpAgent) -> None:
        self._settings = settings
        self._tls = httpx.create_ssl_context()
        chat = {"model": settings.openai_model, "messages": [{"role": "user", "content": "{{input}}"}]}
        self._template = chat if settings.openai_model else settings.request
        self._paths = _OPENAI_ANSWERS if settings.openai_model else (settings.answer,) if settings.answer else ()

    async def ask(self, text: str, run: RunContext, observe: EvidenceCollector) -> Answer:
        ids = {"run_id": run.run_id, "case_id": run.case_id, "session_id": run.session_id or run.run_id}
        escaped = {name: _escaped(value) for name, value in ids.items()}
        headers = httpx.Headers({"content-type": "application/json"})
        headers.update(
            {name: fill(value.get_secret_value().strip(), escaped) for name, value in self._settings.headers.items()}
        )
        headers.update(run.headers)
        body = msgspec.json.encode(fill(self._template, ids | {"input": text}))
        return self._answer_in(await self._post(httpx.URL(fill(self._settings.url, escaped)), headers, body))

    async def _post(self, url: httpx.URL, headers: httpx.Headers, body: bytes) -> str:
        # A client for each run shares no cookie between runs, and never sends on a connection as it closes. Nothing
        # is tried twice, since the agent may have acted.
        client = httpx.AsyncClient(
            verify=self._tls, trust_env=not is_loopback(url.host), timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS)
        )
        try:
            async with client, client.stream("POST", url, headers=headers, content=body) as response:
                reply = await read_within(response.aiter_bytes(), MAX_ANSWER_BYTES)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            reason = str(error) or "it timed out"
            raise AgentFailedError(
                f"The agent at {url.netloc.decode()} can't be reached: {reason}.", has_started=False
            ) from None
        except httpx.HTTPError as error:
            raise AgentFailedError(f"The agent's reply broke off: {type(error).__name__}.") from None
        if reply is None:
            raise AgentFailedError(TOO_LONG)
        text = reply.decode(response.encoding or "utf-8", "replace").removeprefix("\ufeff")
        if not response.is_success:
            raise AgentFailedError(f"The agent answered with status {response.status_code}.", text)
        return text

    def _answer_in(self, text: str) -> Answer:
        if not self._paths:
            return Answer(text)
        reply = decoded(text)
        found = next((value for path in self._paths if (value := pick(reply, path)) not in (None, "")), None)
        if found is None:
            raise AgentFailedError(f"The agent's reply has nothing at {self._paths[0]}.", text)
        usage = pick(reply, "usage") if self._settings.openai_model else None
        return Answer(found if isinstance(found, str) else dump(found), usage if isinstance(usage, dict) else None)


def _escaped(value: str) -> str:
    """For a URL or a header. Dots alone would be a step in the URL's path."""
    return quote(value, safe="") if value.strip(".") else "%2E" * len(value)


def fill(template: Json, values: Mapping[str, str]) -> Json:
    """In one pass over its strings, so that an input which holds a placeholder, or JSON, stays text."""
    if isinstance(template, dict):
        return {key: fill(value, values) for key, value in template.items()}
    if isinstance(template, list):
        return [fill(value, values) for value in template]
    return PLACEHOLDER.sub(lambda match: values[match[1]], template) if isinstance(template, str) else template


def pick(value: Json, path: str) -> Json:
    """What lies at a dotted path of keys and list places, of which -1 is the last. None if there is nothing."""
    for key in path.split("."):
        try:
            value = value[int(key)] if isinstance(value, list) else value[key]
        except (LookupError, TypeError, ValueError):
            return None
    return value
