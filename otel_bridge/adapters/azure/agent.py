"""The tool loop: ask the agent, run the functions that it calls, and hand back their results."""

import asyncio
import logging
from dataclasses import dataclass, field

from azure.ai.projects.aio import AIProjectClient
from azure.ai.projects.models import AgentVersionDetails
from azure.core.exceptions import ResourceNotFoundError
from openai import APIConnectionError, InternalServerError, omit
from openai.types.responses import ResponseInputParam
from opentelemetry.trace import Span, SpanKind

from otel_bridge.adapters.azure.responses import (
    BING,
    Citation,
    FunctionCall,
    Json,
    ServiceAnswer,
    result_part,
    text_part,
)
from otel_bridge.processors.reading.reader import NOT_OBSERVABLE_ATTRIBUTE
from otel_bridge.toolbox import ErrorType, Toolbox, ToolboxError, ToolResult
from otel_bridge.toolbox.content import valid_unicode

logger = logging.getLogger(__name__)

_NOT_RUN = ToolResult("The turn ended before this call was run.", ErrorType.NOT_RUN)
_CANCELLED = ToolResult("The turn was cancelled during this call.", ErrorType.CANCELLED)
_BING_UNSEEN = (
    "Bing grounding ran on Azure, which shows its query and the citations but not the search results "
    "that the model read."
)
_EARLIER_UNSEEN = "The model may still see results from an earlier turn that Azure did not report, of: {}."
_ATTEMPT_UNSEEN = "A request to Azure failed, and any tool that the service ran for it was not reported."


class AgentError(Exception):
    """The agent gave no reply."""


class StepLimitError(AgentError):
    """The agent was still calling tools at its last step. Those calls were not run."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    """The agent's answer to one message. `searches` has the arguments of each Bing search, as the service gave them."""

    text: str = field(repr=False)
    citations: tuple[Citation, ...] = field(repr=False)
    searches: tuple[Json, ...] = field(repr=False)
    input_tokens: int
    output_tokens: int


@dataclass(eq=False, repr=False)
class Conversation:
    """One user's exchange with the agent. Pass the same one to each `run`; its turns run one at a time.

    It is a chain of responses on the service, and moves on only when a response completes. So a request
    that fails or is retried adds nothing twice, as it could to a conversation object on the service.
    """

    last_response_id: str | None = field(default=None, init=False)
    # The service refuses to go on until every call has a result, also after a turn that broke off.
    owed: list[tuple[FunctionCall, ToolResult]] = field(default_factory=list, init=False)
    # What the service holds and shows the model, kept only for the spans.
    history: list[Json] = field(default_factory=list, init=False)
    # Tools that the service ran. What they gave the model stays in its context, unseen, on later turns.
    server_tools: set[str] = field(default_factory=set, init=False)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock, init=False)


class AzureAgent:
    """The registered agent `name`. Use it in `async with`; spans follow the toolbox's provider and content setting."""

    def __init__(self, project: AIProjectClient, name: str, toolbox: Toolbox, *, max_steps: int = 20) -> None:
        if max_steps < 1:
            raise ValueError("max_steps must be at least 1.")
        self.name = name
        self._project = project
        self._toolbox = toolbox
        self._tracer = toolbox.tracer
        self._max_steps = max_steps
        self._openai = project.get_openai_client()
        self._discovered_for: str | None = None
        self._attributes = {"gen_ai.provider.name": "azure.ai.openai", "gen_ai.agent.name": name}

    async def __aenter__(self) -> "AzureAgent":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._openai.close()

    async def run(self, text: str, conversation: Conversation | None = None) -> Reply:
        """Answer one message, asking the model at most `max_steps` times.

        Raises AgentError, or the client library's own error. The conversation can go on after either.
        """
        conversation = conversation or Conversation()
        async with conversation.lock:
            with self._tracer.span("invoke_agent", self.name, SpanKind.CLIENT, self._attributes) as span:
                if earlier := ", ".join(sorted(conversation.server_tools)):
                    span.set_attribute(NOT_OBSERVABLE_ATTRIBUTE, _EARLIER_UNSEEN.format(earlier))
                version = await self._latest_version()
                span.set_attributes({"gen_ai.agent.id": version.id, "gen_ai.agent.version": version.version})
                responses = [await self._ask(version, conversation, valid_unicode(text))]
                while responses[-1].calls:
                    if len(responses) == self._max_steps:
                        raise StepLimitError(f"Agent {self.name!r} gave no reply within {self._max_steps} steps.")
                    await self._run_calls(conversation)
                    responses.append(await self._ask(version, conversation))
                if not responses[-1].text.strip():
                    raise AgentError(f"Agent {self.name!r} ended its turn without a reply.")
                return _reply(responses)

    async def _latest_version(self) -> AgentVersionDetails:
        """A turn is pinned to one version, so that the instructions in its spans are those that the model had."""
        try:
            version = (await self._project.agents.get(self.name)).versions.latest
        except ResourceNotFoundError:
            raise AgentError(f"The project has no agent named {self.name!r}. Register it first.") from None
        if version.id != self._discovered_for:
            try:
                await self._toolbox.discover()
                self._discovered_for = version.id
            except ToolboxError as error:
                logger.warning("Going on with the tools known so far: %s", error)
        return version

    async def _run_calls(self, conversation: Conversation) -> None:
        # In order: a model may ask to create a container and to write to it in one step.
        for index, (call, _) in enumerate(conversation.owed):
            conversation.owed[index] = call, _CANCELLED
            conversation.owed[index] = call, await self._toolbox.call(call.name, call.arguments, call_id=call.call_id)

    async def _ask(
        self, version: AgentVersionDetails, conversation: Conversation, text: str | None = None
    ) -> ServiceAnswer:
        items: ResponseInputParam = []
        shown = list(conversation.history)
        for call, result in conversation.owed:
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": result.output})
            shown.append({"role": "tool", "parts": [result_part(call, result)]})
        if text is not None:
            items.append({"type": "message", "role": "user", "content": text})
            shown.append({"role": "user", "parts": [text_part(text)]})

        definition = version.definition.as_dict()
        model = definition.get("model", "")
        with self._tracer.span(
            "chat", model, SpanKind.CLIENT, {**self._attributes, "gen_ai.request.model": model}
        ) as span:
            if instructions := definition.get("instructions"):
                self._tracer.content(span, "gen_ai.system_instructions", [text_part(instructions)])
            self._tracer.content(span, "gen_ai.tool.definitions", definition.get("tools", []))
            self._tracer.content(span, "gen_ai.input.messages", shown)
            response = await self._request(version, conversation.last_response_id, items, span)
            said = {"role": "assistant", "parts": response.parts}
            self._tracer.content(span, "gen_ai.output.messages", [{**said, "finish_reason": response.finish_reason}])
            if response.problem:
                raise AgentError(f"The service did not complete its response ({response.problem}).")

        conversation.last_response_id = response.id
        conversation.server_tools |= response.server_tools
        conversation.owed = [(call, _NOT_RUN) for call in response.calls]
        if self._tracer.capture_content:
            conversation.history = [*shown, said]
        return response

    async def _request(
        self, version: AgentVersionDetails, previous_id: str | None, items: ResponseInputParam, span: Span
    ) -> ServiceAnswer:
        reference = {"type": "agent_reference", "name": self.name, "version": version.version}
        try:
            raw = await self._openai.responses.with_raw_response.create(
                input=items, previous_response_id=previous_id or omit, extra_body={"agent_reference": reference}
            )
        except (APIConnectionError, InternalServerError, asyncio.CancelledError):
            span.set_attribute(NOT_OBSERVABLE_ATTRIBUTE, _ATTEMPT_UNSEEN)
            raise
        response = ServiceAnswer(raw.http_response.json())
        facts = {
            "gen_ai.response.id": response.id,
            "gen_ai.response.model": response.model,
            "gen_ai.response.finish_reasons": [response.finish_reason],
            "gen_ai.usage.input_tokens": response.usage.get("input_tokens"),
            "gen_ai.usage.output_tokens": response.usage.get("output_tokens"),
            NOT_OBSERVABLE_ATTRIBUTE: _unseen(response, retried=raw.retries_taken > 0),
        }
        span.set_attributes({name: value for name, value in facts.items() if value is not None})
        return response


def _unseen(response: ServiceAnswer, *, retried: bool) -> str | None:
    sentences = [
        _BING_UNSEEN if tool == BING else f"The {tool} tool ran on Azure; only what the service reports of it is known."
        for tool in sorted(response.server_tools)
    ]
    if retried:
        sentences.append(_ATTEMPT_UNSEEN)
    return " ".join(sentences) or None


def _reply(responses: list[ServiceAnswer]) -> Reply:
    return Reply(
        text=responses[-1].text,
        citations=tuple(responses[-1].citations),
        searches=tuple(search for response in responses for search in response.searches),
        input_tokens=sum(response.usage.get("input_tokens") or 0 for response in responses),
        output_tokens=sum(response.usage.get("output_tokens") or 0 for response in responses),
    )
